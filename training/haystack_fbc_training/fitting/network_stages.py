"""Weighing each network against the stage before it, on whole lists that it did not train on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from haystack_fbc.models.config import Reading, Scorer, Stage, Weights
from haystack_fbc.ranking.scoring import (
    LinearScoring,
    Network,
    Ranking,
    add_logits,
    cascade,
    doubts,
    is_list,
    rank_stage,
    reading_of,
    to_read,
    weighted_sum,
)
from haystack_fbc_training.caches import LogitCache
from haystack_fbc_training.console import NO_DEADLINE, Deadline
from haystack_fbc_training.data.lists import CandidateList
from haystack_fbc_training.evaluation.metrics import DEPTH, Bootstrap, Estimate, ndcg_at_10
from haystack_fbc_training.fitting.linear import Labelled, Table, fit_order, fit_pairs, rounded
from haystack_fbc_training.fitting.stages import neutral_of

_SIGNALS_ALONE = Weights(bias=0, weights={"signals": 1})
# The shares of its fitted weight that a network is tried with, until it shows a sure gain.
_SHARES = (1, 3 / 4, 1 / 2, 1 / 4)
# If it shows none, it gets this weight, with which it only breaks near ties.
_LEAST_WEIGHT = 0.03


class Added(NamedTuple):
    scorer: Scorer
    lists: list[CandidateList]
    """The lists with this network's logits, for the next."""
    gain: float | None
    """What the stage adds to the nDCG@10 of the lists, with each set counting the same."""


class _Gain(NamedTuple):
    mean: float
    lower_bound: float
    """The mean, less its standard error."""


def add_network(
    scorer: Scorer, stage: Stage, lists: Sequence[CandidateList], cache: LogitCache, deadline: Deadline = NO_DEADLINE
) -> Added:
    """Add ``stage`` after the scorer's last. The network reads the candidates that it would read for a query.

    :param deadline: Only the lists that are read by then count, so they should come in no order.
    """
    scoring = LinearScoring(scorer)
    lists = [replace(source, values=dict(scoring.completed(source.values))) for source in lists]
    rankings = [_ranking(scorer, source) for source in lists]
    whole = [ranking for source, ranking in zip(lists, rankings, strict=True) if is_list(source.values)]
    reading = scorer.reading.model_copy(update={stage: _with_min_doubt(getattr(scorer.reading, stage), whole)})
    scorer = scorer.model_copy(update={"reading": reading})
    reading_here = reading_of(LinearScoring(scorer), stage)
    for source, ranking in zip(deadline.limit(lists, f"Scoring pairs ({stage})"), rankings, strict=False):
        add_logits(source.values, read := to_read(reading_here, ranking), cache.read(source, read))
    lists = [source for source in lists if stage in source.values]
    names = [name for name in lists[0].values if name.partition("_")[0] == stage]
    labelled = [Labelled(source.set_name, source.values, source.labels) for source in lists]
    neutral = {name: neutral_of(labelled, name) or 0 for name in names}
    scorer = scorer.model_copy(update={"neutral": scorer.neutral | neutral})
    if scorer.alone and (short := [source for source in lists if not (scorer.in_list and is_list(source.values))]):
        scorer = scorer.model_copy(update={"alone": scorer.alone | {stage: _fit_alone(scorer, stage, short)}})
    if scorer.in_list and (long := [source for source in lists if is_list(source.values)]):
        scorer, gain = _add_to_lists(scorer, stage, names, long, whole[: len(long)])
        return Added(scorer, lists, gain)
    return Added(scorer, lists, None)


def _ranking(scorer: Scorer, source: CandidateList) -> Ranking:
    """Rank a list as a query does. The logits are among its values already, so no network runs."""
    scoring = LinearScoring(scorer)
    networks: dict[Stage, Network] = {
        stage: lambda _: {} for stage in scoring.stages(source.values) if stage != "signals"
    }
    return cascade(scoring, source.values, np.arange(len(source.labels)), networks, DEPTH)


def _with_min_doubt(reading: Reading, rankings: Sequence[Ranking]) -> Reading:
    """Return the reading with the threshold at which the network reads its ``average`` of these lists' candidates."""
    if not (reading.average and rankings):
        return reading
    sorted_doubts = (np.sort(doubts(ranking, reading.depth))[::-1] for ranking in rankings)
    optional = np.sort(np.concatenate([own[reading.least : reading.most] for own in sorted_doubts] + [[0]]))[::-1]
    count = round((reading.average - reading.least) * len(rankings))
    return reading.model_copy(update={"min_doubt": float(f"{optional[np.clip(count, 0, len(optional) - 1)]:.3g}")})


def _fit_alone(scorer: Scorer, stage: Stage, lists: Sequence[CandidateList]) -> Weights:
    """Weigh the signals' sum against the logits so far, on the candidates that were read."""
    labelled = []
    for source in lists:
        read = source.select(np.flatnonzero(~np.isnan(source.values[stage])))
        ranking = rank_stage(LinearScoring(scorer), "signals", read.values, np.arange(len(read.labels)))
        values = read.values | {"signals": ranking.logits[np.argsort(ranking.candidates)]}
        labelled.append(Labelled(read.set_name, values, read.labels))
    networks = {*scorer.alone, stage} - {"signals"}
    table = Table(
        labelled, ["signals", *(name for name in values if name.partition("_")[0] in networks)], scorer.neutral
    )
    if lists[0].find.has_partial_labels:
        # A link's score is no probability of its label, so the signals keep the scale that they were given.
        return rounded(0, _SIGNALS_ALONE.weights | _beside_the_signals(table))
    return fit_pairs(table, _SIGNALS_ALONE)


def _add_to_lists(
    scorer: Scorer, stage: Stage, names: Sequence[str], lists: Sequence[CandidateList], before: Sequence[Ranking]
) -> tuple[Scorer, float]:
    """Weigh what the network says beyond the signals. That is zero on average, so the scores stay calibrated.

    A weight flatters the lists that it was fitted on, so its gain there must be more than a standard error.
    """
    expected = {name: _expected(scorer, name, lists) for name in names}
    labelled = []
    for source, ranking in zip(lists, before, strict=True):
        order = ranking.candidates
        beyond = {
            name: source.values[name][order] - weighted_sum(expected[name], source.values, order, scorer.neutral)
            for name in names
        }
        labelled.append(Labelled(source.set_name, beyond | {"signals": ranking.logits}, source.labels[order]))
    weights, earlier = _beside_the_signals(Table(labelled, ["signals", *names], {})), list(scorer.in_list.values())[-1]
    kept = earlier.weights if len(scorer.in_list) > 1 else _SIGNALS_ALONE.weights

    def weighed(trial: dict[str, float]) -> tuple[Scorer, _Gain]:
        own = rounded(0, kept | trial)
        used = {name: prediction for name, prediction in expected.items() if name in own.weights}
        in_list = scorer.in_list | {stage: own}
        added = scorer.model_copy(update={"in_list": in_list, "expected": scorer.expected | used})
        return added, _gain(added, lists, before)

    for share in _SHARES:
        if share * max(weights.values()) > _LEAST_WEIGHT:
            added, gain = weighed({name: share * weight for name, weight in weights.items()})
            if gain.lower_bound > 0:
                return added, gain.mean
    added, gain = weighed({names[min(lists[0].find.head, len(names) - 1)]: _LEAST_WEIGHT})
    return added, gain.mean


def _expected(scorer: Scorer, name: str, lists: Sequence[CandidateList]) -> Weights:
    """Predict a network's logit from the signals, on the candidates that it has read."""
    read = [source.select(np.flatnonzero(~np.isnan(source.values[name]))) for source in lists]
    labelled = [Labelled(source.set_name, source.values, source.labels) for source in read]
    table = Table(labelled, list(scorer.in_list["signals"].weights), scorer.neutral)
    logits = np.concatenate([source.values[name] for source in read])
    ridge = Ridge(alpha=table.pull).fit(table.features, logits, np.repeat(table.shares, table.lengths))
    return rounded(ridge.intercept_, dict(zip(table.names, ridge.coef_ / table.scales, strict=True)))


def _beside_the_signals(table: Table) -> dict[str, float]:
    """Return the logits' weights that order the lists best, where the signals' sum weighs 1."""
    order = fit_order(table, _SIGNALS_ALONE.weights)
    scale = max(order.pop("signals"), 0.1)
    return {name: round(weight / scale, 4) for name, weight in order.items()}


def _gain(scorer: Scorer, lists: Sequence[CandidateList], before: Sequence[Ranking]) -> _Gain:
    gains, stories = defaultdict(list), defaultdict(list)
    for source, earlier in zip(lists, before, strict=True):
        if source.partners:
            orders = _ranking(scorer, source).candidates, earlier.candidates
            new, old = (ndcg_at_10(source.labels[order], source.partners) for order in orders)
            gains[source.set_name].append(new - old)
            stories[source.set_name].append(source.story)
    if not gains:
        return _Gain(0, 0)
    gain = Estimate.mean([Bootstrap(stories[name]).mean(own) for name, own in gains.items()])
    return _Gain(gain.value, gain.value - float(gain.resampled.std()))
