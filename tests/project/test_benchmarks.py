"""Every benchmark that the docs name runs to its end on the example articles, and prints its figures."""

import io
import os
import re
import sys
from contextlib import redirect_stdout
from importlib import import_module
from unittest.mock import patch

import pytest

from benchmarks import product
from haystack_fbc.cli import app
from haystack_fbc_training import cli as training
from tests.helpers import ROOT
from tests.project.invented_sets import write_sets

pytestmark = pytest.mark.slow

SERVER = os.environ.get("HAYSTACK_FBC_TEST_OPENSEARCH", "")
MINED = {"news-stories": "same-story", "links-rust": "same-subject", "links-spotlight-pa": "same-subject"}
MINED |= {"seealso-wcag": "similar", "duplicates-cooking": "same-issue"}
FITTING = ["--mined", "mined"]

# The options that keep each one short, and the name of a row or column that it must print.
BENCHMARKS = {
    "accuracy": (["--sets", "news-politics", "papers-ml"], "half the abstracts removed"),
    "anchors": (["--sets", "links-rust", "links-spotlight-pa", "--sample", "1"], "Overlapping her anchor"),
    "boxes": (["--sets", "tags-dargo", "tags-chan-books"], "Foreign pages with any link"),
    "chinese": ([], "news-stories-zh"),
    "drop_in": (["--queries", "2", "--sets", "news-politics"], "Against our index"),
    "engine": ([SERVER], "Two shards"),
    "finds": ([*FITTING, "--sets", "tags-dargo", "duplicates-english"], "Calibration error"),
    "languages": (["--sets", "news-languages"], "All pairs"),
    "later_stories": (FITTING, "B-cubed F1"),
    "left_out": (FITTING, "links-rust"),
    "libraries": ([], "FBC adds"),
    "links": ([*FITTING, "--sets", "links-spotlight-pa"], "Mean in English"),
    "memory": (["--texts", "2"], "After 2 texts"),
    "pair_cosines": ([], "TF-IDF"),
    "passages": ([], "Without references"),
    "release": (["--release", ROOT, "--queries", "4", "--articles", "8", "--networks-off"], "A chapter"),
    "scale": (["--small", "50", "--large", "300", "--queries", "2"], "with 11 copies"),
    "speed": (["--queries", "1", "--articles", "20"], "haystack-fbc index"),
    "stages": (["--mined", "mined/duplicates-cooking", "--marks", "news-politics"], "Marked results"),
    "stories": ([], "in ten runs"),
    "thresholds": ([], "Calibration error"),
}


def run_here(*arguments, environment=None, main=app.main):
    """A process for each command would take minutes."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with patch.object(sys, "argv", ["haystack-fbc", *map(str, arguments)]), redirect_stdout(output):
        with pytest.raises(SystemExit) as exit_:
            main()
        assert not exit_.value.code
    return output.buffer.getvalue().decode()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The benchmarks share their data and their work folder, as they do in a real run."""
    write_sets((folder := tmp_path_factory.mktemp("benchmarks")) / "data")
    return folder


def mine():
    for name, find in MINED.items():
        files = [f"data/{name}/documents.jsonl.gz", "--labels", f"data/{name}/labels.jsonl.gz"]
        run_here("mine", *files, "--recipe", "news", "--find", find, "--output", f"mined/{name}", main=training.main)


def test_the_docs_name_these_benchmarks():
    text = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    assert set(re.findall(r"-m benchmarks\.(\w+)", text)) == set(BENCHMARKS)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_prints_its_figures(name, folder, monkeypatch, capsys):
    if name == "engine" and not SERVER:
        pytest.skip("HAYSTACK_FBC_TEST_OPENSEARCH names no server")
    options, wanted = BENCHMARKS[name]
    monkeypatch.chdir(folder)
    if "--mined" in options and not (folder / "mined").exists():
        mine()
    monkeypatch.setattr(product, "run", run_here)
    monkeypatch.setattr("benchmarks.accuracy._CROSS_ENCODED_QUERIES", 2)
    monkeypatch.setattr(sys, "argv", [name, "data", *map(str, options)])
    import_module(f"benchmarks.{name}").main()
    printed = capsys.readouterr().out
    assert wanted in printed
    assert re.search(r"\| \d", printed)
