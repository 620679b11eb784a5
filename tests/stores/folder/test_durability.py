import gc
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

from haystack_fbc import FaissStore
from haystack_fbc.stores.opening import as_index
from tests.helpers import COMMAND, found, related, searched, write_rows

pytestmark = pytest.mark.slow

BATCH = 3


def run_command(arguments, log, started, file_limit=None):
    """Say when the work begins, so that the kills fall in it and not in the imports."""
    from haystack_fbc.cli import app, running
    from haystack_fbc.stores.changes import indexer
    from haystack_fbc.stores.folder.database import Database

    # As the command does after its imports. A full collection takes longer than a deletion, and would draw the kills.
    gc.freeze()
    indexer._BATCH_DOCUMENTS, running._SECONDS_BETWEEN_LINES = BATCH, 0
    writing = Database.writing
    Database.writing = lambda database: started.set() or writing(database)
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    sys.argv = ["haystack-fbc", *map(str, arguments)]
    app.main()


@pytest.fixture
def run(tmp_path, archive):
    """Return a command's exit code, its messages, and how long it wrote for."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["haystack_fbc.stores.faiss_store", "haystack_fbc.stores.changes.indexer", "haystack_fbc.cli.app", "pytest"]
    )

    def run(*arguments, kill_after=None, file_limit=None):
        started, log = context.Event(), tmp_path / "log"
        process = context.Process(target=run_command, args=(arguments, log, started, file_limit))
        process.start()
        while process.is_alive() and not started.wait(0.05):
            pass
        start = time.monotonic()
        process.join(kill_after)
        process.kill()
        process.join()
        return process.exitcode, log.read_text(), time.monotonic() - start

    return run


def contents(folder):
    """The documents, and what both kinds of search find."""
    store = FaissStore(folder)
    documents = sorted(store.filter_documents(), key=lambda each: each.id)
    searches = [
        searched(as_index(store), each.embedding, each.meta["fbc"]["terms"].split(), 1, None) for each in documents
    ]
    store.close()
    assert searches == [([each.id], [each.id]) for each in documents]
    return documents


def test_fifty_kills_lose_nothing(run, archive, articles, examples_file, tmp_path):
    folder, unbroken, draw, ids = tmp_path / "index", contents(archive), random.Random(0), list(articles)
    indexing = ("index", examples_file, "--index", folder, "--entities", "rules")
    deleting = ("delete", "--index", folder, *ids[:12])
    seconds = {arguments: run(*arguments)[2] for arguments in (indexing, deleting)}
    remaining, kills, sizes = contents(folder), 0, set()
    while kills < 50:
        shutil.rmtree(folder, ignore_errors=True)
        while kills < 50:
            code, messages, _ = run(*indexing, kill_after=draw.uniform(0, seconds[indexing]))
            reported = max(map(int, re.findall(r"Stored (\d+) of", messages)), default=0)
            kept = contents(folder)
            assert kept == [each for each in unbroken if each.id in ids[: len(kept)]]
            assert (len(kept) >= reported, len(kept) % BATCH) == (True, 0)
            kills += code == -signal.SIGKILL
            sizes.add(len(kept))
            if len(kept) == len(ids):
                break
        assert run(*indexing)[0] == 0
        assert contents(folder) == unbroken
        while contents(folder) != remaining:
            assert contents(folder) == unbroken
            kills += run(*deleting, kill_after=draw.uniform(0, seconds[deleting]) / draw.choice([1, 10]))[0] != 0
    assert len(sizes) > 3


@pytest.mark.parametrize("file_limit", [20_000, 400_000])
def test_a_full_disk_leaves_the_index_as_it_was(run, own_archive, tmp_path, file_limit):
    before = contents(own_archive)
    rows = write_rows(tmp_path / "a.jsonl", {"id": "cup-final", "content": "The river rose again. " * 40_000})
    code, messages, _ = run("index", rows, "--index", own_archive, file_limit=file_limit)
    assert (code, "Is the disk full?" in messages, "Traceback" in messages) == (1, True, False)
    assert contents(own_archive) == before


def test_two_writers_and_a_reader_share_a_folder(command, archive, examples_file, tmp_path):
    lines, folder = examples_file.read_text().splitlines(keepends=True), tmp_path / "index"
    writers = []
    for name, some in (("a.jsonl", lines[:20]), ("b.jsonl", lines[10:])):
        (tmp_path / name).write_text("".join(some))
        writers.append(subprocess.Popen([COMMAND, "index", tmp_path / name, "--index", folder, "--entities", "rules"]))
    reader, counts = FaissStore(folder), {0}
    while any(each.poll() is None for each in writers):
        counts.add(len(searched(as_index(reader), None, ["ferri"], 1, None)[1]) and reader.count_documents())
        time.sleep(0.01)
    assert ([each.returncode for each in writers], counts <= {0, 20, 30}) == ([0, 0], True)
    assert contents(folder) == contents(archive)
    assert found(related(command, folder, "--id", "cup-final", "--fast")[0])[0] == "cup-parade"


def test_a_writer_that_waits_too_long_is_told_why(command, own_archive, monkeypatch):
    monkeypatch.setattr("haystack_fbc.stores.folder.database._LOCK_WAIT_SECONDS", 0.1)
    with as_index(FaissStore(own_archive)).write_transaction():
        assert "held by another writer" in command("delete", "--index", own_archive, "cup-final")[2]
        assert command("info", "--index", own_archive)[0] == 0
