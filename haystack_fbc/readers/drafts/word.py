"""Reading a Word file as it would be with its tracked changes accepted."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from haystack_fbc.readers.drafts.citation_marks import mark_citations, marker, only_markers
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.drafts.plain_text import is_headline
from haystack_fbc.readers.opening import open_packed
from haystack_fbc.support.importing import import_extra

# A text box is stored twice, the second time as a fallback.
_SHOWN = "not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name() = 'Fallback'])"
_LISTS = "ancestor::w:sdt[w:sdtPr//w:docPartGallery[@w:val = 'Bibliographies' or @w:val = 'Table of Contents']]"
_MARKS = {"tab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_ZOTEROS_KEY = re.compile(r'"citation-key":\s*"([^"]+)"')
_WORDS_KEY = re.compile(r"(?:CITATION|\\m)\s+(\S+)")
_BIBLIOGRAPHY_STYLE = re.compile("bibliography|reference", re.IGNORECASE)
_HEADING_STYLE = re.compile(r"title|heading (\d)", re.IGNORECASE)


def read_word(path: Path, encoding: str | None) -> Draft:
    docx = import_extra("docx", "files", f"Reading {path}")
    draft = Draft()
    with open_packed(path, "Word") as file:
        document = docx.Document(file)
        styles = {style.style_id: style.name or "" for style in document.styles}
        found = document.element.body.xpath(f".//w:p[{_SHOWN} and not({_LISTS})]")
        notes = _notes(document)
        filled = [(each, text) for each in found if (text := _text(each, notes)).strip()]
        for number, (paragraph, text) in enumerate(filled, start=1):
            place, style = f"paragraph {number}", styles.get(paragraph.style, "")
            if heading := _HEADING_STYLE.fullmatch(style):
                draft.add_heading(mark_citations(text), place, int(heading[1] or 1))
            elif number == 1 < len(filled) and is_headline(text):
                draft.add_heading(text, place, 1)
            elif not _BIBLIOGRAPHY_STYLE.search(style):
                draft.add(mark_citations(text), place, is_cell=bool(paragraph.xpath("ancestor::w:tc")))
    return draft


def _notes(document: Any) -> dict[tuple[str, str], str]:
    """Return the markers in each footnote and endnote, by the tag that refers to it and its id."""
    from docx.oxml import parse_xml

    notes = {}
    for link in document.part.rels.values():
        if (kind := link.reltype.rpartition("/")[2]) in ("footnotes", "endnotes") and not link.is_external:
            for note in parse_xml(link.target_part.blob):
                text = " ".join(_text(paragraph, {}) for paragraph in note.iter(f"{_W}p"))
                notes[f"{kind[:-1]}Reference", note.get(f"{_W}id")] = only_markers(mark_citations(text))
    return notes


def _text(paragraph: Any, notes: Mapping[tuple[str, str], str]) -> str:
    """Return a paragraph's text with its tracked insertions, which the library's own ``text`` leaves out."""
    parts, code = [], ""
    for part in paragraph.xpath(f".//w:r[{_SHOWN}]/* | .//w:fldSimple[{_SHOWN}]"):
        if next(part.iterancestors(paragraph.tag)) is paragraph:
            name = part.tag.rpartition("}")[2]
            if name in ("instrText", "fldSimple"):
                code += part.get(f"{_W}instr") or part.text or ""
            elif name in ("fldChar", "t") and code:
                parts.append(_cited_by(code))
                code = ""
            parts.append(
                part.text or "" if name == "t" else notes.get((name, part.get(f"{_W}id")), _MARKS.get(name, ""))
            )
    return "".join([*parts, _cited_by(code)])


def _cited_by(field_code: str) -> str:
    keys = (_WORDS_KEY if field_code.split()[:1] == ["CITATION"] else _ZOTEROS_KEY).findall(field_code)
    return marker(keys) if keys else ""
