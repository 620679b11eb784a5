"""The signals of a running story. Here a crowd of like articles around both counts for a match."""

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import signal

_CLOSE_CIRCLE, _WIDE_CIRCLE = 3, 8
_LONGEST_CHAIN = 4
_LONG_LIST = 100
_LIKENESS_A_LOG_DAY, _USUAL_LOG_DAYS = 0.02, 4.5


@signal("words", sign=1)
def lead(given: Comparison) -> np.ndarray:
    """The cosine of the terms in their titles and key sentences."""
    return np.sqrt(given.leads[0, 1:])


@signal("shared neighbours", "list", sign=1)
def circle_words(given: Comparison) -> np.ndarray:
    """The cosine of their TF-IDF, after each is averaged with its nearest neighbours in the list."""
    return given.circle_cosines(given.words, _CLOSE_CIRCLE)


@signal("shared neighbours", "list", sign=1)
def wide_circle_words(given: Comparison) -> np.ndarray:
    """As ``circle_words``, with more neighbours."""
    return given.circle_cosines(given.words, _WIDE_CIRCLE)


@signal("shared neighbours", "list", sign=1)
def circle_lead(given: Comparison) -> np.ndarray:
    """As ``circle_words``, for the titles and key sentences."""
    return given.circle_cosines(given.leads, _WIDE_CIRCLE)


@signal("shared neighbours", "list", "vectors", sign=1, crosses=True)
def circle_meaning(given: Comparison) -> np.ndarray:
    """As ``circle_words``, for the vectors."""
    cosines = given.circle_cosines(np.nan_to_num(given.meaning), _CLOSE_CIRCLE)
    return np.where(np.isnan(given.meaning[0, 1:]), np.nan, cosines)


@signal("shared neighbours", "list", sign=1)
def chain(given: Comparison) -> np.ndarray:
    """The weakest link in the best chain of like articles from the query to the candidate."""
    return _weakest_links(given.likeness)


@signal("shared neighbours", "list", "dates", sign=1)
def chain_in_time(given: Comparison) -> np.ndarray:
    """As ``chain``, where a link is weaker the more days it spans."""
    spans = np.nan_to_num(np.log1p(np.abs(np.subtract.outer(given.days, given.days))), nan=_USUAL_LOG_DAYS)
    return np.where(np.isnan(given.days_apart), np.nan, _weakest_links(given.likeness - _LIKENESS_A_LOG_DAY * spans))


@signal("shared neighbours", "list", of_all=True)
def list_size(given: Comparison) -> np.ndarray:
    """How many candidates there are. In a short list, any two share neighbours."""
    return np.full(len(given.candidates), np.log(min(len(given.candidates), _LONG_LIST)))


def _weakest_links(links: np.ndarray) -> np.ndarray:
    best = links[0]
    for _ in range(_LONGEST_CHAIN - 1):
        best = np.maximum(best, np.minimum(best[:, None], links).max(0))
    return best[1:]


STORY_SIGNALS = (lead, circle_words, wide_circle_words, circle_lead, circle_meaning, chain, chain_in_time, list_size)
