"""Comparing the terms of a whole list at once."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.features import IN_ENTITY, IN_TITLE, IS_NUMBER, MOST_COUNTED
from haystack_fbc.ranking.profile import Bag, Profile

_SUBLINEAR = 1 + np.log(np.arange(MOST_COUNTED + 1).clip(min=1))
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75


class _Table:
    """The terms of a query (row 0) and its candidates, as the cells of a sparse matrix."""

    def __init__(self, keys: Sequence[np.ndarray]) -> None:
        lengths = list(map(len, keys))
        self._height, self._in_query = len(keys), lengths[0]
        self.candidates = len(keys) - 1
        self._starts = np.cumsum([0, *lengths], dtype=np.int32)
        self._rows = np.repeat(np.arange(len(keys)), lengths)
        self._keys, self._columns, self._frequencies = _numbered(np.concatenate(keys))

    def rarity(self) -> np.ndarray:
        """IDF within this list: a word that every candidate has tells none of them apart."""
        return np.log((self._height + 1) / self._frequencies)[self._columns]

    def cosines(self, cells: np.ndarray) -> np.ndarray:
        shape = (self._height, len(self._frequencies))
        matrix = csr_array((self.unit(cells), self._columns.astype(np.int32), self._starts), shape=shape)
        return (matrix @ matrix.T).toarray()

    def query_cosines(self, cells: np.ndarray) -> np.ndarray:
        unit = self.unit(cells)
        return self._row_sums(unit * self._of_query(unit))[1:]

    def coverage(self, shares: np.ndarray) -> np.ndarray:
        """The part of one side's ``shares`` that occurs anywhere in the other, averaged over both directions."""
        return self._row_sums(self._of_query(shares) + shares * self._of_query(np.ones_like(shares)))[1:] / 2

    def in_query(self, shares: np.ndarray) -> np.ndarray:
        """The part of each candidate's ``shares`` that occurs anywhere in the query."""
        return self._row_sums(shares * self._of_query(np.ones_like(shares)))[1:]

    def of_query(self, shares: np.ndarray) -> np.ndarray:
        """The part of the query's ``shares`` that occurs anywhere in each candidate."""
        return self._row_sums(self._of_query(shares))[1:]

    def spread(self, cells: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Return the candidates' cells in full, with a row for each of the sorted ``keys``."""
        places = np.searchsorted(keys, self._keys).clip(max=len(keys) - 1)
        wanted = (keys[places] == self._keys)[self._columns]
        table = np.zeros((len(keys), self._height), np.float32)
        table[places[self._columns[wanted]], self._rows[wanted]] = cells[wanted]
        return table[:, 1:]

    def _of_query(self, cells: np.ndarray) -> np.ndarray:
        """Give each cell the value that the query has in its column."""
        own = slice(self._in_query)
        return np.bincount(self._columns[own], cells[own], len(self._frequencies))[self._columns]

    def _row_sums(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self._rows, cells, self._height).astype(float)

    def unit(self, cells: np.ndarray) -> np.ndarray:
        return cells / np.sqrt(self._row_sums(cells**2)).clip(min=1e-12)[self._rows]


class BagTable(_Table):
    def __init__(self, bags: Sequence[Bag]) -> None:
        super().__init__([each.keys for each in bags])
        self.weights = np.concatenate([each.weights for each in bags])


class RarityTable(_Table):
    """Each term weighs its IDF, however often a text has it."""

    def __init__(self, keys: Sequence[np.ndarray], idf: Idf) -> None:
        super().__init__(keys)
        self.weights = idf.weights_by_key(self._keys)[self._columns]


class TermTable(_Table):
    def __init__(self, profiles: Sequence[Profile], idf: Idf) -> None:
        super().__init__([each.terms.keys for each in profiles])
        self._entries = np.concatenate([each.terms.entries for each in profiles])
        self._idf = idf.weights_by_key(self._keys)[self._columns]
        self.weights = self._idf * _SUBLINEAR[self._entries & MOST_COUNTED]
        """TF-IDF, with sublinear counts."""

    @property
    def is_number(self) -> np.ndarray:
        return self._entries & IS_NUMBER > 0

    @property
    def title_share(self) -> np.ndarray:
        """How much of its title each term is. One rare name must not stand for words that say what happened."""
        return self._shares(self._idf, IN_TITLE)

    @property
    def title_weights(self) -> np.ndarray:
        return self._idf * (self._entries & IN_TITLE > 0)

    @property
    def saturated(self) -> np.ndarray:
        """BM25's weight for how often a text uses each term."""
        counts = self._entries & MOST_COUNTED
        lengths = self._row_sums(counts)
        damper = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / max(lengths[1:].mean(), 1))
        return counts * (_SATURATION + 1) / (counts + damper[self._rows])

    @property
    def weight_share(self) -> np.ndarray:
        return self.unit(self.weights) ** 2

    @property
    def entity_share(self) -> np.ndarray:
        return self._shares(self._idf**2, IN_ENTITY)

    def shared_rarity(self, is_counted: np.ndarray) -> np.ndarray:
        """For each candidate, the sum of the squared IDF of these terms that the query has too."""
        return self.in_query(self._idf**2 * is_counted)

    def _shares(self, weights: np.ndarray, flag: int) -> np.ndarray:
        mass = weights * (self._entries & flag > 0)
        return mass / self._row_sums(mass).clip(min=1e-12)[self._rows]


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As ``np.unique`` with its inverse and counts. Sorting each key with its place beside it is much quicker."""
    ordered = np.sort(keys.astype(np.uint64) << 32 | np.arange(len(keys), dtype=np.uint64))
    in_order = (ordered >> 32).astype(np.uint32)
    is_first = np.ones(len(keys), bool)
    is_first[1:] = in_order[1:] != in_order[:-1]
    columns = np.empty(len(keys), np.intp)
    columns[ordered.astype(np.uint32)] = np.cumsum(is_first) - 1
    return in_order[is_first], columns, np.bincount(columns)
