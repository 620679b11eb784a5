"""Which row numbers hold a document."""

import sqlite3

import numpy as np

from haystack_fbc.stores.folder.database import scalar


class LiveRows:
    """Tracks which rows hold a document.

    Rows are numbered from 1 with no gaps, and deletions are logged, so catching up reads only what has changed.
    """

    def __init__(self) -> None:
        self._live = np.zeros(1, bool)
        self._turn = 0

    def mask(self, connection: sqlite3.Connection) -> np.ndarray:
        """Return, for each row number, whether it holds a document. The array is shared, so do not change it."""
        newest = scalar(connection, "SELECT seq FROM sqlite_sequence WHERE name = 'documents'") or 0
        deleted = connection.execute("SELECT turn, row FROM deletions WHERE turn > ? ORDER BY turn", (self._turn,))
        turns, rows = np.fromiter(deleted, (np.int64, 2)).T
        if len(rows) or newest >= len(self._live):
            self._live = np.concatenate([self._live, np.ones(newest + 1 - len(self._live), bool)])
            self._live[rows] = False
            self._turn = int(turns.max(initial=self._turn))
        return self._live
