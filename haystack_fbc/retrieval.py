"""The steps of the first stage, each of which takes one query's list of rows further."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import date
from itertools import islice, product

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.boilerplate import find_boilerplate, without_boilerplate
from haystack_fbc.ranking.duplicates import Duplicates
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.stores.filters import Filters, all_of
from haystack_fbc.stores.interface import SearchQuery
from haystack_fbc.stores.overrides import links_with
from haystack_fbc.stores.view import IndexView
from haystack_fbc.support.arrays import distinct
from haystack_fbc.text.authors import author_mentions

Scores = dict[Hashable, float]
"""Rows with their scores from 0 to 1, best first."""

VOTERS = 40
"""The references of this many of the nearest documents add candidates."""

_QUERY_TERMS = 48
# OpenSearch takes 1,024 terms in a query.
_MOST_SENTENCES, _TERMS_A_SENTENCE = 80, 8
_RANK_OFFSET = 10
# What each list weighs beside the one that it joins.
_VECTOR_WEIGHT, _SENTENCE_WEIGHT, _NEARBY_WEIGHT, _VOTE_WEIGHT = 0.5, 0.7, 0.5, 0.7
_NEARBY_DAYS = 30
# The edges of a story's periods on each side of the query, in days from it.
_PERIOD_EDGES, _FROM_A_PERIOD = (3, 14, 45, 120), 10
_CROWDED_DAYS, _CROWDED_SHARE = 30, 0.4
_MOST_NAMES, _FROM_AN_AUTHOR = 4, 10


class CandidateSearch:
    """One query's search. It begins with the best rows for the whole text, by words and by meaning."""

    def __init__(
        self, index: IndexView, query: Batch, idf: Idf, filters: Filters, depth: int, *, by_sentence: bool = False
    ) -> None:
        """:param query: One row, which has its features."""
        self._index, self._query, self._idf, self._filters, self._depth = index, query, idf, filters, depth
        self._search = index.search(_search_query(query, idf, by_sentence=by_sentence), filters)
        self._own_row = index.rows_of(query.ids).get(query.ids[0]) if query.ids[0] else None
        self._fetched = query.take([])
        self.scores = self._hybrid(depth)

    def batch(self, count: int | None = None) -> Batch:
        """Return the best rows so far. A server may have lost one since it was found."""
        return self._batch_of(list(islice(self.scores, count)))

    def add_sentence_matches(self) -> None:
        """Add what a writer would link to: the matches for one of the query's sentences, and those of its weeks."""
        if matches := self._search.by_sentence(self._depth + 1):
            self.scores = _fused(self.scores, self._others(matches), _SENTENCE_WEIGHT, self._depth)
        if day := self._query.day(0):
            nearby = self._hybrid(self._depth, self._between(day - _NEARBY_DAYS, day + _NEARBY_DAYS + 1))
            self.scores = _fused(self.scores, nearby, _NEARBY_WEIGHT, self._depth)

    def collapse_copies(self) -> None:
        """If most of a full list repeats a few texts, keep its better half, and fill the rest with other texts."""
        candidates = self.batch()
        keys = _copy_keys(candidates)
        if len(candidates) < self._depth or 2 * len(set(keys)) >= len(candidates):
            return
        kept = {row: self.scores[row] for row in candidates.rows[: self._depth // 2]}
        seen, lowest = set(keys[: len(kept)]), min(kept.values(), default=0)
        others = self._batch_of(list(self._hybrid(self._depth, one_of_each_text=True)))
        for row, key in zip([*candidates.rows, *others.rows], [*keys, *_copy_keys(others)], strict=True):
            if len(kept) < self._depth and key not in seen:
                seen.add(key)
                kept[row] = lowest = min(self.scores.get(row, lowest), lowest)
        spare = [row for row in candidates.rows if row not in kept][: self._depth - len(kept)]
        self.scores = kept | dict.fromkeys(spare, lowest)

    def add_other_periods(self) -> None:
        """Replace the worst rows with the best of each period that the list has too few from.

        A big story's latest weeks fill any list, so its start is reached only by searching the earlier periods apart.
        """
        days, own_day, count = self.batch().days, self._query.day(0), len(self.scores)
        if (
            len(days) < self._depth
            or not own_day
            or (abs(days - own_day) <= _CROWDED_DAYS).sum() < _CROWDED_SHARE * count
        ):
            return
        lowest = min(self.scores.values())
        wanted: Scores = {}
        for first, end in _periods(own_day):
            if ((first <= days) & (days < end)).sum() < _FROM_A_PERIOD:
                of_period = self._hybrid(_FROM_A_PERIOD, self._between(first, end))
                wanted |= {row: self.scores.get(row, lowest) for row in of_period}
        kept = [row for row in self.scores if row not in wanted][: max(count - len(wanted), count // 2)]
        self.scores = _best_first({row: self.scores[row] for row in kept} | wanted)

    def citing(self) -> Batch:
        """Return those of the rows that have references."""
        candidates = self.batch()
        return candidates.take([row for row, references in enumerate(candidates.references) if references])

    def add_most_cited(self, work_and_citing: Batch) -> None:
        """Add what the nearest documents cite most.

        :param work_and_citing: The query, or the draft that it is a passage of, and then ``citing``.
        """
        votes: dict[str, float] = defaultdict(float)
        voters = Duplicates(TermTable(work_and_citing, self._idf)).voters()[:VOTERS].tolist()
        for rank, voter in enumerate(voters):
            for id_ in work_and_citing.references[voter + 1]:
                votes[id_] += _RANK_OFFSET / (_RANK_OFFSET + rank)
        votes.pop(self._query.ids[0], None)
        most_cited = sorted(sorted(votes), key=votes.__getitem__, reverse=True)
        if cited := list(self._index.rows_of(most_cited, self._filters).values())[: len(self.scores)]:
            self.scores = _fused(self.scores, cited, _VOTE_WEIGHT, None)

    def add_named_authors(self, sentence: str, count: int) -> None:
        """Keep the best ``count``, with the worst replaced by papers of the authors that a sentence names."""
        surnames = list(dict.fromkeys(mention.first for mention in author_mentions(sentence)))[:_MOST_NAMES]
        named = [row for name in surnames for row in self._index.rows_by_author(name, _FROM_AN_AUTHOR, self._filters)]
        best = dict(islice(self.scores.items(), count))
        added = [row for row in dict.fromkeys(named) if row not in best][: count // 2]
        self.scores = dict(islice(best.items(), count - len(added))) | dict.fromkeys(
            added, min(best.values(), default=0)
        )

    def apply_overrides(self, filters: Filters, completed: Callable[[Batch], Batch]) -> list[str]:
        """Put the links that editors have pinned first, and return their ids. Take out the blocked, and their copies.

        :param completed: It makes the features that a batch lacks.
        """
        if not (overrides := self._index.overrides(self._query.ids[0])):
            return []
        pinned = self._index.rows_of(links_with(overrides, "pin"), filters)
        left_out = set(pinned.values())
        if len(blocked := self._index.batch_of(links_with(overrides, "block"))):
            batch = self.batch()
            covered = with_copies(completed(blocked), completed(batch), self._idf)
            left_out.update(row for row, id_ in zip(batch.rows, batch.ids, strict=True) if id_ in covered)
        others = {row: score for row, score in self.scores.items() if row not in left_out}
        self.scores = dict.fromkeys(pinned.values(), 1.0) | others
        return list(pinned)

    def _hybrid(self, count: int, filters: Filters = None, *, one_of_each_text: bool = False) -> Scores:
        """Fuse the search by terms with the search by vector, by weighted reciprocal rank."""
        by_vector, by_terms = self._search.by_text(count + 1, filters, one_of_each_text=one_of_each_text)
        return _fused(dict(_reciprocal_ranks(self._others(by_terms))), self._others(by_vector), _VECTOR_WEIGHT, count)

    def _others(self, rows: Sequence[Hashable]) -> list[Hashable]:
        return [row for row in rows if row != self._own_row]

    def _batch_of(self, rows: list[Hashable]) -> Batch:
        if rows == self._fetched.rows:
            return self._fetched
        known = set(self._fetched.rows)
        if missing := [row for row in rows if row not in known]:
            self._fetched += self._index.batch(missing)
        index_of = dict(zip(self._fetched.rows, range(len(self._fetched)), strict=True))
        return (
            self._fetched
            if rows == self._fetched.rows
            else self._fetched.take([index_of[row] for row in rows if row in index_of])
        )

    def _between(self, first: int, end: int) -> Filters:
        return all_of(dated(self._query.fields.date, ">=", first), dated(self._query.fields.date, "<", end))


def with_copies(originals: Batch, others: Batch, idf: Idf) -> set[str]:
    """Return the ids of the originals, and of the others that are copies of one."""
    batch = originals + others.take([row for row, id_ in enumerate(others.ids) if id_ not in originals.ids])
    duplicates = Duplicates(TermTable(without_boilerplate(batch, find_boilerplate(batch, idf)), idf))
    pairs = product(range(len(originals)), range(len(originals), len(batch)))
    return {*originals.ids, *(batch.ids[row] for original, row in pairs if duplicates.are_copies(original, row))}


def dated(field: str, operator: str, day: int) -> Filters:
    """Return a filter that compares a field with a day's ordinal. There is none for a day beyond the calendar."""
    if not 1 <= day <= date.max.toordinal():
        return None
    return {"field": f"meta.{field}", "operator": operator, "value": date.fromordinal(day).isoformat()}


def _search_query(query: Batch, idf: Idf, *, by_sentence: bool) -> SearchQuery:
    """Choose the query's weightiest terms, and the rarest terms of each of its weightiest sentences."""
    document = query.documents[0]
    terms = np.array(document.digest["terms"].split(), object)
    keys, counts = query.keys.values[: len(terms)], query.counts[: len(terms)]
    rarities = idf.weights_by_key(keys)
    weightiest = np.argsort(-(1 + np.log(counts)) * rarities, kind="stable")[:_QUERY_TERMS]
    groups = []
    if by_sentence and len(terms):
        cells = query.sentence_cells.where(query.sentence_cells.values < len(terms))
        rarest_first = np.lexsort((keys, -rarities))
        sentences, ranks = np.divmod(
            distinct(cells.rows * len(terms) + rarest_first.argsort()[cells.values]), len(terms)
        )
        is_kept = np.arange(len(sentences)) - sentences.searchsorted(sentences) < _TERMS_A_SENTENCE
        sentences, chosen = sentences[is_kept], rarest_first[ranks[is_kept]]
        weights = np.bincount(sentences, rarities[chosen])
        best = np.argsort(-weights, kind="stable")[: min(_MOST_SENTENCES, np.count_nonzero(weights))].tolist()
        groups = [terms[chosen[sentences == sentence]].tolist() for sentence in best]
    text = f"{document.plain.title}\n\n{document.record.whole.content or ''}"
    shares = dict(zip(terms.tolist(), np.exp(-rarities).tolist(), strict=True))
    return SearchQuery(document.record.whole.embedding, terms[weightiest].tolist(), groups, text, shares)


def _copy_keys(batch: Batch) -> list[Hashable]:
    """A row with no features is known by its text."""
    keys = batch.headers["copy_key"].tolist()
    return [key or batch.documents[row].plain.content or batch.ids[row] for row, key in enumerate(keys)]


def _reciprocal_ranks(rows: Iterable[Hashable]) -> list[tuple[Hashable, float]]:
    return [(row, _RANK_OFFSET / offset_rank) for offset_rank, row in enumerate(rows, _RANK_OFFSET)]


def _fused(scores: Scores, others: Iterable[Hashable], weight: float, count: int | None) -> Scores:
    """Return the best ``count``, once another list has joined these by reciprocal rank."""
    sums = defaultdict(float, scores)
    for row, score in _reciprocal_ranks(others):
        sums[row] += weight * score
    return {row: sums[row] / (1 + weight) for row in sorted(sums, key=sums.__getitem__, reverse=True)[:count]}


def _best_first(scores: Scores) -> Scores:
    return {row: scores[row] for row in sorted(scores, key=scores.__getitem__, reverse=True)}


def _periods(own_day: int) -> Iterator[tuple[int, int]]:
    """Yield the first day of each of a story's periods, and the day after its last."""
    last = date.max.toordinal()
    for near, far in zip(_PERIOD_EDGES, (*_PERIOD_EDGES[1:], last), strict=True):
        for first, end in ((own_day - far, own_day - near), (own_day + near + 1, own_day + far + 1)):
            if max(first, 1) < min(end, last):
                yield first, end
