import ctypes.util
import json
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from haystack_fbc import FaissStore
from haystack_fbc.presets import SHIPPED_CHECKPOINTS
from haystack_fbc.stores import preparing
from haystack_fbc.stores.changes import indexer
from haystack_fbc.stores.folder.folder_index import FolderIndex
from tests.helpers import found, related, write_rows


def test_related_prints_one_json_line_a_query(command, archive, tmp_path):
    (tmp_path / "ids.txt").write_text("cup-final\r\n\r\nschool-hack\r\n")
    answers = related(command, archive, "--ids", tmp_path / "ids.txt", "--top-k", 3)
    assert [(each["query"], found(each)[0]) for each in answers] == [
        ("cup-final", "cup-parade"),
        ("school-hack", "school-data"),
    ]
    assert [list(result) for result in answers[0]["related"]] == [["id", "title", "score", "evidence"]] * 3


def test_related_takes_text_and_files(command, archive, articles, tmp_path):
    text = articles["battery-shares"].content
    (tmp_path / "draft.txt").write_text(text)
    (by_text,) = related(command, archive, "--text", text, "--fast")
    (by_file,) = related(command, archive, "--file", tmp_path / "draft.txt", "--fast")
    assert found(by_text)[:2] == ["battery-shares", "battery-recall"]
    assert by_file == by_text | {"query": "draft.txt"}


def test_dates_and_min_score_narrow_the_results(command, archive):
    (answer,) = related(command, archive, "--id", "flood-dam", "--after", "2024-11-21", "--before", "2024-11-26")
    assert sorted(found(answer)) == ["flood-bridge", "flood-cleanup"]
    (answer,) = related(command, archive, "--id", "otter-return", "--min-score", 0.5)
    assert found(answer) == []


def test_the_view_shows_evidence_and_keeps_text_as_text(command, own_archive, articles, tmp_path):
    row = articles["ferry-rescue"].to_dict() | {"title": "[bold]Rescue[/bold] \x1b[2J at sea"}
    assert command("index", write_rows(tmp_path / "a.jsonl", row), "--index", own_archive)[0] == 0
    _, output, _ = command("related", "--index", own_archive, "--id", "ferry-fire")
    for part in ("Engine fire forces", "[bold]Rescue[/bold]", "2025-03-04", "Northern Tern", "same day"):
        assert part in output
    assert "\x1b" not in output


def test_match_is_symmetric_and_tells_pairs_apart(command, articles, tmp_path):
    files = []
    for id_ in ("flood-dam", "flood-bridge", "cup-final"):
        (tmp_path / id_).mkdir()
        files.append(tmp_path / id_ / "story.txt")
        files[-1].write_text(f"{articles[id_].meta['title']}\n\n{articles[id_].content}")
    forward, backward, unrelated = (
        json.loads(command("match", files[a], files[b], "--json")[1])["score"] for a, b in ((0, 1), (1, 0), (0, 2))
    )
    assert forward == pytest.approx(backward, rel=1e-4)
    assert forward > 0.5 > 0.05 > unrelated
    assert "Old Mill Bridge" in command("match", files[0], files[1])[1]


def test_indexing_again_does_only_the_new_work(command, own_archive, examples_file, tmp_path, network_rows):
    assert (
        command("index", examples_file, "--index", own_archive)[1] == "0 added, 0 updated, 30 unchanged, 0 skipped.\n"
    )
    first, second = (json.loads(line) for line in examples_file.read_text().splitlines()[:2])
    command("index", write_rows(tmp_path / "a.jsonl", first | {"desk": "city"}), "--index", own_archive)
    assert network_rows == []
    rows = [second | {"content": "First."}, {"id": "x", "content": ""}, second | {"content": "Last."}, {"title": "New"}]
    _, output, messages = command("index", write_rows(tmp_path / "b.jsonl", *rows), "--index", own_archive)
    assert (output, len(network_rows)) == ("1 added, 1 updated, 0 unchanged, 2 skipped.\n", 2)
    assert "b.jsonl, line 2" in messages
    stored = {each.id: each for each in FaissStore(own_archive).filter_documents()}
    assert (stored[first["id"]].meta["desk"], stored[second["id"]].content) == ("city", "Last.")


def test_an_interrupted_run_keeps_its_batches_and_the_same_command_finishes(
    command, archive, examples_file, tmp_path, monkeypatch
):
    arguments = ("index", examples_file, "--index", tmp_path / "new", "--entities", "rules")
    monkeypatch.setattr(indexer, "_BATCH_DOCUMENTS", 8)
    write = FolderIndex.apply

    def interrupt_the_third(store, *changes):
        if store.count_documents() == 16:
            raise KeyboardInterrupt
        return write(store, *changes)

    with monkeypatch.context() as patch:
        patch.setattr(FolderIndex, "apply", interrupt_the_third)
        assert command(*arguments)[0] != 0
    assert command(*arguments)[1] == "14 added, 0 updated, 16 unchanged, 0 skipped.\n"
    assert FaissStore(tmp_path / "new").filter_documents() == FaissStore(archive).filter_documents()


def test_digests_made_in_other_processes_give_the_same_index(command, archive, examples_file, tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "_BATCH_DOCUMENTS", 4)
    monkeypatch.setattr(preparing, "_WORTH_A_PROCESS", 0)
    monkeypatch.setattr("haystack_fbc.support.processes.cores", lambda: [0, 1])
    monkeypatch.setattr("haystack_fbc.ranking.analysis.make_digest", None)
    assert command("index", examples_file, "--index", tmp_path / "new", "--entities", "rules")[0] == 0
    assert FaissStore(tmp_path / "new").filter_documents() == FaissStore(archive).filter_documents()


def test_a_huge_document_is_indexed_with_its_batch(command, tmp_path):
    rows = [{"content": "The river rose again. " * 55_000}, *({"content": f"Note {at}."} for at in range(9))]
    arguments = ("--index", tmp_path / "new", "--entities", "rules")
    assert command("index", write_rows(tmp_path / "a.jsonl", *rows), *arguments)[1].startswith("10 added")


def test_other_settings_are_refused_until_a_rebuild(command, own_archive, examples_file, tmp_path):
    import spacy

    spacy.blank("en").to_disk(other := tmp_path / "blank")
    code, _, messages = command("index", examples_file, "--index", own_archive, "--entities", other)
    assert (code, "--rebuild" in messages) == (1, True)
    assert command("index", "--rebuild", "--index", own_archive, "--entities", other)[0] == 0
    facts = json.loads(command("info", "--index", own_archive, "--json")[1])
    assert (facts["documents"], facts["entities"], facts["model"]) == (30, str(other), "news")
    assert found(related(command, own_archive, "--id", "cup-final", "--fast")[0])[0] == "cup-parade"


def test_delete_removes_all_of_its_ids_or_none(command, own_archive):
    assert command("delete", "--index", own_archive, "cup-parade", "nope")[0] == 1
    assert FaissStore(own_archive).count_documents() == 30
    assert command("delete", "--index", own_archive, "cup-parade")[0] == 0
    assert "cup-parade" not in found(related(command, own_archive, "--id", "cup-final", "--fast")[0])
    assert "documents    29" in command("info", "--index", own_archive)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("index absent.jsonl --index archive", "absent.jsonl does not exist"),
        ("index bad.jsonl --index archive", "bad.jsonl, line 2"),
        ("index good.jsonl --index .", "is not an index"),
        ("index good.jsonl --index new --model absent", "no shipped checkpoint"),
        ("index good.jsonl --index new --entities xx_absent", "spacy download xx_absent"),
        ("index good.jsonl --index new --entities spacy", "spacy download en_core_web_sm"),
        ("related --index archive --id nope", "'nope'"),
        ("related --index absent --id a", "absent does not exist"),
        ("related --index archive --ids absent.txt", "absent.txt cannot be read"),
        ("related --index archive --id cup-final --after soon", "--after"),
        ("info --index .", "is not an index"),
        ("info --index good.jsonl", "is a file"),
        ("match good.jsonl absent.txt", "absent.txt does not exist"),
    ],
)
def test_a_mistake_gets_one_message_and_loses_nothing(command, own_archive, monkeypatch, arguments, cause):
    monkeypatch.chdir(own_archive.parent)
    good = write_rows(own_archive.parent / "good.jsonl", {"id": "cup-final", "content": "Changed."})
    (own_archive.parent / "bad.jsonl").write_text(good.read_text() + "{oops\n")
    before = FaissStore(own_archive).filter_documents()
    code, output, messages = command(*arguments.split())
    assert (code, output, messages.count("\n")) == (1, "", 1)
    assert cause in messages
    assert FaissStore(own_archive).filter_documents() == before
    assert not (own_archive.parent / "new").exists()


def test_a_text_under_an_unknown_name_is_not_passed_over_in_silence(command, tmp_path):
    rows = write_rows(tmp_path / "a.jsonl", {"headline": "Ferry fire", "copy": "The ferry burned."})
    code, _, messages = command("index", rows, "--index", tmp_path / "new", "--entities", "rules")
    assert (code, "only titles are matched. If one of the fields copy " in messages) == (0, True)


def test_an_index_whose_checkpoint_has_moved_says_how_to_go_on(command, examples_file, tmp_path):
    model, index = shutil.copytree(SHIPPED_CHECKPOINTS / "news", tmp_path / "model"), tmp_path / "new"
    command("index", examples_file, "--index", index, "--model", model, "--entities", "rules")
    moved = model.rename(tmp_path / "moved")
    assert "Name its new folder with --model" in command("related", "--index", index, "--id", "cup-final")[2]
    assert found(related(command, index, "--id", "cup-final", "--model", moved)[0])[0] == "cup-parade"
    assert command("index", "--rebuild", "--index", index, "--model", moved)[0] == 0
    assert found(related(command, index, "--id", "cup-final")[0])[0] == "cup-parade"


def test_the_version_is_printed(command):
    assert command("--version")[:2] == (0, f"{version('haystack-fbc')}\n")


@pytest.mark.parametrize("top_k", [0, -1])
def test_a_bad_top_k_is_named(command, archive, top_k):
    code, _, messages = command("related", "--index", archive, "--id", "cup-final", "--top-k", top_k)
    assert (code, "--top-k" in messages) == (2, True)


def modules_after(*arguments):
    script = (
        "import atexit, sys; from haystack_fbc.cli.app import main;"
        "atexit.register(lambda: print(*(name for name, module in sys.modules.items() if module))); main()"
    )
    output = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return {name.split(".")[0] for name in output.stdout.splitlines()[-1].split()}


def test_help_and_info_import_nothing_heavy(archive):
    for arguments in (["--help"], ["info", "--index", archive]):
        loaded = modules_after(*arguments)
        assert "haystack_fbc" in loaded
        assert not loaded & {"torch", "haystack", "faiss", "spacy", "openvino"}


def test_a_query_loads_neither_haystack_nor_torch_nor_openvinos_telemetry(command, archive):
    related(command, archive, "--id", "cup-final")
    loaded = modules_after("related", "--index", archive, "--id", "cup-final", "--where", "date<=now")
    assert "faiss" in loaded
    assert "haystack" not in loaded
    assert "openvino_telemetry" not in loaded
    assert ("torch" in loaded) == (ctypes.util.find_library("cuda") is not None or "openvino" not in loaded)


def test_a_plain_run_prints_only_its_results(command, examples_file, tmp_path):
    assert command("index", examples_file, "--index", tmp_path / "i")[2] == ""
    assert command("related", "--index", tmp_path / "i", "--id", "ferry-fire")[2] == ""
