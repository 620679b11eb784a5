"""Streaming the rows of JSON files, which an API or an export may have wrapped in other objects."""

import json
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import layout_of
from haystack_fbc.readers.opening import bounded_lines, open_text, suffix_of
from haystack_fbc.readers.row import FileRow, column_key
from haystack_fbc.support import limits

# NaN and the infinities, which Python's own exports hold, are read as absent.
_DECODER = json.JSONDecoder(
    parse_constant=lambda _: None, parse_float=lambda text: number if math.isfinite(number := float(text)) else None
)

_BLOCK = 1 << 16
_SPACE = re.compile(r"\s*")
# The longest token that can be cut off without the error being at the very end of what was read.
_CUT_TOKEN = 16

_ROW_LISTS = ("articles", "data", "docs", "documents", "entries", "items", "posts", "records", "results", "rows")
# These belong to an article, and are never the rows themselves.
_PARTS = frozenset(
    "associations attachments authors comments images links media photos pictures related tags videos".split()
)
_TITLES = {"title", "headline", "post_title", "posttitle"}


def json_file_rows(path: Path, columns: Collection[str], encoding: str | None) -> Iterator[FileRow]:
    """Yield the rows of a JSON or JSON Lines file. ``columns`` are the names that mark an object as a row."""
    with open_text(path, encoding) as text:
        if suffix_of(path) == ".json":
            for line, value in _items(path, text):
                # Semantic Scholar answers an unknown id with null.
                if value is not None:
                    yield from json_rows(value, f"{path}, line {line}", columns)
        else:
            for line, written in enumerate(bounded_lines(text, path), start=1):
                if written.strip():
                    location = f"{path}, line {line}"
                    yield from json_rows(json_line(written, location), location, columns)


def json_line(line: str, location: str) -> Any:
    """Parse one line of JSON, or raise an error that names its location."""
    # Files that were joined keep their byte order marks.
    line = line.removeprefix("\ufeff")
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        is_unfinished = error.pos >= len(line.rstrip()) and line.rstrip().endswith(("[", "{", ","))
        advice = " If the file is one JSON value over many lines, name it .json." if is_unfinished else ""
        raise InputError(f"{location}: not valid JSON ({error.msg}, column {error.colno}).{advice}") from error
    except (ValueError, RecursionError) as error:
        raise _unusable(location, error) from error


def _unusable(location: str, error: Exception) -> InputError:
    is_deep = isinstance(error, RecursionError)
    return limits.too_deep(location) if is_deep else InputError(f"{location}: not usable JSON ({error}).")


def _items(path: Path, text: IO[str]) -> Iterator[tuple[int, Any]]:
    """Yield the line and value of each item of a top-level list, or of each top-level value."""
    stream = _Stream(path, text)
    while stream.peek():
        if not stream.take("["):
            yield stream.value()
            continue
        while not stream.take("]"):
            yield stream.value()
            if not stream.take(",") and stream.peek() != "]":
                raise InputError(f"{path}, line {stream.line}: not valid JSON (expected ',' or ']').")


class _Stream:
    """Decodes one JSON value after another from a file that may not fit in memory."""

    def __init__(self, path: Path, text: IO[str]) -> None:
        self.line = 1
        self._path = path
        self._text = text
        self._buffer = ""
        self._at = 0

    def peek(self) -> str:
        """Skip white space, and return the next character; none at the end of the file."""
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._buffer) or not self._read():
                return self._buffer[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        """Pass over the next character if it is ``mark``."""
        if self.peek() != mark:
            return False
        self._at += 1
        return True

    def value(self) -> tuple[int, Any]:
        """Return the next value, after the number of its first line."""
        self.peek()
        line = self.line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                maybe_cut = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - _CUT_TOKEN
                line_of_error = line + self._buffer.count("\n", self._at, error.pos)
                if not (maybe_cut and self._read()):
                    raise InputError(f"{self._path}, line {line_of_error}: not valid JSON ({error.msg}).") from error
            except (ValueError, RecursionError) as error:
                raise _unusable(f"{self._path}, line {line}", error) from error
            else:
                self._move(end)
                return line, value

    def _move(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read(self) -> bool:
        limits.check_length(len(self._buffer) - self._at, f"{self._path}, line {self.line}", limits.ROW_CHARACTERS)
        # Doubling keeps the time for one huge item in proportion to its size.
        block = self._text.read(max(_BLOCK, len(self._buffer) - self._at))
        self._buffer, self._at = self._buffer[self._at :] + block, 0
        return bool(block)


def json_rows(value: Any, location: str, columns: Collection[str]) -> Iterator[FileRow]:
    """Yield the rows in a JSON value. An object is one row, unless it only wraps rows.

    :param columns: The names that mark an object as a row.
    """
    limits.check_nesting(value, location)
    if isinstance(value, dict):
        if not (wrapped := _rows_inside(value, columns)):
            yield FileRow(location, value)
            return
        value = wrapped
    for number, item in enumerate(value if isinstance(value, list) else [value], start=1):
        if not isinstance(item, dict):
            raise InputError(f"{location}: expected a JSON object, not {json.dumps(item)[:40]}.")
        yield FileRow(f"{location}, item {number}", item)


def _rows_inside(holder: dict[str, Any], columns: Collection[str]) -> list[Any]:
    """Return the rows that an object wraps, as in ``{"data": {"posts": [...]}}``. One that is a row wraps none."""

    def named(item: object) -> set[str]:
        return set(map(column_key, item)).intersection(columns) if isinstance(item, dict) else set()

    if isinstance(previous := holder.get("previous"), dict) and "id" not in holder:
        # A CMS reports a change with the post as it was, and as it is.
        if holder.get("deleted") is True or holder.get("current") == {}:
            return [previous | {"deleted": True}]
        if isinstance(current := holder.get("current"), dict):
            return [current]
    # A feed has a title of its own.
    if (own := named(holder)) - {"title"} or layout_of(holder):
        return []
    has_id = not {"id", "_id"}.isdisjoint(map(column_key, holder))

    def rows_in(value: Any) -> list[Any]:
        if isinstance(value, dict):
            return [value] if layout_of(value) else _rows_inside(value, columns)
        objects = [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
        # Under an article with an id, a list of mere titles is its links.
        if any(named(item) - (_TITLES if has_id else set()) or layout_of(item) for item in objects):
            return value
        return [row for item in objects for row in _rows_inside(item, columns)]

    usual = [row for name, value in holder.items() if name.lower() in _ROW_LISTS for row in rows_in(value)]
    others = (value for name, value in holder.items() if not own and name.lower() not in (*_PARTS, *_ROW_LISTS))
    return usual if "posts" in holder else usual + [row for value in others for row in rows_in(value)]
