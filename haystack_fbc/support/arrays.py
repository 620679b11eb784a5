"""Rows of different lengths, and set operations that are quick on small arrays."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from haystack_fbc.support.caching import lazy


class Ragged:
    """Rows of different lengths, laid end to end."""

    def __init__(self, values: np.ndarray, sizes: np.ndarray) -> None:
        """Shapes: ``(total,)`` and ``(rows,)``."""
        self.values, self.sizes = values, sizes

    @classmethod
    def of(cls, rows: Sequence[np.ndarray]) -> Self:
        return cls(np.concatenate(rows), np.array(list(map(len, rows))))

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] : self.starts[row + 1]]

    @lazy
    def starts(self) -> np.ndarray:
        """Where each row begins, and where the last one ends: ``(rows + 1,)``."""
        starts = np.zeros(len(self.sizes) + 1, np.intp)
        self.sizes.cumsum(out=starts[1:])
        return starts

    @lazy
    def rows(self) -> np.ndarray:
        """The row of each value: ``(total,)``."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def take(self, rows: np.ndarray) -> "Ragged":
        sizes = self.sizes[rows]
        shifts = self.starts[rows] - (sizes.cumsum() - sizes)
        return Ragged(self.values[np.arange(sizes.sum()) + shifts.repeat(sizes)], sizes)

    def where(self, kept: np.ndarray) -> "Ragged":
        """Return the values that are flagged, in their rows."""
        indexes = kept.nonzero()[0]
        return Ragged(self.values[indexes], np.diff(indexes.searchsorted(self.starts)))


def distinct(values: np.ndarray) -> np.ndarray:
    """Return what ``np.unique`` does, which takes several times as long for a few hundred."""
    ordered, is_first = np.sort(values), np.ones(len(values), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


def are_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Return what ``np.isin`` does, where the second array is sorted."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return ordered.take(ordered.searchsorted(values), mode="clip") == values
