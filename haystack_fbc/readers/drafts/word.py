"""Reading a Word file as it would be with its tracked changes accepted."""

import re
from pathlib import Path
from typing import Any

from haystack_fbc.readers.drafts.citation_marks import mark_citations, marker
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.drafts.plain_text import is_headline
from haystack_fbc.readers.opening import open_packed
from haystack_fbc.support.importing import import_extra

# A text box is stored twice, the second time as a fallback.
_SHOWN = "not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name() = 'Fallback'])"
_LISTS = "ancestor::w:sdt[w:sdtPr//w:docPartGallery[@w:val = 'Bibliographies' or @w:val = 'Table of Contents']]"
_MARKS = {"tab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_FIELD_KEY = re.compile(r'"citation-key":\s*"([^"]+)"|^\s*CITATION\s+(\S+)')
_BIBLIOGRAPHY_STYLE = re.compile("bibliography|reference", re.IGNORECASE)
_HEADING_STYLE = re.compile(r"title|heading (\d)", re.IGNORECASE)


def read_word(path: Path, encoding: str | None) -> Draft:
    docx = import_extra("docx", "files", f"Reading {path}")
    draft = Draft()
    with open_packed(path, "Word") as file:
        document = docx.Document(file)
        styles = {style.style_id: style.name or "" for style in document.styles}
        found = document.element.body.xpath(f".//w:p[{_SHOWN} and not({_LISTS})]")
        filled = [(each, text) for each in found if (text := _text(each)).strip()]
        for number, (paragraph, text) in enumerate(filled, start=1):
            place, style = f"paragraph {number}", styles.get(paragraph.style, "")
            if heading := _HEADING_STYLE.fullmatch(style):
                draft.add_heading(text, place, int(heading[1] or 1))
            elif number == 1 < len(filled) and is_headline(text):
                draft.add_heading(text, place, 1)
            elif not _BIBLIOGRAPHY_STYLE.search(style):
                draft.add(mark_citations(text), place, is_cell=bool(paragraph.xpath("ancestor::w:tc")))
    return draft


def _text(paragraph: Any) -> str:
    """Return a paragraph's text with its tracked insertions, which the library's own ``text`` leaves out."""
    parts, code = [], ""
    for part in paragraph.xpath(f".//w:r[{_SHOWN}]/*"):
        if next(part.iterancestors(paragraph.tag)) is paragraph:
            name = part.tag.rpartition("}")[2]
            if name == "instrText":
                code += part.text or ""
            elif name in ("fldChar", "t") and code:
                parts.append(_cited_by(code))
                code = ""
            parts.append(part.text or "" if name == "t" else _MARKS.get(name, ""))
    return "".join([*parts, _cited_by(code)])


def _cited_by(field_code: str) -> str:
    return marker(keys) if (keys := list(map("".join, _FIELD_KEY.findall(field_code)))) else ""
