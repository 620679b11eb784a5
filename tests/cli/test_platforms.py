"""What Windows and macOS do differently, imitated on any system."""

import io
import json
import os
import subprocess
import sys

import pytest

from haystack_fbc.cli import app, precomputing
from tests.helpers import COMMAND, write_rows

pytestmark = pytest.mark.slow

TITLE = "Ferry fire survivors reach Łódź"


@pytest.fixture
def polish_archive(command, own_archive, articles, tmp_path):
    row = {"id": "łódź", "title": TITLE, "content": articles["ferry-rescue"].content[:400], "date": "2025-03-04"}
    assert command("index", write_rows(tmp_path / "row.jsonl", row), "--index", own_archive)[0] == 0
    return own_archive


@pytest.fixture
def on_windows(monkeypatch):
    """Run a command with Windows' defaults for text, and return the bytes of its redirected output and messages."""
    plain_open = open

    def windows_open(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *rest, **options):
        if "b" not in mode:
            encoding = "cp1252" if encoding in (None, "locale") else encoding
            newline = "\r\n" if newline is None and "r" not in mode else newline
        return plain_open(file, mode, buffering, encoding, errors, newline, *rest, **options)

    def run(*arguments):
        streams = [io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n", write_through=True) for _ in range(2)]
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr("builtins.open", windows_open)
            patch.setattr("io.open", windows_open)
            patch.setattr("sys.stdout", streams[0])
            patch.setattr("sys.stderr", streams[1])
            patch.setattr("sys.argv", ["haystack-fbc", *map(str, arguments)])
            app.main()
        return [stream.buffer.getvalue() for stream in streams]

    return run


def queries_in(lines):
    assert b"\r" not in lines
    return sorted(json.loads(line)["query"] for line in lines.splitlines())


def test_bibtex_is_utf8_under_a_legacy_code_page(polish_archive):
    arguments = [COMMAND, "related", "--index", polish_archive, "--id", "ferry-fire", "--fast", "--bibtex"]
    output = subprocess.check_output(arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert TITLE in output.decode()


def test_results_and_messages_are_utf8(on_windows, polish_archive):
    assert TITLE in on_windows("related", "--index", polish_archive, "--id", "łódź", "--fast")[0].decode()
    assert "Łomża" in on_windows("related", "--index", polish_archive, "--id", "Łomża")[1].decode()
    assert "╭" in on_windows("--help")[0].decode()


def test_all_prints_whole_lines(on_windows, archive, articles):
    output, _ = on_windows("related", "--index", archive, "--all", "--fast", "--top-k", 1)
    assert queries_in(output) == sorted(articles)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_resumed_all_writes_whole_lines(on_windows, archive, articles, tmp_path, monkeypatch, line_end):
    output, for_each = tmp_path / "links.jsonl", precomputing.for_each
    arguments = ("related", "--index", archive, "--all", "--fast", "--top-k", 1, "--output", output)

    def stop_after_eight(ids, *rest):
        yield from for_each(ids[:8], *rest)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(precomputing, "for_each", stop_after_eight)
        on_windows(*arguments)
    (partial,) = tmp_path.glob("*.partial")
    assert len(queries_in(partial.read_bytes())) == 8
    # The first release left Windows' line ends in this file.
    partial.write_bytes(partial.read_bytes().replace(b"\n", line_end))
    assert b"8 kept" in on_windows(*arguments)[1]
    assert queries_in(output.read_bytes()) == sorted(articles)


OPENMP_AT_IMPORT = """
import os, sys
import haystack_fbc.cli.running

class Stop:
    def find_spec(name, *rest):
        if name in ("faiss", "torch"):
            print(os.environ.get("KMP_DUPLICATE_LIB_OK"), os.environ.get("OMP_NUM_THREADS"), flush=True)
            os._exit(0)

sys.meta_path.insert(0, Stop)
haystack_fbc.support.importing.sys = type("System", (), {"platform": sys.argv[1]})
exec(sys.argv[2])
"""


@pytest.mark.parametrize(
    "start",
    ["haystack_fbc.cli.running.prepare_process(); import torch", "import haystack_fbc.stores.folder.vectors"],
)
@pytest.mark.parametrize(
    ("platform", "given", "expected"),
    [("darwin", {}, "TRUE 1"), ("darwin", {"OMP_NUM_THREADS": "4"}, "TRUE 4"), ("linux", {}, "None None")],
)
def test_a_mac_allows_two_copies_of_openmp_before_they_load(start, platform, given, expected):
    others = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "KMP_"))}
    arguments = [sys.executable, "-c", OPENMP_AT_IMPORT, platform, start]
    assert subprocess.check_output(arguments, env=others | given, text=True).strip() == expected
