"""What keeps the service answering. Threads are held at gates, so that nothing here depends on a clock."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from fastapi.testclient import TestClient

from haystack_fbc.jobs.requests import Scope
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from haystack_fbc.service.workers import LARGE_BYTES
from tests.helpers import found, write_rows

pytestmark = pytest.mark.slow


@pytest.fixture
def answerer(own_archive):
    return Answerer(Scope(index=str(own_archive), fast=True))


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
        answerer.searcher.index.whole.one_view(),
    ):
        assert pool.submit(client.get, "/health").result(30).status_code == 200


def test_large_texts_leave_room_for_small_queries(answerer, gate):
    with TestClient(create_app(answerer)) as client, ThreadPoolExecutor(9) as pool:
        large = [pool.submit(client.post, "/related", json={"text": "x" * LARGE_BYTES}) for _ in range(8)]
        wait_until(lambda: sum(each.done() for each in large) == 4)
        assert pool.submit(client.post, "/related", json={"id": "cup-final"}).result(30).status_code == 200
        gate.set()
        assert sorted(each.result().status_code for each in large) == [200] * 4 + [503] * 4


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
