"""Streaming the items of a JSON file, with the line that each begins on."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from haystack_fbc.errors import InputError
from haystack_fbc.support import limits

# NaN and the infinities, which Python's own exports hold, are read as absent.
_DECODER = json.JSONDecoder(
    parse_constant=lambda _: None, parse_float=lambda text: number if math.isfinite(number := float(text)) else None
)

_BLOCK = 1 << 16
_SPACE = re.compile(r"\s*")
# The longest token that can be cut off without the error being at the very end of what was read.
_CUT_TOKEN = 16


def json_line(line: str, place: str) -> Any:
    try:
        # Files that were joined keep their byte order marks.
        return _DECODER.decode(line.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: not valid JSON ({error.msg}, column {error.colno}).") from error
    except (ValueError, RecursionError) as error:
        raise _unusable(place, error) from error


def _unusable(place: str, error: Exception) -> InputError:
    is_deep = isinstance(error, RecursionError)
    return limits.too_deep(place) if is_deep else InputError(f"{place}: not usable JSON ({error}).")


def json_items(path: Path, text: IO[str]) -> Iterator[tuple[int, Any]]:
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
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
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
