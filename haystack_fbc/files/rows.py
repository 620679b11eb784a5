"""Streaming the rows of JSONL, JSON, CSV and TSV files, gzipped or not."""

import csv
import gzip
import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

from haystack_fbc.errors import InputError
from haystack_fbc.files.json_stream import DECODER, json_items

ROW_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20


@dataclass(frozen=True)
class FileRow:
    place: str
    """The file and line, for messages."""
    fields: dict[str, Any]


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def column_key(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    try:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=encoding or "utf-8-sig", newline="") as text:
            yield text
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short, or is not gzipped: {error}.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_rows(path: Path, columns: Collection[str], encoding: str | None = None) -> Iterator[FileRow]:
    """Yield each row that is not empty. A table's header is the first line with one of ``columns``."""
    suffix = suffix_of(path)
    with open_text(path, encoding) as text:
        if suffix in (".csv", ".tsv"):
            yield from _table(path, text, columns)
            return
        for line, value in json_items(path, text) if suffix == ".json" else _json_lines(path, text):
            place = f"{path}, line {line}"
            if not isinstance(value, dict):
                raise InputError(f"{place}: expected a JSON object, not {json.dumps(value)[:40]}.")
            yield FileRow(place, value)


def _cells(path: Path, lines: Iterator[str], separator: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the place and cells of each row that is not empty."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=separator, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield f"{path}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: the quotes do not pair up ({error}).") from error


def _json_lines(path: Path, text: IO[str]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text, start=1):
        if line.strip():
            try:
                yield number, DECODER.decode(line)
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{path}, line {number}: not valid JSON ({error.msg}, column {error.colno})."
                ) from error
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}, line {number}: not usable JSON ({error}).") from error


def _table(path: Path, text: IO[str], columns: Collection[str]) -> Iterator[FileRow]:
    opening = list(islice(text, _LINES_ABOVE_HEADER))
    headers = (
        (number, len(known), separator)
        for number, line in enumerate(opening)
        for separator in _SEPARATORS
        if (known := {column_key(name.strip('"')) for name in line.strip().split(separator)}.intersection(columns))
    )
    # The line and separator that give the most known names; the first of those that tie.
    header = max(headers, key=lambda header: header[1], default=None)
    if header is None:
        if any(line.strip() for line in opening):
            raise InputError(f"{path} has no header that names one of the columns {', '.join(columns)}.")
        return
    above, _, separator = header
    rows = _cells(path, chain(["\n"] * above, opening[above:], text), separator)
    place, cells = next(rows)
    names = [name.strip() or f"column_{at}" for at, name in enumerate(cells, start=1)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{place}: two columns are named {repeated[0]!r}.")
    for place, cells in rows:
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{place}: {len(cells)} cells under {len(names)} columns. A cell that holds {separator!r} needs quotes."
            )
        yield FileRow(
            place,
            {
                name: cell if cell.strip() else None
                for name, cell in zip_longest(names, cells[: len(names)], fillvalue="")
            },
        )
