"""From signals and the networks' logits to a score, stage by stage."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from haystack_fbc.models.config import Reading, Readings, Scorer, Stage, Weights
from haystack_fbc.ranking.signals import SIGNALS, Values

Network = Callable[[np.ndarray], Values]
"""Takes some candidates, and gives their logits by name."""
LEVELS = ("leaders", "field")
"""The mean of the signals' sum over the list's best, and its median. They move the scores, and never the order."""

_LEADERS = 10
_USUAL_CHANGE = 1
"""About how far a network moves a logit."""


class Scoring(Protocol):
    """A checkpoint's weights for one find."""

    @property
    def reading(self) -> Readings: ...

    @property
    def usual_meaning(self) -> float:
        """The mean ``meaning`` of the candidates that it was fitted on."""

    def signal_names(self, *, in_list: bool) -> Collection[str]:
        """Return the signals that have a say."""

    def stages(self, values: Values) -> Collection[Stage]: ...

    def completed(self, values: Values) -> Values:
        """Add what can be worked out only while the list is whole."""

    def parts(self, stage: Stage, values: Values, candidates: np.ndarray) -> Values:
        """Return the ``baseline``, and what each signal adds to it. NaN where it has no say."""


@dataclass(frozen=True)
class LinearScoring:
    scorer: Scorer

    @property
    def reading(self) -> Readings:
        return self.scorer.reading

    @property
    def usual_meaning(self) -> float:
        return self.scorer.neutral.get("meaning", 0)

    def signal_names(self, *, in_list: bool) -> Collection[str]:
        return [name for name in self._weights(in_list=in_list)["signals"].weights if name not in LEVELS]

    def stages(self, values: Values) -> Collection[Stage]:
        return self._weights(in_list=is_list(values))

    def completed(self, values: Values) -> Values:
        if LEVELS[0] in values or not is_list(values):
            return values
        return values | levels_of(values, self._weights(in_list=True)["signals"].weights, self.scorer.neutral)

    def parts(self, stage: Stage, values: Values, candidates: np.ndarray) -> Values:
        values = self.completed(values)
        stages, neutral = self._weights(in_list=is_list(values)), self.scorer.neutral
        parts = _weighed(stages["signals"], values, candidates, neutral)
        if stage == "signals":
            return parts
        own, predictions = stages[stage], self.scorer.expected if is_list(values) else {}
        expected = {
            name: weighted_sum(predictions[name], values, candidates, neutral)
            for name in own.weights.keys() & predictions.keys()
        }
        networks = _weighed(own, values, candidates, neutral | expected)
        parts = {name: own.weights["signals"] * part for name, part in parts.items()}
        return parts | networks | {"baseline": parts["baseline"] + own.bias}

    def _weights(self, *, in_list: bool) -> Mapping[Stage, Weights]:
        """Data of pairs teaches nothing about lists. Its weights then serve there too."""
        return (self.scorer.in_list if in_list else self.scorer.alone) or self.scorer.alone or self.scorer.in_list


def weighted_sum(linear: Weights, values: Values, candidates: np.ndarray, neutral: Mapping[str, float]) -> np.ndarray:
    return np.nansum(list(_weighed(linear, values, candidates, neutral).values()), axis=0)


def _weighed(
    linear: Weights, values: Values, candidates: np.ndarray, neutral: Mapping[str, float | np.ndarray]
) -> Values:
    known = (name for name in linear.weights if name in values)
    parts = {name: linear.weights[name] * (values[name][candidates] - neutral.get(name, 0)) for name in known}
    return {"baseline": np.full(len(candidates), linear.bias)} | parts


def levels_of(values: Values, weights: Mapping[str, float], neutral: Mapping[str, float]) -> Values:
    names = [name for name in weights if name in values and not is_level(name)]
    parts = [weights[name] * (values[name] - neutral.get(name, 0)) for name in names]
    sums = np.sort(np.nansum([np.zeros(len(values["words"])), *parts], axis=0))
    median = (sums[len(sums) // 2] + sums[(len(sums) - 1) // 2]) / 2
    return {"leaders": np.full(len(sums), sums[-_LEADERS:].mean()), "field": np.full(len(sums), median)}


def is_level(name: str) -> bool:
    return name in LEVELS or (name in SIGNALS and SIGNALS[name].of_all)


def is_list(values: Values) -> bool:
    return not np.isnan(values["list_size"]).all()


@dataclass(frozen=True)
class Ranking:
    """Candidates, best first."""

    candidates: np.ndarray
    """Their indexes among the candidates."""
    logits: np.ndarray
    contributions: Values
    """What each signal added to each logit, and the ``baseline`` that they are added to. NaN where it had no say."""

    @property
    def scores(self) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self.logits))

    def part(self, name: str) -> np.ndarray:
        return self.contributions.get(name, np.full(len(self.candidates), np.nan))

    def only(self, kept: np.ndarray) -> "Ranking":
        parts = {name: part[kept] for name, part in self.contributions.items()}
        return Ranking(self.candidates[kept], self.logits[kept], parts)

    def shifted(self, name: str, shifts: np.ndarray) -> "Ranking":
        """Add a rule's contribution, which is NaN where it has no say, and sort again."""
        if np.isnan(shifts).all():
            return self
        logits = self.logits + np.nan_to_num(shifts)
        return Ranking(self.candidates, logits, self.contributions | {name: shifts}).only(
            np.argsort(-logits, kind="stable")
        )


def rank_stage(scoring: Scoring, stage: Stage, values: Values, candidates: np.ndarray) -> Ranking:
    parts = scoring.parts(stage, values, candidates)
    logits = np.nansum(list(parts.values()), axis=0)
    return Ranking(candidates, logits, parts).only(np.argsort(-logits, kind="stable"))


def uses_signals(scoring: Scoring) -> bool:
    return bool(scoring.signal_names(in_list=True))


def reading_of(scoring: Scoring, stage: Stage, top_k: int = 0) -> Reading:
    """Without signals a candidate has no score until a network has read it, so all that are wanted are read."""
    reading: Reading = getattr(scoring.reading, stage)
    if uses_signals(scoring):
        return reading
    depth = max(reading.depth, top_k)
    return reading.model_copy(update={"depth": depth, "most": depth, "average": None})


def leader_without_dates(ranking: Ranking, depth: int | None = None) -> int:
    """Return the rank of the report that would lead if an event's dates had no say."""
    logits = (ranking.logits - np.nan_to_num(ranking.part("event_days")))[:depth]
    return int(logits.argmax()) if len(logits) else 0


def doubts(ranking: Ranking, depth: int) -> np.ndarray:
    """Return how much a second opinion is worth on each of the best ``depth`` candidates.

    It is worth most where the score is unsure, the place is near the top, and a small change would pass a neighbour
    or cross 0.5. For an event, a wrong date can outweigh the texts. So if the dates alone decide which of two leads,
    both are in full doubt.
    """
    logits, scores = ranking.logits[:depth], ranking.scores[:depth]
    gaps = np.abs(np.diff(logits, prepend=np.inf, append=-np.inf))
    margins = np.minimum.reduce([gaps[:-1], gaps[1:], np.abs(logits)])
    worth = scores * (1 - scores) * np.exp(-margins / _USUAL_CHANGE) / np.arange(1, len(logits) + 1)
    if leader := leader_without_dates(ranking, depth):
        worth[[0, leader]] = 1
    return worth


def to_read(reading: Reading, before: Ranking) -> np.ndarray:
    """Return the candidates that are worth a network's time: the close calls, or else the best."""
    if reading.average:
        worth, enough = doubts(before, reading.depth), reading.min_doubt
    else:
        worth, enough = before.scores[: reading.depth], reading.min_score
    count = min(max(reading.least, int((worth >= enough).sum())), reading.most)
    return before.candidates[np.argsort(-worth, kind="stable")[:count]]


def rerank(scoring: Scoring, stage: Stage, values: Values, before: Ranking, read: np.ndarray, depth: int) -> Ranking:
    """Score the candidates that a network has ``read``, and reorder the best ``depth``. The others stay behind."""
    new, unread = rank_stage(scoring, stage, values, read), ~np.isin(before.candidates, read)
    logits = np.concatenate([new.logits, before.logits[unread]])
    parts = {
        name: np.concatenate([new.part(name), before.part(name)[unread]])
        for name in new.contributions | before.contributions
    }
    order = np.arange(len(logits))
    order[:depth] = np.argsort(-logits[:depth], kind="stable")
    candidates = np.concatenate([new.candidates, before.candidates[unread]])
    # Scores must fall along the list, so none of those behind keeps one above that of the candidate before it.
    falling = np.minimum.accumulate(logits[order])
    parts = {name: part[order] for name, part in parts.items()}
    parts["baseline"] += falling - logits[order]
    return Ranking(candidates[order], falling, parts)


def add_logits(values: Values, read: np.ndarray, logits: Values) -> None:
    for name, column in logits.items():
        values[name] = np.full(len(values["words"]), np.nan)
        values[name][read] = column


def cascade(
    scoring: Scoring, values: Values, candidates: np.ndarray, networks: Mapping[Stage, Network], top_k: int
) -> Ranking:
    """Order the candidates by the signals, and then the best few by each network.

    Each network's logits are added to ``values``. Where they are there already, an earlier ranker has run it.
    """
    ranking = rank_stage(scoring, "signals", values, candidates)
    for stage, network in networks.items():
        if stage in scoring.stages(values):
            reading = reading_of(scoring, stage, top_k)
            if stage not in values:
                add_logits(values, unread := to_read(reading, ranking), network(unread))
            read = ranking.candidates[~np.isnan(values[stage][ranking.candidates])]
            ranking = rerank(scoring, stage, values, ranking, read, max(reading.depth, len(read)))
    return ranking
