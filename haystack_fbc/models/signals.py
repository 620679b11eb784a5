"""Cheap measures of how well each candidate goes with a query. None needs a store."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.profile import Item

Values = dict[str, np.ndarray]
"""For each signal, a value for each candidate. NaN where the signal cannot be known."""

SIGNALS = (
    *("words", "title", "entities", "numbers", "meaning", "date_gap", "same_days"),
    *("rare_words", "crowding", "rival_words", "rival_meaning"),
)
MIN_LIST = 8
"""With fewer candidates, the list says too little to judge one of them by the rest."""
COPY_SIMILARITY = 0.8

_NEIGHBOURS = 10
_LONGEST_GAP_DAYS = 365
_NEWS_CYCLE_DAYS = 3


def compute_signals(query: Item, candidates: Sequence[Item]) -> Values:
    table = _TermTable([query, *candidates])
    words = table.cosines(table.weights)
    meaning = _vector_cosines([query, *candidates])
    days = np.array([item.day for item in (query, *candidates)], float)
    gaps = np.abs(days[1:] - days[0])
    values = {name: np.full(len(candidates), np.nan) for name in SIGNALS} | {
        "words": np.sqrt(words[0, 1:]),
        "title": table.coverage(table.title_share),
        "entities": table.coverage(table.entity_share),
        "numbers": table.query_cosines(table.weights * table.is_number),
        "meaning": meaning[0, 1:],
        "date_gap": np.log1p(np.minimum(gaps, _LONGEST_GAP_DAYS)),
        "same_days": np.exp(-gaps / _NEWS_CYCLE_DAYS),
    }
    if len(candidates) >= MIN_LIST:
        # A candidate's own copies say nothing about its surroundings.
        distinct = (words[1:, 1:] < COPY_SIMILARITY) & ~np.eye(len(candidates), dtype=bool)
        values |= {
            "rare_words": np.sqrt(table.query_cosines(table.weights * table.rarity())),
            "crowding": np.sort(words[1:, 1:] * distinct)[:, -min(_NEIGHBOURS, len(candidates) - 1) :].mean(1),
            "rival_words": _rivalry(words, distinct),
            "rival_meaning": np.where(np.isnan(meaning[0, 1:]), np.nan, _rivalry(np.nan_to_num(meaning), distinct)),
        }
    return values


def _rivalry(cosines: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """By how much a candidate and another are closer to each other than either is to the query."""
    to_query = cosines[0, 1:]
    return ((cosines[1:, 1:] - np.maximum.outer(to_query, to_query)) * distinct).max(1, initial=0)


def _vector_cosines(items: Sequence[Item]) -> np.ndarray:
    width = max((len(item.vector) for item in items if item.vector is not None), default=1)
    vectors = np.array([np.full(width, np.nan) if item.vector is None else item.vector for item in items], float)
    # Not a matrix product: BLAS would wake threads that then spin against the networks' own.
    return np.einsum("ik,jk->ij", vectors, vectors)


class _TermTable:
    """The terms of a query (row 0) and its candidates, as the cells of a sparse matrix."""

    def __init__(self, items: Sequence[Item]) -> None:
        arrays = [item.profile.arrays for item in items]
        self._height = len(items)
        self._rows = np.repeat(np.arange(len(items)), [len(each.keys) for each in arrays])
        keys = np.concatenate([each.keys for each in arrays])
        _, self._columns, self._frequencies = np.unique(keys, return_inverse=True, return_counts=True)
        self.weights = np.concatenate([each.weights for each in arrays])
        self.is_number = np.concatenate([each.is_number for each in arrays])
        self.title_share = np.concatenate([each.title_share for each in arrays])
        self.entity_share = np.concatenate([each.entity_share for each in arrays])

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

    def _of_query(self, cells: np.ndarray) -> np.ndarray:
        """Give each cell the value that the query has in its column."""
        return np.bincount(self._columns, cells * (self._rows == 0), len(self._frequencies))[self._columns]

    def _row_sums(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self._rows, cells, self._height).astype(float)

    def _unit(self, cells: np.ndarray) -> np.ndarray:
        return cells / np.sqrt(self._row_sums(cells**2)).clip(min=1e-12)[self._rows]
