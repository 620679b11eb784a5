"""Applying the rule for who may see a document to all the rows of a folder."""

import json
import math
import sqlite3
import time

import numpy as np

from haystack_fbc.stores.access import Admitted, State, access_intervals

_INTERVAL = np.dtype([("row", np.intp), ("hides", bool), ("start", float), ("end", float)])


class AccessRows:
    """Reads each row once, and notes when it is hidden or restricted."""

    def __init__(self, date_field: str) -> None:
        self._date_field = date_field
        self._read = 0
        self._intervals = np.zeros(0, _INTERVAL)
        self._ended_before = -math.inf
        self._masks: dict[tuple[State, ...], tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def passing(self, connection: sqlite3.Connection, admitted: Admitted, live: np.ndarray) -> np.ndarray:
        """Return a flag for each row. It is the same array until the index changes, or an interval begins or ends."""
        self._catch_up(connection, len(live), admitted.at)
        holding = self._intervals[(self._intervals["start"] <= admitted.at) & (admitted.at < self._intervals["end"])]
        known = self._masks.get(admitted.states)
        if known is None or known[0] is not live or not np.array_equal(known[1], holding):
            passing = np.full(len(live), "public" in admitted.states)
            passing[holding["row"]] = "restricted" in admitted.states
            passing[holding["row"][holding["hides"]]] = "hidden" in admitted.states
            passing &= live
            known = self._masks[admitted.states] = live, holding, live if np.array_equal(passing, live) else passing
        return known[2]

    def _catch_up(self, connection: sqlite3.Connection, size: int, at: float) -> None:
        # Every dated article was in the future once. Those intervals are left out, unless the past is asked about.
        if at < self._ended_before or not self._read:
            self._read, self._intervals, self._ended_before = 0, self._intervals[:0], min(at, time.time()) - 3_600
        if self._read < size:
            rows = connection.execute("SELECT row, meta FROM documents WHERE row >= ? AND row < ?", (self._read, size))
            intervals = [
                (row, each.state == "hidden", each.start, each.end)
                for row, meta in rows
                for each in access_intervals(json.loads(meta), self._date_field)
                if each.end > self._ended_before
            ]
            self._read, self._intervals = size, np.append(self._intervals, np.array(intervals, _INTERVAL))
