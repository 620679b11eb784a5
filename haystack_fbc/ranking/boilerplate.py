"""Finding boilerplate in a list: the sentences that unrelated documents repeat.

A wire story is repeated too, and so is a quotation. But the documents that have those are about them, or are related.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.features import IN_HEADLINE, IS_KEY
from haystack_fbc.support.arrays import are_among, distinct
from haystack_fbc.support.caching import lazy

_LEAST_DOCUMENTS, _MOST_COMPARED = 3, 8
# Boilerplate that the query lacks only waters a candidate down, so it is sought only where there is this much.
_WORTH_JUDGING = 0.15
_UNRELATED_COSINE = 0.1
_HEADLINE_SHARE = 0.35
_LEAST_OWN_TERMS = 2
# With this much of the same boilerplate in their key sentences, two vectors are alike for that alone.
_TAINTING_CHARACTERS = 40


def find_boilerplate(batch: Batch, idf: Idf) -> frozenset[int]:
    """Return the hashes of the sentences that are boilerplate. Row 0 is the query."""
    batch = replace(batch, boilerplate=frozenset()) if batch.boilerplate else batch
    judge = _Judge(batch, idf)
    return frozenset(
        hash_ for holders, hashes in _repeated(batch).items() if judge.are_unrelated(holders) for hash_ in hashes
    )


def without_boilerplate(batch: Batch, hashes: frozenset[int]) -> Batch:
    """Mask these sentences too, and drop the vectors that are like the query's for having embedded the same ones."""
    if not (hashes := hashes | batch.boilerplate):
        return batch
    batch = replace(batch, boilerplate=hashes)
    embedded = batch.masked_sentences.where(batch.masked_sentences.values["flags"] & IS_KEY > 0)
    if not embedded.sizes[0]:
        return batch
    in_query = np.isin(embedded.values["hash"], embedded[0]["hash"])
    shared = np.bincount(embedded.rows, _lengths(embedded.values) * in_query, len(batch))
    kept = zip(batch.vectors[1:], shared[1:] < _TAINTING_CHARACTERS, strict=True)
    return replace(batch, vectors=[batch.vectors[0], *(vector if is_kept else None for vector, is_kept in kept)])


def share_of_query(batch: Batch, hashes: frozenset[int]) -> float:
    """Return how much of the query's text is in the sentences with these hashes."""
    own = batch.sentences[0]
    return float(_lengths(own)[np.isin(own["hash"], list(hashes))].sum()) / _characters(batch)[0]


def most_shared_with_query(batch: Batch) -> float:
    """Return the largest share of the query's text that one candidate repeats."""
    sentences = batch.sentences
    hashes = sentences.values["hash"]
    is_shared = are_among(hashes, np.sort(sentences[0]["hash"])) & (hashes > 0)
    shared = np.bincount(sentences.rows, _lengths(sentences.values) * is_shared, len(batch))
    return float(shared[1:].max(initial=0)) / _characters(batch)[0]


def _lengths(sentences: np.ndarray) -> np.ndarray:
    return sentences["end"] - sentences["start"]


def _characters(batch: Batch) -> np.ndarray:
    return batch.headers["characters"].clip(min=1)


def _repeated(batch: Batch) -> dict[tuple[int, ...], list[int]]:
    """Return the repeated sentences that could matter, grouped by the rows that have them."""
    sentences, height = batch.sentences, len(batch)
    ordered, step = np.sort(sentences.values["hash"]), _LEAST_DOCUMENTS - 1
    frequent = ordered[step:][(ordered[step:] == ordered[:-step]) & (ordered[step:] > 0)]
    sentences = sentences.where(are_among(sentences.values["hash"], frequent))
    # One document may have a sentence several times.
    held, first = np.unique(sentences.values["hash"].astype(np.int64) * height + sentences.rows, return_index=True)
    hashes, rows = np.divmod(held, height)
    is_repeated = hashes.searchsorted(hashes, "right") - hashes.searchsorted(hashes) >= _LEAST_DOCUMENTS
    hashes, rows, lengths = hashes[is_repeated], rows[is_repeated], _lengths(sentences.values)[first[is_repeated]]
    matters = np.bincount(rows, lengths, height) > _WORTH_JUDGING * _characters(batch)
    matters[0] = True
    wanted = distinct(hashes[matters[rows]])
    bounds = zip(wanted.tolist(), hashes.searchsorted(wanted), hashes.searchsorted(wanted, "right"), strict=True)
    groups, holders = defaultdict(list), rows.tolist()
    for hash_, start, end in bounds:
        groups[tuple(holders[start:end])].append(hash_)
    return groups


class _Witness(NamedTuple):
    """One document that has a repeated sentence."""

    weights: dict[int, float]
    """The squared IDF of each of its terms."""
    total: float
    headline: dict[int, float]
    """The IDF of each of its headline's terms."""
    sentences: dict[int, int]
    """The index of each of its sentences among the batch's, by hash."""


class _Judge:
    """Tells whether the documents that share some sentences are unrelated without them."""

    def __init__(self, batch: Batch, idf: Idf) -> None:
        self._batch, self._idf = batch, idf
        self._witnesses: dict[int, _Witness] = {}
        self._verdicts: dict[tuple[int, int], bool] = {}
        self._sentence_terms: dict[int, list[int]] = {}

    def are_unrelated(self, holders: Sequence[int]) -> bool:
        """Whether three of these rows are each unrelated to the other two."""
        batch, sources = self._batch, self._batch.headers["source"]
        # Copies of one text are one witness, and the choice of witnesses must not follow the list's order.
        by_text = {batch.sentences[row]["hash"].tobytes(): row for row in holders}
        rows = list(by_text.values() if len(by_text) >= _LEAST_DOCUMENTS else holders)
        by_source = dict(zip(sources[rows].tolist(), rows, strict=True))
        compared = [by_source[source] for source in sorted(by_source)[:_MOST_COMPARED]]
        for start in range(min(_LEAST_DOCUMENTS, len(compared) - _LEAST_DOCUMENTS + 1)):
            unrelated: list[int] = []
            for row in compared[start:]:
                if all(self._verdict(other, row) for other in unrelated):
                    unrelated.append(row)
                if len(unrelated) == _LEAST_DOCUMENTS:
                    return True
        return False

    def _verdict(self, first: int, second: int) -> bool:
        if (first, second) not in self._verdicts:
            self._verdicts[first, second] = self._have_own_subjects(first, second)
        return self._verdicts[first, second]

    def _have_own_subjects(self, first: int, second: int) -> bool:
        """Whether each has a subject of its own, which is neither the other's nor that of the sentences they share."""
        one, other = self._witness(first), self._witness(second)
        hashes = (one.sentences.keys() & other.sentences.keys()) - {0}
        shared: set[int] = set().union(*(self._terms_of(hash_, one.sentences[hash_]) for hash_ in hashes))
        squares = 1.0
        for row, witness in ((first, one), (second, other)):
            lost = shared & witness.weights.keys()
            if len(witness.weights) - len(lost) < _LEAST_OWN_TERMS or self._is_about(row, hashes, shared):
                return False
            squares *= witness.total - sum(map(witness.weights.__getitem__, lost))
        common = sum(map(one.weights.__getitem__, (one.weights.keys() & other.weights.keys()) - shared))
        return common < _UNRELATED_COSINE * max(squares, 0) ** 0.5

    def _is_about(self, row: int, hashes: set[int], their_terms: set[int]) -> bool:
        if headline := self._witness(row).headline:
            named = sum(map(headline.__getitem__, their_terms & headline.keys()))
            return named >= _HEADLINE_SHARE * sum(headline.values())
        # With no headline and no sentence of its own, it has no other subject than what is repeated.
        if self._repeated_hashes.issuperset(self._witness(row).sentences):
            return True
        sentences = self._batch.sentences[row]
        is_shared = np.isin(sentences["hash"], list(hashes))
        return bool(is_shared[0] and 2 * _lengths(sentences)[is_shared].sum() > _characters(self._batch)[row])

    @lazy
    def _repeated_hashes(self) -> set[int]:
        """Those that several different texts have, and that of the sentences too short to have one."""
        texts = {frozenset(self._batch.sentences[row]["hash"].tolist()) for row in range(len(self._batch))}
        uses = Counter(hash_ for text in texts for hash_ in text)
        return {0, *(hash_ for hash_, count in uses.items() if count >= _LEAST_DOCUMENTS)}

    def _terms_of(self, hash_: int, sentence: int) -> list[int]:
        if hash_ not in self._sentence_terms:
            self._sentence_terms[hash_] = self._batch.keys.values[self._batch.sentence_cells[sentence]].tolist()
        return self._sentence_terms[hash_]

    def _witness(self, row: int) -> _Witness:
        if row not in self._witnesses:
            batch, cells = self._batch, self._batch.cells(row)
            is_counted = batch.counts[cells] > 0
            keys, in_headline = batch.keys[row][is_counted], batch.flags[cells][is_counted] & IN_HEADLINE > 0
            idf, numbers = self._idf.weights_by_key(keys), range(*batch.sentences.starts[row : row + 2])
            self._witnesses[row] = _Witness(
                weights=dict(zip(keys.tolist(), (idf * idf).tolist(), strict=True)),
                total=float(idf @ idf),
                headline=dict(zip(keys[in_headline].tolist(), idf[in_headline].tolist(), strict=True)),
                sentences=dict(zip(batch.sentences[row]["hash"].tolist(), numbers, strict=True)),
            )
        return self._witnesses[row]
