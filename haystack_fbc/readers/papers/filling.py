"""Completing a library's items from their PDFs, and from a dump of OpenAlex, Semantic Scholar or Crossref."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.plain_text import read_pdf
from haystack_fbc.readers.drafts.tex import tex_to_text
from haystack_fbc.readers.papers.layouts import doi
from haystack_fbc.readers.row import FileRow
from haystack_fbc.record import Record
from haystack_fbc.text.authors import is_retracted
from haystack_fbc.text.cleaning import without_formatting
from haystack_fbc.text.fields import as_ids, as_text
from haystack_fbc.text.terms import folded

logger = logging.getLogger(__name__)

FILLED = "fbc_filled"
"""The field that says what a dump gave: whether the abstract or a retraction, and how many of the last references."""
# A preprint and its paper may lie in two years.
_YEARS_OFF = 1


_MOST_NAMED = 5
_SEPARATOR = re.compile(r"(?<!\\);")
# Zotero, JabRef and Mendeley write description:path:type. Better BibTeX writes the path alone.
_DESCRIBED = re.compile(r"(?:[^:\\]|\\.)*+:(.*\.pdf):[^:]*(?::.*)?", re.IGNORECASE)
_ESCAPED = re.compile(r"(?:\\|\$\\backslash\$)([\\:;_&%#${}])")
# Mendeley writes a letter with an accent, or a sign, as TeX in braces. Outside those, -- and ~ are as they stand.
_TEX = re.compile(r"""\{\\(?:[^{}]|\{[^{}]*\})+\}|\\['"`^~](?:\{\w\}|\w)""")


class _Paper(NamedTuple):
    id: str
    year: int | None
    has_doi: bool


class Library:
    """Matches a run's papers with those of a dump, by DOI or title, and fills in their abstracts and references."""

    def __init__(self) -> None:
        self._by_doi: dict[str, str] = {}
        self._by_title: dict[str, list[_Paper]] = defaultdict(list)
        self._by_dump_id: dict[str, str] = {}
        self._abstracts: dict[str, str] = {}
        self._references: dict[str, list[str]] = {}
        self._retracted: set[str] = set()
        self.matched: dict[str, str] = {}
        """For each id that the dump has, whether it was found by its ``DOI`` or its ``title``."""

    @property
    def has_dois(self) -> bool:
        return bool(self._by_doi)

    def learn(self, document: FileDocument, *, with_title: bool) -> None:
        """Add one of the run's papers. Only with ``with_title`` can a dump match it by its title."""
        if number := _doi_of(document):
            self._by_doi.setdefault(number, document.id)
        if with_title and (title := comparable_title(document.meta.get("title"))):
            self._by_title[title].append(_Paper(document.id, _year_of(document), bool(number)))

    def fill_from(self, dump: Iterable[FileDocument]) -> None:
        """Collect what a dump has on the library's papers. Nothing else is kept, so it may exceed the memory."""
        for work in dump:
            for id_, how in self._matches(work):
                self._by_dump_id[work.id] = id_
                if how == "DOI" or self.matched.get(id_) != "DOI":
                    self.matched[id_] = how
                if work.content.strip() and (how == "DOI" or id_ not in self._abstracts):
                    self._abstracts[id_] = work.content
                if is_retracted(work.meta):
                    self._retracted.add(id_)
                self._references.setdefault(id_, []).extend(as_ids(work.meta.get("references")))

    def completed(self, document: FileDocument) -> FileDocument:
        """Add the dump's abstract if the document has none, and those of its references that the library holds."""
        own = as_ids(document.meta.get("references")) if self._by_doi or self.matched else []
        ids = (self._by_dump_id.get(work) or self._by_doi.get(work) for work in self._references.get(document.id, ()))
        cited = [id_ for id_ in ids if id_ and id_ != document.id]
        if (keys := [self._by_doi.get(key, key) for key in own]) != own:
            document = replace(document, meta=document.meta | {"references": list(dict.fromkeys(keys))})
        return _with_filling(
            document, self._abstracts.get(document.id), cited, retracted=document.id in self._retracted
        )

    def has_abstract_for(self, id_: str) -> bool:
        return id_ in self._abstracts

    def _matches(self, work: FileDocument) -> list[tuple[str, str]]:
        """Return the id of each paper that a dump's work is, with "DOI" or "title" for how it matched."""
        if (number := _doi_of(work)) in self._by_doi:
            return [(self._by_doi[str(number)], "DOI")]
        year, titled = _year_of(work), self._by_title.get(comparable_title(work.meta.get("title")), [])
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
    return _with_filling(
        document, stored.content if filled.get("abstract") else None, cited, retracted="retracted" in filled
    )


def _with_filling(document: FileDocument, abstract: str | None, cited: list[str], *, retracted: bool) -> FileDocument:
    """Add the references, retraction and abstract that a document lacks, and record them under ``FILLED``."""
    filled, own = dict(document.meta.get(FILLED) or {}), as_ids(document.meta.get("references")) if cited else []
    if added := [id_ for id_ in dict.fromkeys(cited) if id_ not in own]:
        document = replace(document, meta=document.meta | {"references": [*own, *added]})
        filled["references"] = filled.get("references", 0) + len(added)
    if retracted and "is_retracted" not in document.meta:
        document, filled["retracted"] = replace(document, meta=document.meta | {"is_retracted": True}), True
    if abstract and not document.content.strip():
        document, filled["abstract"] = replace(document, content=abstract, has_unread_text=False), True
    return replace(document, meta=document.meta | {FILLED: filled}) if filled else document


def _doi_of(document: FileDocument | Record) -> str | None:
    written = document.meta.get("doi") or document.meta.get("DOI")
    return doi(as_text(written).replace("\\", "")) if written else None


def comparable_title(title: object) -> str:
    """Return a title's letters and digits, without the word that a publisher puts before a retracted one."""
    plain = re.sub(r"^retracted(?: article)?:", "", folded(without_formatting(as_text(title))))
    return re.sub(r"[\W_]+", "", plain)


def _year_of(document: FileDocument) -> int | None:
    year = as_text(document.meta.get("date"))[:4]
    return int(year) if year.isdecimal() else None


class Attachments:
    """Reads the PDFs that a library's items name, and warns once of those that cannot be read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unread: list[str] = []

    def added_to(self, row: FileRow) -> FileRow:
        """Put the PDF's text after the item's abstract. An item whose PDF cannot be read is kept."""
        if not (names := _pdf_names(as_text(row.fields.get("file")))):
            return row
        # Mendeley leaves the first slash out.
        files = (folder / name for name in names for folder in (self._folder, Path("/")))
        try:
            if not (file := next(filter(Path.is_file, files), None)):
                raise InputError(f"{names[0]} does not exist.")
            if not (text := read_pdf(file, None).row["content"]):
                raise InputError(f"{file} holds no text. A scan needs OCR first.")
        except (InputError, OSError) as error:
            self._unread.append(f"{row.location} is read without its PDF: {error}")
            return replace(row, has_unread_text=True)
        abstract = as_text(row.fields.get("abstract"))
        return replace(row, fields=row.fields | {"content": f"{abstract}\n\n{text}".strip()})

    def warn_of_unread(self) -> None:
        for problem in self._unread[:_MOST_NAMED]:
            logger.warning("Warning: %s", problem)
        if more := len(self._unread[_MOST_NAMED:]):
            logger.warning("Warning: the same goes for %s more.", f"{more:,}")


def _pdf_names(field: str) -> list[str]:
    """Return each PDF's path in the spellings that it may have on disk, the likeliest first."""
    names = []
    for attachment in _SEPARATOR.split(field):
        path = (described[1] if (described := _DESCRIBED.fullmatch(attachment)) else attachment).strip()
        if path.lower().endswith(".pdf"):
            plain = _ESCAPED.sub(r"\1", _TEX.sub(lambda tex: tex_to_text(tex[0]), path))
            # Windows parts folders by backslashes, and macOS stores an accent apart from its letter.
            for spelling in (plain, plain.replace("\\", "/"), path):
                names += [unicodedata.normalize(form, spelling) for form in ("NFC", "NFD")]
    return list(dict.fromkeys(names))
