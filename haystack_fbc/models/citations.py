"""The signals of a citation: years, thin records, and what the query's nearest papers cite.

They read the candidates' own references, and never the query's.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from haystack_fbc.models.profile import Item
from haystack_fbc.models.term_table import BagTable, TermTable
from haystack_fbc.text.terms import terms

CITATION_SIGNALS = (
    *("named", "phrases", "title_only", "company_words", "company_meaning", "year_gap", "same_year"),
    *("votes", "wide_votes", "exposure", "close_votes", "cites_nearest"),
)

_SAME_TERMS = 0.7
_NEAR, _WIDE = 5, 30
_CITING_SHOWN = 5


class Work(NamedTuple):
    """Enough of a paper to know another version of it, such as its preprint."""

    title: tuple[str, ...]
    terms: frozenset[str]

    @classmethod
    def of(cls, title: str, text_terms: Iterable[str]) -> Self:
        return cls(tuple(terms(title)), frozenset(text_terms))

    def is_same(self, other: "Work") -> bool:
        shared = len(self.terms & other.terms) / (len(self.terms | other.terms) or 1)
        return shared >= _SAME_TERMS or (bool(self.title) and self.title == other.title)


def citation_signals(
    query: Item, candidates: Sequence[Item], table: TermTable, words: np.ndarray, meaning: np.ndarray, *, is_list: bool
) -> dict[str, np.ndarray]:
    """:param words: The cosines between all of them, the query first. So is ``meaning``."""
    years = np.array([item.year for item in candidates], float)
    # A draft has no date, and is at least as new as the library.
    now = query.year or (np.nanmax(years) if is_list and not np.isnan(years).all() else np.nan)
    age = np.maximum(now - years, 0)
    phrases = BagTable([item.profile.phrases for item in (query, *candidates)])
    values = {
        "named": table.in_query(table.title_share),
        "phrases": np.sqrt(phrases.query_cosines(phrases.weights * (phrases.rarity() if is_list else 1))),
        "title_only": np.array([not item.profile.digest.sentences for item in candidates], float),
        "year_gap": np.log1p(age),
        "same_year": 1 - np.minimum(age, 1),
    }
    if not is_list:
        return values
    closeness = words[0, 1:] + (0 if np.isnan(meaning[0, 1:]).any() else meaning[0, 1:])
    others = ~np.eye(len(candidates), dtype=bool) * _by_rank(closeness, _NEAR)
    others /= others.sum(1, keepdims=True)
    values |= {
        "company_words": (others * np.sqrt(words[1:, 1:])).sum(1),
        "company_meaning": (others * meaning[1:, 1:]).sum(1) + 0 * meaning[0, 1:],
    }
    if voters := _voters(query, candidates):
        values |= _vote_signals(candidates, voters, closeness, years)
    return values


def citing_papers(query: Item, candidates: Sequence[Item], closeness: np.ndarray) -> list[list[str]]:
    """For each candidate, the ids of the few others nearest the query that cite it."""
    voters = [candidates[at] for at in sorted(_voters(query, candidates), key=lambda at: -closeness[at])]
    return [[voter.id for voter in voters if item.id in voter.references][:_CITING_SHOWN] for item in candidates]


def _voters(query: Item, candidates: Sequence[Item]) -> list[int]:
    """Another version of the query would hand it its own references."""

    def work(item: Item) -> Work:
        return Work.of(item.profile.segments.title, item.profile.digest.term_counts)

    own = work(query)
    return [at for at, item in enumerate(candidates) if item.references and not own.is_same(work(item))]


def _vote_signals(
    candidates: Sequence[Item], voters: list[int], closeness: np.ndarray, years: np.ndarray
) -> dict[str, np.ndarray]:
    cites = np.array([[item.id in candidates[at].references for at in voters] for item in candidates])
    near, wide = _by_rank(closeness[voters], _NEAR), _by_rank(closeness[voters], _WIDE)
    could_cite = ~(years[:, None] > years[voters])
    wide_votes = np.log1p((cites * wide).sum(1))
    cites_nearest = np.zeros(len(candidates))
    cites_nearest[voters] = (cites.T * _by_rank(closeness, 2 * _NEAR)).sum(1)
    return {
        "votes": np.log1p((cites * near).sum(1) * 4),
        "wide_votes": wide_votes,
        "close_votes": wide_votes * (closeness - closeness.mean()),
        "cites_nearest": np.log1p(cites_nearest * 3),
        "exposure": np.log1p((could_cite * wide).sum(1)),
    }


def _by_rank(closeness: np.ndarray, half: int) -> np.ndarray:
    """Weigh the closest by 1, and the one at rank ``half`` by a half."""
    ranks = np.argsort(np.argsort(-closeness, kind="stable"))
    return 1 / (1 + (ranks / half) ** 2)
