"""The signals of a link: that one sentence calls for the candidate, and that no other candidate serves better."""

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import signal

_FIT_A_LOG_DAY, _USUAL_LOG_DAYS = 0.04, 5.0
_SHARING_TEMPERATURE = 0.1
_LEAST_FIT = 0.01
_HALF_SATURATED = 0.1


@signal("one sentence", sign=1)
def key_sentence(given: Comparison) -> np.ndarray:
    """How well it fits the query's sentence that suits it best, times its share among that sentence's candidates.

    Of two that fit alike, the one that is nearer in time has the greater share.
    """
    fits = given.sentence_fits
    claims = (
        fits - _FIT_A_LOG_DAY * np.nan_to_num(log_days.measure(given), nan=_USUAL_LOG_DAYS)
    ) / _SHARING_TEMPERATURE
    shares = np.exp(claims - claims.max(1, keepdims=True))
    return np.log(_LEAST_FIT + (fits * shares / shares.sum(1, keepdims=True)).max(0))


@signal("one sentence", sign=1)
def best_sentence(given: Comparison) -> np.ndarray:
    """How well it fits the query's sentence that suits it best."""
    return np.sqrt(given.sentence_fits.max(0))


@signal("words", sign=1)
def subject(given: Comparison) -> np.ndarray:
    """The cosine of the whole texts, on a scale that soon levels off. A near copy makes no better a link."""
    return given.words[0, 1:] / (given.words[0, 1:] + _HALF_SATURATED)


@signal("words", sign=1)
def shared_phrases(given: Comparison) -> np.ndarray:
    """How many pairs of adjacent terms they share. A pair that several candidates have is divided among them."""
    return np.log1p(given.shared_pairs)


@signal("date", "dates", sign=-1, crosses=True)
def log_days(given: Comparison) -> np.ndarray:
    """The days between them, on a scale of months and years."""
    return np.log1p(given.days_apart)


@signal("links", "list", "references", sign=1)
def linked(given: Comparison) -> np.ndarray:
    """How often other candidates link to it. Those count most that are like the query, and have few links."""
    counts = np.array([len(given.candidates[at].references) for at in given.voters])
    return np.sqrt((given.is_cited * (given.words[0, 1:][given.voters] / np.sqrt(counts))).sum(1))
