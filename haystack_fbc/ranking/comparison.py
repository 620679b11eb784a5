"""A query with its candidates, and the tables about them that several signals read."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import Idf
from haystack_fbc.models.inputs import Segments
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.sentence_fits import sentence_fits, shared_pairs
from haystack_fbc.ranking.term_table import RarityTable, TermTable
from haystack_fbc.support.lazy import lazy

Embed = Callable[[Sequence[Segments]], np.ndarray]

MIN_LIST = 8
"""With fewer candidates, the list says too little to judge one of them by the rest."""
COPY_SIMILARITY = 0.8

_OF_THE_TEXTS = ("terms", "words", "lead_terms", "leads", "sentence_fits", "shared_pairs", "is_foreign", "distinct")
_ONE_LANGUAGE = 0.3
_EMBEDDED_SENTENCES = 12
# About how a citation's score weighs the two.
_MEANING_IN_A_FIT = 15
_MEANING_WEIGHT, _USUAL_MEANING = 0.4, 0.4
# In an average with its neighbours, whose weights add up to one.
_OWN_WEIGHT = 0.5


class Comparison:
    """In each square table, the query is the first row and column."""

    def __init__(
        self,
        query: Item,
        candidates: Sequence[Item],
        idf: Idf,
        *,
        as_list: bool = True,
        draft: Sequence[Item] = (),
        paragraph: Item | None = None,
        embed: Embed | None = None,
    ) -> None:
        """
        :param as_list: Whether a candidate may be judged by the others too.
        :param draft: If the query is a passage, the other parts of its draft, with the title and abstract first.
        :param paragraph: If the query is a sentence of a draft, the paragraph that holds it.
        :param embed: The tower that made the items' vectors, if it is at hand.
        """
        self.draft, self.paragraph, self._embed = draft, paragraph, embed
        self.query = query
        self.candidates = candidates
        self.items = [query, *candidates]
        self.idf = idf
        self.is_list = as_list and len(candidates) >= MIN_LIST

    def with_items(self, query: Item, candidates: Sequence[Item]) -> "Comparison":
        """Return the comparison of the same texts, with other dates, vectors or references."""
        other = Comparison(query, candidates, self.idf, as_list=self.is_list, embed=self._embed)
        other.draft, other.paragraph = self.draft, self.paragraph
        vars(other).update({name: table for name, table in vars(self).items() if name in _OF_THE_TEXTS})
        return other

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
        vectors = _vectors(self.items)
        return _cosines(vectors, vectors, self.query.stretch)

    @lazy
    def sentence_meaning(self) -> np.ndarray:
        """The cosine of each of the query's first sentences (a row) with each candidate.

        Where they cannot be embedded, the whole query is one sentence.
        """
        texts = [text for text in (self.query.profile.segments.title, *self._first_sentences.values()) if text]
        if len(texts) < 2 or not self._embed or np.isnan(self.meaning[0, 1:]).all():
            return self.meaning[:1, 1:]
        return _cosines(self._embed([Segments("", "", text) for text in texts]), _vectors(self.candidates), 1)

    @lazy
    def _first_sentences(self) -> dict[int, str]:
        found = enumerate(map(self.query.profile.sentence, range(_EMBEDDED_SENTENCES)))
        return {place: each.text for place, each in found if each and each.text}

    def chosen_sentences(self, *, by_meaning: bool) -> np.ndarray:
        """Return, for each candidate, the place of the query's sentence that suits it best."""
        if len(fits := self.sentence_fits[:-1].copy()) < 2:
            return np.zeros(len(self.candidates), int)
        if by_meaning and len(self.sentence_meaning) > 1:
            places = list(self._first_sentences)
            cosines = np.nan_to_num(self.sentence_meaning[-len(places) :])
            fits[places] += _MEANING_IN_A_FIT * (cosines - cosines.min(0))
        return fits.argmax(0)

    @lazy
    def paragraph_meaning(self) -> np.ndarray:
        """The cosine of each candidate's vector with that of the query's paragraph. NaN if there is none."""
        if not self.paragraph:
            return np.full(len(self.candidates), np.nan)
        vectors = _vectors([self.paragraph, *self.candidates])
        return _cosines(vectors[:1], vectors[1:], self.query.stretch)[0]

    @lazy
    def is_foreign(self) -> np.ndarray:
        """Whether each candidate is in another language than the query. Many shared words overrule the detector."""
        own = self.query.profile.language
        differs = np.array([bool(own) and item.profile.language not in (own, None) for item in self.candidates], bool)
        return differs & (self.words[0, 1:] < _ONE_LANGUAGE) if differs.any() else differs

    @lazy
    def distinct(self) -> np.ndarray:
        """Which pairs of candidates are two different texts. A candidate's copies say nothing of its surroundings."""
        return (self.words[1:, 1:] < COPY_SIMILARITY) & ~np.eye(len(self.candidates), dtype=bool)

    @lazy
    def lead_terms(self) -> RarityTable:
        """The terms in their titles and key sentences."""
        return RarityTable([item.profile.lead_keys for item in self.items], self.idf)

    @lazy
    def leads(self) -> np.ndarray:
        return self.lead_terms.cosines(self.lead_terms.weights)

    @lazy
    def sentence_fits(self) -> np.ndarray:
        """How well each candidate (a column) fits each of the query's sentences (a row). The title is the last."""
        return sentence_fits(self.query.profile, self.terms, self.lead_terms, self.idf)

    @lazy
    def shared_pairs(self) -> np.ndarray:
        """For each candidate, the pairs of adjacent terms that the query has too. Those who have one share it."""
        return shared_pairs(self.query.profile, [item.profile for item in self.candidates])

    @lazy
    def likeness(self) -> np.ndarray:
        """How alike each two are, by words and meaning. Each has zero with itself."""
        likeness = self.words + _MEANING_WEIGHT * np.nan_to_num(self.meaning, nan=_USUAL_MEANING).clip(min=0)
        np.fill_diagonal(likeness, 0)
        return likeness

    def circle_cosines(self, cosines: np.ndarray, neighbours: int) -> np.ndarray:
        """Return each candidate's cosine with the query, after each is averaged with its nearest ``neighbours``."""
        least = self._ordered_likeness[:, -neighbours, None]
        weights = self.likeness * (self.likeness >= least)
        weights /= weights.sum(1, keepdims=True).clip(min=1e-9)
        np.fill_diagonal(weights, _OWN_WEIGHT)
        mixed = csr_array(weights) @ cosines
        lengths = np.sqrt(np.einsum("ij,ij->i", mixed, weights).clip(min=1e-12))
        return np.einsum("ij,j->i", mixed[1:], weights[0]) / lengths[1:] / lengths[0]

    @lazy
    def _ordered_likeness(self) -> np.ndarray:
        return np.sort(self.likeness)

    @lazy
    def days(self) -> np.ndarray:
        return np.array([item.day for item in self.items], float)

    @lazy
    def days_apart(self) -> np.ndarray:
        return np.abs(self.days[1:] - self.days[0])

    @lazy
    def years(self) -> np.ndarray:
        return np.array([item.year for item in self.candidates], float)

    @lazy
    def closeness(self) -> np.ndarray:
        """How near each candidate is to the query, by words and, if all have vectors, by meaning."""
        return self.words[0, 1:] + (0 if np.isnan(self.meaning[0, 1:]).any() else self.meaning[0, 1:])

    @lazy
    def opening_words(self) -> np.ndarray:
        """The cosine of each candidate's TF-IDF with that of the draft's title and abstract."""
        table = TermTable([item.profile for item in (self.draft[0], *self.candidates)], self.idf)
        return table.query_cosines(table.weights)

    @lazy
    def draft_meaning(self) -> np.ndarray:
        """The cosine of the vector of each part of the draft (a row) with the query's and each candidate's."""
        vectors = _vectors([*self.draft, *self.items])
        return _cosines(vectors[: len(self.draft)], vectors[len(self.draft) :], self.query.stretch)

    @lazy
    def voters(self) -> list[int]:
        """The places of the candidates whose references count. Another version of the query would hand it its own."""
        own = (self.draft[0] if self.draft else self.query).profile.work
        return [at for at, item in enumerate(self.candidates) if item.references and not own.is_same(item.profile.work)]

    @lazy
    def is_cited(self) -> np.ndarray:
        """Whether each candidate (a row) is cited by each voter (a column)."""
        places = {item.id: at for at, item in enumerate(self.candidates)}
        table = np.zeros((len(self.candidates), len(self.voters)), bool)
        for column, voter in enumerate(self.voters):
            table[[places[id_] for id_ in self.candidates[voter].references if id_ in places], column] = True
        return table


def _vectors(items: Sequence[Item]) -> np.ndarray:
    unknown = np.full(max((len(item.vector) for item in items if item.vector is not None), default=1), np.nan)
    return np.array([unknown if item.vector is None else item.vector for item in items], np.float32)


def _cosines(rows: np.ndarray, columns: np.ndarray, stretch: float) -> np.ndarray:
    # Not a matrix product: BLAS would wake threads that then spin against the networks' own.
    return 1 - stretch * (1 - np.einsum("ik,jk->ij", rows, columns).astype(float))
