"""A query with its candidates, and the tables about them that several signals read."""

from collections.abc import Sequence

import numpy as np

from haystack_fbc.lazy import lazy
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.term_table import TermTable

MIN_LIST = 8
"""With fewer candidates, the list says too little to judge one of them by the rest."""
COPY_SIMILARITY = 0.8


class Comparison:
    """In each square table, the query is the first row and column."""

    def __init__(self, query: Item, candidates: Sequence[Item], idf: IdfTable) -> None:
        self.query = query
        self.candidates = candidates
        self.items = [query, *candidates]
        self.idf = idf
        self.is_list = len(candidates) >= MIN_LIST

    @lazy
    def terms(self) -> TermTable:
        return TermTable([item.profile for item in self.items], self.idf)

    @lazy
    def words(self) -> np.ndarray:
        """The cosines of their TF-IDF."""
        return self.terms.cosines(self.terms.weights)

    @lazy
    def meaning(self) -> np.ndarray:
        """The cosines of their vectors. NaN where one has none."""
        unknown = np.full(max((len(item.vector) for item in self.items if item.vector is not None), default=1), np.nan)
        vectors = np.array([unknown if item.vector is None else item.vector for item in self.items], np.float32)
        # Not a matrix product: BLAS would wake threads that then spin against the networks' own.
        return np.einsum("ik,jk->ij", vectors, vectors).astype(float)

    @lazy
    def distinct(self) -> np.ndarray:
        """Which pairs of candidates are two different texts. A candidate's copies say nothing of its surroundings."""
        return (self.words[1:, 1:] < COPY_SIMILARITY) & ~np.eye(len(self.candidates), dtype=bool)

    @lazy
    def days_apart(self) -> np.ndarray:
        days = np.array([item.day for item in self.items], float)
        return np.abs(days[1:] - days[0])

    @lazy
    def years(self) -> np.ndarray:
        return np.array([item.year for item in self.candidates], float)

    @lazy
    def closeness(self) -> np.ndarray:
        """How near each candidate is to the query, by words and, if all have vectors, by meaning."""
        return self.words[0, 1:] + (0 if np.isnan(self.meaning[0, 1:]).any() else self.meaning[0, 1:])

    @lazy
    def voters(self) -> list[int]:
        """The places of the candidates whose references count. Another version of the query would hand it its own."""
        own = self.query.profile.work
        return [at for at, item in enumerate(self.candidates) if item.references and not own.is_same(item.profile.work)]

    @lazy
    def is_cited(self) -> np.ndarray:
        """Whether each candidate (a row) is cited by each voter (a column)."""
        places = {item.id: at for at, item in enumerate(self.candidates)}
        table = np.zeros((len(self.candidates), len(self.voters)), bool)
        for column, voter in enumerate(self.voters):
            table[[places[id_] for id_ in self.candidates[voter].references if id_ in places], column] = True
        return table
