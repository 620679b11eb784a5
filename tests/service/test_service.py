import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from haystack_fbc.errors import UnavailableError
from haystack_fbc.jobs.conditions import parse_conditions
from haystack_fbc.jobs.searcher import SearcherSettings
from haystack_fbc.service import workers
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from haystack_fbc.service.guard import BODY_BYTES
from tests.helpers import found, free_port, related, serving


@pytest.fixture(scope="module")
def answerer(archive):
    """It hides flood-bridge and the two articles on the cup."""
    standing = parse_conditions(["story!=cup", "id!=flood-bridge"], "")
    return Answerer(SearcherSettings(index=str(archive), standing=standing))


@pytest.fixture
def client(answerer):
    with TestClient(create_app(answerer)) as client:
        yield client


def test_the_real_server_answers_as_the_command_does_and_logs_no_text(command, archive, articles, tmp_path):
    ids = ["cup-final", "flood-dam", "tram-vote", "school-hack"]
    serial = [related(command, archive, "--id", id_, "--fields", "date")[0] for id_ in ids]
    with serving(archive, log := tmp_path / "log") as client, ThreadPoolExecutor(16) as pool:
        assert client.get("/health").json() == {"status": "ok"}
        answers = pool.map(lambda id_: client.post("/related", json={"id": id_, "fields": ["date"]}).json(), ids * 8)
        assert list(answers) == serial * 8
        assert client.post("/related", json={"text": "Zyxwold objected."}).status_code == 200
        assert client.post("/related", json={"text": "Zyxwold", "top_k": "Zyxwold"}).status_code == 422
        assert client.get("/", params={"words": "Zyxwold"}).status_code == 200
        assert client.get("/health", headers={"Host": "rebound.invalid"}).status_code == 400
        chunks = (b" " * 100_000 for _ in range(BODY_BYTES // 100_000 + 1))
        assert client.post("/related", content=chunks).status_code == 413
    assert "http://127.0.0.1:" in log.read_text()
    assert "Zyxwold" not in log.read_text()


def test_text_takes_a_title_a_date_and_filters(client, articles):
    article = articles["tram-vote"]
    request = {"text": article.content, "title": article.meta["title"], "date": article.meta["date"]}
    answer = client.post("/related", json=request | {"top_k": 2}).json()
    assert (answer["query"], found(answer)[0], len(found(answer))) == (None, "tram-vote", 2)
    assert answer["related"][0]["evidence"]["days_apart"] == 0
    filters = {"field": "meta.story", "operator": "==", "value": "hack"}
    assert set(found(client.post("/related", json=request | {"filters": filters}).json())) == {
        "school-hack",
        "school-data",
    }


def test_match_takes_texts_and_ids(client, articles):
    def score(other):
        return client.post("/match", json={"a": {"id": "school-hack"}, "b": other}).json()["score"]

    assert score(articles["school-data"].content) > 0.5 > score({"id": "tram-vote"})


def test_no_request_widens_the_standing_filter(client):
    hidden = {"field": "id", "operator": "==", "value": "flood-bridge"}
    for filters in (None, hidden, {"operator": "OR", "conditions": [hidden, {"operator": "AND", "conditions": []}]}):
        answer = client.post("/related", json={"id": "flood-dam", "filters": filters, "top_k": 50})
        assert (answer.status_code, "flood-bridge" in answer.text, "cup-" in answer.text) == (200, False, False)
    refusals = [client.post("/related", json={"id": id_}) for id_ in ("cup-final", "nope")]
    assert [(each.status_code, each.text.replace("cup-final", "nope")) for each in refusals] == [
        (404, refusals[1].text)
    ] * 2
    assert client.post("/match", json={"a": "Text.", "b": {"id": "cup-final"}}).status_code == 404
    assert client.get("/", params={"id": "cup-final"}).status_code == 404
    titles = client.get("/", params={"words": "river"}).text
    assert ("?id=flood-dam" in titles, "?id=flood-bridge" in titles, "?id=cup" in titles) == (True, False, False)


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"id": "tram-vote", "text": "Both."},
        {"text": " "},
        {"text": "x", "date": "01/02/2024"},
        {"text": "x", "top_k": 0},
        {"text": "x", "topk": 1},
        {"text": "x", "after": "soon"},
        {"text": "x", "fields": ["score"]},
        {"text": "x", "filters": {"field": "meta.story"}},
        {"text": "x", "filters": {"field": "meta.story", "operator": "in", "value": 1}},
        {"text": "x", "filters": {"field": "meta.story", "operator": ">", "value": "a"}},
        {"text": "x", "filters": {"field": "meta.date", "operator": ">", "value": 10**400}},
        {"text": "x", "filters": {"field": "content", "operator": "==", "value": "a"}},
        {"text": "x", "filters": {"operator": "AND", "conditions": [1]}},
        {"text": "x", "filters": {"field": None, "operator": "AND", "conditions": []}},
        b'{"text": "x", "min_score": NaN}',
        b"{oops",
        b"\xff",
        b"[" * 100_000,
    ],
    ids=lambda body: str(body)[:70],
)
def test_a_bad_request_is_422_with_one_message(client, body):
    content = body if isinstance(body, bytes) else json.dumps(body)
    answer = client.post("/related", content=content, headers={"Content-Type": "application/json"})
    assert (answer.status_code, type(answer.json()["detail"])) == (422, str)


def test_half_an_emoji_is_no_error(client):
    def post(body):
        return client.post("/related", content=json.dumps(body), headers={"Content-Type": "application/json"})

    assert post({"text": "Ferry \ud83d fire", "title": "\ud83d"}).status_code == 200
    assert post({"id": "\ud83d"}).status_code == 404


def test_only_our_routes_exist_and_all_are_described(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert list(paths) == ["/related", "/search", "/timeline", "/metrics", "/match", "/health"]
    assert set(paths["/related"]["post"]["responses"]) == {"200", "404", "413", "422", "503"}
    assert {client.post(path).status_code for path in ("/deploy-yaml", "/deploy_files", "/undeploy/a")} == {404}
    assert client.post("/related", content=b" " * (BODY_BYTES + 1)).status_code == 413


def test_a_foreign_origin_is_allowed_only_by_name(answerer):
    def allowed(origins, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        answer = TestClient(create_app(answerer, key="k", origins=origins)).options("/related", headers=headers)
        return answer.headers.get("access-control-allow-origin")

    assert allowed([], "https://a.invalid") is allowed(["https://a.invalid"], "https://b.invalid") is None
    assert allowed(["https://a.invalid/"], "https://a.invalid") == "https://a.invalid"


def test_a_key_guards_all_but_health(answerer):
    client = TestClient(create_app(answerer, key="sesame"))
    assert [client.get(path).status_code for path in ("/health", "/", "/openapi.json")] == [200, 401, 401]
    for key, status in (("sesame", 200), ("sesam", 401), ("", 401)):
        for way in (
            {"headers": {"Authorization": f"Bearer {key}"}},
            {"headers": {"X-API-Key": key}},
            {"auth": ("", key)},
        ):
            assert client.post("/related", json={"id": "tram-vote"}, **way).status_code == status


def test_overload_is_503_and_passes(answerer, monkeypatch):
    started, release = threading.Event(), threading.Event()
    monkeypatch.setattr(workers, "MOST_WAITING", 1)
    monkeypatch.setattr(answerer, "related", lambda request: started.set() or release.wait())
    with TestClient(create_app(answerer)) as client, ThreadPoolExecutor(1) as pool:
        first = pool.submit(client.post, "/related", json={"id": "a"})
        started.wait()
        second, health = client.post("/related", json={"id": "a"}), client.get("/health")
        release.set()
        assert (second.status_code, second.headers["retry-after"], health.status_code) == (503, "1", 200)
        assert first.result().status_code == client.post("/related", json={"id": "a"}).status_code == 200


def test_failures_show_in_health_and_quote_no_text(client, answerer, monkeypatch, logged):
    def fail(error):
        def raising(*arguments, **options):
            raise error

        return raising

    monkeypatch.setattr(answerer.searcher, "related", fail(KeyError("Zyxwold")))
    answer = client.post("/related", json={"text": "x"})
    assert (answer.status_code, "KeyError" in logged.text, "Zyxwold" in answer.text + logged.text) == (500, True, False)
    monkeypatch.setattr(answerer.searcher.index.unfiltered, "require", fail(UnavailableError("Down.")))
    monkeypatch.setattr(answerer.searcher, "related", fail(UnavailableError("Down.")))
    assert client.get("/health").status_code == client.post("/related", json={"text": "x"}).status_code == 503


def test_serve_refuses_to_start_where_it_could_not_answer(command, archive, tmp_path, monkeypatch):
    assert "does not exist" in command("serve", "--index", tmp_path / "absent")[2]
    assert "no shipped checkpoint" in command("serve", "--index", archive, "--model", "x", "--port", free_port())[2]
    monkeypatch.setenv("HAYSTACK_FBC_API_KEY", "")
    assert "is empty" in command("serve", "--index", archive)[2]
