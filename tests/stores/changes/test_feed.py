import gzip
import json
import subprocess

import pytest

from haystack_fbc import FaissStore
from haystack_fbc.stores.changes.indexer import Indexer
from tests.helpers import COMMAND, found, serving, stored, write_rows

pytestmark = pytest.mark.slow


def test_a_feed_adds_corrects_and_deletes_in_order(feed, command, own_archive, articles):
    code, output, _ = feed(
        {"id": "new", "content": "First."},
        {"id": "new", "content": "Second."},
        {"id": "cup-final", "Deleted": "true"},
        {"id": "cup-parade", "headline": "A corrected headline", "body": None},
        {"id": "never", "deleted": True},
        {"id": "never", "status": "published"},
    )
    rows = stored(command, own_archive)
    assert (code, output) == (0, "1 added, 2 updated, 0 unchanged, 1 deleted, 2 skipped.\n")
    assert (rows["new"]["content"], rows.keys() & {"cup-final", "never"}) == ("Second.", set())
    assert rows["cup-parade"]["title"] == "A corrected headline"
    assert rows["cup-parade"]["content"] == articles["cup-parade"].content


def test_a_change_to_metadata_alone_does_no_model_work(feed, command, own_archive, examples_file, network_rows):
    feed()
    woken = len(network_rows)
    whole = json.loads(examples_file.read_text().splitlines()[0])
    assert "2 updated" in feed(whole | {"status": "live"}, {"id": "cup-final", "status": "live"})[1]
    assert len(network_rows) == 2 * woken
    assert [id_ for id_, row in stored(command, own_archive).items() if "status" in row] == [whole["id"], "cup-final"]


@pytest.mark.parametrize(
    "times", [("2025-03-04T12:00:00+02:00", "2025-03-04T11:00:00Z"), (1741082400001, 1741082400002), (9, 10)]
)
def test_an_older_revision_never_wins(feed, command, own_archive, tmp_path, times):
    older, newer = (
        {"id": "a", "content": text, "updated_at": at} for text, at in zip(("Old.", "New."), times, strict=True)
    )
    assert "1 with an older revision" in feed(newer, older)[2]
    feed(older | {"deleted": True})
    for index in (own_archive, tmp_path / "new"):
        command("index", write_rows(tmp_path / "a.jsonl", *[newer] * (index != own_archive), older), "--index", index)
        assert stored(command, index)["a"]["content"] == "New."
    for deletion in ({"id": "a"}, newer):
        feed(deletion | {"deleted": True})
        feed(older)
        assert "a" not in stored(command, own_archive)


def test_a_newer_revision_that_arrives_while_the_models_run_is_kept(command, own_archive, tmp_path, monkeypatch):
    from haystack import Document

    prepare = Indexer._prepared

    def overtaken(indexer, documents):
        if documents:
            FaissStore(own_archive).write_documents([Document(id="a", content="New.", meta={"revision": 2})])
        return prepare(indexer, documents)

    monkeypatch.setattr(Indexer, "_prepared", overtaken)
    rows = write_rows(tmp_path / "a.jsonl", {"id": "a", "content": "Old.", "revision": 1})
    assert "1 skipped" in command("index", rows, "--index", own_archive)[1]
    assert stored(command, own_archive)["a"]["content"] == "New."


def test_a_bad_line_is_reported_and_the_feed_goes_on(feed, command, own_archive):
    code, output, messages = feed(b"{oops", b"\xff", {"deleted": True}, b"", {"id": "a", "content": "Fine."})
    assert (code, output) == (1, "1 added, 0 updated, 0 unchanged, 0 deleted, 3 skipped.\n")
    for cause in ("line 1: not valid JSON", "line 2 is not UTF-8", "line 3: a deletion needs an id"):
        assert cause in messages


def test_a_running_service_sees_each_line_without_a_later_one(own_archive, articles, tmp_path):
    arguments = [COMMAND, "index", "-", "--index", own_archive]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with serving(own_archive, tmp_path / "log") as client, subprocess.Popen(arguments, text=True, **pipes) as feeding:

        def partners_after(row):
            print(json.dumps(row), file=feeding.stdin, flush=True)
            assert any(line.startswith("Stored") for line in feeding.stderr)
            return found(client.post("/related", json={"id": "otter-return"}).json())

        assert partners_after({"id": "new", "content": articles["otter-return"].content})[0] == "new"
        assert "new" not in partners_after({"id": "new", "deleted": True})
        feeding.terminate()
        assert feeding.stdout.read() == "1 added, 0 updated, 0 unchanged, 1 deleted, 0 skipped.\n"


def test_sync_removes_what_the_export_lacks_but_not_in_a_dry_run(command, own_archive, examples_file, tmp_path):
    _, _, emptied, *kept = map(json.loads, examples_file.read_text().splitlines())
    export = write_rows(tmp_path / "a.jsonl", {"id": emptied["id"]}, {"id": "new", "content": "New."}, *kept)
    counts = "1 added, 0 updated, 27 unchanged, 2 deleted, 1 skipped.\n"
    before = stored(command, own_archive)
    _, output, messages = command("index", export, "--index", own_archive, "--sync", "--dry-run")
    assert (output, stored(command, own_archive)) == (f"Dry run: {counts}", before)
    assert "'ferry-fire', 'ferry-rescue'" in messages
    assert command("index", export, "--index", own_archive, "--sync")[1] == counts
    assert stored(command, own_archive).keys() == before.keys() - {"ferry-fire", "ferry-rescue"} | {"new"}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", b'{"id": "a", "content": "x"}\n{"id": "b", "con'),
        ("a.jsonl.gz", gzip.compress(b'{"id": "a", "content": "x"}\n')[:-5]),
        ("a.json", b'[{"id": "a", "content": "x"}'),
        ("a.csv", b"id,content,date\na,x,2025-03-04\nb,cut he"),
        ("a.csv", b'id,content\na,"cut he'),
        ("a.csv", b'"id","content"\n"a","He said "'),
        ("a.tsv", b"id\tcontent\na\tcut he"),
        ("a.csv", b"id,content\n"),
        ("a.jsonl", b""),
    ],
)
def test_sync_removes_nothing_if_the_export_is_cut_short(command, own_archive, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    code, _, messages = command("index", tmp_path / name, "--index", own_archive, "--sync")
    assert (code, name in messages, FaissStore(own_archive).count_documents()) == (1, True, 30)
