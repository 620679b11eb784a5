import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pytest
from haystack import Document
from haystack.document_stores.errors import DuplicateDocumentError
from haystack.document_stores.types import DuplicatePolicy
from haystack.testing import document_store as suites
from haystack.testing import document_store_async as async_suites

from haystack_fbc import FaissStore, FBCError
from haystack_fbc.stores.opening import as_index
from tests.helpers import ROOT, searched


class Fixtures:
    @pytest.fixture(params=["memory", "folder"])
    def document_store(self, request, tmp_path):
        store = FaissStore(tmp_path / "index" if request.param == "folder" else None)
        yield store
        store.close()


class TestHaystackSuites(Fixtures, suites.DocumentStoreBaseExtendedTests):
    def test_write_documents(self, document_store):
        assert document_store.write_documents([Document(id="a")]) == 1
        with pytest.raises(DuplicateDocumentError):
            document_store.write_documents([Document(id="b"), Document(id="a")])
        assert document_store.count_documents() == 1


class TestHaystackAsyncSuites(
    Fixtures,
    async_suites.CountDocumentsAsyncTest,
    async_suites.DeleteDocumentsAsyncTest,
    async_suites.FilterDocumentsAsyncTest,
):
    pass


def fan(count):
    """Document 0 is the nearest to [1, 0] and the best for "ferry"; each next one is worse."""
    return [
        Document(id=str(at), content="ferry " + "pad " * at, meta={"at": at}, embedding=[1.0, at / count])
        for at in range(count)
    ]


def search(store, top_k=5, filters=None, terms=("ferri",)):
    return list(searched(as_index(store), [1.0, 0.0], terms, top_k, filters))


def test_a_new_process_sees_overwrites_and_deletes(tmp_path):
    store = FaissStore(tmp_path)
    store.write_documents(fan(3))
    store.close()
    store.delete_documents(["0"])
    store.write_documents([Document(id="1", content="tram", embedding=[0.0, 1.0])], DuplicatePolicy.OVERWRITE)
    script = (
        "import sys; from haystack_fbc.stores.opening import open_index;"
        "from tests.helpers import searched;"
        "print(list(searched(open_index(sys.argv[1]), [1, 0], ['ferri'], 5, None)))"
    )
    output = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True, cwd=ROOT
    )
    assert output.stdout.strip() == "[['2', '1'], ['2']]"


def test_a_reader_sees_another_stores_writes(tmp_path):
    reader, writer = FaissStore(tmp_path), FaissStore(tmp_path)
    assert search(reader) == [[], []]
    writer.write_documents(fan(20))
    assert search(reader) == [list("01234")] * 2
    writer.delete_documents(list("01234"))
    assert search(reader) == [list("56789")] * 2


def test_filters_apply_before_the_search():
    store = FaissStore()
    store.write_documents(fan(1_000))
    worst = {"field": "meta.at", "operator": ">=", "value": 995}
    assert search(store, filters=worst) == [["995", "996", "997", "998", "999"]] * 2
    store.delete_documents(["995"])
    assert search(store, filters=worst) == [["996", "997", "998", "999"]] * 2


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:60])])
def test_a_damaged_faiss_file_is_rebuilt(tmp_path, damage):
    store = FaissStore(tmp_path)
    store.write_documents(fan(10))
    store.close()
    damage(tmp_path / "vectors.faiss")
    assert search(FaissStore(tmp_path)) == [list("01234")] * 2


@pytest.mark.parametrize(("vector", "cause"), [([1.0, 2.0, 3.0], "width 2, not 3"), ([1.0, np.nan], "NaN")])
def test_a_bad_vector_leaves_the_store_as_it_was(vector, cause):
    store = FaissStore()
    store.write_documents(fan(2))
    batch = [Document(id="0", content="changed", embedding=[0.0, 1.0]), Document(id="bad", embedding=vector)]
    with pytest.raises(FBCError, match=cause):
        store.write_documents(batch, DuplicatePolicy.OVERWRITE)
    assert store.filter_documents() == fan(2)


def test_very_many_ids():
    store = FaissStore()
    store.write_documents(fan(10))
    ids = [str(at) for at in range(2, 300_000)]
    assert len(store.filter_documents({"field": "id", "operator": "in", "value": ids})) == 8
    store.delete_documents(ids)
    assert store.count_documents() == 2


def test_a_datetime_is_stored_and_filtered_on():
    store = FaissStore()
    store.write_documents([Document(id=str(day), meta={"date": datetime(2025, 3, day)}) for day in (1, 9)])
    (found,) = store.filter_documents({"field": "meta.date", "operator": ">", "value": datetime(2025, 3, 5)})
    assert found.meta == {"date": "2025-03-09T00:00:00"}


def test_search_syntax_in_a_term_is_text():
    store = FaissStore()
    store.write_documents(fan(2))
    assert search(store, terms=['"', "f*", "NEAR(", "OR", "terms:"])[1] == []


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FBCError, match="is not an index"):
        FaissStore(tmp_path).write_documents(fan(1))
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_reading_creates_nothing(tmp_path):
    assert FaissStore(tmp_path / "new").count_documents() == 0
    assert not (tmp_path / "new").exists()


def test_a_newer_format_is_refused_by_name(tmp_path):
    FaissStore(tmp_path).write_documents(fan(1))
    sqlite3.connect(tmp_path / "index.sqlite").execute("PRAGMA user_version = 99")
    with pytest.raises(FBCError, match="format 99"):
        FaissStore(tmp_path).count_documents()


def test_a_partial_date_counts_as_its_first_day_and_a_bad_one_passes_nothing():
    store = FaissStore()
    dates = ["2020", "2020-06", "2020-06-02", "soon"]
    store.write_documents([Document(id=date, meta={"date": date}) for date in dates])
    for operator, value, passing in (("<=", "2020-01-01", dates[:1]), (">=", "2020-06-02", dates[2:3])):
        found = store.filter_documents({"field": "meta.date", "operator": operator, "value": value})
        assert [each.id for each in found] == passing


def test_writers_that_make_one_index_at_once_all_succeed(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        for attempt in range(10):
            stores = [FaissStore(tmp_path / str(attempt)) for _ in range(4)]
            list(pool.map(lambda store: store.write_documents([Document(id=str(id(store)))]), stores))
            assert stores[0].count_documents() == 4


def test_a_failed_update_leaves_the_store_free_for_other_threads():
    store = FaissStore()
    store.write_documents(fan(2))
    with ThreadPoolExecutor(1) as pool:
        failed = pool.submit(store.update_by_filter, {"field": "meta.at", "operator": "<", "value": 5}, {"tags": {1}})
        assert isinstance(failed.exception(), FBCError)
    assert as_index(store)._database._lock.acquire(blocking=False)
    assert store.filter_documents() == fan(2)
