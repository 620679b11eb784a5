"""From format 1 to today's, in a folder and on a search engine."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from haystack_fbc.ranking.features import FEATURES_KEY
from haystack_fbc.stores.opening import open_index
from tests.helpers import related, searched, stored, unable_to_write, write_rows
from tests.project.stored_indexes import FIXTURES, ROWS, on_engine

KILLED_IN_THE_SECOND_BATCH = """
import itertools, os, signal
from haystack_fbc.cli import app
from haystack_fbc.stores.engines import engine_index
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.stores.folder import folder_index

folder_index._UPGRADED_AT_ONCE = engine_index._UPGRADED_AT_ONCE = 2
calls, work = itertools.count(), Preparer.with_features
Preparer.with_features = lambda *given: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 3 else work(*given)
app.main()
"""


@pytest.fixture(params=["folder", "engine"])
def old(request, tmp_path):
    if request.param == "folder":
        yield str(shutil.copytree(FIXTURES / "index-1", tmp_path / "index"))
    else:
        yield from on_engine("engine-index-1.json")


def with_features(location):
    with closing(open_index(location)) as index:
        return {each.id for each in index.stream() if FEATURES_KEY in each.meta["fbc"]}


def test_a_query_changes_nothing_and_an_upgrade_changes_no_answer(command, old, network_rows):
    before = related(command, old, "--id", "ferry-fire")
    assert "--upgrade" in command("related", "--index", old, "--id", "ferry-fire")[2]
    assert with_features(old) == set()
    network_rows.clear()
    assert command("index", "--upgrade", "--index", old)[0] == 0
    assert network_rows == []
    assert with_features(old) == ROWS.keys()
    assert stored(command, old) == ROWS
    assert related(command, old, "--id", "ferry-fire") == before
    assert "--upgrade" not in command("related", "--index", old, "--id", "ferry-fire")[2]


def test_a_killed_upgrade_loses_nothing_and_any_index_run_finishes_it(command, old, tmp_path):
    before = related(command, old, "--id", "ferry-fire")
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THE_SECOND_BATCH, "index", "--upgrade", "--index", old])
    assert killed.returncode == -signal.SIGKILL
    assert len(with_features(old)) == 2
    assert stored(command, old) == ROWS
    assert related(command, old, "--id", "ferry-fire") == before
    deleted_before = {"id": "ferry-fares", "content": "Fares rise.", "updated": "2025-01-01T00:00:00Z"}
    rows = write_rows(tmp_path / "a.jsonl", deleted_before, {"id": "new", "content": "The tram is late."})
    assert command("index", rows, "--index", old)[0] == 0
    assert with_features(old) == stored(command, old).keys() == {*ROWS, "new"}


def test_an_old_index_that_cannot_be_written_is_searched(open_folder):
    folder = shutil.copytree(FIXTURES / "index-1", open_folder / "index")
    with unable_to_write(folder), closing(open_index(str(folder))) as index:
        (query,) = index.fetch(["ferry-fire"])
        assert searched(index, query.embedding, ["tram"], 1, None) == (["ferry-fire"], ["tram-vote"])
        assert index.notes().keys() == {"ferry-fares"}
    with closing(sqlite3.connect(folder / "index.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
