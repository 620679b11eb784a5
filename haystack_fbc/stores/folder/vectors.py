"""The FAISS index, derived from the database and caught up with it before every search."""

import json
import math
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import faiss
import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import default_device
from haystack_fbc.stores.folder.database import get_property, set_property
from haystack_fbc.stores.folder.documents import IN_LIST, unpacked_vectors

FILE_NAME = "vectors.faiss"
EXACT_UP_TO = 50_000
"""Above this many vectors, FAISS keeps them in clusters, with one bit of each number (IVF and RaBitQ)."""
SCANNED = 100_000
"""A search of the clusters reads the nearest, until it has met about this many allowed vectors."""

_CLUSTERS, _TRAINING_SAMPLE, _TRAINING_ROUNDS = 256, 16_384, 8
_RESCORED, _LEAST_RESCORED = 4, 400
_MOST_DELETED = 0.1
_PAGE = 4_096
# FAISS returns at most this many results from a GPU.
_MOST_GPU_RESULTS = 2_048
_GPU_SCRATCH_BYTES = 64 << 20


class VectorIndex:
    """Cosine search. Call it inside the database's transactions. It may hold rows that a caller does not see yet.

    ``live`` and ``allowed`` are masks, with a flag for each row number.
    """

    def __init__(self, folder: Path | None) -> None:
        self._file = folder / FILE_NAME if folder else None
        self._lock = threading.Lock()
        self._index: faiss.Index | None = None
        self._gpu: GpuSearch | None = None
        self._revision = -1

    def search(
        self,
        connection: sqlite3.Connection,
        vector: Sequence[float] | np.ndarray,
        top_k: int,
        live: np.ndarray,
        allowed: np.ndarray,
        *,
        may_use_gpu: bool,
    ) -> list[int]:
        """Return the allowed rows nearest to ``vector``."""
        query = np.array([vector], np.float32)
        faiss.normalize_L2(query)
        with self._lock:
            index = self._caught_up(connection, live)
            if index is None or not index.ntotal:
                return []
            if (width := query.shape[1]) != index.d:
                raise InputError(f"The index holds vectors of width {index.d}, but the query's has width {width}.")
            if may_use_gpu and has_gpu():
                self._gpu = self._gpu or GpuSearch(width)
                if nearest := self._gpu.search(connection, query, top_k, allowed):
                    return nearest
            flags, is_exact = np.packbits(allowed, bitorder="little"), _is_exact(index)
            selector = faiss.IDSelectorBitmap(flags)
            if is_exact:
                count, settings = top_k, faiss.SearchParameters(sel=selector)
            else:
                count = max(_RESCORED * top_k, _LEAST_RESCORED)
                probes = math.ceil(_CLUSTERS * SCANNED / max(int(np.count_nonzero(allowed)), SCANNED))
                settings = faiss.SearchParametersIVF(sel=selector, nprobe=probes)
            with _one_thread():
                _, (rows,) = index.search(query, min(count, index.ntotal), params=settings)
        rows = rows[rows >= 0]
        if not is_exact and len(rows):
            rows, vectors = _vectors_in(connection, rows.tolist(), width)
            # Not a matrix product: BLAS would wake threads that then spin against the networks' own.
            rows = rows[np.argsort(-np.einsum("ik,k->i", vectors, query[0]), kind="stable")]
        return rows[:top_k].tolist()

    def save(self, connection: sqlite3.Connection, live: np.ndarray) -> None:
        """Save the FAISS index for a quick start.

        The database records its checksum, so that no other file is trusted.
        """
        with self._lock:
            if not self._file or (index := self._caught_up(connection, live)) is None:
                return
            draft = self._file.with_suffix(".draft")
            try:
                with draft.open("w+b") as file:
                    faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
                    file.seek(0)
                    set_property(connection, "vectors_checksum", _checksum(file))
                draft.replace(self._file)
            finally:
                draft.unlink(missing_ok=True)

    def _caught_up(self, connection: sqlite3.Connection, live: np.ndarray) -> faiss.Index | None:
        """Return the FAISS index with the vectors that were written since, or ``None`` while there are none."""
        if (revision := get_property(connection, "revision")) <= self._revision:
            return self._index
        if (width := get_property(connection, "width")) is None:
            return None
        if self._index is None or self._index.d != width:
            self._index, self._gpu = self._open(connection, width), None
        if _is_exact(self._index) and np.count_nonzero(live) > EXACT_UP_TO:
            self._index = _clustered(connection, width) or self._index
        held = _rows_in(self._index)
        # Searches skip deleted rows, so removing them can wait until there are many.
        if len(deleted := held[~live[held]]) > _MOST_DELETED * len(held):
            self._index.remove_ids(deleted)
            self._gpu = None
        for rows, vectors in _vectors_after(connection, int(held.max(initial=0)), width):
            self._index.add_with_ids(vectors, rows)
        self._revision = revision
        return self._index

    def _open(self, connection: sqlite3.Connection, width: int) -> faiss.Index:
        """Return the saved index if the database vouches for it, and otherwise an empty one."""
        if self._file and self._file.is_file():
            # One handle for both, since a writer may replace the file in between.
            with self._file.open("rb") as file:
                if _checksum(file) == get_property(connection, "vectors_checksum"):
                    file.seek(0)
                    saved = faiss.read_index(faiss.PyCallbackIOReader(file.read))
                    # Formats up to 5 saved a large index in another kind.
                    if saved.d == width and (_is_exact(saved) or faiss.try_extract_index_ivf(saved)):
                        return saved
        return faiss.IndexIDMap(faiss.IndexFlatIP(width))


@cache
def has_gpu() -> bool:
    """Whether FAISS may use a GPU. One that torch cannot compute on is not tried."""
    return hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus() > 0 and default_device() == "cuda"


class GpuSearch:
    """Exact search with ``faiss-gpu``. It can neither delete nor filter, so we ask for many rows and drop some."""

    def __init__(self, width: int) -> None:
        self._resources = faiss.StandardGpuResources()
        # By default FAISS reserves over a gigabyte, for batches. We search for one vector at a time.
        self._resources.setTempMemory(_GPU_SCRATCH_BYTES)
        self._resources.setPinnedMemory(0)
        self._index = faiss.GpuIndexFlatIP(self._resources, width)
        self._rows = np.zeros(0, np.int64)

    def search(self, connection: sqlite3.Connection, query: np.ndarray, top_k: int, allowed: np.ndarray) -> list[int]:
        """Return the nearest allowed rows, or nothing if too few of those found are allowed. The CPU then searches."""
        for rows, vectors in _vectors_after(connection, int(self._rows[-1]) if len(self._rows) else 0, self._index.d):
            self._index.add(vectors)
            self._rows = np.concatenate([self._rows, rows])
        if not len(self._rows):
            return []
        _, (indexes,) = self._index.search(query, min(_MOST_GPU_RESULTS, len(self._rows)))
        rows = self._rows[indexes]
        rows = rows[rows < len(allowed)]
        best = rows[allowed[rows]][:top_k]
        return best.tolist() if len(best) == top_k else []


def _vectors_after(connection: sqlite3.Connection, row: int, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    query = "SELECT row, vector FROM vectors WHERE row > ? ORDER BY row LIMIT ?"
    while page := connection.execute(query, (row, _PAGE)).fetchall():
        yield _as_arrays(page, width)
        row = page[-1][0]


def _vectors_in(connection: sqlite3.Connection, rows: Sequence[int], width: int) -> tuple[np.ndarray, np.ndarray]:
    query = f"SELECT row, vector FROM vectors WHERE row {IN_LIST}"
    return _as_arrays(connection.execute(query, (json.dumps(rows),)).fetchall(), width)


def _as_arrays(stored: list[tuple[int, bytes]], width: int) -> tuple[np.ndarray, np.ndarray]:
    vectors = np.array(unpacked_vectors([blob for _, blob in stored], width), np.float32)
    faiss.normalize_L2(vectors)
    return np.array([row for row, _ in stored], np.int64), vectors


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep FAISS on one thread. Waking OpenMP's takes longer than a search, and they slow the networks down."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


def _is_exact(index: faiss.Index) -> bool:
    return isinstance(faiss.downcast_index(index.index), faiss.IndexFlat)


def _rows_in(index: faiss.Index) -> np.ndarray:
    if _is_exact(index):
        return faiss.vector_to_array(index.id_map)
    clusters = faiss.extract_index_ivf(index).invlists
    sizes = {number: size for number in range(_CLUSTERS) if (size := clusters.list_size(number))}
    rows = [faiss.rev_swig_ptr(clusters.get_ids(number), size) for number, size in sizes.items()]
    return np.concatenate([np.zeros(0, np.int64), *rows])


def _clustered(connection: sqlite3.Connection, width: int) -> faiss.Index | None:
    """Return an empty index of clusters, unless few rows have a vector. It is trained once, on rows of every age."""
    if len(rows := [row for (row,) in connection.execute("SELECT row FROM vectors")]) <= EXACT_UP_TO:
        return None
    _, sample = _vectors_in(connection, rows[:: max(len(rows) // _TRAINING_SAMPLE, 1)], width)
    clusters = faiss.IndexIVFRaBitQ(faiss.IndexFlatL2(width), width, _CLUSTERS)
    clusters.qb, clusters.cp.niter, clusters.cp.min_points_per_centroid = 4, _TRAINING_ROUNDS, 1
    index = faiss.IndexPreTransform(faiss.RandomRotationMatrix(width, width), clusters)
    index.train(sample)
    return index


def _checksum(file: BinaryIO) -> int:
    checksum = 0
    while block := file.read(1 << 20):
        checksum = zlib.crc32(block, checksum)
    return checksum
