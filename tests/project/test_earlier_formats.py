"""An earlier format is read through stand-ins, until a write changes its tables and an upgrade fills them."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from haystack_fbc.stores.folder.database import FORMAT
from haystack_fbc.stores.opening import open_index
from tests.helpers import related, searched, unable_to_write
from tests.project.stored_indexes import FIXTURES, ROWS

FIRST_WRITE = """
import sys
from haystack_fbc.record import Record
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.overrides import LinkOverride

index = FolderIndex(sys.argv[1])
index.apply([Record(id="late", content="A zeppelin landed.")], ["tram-vote"], {"tram-vote": {"deleted": True}})
index.put_overrides([LinkOverride("late", "ferry-fire", "pin", 1.0)])
"""


@pytest.fixture(params=range(1, 6))
def old(request, open_folder):
    return shutil.copytree(FIXTURES / f"index-{request.param}", open_folder / "index")


def format_in(folder):
    with closing(sqlite3.connect(folder / "index.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def answers(command, index):
    finds = ("same-event", "same-subject", "same-story")
    lists = [related(command, index, "--id", id_, "--find", find) for id_, find in zip(ROWS, finds, strict=False)]
    code, found, _ = command("search", "--index", index, "--json", "ferry")
    assert code == 0
    return lists, json.loads(found)["results"]


def test_the_answers_are_the_same_read_only_and_after_an_upgrade(command, old, monkeypatch):
    def embed(embedder, texts, **options):
        assert not texts
        return []

    monkeypatch.setattr("haystack_fbc.models.backends.embedding.Embedder.embed", embed)
    before = answers(command, old)
    with unable_to_write(old):
        assert answers(command, old) == before
    assert format_in(old) < FORMAT
    assert command("index", "--upgrade", "--index", old)[0] == 0
    assert format_in(old) == FORMAT
    assert answers(command, old) == before


def test_an_open_reader_sees_the_first_write_by_another_process(old):
    with closing(open_index(str(old))) as reader:
        notes = reader.notes()
        assert searched(reader, None, ["tram", "zeppelin"], 5) == ([], ["tram-vote"])
        assert reader.overrides("late") == []
        subprocess.run([sys.executable, "-c", FIRST_WRITE, old], check=True)
        assert searched(reader, None, ["tram", "zeppelin"], 5) == ([], ["late"])
        assert reader.notes() == notes | {"tram-vote": {"deleted": True}}
        assert [each.link for each in reader.overrides("late")] == ["ferry-fire"]


def test_so_does_one_whose_read_is_just_beginning(old, monkeypatch):
    def overtaken(**options):
        connection = take(**options)
        with closing(open_index(str(old))) as writer:
            writer.apply([], [], {"tram-vote": {"deleted": True}})
        return connection

    with closing(open_index(str(old))) as reader:
        notes, take = reader.notes(), reader._database._take
        monkeypatch.setattr(reader._database, "_take", overtaken)
        assert reader.notes() == notes | {"tram-vote": {"deleted": True}}


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_deletion_leaves_no_full_text_entry(command, old, is_upgraded):
    if is_upgraded:
        assert command("index", "--upgrade", "--index", old)[0] == 0
    with closing(open_index(str(old))) as index:
        index.apply([], list(ROWS))
    assert indexed_words(old) == set()


def indexed_words(folder):
    with closing(sqlite3.connect(folder / "index.sqlite")) as connection:
        connection.execute("CREATE VIRTUAL TABLE temp.entries USING fts5vocab(main, words, instance)")
        return {word for (word,) in connection.execute("SELECT term FROM entries")}
