import pytest
from fastapi.testclient import TestClient

from haystack_fbc.jobs.conditions import parse_conditions
from haystack_fbc.jobs.requests import Scope
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from haystack_fbc.service.public_fields import PublicFields
from tests.helpers import free_port, related


def client_of(index, public=None, standing=()):
    answerer = Answerer(
        Scope(index=str(index), fast=True, standing=parse_conditions(standing, "")), PublicFields(public)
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
        ([], False),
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
    assert codes == [422 if is_narrowed else 200, 200]
