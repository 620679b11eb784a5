import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pybtex.database import parse_string

from haystack_fbc import FBCError
from haystack_fbc.readers.documents import read_documents
from haystack_fbc.readers.papers.bib_entries import as_bibtex
from haystack_fbc.readers.sources import Source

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
    assert paper.place.endswith("line 5")


def test_a_broken_entry_is_named_by_its_line(tmp_path):
    with pytest.raises(FBCError, match=r"library\.bib, line 3: not valid BibTeX"):
        read(tmp_path, "library.bib", "@misc{a, title = {A}}\n@misc{b, title = {B}\n year = 2020}")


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
