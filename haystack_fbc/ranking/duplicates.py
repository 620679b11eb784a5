"""Near-duplicates: the one definition of a copy, and of two texts that only fill in the same template."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haystack_fbc.ranking.features import IN_ENTITY, IS_NUMBER, trigrams
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.support.arrays import are_among

_COPY_COSINE, _COPY_TRIGRAMS = 0.4, 0.7
_TEMPLATE_COSINE, _TEMPLATE_TRIGRAMS = 0.15, 0.45
_OTHER_FACTS, _FILLED_IN_FACTS, _AS_LONG = 0.25, 0.15, 2
# A sentence or two may well be quoted in full by an article of its own.
_LEAST_TRIGRAMS = 25


class _Facts(NamedTuple):
    terms: set[int]
    facts: set[int]
    """Its numbers and the terms of its names."""
    numbers: set[int]


class Duplicates:
    """Compares the wording of a batch's rows. Only the rows whose TF-IDF is close are looked at."""

    def __init__(self, table: TermTable) -> None:
        self._table, self._batch = table, table.batch
        self._known_trigrams: dict[int, np.ndarray] = {}
        self._known_facts: dict[int, _Facts] = {}

    def are_copies(self, first: int, second: int) -> bool:
        """Whether most of the shorter text's trigrams are in the longer, since outlets cut a wire story to fit."""
        return self._is_reused(first, second, _COPY_COSINE, _COPY_TRIGRAMS) and not self._differ_in_facts(first, second)

    def share_a_template(self, first: int, second: int) -> bool:
        """Whether two texts put other figures and names into the same words, as two draws of a lottery do."""
        is_reused = self._is_reused(first, second, _TEMPLATE_COSINE, _TEMPLATE_TRIGRAMS)
        return is_reused and self._differ_in_facts(first, second)

    def copies_of_query(self, among: np.ndarray | bool = True) -> np.ndarray:
        """Flag the candidates that are copies of the query: ``(n - 1,)``."""
        are_copies = (self._table.query_cosine >= _COPY_COSINE) & among
        are_copies[are_copies] = [self.are_copies(0, index + 1) for index in are_copies.nonzero()[0].tolist()]
        return are_copies

    def voters(self) -> np.ndarray:
        """Return the candidates whose references count.

        A copy of the query would hand it its own, and so would a work with its title, such as its preprint.
        """
        titles, keys = self._batch.titles, self._batch.keys.values
        votes = np.array(list(map(bool, self._batch.references[1:])), bool)
        for index in np.flatnonzero(votes & (titles.sizes[1:] == titles.sizes[0]) & (titles.sizes[0] > 0)).tolist():
            votes[index] = keys[titles[index + 1]].tobytes() != keys[titles[0]].tobytes()
        return np.flatnonzero(votes & ~self.copies_of_query(votes))

    def originals(self, rows: Sequence[int]) -> list[int | None]:
        """Return, for each of the rows, the index among them of the first that it is a copy of."""
        originals: list[int | None] = [None] * len(rows)
        are_close = np.tril(self._table.tfidf_cosine[np.ix_(rows, rows)] >= _COPY_COSINE, -1)
        for later, earlier in np.argwhere(are_close).tolist():
            if originals[later] is None and self.are_copies(rows[earlier], rows[later]):
                originals[later] = earlier if originals[earlier] is None else originals[earlier]
        return originals

    def _is_reused(self, first: int, second: int, least_cosine: float, least_share: float) -> bool:
        table = self._table
        if (table.tfidf_cosine[first, second] if first else table.query_cosine[second - 1]) < least_cosine:
            return False
        shorter, longer = sorted([self._trigrams(first), self._trigrams(second)], key=len)
        shared = np.count_nonzero(are_among(shorter, longer))
        return int(shared) >= least_share * len(shorter if len(shorter) >= _LEAST_TRIGRAMS else longer)

    def _differ_in_facts(self, first: int, second: int) -> bool:
        """A story that was cut or added to has facts of its own on one side only, and a corrected one has few."""
        is_as_long = abs(len(self._trigrams(first)) - len(self._trigrams(second))) <= _AS_LONG

        def has_own_facts(one: _Facts, other: _Facts) -> bool:
            own_facts = len(one.facts - other.terms)
            if one.numbers - other.terms and own_facts > _OTHER_FACTS * len(one.facts):
                return True
            # A template has facts of its own, which outnumber those that are filled in. But then little else differs.
            least = max(1, len(one.terms - other.terms) / 2, _FILLED_IN_FACTS * len(one.facts))
            return is_as_long and own_facts >= least

        one, other = self._facts(first), self._facts(second)
        return has_own_facts(one, other) and has_own_facts(other, one)

    def _trigrams(self, row: int) -> np.ndarray:
        if row not in self._known_trigrams:
            batch, keys = self._batch, self._batch.keys.values
            self._known_trigrams[row] = trigrams(keys[batch.running[row]], keys[batch.titles[row]])
        return self._known_trigrams[row]

    def _facts(self, row: int) -> _Facts:
        if row not in self._known_facts:
            cells = self._batch.cells(row)
            keys, flags = self._batch.keys[row], self._batch.flags[cells]
            chosen = self._batch.counts[cells] > 0, flags & (IS_NUMBER | IN_ENTITY) > 0, flags & IS_NUMBER > 0
            self._known_facts[row] = _Facts(*(set(keys[mask].tolist()) for mask in chosen))
        return self._known_facts[row]
