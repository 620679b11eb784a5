"""Finding the files to read, and choosing the reader for each kind of file."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, product
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.readers.built_site import PAGE_SUFFIXES, BuiltSite
from haystack_fbc.readers.drafts.draft import Reader
from haystack_fbc.readers.drafts.latex import read_latex
from haystack_fbc.readers.drafts.markdown import read_markdown
from haystack_fbc.readers.drafts.plain_text import read_pdf, read_plain_text
from haystack_fbc.readers.drafts.word import read_word
from haystack_fbc.readers.feeds import XML_SUFFIXES, xml_rows
from haystack_fbc.readers.json_rows import json_items, json_line, json_rows
from haystack_fbc.readers.layouts import TITLE_COLUMNS
from haystack_fbc.readers.opening import bounded_lines, open_text, suffix_of
from haystack_fbc.readers.papers.bibtex import BIBTEX_SUFFIXES
from haystack_fbc.readers.papers.tagged import TAGGED_SUFFIXES, tagged_kind, tagged_rows
from haystack_fbc.readers.row import FileRow
from haystack_fbc.readers.site_sources import holds_sources, is_site_furniture
from haystack_fbc.readers.tables import EXCEL_SUFFIXES, sheet_rows, table_rows
from haystack_fbc.readers.web_page import read_web_page
from haystack_fbc.text.links import file_named, to_file

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ROW_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", *EXCEL_SUFFIXES, *XML_SUFFIXES, *TAGGED_SUFFIXES)

_OPENING_LINES = 200
_WOS_HEADER = "PT\t"
_PUBMED_ABSTRACT_END = re.compile(r"PMID: \d+")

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
    path: Path
    name: str
    """The id of a file that is one document: its path inside the folder that was given."""
    is_in_folder: bool = False
    site: BuiltSite | None = None
    """The built site that it is a page of."""

    @cached_property
    def saved(self) -> float:
        return self.path.stat().st_mtime

    def matches(self, glob: str) -> bool:
        """Whether its id, or one of the folders in that, matches a pattern. A ``*`` also matches slashes."""
        glob = glob.removeprefix("./").strip("/")
        return fnmatchcase(self.name, glob) or fnmatchcase(self.name, f"{glob}/*")

    def resolved(self, hrefs: list[str]) -> list[str]:
        """Return the file's links, with the whole path of each file nearby that one of them names."""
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
        for file in (entry for entry in _files_in(path) if not is_site_furniture(entry, path)):
            # A site's feeds and search files repeat its pages.
            if file.suffix.lower() in PAGE_SUFFIXES if site else suffix_of(file) in _KNOWN_SUFFIXES:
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


def holds_rows(path: Path, encoding: str | None, delimiter: str | None) -> bool:
    """Whether a ``.txt`` file is a database's export, as PubMed and Web of Science save theirs."""
    if suffix_of(path) != ".txt":
        return False
    opening = _opening(path, encoding)
    if "".join(opening[:2]).lstrip().startswith("1") and sum(map(bool, map(_PUBMED_ABSTRACT_END.match, opening))) > 1:
        raise InputError(f"{path} holds PubMed's abstracts as plain text. Save them in the format PubMed instead.")
    return bool(delimiter or "".join(opening[:1]).startswith(_WOS_HEADER) or tagged_kind(opening))


def read_rows(
    path: Path, columns: Collection[str], encoding: str | None = None, delimiter: str | None = None
) -> Iterator[FileRow]:
    """Yield each row that is not empty. A table's header names one of ``columns``."""
    suffix, headers = suffix_of(path), [*columns, *TITLE_COLUMNS]
    opening = _opening(path, encoding) if suffix in (".txt", *TAGGED_SUFFIXES) else []
    if suffix in EXCEL_SUFFIXES:
        yield from (FileRow(*row) for row in sheet_rows(path, headers))
    elif suffix in XML_SUFFIXES:
        yield from xml_rows(path, encoding)
    elif suffix in TAGGED_SUFFIXES or tagged_kind(opening):
        yield from tagged_rows(path, opening, encoding)
    elif suffix in JSON_SUFFIXES:
        yield from _json_rows(path, columns, encoding)
    else:
        with open_text(path, encoding) as text:
            yield from (FileRow(*row) for row in table_rows(path, text, headers, delimiter))


def _opening(path: Path, encoding: str | None) -> list[str]:
    with open_text(path, encoding) as text:
        return list(islice(bounded_lines(text, path), _OPENING_LINES))


def _json_rows(path: Path, columns: Collection[str], encoding: str | None) -> Iterator[FileRow]:
    with open_text(path, encoding) as text:
        if suffix_of(path) == ".json":
            # Semantic Scholar answers an unknown id with null.
            for line, value in (item for item in json_items(path, text) if item[1] is not None):
                yield from json_rows(value, f"{path}, line {line}", columns)
        else:
            for line, written in enumerate(bounded_lines(text, path), start=1):
                if written.strip():
                    yield from json_rows(json_line(written, location := f"{path}, line {line}"), location, columns)
