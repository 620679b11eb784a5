"""Exact search on a GPU, where ``faiss-gpu`` is installed."""

import sqlite3
from functools import cache

import faiss
import numpy as np

from haystack_fbc.stores.folder.vector_rows import vectors_after

# FAISS returns at most this many results from a GPU.
_MOST_RESULTS = 2_048
_SCRATCH_BYTES = 64 << 20


@cache
def has_gpu() -> bool:
    return hasattr(faiss, "StandardGpuResources") and faiss.get_num_gpus() > 0


class GpuSearch:
    """Searches vectors on a GPU. Its index can neither delete nor filter, so we ask for many rows and drop some."""

    def __init__(self, width: int) -> None:
        self._resources = faiss.StandardGpuResources()
        # By default FAISS reserves over a gigabyte, for batches. We search for one vector at a time.
        self._resources.setTempMemory(_SCRATCH_BYTES)
        self._resources.setPinnedMemory(0)
        self._index = faiss.GpuIndexFlatIP(self._resources, width)
        self._rows = np.zeros(0, np.int64)

    def search(self, connection: sqlite3.Connection, query: np.ndarray, top_k: int, allowed: np.ndarray) -> list[int]:
        """Return the nearest allowed rows, or nothing if too few of those found are allowed. The CPU then searches."""
        for rows, vectors in vectors_after(connection, int(self._rows[-1:].sum()), self._index.d):
            self._index.add(vectors)
            self._rows = np.concatenate([self._rows, rows])
        if not len(self._rows):
            return []
        _, (places,) = self._index.search(query, min(_MOST_RESULTS, len(self._rows)))
        rows = self._rows[places]
        best = rows[allowed[rows]][:top_k]
        return best.tolist() if len(best) == top_k else []
