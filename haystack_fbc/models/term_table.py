"""Comparing the terms of a whole list at once."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.profile import Bag, Profile


class BagTable:
    """The bags of a query (row 0) and its candidates, as the cells of a sparse matrix."""

    def __init__(self, bags: Sequence[Bag]) -> None:
        self._height = len(bags)
        self._rows = np.repeat(np.arange(len(bags)), [len(each.keys) for each in bags])
        keys = np.concatenate([each.keys for each in bags])
        _, self._columns, self._frequencies = np.unique(keys, return_inverse=True, return_counts=True)
        self.weights = np.concatenate([each.weights for each in bags])

    def rarity(self) -> np.ndarray:
        """IDF within this list: a word that every candidate has tells none of them apart."""
        return np.log((self._height + 1) / self._frequencies)[self._columns]

    def cosines(self, cells: np.ndarray) -> np.ndarray:
        shape = (self._height, len(self._frequencies))
        matrix = csr_array((self._unit(cells), (self._rows, self._columns)), shape=shape)
        return (matrix @ matrix.T).toarray()

    def query_cosines(self, cells: np.ndarray) -> np.ndarray:
        unit = self._unit(cells)
        return self._row_sums(unit * self._of_query(unit))[1:]

    def coverage(self, shares: np.ndarray) -> np.ndarray:
        """The part of one side's ``shares`` that occurs anywhere in the other, averaged over both directions."""
        return self._row_sums(self._of_query(shares) + shares * self._of_query(np.ones_like(shares)))[1:] / 2

    def in_query(self, shares: np.ndarray) -> np.ndarray:
        """The part of each candidate's ``shares`` that occurs anywhere in the query."""
        return self._row_sums(shares * self._of_query(np.ones_like(shares)))[1:]

    def _of_query(self, cells: np.ndarray) -> np.ndarray:
        """Give each cell the value that the query has in its column."""
        return np.bincount(self._columns, cells * (self._rows == 0), len(self._frequencies))[self._columns]

    def _row_sums(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self._rows, cells, self._height).astype(float)

    def _unit(self, cells: np.ndarray) -> np.ndarray:
        return cells / np.sqrt(self._row_sums(cells**2)).clip(min=1e-12)[self._rows]


class TermTable(BagTable):
    def __init__(self, profiles: Sequence[Profile]) -> None:
        arrays = [profile.arrays for profile in profiles]
        super().__init__([Bag(each.keys, each.weights) for each in arrays])
        self.is_number = np.concatenate([each.is_number for each in arrays])
        self.title_share = np.concatenate([each.title_share for each in arrays])
        self.entity_share = np.concatenate([each.entity_share for each in arrays])
