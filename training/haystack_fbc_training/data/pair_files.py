"""Reading labelled pairs: with named columns, and in the published formats of the papers' data sets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import FileDocument, as_document
from haystack_fbc.readers.opening import open_text, suffix_of
from haystack_fbc.readers.row import FileRow, column_key
from haystack_fbc.readers.sources import JSON_SUFFIXES, read_rows
from haystack_fbc.readers.tables import find_header, table_cells
from haystack_fbc.text.fields import as_text
from haystack_fbc.text.terms import HAN
from haystack_fbc_training.data.mined import Split
from haystack_fbc_training.data.splits import split_of

_FIELDS = {
    "content": ("text", "content", "sentence", "question", "body", "abstract"),
    "title": ("title", "headline"),
    "keywords": ("keywords",),
    "date": ("date",),
    "id": ("id", "doc_id"),
}
_SIDES = (("_a", "1", "_1"), ("_b", "2", "_2"))
_COLUMNS = [name + end for names in _FIELDS.values() for name in names for end in _SIDES[0]]
_LABELS = dict.fromkeys(("1", "1.0", "true", "yes"), True) | dict.fromkeys(("0", "0.0", "false", "no"), False)
_CNSE_COLUMNS = ["label"] + [
    name + side
    for name in "doc_id title content keywords main_keywords ner_keywords ner category time".split()
    for side in "12"
]
_CNSE_KEYWORDS = 8
_CHINESE = f"[{HAN}\u3000-\u303f\uff00-\uffef“”‘’]"
_WORD_SPACE = re.compile(f"(?<={_CHINESE}) | (?={_CHINESE})")
_BESIDE_LABEL = re.compile(r'([\t,;])"?[01]"?\1*\s*$|^"?[01]"?([\t,;])')
_SENTENCE_MARK = "\x01"
_OPENING_LINES = 20


@dataclass(frozen=True, kw_only=True)
class Pair:
    sides: tuple[FileDocument, FileDocument]
    label: bool
    split: Split | None


def is_cnse(path: Path, encoding: str | None = None) -> bool:
    first = next(filter(str.strip, _opening(path, encoding)), "").split("|")
    return len(first) == len(_CNSE_COLUMNS) and first[0] in ("label", "0", "1")


def read_pairs(path: Path, documents: Mapping[str, FileDocument], encoding: str | None = None) -> Iterator[Pair | None]:
    """Yield each pair, or ``None`` for one that names an id which ``documents`` lack."""
    for row in _rows(path, encoding):
        fields = {column_key(name): value for name, value in row.fields.items()}
        label = as_text(fields.get("label")).strip()
        if label.lower() not in _LABELS:
            problem = f"the label must be 0 or 1, not {label[:40]!r}" if label else "the pair has no label"
            advice = "" if fields.keys() & _COLUMNS else " To train on a collection, first run: haystack-fbc-train mine"
            raise InputError(f"{row.location}: {problem}.{advice}")
        first, second = (_side(row.location, fields, ends, documents) for ends in _SIDES)
        split = split_of(row, fields.get("split"))
        yield Pair(sides=(first, second), label=_LABELS[label.lower()], split=split) if first and second else None


def _side(
    location: str, fields: dict[str, Any], ends: tuple[str, ...], documents: Mapping[str, FileDocument]
) -> FileDocument | None:
    found = {
        field: fields[name + end]
        for field, names in _FIELDS.items()
        for name in reversed(names)
        for end in ends
        if fields.get(name + end) is not None
    }
    if not (document := as_document(FileRow(location, found))).is_empty:
        return document
    if "id" not in found:
        raise InputError(f"{location}: a pair needs text_a and text_b, or id_a and id_b.")
    if not documents:
        raise InputError(f"{location}: the pair names a document by its id. Give the collection with --documents.")
    return documents.get(document.id)


def _opening(path: Path, encoding: str | None) -> list[str]:
    with open_text(path, encoding) as text:
        return list(islice(text, _OPENING_LINES))


def _rows(path: Path, encoding: str | None) -> Iterator[FileRow]:
    if suffix_of(path) in JSON_SUFFIXES:
        return read_rows(path, _COLUMNS, encoding)
    if is_cnse(path, encoding):
        return _cnse_rows(path, encoding)
    opening = _opening(path, encoding)
    # A row of data can hold a cell such as "text1", but then it also holds a label.
    header = find_header(opening, _COLUMNS)
    if header and not {cell.strip() for cell in opening[header[0]].split(header[1])} & {"0", "1"}:
        return read_rows(path, _COLUMNS, encoding)
    return _bare_rows(path, opening, encoding)


def _cnse_rows(path: Path, encoding: str | None) -> Iterator[FileRow]:
    with open_text(path, encoding) as text:
        for number, line in enumerate(text, start=1):
            place, cells = f"{path}, line {number}", line.rstrip("\r\n").split("|")
            if not line.strip() or cells[0] == "label":
                continue
            if len(cells) != len(_CNSE_COLUMNS):
                raise InputError(f"{place}: {len(cells)} cells, where CNSE and CNSS have {len(_CNSE_COLUMNS)}.")
            given = dict(zip(_CNSE_COLUMNS, cells, strict=True))
            fields: dict[str, Any] = {"label": given["label"]}
            for side in "12":
                fields |= {name + side: _WORD_SPACE.sub("", given[name + side]) for name in ("title", "content")}
                fields[f"keywords{side}"] = given[f"ner_keywords{side}"].split(",")[:_CNSE_KEYWORDS]
                fields[f"date{side}"] = given[f"time{side}"]
            yield FileRow(place, fields)


def _bare_rows(path: Path, opening: list[str], encoding: str | None) -> Iterator[FileRow]:
    """Read a file with no header. The label is the first cell (AAN, OC, S2ORC, PAN) or the last (LCQMC)."""
    # Texts hold commas and semicolons too, so the separator is the mark beside the label.
    marks = [found[1] or found[2] for line in opening for found in _BESIDE_LABEL.finditer(line)]
    separator = max("\t,;", key=lambda mark: (marks.count(mark), any(mark in line for line in opening)))
    names: tuple[str, ...] = ()
    with open_text(path, encoding) as text:
        for line, cells in table_cells(path, text, separator):
            place = f"{path}, line {line}"
            while len(cells) > 3 and not cells[-1].strip():
                cells.pop()
            if len(cells) != 3:
                problem = "the pair has no label" if len(cells) == 2 else f"{len(cells)} cells"
                raise InputError(f"{place}: {problem}. With no header, a row is two texts and a label of 0 or 1.")
            is_last = cells[-1].strip().lower() in _LABELS
            names = names or (("text_a", "text_b", "label") if is_last else ("label", "text_a", "text_b"))
            yield FileRow(
                place, {n: c.replace(_SENTENCE_MARK, "\n\n").strip() for n, c in zip(names, cells, strict=True)}
            )
