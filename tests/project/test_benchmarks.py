"""Each part of the four benchmarks runs to its end on the example articles, and prints its figures."""

import io
import json
import re
import runpy
import sys
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest

from benchmarks import product
from haystack_fbc.cli import app
from haystack_fbc_training import cli as training
from tests.helpers import ROOT
from tests.project.invented_sets import write_sets

pytestmark = pytest.mark.slow

MINED = {"news-stories": "same-story", "links-rust": "same-subject", "links-spotlight-pa": "same-subject"}
MINED |= {"seealso-wcag": "similar", "duplicates-cooking": "same-issue"}

# The options that keep each part short, and the name of a row or column that it must print.
PARTS = {
    "accuracy": {
        "peers": ("--sets news-politics papers-ml", "then the cross-encoder"),
        "scores": ("--sets news-politics", "Calibration error"),
        "networks": ("--mined mined --sets duplicates-cooking", "FBC adds"),
        "marks": ("", "Marked results"),
        "stories": ("", "in ten runs"),
        "languages": ("--sets news-languages", "news-languages"),
        "chinese": ("", "pairs-sohu"),
        "boxes": ("--sets tags-dargo tags-chan-books", "Foreign pages with any link"),
        "libraries": ("", "By sentence"),
        "library-networks": ("", "FBC adds"),
        "check": ("", "True citations"),
        "passages": ("", "Without references"),
        "pairs": ("", "TF-IDF"),
        "drop-in": ("--queries 2", "Then FBCRanker"),
        "hybrid": ("--queries 2 --sets news-politics", "Against our index"),
    },
    "left_out": {
        "signals": ("--mined mined", "links-rust"),
        "links": ("--mined mined --sets links-spotlight-pa", "The networks add"),
        "anchors": ("--sets links-rust links-spotlight-pa", "Suggestions for an article"),
        "similar": ("--mined mined --sets tags-dargo", "The encoder"),
        "same-issue": ("--mined mined --sets duplicates-english --without-dates", "Calibration error"),
        "later-stories": ("--mined mined", "Average linkage"),
    },
    "speed": {
        "pipeline": ("--queries 1", "OpenVINO int8"),
        "ranker": ("--queries 1", "FBCRanker"),
        "indexing": ("--articles 20", "haystack-fbc index"),
        "work": ("--release release --queries 4 --articles 8", "The release"),
    },
    "scale": {
        "latency": ("--small 50 --large 300 --queries 2", "with 11 copies"),
        "recall": ("--large 300 --queries 2", "nearest vectors"),
    },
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
    (folder / "release").symlink_to(ROOT)
    return folder


def mine():
    for name, find in MINED.items():
        files = [f"data/{name}/documents.jsonl.gz", "--labels", f"data/{name}/labels.jsonl.gz"]
        run_here("mine", *files, "--recipe", "news", "--find", find, "--output", f"mined/{name}", main=training.main)


@pytest.mark.parametrize("benchmark", PARTS)
def test_these_are_all_the_parts(benchmark):
    module = "benchmarks.scale" if benchmark == "scale" else f"benchmarks.{benchmark}.__main__"
    assert list(runpy.run_module(module)["PARTS"]) == list(PARTS[benchmark])


def test_the_docs_name_only_these_parts():
    text = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    assert set(re.findall(r"-m benchmarks\.(\w+)", text)) == set(PARTS)
    for benchmark, parts in re.findall(r"-m benchmarks\.(\w+).* --parts((?: [a-z][a-z-]*)+)", text):
        assert set(parts.split()) <= set(PARTS[benchmark])


@pytest.mark.parametrize(("benchmark", "part"), [(name, part) for name, parts in PARTS.items() for part in parts])
def test_a_part_prints_its_figures(benchmark, part, folder, monkeypatch, capsys):
    options, wanted = PARTS[benchmark][part]
    monkeypatch.chdir(folder)
    if "--mined" in options and not (folder / "mined").exists():
        mine()
    monkeypatch.setattr(product, "run", run_here)
    monkeypatch.setattr("benchmarks.accuracy.news._CROSS_ENCODED_QUERIES", 2)
    monkeypatch.setattr(sys, "argv", [benchmark, "data", "--parts", part, *options.split()])
    runpy.run_module(f"benchmarks.{benchmark}", run_name="__main__", alter_sys=True)
    printed = capsys.readouterr().out
    assert wanted in printed
    assert re.search(r"\| \d", printed)


def test_the_labels_that_the_makefile_derives(folder, tmp_path):
    main = runpy.run_path(str(ROOT / "training" / "checkpoints" / "labels.py"))["app"]
    run_here("stories", folder / "data", tmp_path / "stories.jsonl", main=main)
    run_here("citing-sentences", folder / "data" / "passages-acl", tmp_path, "--most", 2, main=main)
    stories, passages, labels = (
        list(map(json.loads, (tmp_path / f"{name}.jsonl").read_text("utf-8").splitlines()))
        for name in ("stories", "passages", "labels")
    )
    assert {"id": "ferry-inquiry", "story": "ferry-fire", "split": "test"} in stories
    assert len(passages) == 2
    assert [row["id"] for row in labels] == [row["id"] for row in passages]
