"""Cheap measures of how well each candidate goes with a query. None needs a store."""

from collections.abc import Sequence

import numpy as np

from haystack_fbc.models.citations import CITATION_SIGNALS, citation_signals
from haystack_fbc.models.config import Relation
from haystack_fbc.models.profile import Item
from haystack_fbc.models.term_table import BagTable, TermTable

Values = dict[str, np.ndarray]
"""For each signal, a value for each candidate. NaN where the signal cannot be known."""

_PAIR_SIGNALS = ("words", "title", "entities", "numbers", "meaning")
_LIST_SIGNALS = ("rare_words", "crowding", "rival_words", "rival_meaning")
SIGNALS: dict[Relation, tuple[str, ...]] = {
    "story": (*_PAIR_SIGNALS, "characters", "date_gap", "same_days", *_LIST_SIGNALS),
    "citation": (*_PAIR_SIGNALS, *_LIST_SIGNALS, *CITATION_SIGNALS),
}
MIN_LIST = 8
"""With fewer candidates, the list says too little to judge one of them by the rest."""
COPY_SIMILARITY = 0.8

_NEIGHBOURS = 10
_LONGEST_GAP_DAYS = 365
_NEWS_CYCLE_DAYS = 3


def compute_signals(query: Item, candidates: Sequence[Item], relation: Relation) -> Values:
    table = TermTable([item.profile for item in (query, *candidates)])
    words = table.cosines(table.weights)
    meaning = _vector_cosines([query, *candidates])
    values = {name: np.full(len(candidates), np.nan) for name in SIGNALS[relation]} | {
        "words": np.sqrt(words[0, 1:]),
        "title": table.coverage(table.title_share),
        "entities": table.coverage(table.entity_share),
        "numbers": table.query_cosines(table.weights * table.is_number),
        "meaning": meaning[0, 1:],
    }
    if is_list := len(candidates) >= MIN_LIST:
        # A candidate's own copies say nothing about its surroundings.
        distinct = (words[1:, 1:] < COPY_SIMILARITY) & ~np.eye(len(candidates), dtype=bool)
        values |= {
            "rare_words": np.sqrt(table.query_cosines(table.weights * table.rarity())),
            "crowding": np.sort(words[1:, 1:] * distinct)[:, -min(_NEIGHBOURS, len(candidates) - 1) :].mean(1),
            "rival_words": _rivalry(words, distinct),
            "rival_meaning": np.where(np.isnan(meaning[0, 1:]), np.nan, _rivalry(np.nan_to_num(meaning), distinct)),
        }
    if relation == "citation":
        return values | citation_signals(query, candidates, table, words, meaning, is_list=is_list)
    if len(query.profile.characters.keys):
        characters = BagTable([item.profile.characters for item in (query, *candidates)])
        values["characters"] = characters.query_cosines(characters.weights)
    days = np.array([item.day for item in (query, *candidates)], float)
    return values | date_signals(np.abs(days[1:] - days[0]))


def date_signals(days_apart: np.ndarray) -> Values:
    return {
        "date_gap": np.log1p(np.minimum(days_apart, _LONGEST_GAP_DAYS)),
        "same_days": np.exp(-days_apart / _NEWS_CYCLE_DAYS),
    }


def _rivalry(cosines: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """By how much a candidate and another are closer to each other than either is to the query."""
    to_query = cosines[0, 1:]
    return ((cosines[1:, 1:] - np.maximum.outer(to_query, to_query)) * distinct).max(1, initial=0)


def _vector_cosines(items: Sequence[Item]) -> np.ndarray:
    width = max((len(item.vector) for item in items if item.vector is not None), default=1)
    vectors = np.array([np.full(width, np.nan) if item.vector is None else item.vector for item in items], float)
    # Not a matrix product: BLAS would wake threads that then spin against the networks' own.
    return np.einsum("ik,jk->ij", vectors, vectors)
