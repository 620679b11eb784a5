"""Signals: cheap measures of how well each candidate goes with a query. None needs a store."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.term_table import BagTable

Values = dict[str, np.ndarray]
"""For each signal, a value for each candidate. NaN where the signal cannot be known."""
Knowledge = Literal["dates", "vectors", "list", "references", "languages", "draft"]
"""What may or may not be known about a pair."""
Measure = Callable[[Comparison], np.ndarray]

_NEIGHBOURS = 10
_A_RARE_NUMBER = 50
_LONGEST_EVENT_DAYS = 30


@dataclass(frozen=True, kw_only=True)
class Signal:
    name: str
    measure: Measure
    reason: str
    """What an editor calls it. The signals of one reason are shown as their sum."""
    needs: tuple[Knowledge, ...] = ()
    sign: Literal[-1, 0, 1] = 0
    """With 1, training never lets it count against a match, and with -1 never for one.

    Signals overlap, so a free fit would trade one against another, and the evidence would blame a shared name.
    """
    crosses: bool = False
    """Whether it says something of two documents in different languages."""
    of_all: bool = False
    """Whether it is the same for the whole list. It then moves the scores, and never the order."""

    def values(self, given: Comparison) -> np.ndarray:
        lacks_list, lacks_draft = "list" in self.needs and not given.is_list, "draft" in self.needs and not given.draft
        if lacks_list or lacks_draft or ("references" in self.needs and not given.voters):
            return np.full(len(given.candidates), np.nan)
        return self.measure(given)


def signal(
    reason: str, *needs: Knowledge, sign: Literal[-1, 0, 1] = 0, crosses: bool = False, of_all: bool = False
) -> Callable[[Measure], Signal]:
    """Make a function the signal of its own name."""
    return lambda measure: Signal(
        name=measure.__name__, measure=measure, reason=reason, needs=needs, sign=sign, crosses=crosses, of_all=of_all
    )


@signal("words", sign=1)
def words(given: Comparison) -> np.ndarray:
    """The cosine of the whole texts' TF-IDF."""
    return np.sqrt(given.words[0, 1:])


@signal("title", sign=1)
def title(given: Comparison) -> np.ndarray:
    """How much of each one's title occurs in the other."""
    return given.terms.coverage(given.terms.title_share)


@signal("meaning", "vectors", sign=1, crosses=True)
def meaning(given: Comparison) -> np.ndarray:
    """The cosine of their vectors."""
    return given.meaning[0, 1:]


@signal("words", sign=1)
def characters(given: Comparison) -> np.ndarray:
    """The cosine of the TF-IDF of single Chinese characters, which abbreviations keep."""
    if not given.query.profile.characters:
        return np.full(len(given.candidates), np.nan)
    table = BagTable([item.profile.character_bag(given.idf) for item in given.items])
    return table.query_cosines(table.weights)


@signal("words", "list", sign=1)
def rare_words(given: Comparison) -> np.ndarray:
    """As ``words``, without those that the whole list shares."""
    return np.sqrt(given.terms.query_cosines(given.terms.weights * given.terms.rarity()))


@signal("similar stories", "list")
def crowding(given: Comparison) -> np.ndarray:
    """How like the candidate is to its nearest other candidates."""
    neighbours = min(_NEIGHBOURS, len(given.candidates) - 1)
    return np.sort(given.words[1:, 1:] * given.distinct)[:, -neighbours:].mean(1)


@signal("similar stories", "list", "vectors", crosses=True)
def rival_meaning(given: Comparison) -> np.ndarray:
    """Whether its vector is closer to another candidate's than either's is to the query's."""
    return np.where(np.isnan(given.meaning[0, 1:]), np.nan, rivalry(np.nan_to_num(given.meaning), given.distinct))


@signal("words", sign=1, crosses=True)
def shared_numbers(given: Comparison) -> np.ndarray:
    """How many rare numbers they share. A cosine would be high for two texts whose only number is the year."""
    if not given.query.profile.language:
        return np.full(len(given.candidates), np.nan)
    return np.log1p(given.terms.shared_rarity(given.terms.is_number) / _A_RARE_NUMBER)


@signal("meaning", "languages", crosses=True)
def other_language(given: Comparison) -> np.ndarray:
    """That the candidate is in another language, so that its words say nothing."""
    return np.where(given.is_foreign, 1.0, np.nan)


@signal("meaning", "languages", "vectors", sign=1, crosses=True)
def meaning_across(given: Comparison) -> np.ndarray:
    """The ``meaning`` of a candidate in another language, where it must stand in for the words too."""
    return np.where(given.is_foreign, given.meaning[0, 1:], np.nan)


@signal("date", "dates", sign=-1, crosses=True)
def event_days(given: Comparison) -> np.ndarray:
    """The days between them, up to a month. An event is over by then, so a later report of it is only misdated."""
    return np.log1p(np.minimum(given.days_apart, _LONGEST_EVENT_DAYS))


@signal("date", crosses=True)
def undated(given: Comparison) -> np.ndarray:
    """That the days between them are unknown."""
    return np.where(np.isnan(given.days_apart), 1.0, np.nan)


@signal("date", crosses=True, of_all=True)
def no_dates(given: Comparison) -> np.ndarray:
    """That they are unknown for every candidate."""
    return for_all(given, 1 if np.isnan(given.days_apart).all() else np.nan)


@signal("meaning", crosses=True, of_all=True)
def no_vectors(given: Comparison) -> np.ndarray:
    """That no candidate's ``meaning`` is known."""
    return for_all(given, 1 if np.isnan(given.meaning[0, 1:]).all() else np.nan)


def for_all(given: Comparison, value: float) -> np.ndarray:
    return np.full(len(given.candidates), value, float)


def rivalry(cosines: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """By how much a candidate and another are closer to each other than either is to the query."""
    to_query = cosines[0, 1:]
    return ((cosines[1:, 1:] - np.maximum.outer(to_query, to_query)) * distinct).max(1, initial=0)
