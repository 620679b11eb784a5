"""What only checkpoints of formats 1 and 2 need: their way of scoring, and the signals that no later one weighs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

import numpy as np

from haystack_fbc.models.config import CaseScoring, Readings, Scorer, Stage, Weights
from haystack_fbc.ranking import signals
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.features import IN_ENTITY, IS_KEY, IS_NUMBER
from haystack_fbc.ranking.signals import SIGNALS, Knowledge, Values, signal

_LONGEST_GAP_DAYS, _NEWS_CYCLE_DAYS = 365, 3
_SIMILARITY_A_LOG_DAY, _USUAL_LOG_DAYS = 0.02, 4.5
_BEST_FEW, _NEARBY_RANK = 3, 2
# The order gives each its bit in a case's number, and its place in the case's name.
_KNOWLEDGE: tuple[Knowledge, ...] = get_args(Knowledge)


@dataclass(frozen=True)
class ScoringByCase:
    """Scores with one set of weights for each case of what is known about a pair."""

    stored: CaseScoring

    @property
    def reading(self) -> Readings:
        return self.stored.reading

    @property
    def usual_meaning(self) -> float:
        return self.stored.centres.get("meaning", 0)

    def signal_names(self, *, in_list: bool) -> Collection[str]:
        weighed = {name for case in self.stored.stages["signals"].values() for name in case.weights}
        return [name for name in SIGNALS if name in weighed]

    def stages(self, values: Values) -> Collection[Stage]:
        return self.stored.stages

    def completed(self, values: Values) -> Values:
        return values

    def parts(self, stage: Stage, values: Values, candidates: np.ndarray) -> Values:
        cases = self._cases(values)[candidates]
        parts = {name: np.full(len(candidates), np.nan) for name in ("baseline", *values)}
        for case in np.unique(cases):
            linear, chosen = self._weights(stage, int(case)), cases == case
            parts["baseline"][chosen] = linear.bias + self.stored.logit_shift
            for name in linear.weights.keys() & values.keys():
                parts[name][chosen] = linear.weights[name] * (
                    values[name][candidates[chosen]] - self.stored.centres[name]
                )
        return parts

    def as_scorer(self) -> Scorer:
        """Return the signals' weights for the fullest cases, for training to start from."""
        everything = 2 ** len(_KNOWLEDGE) - 1 - _bit("languages")
        in_list, alone = (self._weights("signals", case) for case in (everything, everything - _bit("list")))
        return Scorer(
            reading=self.reading, neutral=self.stored.centres, in_list={"signals": in_list}, alone={"signals": alone}
        )

    def _cases(self, values: Values) -> np.ndarray:
        cases = np.zeros(len(values["words"]), int)
        for name in values.keys() & set(self.signal_names(in_list=True)):
            cases |= ~np.isnan(values[name]) * sum(map(_bit, SIGNALS[name].needs))
        return cases

    def _weights(self, stage: Stage, case: int) -> Weights:
        """A case that training never met uses the fullest one that it did meet and that needs nothing more."""
        fitted = self.stored.stages[stage]
        usable = [known for known in range(case + 1) if known & ~case == 0 and _name(known) in fitted]
        return fitted[_name(max(usable, key=int.bit_count))]


def _bit(knowledge: Knowledge) -> int:
    return 1 << _KNOWLEDGE.index(knowledge)


def _name(case: int) -> str:
    return "+".join(["text", *(name for name in _KNOWLEDGE if case & _bit(name))])


@signal("words", sign=1)
def lead(comparison: Comparison) -> np.ndarray:
    """The cosine of the terms in their titles and key sentences."""
    return np.sqrt(comparison.terms.lead_cosine[0, 1:])


@signal("names", sign=1)
def entities(comparison: Comparison) -> np.ndarray:
    """How much of each one's entities occurs in the other."""
    return signals.mutual_coverage(comparison, comparison.terms.shares(comparison.terms.flagged_idf(IN_ENTITY) ** 2))


@signal("words", sign=1)
def numbers(comparison: Comparison) -> np.ndarray:
    """The cosine of the TF-IDF of their numbers."""
    return comparison.terms.query_cosines(comparison.terms.tfidf * (comparison.batch.flags & IS_NUMBER > 0))


@signal("date", "dates", sign=-1, crosses=True)
def date_gap(comparison: Comparison) -> np.ndarray:
    """The days between them, on a scale of months."""
    return np.log1p(np.minimum(comparison.days_apart, _LONGEST_GAP_DAYS))


@signal("date", "dates", sign=1, crosses=True)
def same_days(comparison: Comparison) -> np.ndarray:
    """The days between them, on a scale of days."""
    return np.exp(-comparison.days_apart / _NEWS_CYCLE_DAYS)


@signal("similar stories", "list", sign=-1, of_all=True)
def background(comparison: Comparison) -> np.ndarray:
    """How like the query the list's ordinary candidates are. Where all are alike, likeness says less."""
    return signals.for_all(comparison, np.sqrt(np.median(comparison.terms.query_cosine)))


@signal("similar stories", "list")
def rival_words(comparison: Comparison) -> np.ndarray:
    """Whether its words are closer to another candidate's than either's are to the query's."""
    return signals.rivalry(comparison, comparison.terms.tfidf_cosine)


@signal("shared neighbours", "list", "vectors", sign=1, crosses=True)
def circle_meaning(comparison: Comparison) -> np.ndarray:
    """As ``circle_words``, for the vectors."""
    cosines = comparison.smoothed_cosines(signals.known_vector_cosine(comparison), signals.CLOSE_CIRCLE)
    return signals.where_meaning_is_known(comparison, cosines)


@signal("shared neighbours", "list", "dates", sign=1)
def chain_in_time(comparison: Comparison) -> np.ndarray:
    """As ``chain``, where a link is weaker the more days it spans."""
    days = comparison.batch.days
    spans = np.nan_to_num(np.log1p(np.abs(np.subtract.outer(days, days))), nan=_USUAL_LOG_DAYS)
    links = signals.weakest_links(comparison.blended_similarity - _SIMILARITY_A_LOG_DAY * spans)
    return np.where(np.isnan(comparison.days_apart), np.nan, links)


@signal("no abstract")
def title_only(comparison: Comparison) -> np.ndarray:
    """Whether the candidate has no abstract."""
    sentences = comparison.batch.sentences
    return (sentences.where(sentences.values["flags"] & IS_KEY > 0).sizes[1:] == 0).astype(float)


@signal("meaning", "list", "vectors")
def title_meaning(comparison: Comparison) -> np.ndarray:
    """For a candidate with no abstract, how far its ``meaning`` lies above the list's."""
    cosines = comparison.query_vector_cosine
    return title_only.measure(comparison) * (cosines - np.nan_to_num(cosines).mean())


@signal("similar papers", "list", "vectors", of_all=True)
def best_meaning(comparison: Comparison) -> np.ndarray:
    """The ``meaning`` of the list's best few. The better they suit, the less an ordinary match counts."""
    return signals.where_meaning_is_known(
        comparison, np.sort(np.nan_to_num(comparison.query_vector_cosine))[-_BEST_FEW:].mean()
    )


@signal("similar papers", "list")
def company_words(comparison: Comparison) -> np.ndarray:
    """How like its words are to those of the candidates nearest the query."""
    return signals.like_the_nearest(comparison, np.sqrt(comparison.terms.tfidf_cosine))


@signal("citations", "list", "references", sign=1)
def votes(comparison: Comparison) -> np.ndarray:
    """How many of the five or so nearest candidates cite it."""
    return np.log1p(signals.weighed_votes(comparison, comparison.is_cited, signals.NEAR_RANK) * 4)


@signal("citations", "list", "references")
def close_votes(comparison: Comparison) -> np.ndarray:
    """``wide_votes``, weighed by how near the candidate itself is."""
    return signals.wide_votes.measure(comparison) * (comparison.closeness - comparison.closeness.mean())


@signal("the draft", "draft", "vectors", sign=1)
def nearby_meaning(comparison: Comparison) -> np.ndarray:
    """How like its vector is to those of the draft's parts that are most like the passage."""
    weights = signals.rank_weights(comparison.draft_vector_cosine[:, 0], _NEARBY_RANK)
    return np.einsum("i,ij->j", weights / weights.sum(), comparison.draft_vector_cosine[:, 1:])


@signal("the draft", "draft", "vectors")
def general_meaning(comparison: Comparison) -> np.ndarray:
    """How like its vector is to those of all the draft's parts. A general paper suits every one about as well."""
    return comparison.draft_vector_cosine[:, 1:].mean(0)
