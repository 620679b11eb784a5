"""An author's own entries: how they are shown, and that the real BibTeX and Biber take them back."""

import os
import shutil
import subprocess

import pytest

from haystack_fbc.readers.documents import Source, read_documents
from haystack_fbc.readers.papers.bibtex_writer import as_bibtex, as_library, key_of
from haystack_fbc.record import Record
from haystack_fbc.text.authors import byline

ENTRIES = {
    "cruz": '@Article{cruz,\n\tAuthor = "de la Cruz, Maria Elena", title={Lichen},\n journal = rs # { B}, month = nov}',
    "office": "@techreport{office, author = {{Ports and Harbours Office}}, title = {Fares from $5 to $10}}",
    "berg": r"@misc{berg, author = {Lio van der Berg and Ferrow, Jr, Al}, title = {\sysname{}: \LuaTeX{}}}",
    "part": "@incollection{part, author = {Desh, Orrin}, title = {Weirs}, crossref = {whole}}",
    "snow": r"@misc{snow, author = {Brask, Emeric}, title = {Snow $n^2$}, file = {C:\me\input\evaluation.html}}",
    "whole": "@book{whole, editor = {Quenby, I.}, title = {Rivers}, booktitle = {Rivers}, references = {Mine}}",
}
LIBRARY = "\n".join(
    [
        r'@preamble{"\newcommand{\sysname}{GraphZip}"}',
        '@string{river = "River"} @string{RS = river # " Studies"} @string{unused = "Other"}',
        *ENTRIES.values(),
    ]
)
STYLE = """ENTRY { author editor title journal booktitle month year } {} {}
MACRO {nov} {"November"}
FUNCTION {put} { duplicate$ empty$ { pop$ } { write$ newline$ } if$ }
FUNCTION {all} { cite$ put author put editor put title put journal put booktitle put month put year put }
FUNCTION {begin} { preamble$ put }
READ
EXECUTE {begin}
ITERATE {all}
"""


def papers_in(tmp_path, text):
    (tmp_path / "own.bib").write_text(text, "utf-8")
    documents = read_documents(Source(tmp_path / "own.bib", "own.bib"))
    return {each.id: Record(id=each.id, content=each.content, meta=each.meta) for each in documents}


def by_bibtex(folder, library, keys, check=True):
    (folder / "a.bib").write_text(library)
    (folder / "a.bst").write_text(STYLE)
    (folder / "a.aux").write_text(f"\\citation{{{','.join(keys)}}}\n\\bibstyle{{a}}\n\\bibdata{{a}}\n")
    # Without the rest of TeX Live, it has no search path.
    here = os.environ | {"BIBINPUTS": ".", "BSTINPUTS": "."}
    log = subprocess.run(
        ["bibtex", "-min-crossrefs=9", "a"], cwd=folder, env=here, capture_output=True, text=True, check=check
    )
    assert "undefined" not in log.stdout
    return (folder / "a.bbl").read_text()


def by_biber(folder, library, keys):
    (folder / "a.bib").write_text(library)
    arguments = ["biber", "--tool", "--output-resolve", "--output-file", "b.bib", "a.bib"]
    log = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, check=True)
    assert "undefined" not in log.stdout + log.stderr
    entries = (folder / "b.bib").read_text().split("\n@")
    return [entry.strip("@\n") for key in keys for entry in entries if f"{{{key}," in entry]


def test_names_and_titles_are_shown_as_bibtex_reads_them(tmp_path):
    shown = {id_: (byline(each.meta), each.meta["title"]) for id_, each in papers_in(tmp_path, LIBRARY).items()}
    assert shown == {
        "cruz": ("de la Cruz", "Lichen"),
        "office": ("Ports and Harbours Office", "Fares from $5 to $10"),
        "berg": ("van der Berg and Ferrow", "GraphZip: LuaTeX"),
        "part": ("Desh", "Weirs"),
        "snow": ("Brask", "Snow n^2"),
        "whole": ("Quenby (ed.)", "Rivers"),
    }


def test_an_entry_comes_back_letter_for_letter_with_only_what_it_needs(tmp_path):
    for id_, paper in papers_in(tmp_path, LIBRARY).items():
        copied = as_bibtex(id_, paper.meta)
        assert ENTRIES[id_] in copied
        assert "Other" not in copied
        assert ("Mine" in copied) == (id_ == "whole")


def test_her_own_key_stays_and_an_entry_without_one_gets_one(tmp_path):
    own, keyless = papers_in(tmp_path, "@misc{Müller2014(a), title = {A}}\n@misc{,\n title = {B}}").values()
    assert key_of(own.id, own.meta) == "Müller2014(a)"
    assert as_bibtex(own.id, own.meta) == "@misc{Müller2014(a), title = {A}}\n"
    assert as_bibtex(keyless.id, keyless.meta) == f"@misc{{{keyless.id},\n title = {{B}}}}\n"


@pytest.mark.parametrize(("program", "compiled"), [("bibtex", by_bibtex), ("biber", by_biber)])
@pytest.mark.parametrize("keys", [["berg", "cruz", "part"], ["whole", "office", "snow", "berg", "part", "berg"]])
def test_copied_entries_compile_as_her_own_file_does(tmp_path, program, compiled, keys):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on the path")
    papers = papers_in(tmp_path, LIBRARY)
    wanted = compiled(tmp_path, LIBRARY, keys)
    assert "Rivers" in str(wanted)
    assert compiled(tmp_path, as_library(papers[key] for key in keys), keys) == wanted


def test_bibtex_keeps_the_same_fields_of_a_careless_file(tmp_path):
    if not shutil.which("bibtex"):
        pytest.skip("bibtex is not on the path")
    library = "@misc{a, title = {First}, title = {Second}}\n@misc{b, title {Broken}}\n@misc{c, title = {Third}}\n"
    titles = [paper.meta["title"] for paper in papers_in(tmp_path, library).values() if paper.meta]
    assert titles == by_bibtex(tmp_path, library, ["a", "c"], check=False).split()[1::2] == ["First", "Third"]


def test_xdata_is_inherited_as_biber_does_it_and_a_set_is_no_paper(tmp_path):
    library = """@xdata{press, publisher = {Weir Press}, date = {1999}, annotation = {Mine}}
        @xdata{series, xdata = {press}, series = {Rivers}}
        @book{a, title = {Silt}, publisher = {Her own}, xdata = {series}}
        @set{both, entryset = {a}}""".replace("  ", "")
    (paper,) = papers_in(tmp_path, library).values()
    ours = [paper.meta[name] for name in ("publisher", "date", "series")]
    assert ours == ["Weir Press", "1999", "Rivers"]
    assert paper.meta["ids"] == "both"
    copied = as_bibtex("a", paper.meta)
    assert "Mine" not in copied
    if not shutil.which("biber"):
        pytest.skip("biber is not on the path")
    (resolved,) = by_biber(tmp_path, copied, ["a"])
    assert [value for value in ours if f"{{{value}}}" in resolved] == ours


def test_with_few_public_fields_an_entry_keeps_its_kind_and_what_a_style_prints(tmp_path):
    library = """@string{mine = "Secret"} @phdthesis{a, author = {Vale, Ines}, title = {{S}ilt}, school = {Orlen},
        year = 2019, note = mine, abstract = {Secret}, file = {Secret}, rating = {Secret}}"""
    meta = papers_in(tmp_path, library)["a"].meta
    lines = ["@phdthesis{a,", "author = {Vale, Ines},", "title = {{S}ilt},", "school = {Orlen},", "year = {2019},", "}"]
    assert list(map(str.strip, as_bibtex("a", meta, ("title", "author", "date", "journal")).splitlines())) == lines
    assert as_bibtex("a", meta, ("title",)) == "@phdthesis{a,\n  title = {{S}ilt},\n}\n"
