"""What can happen to an index's folder: a rebuild beside writers, a kill, a swap, and missing permissions."""

import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from haystack import Document
from haystack.document_stores.types import DuplicatePolicy

from haystack_fbc import FaissStore, FBCError
from haystack_fbc.stores.changes.indexer import Indexer
from haystack_fbc.stores.opening import as_index
from tests.helpers import searched, stored, unable_to_write, write_rows


def test_a_rebuild_catches_up_with_other_writers(command, own_archive, monkeypatch):
    copy, rounds = Indexer.copy, []
    monkeypatch.setattr("haystack_fbc.stores.changes.indexer._FEW_CHANGES", 2)

    def disturbed(indexer, documents):
        yield from copy(indexer, documents)
        rounds.append(number := len(rounds))
        if number < 2:
            with closing(FaissStore(own_archive)) as writer:
                written = [Document(id=id_, content=f"Round {number}.") for id_ in (f"new-{number}", "tram-vote")]
                writer.write_documents(written, DuplicatePolicy.OVERWRITE)
                writer.delete_documents([["cup-final", "new-0"][number]])

    monkeypatch.setattr(Indexer, "copy", disturbed)
    before = stored(command, own_archive)
    assert command("index", "--rebuild", "--index", own_archive)[0] == 0
    after = stored(command, own_archive)
    assert after.keys() == before.keys() - {"cup-final"} | {"new-1"}
    assert after["tram-vote"]["content"] == "Round 1."
    assert all(each.embedding for each in FaissStore(own_archive).filter_documents())


def test_what_a_killed_rebuild_left_is_cleared_by_the_next_run(command, own_archive, examples_file):
    script = (
        "import os, signal; from haystack_fbc.cli import app;"
        "from haystack_fbc.stores.folder.folder_index import FolderIndex;"
        "FolderIndex.replace_with = lambda *_: os.kill(os.getpid(), signal.SIGKILL); app.main()"
    )
    killed = subprocess.run([sys.executable, "-c", script, "index", "--rebuild", "--index", own_archive])
    assert killed.returncode == -signal.SIGKILL
    assert list(own_archive.glob(".rebuild-*"))
    assert "30 unchanged" in command("index", examples_file, "--index", own_archive)[1]
    assert not list(own_archive.glob(".rebuild-*"))


def test_a_running_rebuild_is_left_alone(command, own_archive, examples_file):
    from haystack_fbc.stores.changes.indexer import _scratch_in

    with _scratch_in(own_archive) as draft:
        draft.mkdir()
        assert "is being rebuilt by another run" in command("index", "--rebuild", "--index", own_archive)[2]
        assert command("index", examples_file, "--index", own_archive)[0] == 0
        assert draft.exists()


@pytest.mark.parametrize("way", ["rename", "link"])
def test_an_open_store_follows_a_replaced_folder(command, own_archive, tmp_path, way):
    other, path = tmp_path / "other", tmp_path / "current"
    command(
        "index", write_rows(tmp_path / "a.jsonl", {"id": "a", "content": "A ferry.", "desk": "x"}), "--index", other
    )
    path.symlink_to(own_archive) if way == "link" else own_archive.rename(path)
    store, on_desk = FaissStore(path), {"field": "meta.desk", "operator": "==", "value": "x"}
    assert store.filter_documents(on_desk) == []
    path.rename(tmp_path / "old")
    path.symlink_to(other) if way == "link" else other.rename(path)
    (document,) = store.filter_documents(on_desk)
    assert searched(as_index(store), document.embedding, ["ferri"], 5, None) == (["a"], ["a"])


def test_an_open_store_makes_no_index_in_place_of_one_that_is_away(own_archive, tmp_path):
    store = FaissStore(own_archive)
    store.delete_documents(["cup-final"])
    own_archive.rename(tmp_path / "old")
    for use in (store.count_documents, lambda: store.delete_documents(["ferry-fire"])):
        with pytest.raises(FBCError, match="was moved or deleted"):
            use()
    store.close()
    assert not own_archive.exists()


def test_a_write_fails_if_the_folder_is_moved_before_it_ends(own_archive, tmp_path):
    with pytest.raises(FBCError, match="was moved or deleted"), as_index(FaissStore(own_archive)).write_transaction():
        own_archive.rename(tmp_path / "old")


@pytest.fixture
def shared_folder(archive, open_folder):
    folder = shutil.copytree(archive, open_folder / "an index?")
    folder.chmod(0o755)
    return folder


def test_an_index_that_cannot_be_written_is_searched_and_followed(shared_folder, articles):
    with closing(FaissStore(shared_folder)) as owner:
        (query,) = owner.filter_documents({"field": "id", "operator": "==", "value": "cup-final"})
        expected = searched(as_index(owner), query.embedding, ["cup"], 3, None)
    reader, files = FaissStore(shared_folder), set(shared_folder.iterdir())
    with unable_to_write(shared_folder):
        assert searched(as_index(reader), query.embedding, ["cup"], 3, None) == expected
        with pytest.raises(FBCError, match="can be read, but not written"):
            reader.delete_documents(["cup-final"])
    assert set(shared_folder.iterdir()) == files
    with closing(FaissStore(shared_folder)) as owner:
        owner.delete_documents(["cup-final"])
    with unable_to_write(shared_folder):
        assert reader.count_documents() == len(articles) - 1


def test_a_reader_who_cannot_write_sees_a_running_writers_changes(shared_folder):
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None);"
        "db.execute('DELETE FROM documents WHERE row > 7'); print(flush=True); input()"
    )
    arguments = [sys.executable, "-c", script, shared_folder / "index.sqlite"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with unable_to_write(shared_folder), closing(FaissStore(shared_folder)) as reader:
            assert reader.count_documents() == 7
        writer.communicate(b"\n")
