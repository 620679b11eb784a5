"""Reading a live stream of JSONL, in batches of the lines that have arrived so far."""

import queue
import threading
from collections.abc import Iterator
from typing import IO

from haystack_fbc.errors import InputError
from haystack_fbc.readers.changes import Change, feed_change
from haystack_fbc.readers.columns import text_columns
from haystack_fbc.readers.opening import wrong_encoding
from haystack_fbc.readers.options import ReadOptions
from haystack_fbc.readers.tables.json_stream import json_line
from haystack_fbc.readers.tables.wrapped import json_rows
from haystack_fbc.support import limits

_MOST_AT_ONCE = 32


def feed_batches(stream: IO[bytes], options: ReadOptions) -> Iterator[list[Change | InputError]]:
    """Yield each batch without waiting for more lines. A bad line is yielded as its error, and the feed goes on."""
    arrived: queue.Queue[tuple[int, bytes] | None] = queue.Queue(_MOST_AT_ONCE)
    threading.Thread(target=_read_into, args=(stream, arrived), daemon=True).start()
    while True:
        lines = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
        if batch := [each for number, line in filter(None, lines) for each in _changes(number, line, options)]:
            yield batch
        if lines[-1] is None:
            return


def _read_into(stream: IO[bytes], arrived: queue.Queue[tuple[int, bytes] | None]) -> None:
    try:
        for number, line in enumerate(iter(lambda: stream.readline(limits.ROW_CHARACTERS + 1), b""), start=1):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(1 << 20)
            if line.strip():
                arrived.put((number, line))
    finally:
        arrived.put(None)


def _changes(number: int, line: bytes, options: ReadOptions) -> list[Change | InputError]:
    place = f"line {number}"
    try:
        limits.check_length(len(line), place, limits.ROW_CHARACTERS)
        value = json_line(line.decode(options.encoding or "utf-8"), place)
        return [feed_change(row, options) for row in json_rows(value, place, text_columns(options))]
    except UnicodeError:
        return [wrong_encoding(place, options.encoding)]
    except InputError as error:
        return [error]
