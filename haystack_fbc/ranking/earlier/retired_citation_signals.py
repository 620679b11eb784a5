"""The signals of a citation that no new checkpoint weighs."""

import numpy as np

from haystack_fbc.ranking.citations import NEAR, by_rank, in_company, weighed_votes, wide_votes
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import rivalry, signal

_BEST_FEW, _NEARBY = 3, 2


@signal("names", sign=1)
def entities(given: Comparison) -> np.ndarray:
    """How much of each one's entities occurs in the other."""
    return given.terms.coverage(given.terms.entity_share)


@signal("words", sign=1)
def numbers(given: Comparison) -> np.ndarray:
    """The cosine of the TF-IDF of their numbers."""
    return given.terms.query_cosines(given.terms.weights * given.terms.is_number)


@signal("similar stories", "list")
def rival_words(given: Comparison) -> np.ndarray:
    """Whether its words are closer to another candidate's than either's are to the query's."""
    return rivalry(given.words, given.distinct)


@signal("no abstract")
def title_only(given: Comparison) -> np.ndarray:
    """Whether the candidate has no abstract."""
    return np.array([not item.profile.digest.sentences for item in given.candidates], float)


@signal("meaning", "list", "vectors")
def title_meaning(given: Comparison) -> np.ndarray:
    """For a candidate with no abstract, how far its ``meaning`` lies above the list's."""
    cosines = given.meaning[0, 1:]
    return title_only.measure(given) * (cosines - np.nan_to_num(cosines).mean())


@signal("similar papers", "list", "vectors", of_all=True)
def best_meaning(given: Comparison) -> np.ndarray:
    """The ``meaning`` of the list's best few. The better they suit, the less an ordinary match counts."""
    cosines = given.meaning[0, 1:]
    return np.where(np.isnan(cosines), np.nan, np.sort(np.nan_to_num(cosines))[-_BEST_FEW:].mean())


@signal("similar papers", "list")
def company_words(given: Comparison) -> np.ndarray:
    """How like its words are to those of the candidates nearest the query."""
    return in_company(given, np.sqrt(given.words))


@signal("citations", "list", "references", sign=1)
def votes(given: Comparison) -> np.ndarray:
    """How many of the five or so nearest candidates cite it."""
    return np.log1p(weighed_votes(given, given.is_cited, NEAR) * 4)


@signal("citations", "list", "references")
def close_votes(given: Comparison) -> np.ndarray:
    """``wide_votes``, weighed by how near the candidate itself is."""
    return wide_votes.measure(given) * (given.closeness - given.closeness.mean())


@signal("the draft", "draft", "vectors", sign=1)
def nearby_meaning(given: Comparison) -> np.ndarray:
    """How like its vector is to those of the draft's parts that are most like the passage."""
    weights = by_rank(given.draft_meaning[:, 0], _NEARBY)
    return np.einsum("i,ij->j", weights / weights.sum(), given.draft_meaning[:, 1:])


@signal("the draft", "draft", "vectors")
def general_meaning(given: Comparison) -> np.ndarray:
    """How like its vector is to those of all the draft's parts. A general paper suits every one about as well."""
    return given.draft_meaning[:, 1:].mean(0)
