"""The FAISS index, derived from the database and caught up with it before every search."""

import sqlite3
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import BinaryIO

import faiss
import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.stores.database import get_property, scalar, set_property
from haystack_fbc.stores.records import unpack

FILE_NAME = "vectors.faiss"

_PAGE = 4_096


class VectorIndex:
    """Exact cosine search. Call it inside the database's transactions, which also keep threads apart."""

    def __init__(self, folder: Path | None) -> None:
        self._file = folder / FILE_NAME if folder else None
        self._index: faiss.IndexIDMap | None = None
        self._revision = -1

    def search(
        self, connection: sqlite3.Connection, vector: Sequence[float], top_k: int, allowed: Collection[int] | None
    ) -> list[int]:
        """Return the rows nearest to ``vector``, among ``allowed`` if that is given."""
        index = self._caught_up(connection)
        if index is None or not index.ntotal:
            return []
        query = np.array([vector], np.float32)
        if query.shape[1] != index.d:
            raise InputError(f"The index holds vectors of width {index.d}, but the query's has width {query.shape[1]}.")
        faiss.normalize_L2(query)
        selector = None if allowed is None else faiss.IDSelectorBatch(np.fromiter(allowed, np.int64, len(allowed)))
        _, rows = index.search(query, min(top_k, index.ntotal), params=faiss.SearchParameters(sel=selector))
        return [int(row) for row in rows[0] if row >= 0]

    def save(self, connection: sqlite3.Connection) -> None:
        """Keep a copy for a quick start. The database notes its checksum, and trusts no other file."""
        if self._file and (index := self._caught_up(connection)) is not None:
            draft = self._file.with_suffix(".draft")
            faiss.write_index(index, str(draft))
            with draft.open("rb") as file:
                set_property(connection, "vectors_checksum", _checksum(file))
            draft.replace(self._file)

    def _caught_up(self, connection: sqlite3.Connection) -> faiss.IndexIDMap | None:
        revision, width = get_property(connection, "revision"), get_property(connection, "width")
        if width is None:
            return None
        if self._index is None or self._index.d != width:
            self._index, self._revision = self._open(connection, width), -1
        if revision != self._revision:
            self._catch_up(connection, self._index)
            self._revision = revision
        return self._index

    def _open(self, connection: sqlite3.Connection, width: int) -> faiss.IndexIDMap:
        if self._file and self._file.is_file():
            # One handle for both, since a writer may replace the file in between.
            with self._file.open("rb") as file:
                if _checksum(file) == get_property(connection, "vectors_checksum"):
                    file.seek(0)
                    saved = faiss.read_index(faiss.PyCallbackIOReader(file.read))
                    if saved.d == width:
                        return saved
        return faiss.IndexIDMap(faiss.IndexFlatIP(width))

    @staticmethod
    def _catch_up(connection: sqlite3.Connection, index: faiss.IndexIDMap) -> None:
        held = faiss.vector_to_array(index.id_map)
        newest = int(held.max(initial=0))
        if scalar(connection, "SELECT count(*) FROM vectors WHERE row <= ?", newest) != len(held):
            stored = np.fromiter((row for (row,) in connection.execute("SELECT row FROM documents")), np.int64)
            index.remove_ids(np.setdiff1d(held, stored))
        added = connection.execute("SELECT row, vector FROM vectors WHERE row > ? ORDER BY row", (newest,))
        while page := added.fetchmany(_PAGE):
            vectors = np.array([unpack(blob, index.d) for _, blob in page], np.float32)
            faiss.normalize_L2(vectors)
            index.add_with_ids(vectors, np.array([row for row, _ in page], np.int64))


def _checksum(file: BinaryIO) -> int:
    checksum = 0
    while block := file.read(1 << 20):
        checksum = zlib.crc32(block, checksum)
    return checksum
