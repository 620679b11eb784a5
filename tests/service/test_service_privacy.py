import shutil

import httpx
import pytest
from fastapi.testclient import TestClient

from haystack_fbc.jobs.conditions import parse_conditions
from haystack_fbc.jobs.searcher import SearcherSettings
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from haystack_fbc.service.guard import OwnerToken, PublicFields
from tests.helpers import free_port, printed_address, related, running, serving


def client_of(index, public=None, standing=()):
    answerer = Answerer(
        SearcherSettings(index=str(index), fast=True, standing=parse_conditions(standing, "")), PublicFields(public)
    )
    return TestClient(create_app(answerer))


@pytest.fixture(scope="module")
def client(archive):
    return client_of(archive, ["url", "image.src"])


def on(field):
    return {"field": field, "operator": "!=", "value": "x"}


@pytest.mark.parametrize(
    "request_",
    [
        *(
            {"fields": [name]}
            for name in (
                "story",
                "meta.story",
                "content",
                "references",
                "fbc",
                "urls",
                "url.draft",
                "title.draft",
                "meta.id",
            )
        ),
        *({"filters": on(name)} for name in ("meta.story", "story", "meta.absent")),
        {"filters": {"operator": "NOT", "conditions": [on("meta.url"), on("meta.story")]}},
        {"after": "2024"},
        {"exclude_cited": True},
    ],
    ids=str,
)
def test_a_field_that_is_not_public_is_refused(client, request_):
    answer = client.post("/related", json={"id": "cup-final"} | request_)
    assert answer.status_code == 422
    assert "is not a public field" in answer.json()["detail"]


def test_public_fields_are_read_and_filtered_on(client):
    request = {"id": "cup-final", "fields": ["meta.url", "image.src", "title"], "filters": on("meta.url")}
    best = client.post("/related", json=request).json()["related"][0]
    assert best.keys() == {"id", "title", "score", "evidence", "meta.url", "image.src"}


def test_the_page_shows_a_text_and_a_date_only_if_they_are_public(client, archive, articles):
    article = articles["cup-parade"]
    words = article.content.rstrip(".").split()[-3:]
    for each, is_shown in ((client, False), (client_of(archive, ["content", "date"]), True)):
        page = each.get("/", params={"id": "cup-final"}).text
        assert "?id=cup-parade" in page
        assert (" ".join(words) in page) == is_shown
        assert (article.meta["date"] in page + each.get("/", params={"words": "e"}).text) == is_shown


def test_a_hidden_id_shows_in_no_references(command, tmp_path):
    (tmp_path / "a.bib").write_text(
        """@article{oak, title={Sparse graphs}, status={out}, references={secret, elm, elsewhere}}
        @article{elm, title={Dense graphs}, status={out}}
        @article{secret, title={Hidden graphs}, status={held}}"""
    )
    command("index", tmp_path / "a.bib", "--index", library := tmp_path / "library")
    answer = client_of(library, standing=["status=out"]).post(
        "/related", json={"id": "elm", "fields": ["references", "bibtex"]}
    )
    assert answer.json()["related"][0]["references"] == ["elm", "elsewhere"]
    assert "secret" not in answer.text
    listed = related(command, library, "--all", "--fields", "references,bibtex", "--standing-filter", "status=out")
    assert "secret" not in str(listed)
    assert "secret" in str(related(command, library, "--id", "elm", "--fields", "references"))


@pytest.mark.parametrize(
    ("options", "is_narrowed"),
    [
        ([], True),
        (["--allow-origin", "https://a.invalid"], True),
        (["--allow-host", "a.invalid"], True),
        (["--host", "0.0.0.0"], True),
        (["--host", "0.0.0.0", "--public-fields", "story,date,url"], False),
    ],
)
def test_others_are_served_only_the_fields_that_our_views_show(command, archive, monkeypatch, options, is_narrowed):
    codes = []

    def ask(app, **options):
        client = TestClient(app, base_url="http://localhost")
        for fields in (["story"], ["date", "url"]):
            codes.append(client.post("/related", json={"id": "cup-final", "fields": fields}).status_code)

    monkeypatch.setattr("hayhooks.run_app", ask)
    monkeypatch.setattr("sys.setswitchinterval", lambda seconds: None)
    messages = command("serve", "--index", archive, "--fast", "--port", free_port(), *options)[2]
    assert "Serving" in messages
    assert ("?token=" in messages) == (not options)
    assert codes == [422 if is_narrowed else 200, 200]


@pytest.fixture
def ending(articles):
    """Words that only a page with whole texts shows."""
    return " ".join(articles["cup-parade"].content.rstrip(".").split()[-3:])


def test_only_the_token_shows_every_field_and_its_answers_are_not_shared(archive, ending):
    token = OwnerToken()
    app = create_app(Answerer(SearcherSettings(index=str(archive), fast=True), PublicFields(["date"])), token=token)
    owner, other = TestClient(app), TestClient(app)
    for route in ("/related?id=cup-final", "/search?q=cup", "/timeline?id=cup-final"):
        answer = other.get(f"{route}&fields=story&token={token.value}")
        assert answer.status_code == 200
        assert answer.headers["Cache-Control"].startswith("private")
        for wrong in ("", "&token=", "&token=é", f"&token={token.value[:-1]}"):
            assert other.get(f"{route}&fields=story{wrong}").status_code == 422

    opened = owner.get("/", params={"id": "cup-final", "token": token.value})
    assert opened.url.query == b"id=cup-final"
    assert ending in opened.text
    assert token.value not in opened.text
    assert owner.post("/related", json={"id": "cup-final", "fields": ["story"]}).status_code == 200
    assert ending not in other.get("/?id=cup-final").text
    assert "has a new token" in other.get("/?id=cup-final&token=old").text
    assert "has a new token" not in other.get("/?id=cup-final").text


def test_the_token_does_not_replace_the_key(archive):
    token = OwnerToken()
    client = TestClient(create_app(Answerer(SearcherSettings(index=str(archive), fast=True)), key="k", token=token))
    assert client.get("/search", params={"q": "cup", "token": token.value}).status_code == 401


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not on the path")
def test_behind_nginx_as_it_comes_only_our_views_fields_are_public(archive, tmp_path, ending):
    port = free_port()
    with serving(archive, log := tmp_path / "log", "--fast") as direct:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path {tmp_path}/{kind};" for kind in kinds)
        server = f"server {{ listen 127.0.0.1:{port}; location /archive/ {{ proxy_pass {direct.base_url}/; }} }}"
        alone = f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
        (tmp_path / "nginx.conf").write_text(f"{alone} http {{ access_log off; {folders} {server} }}")
        with running(["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"], port, tmp_path / "proxy") as proxied:
            proxied.headers["Host"] = "news.example"
            assert proxied.get("/archive/search?q=cup&fields=date").status_code == 200
            for private in ("fields=story", "fields=content", "where=story=cup"):
                assert proxied.get(f"/archive/search?q=cup&{private}").status_code == 422
            assert ending not in proxied.get("/archive/?id=cup-final").raise_for_status().text

            token = httpx.URL(printed_address(log)).params["token"]
            assert ending in proxied.get(f"/archive/?id=cup-final&token={token}", follow_redirects=True).text
