import numpy as np
import pytest
import urllib3
from haystack import Document

from haystack_fbc import EngineWriter
from haystack_fbc.stores.engines import layout, schema
from haystack_fbc.stores.engines.connection import Connection, RefusedError, store_at
from haystack_fbc.stores.opening import as_index, open_store
from tests.helpers import found, related, searched
from tests.stores.engines.stand_in import stand_in

pytestmark = pytest.mark.slow

RELEASED_MAPPING = {"type": "dense_vector", "index": True, "similarity": "cosine"}


@pytest.fixture(scope="module")
def embedded(archive):
    return list(as_index(open_store(archive)).stream())


def vectors_of(documents):
    return {each.id: each.embedding for each in documents}


def test_the_stand_in_refuses_the_search_that_the_first_release_sent(opensearch, name, plain_url):
    with stand_in("elasticsearch 8", opensearch) as server:
        EngineWriter(store := store_at(f"{server}/{name}")).run([Document(id="a", content="x", embedding=[1.0, 0.0])])
        body = layout.vector_search("dense_vector", [1.0, 0.0], 1, {"match_all": {}}) | {"size": 1}
        with pytest.raises(RefusedError, match=r"knn takes no search_type \[RestSearchAction.java\]"):
            Connection(store).call("search", body=body, search_type="dfs_query_then_fetch")
        assert [hit["_id"] for hit in Connection(store).search(body)] == ["a"]


@pytest.mark.parametrize(
    ("kind", "body", "file"),
    [
        ("elasticsearch 8", {"_source": {"exclude_vectors": False}}, "FetchSourceContext"),
        ("elasticsearch", {"query": {"ids": {"values": [""]}}}, "Uid"),
        ("elasticsearch", layout.vector_search("dense_vector", [0.0, 0.0], 1, {}), "DenseVectorFieldMapper"),
        ("opensearch", layout.vector_search("knn_vector", [0.0, 0.0], 1, {}), "SpaceType"),
    ],
)
def test_the_stand_in_names_the_file_of_a_broken_rule(opensearch, name, plain_url, kind, body, file):
    with stand_in(kind, opensearch) as server:
        EngineWriter(store := store_at(f"{server}/{name}")).run([Document(id="a", content="x", embedding=[1.0, 0.0])])
        with pytest.raises(RefusedError, match=rf"\[{file}.java\]"):
            Connection(store).search(body)


@pytest.mark.parametrize("kind", ["elasticsearch 8", "elasticsearch"])
def test_an_index_of_the_first_release_gives_a_folders_vectors_and_scores(
    command, opensearch, name, plain_url, kind, archive, embedded, examples_file, network_rows, monkeypatch
):
    with stand_in(kind, opensearch) as server:
        url = f"{server}/{name}"
        ordinary = {"element_type": "float"}
        with monkeypatch.context() as released:
            released.setattr(
                layout, "vector_mapping", lambda kind, width: RELEASED_MAPPING | ordinary | {"dims": width}
            )
            released.setattr(layout, "_comes_back", lambda vector, digest: True)
            assert command("index", examples_file, "--index", url, "--entities", "rules")[0] == 0
        (hit,) = Connection(store_at(url)).search({"size": 1})
        assert ("embedding" in hit["_source"]) == (kind == "elasticsearch 8")
        index = as_index(store_at(url))
        assert vectors_of(index.stream()) == vectors_of(embedded)
        assert vectors_of(index.fetch([each.id for each in embedded])) == vectors_of(embedded)
        network_rows.clear()
        assert "30 unchanged" in command("index", examples_file, "--index", url)[1]
        assert network_rows == []
        ours, theirs = (related(command, each, "--id", "flood-dam", "--top-k", 2)[0] for each in (url, archive))
        assert ours["related"] == theirs["related"]


def test_a_towers_vector_is_stored_once(embedded):
    assert not any("exact_vector" in layout.as_source(each, "dense_vector")["fbc"] for each in embedded)


def test_zeros_and_vectors_of_any_length_come_back_as_they_were(url):
    vectors = {"zeros": [0.0] * 8, "long": np.random.default_rng(0).normal(size=8).tolist()}
    EngineWriter(store_at(url)).run([Document(id=id_, content="x", embedding=each) for id_, each in vectors.items()])
    index = as_index(store_at(url))
    assert vectors_of(index.stream()) == vectors
    assert searched(index, vectors["zeros"], [], 5, None) == ([], [])


def test_a_wide_vector_is_not_cut_to_bits(opensearch, name, plain_url):
    with stand_in("elasticsearch", opensearch) as server:
        EngineWriter(store := store_at(f"{server}/{name}")).run([Document(content="x", embedding=[1.0] * 384)])
        mapping = Connection(store).call("indices.get_mapping")[name]["mappings"]
    assert mapping["properties"]["embedding"]["index_options"]["type"] == "hnsw"


@pytest.mark.parametrize("has_setting", [True, False])
def test_an_index_made_without_the_knn_setting_is_warned_of_once_in_each_run(
    command, opensearch, name, plain_url, examples_file, has_setting
):
    with stand_in("opensearch", opensearch) as server:
        url = f"{server}/{name}"
        urllib3.request("PUT", url, json={"settings": {"index.knn": True} if has_setting else {}})
        for arguments in (("index", examples_file, "--entities", "rules"), ("related", "--id", "flood-dam", "--fast")):
            schema._say_once.cache_clear()
            code, _, messages = command(*arguments, "--index", url)
            assert code == 0
            assert messages.count("scans every vector") == (0 if has_setting else 1)


@pytest.mark.parametrize("is_made_first", [True, False])
def test_without_the_plugin_a_scan_is_named_when_the_index_is_set_up(command, plain_url, examples_file, is_made_first):
    if is_made_first:
        urllib3.request("PUT", plain_url)
    messages = command("index", examples_file, "--index", plain_url, "--entities", "rules")[2]
    assert messages.count("every vector") == 1
    assert ("Warning" in messages) == is_made_first
    schema._say_once.cache_clear()
    assert "every vector" not in command("related", "--index", plain_url, "--id", "flood-dam", "--fast")[2]
    assert found(related(command, plain_url, "--id", "cup-final", "--fast")[0])[0] == "cup-parade"


def test_a_passing_failure_does_not_leave_an_index_that_scans(opensearch, name, plain_url):
    failures = [(500, {"error": {"type": "exception", "reason": "the disk is full"}})]

    def fail_once(method, path, headers, body):
        return failures.pop() if method == "PUT" and failures else None

    with stand_in("opensearch", opensearch, fail_once) as server, pytest.raises(RefusedError, match="disk is full"):
        EngineWriter(store_at(f"{server}/{name}")).run([Document(content="x")])
