"""From signals and the networks' logits to a score, stage by stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np

from haystack_fbc.models.config import LinearWeights, Reading, Scoring, Stage
from haystack_fbc.ranking.finds import SIGNALS
from haystack_fbc.ranking.signals import Knowledge, Values

# The order gives each its bit in a case's number, and its place in the case's name.
_KNOWLEDGE = {
    knowledge: {name for name, signal in SIGNALS.items() if knowledge in signal.needs}
    for knowledge in get_args(Knowledge)
}
CASES = 2 ** len(_KNOWLEDGE)

Scorer = Callable[[np.ndarray], Values]
"""Gives a network's logits, by name, for the candidates at some places."""


def cases_of(values: Values) -> np.ndarray:
    """Number each candidate by what is known about it. Each case has weights of its own."""
    cases = np.zeros(len(values["words"]), int)
    for bit, signals in enumerate(_KNOWLEDGE.values()):
        for signal in values.keys() & signals:
            cases |= ~np.isnan(values[signal]) << bit
    return cases


def forgetting(values: Values, knowledge: str) -> Values:
    """Return ``values`` as they would be without ``dates``, ``vectors`` or a ``list``."""
    return values | {name: np.full_like(values[name], np.nan) for name in values.keys() & _KNOWLEDGE[knowledge]}


def case_name(case: int) -> str:
    return "+".join(["text", *(name for bit, name in enumerate(_KNOWLEDGE) if case >> bit & 1)])


def weights_for(scoring: Scoring, stage: Stage, case: int) -> LinearWeights:
    """A case that training never met uses the fullest one that it did meet and that needs nothing more."""
    fitted = scoring.stages[stage]
    usable = [known for known in range(CASES) if known & ~case == 0 and case_name(known) in fitted]
    return fitted[case_name(max(usable, key=int.bit_count))]


@dataclass(frozen=True)
class Ranking:
    """Candidates, best first."""

    places: np.ndarray
    logits: np.ndarray
    contributions: Values
    """What each signal added to each logit, and the ``baseline`` that they are added to. NaN where it had no say."""

    @property
    def scores(self) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.logits))

    def only(self, kept: np.ndarray) -> "Ranking":
        parts = {name: part[kept] for name, part in self.contributions.items()}
        return Ranking(self.places[kept], self.logits[kept], parts)


def rank_stage(scoring: Scoring, stage: Stage, values: Values, places: np.ndarray) -> Ranking:
    cases = cases_of(values)[places]
    parts = {name: np.full(len(places), np.nan) for name in ("baseline", *values)}
    for case in np.unique(cases):
        linear, chosen = weights_for(scoring, stage, int(case)), cases == case
        parts["baseline"][chosen] = linear.bias + scoring.logit_shift
        for name, weight in linear.weights.items():
            parts[name][chosen] = weight * (values[name][places[chosen]] - scoring.centres[name])
    logits = np.nansum(list(parts.values()), axis=0)
    order = np.argsort(-logits, kind="stable")
    return Ranking(places[order], logits[order], {name: part[order] for name, part in parts.items()})


def uses_signals(scoring: Scoring) -> bool:
    return any(linear.weights for linear in scoring.stages["signals"].values())


def reading_of(scoring: Scoring, stage: Stage, top_k: int = 0) -> Reading:
    """Without signals a candidate has no score until a network has read it, so all that are wanted are read."""
    reading: Reading = getattr(scoring.reading, stage)
    if uses_signals(scoring):
        return reading
    depth = max(reading.depth, top_k)
    return reading.model_copy(update={"depth": depth, "most": depth})


def to_read(reading: Reading, before: Ranking) -> np.ndarray:
    """Return the places of the best candidates, as many as are worth a network's time."""
    likely = int((before.scores >= reading.min_score).sum())
    return before.places[: min(max(reading.least, likely), reading.most, reading.depth)]


def rerank(scoring: Scoring, stage: Stage, values: Values, before: Ranking, read: np.ndarray, depth: int) -> Ranking:
    """Score the places that a network has ``read``, and reorder the best ``depth``. The others stay behind those."""
    new, unread = rank_stage(scoring, stage, values, read), ~np.isin(before.places, read)
    logits = np.concatenate([new.logits, before.logits[unread]])
    unknown = np.full(len(before.places), np.nan)
    parts = {
        name: np.concatenate([part, before.contributions.get(name, unknown)[unread]])
        for name, part in new.contributions.items()
    }
    order = np.arange(len(logits))
    order[:depth] = np.argsort(-logits[:depth], kind="stable")
    places = np.concatenate([new.places, before.places[unread]])
    # Scores must fall along the list, so none of those behind keeps one above that of the candidate before it.
    falling = np.minimum.accumulate(logits[order])
    parts = {name: part[order] for name, part in parts.items()}
    parts["baseline"] += falling - logits[order]
    return Ranking(places[order], falling, parts)


def add_logits(values: Values, read: np.ndarray, logits: Values) -> None:
    for name, column in logits.items():
        values[name] = np.full(len(values["words"]), np.nan)
        values[name][read] = column


def cascade(
    scoring: Scoring, values: Values, places: np.ndarray, scorers: Mapping[Stage, Scorer], top_k: int
) -> Ranking:
    """Order ``places`` by the signals, then the best few by each network in turn.

    Each network's logits are added to ``values``. Where they are there already, an earlier ranker has run it.
    """
    ranking = rank_stage(scoring, "signals", values, places)
    for stage, scorer in scorers.items():
        reading = reading_of(scoring, stage, top_k)
        if stage in values:
            read = ranking.places[~np.isnan(values[stage][ranking.places])]
        else:
            read = to_read(reading, ranking)
            add_logits(values, read, scorer(read))
        ranking = rerank(scoring, stage, values, ranking, read, max(reading.depth, len(read)))
    return ranking
