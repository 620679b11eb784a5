"""The signals of a passage that is part of a draft: how a candidate suits the draft as a whole."""

import numpy as np

from haystack_fbc.ranking.citations import by_rank
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import signal

_NEARBY = 2


@signal("the draft", "draft", sign=1)
def draft_words(given: Comparison) -> np.ndarray:
    """How like its words are to those of the draft's title and abstract."""
    return np.sqrt(given.opening_words)


@signal("the draft", "draft", "vectors", sign=1)
def nearby_meaning(given: Comparison) -> np.ndarray:
    """How like its vector is to those of the draft's parts that are most like the passage."""
    weights = by_rank(given.draft_meaning[:, 0], _NEARBY)
    return np.einsum("i,ij->j", weights / weights.sum(), given.draft_meaning[:, 1:])


@signal("the draft", "draft", "vectors")
def general_meaning(given: Comparison) -> np.ndarray:
    """How like its vector is to those of all the draft's parts. A general paper suits every one about as well."""
    return given.draft_meaning[:, 1:].mean(0)
