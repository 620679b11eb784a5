"""What readers of a folder see beside writers, other readers and a changed access rule."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from haystack import Document

from haystack_fbc import FaissStore, RelatedRetriever, load_pipeline
from haystack_fbc.errors import UnavailableError
from haystack_fbc.record import Record
from haystack_fbc.stores.folder import folder_index, snapshot, summaries
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.opening import as_index
from haystack_fbc.stores.view import Audience, IndexView
from tests.project.test_earlier_formats import indexed_words

PATIENCE = 30


def in_a_thread(work):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(work).result(PATIENCE)
    finally:
        pool.shutdown(wait=False)


def public_ids(index):
    return IndexView(index, Audience()).ids()


def test_readers_never_see_what_is_hidden_deleted_or_rolled_back(own_archive):
    store = FaissStore(own_archive)
    index, retriever = as_index(store), RelatedRetriever(store, top_k=100)
    (query,) = store.filter_documents({"field": "id", "operator": "==", "value": "ferry-fire"})
    (model,) = index.fetch(["ferry-rescue"])
    lasting, gone, is_done = set(index.ids()) - {query.id}, set(), threading.Event()

    def read():
        rounds = 0
        while not is_done.is_set() or not rounds:
            unseen = set(gone)
            found = {each.id for each in retriever.run(query)["documents"]}
            assert found.isdisjoint(unseen)
            assert not any(id_.startswith("never") for id_ in found)
            assert found >= lasting
            rounds += 1

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for turn in range(30):
                draft = replace(model, id=f"never-{turn}", meta=model.meta | {"status": "draft"})
                index.apply([draft, model, *(replace(model, id=f"{name}-{turn}") for name in ("hidden", "deleted"))])
                with pytest.raises(ZeroDivisionError), index.write_transaction():
                    index.apply([replace(model, id="never-committed")])
                    assert "never-committed" in public_ids(index)
                    raise ZeroDivisionError
                index.apply([replace(draft, id=f"hidden-{turn}")], [f"deleted-{turn}"])
                gone.update([f"hidden-{turn}", f"deleted-{turn}"])
        finally:
            is_done.set()
        for reader in readers:
            reader.result()


def test_a_reader_keeps_its_view_when_a_later_one_has_filled_the_caches(tmp_path):
    index = FolderIndex(tmp_path)
    view = IndexView(index, Audience())
    not_sport = {"field": "meta.desk", "operator": "!=", "value": "sport"}
    records = [Record(id="a", content="A.", meta={"desk": "sport"}), Record(id="b", meta={"draft": True})]
    index.apply(records)
    with index.read_transaction():
        assert index.count_documents() == 2
        in_a_thread(lambda: (index.apply(records), view.ids(not_sport)))
        assert view.ids() == ["a"]
        assert view.ids(not_sport) == []


def test_an_open_write_keeps_no_reader_waiting(own_archive):
    store = FaissStore(own_archive)
    index, retriever = as_index(store), RelatedRetriever(store)
    expected = retriever.run("A ferry burned.")
    with index.write_transaction():
        index.apply([], ["ferry-fire"])
        assert "ferry-fire" not in public_ids(index)
        assert in_a_thread(lambda: retriever.run("A ferry burned.")) == expected
    assert retriever.run("A ferry burned.") != expected


@pytest.mark.parametrize("field", [None, "title", "story"])
def test_a_slow_filter_keeps_no_other_reader_waiting(own_archive, field, monkeypatch):
    store, judge = FaissStore(own_archive), snapshot._judge
    has_begun, may_end = threading.Event(), threading.Event()

    def stalling(comparison, value):
        if value == "slow":
            has_begun.set()
            assert may_end.wait(2 * PATIENCE)
        return judge(comparison, value)

    monkeypatch.setattr(snapshot, "_judge", stalling)
    retriever, filters = RelatedRetriever(store), field and {"field": f"meta.{field}", "operator": "!=", "value": "x"}
    expected = retriever.run("A ferry burned.", filters)
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(retriever.run, "A ferry.", {"field": "meta.story", "operator": "!=", "value": "slow"})
        try:
            assert has_begun.wait(PATIENCE)
            assert in_a_thread(lambda: retriever.run("A ferry burned.", filters)) == expected
        finally:
            may_end.set()
        assert slow.result()["documents"]


def test_a_changed_access_rule_applies_at_once(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier_rule, closing(FolderIndex(tmp_path)) as index:
        earlier_rule.setattr(summaries, "access_intervals", lambda *_: [])
        for module in (summaries, snapshot, folder_index):
            earlier_rule.setattr(module, "RULE", summaries.RULE + (module is summaries))
        index.apply([Record(id="a", content="A."), Record(id="b", content="B.", meta={"draft": True})])
        assert (public_ids(index), index.is_outdated()) == (["a", "b"], False)
    with closing(FolderIndex(tmp_path)) as index:
        assert (public_ids(index), index.is_outdated()) == (["a"], True)
        assert sum(index.upgrade(lambda document: document)) == 2
    with closing(FolderIndex(tmp_path)) as index:
        monkeypatch.setattr(summaries, "summary_of", None)
        assert (public_ids(index), index.is_outdated()) == (["a"], False)


def test_deleting_or_overwriting_a_row_removes_its_full_text_entries(command, own_archive, feed):
    words = indexed_words(own_archive)
    text = "<p>Zyxwold's C++ cafés reopened.</p>\n\n渡轮起火。"
    rows = {"id": "a", "title": "Quillonby", "authors": ["Vexley, A."], "date": "2025-03-04"}, {"id": "b"}
    assert feed(*(row | {"content": text} for row in rows))[0] == 0
    indexing = load_pipeline("news-indexing", index=own_archive, meta_fields={"title": "headline"})
    indexing.run({"documents": [Document(id="c", content=text, meta={"headline": "Quillonby"})]})
    store = FaissStore(own_archive)
    store.write_documents([Document(id="d", content=text)])
    assert {"vexley", "quillonby"} <= indexed_words(own_archive) - words
    assert store.update_by_filter({"field": "id", "operator": "==", "value": "a"}, {"title": "Other"}) == 1
    store.delete_documents(list("abcd"))
    assert indexed_words(own_archive) == words
    store.delete_documents(as_index(store).ids())
    assert indexed_words(own_archive) == set()


def test_info_counts_an_index_whose_newest_rows_are_deleted(command, tmp_path):
    with closing(FolderIndex(tmp_path)) as index:
        index.apply([Record(id=str(number), meta={"draft": number < 3}) for number in range(520)])
        index.apply([], list(map(str, range(510, 520))))
    facts = json.loads(command("info", "--index", tmp_path, "--json")[1])
    assert facts["documents"] == 510
    assert facts["hidden"] == 3


def test_a_row_that_is_being_overwritten_still_passes_an_earlier_readers_filter(tmp_path):
    index, sport = FolderIndex(tmp_path), {"field": "meta.desk", "operator": "==", "value": "sport"}
    view, record = IndexView(index, Audience(standing=sport)), Record(id="a", content="A.", meta={"desk": "sport"})
    index.apply([record])
    with index.read_transaction():
        assert index.count_documents() == 1
        in_a_thread(lambda: index.apply([record]))
        assert in_a_thread(view.ids) == ["a"]
        assert view.ids() == ["a"]


def test_closing_a_store_does_not_abort_another_threads_write(tmp_path):
    index = FolderIndex(tmp_path)
    with index.write_transaction():
        in_a_thread(index.close)
        index.apply([Record(id="a", content="A.")])
    assert index.ids() == ["a"]


def test_a_swap_while_a_connection_opens_mixes_no_two_files(tmp_path, monkeypatch):
    for name, is_draft in (("live", False), ("next", True)):
        with closing(FolderIndex(tmp_path / name)) as built:
            built.apply([Record(id=name, content="A.", meta={"draft": is_draft})])
    index, connect = FolderIndex(tmp_path / "live"), sqlite3.connect

    def after_a_swap(*arguments, **options):
        monkeypatch.undo()
        (tmp_path / "live").rename(tmp_path / "former")
        (tmp_path / "next").rename(tmp_path / "live")
        return connect(*arguments, **options)

    with index.read_transaction():
        assert public_ids(index) == ["live"]
        monkeypatch.setattr(sqlite3, "connect", after_a_swap)
        with pytest.raises(UnavailableError):
            in_a_thread(lambda: public_ids(index))
    assert public_ids(index) == []
