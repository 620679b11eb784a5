"""Completing a library from a dump of OpenAlex, Semantic Scholar or Crossref, and turning cited DOIs into its keys."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.layouts import doi
from haystack_fbc.record import Record
from haystack_fbc.text.fields import as_ids, as_text
from haystack_fbc.text.spelling import folded

FILLED = "fbc_filled"
"""The field that says what a dump gave: whether the abstract, and how many of the last references."""
# A preprint and its paper may lie in two years.
_YEARS_OFF = 1


class _Item(NamedTuple):
    id: str
    year: int | None
    has_doi: bool


class Library:
    """Learns the documents of a run, and then completes each of them."""

    def __init__(self) -> None:
        self._by_doi: dict[str, str] = {}
        self._by_title: dict[str, list[_Item]] = defaultdict(list)
        self._by_dump_id: dict[str, str] = {}
        self._abstracts: dict[str, str] = {}
        self._references: dict[str, list[str]] = {}
        self.matched: dict[str, str] = {}
        """For each id that the dump has, whether it was found by its ``DOI`` or its ``title``."""

    @property
    def has_dois(self) -> bool:
        return bool(self._by_doi)

    def learn(self, document: FileDocument, *, with_title: bool) -> None:
        if number := _doi_of(document):
            self._by_doi.setdefault(number, document.id)
        if with_title and (title := _title_of(document)):
            self._by_title[title].append(_Item(document.id, _year_of(document), bool(number)))

    def fill_from(self, dump: Iterable[FileDocument]) -> None:
        """Only what matches is kept, so a dump may be far larger than memory."""
        for work in dump:
            for id_, how in self._matches(work):
                self._by_dump_id[work.id] = id_
                if how == "DOI" or self.matched.get(id_) != "DOI":
                    self.matched[id_] = how
                if work.content.strip() and (how == "DOI" or id_ not in self._abstracts):
                    self._abstracts[id_] = work.content
                self._references.setdefault(id_, []).extend(as_ids(work.meta.get("references")))

    def completed(self, document: FileDocument) -> FileDocument:
        """Its own abstract and references stay. Of the dump's references, only those in the library are added."""
        own = as_ids(document.meta.get("references")) if self._by_doi or self.matched else []
        found = (self._by_dump_id.get(each) or self._by_doi.get(each) for each in self._references.get(document.id, ()))
        if (keys := [self._by_doi.get(each, each) for each in own]) != own:
            document = replace(document, meta=document.meta | {"references": list(dict.fromkeys(keys))})
        return _filled(document, self._abstracts.get(document.id), [id_ for id_ in found if id_ and id_ != document.id])

    def has_abstract_for(self, id_: str) -> bool:
        return id_ in self._abstracts

    def _matches(self, work: FileDocument) -> list[tuple[str, str]]:
        if (number := _doi_of(work)) in self._by_doi:
            return [(self._by_doi[str(number)], "DOI")]
        year, titled = _year_of(work), self._by_title.get(_title_of(work), [])
        return [
            (item.id, "title")
            for item in titled
            if not (number and item.has_doi) and (not (year and item.year) or abs(year - item.year) <= _YEARS_OFF)
        ]


def with_earlier_filling(document: FileDocument, stored: Record) -> FileDocument:
    """Keep what a dump filled in before, unless the paper's DOI has been corrected since."""
    filled, numbers = stored.meta.get(FILLED), {_doi_of(document), _doi_of(stored)} - {None}
    if not isinstance(filled, dict) or len(numbers) > 1:
        return document
    cited = as_ids(stored.meta.get("references"))[::-1][: filled.get("references", 0)][::-1]
    return _filled(document, stored.content if filled.get("abstract") else None, cited)


def _filled(document: FileDocument, abstract: str | None, cited: list[str]) -> FileDocument:
    filled, own = dict(document.meta.get(FILLED) or {}), as_ids(document.meta.get("references")) if cited else []
    if added := [id_ for id_ in dict.fromkeys(cited) if id_ not in own]:
        document = replace(document, meta=document.meta | {"references": [*own, *added]})
        filled["references"] = filled.get("references", 0) + len(added)
    if abstract and not document.content.strip():
        document, filled["abstract"] = replace(document, content=abstract, has_unread_text=False), True
    return replace(document, meta=document.meta | {FILLED: filled}) if filled else document


def _doi_of(document: FileDocument | Record) -> str | None:
    written = document.meta.get("doi") or document.meta.get("DOI")
    return doi(as_text(written).replace("\\", "")) if written else None


def _title_of(document: FileDocument) -> str:
    return re.sub(r"[\W_]+", "", folded(as_text(document.meta.get("title"))))


def _year_of(document: FileDocument) -> int | None:
    year = as_text(document.meta.get("date"))[:4]
    return int(year) if year.isdecimal() else None
