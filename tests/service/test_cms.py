"""What a CMS calls: writing, cacheable lists, and metrics."""

import io
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from haystack_fbc.jobs.conditions import parse_conditions
from haystack_fbc.jobs.searcher import SearcherSettings
from haystack_fbc.readers.row import DEFAULT_OPTIONS
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from haystack_fbc.service.guard import PublicFields
from haystack_fbc.service.writer import Writer
from haystack_fbc.stores import filters
from tests.helpers import found, free_port

READING, WRITING = ({"Authorization": f"Bearer {key}"} for key in ("read", "write"))
NEW = {
    "id": "new",
    "title": "Zyxwold <b>",
    "content": "The Northern Tern ferry burned.",
    "updated": "2025-03-05T10:00Z",
}


@pytest.fixture
def log():
    return io.StringIO()


@pytest.fixture
def client(own_archive, log):
    answerer = Answerer(SearcherSettings(index=str(own_archive), standing=parse_conditions(["date<=now"], "")))
    writer = Writer(str(own_archive), DEFAULT_OPTIONS)
    yield TestClient(create_app(answerer, key="read", writing=("write", writer), access_log=log), headers=READING)
    writer.close()


def post(client, *rows, route="/documents"):
    answer = client.post(route, content=json.dumps(rows), headers=WRITING | {"Content-Type": "application/json"})
    return [each["outcome"] for each in answer.raise_for_status().json()["results"]]


def test_only_the_write_key_writes_and_without_one_no_route_does(client, archive):
    for headers in (READING, {"Authorization": ""}, {"Authorization": "Basic OndyaXRl"}):
        assert {client.post(route, json=[NEW], headers=headers).status_code for route in ("/documents", "/links")} == {
            401
        }
    reader = TestClient(create_app(Answerer(SearcherSettings(index=str(archive), fast=True))))
    assert reader.post("/documents", json=[NEW], headers=WRITING).status_code == 404


def test_the_two_keys_must_differ(command, archive, monkeypatch):
    for name in ("HAYSTACK_FBC_API_KEY", "HAYSTACK_FBC_WRITE_KEY"):
        monkeypatch.setenv(name, "same")
    code, _, messages = command("serve", "--index", archive, "--port", free_port())
    assert (code, "must differ" in messages) == (1, True)


def test_each_row_is_answered_for_once_it_can_be_found_and_a_bad_one_harms_no_other(client):
    bad = [
        7,
        {"id": "x", "content": "A text.", "date": "01/02/2024"},
        {"id": "y", "content": "A text.", "n": {"\ud800": 1}, "deleted": "maybe"},
    ]
    assert post(client, bad[0], NEW | {"date": "2025-03-04"}, *bad[1:]) == ["refused", "added", "refused", "refused"]
    assert client.get("/search", params={"q": "Zyxwold"}).json()["total"] == 1
    corrections = [
        {"id": "new", "title": title, "updated": f"2025-03-0{day}T10:00Z"} for title, day in (("Fire", 7), ("Old", 6))
    ]
    assert post(client, *corrections, {"id": "ferry-fares", "deleted": True}) == ["updated", "older", "deleted"]
    titles = {each["id"]: each["title"] for each in client.get("/related?id=ferry-fire&top_k=50").json()["related"]}
    assert (titles["new"], "ferry-fares" in titles) == ("Fire", False)


def test_a_repeated_request_runs_no_model_until_something_changes(client, network_rows, monkeypatch):
    def ask(**headers):
        network_rows.clear()
        return client.get("/related", params={"id": "ferry-fire", "find": "same-event", "top_k": 50}, headers=headers)

    tomorrow = datetime.now().astimezone() + timedelta(1)
    post(client, NEW | {"date": tomorrow.isoformat()})
    first = ask()
    assert (bool(network_rows), "new" in found(first.json())) == (True, False)
    assert (ask().content, network_rows) == (first.content, [])
    assert (ask(**{"If-None-Match": first.headers["etag"]}).status_code, network_rows) == (304, [])
    assert post(client, {"id": "ferry-fire", "link": "tram-vote", "action": "pin"}, route="/links") == ["stored"]
    assert found(ask(**{"If-None-Match": first.headers["etag"]}).json())[0] == "tram-vote"
    monkeypatch.setattr(filters, "datetime", type("Later", (datetime,), {"now": lambda: tomorrow + timedelta(1)}))
    monkeypatch.setattr(time, "time", (tomorrow + timedelta(1)).timestamp)
    assert "new" in found(ask().json())


def test_the_fragment_links_only_to_web_addresses_and_keeps_text_as_text(client):
    addresses = {"a": 'https://example.org/a "b"', "b": "javascript:alert(1)"}
    post(client, *(NEW | {"id": id_, "url": url, "date": "2025-03-04"} for id_, url in addresses.items()))
    post(client, *({"id": "cup-final", "link": id_, "action": "pin"} for id_ in addresses), route="/links")
    answer = client.get("/related", params={"id": "cup-final", "format": "html"})
    assert answer.headers["content-type"] == "text/html; charset=utf-8"
    assert '<a href="https://example.org/a%20%22b%22" dir="auto">Zyxwold &lt;b&gt;</a>' in answer.text
    assert (answer.text.count("<a "), "javascript" in answer.text, "tram" in answer.text.lower()) == (1, False, False)


def test_metrics_and_the_log_count_requests_and_hold_no_text(client, log, articles):
    client.get("/search", params={"q": "Zyxwold"})
    client.get("/Zyxwold")
    client.get("/related", params={"id": "Zyxwold"})
    text = client.get("/metrics").text
    samples = {
        (each.name, *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    assert samples["haystack_fbc_requests_total", "GET", "/related", "404"] == 1
    assert samples["haystack_fbc_request_seconds_count", "/search"] == 1
    assert (samples["haystack_fbc_documents",], samples["haystack_fbc_queue_length",]) == (len(articles), 0)
    assert [json.loads(line)["route"] for line in log.getvalue().splitlines()] == [
        "/search",
        "other",
        "/related",
        "/metrics",
    ]
    assert "Zyxwold" not in text + log.getvalue()


def test_the_timeline_is_the_commands(client, command, own_archive):
    printed = json.loads(command("timeline", "--index", own_archive, "--id", "ferry-fire", "--json")[1])
    assert client.get("/timeline", params={"id": "ferry-fire"}).json() == printed


@pytest.mark.parametrize(
    "address",
    [
        "/related?id=cup-final&fields=story",
        "/related?id=cup-final&where=story=cup",
        "/search?q=cup&fields=content",
        "/search?q=cup&order=newest",
        "/timeline?id=cup-final",
        "/?id=cup-final&field=story&value=cup",
    ],
)
def test_no_new_route_reads_a_field_that_is_not_public(archive, address):
    answer = TestClient(
        create_app(Answerer(SearcherSettings(index=str(archive), fast=True), PublicFields(["url"])))
    ).get(address)
    assert (answer.status_code, "is not a public field" in answer.text) == (422, True)


def test_a_kept_answer_does_not_wait_for_the_workers(client, monkeypatch):
    asked, is_searching, may_go_on = "/related?id=ferry-fire", threading.Semaphore(0), threading.Event()
    first, search = client.get(asked).raise_for_status().content, Answerer.search

    def stalled(self, query):
        is_searching.release()
        assert may_go_on.wait(30)
        return search(self, query)

    monkeypatch.setattr(Answerer, "search", stalled)
    with client, ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(client.get, "/search?q=ferry") for _ in range(2)]
        assert is_searching.acquire(timeout=30)
        assert client.get(asked).content == first
        assert not any(each.done() for each in searches)
        may_go_on.set()
        assert {each.result().status_code for each in searches} == {200}


@pytest.mark.parametrize("in_its_place", ["nothing", "an empty folder", "an empty file"])
def test_while_the_folder_is_away_every_route_refuses_and_no_index_is_made(client, own_archive, tmp_path, in_its_place):
    reads = [
        "/search?q=ferry",
        "/related?id=ferry-fire",
        "/timeline?id=ferry-fire",
        "/?words=ferry",
        "/links?id=cup-final",
    ]
    assert {client.get(route, headers=WRITING).status_code for route in reads} == {200}
    old = own_archive.rename(tmp_path / "old")
    if in_its_place != "nothing":
        own_archive.mkdir()
    if in_its_place == "an empty file":
        (own_archive / "index.sqlite").touch()
    left = {path: path.stat().st_size for path in own_archive.glob("*")}
    writes = {
        "/documents": [{"id": "ferry-fire", "status": "retracted"}, NEW],
        "/links": [{"id": "ferry-fire", "link": "cup-final", "action": "block"}],
        "/related": {"text": "The ferry burned."},
        "/match": {"a": "The ferry burned.", "b": "A ferry is on fire."},
    }
    answers = {route: client.get(route, headers=WRITING) for route in reads}
    answers |= {route: client.post(route, json=body, headers=WRITING) for route, body in writes.items()}
    for route, answer in answers.items():
        assert (answer.status_code, answer.headers.get("Retry-After")) == (503, "1"), route
    assert own_archive.exists() == (in_its_place != "nothing")
    assert {path: path.stat().st_size for path in own_archive.glob("*")} == left

    shutil.rmtree(own_archive, ignore_errors=True)
    old.rename(own_archive)
    assert post(client, {"id": "ferry-fire", "status": "retracted"}) == ["updated"]
    assert client.get("/related?id=ferry-fire").status_code == 404
