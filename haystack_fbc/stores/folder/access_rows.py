"""Applying the rule for who may see a document to all the rows of a folder."""

import json
import math
import sqlite3
import time

import numpy as np

from haystack_fbc.stores.access import Admitted, State, spells_of

_SPELL = np.dtype([("row", np.intp), ("hides", bool), ("start", float), ("end", float)])


class AccessRows:
    """Reads each row once, and notes when it is hidden or restricted."""

    def __init__(self, date_field: str) -> None:
        self._date_field = date_field
        self._read = 0
        self._spells = np.zeros(0, _SPELL)
        self._ended_before = -math.inf
        self._masks: dict[tuple[State, ...], tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def passing(self, connection: sqlite3.Connection, admitted: Admitted, live: np.ndarray) -> np.ndarray:
        """Return a flag for each row. It is the same array until the index changes, or a spell begins or ends."""
        self._catch_up(connection, len(live), admitted.at)
        holding = self._spells[(self._spells["start"] <= admitted.at) & (admitted.at < self._spells["end"])]
        known = self._masks.get(admitted.states)
        if known is None or known[0] is not live or not np.array_equal(known[1], holding):
            passing = np.full(len(live), "public" in admitted.states)
            passing[holding["row"]] = "restricted" in admitted.states
            passing[holding["row"][holding["hides"]]] = "hidden" in admitted.states
            passing &= live
            known = self._masks[admitted.states] = live, holding, live if np.array_equal(passing, live) else passing
        return known[2]

    def _catch_up(self, connection: sqlite3.Connection, size: int, at: float) -> None:
        # Every dated article was in the future once. Those spells are left out, unless the past is asked about.
        if at < self._ended_before or not self._read:
            self._read, self._spells, self._ended_before = 0, self._spells[:0], min(at, time.time()) - 3_600
        if self._read < size:
            rows = connection.execute("SELECT row, meta FROM documents WHERE row >= ? AND row < ?", (self._read, size))
            spells = [
                (row, each.state == "hidden", each.start, each.end)
                for row, meta in rows
                for each in spells_of(json.loads(meta), self._date_field)
                if each.end > self._ended_before
            ]
            self._read, self._spells = size, np.append(self._spells, np.array(spells, _SPELL))
