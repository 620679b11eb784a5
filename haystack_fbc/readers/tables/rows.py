"""Streaming the rows of any file that holds many documents."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.readers.layouts import TITLE_COLUMNS
from haystack_fbc.readers.opening import bounded_lines, open_text, suffix_of
from haystack_fbc.readers.papers.tagged import TAGGED_SUFFIXES, tagged_kind, tagged_rows
from haystack_fbc.readers.publishing.xml_items import XML_SUFFIXES, xml_rows
from haystack_fbc.readers.row import FileRow
from haystack_fbc.readers.tables.delimited import table_rows
from haystack_fbc.readers.tables.excel import EXCEL_SUFFIXES, sheet_rows
from haystack_fbc.readers.tables.json_stream import json_items, json_line
from haystack_fbc.readers.tables.wrapped import json_rows

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ROW_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", *EXCEL_SUFFIXES, *XML_SUFFIXES, *TAGGED_SUFFIXES)

_OPENING_LINES = 200
_WOS_HEADER = "PT\t"
_PUBMED_ABSTRACT_END = re.compile(r"PMID: \d+")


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
                    yield from json_rows(json_line(written, place := f"{path}, line {line}"), place, columns)
