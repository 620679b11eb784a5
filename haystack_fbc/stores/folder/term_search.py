"""Exact BM25 over the whole text of every document, with SQLite's own formula and constants."""

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from haystack_fbc.stores.folder.database import get_property
from haystack_fbc.stores.folder.postings import BLOCK, POSTING, TERM_BITS, term_key

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_LEAST_IDF = 1e-6


class TermSearch:
    """Searches the term index. Call it in a transaction.

    ``counted`` flags the rows that say how rare a term is, and ``allowed`` those that may be found.
    """

    def __init__(self) -> None:
        self._revision = -1
        self._blocks: dict[int, int] = {}
        self._lengths: np.ndarray = np.zeros(0, np.float32)
        self._dampers: np.ndarray = np.zeros(0, np.float32)
        self._counted: np.ndarray | None = None

    def search(
        self, connection: sqlite3.Connection, terms: Sequence[str], top_k: int, counted: np.ndarray, allowed: np.ndarray
    ) -> list[int]:
        """Return the best rows for any of ``terms``."""
        return _best(self.scores(connection, terms, counted) * allowed, top_k)

    def search_groups(
        self,
        connection: sqlite3.Connection,
        groups: Sequence[Sequence[str]],
        top_k: int,
        counted: np.ndarray,
        allowed: np.ndarray,
    ) -> list[int]:
        """Return the best rows, each by the group of terms that suits it best."""
        terms = list(dict.fromkeys(term for group in groups for term in group))
        parts = {terms[place]: (rows, part) for place, rows, part in self._parts(connection, terms, counted)}
        best, scores = np.zeros((2, len(counted)), np.float32)
        for found in ([parts[term] for term in group if term in parts] for group in groups):
            if found:
                rows, added = map(np.concatenate, zip(*found, strict=True))
                np.add.at(scores, rows, added)
                best[rows] = np.maximum(best[rows], scores[rows])
                scores[rows] = 0
        return _best(best * allowed, top_k)

    def scores(self, connection: sqlite3.Connection, terms: Sequence[str], counted: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(counted), np.float32)
        for _, rows, part in self._parts(connection, terms, counted):
            np.add.at(scores, rows, part)
        return scores

    def _parts(
        self, connection: sqlite3.Connection, terms: Sequence[str], counted: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each term's place, the rows that have it, and what it adds to their scores."""
        self._catch_up(connection, len(counted))
        if counted is not self._counted:
            usual = float(self._lengths[counted].sum(dtype=float)) / max(int(np.count_nonzero(counted)), 1) or 1
            self._dampers = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * self._lengths / usual)
            self._counted = counted
        documents = np.count_nonzero(counted)
        for place, rows, counts in self._postings(connection, terms):
            having = np.count_nonzero(counted[rows])
            idf = max(math.log((documents - having + 0.5) / (having + 0.5)), _LEAST_IDF)
            yield place, rows, counts * (idf * (_SATURATION + 1)) / (counts + self._dampers[rows])

    def _postings(
        self, connection: sqlite3.Connection, terms: Sequence[str]
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each term's place, the rows that have it, and their counts."""
        keys = json.dumps([number << TERM_BITS | key for key in map(term_key, terms) for number in self._blocks])
        query = """SELECT wanted.key, postings.key, data FROM json_each(?) AS wanted
                   CROSS JOIN postings ON postings.key = wanted.value"""
        for place, some in groupby(connection.execute(query, (keys,)), lambda found: found[0] // len(self._blocks)):
            _, found, blobs = zip(*some, strict=True)
            postings = np.frombuffer(b"".join(blobs), POSTING)
            starts = np.array([self._blocks[key >> TERM_BITS] for key in found], np.intp)
            rows = starts.repeat([len(blob) // POSTING.itemsize for blob in blobs]) + postings["place"]
            yield place, rows, postings["count"].astype(np.float32)

    def _catch_up(self, connection: sqlite3.Connection, size: int) -> None:
        if (revision := get_property(connection, "revision")) == self._revision:
            return
        self._blocks, lengths = {}, np.zeros(size, np.float32)
        for number, first, blob in connection.execute("SELECT number, first_row, lengths FROM segments"):
            self._blocks[number] = first - first % BLOCK
            lengths[first : first + len(blob) // 4] = np.frombuffer(blob, "<u4")
        self._revision, self._lengths, self._counted = revision, lengths, None


def _best(scores: np.ndarray, top_k: int) -> list[int]:
    least = np.partition(scores, -top_k)[-top_k] if top_k < len(scores) else 0
    best = np.flatnonzero((scores >= least) & (scores > 0))
    return best[np.argsort(-scores[best], kind="stable")[:top_k]].tolist()
