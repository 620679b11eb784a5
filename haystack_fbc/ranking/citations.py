"""The signals of a citation: years, thin records, and what the query's nearest papers cite.

They read the candidates' own references, and never the query's.
"""

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import signal
from haystack_fbc.ranking.term_table import BagTable

_NEAR, _WIDE = 5, 30
_BEST_FEW = 3
_CITING_SHOWN = 5


@signal("title", sign=1)
def named(given: Comparison) -> np.ndarray:
    """How much of the candidate's title occurs in the query."""
    return given.terms.in_query(given.terms.title_share)


@signal("words", sign=1)
def phrases(given: Comparison) -> np.ndarray:
    """The cosine of their pairs of adjacent terms."""
    table = BagTable([item.profile.phrases for item in given.items])
    return np.sqrt(table.query_cosines(table.weights * (table.rarity() if given.is_list else 1)))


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
    return _in_company(given, np.sqrt(given.words))


@signal("similar papers", "list", "vectors")
def company_meaning(given: Comparison) -> np.ndarray:
    """As ``company_words``, for the vectors."""
    return np.where(np.isnan(given.meaning[0, 1:]), np.nan, _in_company(given, given.meaning))


@signal("one sentence", "list", "vectors", sign=1)
def sentence_meaning(given: Comparison) -> np.ndarray:
    """By how much its vector suits one of the query's sentences better than the list's do."""
    cosines = given.sentence_meaning
    return (cosines - _mean_of_known(cosines)[:, None]).max(0)


@signal("similar papers", "list", "vectors", sign=-1)
def generality(given: Comparison) -> np.ndarray:
    """How like its vector is to all the other candidates'. A general paper is near every query of its field."""
    return _mean_of_known(np.where(np.eye(len(given.candidates)), np.nan, given.meaning[1:, 1:]))


@signal("year", "dates")
def year_gap(given: Comparison) -> np.ndarray:
    """The candidate's age in years."""
    return np.log1p(_ages(given))


@signal("year", "dates")
def same_year(given: Comparison) -> np.ndarray:
    """Whether it is of the query's own year."""
    return 1 - np.minimum(_ages(given), 1)


@signal("citations", "list", "references", sign=1)
def votes(given: Comparison) -> np.ndarray:
    """How many of the five or so nearest candidates cite it."""
    return np.log1p(_weighed_votes(given, given.is_cited, _NEAR) * 4)


@signal("citations", "list", "references")
def wide_votes(given: Comparison) -> np.ndarray:
    """How many of the thirty or so nearest candidates cite it."""
    return np.log1p(_weighed_votes(given, given.is_cited, _WIDE))


@signal("citations", "list", "references")
def exposure(given: Comparison) -> np.ndarray:
    """How many of the nearest candidates are young enough to have cited it."""
    could_be_cited = ~(given.years[:, None] > given.years[given.voters])
    return np.log1p(_weighed_votes(given, could_be_cited, _WIDE))


@signal("citations", "list", "references")
def close_votes(given: Comparison) -> np.ndarray:
    """``wide_votes``, weighed by how near the candidate itself is."""
    return wide_votes.measure(given) * (given.closeness - given.closeness.mean())


@signal("citations", "list", "references")
def cites_nearest(given: Comparison) -> np.ndarray:
    """How many of the nearest candidates it cites."""
    cited = np.zeros(len(given.candidates))
    cited[given.voters] = (given.is_cited.T * by_rank(given.closeness, 2 * _NEAR)).sum(1)
    return np.log1p(cited * 3)


def citing_papers(given: Comparison) -> list[list[str]]:
    """For each candidate, the ids of the few others nearest the query that cite it."""
    nearest_first = np.argsort(-given.words[0, 1:][given.voters], kind="stable")
    ids = np.array([given.candidates[at].id for at in given.voters], object)[nearest_first]
    return [ids[row][:_CITING_SHOWN].tolist() for row in given.is_cited[:, nearest_first]]


def _mean_of_known(rows: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(rows).mean(1).filled(np.nan)


def _ages(given: Comparison) -> np.ndarray:
    # A draft has no date, and is at least as new as the library.
    newest = np.nanmax(given.years) if given.is_list and not np.isnan(given.years).all() else np.nan
    return np.maximum((given.query.year or newest) - given.years, 0)


def _in_company(given: Comparison, cosines: np.ndarray) -> np.ndarray:
    """How like each candidate is to the other candidates, of which those nearest the query count most."""
    others = ~np.eye(len(given.candidates), dtype=bool) * by_rank(given.closeness, _NEAR)
    return (others * cosines[1:, 1:]).sum(1) / others.sum(1)


def _weighed_votes(given: Comparison, by_voter: np.ndarray, half: int) -> np.ndarray:
    return (by_voter * by_rank(given.closeness[given.voters], half)).sum(1)


def by_rank(closeness: np.ndarray, half: int) -> np.ndarray:
    """Weigh the closest by 1, and the one at rank ``half`` by a half."""
    ranks = np.argsort(np.argsort(-closeness, kind="stable"))
    return 1 / (1 + (ranks / half) ** 2)
