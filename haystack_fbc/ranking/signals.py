"""Signals: cheap measures of how well each candidate goes with a query. None needs a store.

Each takes a ``Comparison``, and returns a value for each candidate.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.features import IN_TITLE, IS_NUMBER
from haystack_fbc.ranking.tables import SparseTable
from haystack_fbc.support.arrays import Ragged
from haystack_fbc.text.terms import characters_of, term_keys

Values = dict[str, np.ndarray]
"""For each signal, a value for each candidate. NaN where the signal cannot be known."""
Knowledge = Literal["dates", "vectors", "list", "references", "languages", "draft"]
"""What may or may not be known about a pair."""
Measure = Callable[[Comparison], np.ndarray]

CLOSE_CIRCLE, _WIDE_CIRCLE = 3, 8
NEAR_RANK, WIDE_RANK = 5, 30

_CROWDING_NEIGHBOURS = 10
_LONGEST_CHAIN, _LONG_LIST = 4, 100
_HALF_SATURATED_COSINE = 0.1
_PHRASES_IN_A_FIT, _FIT_OVER_SUBJECT = 0.1, 0.38
_LEAST_SPREAD = 1e-6
_A_RARE_NUMBER = 50
_LETTER_RUN = 4
_PHRASE_CHARACTERS = 6_000
_LONGEST_EVENT_DAYS = 30
_VOTE_KEPT_A_YEAR = 0.6
_FIT_A_LOG_DAY, _USUAL_LOG_DAYS, _SHARING_TEMPERATURE, _LEAST_FIT = 0.04, 5.0, 0.1, 0.01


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

    def values(self, comparison: Comparison) -> np.ndarray:
        lacks_list, lacks_draft = (
            "list" in self.needs and not comparison.is_list,
            "draft" in self.needs and not comparison.draft,
        )
        if lacks_list or lacks_draft or ("references" in self.needs and not len(comparison.voters)):
            return for_all(comparison, np.nan)
        return self.measure(comparison)


SIGNALS: dict[str, Signal] = {}
"""Every signal, by its name. ``retired`` adds its own."""


def signal(
    reason: str, *needs: Knowledge, sign: Literal[-1, 0, 1] = 0, crosses: bool = False, of_all: bool = False
) -> Callable[[Measure], Signal]:
    """Make a function the signal of its own name."""

    def register(measure: Measure) -> Signal:
        name = measure.__name__
        SIGNALS[name] = Signal(
            name=name, measure=measure, reason=reason, needs=needs, sign=sign, crosses=crosses, of_all=of_all
        )
        return SIGNALS[name]

    return register


# Words


@signal("words", sign=1)
def words(comparison: Comparison) -> np.ndarray:
    """The cosine of the whole texts' TF-IDF."""
    return np.sqrt(comparison.terms.query_cosine)


@signal("words", sign=1)
def subject(comparison: Comparison) -> np.ndarray:
    """The cosine of the whole texts, on a scale that soon levels off. A near copy makes no better a link."""
    return comparison.terms.query_cosine / (comparison.terms.query_cosine + _HALF_SATURATED_COSINE)


@signal("words", "list", sign=1)
def rare_words(comparison: Comparison) -> np.ndarray:
    """As ``words``, without those that the whole list shares."""
    terms = comparison.terms
    return np.sqrt(terms.query_cosines(terms.tfidf * terms.list_idf(terms.is_counted)))


@signal("title", sign=1)
def named(comparison: Comparison) -> np.ndarray:
    """How much of the candidate's title occurs in the query."""
    return comparison.terms.in_query(comparison.terms.title_shares)


@signal("title", sign=1)
def title(comparison: Comparison) -> np.ndarray:
    """How much of each one's title occurs in the other."""
    return mutual_coverage(comparison, comparison.terms.title_shares)


@signal("title", sign=1)
def title_words(comparison: Comparison) -> np.ndarray:
    """The cosine of the two titles' terms."""
    return np.sqrt(comparison.terms.query_cosines(comparison.terms.flagged_idf(IN_TITLE)))


@signal("words", sign=1)
def shared_phrases(comparison: Comparison) -> np.ndarray:
    """How many pairs of adjacent terms they share. A pair that several candidates have is divided among them."""
    return np.log1p(comparison.terms.shared_bigrams)


@signal("words", sign=1)
def phrases(comparison: Comparison) -> np.ndarray:
    """The cosine of the pairs of adjacent terms in their titles and openings."""
    batch = comparison.batch
    opening = batch.running.where(
        (batch.sentences.values["start"] < _PHRASE_CHARACTERS).repeat(batch.sentence_cells.sizes)
    )
    bigrams = []
    for part in (batch.titles, opening):
        keys, is_pair = batch.keys.values[part.values], part.rows[1:] == part.rows[:-1]
        bigrams.append((part.rows[1:] << 32 | keys[:-1] * np.uint32(0x9E3779B1) + keys[1:])[is_pair])
    cells, counts = np.unique(np.concatenate(bigrams), return_counts=True)
    table = SparseTable(Ragged(cells.astype(np.uint32), np.bincount(cells >> 32, minlength=len(batch))))
    return np.sqrt(
        table.query_cosines((1 + np.log(counts)) * (table.list_idf(counts > 0) if comparison.is_list else 1))
    )


@signal("words", sign=1, crosses=True)
def shared_numbers(comparison: Comparison) -> np.ndarray:
    """How many rare numbers they share. A cosine would be high for two texts whose only number is the year."""
    if not comparison.batch.languages[0]:
        return for_all(comparison, np.nan)
    return np.log1p(comparison.terms.in_query(comparison.terms.flagged_idf(IS_NUMBER) ** 2) / _A_RARE_NUMBER)


@signal("words", sign=1)
def characters(comparison: Comparison) -> np.ndarray:
    """The cosine of the TF-IDF of single Chinese characters, which abbreviations keep."""
    if not (own := _parts_of_terms(comparison, 0, characters_of)):
        return for_all(comparison, np.nan)
    bags = [own, *(_parts_of_terms(comparison, row, characters_of) for row in range(1, len(comparison.batch)))]
    table, counts = _bag_table(bags)
    idf = comparison.terms.idf.character_weights([character for bag in bags for character in bag])
    # Most occurrences lie in two terms.
    return table.query_cosines(np.array(idf) * (1 + np.log(np.maximum(counts / 2, 1))))


@signal("words", sign=1)
def spelling(comparison: Comparison) -> np.ndarray:
    """The cosine of their terms' runs of four letters, which compounds and inflected forms keep."""
    if not _is_alone_in_a_language(comparison):
        return for_all(comparison, np.nan)
    table, counts = _bag_table([_parts_of_terms(comparison, row, _letter_runs) for row in range(len(comparison.batch))])
    return table.query_cosines(1 + np.log(counts))


@signal("words", sign=1)
def contained(comparison: Comparison) -> np.ndarray:
    """How much of one's TF-IDF occurs in the other, taking whichever way round gives more."""
    if not _is_alone_in_a_language(comparison):
        return for_all(comparison, np.nan)
    shares = comparison.terms.shares(comparison.terms.tfidf**2)
    return np.sqrt(np.maximum(comparison.terms.in_query(shares), comparison.terms.in_candidates(shares)))


# One sentence of the query


@signal("one sentence", sign=1)
def best_sentence(comparison: Comparison) -> np.ndarray:
    """How well it fits the query's sentence that suits it best."""
    return np.sqrt(comparison.terms.sentence_fits.max(0))


def headline_subject(comparison: Comparison) -> np.ndarray:
    """Return a headline's fit on the scale of ``subject``. Its cosine mostly tells how short a candidate is."""
    return (
        best_sentence.measure(comparison) + _PHRASES_IN_A_FIT * shared_phrases.measure(comparison) - _FIT_OVER_SUBJECT
    )


@signal("one sentence", sign=1)
def key_sentence(comparison: Comparison) -> np.ndarray:
    """How well it fits the query's sentence that suits it best, times its share among that sentence's candidates.

    Of two that fit alike, the one that is nearer in time has the greater share.
    """
    fits, days = comparison.terms.sentence_fits, np.nan_to_num(np.log1p(comparison.days_apart), nan=_USUAL_LOG_DAYS)
    claims = (fits - _FIT_A_LOG_DAY * days) / _SHARING_TEMPERATURE
    shares = np.exp(claims - claims.max(1, keepdims=True))
    return np.log(_LEAST_FIT + (fits * shares / shares.sum(1, keepdims=True)).max(0))


@signal("one sentence", "list", "vectors", sign=1)
def sentence_meaning(comparison: Comparison) -> np.ndarray:
    """By how much its vector suits one of the query's sentences better than the list's do."""
    return _less_the_mean(comparison.sentence_vector_cosine).max(0)


# Vectors


@signal("meaning", "vectors", sign=1, crosses=True)
def meaning(comparison: Comparison) -> np.ndarray:
    """The cosine of their vectors."""
    return comparison.query_vector_cosine


@signal("meaning", "list", "vectors", sign=1, crosses=True)
def relative_meaning(comparison: Comparison) -> np.ndarray:
    """By how many standard deviations its ``meaning`` is above the list's. Sites and encoders differ in that spread."""
    above = _less_the_mean(comparison.query_vector_cosine)
    return above / max(np.sqrt(np.nansum(above * above) / comparison.size), _LEAST_SPREAD)


@signal("meaning", "languages", crosses=True)
def other_language(comparison: Comparison) -> np.ndarray:
    """That the candidate is in another language, so that its words say nothing."""
    return np.where(comparison.is_foreign, 1.0, np.nan)


@signal("meaning", "languages", "vectors", sign=1, crosses=True)
def meaning_across(comparison: Comparison) -> np.ndarray:
    """The ``meaning`` of a candidate in another language, where it must stand in for the words too."""
    return np.where(comparison.is_foreign, comparison.query_vector_cosine, np.nan)


@signal("meaning", crosses=True, of_all=True)
def no_vectors(comparison: Comparison) -> np.ndarray:
    """That no candidate's ``meaning`` is known."""
    return for_all(comparison, 1 if np.isnan(comparison.query_vector_cosine).all() else np.nan)


# The draft around a passage


@signal("the draft", "draft", sign=1)
def draft_words(comparison: Comparison) -> np.ndarray:
    """How like its words are to those of the draft's title and abstract."""
    return np.sqrt(comparison.whole_work.query_cosine)


@signal("the draft", "list", "vectors", sign=1)
def paragraph_meaning(comparison: Comparison) -> np.ndarray:
    """By how much its vector suits the paragraph around a sentence better than the sentence, beside the list's."""
    return _less_the_mean(comparison.paragraph_vector_cosine - comparison.query_vector_cosine)


# Dates


@signal("date", "dates", sign=-1, crosses=True)
def log_days(comparison: Comparison) -> np.ndarray:
    """The days between them, on a scale of months and years."""
    return np.log1p(comparison.days_apart)


@signal("date", "dates", sign=-1, crosses=True)
def event_days(comparison: Comparison) -> np.ndarray:
    """The days between them, up to a month. An event is over by then, so a later report of it is only misdated."""
    return np.log1p(np.minimum(comparison.days_apart, _LONGEST_EVENT_DAYS))


@signal("date", crosses=True)
def undated(comparison: Comparison) -> np.ndarray:
    """That the days between them are unknown."""
    return np.where(np.isnan(comparison.days_apart), 1.0, np.nan)


@signal("date", crosses=True, of_all=True)
def no_dates(comparison: Comparison) -> np.ndarray:
    """That they are unknown for every candidate."""
    return for_all(comparison, 1 if np.isnan(comparison.days_apart).all() else np.nan)


@signal("year", "dates")
def year_gap(comparison: Comparison) -> np.ndarray:
    """The candidate's age in years."""
    return np.log1p(_ages(comparison))


@signal("year", "dates")
def same_year(comparison: Comparison) -> np.ndarray:
    """Whether it is of the query's own year."""
    return 1 - np.minimum(_ages(comparison), 1)


# The other candidates


@signal("the whole list", "list", of_all=True)
def list_size(comparison: Comparison) -> np.ndarray:
    """How many candidates there are. In a short list, any two share neighbours."""
    return for_all(comparison, np.log(min(comparison.size, _LONG_LIST)))


@signal("similar stories", "list")
def crowding(comparison: Comparison) -> np.ndarray:
    """How like the candidate is to its nearest other candidates."""
    return _like_its_neighbours(comparison, comparison.terms.tfidf_cosine)


@signal("similar stories", "list", "vectors", crosses=True)
def crowding_meaning(comparison: Comparison) -> np.ndarray:
    """As ``crowding``, for the vectors."""
    return where_meaning_is_known(comparison, _like_its_neighbours(comparison, known_vector_cosine(comparison)))


@signal("similar stories", "list", "vectors", crosses=True)
def rival_meaning(comparison: Comparison) -> np.ndarray:
    """Whether its vector is closer to another candidate's than either's is to the query's."""
    return where_meaning_is_known(comparison, rivalry(comparison, known_vector_cosine(comparison)))


@signal("similar papers", "list", "vectors")
def company_meaning(comparison: Comparison) -> np.ndarray:
    """How like its vector is to those of the candidates nearest the query."""
    return where_meaning_is_known(comparison, like_the_nearest(comparison, comparison.vector_cosine))


@signal("shared neighbours", "list", sign=1)
def circle_words(comparison: Comparison) -> np.ndarray:
    """The cosine of their TF-IDF, after each is averaged with its nearest neighbours in the list."""
    return comparison.smoothed_cosines(comparison.terms.tfidf_cosine, CLOSE_CIRCLE)


@signal("shared neighbours", "list", sign=1)
def wide_circle_words(comparison: Comparison) -> np.ndarray:
    """As ``circle_words``, with more neighbours. A site has many more posts on a topic than reports of an event."""
    return comparison.smoothed_cosines(comparison.terms.tfidf_cosine, _WIDE_CIRCLE)


@signal("shared neighbours", "list", sign=1)
def circle_lead(comparison: Comparison) -> np.ndarray:
    """As ``circle_words``, for the titles and key sentences."""
    return comparison.smoothed_cosines(comparison.terms.lead_cosine, _WIDE_CIRCLE)


@signal("shared neighbours", "list", sign=1)
def chain(comparison: Comparison) -> np.ndarray:
    """The weakest link in the best chain of like articles from the query to the candidate."""
    return weakest_links(comparison.blended_similarity)


# The candidates' own references. The query's never count.


@signal("links", "list", "references", sign=1)
def linked(comparison: Comparison) -> np.ndarray:
    """How often other candidates link to it. Those count most that are like the query, and have few links."""
    counts = np.array(list(map(len, comparison.batch.references[1:])))[comparison.voters]
    return np.sqrt((comparison.is_cited * (comparison.terms.query_cosine[comparison.voters] / np.sqrt(counts))).sum(1))


@signal("citations", "list", "references")
def wide_votes(comparison: Comparison) -> np.ndarray:
    """How many of the thirty or so nearest candidates cite it."""
    return np.log1p(weighed_votes(comparison, comparison.is_cited, WIDE_RANK))


@signal("citations", "list", "references", sign=1)
def recent_votes(comparison: Comparison) -> np.ndarray:
    """As ``wide_votes``, where a vote fades with its years before the newest. What a field cites soon changes."""
    years = comparison.batch.years[1:][comparison.voters]
    kept = _VOTE_KEPT_A_YEAR ** np.nan_to_num(np.fmax.reduce(years) - years)
    return np.log1p(weighed_votes(comparison, comparison.is_cited * kept, WIDE_RANK))


@signal("citations", "list", "references")
def close_recent_votes(comparison: Comparison) -> np.ndarray:
    """``recent_votes``, weighed by how near the candidate itself is. A near one needs them less."""
    return recent_votes.measure(comparison) * (comparison.closeness - comparison.closeness.mean())


@signal("year", "list", "references", "dates")
def too_new_for_votes(comparison: Comparison) -> np.ndarray:
    """Whether no candidate with references is newer, so that a lack of votes says nothing."""
    years = comparison.batch.years[1:]
    return (years >= np.fmax.reduce(years[comparison.voters])).astype(float)


@signal("citations", "list", "references")
def exposure(comparison: Comparison) -> np.ndarray:
    """How many of the nearest candidates are young enough to have cited it."""
    years = comparison.batch.years[1:]
    return np.log1p(weighed_votes(comparison, ~(years[:, None] > years[comparison.voters]), WIDE_RANK))


@signal("citations", "list", "references")
def cites_nearest(comparison: Comparison) -> np.ndarray:
    """How many of the nearest candidates it cites."""
    cited = np.zeros(comparison.size)
    cited[comparison.voters] = (comparison.is_cited.T * rank_weights(comparison.closeness, 2 * NEAR_RANK)).sum(1)
    return np.log1p(cited * 3)


def for_all(comparison: Comparison, value: float) -> np.ndarray:
    return np.full(comparison.size, value, float)


def known_vector_cosine(comparison: Comparison) -> np.ndarray:
    return np.where(np.isnan(comparison.vector_cosine), 0, comparison.vector_cosine)


def where_meaning_is_known(comparison: Comparison, values: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(comparison.query_vector_cosine), np.nan, values)


def mutual_coverage(comparison: Comparison, shares: np.ndarray) -> np.ndarray:
    """Return the part of one side's ``shares`` that occurs in the other, averaged over both directions."""
    return (comparison.terms.in_query(shares) + comparison.terms.in_candidates(shares)) / 2


def rivalry(comparison: Comparison, cosines: np.ndarray) -> np.ndarray:
    """Return by how much a candidate and another are closer to each other than either is to the query."""
    to_query = cosines[0, 1:]
    return ((cosines[1:, 1:] - np.maximum.outer(to_query, to_query)) * comparison.are_neighbours).max(1, initial=0)


def like_the_nearest(comparison: Comparison, cosines: np.ndarray) -> np.ndarray:
    """Return how like each candidate is to the other candidates, of which those nearest the query count most."""
    others = ~np.eye(comparison.size, dtype=bool) * rank_weights(comparison.closeness, NEAR_RANK)
    return (others * cosines[1:, 1:]).sum(1) / others.sum(1)


def weakest_links(links: np.ndarray) -> np.ndarray:
    best = links[0]
    for _ in range(_LONGEST_CHAIN - 1):
        best = np.maximum(best, np.minimum(best[:, None], links).max(0))
    return best[1:]


def weighed_votes(comparison: Comparison, by_voter: np.ndarray, half: int) -> np.ndarray:
    return (by_voter * rank_weights(comparison.closeness[comparison.voters], half)).sum(1)


def rank_weights(closeness: np.ndarray, half: int) -> np.ndarray:
    """Weigh the closest by 1, and the one at rank ``half`` by a half."""
    ranks = np.argsort(np.argsort(-closeness, kind="stable"))
    return 1 / (1 + (ranks / half) ** 2)


def _like_its_neighbours(comparison: Comparison, cosines: np.ndarray) -> np.ndarray:
    neighbours = min(_CROWDING_NEIGHBOURS, comparison.size - 1)
    return np.sort(cosines[1:, 1:] * comparison.are_neighbours)[:, -neighbours:].mean(1)


def _less_the_mean(values: np.ndarray) -> np.ndarray:
    """Subtract the mean of the known values along the last axis."""
    known = (~np.isnan(values)).sum(-1, keepdims=True).clip(min=1)
    return values - np.nansum(values, -1, keepdims=True) / known


def _ages(comparison: Comparison) -> np.ndarray:
    own, years = comparison.batch.years[0], comparison.batch.years[1:]
    if np.isnan(own) and comparison.is_list:
        # A draft has no date, and is at least as new as the library.
        own = np.fmax.reduce(years)
    return np.maximum(own - years, 0)


def _is_alone_in_a_language(comparison: Comparison) -> bool:
    """The shipped term counts may not know a detected language. But a list says more than these signals do."""
    return bool(comparison.batch.languages[0]) and not comparison.is_list


def _letter_runs(term: str) -> list[str]:
    return [f"^{term}$"[start : start + _LETTER_RUN] for start in range(max(len(term) + 3 - _LETTER_RUN, 1))]


def _parts_of_terms(comparison: Comparison, row: int, parts: Callable[[str], Sequence[str]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for term, count in comparison.batch.digest(row).term_counts.items():
        for part in parts(term):
            counts[part] += count
    return counts


def _bag_table(bags: Sequence[Mapping[str, int]]) -> tuple[SparseTable, np.ndarray]:
    """Return a table of the bags, and each cell's count."""
    counts = np.array([count for bag in bags for count in bag.values()], float)
    return SparseTable(Ragged.of(list(map(term_keys, bags)))), counts
