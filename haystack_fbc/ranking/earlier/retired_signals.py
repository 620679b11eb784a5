"""The signals that no new checkpoint weighs."""

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import signal
from haystack_fbc.ranking.story_signals import CLOSE_CIRCLE, WIDE_CIRCLE, weakest_links

_LONGEST_GAP_DAYS, _NEWS_CYCLE_DAYS = 365, 3
_LIKENESS_A_LOG_DAY, _USUAL_LOG_DAYS = 0.02, 4.5


@signal("date", "dates", sign=-1, crosses=True)
def date_gap(given: Comparison) -> np.ndarray:
    """The days between them, on a scale of months."""
    return np.log1p(np.minimum(given.days_apart, _LONGEST_GAP_DAYS))


@signal("date", "dates", sign=1, crosses=True)
def same_days(given: Comparison) -> np.ndarray:
    """The days between them, on a scale of days."""
    return np.exp(-given.days_apart / _NEWS_CYCLE_DAYS)


@signal("similar stories", "list", sign=-1, of_all=True)
def background(given: Comparison) -> np.ndarray:
    """How like the query the list's ordinary candidates are. Where all are alike, likeness says less."""
    return np.full(len(given.candidates), np.sqrt(np.median(given.words[0, 1:])))


@signal("words", sign=1)
def lead(given: Comparison) -> np.ndarray:
    """The cosine of the terms in their titles and key sentences."""
    return np.sqrt(given.leads[0, 1:])


@signal("shared neighbours", "list", sign=1)
def wide_circle_words(given: Comparison) -> np.ndarray:
    """As ``circle_words``, with more neighbours."""
    return given.circle_cosines(given.words, WIDE_CIRCLE)


@signal("shared neighbours", "list", "vectors", sign=1, crosses=True)
def circle_meaning(given: Comparison) -> np.ndarray:
    """As ``circle_words``, for the vectors."""
    cosines = given.circle_cosines(np.nan_to_num(given.meaning), CLOSE_CIRCLE)
    return np.where(np.isnan(given.meaning[0, 1:]), np.nan, cosines)


@signal("shared neighbours", "list", "dates", sign=1)
def chain_in_time(given: Comparison) -> np.ndarray:
    """As ``chain``, where a link is weaker the more days it spans."""
    spans = np.nan_to_num(np.log1p(np.abs(np.subtract.outer(given.days, given.days))), nan=_USUAL_LOG_DAYS)
    return np.where(np.isnan(given.days_apart), np.nan, weakest_links(given.likeness - _LIKENESS_A_LOG_DAY * spans))
