import base64
import json

import pytest
import urllib3
from haystack import Document

from haystack_fbc import EngineWriter, FBCError, load_pipeline
from haystack_fbc.stores.engines.connection import store_at
from tests.helpers import free_port
from tests.stores.engines.stand_in import stand_in

pytestmark = pytest.mark.slow

ENGINES = ("opensearch", "elasticsearch")
SECRET = "s3cr3t-value"


@pytest.fixture
def credentials(monkeypatch):
    monkeypatch.setenv("OPENSEARCH_USERNAME", "desk")
    monkeypatch.setenv("OPENSEARCH_PASSWORD", SECRET)
    monkeypatch.setenv("ELASTIC_API_KEY", SECRET)


@pytest.mark.parametrize("scheme", ["http", "opensearch+http", "elasticsearch+http"])
def test_a_server_that_is_down_is_named(command, scheme):
    code, _, messages = command("info", "--index", f"{scheme}://127.0.0.1:{free_port()}/articles")
    assert (code, messages.count("\n"), "cannot be reached" in messages) == (1, 1, True)


@pytest.mark.parametrize("kind", ENGINES)
def test_the_login_comes_from_the_environment_and_shows_nowhere(command, credentials, kind):
    sent = []

    def refuse(method, path, headers, body):
        sent.append(headers.get("Authorization"))
        return 401, {"error": {"type": "security_exception", "reason": f"unable to authenticate {SECRET}"}}

    with stand_in(kind, interfere=refuse) as server:
        code, output, messages = command("related", "--index", f"{server}/articles", "--id", "a")
    expected = f"Basic {base64.b64encode(f'desk:{SECRET}'.encode()).decode()}"
    assert sent == [None, expected if kind == "opensearch" else f"ApiKey {SECRET}"]
    assert (code, "refused the login" in messages) == (1, True)
    assert SECRET not in output + messages + load_pipeline(f"news-{kind}").dumps()


def test_a_password_in_the_url_is_refused_and_not_repeated(command):
    code, _, messages = command("info", "--index", f"http://desk:{SECRET}@127.0.0.1:{free_port()}/articles")
    assert (code, "OPENSEARCH_PASSWORD" in messages, SECRET in messages) == (1, True, False)


@pytest.mark.parametrize("kind", ENGINES)
def test_a_busy_server_is_tried_again_and_each_rejection_is_named(opensearch, name, kind):
    requests = []

    def be_difficult(method, path, headers, body):
        if "_bulk" not in path:
            return None
        requests.append(ids := [json.loads(line)["index"]["_id"] for line in body.splitlines()[::2]])
        if len(requests) == 1:
            return 429, {"error": {"type": "es_rejected_execution_exception"}, "status": 429}
        if len(requests) == 2:
            errors = [{"status": 429, "error": {}}, *({"status": 400, "error": {"reason": f"bad {at}"}} for at in "bc")]
            return 200, {"items": [{"index": {"_id": id_} | each} for id_, each in zip(ids, errors, strict=True)]}
        return None

    with stand_in(kind, opensearch, be_difficult) as server:
        store = store_at(f"{server}/{name}")
        with pytest.raises(FBCError, match=r"stored 1 and rejected 2:\n'b': bad b.*\n'c': bad c"):
            EngineWriter(store).run([Document(id=id_, content="x") for id_ in "abc"])
        assert (requests, store.count_documents()) == ([list("abc"), list("abc"), ["a"]], 1)
        urllib3.request("DELETE", f"{opensearch}/{name}")
