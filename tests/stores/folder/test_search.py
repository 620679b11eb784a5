"""The term index and the approximate vector index, against references, through writes and deletions."""

import random
import sqlite3
from unittest.mock import Mock, call

import faiss
import numpy as np
import pytest
from haystack import Document
from haystack.document_stores.types import DuplicatePolicy
from haystack.utils.filters import document_matches_filter

from haystack_fbc import FaissStore, RelatedRetriever
from haystack_fbc.stores.folder import postings, search
from haystack_fbc.stores.folder import vectors as vector_index
from haystack_fbc.stores.interface import SearchQuery
from haystack_fbc.stores.opening import as_index
from haystack_fbc.text.fields import MetaFields
from tests.helpers import searched

WORDS = [f"w{at}" for at in range(200)]
ONE_IN_100 = {"field": "meta.hundredth", "operator": "==", "value": 0}


def scalar(store, query):
    with as_index(store)._database.reading() as connection:
        return connection.execute(query).fetchone()[0]


def test_term_search_equals_sqlites_bm25_through_merges_overwrites_and_deletions(monkeypatch):
    monkeypatch.setattr(postings, "BLOCK", 256)
    monkeypatch.setattr(postings, "_DELETIONS_BETWEEN_SWEEPS", 50)
    draw, store, reference = random.Random(0), FaissStore(), sqlite3.connect(":memory:")
    reference.execute("CREATE VIRTUAL TABLE texts USING fts5(id UNINDEXED, text)")
    for _ in range(150):
        ids = [str(at) for at in draw.sample(range(300), draw.choice([1, 1, 2, 40]))]
        texts = {id_: " ".join(draw.choices(WORDS, range(200, 0, -1), k=draw.randrange(60))) for id_ in ids}
        store.write_documents(
            [Document(id=id_, content=text) for id_, text in texts.items()], DuplicatePolicy.OVERWRITE
        )
        store.delete_documents(gone := [str(draw.randrange(300))])
        reference.executemany("DELETE FROM texts WHERE id = ?", zip(ids + gone))
        reference.executemany("INSERT INTO texts VALUES (?, ?)", [row for row in texts.items() if row[0] not in gone])
        terms = draw.sample(WORDS, 8)
        found = reference.execute("SELECT id, bm25(texts) FROM texts WHERE texts MATCH ?", (" OR ".join(terms),))
        scores = dict(found)
        ours = [scores[id_] for id_ in searched(as_index(store), None, terms, 20, None)[1]]
        assert ours == pytest.approx(sorted(scores.values())[:20], rel=1e-5)
    assert scalar(store, "SELECT count(*) FROM segments") < 25
    assert scalar(store, "SELECT sum(held) FROM segments") < 3 * store.count_documents()


def test_a_large_index_skips_common_terms_but_keeps_a_querys_rarest(monkeypatch):
    monkeypatch.setattr(search, "MOST_POSTINGS", 2)
    rare = [f"rare{number}" for number in range(12)]
    store = FaissStore()
    store.write_documents([Document(id=word, content=word) for word in ["weir", *rare]])
    shares = dict.fromkeys(rare, 0.01) | {"weir": 0.5}

    def found(terms):
        with (index := as_index(store)).read_transaction():
            rows = index.search(SearchQuery(None, terms, shares=shares)).by_text(20, None)[1]
            return set(index.batch(rows, MetaFields()).ids)

    assert found([*rare, "weir"]) == set(rare)
    assert found(["rare0", "weir"]) == {"rare0", "weir"}


@pytest.fixture(scope="module")
def vectors():
    draw = np.random.default_rng(0)
    points = draw.normal(size=(6_000, 12)) @ draw.normal(size=(12, 64)) + draw.normal(1, size=(6_000, 64))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def write(store, vectors, places):
    documents = [Document(id=str(at), meta={"hundredth": at % 100}, embedding=vectors[at].tolist()) for at in places]
    store.write_documents(documents, DuplicatePolicy.OVERWRITE)


def assert_finds_the_nearest(store, vectors, stored):
    for filters, passing in ((None, stored), (ONE_IN_100, stored[stored % 100 == 0])):
        for query in vectors[:10]:
            nearest = passing[np.argsort(-vectors[passing] @ query)[:20]]
            assert searched(as_index(store), query, [], 20, filters)[0] == list(map(str, nearest))


def test_a_growing_store_turns_approximate_and_keeps_deletes_overwrites_and_filters_right(
    vectors, tmp_path, monkeypatch
):
    monkeypatch.setattr(vector_index, "EXACT_UP_TO", 5_000)
    store, vectors, sizes = FaissStore(tmp_path), vectors.copy(), []
    for start, end in ((0, 4_500), (4_500, 6_000)):
        write(store, vectors, range(start, end))
        assert_finds_the_nearest(store, vectors, np.arange(end))
        store.close()
        sizes.append((tmp_path / "vectors.faiss").stat().st_size)
    assert sizes[1] < sizes[0] / 4
    vectors[:50] *= -1
    write(store, vectors, range(50))
    for first in (5, 1_500):
        store.delete_documents([str(at) for at in range(first)])
        assert_finds_the_nearest(store, vectors, np.arange(first, 6_000))


def test_a_narrow_filter_widens_the_search_of_the_clusters(vectors, monkeypatch):
    monkeypatch.setattr(vector_index, "EXACT_UP_TO", 5_000)
    monkeypatch.setattr(vector_index, "SCANNED", 600)
    write(store := FaissStore(), vectors, range(6_000))
    passing = np.arange(0, 6_000, 20)
    few = {"field": "id", "operator": "in", "value": list(map(str, passing))}
    for number, query in enumerate(vectors[:10]):
        assert searched(as_index(store), query, [], 20)[0][0] == str(number)
        nearest = passing[np.argsort(-vectors[passing] @ query)[:20]]
        assert searched(as_index(store), query, [], 20, few)[0] == list(map(str, nearest))


@pytest.mark.parametrize("device", ["gpu", "stand-in"])
def test_gpu_search_follows_the_store_and_leaves_narrow_filters_to_the_cpu(vectors, device, monkeypatch):
    if device == "stand-in":
        monkeypatch.setattr(vector_index, "has_gpu", lambda: True)
        monkeypatch.setattr(faiss, "StandardGpuResources", Mock, raising=False)
        monkeypatch.setattr(faiss, "GpuIndexFlatIP", lambda _, width: faiss.IndexFlatIP(width), raising=False)
    elif not vector_index.has_gpu():
        pytest.skip("Needs faiss-gpu and a GPU.")
    store = FaissStore()
    for start, end in ((0, 1_000), (1_000, 6_000)):
        write(store, vectors, range(start, end))
        store.delete_documents(["0", "1"])
        assert_finds_the_nearest(store, vectors, np.arange(2, end))
    with as_index(store).read_transaction() as connection:
        assert connection.cache.vectors._gpu._index.ntotal == 5_998


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">="])
def test_dates_with_and_without_zones_compare_as_in_haystack(operator):
    times = ["2025-03-04", "2025-03-04T02:00:00", "2025-03-04T02:00:00+05:00", "2025-03-03T21:00:00Z"]
    documents = [Document(id=time, meta={"date": time}) for time in times] + [Document(id="undated")]
    store = FaissStore()
    store.write_documents(documents)
    for time in times:
        condition = {"field": "meta.date", "operator": operator, "value": time}
        assert store.filter_documents(condition) == [e for e in documents if document_matches_filter(condition, e)]


@pytest.mark.parametrize(("device", "reservations"), [(None, 1), ("cpu", 0)])
def test_a_gpu_is_asked_for_little_and_for_nothing_if_the_device_is_the_cpu(archive, device, reservations, monkeypatch):
    monkeypatch.setattr(vector_index, "has_gpu", lambda: True)
    monkeypatch.setattr(faiss, "StandardGpuResources", resources := Mock(), raising=False)
    monkeypatch.setattr(faiss, "GpuIndexFlatIP", lambda _, width: faiss.IndexFlatIP(width), raising=False)
    assert RelatedRetriever(FaissStore(archive), device=device).run("A ferry burned.")["documents"]
    assert resources.call_count == reservations
    assert resources().setTempMemory.call_args_list == [call(64 << 20)] * reservations
