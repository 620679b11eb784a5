"""Finding the files to read, and turning each into documents with the reader for its kind.

A file is either one document or has rows. The first kind is read into a ``Draft``, and the second into a ``FileRow``
for each record. ``columns`` makes a ``FileDocument`` of both. No reader imports Haystack.
"""

import json
import logging
import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, product
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.readers.built_site import PAGE_SUFFIXES, BuiltSite
from haystack_fbc.readers.columns import FileDocument, as_document, find_column, from_row, in_our_layout, text_columns
from haystack_fbc.readers.drafts.draft import Draft, Reader
from haystack_fbc.readers.drafts.latex import draft_of_latex, read_latex
from haystack_fbc.readers.drafts.markdown import draft_of_markdown, read_markdown
from haystack_fbc.readers.drafts.plain_text import draft_of_text, read_pdf, read_plain_text
from haystack_fbc.readers.drafts.word import read_word
from haystack_fbc.readers.feeds import XML_SUFFIXES, xml_rows
from haystack_fbc.readers.json_rows import json_file_rows
from haystack_fbc.readers.opening import bounded_lines, open_text, suffix_of
from haystack_fbc.readers.papers.bibtex import BIBTEX_SUFFIXES, read_bibtex
from haystack_fbc.readers.papers.filling import Attachments
from haystack_fbc.readers.papers.layouts import TITLE_COLUMNS
from haystack_fbc.readers.papers.tagged import TAGGED_SUFFIXES, tagged_format, tagged_rows
from haystack_fbc.readers.row import DEFAULT_OPTIONS, FileRow, ReadOptions, column_key
from haystack_fbc.readers.site_sources import holds_sources, is_ignored_by_hugo, is_outside_articles, with_site_fields
from haystack_fbc.readers.tables import EXCEL_SUFFIXES, sheet_rows, table_rows
from haystack_fbc.readers.web_page import read_web_page
from haystack_fbc.text.formats import PasteFormat, detect_format
from haystack_fbc.text.links import FILE_FIELD, file_named, is_page, to_file

logger = logging.getLogger(__name__)

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ROW_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", *EXCEL_SUFFIXES, *XML_SUFFIXES, *TAGGED_SUFFIXES)

_OPENING_LINES = 200
_WOS_HEADER = "PT\t"
_PUBMED_ABSTRACT_END = re.compile(r"PMID: \d+")
_MOST_FIELDS_OF_AN_ERROR = 4

READERS: dict[str, Reader] = {
    **dict.fromkeys((".txt", ".text"), read_plain_text),
    **dict.fromkeys((".md", ".markdown", ".qmd", ".rmd"), read_markdown),
    **dict.fromkeys((".html", ".htm"), read_web_page),
    ".tex": read_latex,
    ".docx": read_word,
    ".pdf": read_pdf,
}
"""The reader for each kind of file that is one document."""

_KNOWN_SUFFIXES = (*ROW_SUFFIXES, *BIBTEX_SUFFIXES, *READERS)
# Word keeps a lock file beside an open document.
_HIDDEN = (".", "~$")


@dataclass(frozen=True)
class Source:
    """A file to read."""

    path: Path
    name: str
    """The id of a file that is one document: its path inside the folder that was given."""
    is_in_folder: bool = False
    site: BuiltSite | None = None
    """The built site that it is a page of."""

    @cached_property
    def saved(self) -> float:
        """The Unix time at which it was last modified."""
        return self.path.stat().st_mtime

    def matches(self, glob: str) -> bool:
        """Whether its id, or one of the folders in that, matches a pattern. A ``*`` also matches slashes."""
        glob = glob.removeprefix("./").strip("/")
        return fnmatchcase(self.name, glob) or fnmatchcase(self.name, f"{glob}/*")

    def resolved(self, hrefs: list[str]) -> list[str]:
        """Return the file's links, with the whole path in each that names another file of the folder."""
        return [self._nearby(href) or href for href in hrefs] if self.is_in_folder else hrefs

    def _nearby(self, href: str) -> str | None:
        """Return the link to the file that ``href`` names: the one beside the text, or else the top one."""
        if not (named := file_named(href)):
            return None
        top = self.path.parents[self.name.count("/")]
        for folder, ending in product((posixpath.dirname(self.name), ""), ("", ".md", "/index.md")):
            name = posixpath.normpath(posixpath.join(folder, named + ending)).lstrip("/")
            # Path.is_file raises on a name that is too long.
            if not name.startswith("..") and os.path.isfile(top / name):  # noqa: PTH113
                return to_file(name)
        return None


def find_sources(paths: Sequence[Path]) -> tuple[list[Source], list[Path]]:
    """Return the files to read, and those in the folders that are of no known kind."""
    sources, others = [], []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir():
            if suffix_of(path) not in _KNOWN_SUFFIXES:
                raise InputError(f"{path} is of no known kind. Save it as one of: {' '.join(_KNOWN_SUFFIXES)}.")
            sources.append(Source(path, _as_id(path.name)))
            continue
        site = None if holds_sources(path) else BuiltSite.at(path)
        for file in _files_in(path):
            if is_outside_articles(file, path):
                continue
            # A site's feeds and search files repeat its pages.
            is_known = file.suffix.lower() in PAGE_SUFFIXES if site else suffix_of(file) in _KNOWN_SUFFIXES
            if is_known:
                sources.append(Source(file, _as_id(file.relative_to(path).as_posix()), is_in_folder=True, site=site))
            elif not site:
                others.append(file)
    _refuse_shared_names(sources)
    return sources, others


def _files_in(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """List the files under a folder. ``rglob`` would silently skip linked and unreadable folders."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith(_HIDDEN))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
    seen = above | {folder.resolve()}
    inner = (_files_in(entry, seen) if entry.is_dir() else [entry] for entry in entries if entry.resolve() not in seen)
    return [file for files in inner for file in files]


def _as_id(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def _refuse_shared_names(sources: Sequence[Source]) -> None:
    paths: dict[str, Path] = {}
    for source in sources:
        first = paths.setdefault(source.name, source.path)
        if suffix_of(first) in READERS and first.resolve() != source.path.resolve():
            raise InputError(
                f"{first} and {source.path} would both get the id {source.name!r}. Name a folder that holds both."
            )


def read_documents(source: Source, options: ReadOptions = DEFAULT_OPTIONS) -> Iterator[FileDocument]:
    """Yield the documents in one file."""
    path, suffix = source.path, suffix_of(source.path)
    if source.is_in_folder and is_ignored_by_hugo(path):
        return
    if source.site:
        if article := source.site.read(path, options.encoding):
            yield from_draft(article, str(path), source.name, options)
    elif suffix in READERS and not _is_table_in_text(path, options):
        yield _from_file(source, options)
    elif suffix in BIBTEX_SUFFIXES:
        yield from _from_bibtex(path, options)
    else:
        yield from _from_rows(path, options)


def _from_file(source: Source, options: ReadOptions) -> FileDocument:
    draft = READERS[suffix_of(source.path)](source.path, options.encoding)
    draft.fields = with_site_fields(draft.fields, source.path)
    draft.hrefs = source.resolved(draft.hrefs)
    document = from_draft(draft, str(source.path), source.name, options)
    # Its front matter may give it another id, but other pages still link to it by its path.
    if document.id != source.name and is_page(source.name):
        return replace(document, meta=document.meta | {FILE_FIELD: source.name})
    return document


def _from_bibtex(path: Path, options: ReadOptions) -> Iterator[FileDocument]:
    # BibTeX fixes the names of all other fields.
    options = replace(
        options, columns={field: name for field, name in options.columns.items() if field == "references"}
    )
    attachments = Attachments(path.parent)
    for row in read_bibtex(path, options.encoding):
        yield as_document(attachments.added_to(row), options)
    attachments.warn_of_unread()


def _from_rows(path: Path, options: ReadOptions) -> Iterator[FileDocument]:
    """Read a file's rows as documents. One row may lack a column, but if all do, the column must be misnamed."""
    columns, never_filled = text_columns(options), set(options.columns)
    first, has_text, attachments = None, False, Attachments(path.parent)
    for row in read_rows(path, columns, options.encoding, options.delimiter):
        if (ours := in_our_layout(row, options)) is None:
            continue
        first = first or (row if row.fields else None)
        has_text = (
            has_text
            or any(column_key(name) in columns for name in ours.fields)
            or any(find_column(ours.fields, field, options) for field in ("body", "title", "deleted"))
        )
        never_filled = {field for field in never_filled if not find_column(ours.fields, field, options)}
        yield from_row(row, row if ours is row else attachments.added_to(ours), options)
    attachments.warn_of_unread()
    if not first:
        return
    fields = ", ".join(list(first.fields)[:12])
    if never_filled:
        field = min(never_filled)
        raise InputError(
            f"{path}: no row fills {options.columns[field]!r}, which --{field}-field names. The fields are {fields}."
        )
    if not has_text and (error := _error_message(first)):
        raise InputError(f"{path} holds no documents, but a service's error: {error}")
    if not has_text:
        raise InputError(
            f"{first.location}: no content or title among the fields {fields}. Name one with --body-field."
        )


def _error_message(row: FileRow) -> str:
    """Return the message of a row that is a service's error, which ``curl`` saves as it would an answer."""
    said = [row.fields[name] for name in ("error", "errors", "message", "detail") if row.fields.get(name)]
    if len(row.fields) > _MOST_FIELDS_OF_AN_ERROR or "id" in row.fields:
        return ""
    return " ".join(message if isinstance(message, str) else json.dumps(message) for message in said)[:300]


def from_draft(draft: Draft, location: str, id_: str, options: ReadOptions = DEFAULT_OPTIONS) -> FileDocument:
    """Turn a draft into a document. The user's names for columns apply only to rows, and are ignored."""
    row = FileRow(location, draft.row, markup="none" if draft.is_prose else None)
    document = as_document(row, replace(options, columns={}), id_)
    for start in draft.left_out:
        logger.info("%s: the bibliography at %s is left out.", location, start)
    return replace(document, passages=tuple(draft.passages), taken=None)


def draft_of(text: str, format_: PasteFormat, name: str, *, has_title: bool) -> Draft:
    """Read pasted text as a file of this format would be read.

    :param name: It names the text in an error.
    :param has_title: Whether a title was given apart, so that the first line is none.
    """
    chosen = detect_format(text) if format_ == "detect" else format_
    if chosen == "latex":
        return draft_of_latex(text, name)
    if chosen == "markdown":
        return draft_of_markdown(text, Path(name), has_title=has_title)
    return draft_of_text(text, has_title=has_title)


def _is_table_in_text(path: Path, options: ReadOptions) -> bool:
    """Whether a ``.txt`` file has rows and is not one document, as the exports of PubMed and Web of Science have."""
    if suffix_of(path) != ".txt":
        return False
    opening = _first_lines(path, options.encoding)
    is_numbered = "".join(opening[:2]).lstrip().startswith("1")
    if is_numbered and sum(1 for line in opening if _PUBMED_ABSTRACT_END.match(line)) > 1:
        raise InputError(f"{path} holds PubMed's abstracts as plain text. Save them in the format PubMed instead.")
    return bool(options.delimiter or "".join(opening[:1]).startswith(_WOS_HEADER) or tagged_format(opening))


def read_rows(
    path: Path, columns: Collection[str], encoding: str | None = None, delimiter: str | None = None
) -> Iterator[FileRow]:
    """Yield each row that is not empty, from any kind of file that has rows. A header names one of ``columns``."""
    suffix, headers = suffix_of(path), [*columns, *TITLE_COLUMNS]
    opening = _first_lines(path, encoding) if suffix in (".txt", *TAGGED_SUFFIXES) else []
    if suffix in EXCEL_SUFFIXES:
        yield from sheet_rows(path, headers)
    elif suffix in XML_SUFFIXES:
        yield from xml_rows(path, encoding)
    elif suffix in TAGGED_SUFFIXES or tagged_format(opening):
        yield from tagged_rows(path, opening, encoding)
    elif suffix in JSON_SUFFIXES:
        yield from json_file_rows(path, columns, encoding)
    else:
        yield from table_rows(path, headers, encoding, delimiter)


def _first_lines(path: Path, encoding: str | None) -> list[str]:
    with open_text(path, encoding) as text:
        return list(islice(bounded_lines(text, path), _OPENING_LINES))
