"""Completing a library from a dump of OpenAlex, Semantic Scholar or Crossref, and turning cited DOIs into its keys."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from haystack_fbc.files.columns import FileDocument
from haystack_fbc.files.layout_values import doi
from haystack_fbc.text.fields import as_ids, as_text
from haystack_fbc.text.spelling import folded

# A preprint and its paper may lie in two years.
_YEARS_OFF = 1


class _Item(NamedTuple):
    id: str
    year: int | None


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
            self._by_title[title].append(_Item(document.id, _year_of(document)))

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
        cited = [*(self._by_doi.get(each, each) for each in own), *(id_ for id_ in found if id_ and id_ != document.id)]
        if cited != own:
            document = replace(document, meta=document.meta | {"references": list(dict.fromkeys(cited))})
        if not document.content.strip() and document.id in self._abstracts:
            document = replace(document, content=self._abstracts[document.id])
        return document

    def has_abstract_for(self, id_: str) -> bool:
        return id_ in self._abstracts

    def _matches(self, work: FileDocument) -> list[tuple[str, str]]:
        if (number := _doi_of(work)) in self._by_doi:
            return [(self._by_doi[str(number)], "DOI")]
        year, titled = _year_of(work), self._by_title.get(_title_of(work), [])
        return [
            (item.id, "title") for item in titled if not (year and item.year) or abs(year - item.year) <= _YEARS_OFF
        ]


def _doi_of(document: FileDocument) -> str | None:
    written = document.meta.get("doi") or document.meta.get("DOI")
    return doi(as_text(written).replace("\\", "")) if written else None


def _title_of(document: FileDocument) -> str:
    return re.sub(r"[\W_]+", "", folded(as_text(document.meta.get("title"))))


def _year_of(document: FileDocument) -> int | None:
    year = as_text(document.meta.get("date"))[:4]
    return int(year) if year.isdecimal() else None
