"""Results neither overwrite the input, nor carry commands for a terminal, a browser or TeX."""

import pytest

from haystack_fbc.readers.papers.bibtex import read_bibtex
from haystack_fbc.readers.papers.bibtex_writer import as_bibtex
from tests.helpers import write_rows


@pytest.mark.parametrize("target", ["paper.tex", "method.tex", "link.html", "archive/index.sqlite"])
def test_html_never_replaces_what_the_run_reads(command, own_archive, tmp_path, target):
    (tmp_path / "paper.tex").write_text(r"The ferry burned. \input{method}")
    (tmp_path / "method.tex").write_text("We asked the passengers.")
    (tmp_path / "link.html").symlink_to(tmp_path / "paper.tex")
    before = (tmp_path / target).read_bytes()
    runs = [("related", "--index", own_archive, "--file", tmp_path / "paper.tex")]
    if "archive" not in target:
        runs.append(("match", tmp_path / "paper.tex", tmp_path / "paper.tex"))
    for arguments in runs:
        assert "which this run reads" in command(*arguments, "--html", tmp_path / target)[2]
    assert (tmp_path / target).read_bytes() == before


def test_output_never_replaces_the_index_or_the_ids(command, own_archive, tmp_path):
    (ids := tmp_path / "ids.txt").write_text("cup-final")
    for arguments in (
        ("export", "--output", own_archive / "index.sqlite"),
        ("related", "--all", "--output", own_archive / "vectors.faiss"),
        ("related", "--ids", ids, "--html", ids),
    ):
        assert "which this run reads" in command(*arguments, "--index", own_archive)[2]


def test_marks_that_turn_text_round_reach_no_view(command, own_archive, articles, tmp_path):
    row = {
        "id": "a\u2067",
        "title": "Cup \u202egpj.exe",
        "content": f"\u202e{articles['cup-final'].content}",
        "by": "\u202d",
    }
    command("index", write_rows(tmp_path / "a.jsonl", row), "--index", own_archive)
    asking = ("related", "--index", own_archive, "--id", "cup-parade", "--fast", "--fields", "by")
    command(*asking, "--html", tmp_path / "a.html")
    views = [command(*asking, *form)[1] for form in ((), ["--json"], ["--bibtex"])]
    for view in (*views, (tmp_path / "a.html").read_text("utf-8")):
        assert "gpj.exe" in view
        assert not set(view) & set("\u202d\u202e\u2067")


@pytest.mark.parametrize(
    "entry",
    [
        r"@misc{a, title={\input{secret}}}",
        r"@misc{a, note={^^5cinput secret}}",
        r"@misc{a, note={\csname input\endcsname secret}}",
        r"@misc{a, note={\immediate\write18{secret}}}",
        r"@misc{a, note={\begin{input}{secret}\end{input}}}",
        r"@misc{\input secret, title={T}}",
        r"\input{secret}",
    ],
)
def test_a_column_named_bibtex_runs_nothing(entry):
    assert as_bibtex("a", {"title": "Weirs", "bibtex": entry}) == "@misc{a,\n  title = {{Weirs}},\n}\n"


def test_harmless_entries_and_a_librarys_own_commands_are_kept(tmp_path):
    assert r"\emph{caf\'e} $\alpha$" in as_bibtex("a", {"bibtex": r"@book{a, title={\emph{caf\'e} $\alpha$}}"})
    (tmp_path / "a.bib").write_text(r"@article{a, title={Stars}, journal={\apj}}")
    (row,) = read_bibtex(tmp_path / "a.bib")
    assert r"journal={\apj}" in as_bibtex("a", row.fields)
    imitation = row.fields | {"bibtex": row.fields["bibtex"].replace("apj", "input{x}")}
    assert "input" not in as_bibtex("a", imitation)
