"""The few numbers that a query needs of every row. They are stored packed, so that a new process parses no ``meta``."""

import json
import math
import sqlite3
import zlib
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple, get_args

import numpy as np

from haystack_fbc.ranking.batch import period_ordinals
from haystack_fbc.stores.access import RULE_VERSION, AccessFilter, State, access_intervals, reasons
from haystack_fbc.stores.folder.database import scalar
from haystack_fbc.support.caching import lazy
from haystack_fbc.text.digest import LANGUAGE_KEY
from haystack_fbc.text.fields import MetaFields

SUMMARY = np.dtype(
    [
        ("id_hash", "<u4"),
        ("copy_key", "<u4"),
        ("language", "S2"),
        ("period", "<i4", 2),
        ("hidden_until", "<f8"),
        ("hidden_from", "<f8"),
        ("is_restricted", "?"),
        ("rule", "<u2"),
    ]
)
RULE = zlib.crc32(f"{RULE_VERSION} {reasons()}".encode()) & 0xFFFF or 1
"""A checksum of the access rule. A summary that another rule made, or that is missing, is made again."""
STORED_FIELDS = MetaFields()
"""Under any other name for the date, each process makes its own summaries."""

_ROWS_A_BLOB = 512


def summary_of(
    id_: str, meta: dict[str, Any], fields: MetaFields, copy_key: int, language: str | bytes
) -> tuple[Any, ...]:
    """Return a row's values for the fields of ``SUMMARY``."""
    until, since, is_restricted = -math.inf, math.inf, False
    for interval in access_intervals(meta, fields.date):
        if interval.state == "restricted":
            is_restricted = True
        elif interval.start == -math.inf:
            until = max(until, interval.end)
        else:
            since = min(since, interval.start)
    id_hash, period = zlib.crc32(id_.encode()), period_ordinals(meta, fields)
    return id_hash, copy_key, language, period, until, since, is_restricted, RULE


def write_summaries(connection: sqlite3.Connection, by_row: Mapping[int, tuple[Any, ...]]) -> None:
    numbers, offsets = np.divmod(np.array(list(by_row), int), _ROWS_A_BLOB)
    summaries = np.array(list(by_row.values()), SUMMARY)
    for number in np.unique(numbers).tolist():
        stored = scalar(connection, "SELECT data FROM summaries WHERE number = ?", number) or b""
        blob = np.frombuffer(stored.ljust(_ROWS_A_BLOB * SUMMARY.itemsize, b"\0"), SUMMARY).copy()
        blob[offsets[numbers == number]] = summaries[numbers == number]
        connection.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?)", (number, blob.tobytes()))


def count_by_state(connection: sqlite3.Connection) -> dict[State, int]:
    """Count the documents that are public, restricted and hidden now."""
    rows = np.fromiter(chain.from_iterable(connection.execute("SELECT row FROM documents")), np.intp)
    live = np.bincount(rows, minlength=1) > 0
    summaries = Summaries(STORED_FIELDS).extended(connection, live)
    return {state: int(summaries.mask(AccessFilter((state,)), live).sum()) for state in get_args(State)}


class _CachedMask(NamedTuple):
    mask: np.ndarray
    live: np.ndarray
    start: float
    end: float
    """No row's state changes from ``start`` until this."""


class Summaries:
    """The summary of each row number. It never changes: ``extended`` returns another."""

    def __init__(self, fields: MetaFields, table: np.ndarray | None = None) -> None:
        self._fields, self.table = fields, np.zeros(0, SUMMARY) if table is None else table
        self._masks: dict[tuple[State, ...], _CachedMask] = {}
        self._last_firsts: tuple[np.ndarray, np.ndarray] | None = None

    def extended(self, connection: sqlite3.Connection, live: np.ndarray) -> "Summaries":
        """Return summaries that cover all of ``live``. Those that are not stored under today's rule are computed."""
        if (known := len(self.table)) >= len(live):
            return self
        table = np.zeros(len(live) + _ROWS_A_BLOB, SUMMARY)
        as_bytes, size = table.view(np.uint8), _ROWS_A_BLOB * SUMMARY.itemsize
        numbers = known // _ROWS_A_BLOB, (len(live) - 1) // _ROWS_A_BLOB
        for number, blob in connection.execute("SELECT * FROM summaries WHERE number BETWEEN ? AND ?", numbers):
            as_bytes[number * size : (number + 1) * size] = np.frombuffer(blob, np.uint8)
        as_bytes[: self.table.nbytes] = self.table.view(np.uint8)
        table = table[: len(live)]
        is_stored = (table["rule"][known:] == RULE) & (self._fields.date == STORED_FIELDS.date)
        # An earlier transaction may still see a deleted row, which can no longer be judged.
        table["hidden_until"][known:][~is_stored & ~live[known:]] = math.inf
        self._compute(connection, table, np.flatnonzero(~is_stored & live[known:]) + known)
        return Summaries(self._fields, table)

    @lazy
    def first_days(self) -> np.ndarray:
        """The first day of each row's date, or 0."""
        return self.table["period"][:, 0].copy()

    def mask(self, condition: AccessFilter, live: np.ndarray) -> np.ndarray:
        """Flag the live rows in the wanted states. It is the same array until ``live`` or some row's state changes."""
        cached = self._masks.get(condition.states)
        if cached is None or cached.live is not live or not cached.start <= condition.at < cached.end:
            table = self.table[: len(live)]
            until, since = table["hidden_until"].copy(), table["hidden_from"].copy()
            passing = np.where(table["is_restricted"], "restricted" in condition.states, "public" in condition.states)
            passing[(condition.at < until) | (since <= condition.at)] = "hidden" in condition.states
            start = max(times[times <= condition.at].max(initial=-math.inf) for times in (until, since))
            end = min(times[times > condition.at].min(initial=math.inf) for times in (until, since))
            cached = self._masks[condition.states] = _CachedMask(passing & live, live, start, end)
        return cached.mask

    def first_of_each_text(self, allowed: np.ndarray) -> np.ndarray:
        """Of the allowed rows that have one copy key, flag only the first."""
        if (known := self._last_firsts) is None or known[0] is not allowed:
            rows = self._by_copy_key[self._by_copy_key < len(allowed)]
            rows = rows[allowed[rows]]
            keys, firsts = self._copy_keys[rows], allowed.copy()
            firsts[rows[1:][(keys[1:] == keys[:-1]) & (keys[1:] > 0)]] = False
            known = self._last_firsts = allowed, firsts
        return known[1]

    @lazy
    def _copy_keys(self) -> np.ndarray:
        return self.table["copy_key"].copy()

    @lazy
    def _by_copy_key(self) -> np.ndarray:
        """The rows in the order of their copy keys. Sorting key and row as one integer is quicker than ``argsort``."""
        packed = self._copy_keys.astype(np.uint64) << 32 | np.arange(len(self.table), dtype=np.uint64)
        return np.sort(packed).astype(np.uint32)

    def _compute(self, connection: sqlite3.Connection, table: np.ndarray, rows: np.ndarray) -> None:
        # A digest is compressed only in a row that has a summary, which holds its language already.
        query = f"""SELECT row, documents.id, meta,
                           CASE typeof(digest) WHEN 'text' THEN json_extract(digest, '$.{LANGUAGE_KEY}') END
                    FROM json_each(?) AS wanted
                    CROSS JOIN documents ON row = wanted.value CROSS JOIN bodies USING (row)"""
        copy_keys, languages = table["copy_key"], table["language"]
        for row, id_, meta, language in connection.execute(query, (json.dumps(rows.tolist()),)):
            table[row] = summary_of(id_, json.loads(meta), self._fields, copy_keys[row], language or languages[row])
