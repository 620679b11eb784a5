import os
import uuid

import pytest
import urllib3

from tests.stores.engines.stand_in import stand_in


@pytest.fixture(scope="session")
def opensearch():
    if not (url := os.environ.get("HAYSTACK_FBC_TEST_OPENSEARCH")):
        pytest.skip("HAYSTACK_FBC_TEST_OPENSEARCH names no server")
    return url


@pytest.fixture(scope="session", params=["opensearch", "opensearch with k-NN", "elasticsearch"])
def server(request):
    if request.param == "elasticsearch" and (real := os.environ.get("HAYSTACK_FBC_TEST_ELASTICSEARCH")):
        yield real
    elif request.param == "opensearch":
        yield request.getfixturevalue("opensearch")
    else:
        with stand_in(request.param.split()[0], request.getfixturevalue("opensearch")) as url:
            yield url


@pytest.fixture
def name():
    return f"fbc-test-{uuid.uuid4().hex}"


@pytest.fixture
def plain_url(opensearch, name):
    """An index that does not exist yet on the real OpenSearch. A stand-in in front of it may use the name too."""
    yield f"{opensearch}/{name}"
    urllib3.request("DELETE", f"{opensearch}/{name}*")


@pytest.fixture
def engine(server, name):
    """A connection to an index that does not exist yet."""
    from haystack_fbc.stores.engines.connection import Connection, store_at

    connection = Connection(store_at(f"{server}/{name}"))
    yield connection
    connection.call("indices.delete", index=f"{name},{name}.deleted,{name}.links,{name}.tower", ignore_unavailable=True)
    connection.close()


@pytest.fixture
def url(server, name, engine):
    return f"{server}/{name}"


@pytest.fixture
def filled(command, url, examples_file):
    assert command("index", examples_file, "--index", url, "--entities", "rules")[1].startswith("30 added")
    return url
