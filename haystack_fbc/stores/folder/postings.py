"""Writing the term index: for each run of rows and each term, one blob of the rows that have it, with their counts.

Each write adds a segment, and small segments are merged into larger ones. A deleted row's postings stay, unseen,
until its segment is next rewritten.
"""

import hashlib
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from haystack_fbc.stores.folder.database import get_property, scalar, set_property

BLOCK = 1 << 15
"""No segment crosses a multiple of this many rows, so a posting holds only its row's place in the block."""
POSTING = np.dtype([("place", "<u2"), ("count", "u1")])
TERM_BITS = 44
"""A blob's key is its segment's number, followed by this many bits of its term's hash."""

_POSTING = struct.Struct("<HB")
_MERGED_AT_ONCE = 8
_SIZE_CLASSES = (8, 64, 512, 4_096, BLOCK)
_DELETIONS_BETWEEN_SWEEPS = 4_096


class Segment(NamedTuple):
    number: int
    first_row: int
    rows: int
    held: int
    """How many of its rows still have their postings in it."""


@lru_cache(maxsize=65_536)
def term_key(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest()) >> (64 - TERM_BITS)


class PostingWriter:
    """Writes the postings of one transaction's new rows, which must be added in order."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._postings: dict[str, bytearray] = defaultdict(bytearray)
        self._lengths: list[int] = []
        self._last_row = 0

    def add(self, row: int, counts: Mapping[str, int]) -> None:
        packed = {count: _POSTING.pack(row % BLOCK, min(count, 255)) for count in set(counts.values())}
        for term, count in counts.items():
            self._postings[term] += packed[count]
        self._lengths.append(sum(counts.values()))
        self._last_row = row
        if (row + 1) % BLOCK == 0:
            self.flush()

    def flush(self) -> None:
        if not (rows := len(self._lengths)):
            return
        number = scalar(self._connection, "SELECT coalesce(max(number), 0) + 1 FROM segments")
        segment = Segment(number, self._last_row + 1 - rows, rows, rows)
        blobs = {term_key(term): blob for term, blob in self._postings.items()}
        _store(self._connection, segment, np.array(self._lengths, "<u4").tobytes(), blobs)
        self._postings.clear()
        self._lengths.clear()
        _merge_newest(self._connection)
        _sweep(self._connection)


def _segments(connection: sqlite3.Connection) -> list[Segment]:
    query = "SELECT number, first_row, length(lengths) / 4, held FROM segments ORDER BY number"
    return list(map(Segment._make, connection.execute(query)))


def _merge_newest(connection: sqlite3.Connection) -> None:
    for size in _SIZE_CLASSES:
        newest, *older = _segments(connection)[::-1]
        in_block = [newest, *(each for each in older if each.first_row // BLOCK == newest.first_row // BLOCK)]
        small = list(takewhile(lambda each, size=size: each.rows < size, in_block))  # type: ignore[misc]
        if (newest.first_row + newest.rows) % BLOCK == 0 and len(in_block) > 1:
            _rewrite(connection, in_block[::-1])
        elif len(small) >= _MERGED_AT_ONCE:
            _rewrite(connection, small[::-1])


def _sweep(connection: sqlite3.Connection) -> None:
    """Rewrite the segments that are mostly deleted rows."""
    deletions = scalar(connection, "SELECT coalesce(max(turn), 0) FROM deletions")
    if deletions - (get_property(connection, "swept") or 0) >= _DELETIONS_BETWEEN_SWEEPS:
        set_property(connection, "swept", deletions)
        for segment in _segments(connection):
            if 2 * len(_stored_rows(connection, segment.first_row, segment.rows)) < segment.held:
                _rewrite(connection, [segment])


def _rewrite(connection: sqlite3.Connection, segments: Sequence[Segment]) -> None:
    """Make one segment of several neighbours, without the deleted rows."""
    first, numbers = segments[0], (segments[0].number, segments[-1].number)
    keys = (numbers[0] << TERM_BITS, ((numbers[1] + 1) << TERM_BITS) - 1)
    blobs: dict[int, bytearray] = defaultdict(bytearray)
    for key, blob in connection.execute("SELECT key, data FROM postings WHERE key BETWEEN ? AND ? ORDER BY key", keys):
        blobs[key % (1 << TERM_BITS)] += blob
    rows = sum(each.rows for each in segments)
    stored = _stored_rows(connection, first.first_row, rows)
    if len(stored) < sum(each.held for each in segments):
        is_stored = np.isin(np.arange(BLOCK), np.array(stored, int) % BLOCK)
        for key, blob in blobs.items():
            postings = np.frombuffer(blob, POSTING)
            blobs[key] = bytearray(postings[is_stored[postings["place"]]].tobytes())
    found = connection.execute("SELECT lengths FROM segments WHERE number BETWEEN ? AND ? ORDER BY number", numbers)
    lengths = b"".join(each for (each,) in found)
    connection.execute("DELETE FROM postings WHERE key BETWEEN ? AND ?", keys)
    connection.execute("DELETE FROM segments WHERE number BETWEEN ? AND ?", numbers)
    _store(connection, first._replace(rows=rows, held=len(stored)), lengths, blobs)


def _store(connection: sqlite3.Connection, segment: Segment, lengths: bytes, blobs: Mapping[int, bytearray]) -> None:
    connection.execute(
        "INSERT INTO segments VALUES (?, ?, ?, ?)", (segment.number, segment.first_row, segment.held, lengths)
    )
    base = segment.number << TERM_BITS
    entries = ((base | key, blobs[key]) for key in sorted(blobs) if blobs[key])
    connection.executemany("INSERT INTO postings VALUES (?, ?)", entries)


def _stored_rows(connection: sqlite3.Connection, first: int, count: int) -> list[int]:
    query = "SELECT row FROM documents WHERE row BETWEEN ? AND ?"
    return [row for (row,) in connection.execute(query, (first, first + count - 1))]
