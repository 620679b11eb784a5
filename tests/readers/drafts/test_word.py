"""The citations that reference managers leave in a Word file."""

import json
from base64 import b64encode
from html import escape

import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml

from tests.helpers import found, related

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
LIBRARY = """@article{silt, title={Silt build-up behind low {W}eirs}, doi={10.5555/SILT}, year=2019}
@article{fish, title={Fish passage at low weirs}, year=2020}
@article{rye, title={Sour starters in rye baking}, year=2018}"""
WORKS = [{"title": "Another title", "DOI": "10.5555/silt"}, {"title": "Fish Passage at Low Weirs."}, {"title": "Lost"}]
CSL = json.dumps({"citationItems": [{"id": 7, "itemData": work} for work in WORKS]})
ENDNOTE = "".join(
    f'<Cite><record><titles><title><style face="normal">{work["title"]}</style></title></titles>'
    f"<electronic-resource-num>{work.get('DOI', '')}</electronic-resource-num></record></Cite>"
    for work in WORKS
)
SOURCES = "".join(
    f"<b:Source><b:Tag>W{number}</b:Tag><b:Title>{work['title']}</b:Title>"
    f"<b:DOI>{work.get('DOI', '')}</b:DOI></b:Source>"
    for number, work in enumerate(WORKS)
)


def field(code, data=""):
    hidden = f"<w:fldData>{b64encode(data.encode()).decode()}</w:fldData>" if data else ""
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{hidden}</w:fldChar></w:r>'
        f'<w:r><w:instrText>{escape(code)}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="separate"/></w:r>'
        '<w:r><w:t>1–3</w:t></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


CITATIONS = {
    "Zotero": field(f"ADDIN ZOTERO_ITEM CSL_CITATION {CSL}"),
    "Zotero with other keys": field("ADDIN ZOTERO_ITEM " + CSL.replace('"DOI"', '"citation-key": "other", "DOI"')),
    "Mendeley Desktop": field(f"ADDIN CSL_CITATION {CSL}"),
    "Mendeley Cite": f'<w:sdt><w:sdtPr><w:tag w:val="MENDELEY_CITATION_v3_{b64encode(CSL.encode()).decode()}"/>'
    "</w:sdtPr><w:sdtContent/></w:sdt>",
    "EndNote": field(f"ADDIN EN.CITE <EndNote>{ENDNOTE}</EndNote>"),
    "EndNote in base64": field("ADDIN EN.CITE", f"<EndNote>{ENDNOTE}</EndNote>"),
    "EndNote, nested": field("ADDIN EN.CITE").replace(
        "</w:instrText></w:r>", "</w:instrText></w:r>" + field("ADDIN EN.CITE.DATA", ENDNOTE).replace("1–3", "")
    ),
    "Word": field(r"CITATION W0 \l 1033 \m W1 \m W2"),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    from haystack_fbc.cli.app import app

    folder = tmp_path_factory.mktemp("word")
    (folder / "a.bib").write_text(LIBRARY)
    app(["index", str(folder / "a.bib"), "--index", str(folder / "library")], standalone_mode=False)
    return folder / "library"


@pytest.mark.parametrize("manager", CITATIONS)
def test_a_citation_with_no_key_is_matched_by_its_doi_or_title(command, library, tmp_path, manager):
    document = docx.Document()
    paragraph = document.add_paragraph("Silt builds up behind low weirs, and fish find no passage")
    paragraph._p.extend(list(parse_xml(f"<w:p {W}>{CITATIONS[manager]}</w:p>")))
    paragraph.add_run(".")
    sources = Part(PackURI("/customXml/item9.xml"), "application/xml", SOURCES.encode(), document.part.package)
    document.part.relate_to(sources, docx.opc.constants.RELATIONSHIP_TYPE.CUSTOM_XML)
    document.save(draft := tmp_path / "a.docx")

    (sentence,) = related(command, library, "--file", draft, "--by", "sentence", "--exclude-cited", "--fast")
    assert found(sentence) == ["rye"]
    assert sentence["text"] == "Silt builds up behind low weirs, and fish find no passage."
    code, output, _ = command("check", "--index", library, draft, "--json", "--fast")
    assert code == 0
    assert '"uncited"' not in output
