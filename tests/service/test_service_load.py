"""What keeps the service answering. Threads are held at gates, so that nothing here depends on a clock."""

import asyncio
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from fastapi import HTTPException, Request
from fastapi.testclient import TestClient

from haystack_fbc.jobs.searcher import SearcherSettings
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from haystack_fbc.service.workers import LARGE_BYTES, MOST_WAITING, Workers
from tests.helpers import found, write_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def answerer(own_archive):
    return Answerer(SearcherSettings(index=str(own_archive), fast=True))


@pytest.fixture
def gate(answerer, monkeypatch):
    """Requests that bring a text wait until it is set. Its ``begun`` lists them."""
    gate, answer = threading.Event(), answerer.related
    gate.begun = []

    def held(request):
        if request.text:
            gate.begun.append(request)
            gate.wait(60)
            return {}
        return answer(request)

    monkeypatch.setattr(answerer, "related", held)
    yield gate
    gate.set()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_health_does_not_wait_for_a_query(answerer):
    with (
        TestClient(create_app(answerer)) as client,
        ThreadPoolExecutor(1) as pool,
        answerer.searcher.index.unfiltered.read_transaction(),
    ):
        assert pool.submit(client.get, "/health").result(30).status_code == 200


def test_large_texts_leave_room_for_small_queries(answerer, gate):
    with TestClient(create_app(answerer)) as client, ThreadPoolExecutor(9) as pool:
        large = [pool.submit(client.post, "/related", json={"text": "x" * LARGE_BYTES}) for _ in range(8)]
        wait_until(lambda: sum(each.done() for each in large) == 4)
        assert pool.submit(client.post, "/related", json={"id": "cup-final"}).result(30).status_code == 200
        gate.set()
        assert sorted(each.result().status_code for each in large) == [200] * 4 + [503] * 4


def test_searches_and_boxes_do_not_wait_for_pages_and_timelines(answerer, monkeypatch):
    gate = threading.Event()
    for module in ("desk", "answerer"):
        name = f"haystack_fbc.service.{module}.timeline_of"
        monkeypatch.setattr(name, lambda *given: gate.wait(60) and timeline_of(*given))
    with TestClient(create_app(answerer)) as client, ThreadPoolExecutor(20) as pool:
        slow = [pool.submit(client.get, route) for route in ("/?id=ferry-fire", "/timeline?id=cup-final") * 8]
        wait_until(lambda: "queue_length 16.0" in client.get("/metrics").text)
        for route in ("/search?q=ferry", "/?words=ferry", "/", "/related?id=cup-final"):
            assert pool.submit(client.get, route).result(30).status_code == 200
        assert not any(each.done() for each in slow)
        gate.set()
        assert {each.result().status_code for each in slow} == {200}


def test_searches_do_not_wait_for_queries(answerer, gate):
    with TestClient(create_app(answerer)) as client, ThreadPoolExecutor(10) as pool:
        for _ in range(9):
            pool.submit(client.post, "/related", json={"text": "x"})
        wait_until(lambda: "queue_length 9.0" in client.get("/metrics").text)
        assert pool.submit(client.get, "/search?q=ferry").result(30).status_code == 200
        gate.set()


def test_a_client_that_fills_a_queue_delays_only_itself():
    workers, begun, gate, served = Workers(), threading.Event(), threading.Event(), []

    async def ask(client):
        def work():
            begun.set()
            gate.wait(60)
            served.append(client)
            return 200

        try:
            return await workers.run(
                Request({"type": "http", "client": (client, 1)}, asyncio.Event().wait), "write", work
            )
        except HTTPException as error:
            return error.status_code

    async def all_ask():
        first = asyncio.ensure_future(ask("busy"))
        await asyncio.to_thread(begun.wait, 60)
        others = asyncio.gather(*map(ask, ["busy"] * MOST_WAITING + ["quiet"]))
        await asyncio.sleep(0)
        gate.set()
        return [await first, *await others]

    assert asyncio.run(all_ask()) == [200] * (MOST_WAITING - 1) + [503, 503, 200]
    assert served[:4] == ["busy", "busy", "quiet", "busy"]
    assert workers.waiting == 0


def test_what_one_request_may_ask_is_bounded(answerer):
    client = TestClient(create_app(answerer))
    for count, status in ((8, 200), (9, 422), (64, 422)):
        where = [f"field{number}!=x" for number in range(count)]
        for route in ("/search", "/related"):
            assert client.get(route, params={"q": "cup", "id": "cup-final", "where": where}).status_code == status
    for count, status in ((64, 200), (65, 422)):
        assert client.get("/search", params={"q": "cup", "fields": ",".join(["date"] * count)}).status_code == status
    hollow = {"operator": "AND", "conditions": [{"operator": "AND", "conditions": []}] * 300}
    assert "256 conditions" in client.post("/related", json={"id": "cup-final", "filters": hollow}).text


def test_the_work_of_clients_who_hung_up_is_dropped(answerer, gate):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(answerer), log_config=None))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            body, address = json.dumps({"text": "x"}), listener.getsockname()
            head = f"POST /related HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            clients = [socket.create_connection(address) for _ in range(30)]
            for client in clients:
                client.sendall(f"{head}\r\n\r\n{body}".encode())
            wait_until(lambda: len(server.server_state.tasks) == 30 and gate.begun)
            for client in clients:
                client.close()
            wait_until(lambda: not server.server_state.tasks)
            gate.set()
            url = f"http://127.0.0.1:{address[1]}/related"
            assert httpx.post(url, json={"id": "cup-final"}, trust_env=False, timeout=60).status_code == 200
            assert len(gate.begun) <= 8
        finally:
            server.should_exit = True
            thread.join()


def test_a_replaced_folder_is_served_with_its_own_preset(answerer, command, own_archive, tmp_path):
    papers = (
        {"id": id_, "title": "Sparse graphs", "year": year} for id_, year in (("a", 2019), ("b", 2020), ("c", 2021))
    )
    command("index", write_rows(tmp_path / "a.jsonl", *papers), "--index", tmp_path / "new", "--preset", "citations")
    with TestClient(create_app(answerer)) as client:
        own_archive.rename(tmp_path / "old")
        assert client.get("/health").status_code == 503
        assert client.post("/related", json={"id": "cup-final"}).status_code == 503
        (tmp_path / "new").rename(own_archive)
        assert client.get("/health").status_code == 200
        assert client.post("/related", json={"id": "cup-final"}).status_code == 404
        assert found(client.post("/related", json={"id": "b"}).json()) == ["a"]
