"""Streaming the rows of JSONL, JSON, CSV, TSV and Excel files."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from haystack_fbc import limits
from haystack_fbc.errors import InputError
from haystack_fbc.files.excel import EXCEL_SUFFIXES, sheet_rows
from haystack_fbc.files.json_stream import json_items, json_line
from haystack_fbc.files.opening import bounded_lines, open_text, suffix_of
from haystack_fbc.files.tables import column_key, table_rows

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ROW_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", *EXCEL_SUFFIXES)

_ROW_LISTS = ("articles", "data", "docs", "documents", "entries", "items", "posts", "records", "results", "rows")


@dataclass(frozen=True)
class FileRow:
    place: str
    """The file and line, for messages."""
    fields: dict[str, Any]


def read_rows(path: Path, columns: Collection[str], encoding: str | None = None) -> Iterator[FileRow]:
    """Yield each row that is not empty. A table's header names one of ``columns``."""
    if (suffix := suffix_of(path)) in EXCEL_SUFFIXES:
        yield from (FileRow(*row) for row in sheet_rows(path, columns))
        return
    with open_text(path, encoding) as text:
        if suffix not in JSON_SUFFIXES:
            yield from (FileRow(*row) for row in table_rows(path, text, columns))
        elif suffix == ".json":
            for line, value in json_items(path, text):
                yield from json_rows(value, f"{path}, line {line}", columns)
        else:
            for line, written in enumerate(bounded_lines(text, path), start=1):
                if written.strip():
                    yield from json_rows(json_line(written, place := f"{path}, line {line}"), place, columns)


def json_rows(value: Any, place: str, columns: Collection[str]) -> Iterator[FileRow]:
    """Return the rows in a JSON value. An object is one row, unless it only wraps a list of rows, as APIs often do."""
    limits.check_nesting(value, place)
    if isinstance(value, dict):
        if not (wrapped := _wrapped(value, columns)):
            yield FileRow(place, value)
            return
        value = wrapped
    for number, item in enumerate(value if isinstance(value, list) else [value], start=1):
        if not isinstance(item, dict):
            raise InputError(f"{place}: expected a JSON object, not {json.dumps(item)[:40]}.")
        yield FileRow(f"{place}, item {number}", item)


def _wrapped(holder: dict[str, Any], columns: Collection[str]) -> list[Any]:
    def named(item: object) -> set[str]:
        return set(map(column_key, item)).intersection(columns) if isinstance(item, dict) else set()

    # A feed has a title of its own.
    if (own := named(holder)) - {"title"}:
        return []
    items: list[Any] = []
    for value in (value for name, value in holder.items() if not own or name.lower() in _ROW_LISTS):
        if isinstance(value, dict):
            items += _wrapped(value, columns)
        elif isinstance(value, list) and any(map(named, value)):
            items += value
    return items
