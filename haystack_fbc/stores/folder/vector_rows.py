"""Reading stored vectors, as their row numbers and a matrix of unit vectors."""

import json
import sqlite3
from collections.abc import Iterator, Sequence

import faiss
import numpy as np

from haystack_fbc.stores.folder.records import unpack

_PAGE = 4_096


def vectors_after(connection: sqlite3.Connection, row: int, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    query = "SELECT row, vector FROM vectors WHERE row > ? ORDER BY row LIMIT ?"
    while page := connection.execute(query, (row, _PAGE)).fetchall():
        yield _as_arrays(page, width)
        row = page[-1][0]


def vectors_in(connection: sqlite3.Connection, rows: Sequence[int], width: int) -> tuple[np.ndarray, np.ndarray]:
    query = "SELECT row, vector FROM vectors WHERE row IN (SELECT value FROM json_each(?))"
    return _as_arrays(connection.execute(query, (json.dumps(rows),)).fetchall(), width)


def _as_arrays(found: list[tuple[int, bytes]], width: int) -> tuple[np.ndarray, np.ndarray]:
    vectors = np.array([unpack(blob, width) for _, blob in found], np.float32)
    faiss.normalize_L2(vectors)
    return np.array([row for row, _ in found], np.int64), vectors
