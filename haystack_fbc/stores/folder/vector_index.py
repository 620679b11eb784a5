"""The FAISS index, derived from the database and caught up with it before every search."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import faiss
import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.stores.folder.database import get_property, scalar, set_property
from haystack_fbc.stores.folder.gpu_search import GpuSearch, has_gpu
from haystack_fbc.stores.folder.vector_rows import vectors_after, vectors_in

FILE_NAME = "vectors.faiss"
EXACT_UP_TO = 50_000
"""Above this many vectors, FAISS keeps one bit of each number, and its best results are rescored exactly."""

_RESCORED = 12
_LEAST_RESCORED = 1_200
_CENTRE_SAMPLE = 4_096
_MOST_DELETED = 0.1


class VectorIndex:
    """Cosine search. Call it inside the database's transactions, which also keep threads apart.

    ``live`` and ``allowed`` have a flag for each row number.
    """

    def __init__(self, folder: Path | None) -> None:
        self._file = folder / FILE_NAME if folder else None
        self._index: faiss.IndexIDMap | None = None
        self._gpu: GpuSearch | None = None
        self._revision = -1
        self.may_use_gpu = True

    def search(
        self, connection: sqlite3.Connection, vector: Sequence[float], top_k: int, live: np.ndarray, allowed: np.ndarray
    ) -> list[int]:
        """Return the allowed rows nearest to ``vector``."""
        index = self._caught_up(connection, live)
        if index is None or not index.ntotal:
            return []
        query = np.array([vector], np.float32)
        if query.shape[1] != index.d:
            raise InputError(f"The index holds vectors of width {index.d}, but the query's has width {query.shape[1]}.")
        faiss.normalize_L2(query)
        if self.may_use_gpu and has_gpu():
            self._gpu = self._gpu or GpuSearch(index.d)
            if found := self._gpu.search(connection, query, top_k, allowed):
                return found
        flags = np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(flags)
        count = top_k if _is_exact(index) else max(_RESCORED * top_k, _LEAST_RESCORED)
        with _one_thread():
            _, (rows,) = index.search(query, min(count, index.ntotal), params=faiss.SearchParameters(sel=selector))
        rows = rows[rows >= 0]
        if not _is_exact(index) and len(rows):
            rows, vectors = vectors_in(connection, rows.tolist(), index.d)
            # Not a matrix product: BLAS would wake threads that then spin against the networks' own.
            rows = rows[np.argsort(-np.einsum("ik,k->i", vectors, query[0]), kind="stable")]
        return rows[:top_k].tolist()

    def save(self, connection: sqlite3.Connection, live: np.ndarray) -> None:
        """Save the FAISS index for a quick start.

        The database records its checksum, so that no other file is trusted.
        """
        if self._file and (index := self._caught_up(connection, live)) is not None:
            draft = self._file.with_suffix(".draft")
            try:
                with draft.open("w+b") as file:
                    faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
                    file.seek(0)
                    set_property(connection, "vectors_checksum", _checksum(file))
                draft.replace(self._file)
            finally:
                draft.unlink(missing_ok=True)

    def _caught_up(self, connection: sqlite3.Connection, live: np.ndarray) -> faiss.IndexIDMap | None:
        revision, width = get_property(connection, "revision"), get_property(connection, "width")
        if width is None:
            return None
        if self._index is not None and revision == self._revision:
            return self._index
        if self._index is None or self._index.d != width:
            self._index, self._gpu = self._open(connection, width), None
        if _is_exact(self._index) and np.count_nonzero(live) > EXACT_UP_TO:
            self._index = _approximate(connection, width) or self._index
        held = faiss.vector_to_array(self._index.id_map)
        # Searches skip deleted rows, so removing them can wait until there are many.
        if len(deleted := held[~live[held]]) > _MOST_DELETED * len(held):
            self._index.remove_ids(deleted)
            self._gpu = None
        for rows, vectors in vectors_after(connection, int(held.max(initial=0)), width):
            self._index.add_with_ids(vectors, rows)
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


@contextmanager
def _one_thread() -> Iterator[None]:
    """Waking OpenMP's threads takes longer than one query's search, and they then spin against the networks' own."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


def _is_exact(index: faiss.IndexIDMap) -> bool:
    return isinstance(faiss.downcast_index(index.index), faiss.IndexFlat)


def _approximate(connection: sqlite3.Connection, width: int) -> faiss.IndexIDMap | None:
    """Build the RaBitQ index. It learns only the vectors' centre, so it needs no retraining as the index grows."""
    if not scalar(connection, "SELECT row FROM vectors LIMIT 1 OFFSET ?", _CENTRE_SAMPLE):
        return None
    _, sample = next(vectors_after(connection, 0, width))
    codes = faiss.IndexRaBitQ(width, faiss.METRIC_L2)
    codes.qb = 4
    index = faiss.IndexIDMap(faiss.IndexPreTransform(faiss.RandomRotationMatrix(width, width), codes))
    index.train(sample)
    return index


def _checksum(file: BinaryIO) -> int:
    checksum = 0
    while block := file.read(1 << 20):
        checksum = zlib.crc32(block, checksum)
    return checksum
