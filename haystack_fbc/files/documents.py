"""Users' files and folders as documents. Imports no Haystack."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.files.bibtex import BIBTEX_SUFFIXES, read_bibtex
from haystack_fbc.files.csl import from_csl
from haystack_fbc.files.rows import ROW_SUFFIXES, FileRow, open_text, read_rows, suffix_of
from haystack_fbc.files.tables import column_key
from haystack_fbc.hashing import fingerprint
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.fields import as_text

TEXT_SUFFIXES = (".txt", ".md", ".text")
_KNOWN_SUFFIXES = (*ROW_SUFFIXES, *BIBTEX_SUFFIXES, *TEXT_SUFFIXES)

# For each field, the column names that are taken for it, best first.
_COLUMNS = {
    "id": ("id",),
    "content": ("content", "body", "text", "abstract", "article_body"),
    "title": ("title", "headline"),
    "date": ("date", "published", "published_at", "year"),
    "keywords": ("keywords",),
}
_TEXT_COLUMNS = (*_COLUMNS["content"], *_COLUMNS["title"])
_NO_DATE = re.compile(r"n/?a|na[nt]|none|null|unknown|n\.d\.|-+|0|0000-00-00.*", re.IGNORECASE)
_HEADLINE = re.compile(r"\s*+#*+[ \t]*+(\S[^\r\n]{0,199}?)(?<![.。\s])(?:[ \t]*(?>\r\n|\r|\n)){2}")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, kw_only=True)
class FileDocument:
    id: str
    content: str
    meta: dict[str, Any]
    place: str

    @property
    def is_empty(self) -> bool:
        return not self.content.strip() and "title" not in self.meta


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    """A text file's id: its path inside the folder that was given."""


def find_sources(paths: Sequence[Path]) -> tuple[list[Source], list[Path]]:
    """Return the files to read, and those in the folders that are of no known kind."""
    sources, others = [], []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir():
            if not _is_known(path):
                raise InputError(f"{path} is of no known kind. These are: {' '.join(_KNOWN_SUFFIXES)}.")
            sources.append(Source(path, path.name))
            continue
        for file in sorted(path.rglob("*")):
            inside = file.relative_to(path)
            if file.is_file() and not any(part.startswith(".") for part in inside.parts):
                if _is_known(file):
                    sources.append(Source(file, inside.as_posix()))
                else:
                    others.append(file)
    _refuse_shared_names(sources)
    return sources, others


def _refuse_shared_names(sources: Sequence[Source]) -> None:
    paths: dict[str, Path] = {}
    for source in sources:
        first = paths.setdefault(source.name, source.path)
        if suffix_of(first) in TEXT_SUFFIXES and not first.samefile(source.path):
            raise InputError(
                f"{first} and {source.path} would both get the id {source.name!r}. Name a folder that holds both."
            )


def read_documents(source: Source, encoding: str | None = None) -> Iterator[FileDocument]:
    if suffix_of(source.path) in ROW_SUFFIXES:
        yield from _from_rows(map(from_csl, read_rows(source.path, _TEXT_COLUMNS, encoding)))
        return
    if suffix_of(source.path) in BIBTEX_SUFFIXES:
        yield from map(as_document, read_bibtex(source.path, encoding))
        return
    with open_text(source.path, encoding) as file:
        content = file.read()
    if "\0" in content:
        raise InputError(f"{source.path} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding.")
    yield FileDocument(id=source.name, content=content, meta=headline_meta(content), place=str(source.path))


def headline_meta(content: str) -> dict[str, Any]:
    """A short first line with no full stop, above an empty one, is a title."""
    headline = _HEADLINE.match(content)
    return {"title": headline[1]} if headline else {}


def _is_known(path: Path) -> bool:
    return suffix_of(path) in _KNOWN_SUFFIXES


def _from_rows(rows: Iterator[FileRow]) -> Iterator[FileDocument]:
    """One row may lack both text and title. If all do, their fields have names that we do not know."""
    first, has_text = None, False
    for row in rows:
        first = first or (row if row.fields else None)
        has_text = has_text or any(column_key(name) in _TEXT_COLUMNS for name in row.fields)
        yield as_document(row)
    if first and not has_text:
        raise InputError(f"{first.place}: no content or title among the fields {', '.join(list(first.fields)[:12])}.")


def as_document(row: FileRow) -> FileDocument:
    meta = dict(row.fields)
    names = {column_key(name): name for name in reversed(meta)}
    found = {}
    for field, aliases in _COLUMNS.items():
        present = [names[alias] for alias in aliases if alias in names]
        if filled := [name for name in present if as_text(meta[name]).strip()]:
            found[field] = meta.pop(filled[0])
        meta.pop(field, None)
    for field in ("id", "content", "title", "date"):
        if isinstance(found.get(field), dict | list):
            raise InputError(f"{row.place}: {field} must be text, not a list or an object.")
    content = _storable(found.get("content"))
    if "title" in found:
        meta["title"] = _storable(found["title"]).strip()
    if "keywords" in found:
        meta["keywords"] = found["keywords"]
    if "date" in found and not _NO_DATE.fullmatch(str(found["date"]).strip()):
        try:
            meta["date"] = iso_date(found["date"])
        except InputError as error:
            raise InputError(f"{row.place}: {error}") from error
    if DIGEST_KEY in meta:
        meta[f"{DIGEST_KEY}_column"] = meta.pop(DIGEST_KEY)
    id_ = _storable(found.get("id")).strip() or fingerprint(meta.get("title"), content)
    return FileDocument(id=id_, content=content, meta=meta, place=row.place)


def _storable(value: object) -> str:
    """An export that cuts a text short can cut an emoji in half, and UTF-8 cannot hold the half."""
    return _LONE_SURROGATE.sub("\ufffd", as_text(value))
