"""Signals for documents with no list around them, in a language that the shipped term counts may not know."""

from functools import wraps

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import Measure, signal
from haystack_fbc.ranking.term_table import BagTable


def _when_alone(measure: Measure) -> Measure:
    """A list says more than these do, and measuring them for a hundred candidates would be slow."""

    @wraps(measure)
    def measured(given: Comparison) -> np.ndarray:
        is_alone = given.query.profile.language and not given.is_list
        return measure(given) if is_alone else np.full(len(given.candidates), np.nan)

    return measured


@signal("words", sign=1)
@_when_alone
def spelling(given: Comparison) -> np.ndarray:
    """The cosine of their terms' runs of four letters, which compounds and inflected forms keep."""
    table = BagTable([item.profile.letter_runs for item in given.items])
    return table.query_cosines(table.weights)


@signal("words", sign=1)
@_when_alone
def contained(given: Comparison) -> np.ndarray:
    """How much of one's TF-IDF occurs in the other, taking whichever way round gives more."""
    shares = given.terms.weight_share
    return np.sqrt(np.maximum(given.terms.in_query(shares), given.terms.of_query(shares)))
