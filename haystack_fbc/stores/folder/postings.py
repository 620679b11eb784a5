"""The term index, and exact BM25 over it. For each run of rows and each term, one blob lists the rows that have it.

Each write adds a segment, and small segments are merged into larger ones. A deleted row's postings stay, unseen,
until its segment is next rewritten.
"""

import hashlib
import json
import sqlite3
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.stores.folder.database import get_property, scalar, set_property

BLOCK = 1 << 15
"""No segment crosses a multiple of this many rows, so a posting holds only its row's offset in the block."""
POSTING = np.dtype([("offset", "<u2"), ("count", "u1")])
TERM_BITS = 44
"""A blob's key is its segment's number, followed by this many bits of its term's hash."""

_POSTING = struct.Struct("<HB")
_MERGED_AT_ONCE = 8
_SIZE_CLASSES = (8, 64, 512, 4_096, BLOCK)
_DELETIONS_BETWEEN_SWEEPS = 4_096
# BM25 has SQLite's own formula and constants.
_K1, _B, _LEAST_IDF = 1.2, 0.75, 1e-6


class Segment(NamedTuple):
    number: int
    first_row: int
    rows: int
    held: int
    """How many of its rows still have their postings in it."""


@lru_cache(maxsize=65_536)
def posting_key(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest()) >> (64 - TERM_BITS)


class TermIndex:
    """Reads the postings of one revision of the index."""

    def __init__(self, connection: sqlite3.Connection, size: int) -> None:
        self._lengths = np.zeros(size, np.float32)
        numbers, blocks = [], []
        for number, first, blob in connection.execute("SELECT number, first_row, lengths FROM segments"):
            self._lengths[first : first + len(blob) // 4] = np.frombuffer(blob, "<u4")
            numbers.append(number << TERM_BITS)
            blocks.append(first - first % BLOCK)
        self._segment_keys, self._blocks = np.array(numbers, np.int64), np.array(blocks, np.int32)
        self._last_norms: tuple[np.ndarray | None, np.ndarray, int] = None, self._lengths, 0

    def bm25(self, connection: sqlite3.Connection, terms: Sequence[str], counted: np.ndarray) -> csr_array:
        """Return what each term adds to each row's score: ``(terms, rows)``.

        :param counted: Flags the rows that say how rare a term is.
        """
        keys = np.array(list(map(posting_key, terms)), np.int64)[:, None] | self._segment_keys
        query = "SELECT wanted.key, data FROM json_each(?) AS wanted CROSS JOIN postings ON postings.key = wanted.value"
        if not (stored := connection.execute(query, (json.dumps(keys.ravel().tolist()),)).fetchall()):
            return csr_array((len(terms), len(counted)), dtype=np.float32)
        indexes, blobs = zip(*stored, strict=True)
        term_of, segment_of = np.divmod(indexes, len(self._blocks))
        sizes = np.array(list(map(len, blobs))) // POSTING.itemsize
        postings = np.frombuffer(b"".join(blobs), POSTING)
        rows = self._blocks[segment_of].repeat(sizes) + postings["offset"]
        counts = postings["count"].astype(np.float32)
        starts = np.append(0, sizes.cumsum())
        frequencies = np.bincount(term_of, np.add.reduceat(counted[rows], starts[:-1], dtype=np.int32), len(terms))
        norms, documents = self._length_norms(counted)
        idf = np.log((documents - frequencies + 0.5) / (frequencies + 0.5)).clip(min=_LEAST_IDF)
        weights = counts * (idf * (_K1 + 1)).astype(np.float32)[term_of].repeat(sizes) / (counts + norms[rows])
        bounds = starts[term_of.searchsorted(np.arange(len(terms) + 1))].astype(np.int32)
        return csr_array((weights, rows, bounds), shape=(len(terms), len(counted)))

    def _length_norms(self, counted: np.ndarray) -> tuple[np.ndarray, int]:
        """Return ``k1 * (1 - b + b * length / mean length)`` for each row, and how many rows are counted."""
        if (last := self._last_norms)[0] is not counted:
            documents = int(np.count_nonzero(counted))
            mean_length = float(self._lengths[counted].sum(dtype=float)) / max(documents, 1) or 1
            norms = _K1 * (1 - _B + _B * self._lengths / mean_length)
            last = self._last_norms = counted, norms, documents
        return last[1:]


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
        """Store the added rows as a new segment."""
        if not (rows := len(self._lengths)):
            return
        number = scalar(self._connection, "SELECT coalesce(max(number), 0) + 1 FROM segments")
        segment = Segment(number, self._last_row + 1 - rows, rows, rows)
        blobs = {posting_key(term): blob for term, blob in self._postings.items()}
        _store(self._connection, segment, np.array(self._lengths, "<u4").tobytes(), blobs)
        self._postings.clear()
        self._lengths.clear()
        _merge_newest(self._connection)
        _sweep(self._connection)


def _segments(connection: sqlite3.Connection) -> list[Segment]:
    query = "SELECT number, first_row, length(lengths) / 4, held FROM segments ORDER BY number"
    return list(map(Segment._make, connection.execute(query)))


def _merge_newest(connection: sqlite3.Connection) -> None:
    """Merge the newest segments once enough of them are small, and all those of a block once it is full."""
    for size in _SIZE_CLASSES:
        newest, *older = _segments(connection)[::-1]
        in_block = [newest, *(segment for segment in older if segment.first_row // BLOCK == newest.first_row // BLOCK)]
        small = list(takewhile(lambda segment: segment.rows < size, in_block))  # noqa: B023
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
    rows = sum(segment.rows for segment in segments)
    stored = _stored_rows(connection, first.first_row, rows)
    if len(stored) < sum(segment.held for segment in segments):
        is_stored = np.isin(np.arange(BLOCK), np.array(stored, int) % BLOCK)
        for key, blob in blobs.items():
            postings = np.frombuffer(blob, POSTING)
            blobs[key] = bytearray(postings[is_stored[postings["offset"]]].tobytes())
    stored_lengths = connection.execute(
        "SELECT lengths FROM segments WHERE number BETWEEN ? AND ? ORDER BY number", numbers
    )
    lengths = b"".join(blob for (blob,) in stored_lengths)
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
