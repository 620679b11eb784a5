"""Counting the terms of a sample of the stored documents."""

import json
import sqlite3
import zlib

import numpy as np

from haystack_fbc.models.term_counts import SAMPLE_SIZE, Sampled, TermCounts
from haystack_fbc.ranking.features import Packed
from haystack_fbc.stores.folder.schema import format_of
from haystack_fbc.text.digest import LANGUAGE_KEY
from haystack_fbc.text.terms import term_keys


class TermSample:
    """The sample is the documents whose ids have the lowest hashes, so the order of indexing does not change it."""

    def __init__(self) -> None:
        self._hashes = np.zeros(1, np.uint32)
        self._live: np.ndarray | None = None
        self._sample: dict[int, Sampled] = {}
        self._counts = TermCounts([])

    def counts(self, connection: sqlite3.Connection, live: np.ndarray) -> TermCounts:
        """:param live: A flag for each row number. It is the same array until the index changes."""
        if live is not self._live:
            rows = self._sampled_rows(connection, live)
            if rows != self._sample.keys():
                kept = {row: self._sample[row] for row in rows & self._sample.keys()}
                self._sample = kept | _read(connection, sorted(rows - kept.keys()))
                self._counts = TermCounts(each for each in self._sample.values() if len(each.keys))
            self._live = live
        return self._counts

    def _sampled_rows(self, connection: sqlite3.Connection, live: np.ndarray) -> set[int]:
        known = len(self._hashes)
        self._hashes = np.append(self._hashes, np.zeros(len(live) - known, np.uint32))
        for row, id_ in connection.execute("SELECT row, CAST(id AS BLOB) FROM documents WHERE row >= ?", (known,)):
            self._hashes[row] = zlib.crc32(id_)
        rows = np.flatnonzero(live)
        if len(rows) > SAMPLE_SIZE:
            rows = rows[np.argpartition(self._hashes[rows], SAMPLE_SIZE)[:SAMPLE_SIZE]]
        return set(rows.tolist())


def _read(connection: sqlite3.Connection, rows: list[int]) -> dict[int, Sampled]:
    """Features hold the keys ready. A document that format 1 stored has only its digest's terms."""
    features = "(SELECT data FROM features WHERE row = wanted.value)" if format_of(connection) > 1 else "NULL"
    found = connection.execute(
        f"""SELECT row, json_extract(digest, '$.{LANGUAGE_KEY}'), {features} AS packed,
                   CASE WHEN {features} IS NULL THEN json_extract(digest, '$.terms') END
            FROM json_each(?) AS wanted JOIN bodies ON row = wanted.value""",
        (json.dumps(rows),),
    )
    return {
        row: Sampled(language, Packed(packed).terms().keys if packed else term_keys((terms or "").split()))
        for row, language, packed, terms in found
    }
