"""The signals of a citation: sentences, years, and what the query's nearest papers cite.

They read the candidates' own references, and never the query's.
"""

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import signal
from haystack_fbc.ranking.term_table import BagTable

NEAR, _WIDE = 5, 30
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


@signal("similar papers", "list", "vectors")
def company_meaning(given: Comparison) -> np.ndarray:
    """How like its vector is to those of the candidates nearest the query."""
    return np.where(np.isnan(given.meaning[0, 1:]), np.nan, in_company(given, given.meaning))


@signal("one sentence", "list", "vectors", sign=1)
def sentence_meaning(given: Comparison) -> np.ndarray:
    """By how much its vector suits one of the query's sentences better than the list's do."""
    cosines = given.sentence_meaning
    return (cosines - np.ma.masked_invalid(cosines).mean(1).filled(np.nan)[:, None]).max(0)


@signal("the draft", "list", "vectors", sign=1)
def paragraph_meaning(given: Comparison) -> np.ndarray:
    """By how much its vector suits the paragraph around a sentence better than the sentence, beside the list's."""
    gains = given.paragraph_meaning - given.meaning[0, 1:]
    return gains if np.isnan(gains).all() else gains - np.nanmean(gains)


@signal("the draft", "draft", sign=1)
def draft_words(given: Comparison) -> np.ndarray:
    """How like its words are to those of the draft's title and abstract."""
    return np.sqrt(given.opening_words)


@signal("year", "dates")
def year_gap(given: Comparison) -> np.ndarray:
    """The candidate's age in years."""
    return np.log1p(_ages(given))


@signal("year", "dates")
def same_year(given: Comparison) -> np.ndarray:
    """Whether it is of the query's own year."""
    return 1 - np.minimum(_ages(given), 1)


@signal("citations", "list", "references")
def wide_votes(given: Comparison) -> np.ndarray:
    """How many of the thirty or so nearest candidates cite it."""
    return np.log1p(weighed_votes(given, given.is_cited, _WIDE))


@signal("citations", "list", "references")
def exposure(given: Comparison) -> np.ndarray:
    """How many of the nearest candidates are young enough to have cited it."""
    could_be_cited = ~(given.years[:, None] > given.years[given.voters])
    return np.log1p(weighed_votes(given, could_be_cited, _WIDE))


@signal("citations", "list", "references")
def cites_nearest(given: Comparison) -> np.ndarray:
    """How many of the nearest candidates it cites."""
    cited = np.zeros(len(given.candidates))
    cited[given.voters] = (given.is_cited.T * by_rank(given.closeness, 2 * NEAR)).sum(1)
    return np.log1p(cited * 3)


def citing_papers(given: Comparison) -> list[list[str]]:
    """For each candidate, the ids of the few others nearest the query that cite it."""
    nearest_first = np.argsort(-given.words[0, 1:][given.voters], kind="stable")
    ids = np.array([given.candidates[at].id for at in given.voters], object)[nearest_first]
    return [ids[row][:_CITING_SHOWN].tolist() for row in given.is_cited[:, nearest_first]]


def _ages(given: Comparison) -> np.ndarray:
    # A draft has no date, and is at least as new as the library.
    newest = np.nanmax(given.years) if given.is_list and not np.isnan(given.years).all() else np.nan
    return np.maximum((given.query.year or newest) - given.years, 0)


def in_company(given: Comparison, cosines: np.ndarray) -> np.ndarray:
    """How like each candidate is to the other candidates, of which those nearest the query count most."""
    others = ~np.eye(len(given.candidates), dtype=bool) * by_rank(given.closeness, NEAR)
    return (others * cosines[1:, 1:]).sum(1) / others.sum(1)


def weighed_votes(given: Comparison, by_voter: np.ndarray, half: int) -> np.ndarray:
    return (by_voter * by_rank(given.closeness[given.voters], half)).sum(1)


def by_rank(closeness: np.ndarray, half: int) -> np.ndarray:
    """Weigh the closest by 1, and the one at rank ``half`` by a half."""
    ranks = np.argsort(np.argsort(-closeness, kind="stable"))
    return 1 / (1 + (ranks / half) ** 2)
