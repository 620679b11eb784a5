"""A query with its candidates, and the tables about them that several signals read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.inputs import Segments
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.duplicates import Duplicates
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.support.caching import lazy
from haystack_fbc.text.cleaning import prose

Embed = Callable[[Sequence[Segments]], np.ndarray]

MIN_LIST = 8
"""With fewer candidates, the list says too little to judge one of them by the rest."""

_HEADLINE_TERMS, _HEADLINES_A_TEXT = 24, 4
_MOST_NEIGHBOUR_COSINE = 0.8
_ONE_LANGUAGE_COSINE = 0.3
_EMBEDDED_SENTENCES = 12
# About how a citation's score weighs the two.
_MEANING_IN_A_FIT = 15
_MEANING_WEIGHT, _USUAL_MEANING = 0.4, 0.4
# In an average with its neighbours, whose weights add up to one.
_OWN_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class Comparison:
    """The query is row 0 of ``batch``, and its ``m = n - 1`` candidates follow. Candidate ``i`` is row ``i + 1``."""

    batch: Batch
    terms: TermTable
    """Of the same texts as ``batch``. Training gives one table to several batches that differ in dates or vectors."""
    allows_list: bool = True
    """Whether a candidate may be judged by the others too."""
    stretch: float = 1
    """All distances between vectors are multiplied by this."""
    draft: Batch | None = None
    """If the query is a passage, the other parts of its draft, with the title and abstract first."""
    paragraph: np.ndarray | None = None
    """If the query is a sentence of a draft, the vector of the paragraph that holds it."""
    embed: Embed | None = None
    """The tower that made the vectors, if it is at hand."""
    all_foreign: bool = False
    """Take every candidate to be in another language, as training sometimes does."""

    @lazy
    def size(self) -> int:
        """``m``"""
        return len(self.batch) - 1

    @lazy
    def is_list(self) -> bool:
        return self.allows_list and self.size >= MIN_LIST

    @lazy
    def is_headline(self) -> bool:
        """Whether the query is as short as a headline, and its list is of far longer texts."""
        own, others = self.batch.keys.sizes[0], self.batch.keys.sizes[1:]
        return bool(self.is_list and own <= _HEADLINE_TERMS and np.median(others) >= _HEADLINES_A_TEXT * own)

    def pairs(self, query: int, others: Sequence[int] | np.ndarray) -> "Comparison":
        """Compare one row of the batch with some others, each on its own."""
        batch = self.batch.take([query, *others])
        return Comparison(batch, TermTable(batch, self.terms.idf), allows_list=False, stretch=self.stretch)

    @lazy
    def duplicates(self) -> Duplicates:
        return Duplicates(self.terms)

    @lazy
    def vector_cosine(self) -> np.ndarray:
        """``(n, n)``. NaN where one has no vector."""
        return self._cosines(self._vectors, self._vectors)

    @lazy
    def query_vector_cosine(self) -> np.ndarray:
        """``(m,)``"""
        return self._cosines(self._vectors[:1], self._vectors[1:])[0]

    @lazy
    def sentence_vector_cosine(self) -> np.ndarray:
        """The cosine of the query's title and each of its first sentences with each candidate: ``(texts, m)``.

        Where they cannot be embedded, the whole query is one sentence.
        """
        texts = [text for text in (prose(self.batch.title(0)), *self._first_sentences) if text]
        if len(texts) < 2 or not self.embed or np.isnan(self.query_vector_cosine).all():
            return self.query_vector_cosine[None]
        vectors = self.embed([Segments("", "", text) for text in texts])
        return np.einsum("ik,jk->ij", vectors, self._vectors[1:]).astype(float)

    def best_sentences(self, *, by_meaning: bool) -> np.ndarray:
        """Return, for each candidate, the index of the query's sentence that suits it best: ``(m,)``."""
        if len(fits := self.terms.sentence_fits[:-1].copy()) < 2:
            return np.zeros(self.size, int)
        if by_meaning and len(self.sentence_vector_cosine) > 1:
            embedded = np.flatnonzero(list(map(bool, self._first_sentences)))
            cosines = np.nan_to_num(self.sentence_vector_cosine[-len(embedded) :])
            fits[embedded] += _MEANING_IN_A_FIT * (cosines - cosines.min(0))
        return fits.argmax(0)

    @lazy
    def paragraph_vector_cosine(self) -> np.ndarray:
        """``(m,)``. NaN if the query is in no paragraph."""
        vectors = stacked([self.paragraph, *self.batch.vectors[1:]])
        return self._cosines(vectors[:1], vectors[1:])[0]

    @lazy
    def draft_vector_cosine(self) -> np.ndarray:
        """``(parts of the draft, n)``"""
        assert self.draft
        vectors = stacked([*self.draft.vectors, *self.batch.vectors])
        return self._cosines(vectors[: len(self.draft)], vectors[len(self.draft) :])

    @lazy
    def whole_work(self) -> TermTable:
        """``terms``, with the draft's title and abstract in place of a query that is only a passage of it."""
        if not self.draft:
            return self.terms
        return TermTable(self.draft.take([0]) + self.batch.take(range(1, len(self.batch))), self.terms.idf)

    @lazy
    def is_foreign(self) -> np.ndarray:
        """Whether each candidate is in another language than the query: ``(m,)``. Many shared words overrule that."""
        languages = self.batch.headers["language"]
        differs = (languages[1:] != languages[0]) & (languages[1:] != b"") & bool(languages[0])
        return (differs & (self.terms.query_cosine < _ONE_LANGUAGE_COSINE)) | self.all_foreign

    @lazy
    def are_neighbours(self) -> np.ndarray:
        """Which candidates say something of each other's surroundings: ``(m, m)``. Nearly equal words say nothing."""
        return (self.terms.tfidf_cosine[1:, 1:] < _MOST_NEIGHBOUR_COSINE) & ~np.eye(self.size, dtype=bool)

    @lazy
    def blended_similarity(self) -> np.ndarray:
        """How alike each two are, by words and meaning: ``(n, n)``. Each has zero with itself."""
        meaning = np.where(np.isnan(self.vector_cosine), _USUAL_MEANING, self.vector_cosine)
        similarity = self.terms.tfidf_cosine + _MEANING_WEIGHT * meaning.clip(min=0)
        np.fill_diagonal(similarity, 0)
        return similarity

    def smoothed_cosines(self, cosines: np.ndarray, neighbours: int) -> np.ndarray:
        """Return each candidate's cosine with the query, after each is averaged with its nearest ``neighbours``.

        Shapes: ``(n, n)`` to ``(m,)``.
        """
        similarity = self.blended_similarity
        weights = similarity * (similarity >= self._sorted_similarity[:, -neighbours, None])
        weights /= weights.sum(1, keepdims=True).clip(min=1e-9)
        np.fill_diagonal(weights, _OWN_WEIGHT)
        rows, columns = (weights > 0).nonzero()
        starts = rows.searchsorted(np.arange(len(weights) + 1))
        mixed = csr_array((weights[rows, columns], columns, starts), shape=weights.shape) @ cosines
        lengths = np.sqrt(np.einsum("ij,ij->i", mixed, weights).clip(min=1e-12))
        return np.einsum("ij,j->i", mixed[1:], weights[0]) / lengths[1:] / lengths[0]

    @lazy
    def days_apart(self) -> np.ndarray:
        """``(m,)``. NaN where one has no day."""
        return np.abs(self.batch.days[1:] - self.batch.days[0])

    @lazy
    def closeness(self) -> np.ndarray:
        """How near each candidate is to the query, by words and, if all have vectors, by meaning: ``(m,)``."""
        meaning = self.query_vector_cosine
        return self.terms.query_cosine + (0 if np.isnan(meaning).any() else meaning)

    @lazy
    def voters(self) -> np.ndarray:
        """The candidates whose references count."""
        if not any(self.batch.references[1:]):
            return np.zeros(0, np.intp)
        return (Duplicates(self.whole_work) if self.draft else self.duplicates).voters()

    @lazy
    def is_cited(self) -> np.ndarray:
        """Whether each candidate is cited by each voter: ``(m, voters)``."""
        index_of = dict(zip(self.batch.ids[1:], range(self.size), strict=True))
        references = self.batch.references[1:]
        links = [
            (index_of[id_], column)
            for column, voter in enumerate(self.voters.tolist())
            for id_ in references[voter]
            if id_ in index_of
        ]
        table = np.zeros((self.size, len(self.voters)), bool)
        table[*np.array(links, np.intp).reshape(-1, 2).T] = True
        return table

    @lazy
    def _vectors(self) -> np.ndarray:
        return stacked(self.batch.vectors)

    @lazy
    def _sorted_similarity(self) -> np.ndarray:
        return np.sort(self.blended_similarity)

    @lazy
    def _first_sentences(self) -> list[str]:
        count = min(_EMBEDDED_SENTENCES, self.batch.sentences.sizes[0])
        return [self.batch.sentence_text(0, index) for index in range(count)]

    def _cosines(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        # Not a matrix product: BLAS would wake threads that then spin against the networks' own.
        return 1 - self.stretch * (1 - np.vecdot(rows[:, None], columns).astype(float))


def stacked(vectors: Sequence[np.ndarray | None]) -> np.ndarray:
    """Return ``(vectors, width)``, with NaN for those that are missing."""
    unknown = np.full(next((len(vector) for vector in vectors if vector is not None), 1), np.nan, np.float32)
    return np.array([unknown if vector is None else vector for vector in vectors], np.float32)
