"""The signals of a running story. Here a crowd of like articles around both counts for a match."""

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import signal

CLOSE_CIRCLE, WIDE_CIRCLE = 3, 8
_LONGEST_CHAIN = 4
_LONG_LIST = 100


@signal("shared neighbours", "list", sign=1)
def circle_words(given: Comparison) -> np.ndarray:
    """The cosine of their TF-IDF, after each is averaged with its nearest neighbours in the list."""
    return given.circle_cosines(given.words, CLOSE_CIRCLE)


@signal("shared neighbours", "list", sign=1)
def circle_lead(given: Comparison) -> np.ndarray:
    """As ``circle_words``, for the titles and key sentences."""
    return given.circle_cosines(given.leads, WIDE_CIRCLE)


@signal("shared neighbours", "list", sign=1)
def chain(given: Comparison) -> np.ndarray:
    """The weakest link in the best chain of like articles from the query to the candidate."""
    return weakest_links(given.likeness)


@signal("the whole list", "list", of_all=True)
def list_size(given: Comparison) -> np.ndarray:
    """How many candidates there are. In a short list, any two share neighbours."""
    return np.full(len(given.candidates), np.log(min(len(given.candidates), _LONG_LIST)))


def weakest_links(links: np.ndarray) -> np.ndarray:
    best = links[0]
    for _ in range(_LONGEST_CHAIN - 1):
        best = np.maximum(best, np.minimum(best[:, None], links).max(0))
    return best[1:]
