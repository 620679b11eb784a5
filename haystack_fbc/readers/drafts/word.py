"""Reading a Word file as it would be with its tracked changes accepted, with the citations of reference managers."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from pathlib import Path
from typing import Any

from haystack_fbc.readers.drafts.draft import Draft, Work, mark_citations, marker, only_markers, without_markers
from haystack_fbc.readers.drafts.plain_text import is_headline
from haystack_fbc.readers.opening import open_packed
from haystack_fbc.readers.papers.layouts import KEY_IN_NOTE
from haystack_fbc.support.importing import import_extra
from haystack_fbc.text.fields import as_text

# A text box is stored twice, the second time as a fallback.
_SHOWN = "not(ancestor::w:del or ancestor::w:moveFrom or ancestor::*[local-name() = 'Fallback'])"
_LISTS = "ancestor::w:sdt[w:sdtPr//w:docPartGallery[@w:val = 'Bibliographies' or @w:val = 'Table of Contents']]"
_CHARACTERS = {"tab": " ", "br": " ", "cr": " ", "noBreakHyphen": "-"}
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_BIBLIOGRAPHY_STYLE = re.compile("bibliography|reference", re.IGNORECASE)
_HEADING_STYLE = re.compile(r"title|heading (\d)", re.IGNORECASE)
_SOURCE_TAG = re.compile(r"(?:CITATION|\\m)\s+(\S+)")
_MENDELEY_CITE = "MENDELEY_CITATION_v3_"
_NUMBERS = re.compile(r"[\s\[(]*+\d{1,3}(?:[\s,;–-]++\d{1,3})*+[\])]?")


def read_word(path: Path, encoding: str | None) -> Draft:
    docx = import_extra("docx", "files", f"Reading {path}")
    draft = Draft()
    with open_packed(path, "Word") as file:
        document = docx.Document(file)
        styles = {style.style_id: style.name or "" for style in document.styles}
        reader = _ParagraphReader(document)
        paragraphs = document.element.body.xpath(f".//w:p[{_SHOWN} and not({_LISTS})]")
        filled = [(paragraph, text) for paragraph in paragraphs if (text := reader.text(paragraph)).strip()]
        for number, (paragraph, text) in enumerate(filled, start=1):
            place, style = f"paragraph {number}", styles.get(paragraph.style, "")
            if heading := _HEADING_STYLE.fullmatch(style):
                draft.add_heading(mark_citations(text), place, int(heading[1] or 1))
            elif number == 1 < len(filled) and is_headline(text):
                draft.add_heading(text, place, 1)
            elif not _BIBLIOGRAPHY_STYLE.search(style):
                draft.add(mark_citations(text), place, is_cell=bool(paragraph.xpath("ancestor::w:tc")))
    draft.describe(reader.works)
    return draft


class _ParagraphReader:
    """Gives each paragraph's text with markers, and collects what the citations say of their works."""

    def __init__(self, document: Any) -> None:
        from docx.oxml import parse_xml

        self.works: dict[str, Work] = {}
        self._notes: dict[tuple[str, str], str] = {}
        """The markers in each footnote and endnote, by the tag that refers to it and its id."""
        for link in (link for link in document.part.rels.values() if not link.is_external):
            kind = link.reltype.rpartition("/")[2]
            if kind in ("footnotes", "endnotes"):
                for note in parse_xml(link.target_part.blob):
                    text = " ".join(map(self.text, note.iter(f"{_W}p")))
                    self._notes[f"{kind[:-1]}Reference", note.get(f"{_W}id")] = only_markers(mark_citations(text))
            elif kind == "customXml":
                # Word's own list of sources.
                for source in _elements(link.target_part.blob.decode(errors="replace"), "b:Source"):
                    self.works[_value(source, "b:Tag")] = Work(_value(source, "b:DOI"), _value(source, "b:Title"))

    def text(self, paragraph: Any) -> str:
        """Return a paragraph's text with its tracked insertions, which the library's own ``text`` leaves out."""
        parts: list[str] = []
        fields: list[tuple[list[str], int]] = []
        """For each open field, the pieces of its code, and where its text begins among the parts."""
        shown = f".//w:r[{_SHOWN}]/* | .//w:fldSimple[{_SHOWN}] | .//w:sdtPr[{_SHOWN}]/w:tag"
        for element in paragraph.xpath(shown):
            if next(element.iterancestors(paragraph.tag)) is not paragraph:
                continue
            name, step = element.tag.rpartition("}")[2], element.get(f"{_W}fldCharType")
            if step == "begin":
                # EndNote keeps a long citation in base64.
                fields.append(([_from_base64(element.findtext(f"{_W}fldData") or "")], len(parts)))
            elif step == "end" and fields:
                self._close_field(*fields.pop(), parts)
            elif name == "instrText" and fields:
                fields[-1][0].append(element.text or "")
            elif name == "fldSimple":
                parts.append(self._marker(element.get(f"{_W}instr") or ""))
            elif name == "tag" and (tag := element.get(f"{_W}val") or "").startswith(_MENDELEY_CITE):
                parts.append(self._marker(_from_base64(tag.removeprefix(_MENDELEY_CITE))))
            elif name == "t":
                parts.append(element.text or "")
            else:
                parts.append(self._notes.get((name, element.get(f"{_W}id")), _CHARACTERS.get(name, "")))
        for code, start in reversed(fields):
            self._close_field(code, start, parts)
        return "".join(parts)

    def _close_field(self, code: list[str], start: int, parts: list[str]) -> None:
        """Put a citation's marker after its text. A raised number would join the word before it, so it goes."""
        # EndNote puts the field with its data inside the one with its text.
        shown = "".join(parts[start:]) + self._marker("".join(code))
        text, marks = without_markers(shown)
        parts[start:] = [only_markers(shown) if marks and _NUMBERS.fullmatch(text) else shown]

    def _marker(self, code: str) -> str:
        """Return the marker for a field's code. A work with no key goes by its DOI or its title."""
        if code.split()[:1] == ["CITATION"]:
            return marker(_SOURCE_TAG.findall(code))
        works = {key or work.doi or work.title: work for key, work in (*_csl_works(code), *_endnote_works(code))}
        works = {" ".join(key.split()): work for key, work in works.items() if key.strip()}
        self.works |= works
        return marker(works) if works else ""


def _csl_works(code: str) -> Iterator[tuple[str, Work]]:
    """Yield the key, if any, and the work of each item in a field of Zotero or Mendeley."""
    if "citationItems" not in code:
        return
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for item in json.JSONDecoder().raw_decode(code, code.index("{"))[0]["citationItems"]:
            data = item.get("itemData") or {}
            in_note = KEY_IN_NOTE.search(as_text(data.get("note")))
            key = as_text(data.get("citation-key")) or (in_note[1] if in_note else "")
            yield key, Work(as_text(data.get("DOI")), as_text(data.get("title")), needs_key=bool(key))


def _endnote_works(code: str) -> Iterator[tuple[str, Work]]:
    for cite in _elements(code, "Cite"):
        work = Work(_value(cite, "electronic-resource-num"), _value(cite, "title"))
        yield "" if any(work) else f"{_value(cite, 'Author')} {_value(cite, 'Year')}", work


def _elements(xml: str, name: str) -> list[str]:
    """Return the content of each element of this name. The XML in a field is often not well-formed."""
    pieces = re.split(rf"<{name}(?:\s[^<>]*+)?>", xml)[1:]
    return [piece.partition(f"</{name}>")[0] for piece in pieces]


def _value(xml: str, name: str) -> str:
    return unescape(re.sub(r"<[^<>]*+>", "", "".join(_elements(xml, name)[:1]))).strip()


def _from_base64(base64: str) -> str:
    with suppress(ValueError):
        return b64decode(base64).decode(errors="replace")
    return ""
