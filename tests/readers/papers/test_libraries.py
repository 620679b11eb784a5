import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pybtex.database import parse_string

from haystack_fbc import FBCError
from haystack_fbc.readers.documents import Source, read_documents
from haystack_fbc.readers.papers.bibtex_writer import as_bibtex
from haystack_fbc.text.cleaning import as_read, prose
from tests.helpers import stored
from tests.readers.drafts.test_drafts import write_pdf

BIBTEX = r"""% Exported for me@example.org
@String{jml = "Journal of Made-up Learning"}
@Comment{jabref-meta: databaseType:bibtex;}

@ARTICLE{vale_2019,
    Title = {{GraphSift}: Pruning {\"U}ber-Large Graphs \& Trees},
    abstract = {We keep 5% of the edges, and lose 2\% of the
       accuracy.},
    journal = JML,
    author = {Vale, Ren{\'e} and {The Sift Team}},
    month = mar,
    year = 2019,
    keywords = {graphs, pruning},
    references = {oak_2017, elm_2018},
}
@online{oak_2017, title = "Oak", date = {2017-05-02/2017-05-09}, organization = undefined}
@misc{soon, title = {Soon}, year = {in press}}
""".replace("    ", "\t")
CSL = [
    {
        "id": "http://zotero.org/users/1/items/AB12",
        "type": "paper-conference",
        "citation-key": "vale_2019",
        "title": "Pruning <i>large</i> graphs",
        "abstract": "We keep few edges.",
        "container-title": "Graphs & Trees",
        "DOI": "10.0/a_b",
        "author": [{"family": "Vale", "given": "René", "non-dropping-particle": "de"}, {"literal": "Sift"}],
        "issued": {"date-parts": [["2019", 3, 2]]},
    },
    {"id": 2, "type": "book", "title": "Oak", "note": "Citation Key: oak", "issued": {"raw": "Spring 2017"}},
    {"id": 3, "type": "book", "title": "Elm", "issued": {"date-parts": [[2018, 21]]}},
    {"id": 4, "type": "book", "title": "Soon", "issued": {"literal": "in press"}},
]


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    return list(read_documents(Source(tmp_path / name, name)))


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_bibtex_becomes_plain_text(tmp_path, save):
    paper, oak, soon = read(tmp_path, "library.bib", save(BIBTEX))
    assert (paper.id, paper.meta["title"]) == ("vale_2019", "GraphSift: Pruning Über-Large Graphs & Trees")
    assert paper.content == "We keep 5% of the edges, and lose 2% of the accuracy."
    assert (paper.meta["journal"], paper.meta["references"]) == ("Journal of Made-up Learning", "oak_2017, elm_2018")
    assert [each.meta.get("date") for each in (paper, oak, soon)] == ["2019-03", "2017-05-02", None]
    assert paper.location.endswith("line 5")


@pytest.mark.parametrize(
    "broken", ["title = {B}\n year = 2020}", "title = {B,\n year = 2020}", "title {B}\n}", 'title = "B}\n']
)
def test_a_broken_entry_is_named_and_the_rest_are_read(tmp_path, logged, broken):
    text = f"@misc{{a, title = {{A}}}}\n@misc{{b, {broken}\n% A remark {{\n@misc{{c,\n% year = 1,\n title = {{C}}}}"
    papers = [paper for paper in read(tmp_path, "library.bib", text) if not paper.is_empty]
    assert [(paper.id, paper.location[-6:]) for paper in papers] == [("a", "line 1"), ("c", "line 5")]
    assert "library.bib, line 2: the entry 'b' is not valid BibTeX" in logged.text


def test_a_broken_entry_leaves_its_stored_paper_and_a_cut_file_is_refused(command, tmp_path):
    text = "@misc{a, title = {Silt}}\n@misc{b, title = {Weirs}, year = 2020}\n@misc{c, title = {Fish}}\n"
    indexing = ("index", file := tmp_path / "a.bib", "--index", tmp_path / "library", "--sync")
    file.write_text(text)
    command(*indexing)
    before = stored(command, tmp_path / "library")
    file.write_text(text.replace("}, year", "} year"))
    assert command(*indexing)[0] == 0
    file.write_text(text[:40])
    assert "line 2: the entry never ends" in command(*indexing)[2]
    assert stored(command, tmp_path / "library") == before


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (
            r"\textsuperscript{14}C in 10\textsuperscript{6} m\textsuperscript{-2} of CO\textsubscript{2}",
            "¹⁴C in 10⁶ m⁻² of CO₂",
        ),
        (r"The 19\textsuperscript{th} V\textsubscript{max}", "The 19th V_max"),
        (r"$p \lt 0.05$, $\alpha \leqslant \beta$ in $\mathbb{R}^n$, {$\geq$}65", "p < 0.05, α ⩽ β in ℝ^n, ≥65"),
        (r"$\argmax_x f$, $\hat{x}$ and $x^{a,b}$ at \SI{37}{\degreeCelsius} in \ce{H2O}, by \apj", None),
        (
            r"\enquote{Alzheimer{\textquoteright}s}{\textemdash}a \textsl{Review} of 5{\textmu}m",
            "“Alzheimer’s”—a Review of 5µm",
        ),
        (r"By Dvo\v{r}\'{a}k, Garc\'{\i}a and {\O}rsted~Jr", "By Dvořák, García and Ørsted Jr"),
        ("About ~5% of #1, at example.org/~me, for $5 or $6", None),
        (
            "<jats:title>Abstract</jats:title><jats:p><i>E. coli</i> at 10<sup>6</sup> &lt; 7</jats:p>",
            "E. coli at 10⁶ < 7",
        ),
        ("We wrap it in <s> and </s>, or <think> and </think> (**p<0.01)", None),
    ],
)
def test_a_field_shows_the_symbol_or_else_its_source(tmp_path, written, shown):
    (paper,) = read(tmp_path, "a.bib", f"@misc{{a, title = {{{written}}}, abstract = {{{written}}}}}")
    assert paper.meta["title"] == (shown or written)
    assert prose(as_read(paper.content, paper.meta)) == (shown or written)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ris", "TY  - JOUR\nTI  - TEXT\nAB  - TEXT\nER  - \n"),
        ("a.json", '{"id": 1, "type": "book", "citation-key": "a", "title": "TEXT", "abstract": "TEXT"}'),
        ("a.json", '{"DOI": "10.5555/a", "title": ["TEXT"], "abstract": "<jats:p>TEXT</jats:p>"}'),
    ],
)
def test_every_kind_of_library_keeps_its_superscripts(tmp_path, name, text):
    (paper,) = read(tmp_path, name, text.replace("TEXT", "10<sup>6</sup> of <i>E. coli</i> &amp; <s>"))
    assert paper.meta["title"] == paper.content == "10⁶ of E. coli & <s>"


@pytest.mark.parametrize(
    ("field", "name"),
    [
        (r":pdf/Kemp{\_}M{\"{u}}ller {\&} Sch{\o}n.pdf:pdf", "Kemp_Müller & Schøn.pdf"),
        ("pdf/Müller.pdf", "Mu\u0308ller.pdf"),
        (r"Page:a.html:text/html;PDF:pdf/Fish\; ramps\: a test.pdf:application/pdf", "Fish; ramps: a test.pdf"),
        ("pdf/Lund--rye, salt~2.pdf", "Lund--rye, salt~2.pdf"),
        (r":pdf\\Vale.pdf:PDF:https\://example.org/a", "Vale.pdf"),
    ],
)
def test_a_pdf_is_found_however_its_name_was_escaped(tmp_path, field, name):
    (tmp_path / "pdf").mkdir()
    write_pdf(tmp_path / "pdf" / name, ["We counted herons."])
    assert read(tmp_path, "a.bib", f"@misc{{a, title = {{A}}, file = {{{field}}}}}")[0].content == "We counted herons."


@pytest.mark.parametrize(
    ("name", "text", "way_out"),
    [
        ("a.xml", "<xml><records><record><title>A</title></record></records></xml>", "export that as RIS"),
        ("a.jsonl", json.dumps(CSL, indent=1), "name it .json"),
        ("a.jsonl", '[{"id": 1, "title": "A"},\n{"id": 2, "title": "B"}]', "name it .json"),
    ],
)
def test_a_refusal_gives_a_way_out(tmp_path, name, text, way_out):
    with pytest.raises(FBCError, match=way_out):
        read(tmp_path, name, text)


def test_an_entry_comes_back_as_it_went_in(tmp_path):
    paper = read(tmp_path, "library.bib", BIBTEX)[0]
    entry = parse_string(as_bibtex(paper.id, paper.meta), "bibtex").entries["vale_2019"]
    assert (entry.type, entry.fields["title"]) == ("article", r"{GraphSift}: Pruning {\"U}ber-Large Graphs \& Trees")
    assert len(entry.persons["author"]) == 2


def test_csl_items_take_their_citation_keys_and_dates(tmp_path):
    documents = read(tmp_path, "library.json", json.dumps(CSL))
    dates = {each.id: each.meta.get("date") for each in documents}
    assert dates == {"vale_2019": "2019-03-02", "oak": "2017", "3": "2018", "4": None}
    assert documents[0].content == "We keep few edges."
    entry = parse_string(as_bibtex("vale_2019", documents[0].meta), "bibtex").entries["vale_2019"]
    assert (entry.type, entry.fields["booktitle"]) == ("inproceedings", r"Graphs \& Trees")
    assert (entry.fields["year"], entry.fields["doi"]) == ("2019", "10.0/a_b")
    assert list(map(str, entry.persons["author"])) == ["de Vale, René", "Sift"]


@given(st.text('a @{}\\%$#,="\n', min_size=1))
def test_users_text_stays_text_in_bibtex(text):
    printed = as_bibtex(text, {"title": f"{text}\\input", "url": text, "bibtex": f"@misc{{a}}@misc{{b}}{text}"})
    (entry,) = parse_string(printed, "bibtex").entries.values()
    assert set(entry.fields) <= {"title", "url"}
    assert "\\input" not in printed
