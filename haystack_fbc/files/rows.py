"""Streaming the rows of JSONL, JSON, CSV and TSV files, gzipped or not."""

import gzip
import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from haystack_fbc.errors import InputError
from haystack_fbc.files.json_stream import DECODER, json_items
from haystack_fbc.files.tables import table_rows

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
ROW_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv")


@dataclass(frozen=True)
class FileRow:
    place: str
    """The file and line, for messages."""
    fields: dict[str, Any]


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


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
        if suffix not in JSON_SUFFIXES:
            yield from (FileRow(f"{path}, line {line}", fields) for line, fields in table_rows(path, text, columns))
            return
        for line, value in json_items(path, text) if suffix == ".json" else _json_lines(path, text):
            place = f"{path}, line {line}"
            if not isinstance(value, dict):
                raise InputError(f"{place}: expected a JSON object, not {json.dumps(value)[:40]}.")
            yield FileRow(place, value)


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
