"""From signals and the networks' logits to a score, stage by stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from haystack_fbc.models.config import CheckpointConfig, LinearWeights, Stage
from haystack_fbc.models.signals import Values

DEPTHS: dict[Stage, int] = {"light": 30, "fbc": 10}
"""How many of the best candidates each network reads, unless more results are wanted."""

# FBC costs most of a query's time, and all but never rescues a candidate that scores lower than this.
_IN_DOUBT = 0.01
_ALWAYS_READ = 3

# What can be known about a pair, and the signals that are NaN where it is not.
_KNOWLEDGE = {
    "dates": ("date_gap", "same_days", "year_gap", "same_year"),
    "vectors": ("meaning", "rival_meaning", "company_meaning"),
    "list": ("crowding",),
    "references": ("votes",),
}
CASES = 2 ** len(_KNOWLEDGE)

Scorer = Callable[[np.ndarray], np.ndarray]
"""Gives a network's logits for the candidates at some places."""


def cases_of(values: Values) -> np.ndarray:
    """Number each candidate by what is known about it. Each case has weights of its own."""
    cases = np.zeros(len(values["words"]), int)
    for bit, signals in enumerate(_KNOWLEDGE.values()):
        for signal in values.keys() & signals:
            cases |= ~np.isnan(values[signal]) << bit
    return cases


def forgetting(values: Values, knowledge: str) -> Values:
    """Return ``values`` as they would be without ``dates`` or ``vectors``."""
    return values | {name: np.full_like(values[name], np.nan) for name in values.keys() & _KNOWLEDGE[knowledge]}


def case_name(case: int) -> str:
    return "+".join(["text", *(name for bit, name in enumerate(_KNOWLEDGE) if case >> bit & 1)])


def weights_for(config: CheckpointConfig, stage: Stage, case: int) -> LinearWeights:
    """A case that training never met uses the fullest one that it did meet and that needs nothing more."""
    fitted = config.stages[stage]
    usable = [known for known in range(CASES) if known & ~case == 0 and case_name(known) in fitted]
    return fitted[case_name(max(usable, key=int.bit_count))]


@dataclass(frozen=True)
class Ranking:
    """The candidates that reached the last stage, best first."""

    places: np.ndarray
    logits: np.ndarray
    contributions: Values
    """What each signal added to each logit, and the ``baseline`` that they are added to. NaN where it had no say."""

    @property
    def scores(self) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.logits))

    def shifted(self, shift: float) -> "Ranking":
        baseline = self.contributions["baseline"] + shift
        return Ranking(self.places, self.logits + shift, self.contributions | {"baseline": baseline})


def rank_stage(config: CheckpointConfig, stage: Stage, values: Values, places: np.ndarray) -> Ranking:
    cases = cases_of(values)[places]
    parts = {name: np.full(len(places), np.nan) for name in ("baseline", *values)}
    for case in np.unique(cases):
        linear, chosen = weights_for(config, stage, int(case)), cases == case
        parts["baseline"][chosen] = linear.bias
        for name, weight in linear.weights.items():
            parts[name][chosen] = weight * (values[name][places[chosen]] - config.centres[name])
    logits = np.nansum(list(parts.values()), axis=0)
    order = np.argsort(-logits, kind="stable")
    return Ranking(places[order], logits[order], {name: part[order] for name, part in parts.items()})


def to_read(stage: Stage, before: Ranking, top_k: int = 0) -> np.ndarray:
    """Return the places of the best candidates, as many as are worth a network's time."""
    depth = max(DEPTHS[stage], top_k)
    if stage == "fbc":
        depth = min(depth, max(_ALWAYS_READ, int((before.scores >= _IN_DOUBT).sum())))
    return before.places[:depth]


def rerank(
    config: CheckpointConfig, stage: Stage, values: Values, before: Ranking, read: np.ndarray, top_k: int = 0
) -> Ranking:
    """Score the places that a network has ``read``. The others within its depth keep their scores."""
    new, rest = rank_stage(config, stage, values, read), slice(len(read), max(DEPTHS[stage], top_k))
    logits = np.concatenate([new.logits, before.logits[rest]])
    order, unknown = np.argsort(-logits, kind="stable"), np.full(len(before.places), np.nan)
    parts = {
        name: np.concatenate([part, before.contributions.get(name, unknown)[rest]])[order]
        for name, part in new.contributions.items()
    }
    return Ranking(np.concatenate([new.places, before.places[rest]])[order], logits[order], parts)


def cascade(
    config: CheckpointConfig, values: Values, places: np.ndarray, scorers: Mapping[Stage, Scorer], top_k: int
) -> Ranking:
    """Order ``places`` by the signals, then the best few by each network in turn. Adds the logits to ``values``."""
    count = len(values["words"])
    ranking = rank_stage(config, "signals", values, places)
    for stage, scorer in scorers.items():
        places = to_read(stage, ranking, top_k)
        logits = values.setdefault(stage, np.full(count, np.nan))
        if len(unscored := places[np.isnan(logits[places])]):
            logits[unscored] = scorer(unscored)
        ranking = rerank(config, stage, values, ranking, places, top_k)
    return ranking.shifted(config.logit_shift)
