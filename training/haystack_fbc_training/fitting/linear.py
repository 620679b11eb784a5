"""Fitting one vector of weights: first to order each list, and then to mean a probability."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from haystack_fbc.models.config import Weights
from haystack_fbc.ranking.scoring import LEVELS, is_level, is_list, levels_of
from haystack_fbc.ranking.signals import SIGNALS, Values

# The weights are pulled towards the earlier ones as hard as this many lists would pull.
_PRIOR_LISTS, _LEAST_PULL = 3, 1e-3
_CALIBRATED_DEPTH = 10

_Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Labelled(NamedTuple):
    collection: str
    """Each collection weighs the same, whatever its size."""
    values: Values
    labels: np.ndarray


class Table:
    """The candidates of many lists, a row each. A signal is in units of its usual distance from its neutral value."""

    def __init__(self, lists: Sequence[Labelled], names: Sequence[str], neutral: Mapping[str, float]) -> None:
        self.names, self.lengths = list(names), np.array([len(source.labels) for source in lists])
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.labels = np.concatenate([source.labels for source in lists]).astype(float)
        self.features = np.zeros((len(self.labels), len(names)), np.float32, order="F")
        self.scales = np.ones(len(names))
        for at, name in enumerate(names):
            column = np.concatenate([source.values.get(name, np.full(len(source.labels), np.nan)) for source in lists])
            if len(known := column[~np.isnan(column)] - neutral.get(name, 0)):
                self.scales[at] = max(np.sqrt((known**2).mean()), 1e-3)
                self.features[~np.isnan(column), at] = known / self.scales[at]
        sizes = Counter(source.collection for source in lists)
        self.shares = np.array([1 / sizes[source.collection] / len(sizes) for source in lists])
        listed = {source.collection for source in lists if len(source.labels) > 1}
        self.is_pair = np.repeat([source.collection not in listed for source in lists], self.lengths)
        self.pull = max(_LEAST_PULL, _PRIOR_LISTS / len(lists))

    def logits(self, weights: Mapping[str, float]) -> np.ndarray:
        return self.features @ self.scaled(weights).astype(np.float32)

    def scaled(self, weights: Mapping[str, float]) -> np.ndarray:
        return np.array([weights.get(name, 0) for name in self.names]) * self.scales

    def ranks(self, logits: np.ndarray) -> np.ndarray:
        order = np.lexsort((-logits, np.repeat(self.starts, self.lengths)))
        return np.argsort(order) - np.repeat(self.starts, self.lengths)


def fit_order(table: Table, prior: Mapping[str, float]) -> dict[str, float]:
    """Return the weights under which a softmax over each list favours its partners most."""
    partners = np.add.reduceat(table.labels, table.starts)
    shares = np.repeat(table.shares * (partners > 0), table.lengths)
    wanted = table.labels / np.repeat(partners.clip(min=1), table.lengths)

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logits = logits - np.repeat(np.maximum.reduceat(logits, table.starts), table.lengths)
        logits -= np.repeat(np.log(np.add.reduceat(np.exp(logits), table.starts)), table.lengths)
        return -(shares * wanted) @ logits, shares * (np.exp(logits) - wanted)

    fitted = _minimised(table.features, loss, table.scaled(prior), list(map(_sign, table.names)), table.pull)
    return dict(zip(table.names, fitted / table.scales, strict=True))


def fit_pairs(table: Table, prior: Weights) -> Weights:
    """Return the weights under which each candidate's score is the likeliest, whatever the others."""
    features = np.column_stack([np.ones(len(table.labels), np.float32), table.features])
    counts = np.repeat(table.shares, table.lengths)
    if 0 < table.is_pair.mean() < 1:
        # A short list holds only look-alikes, so pairs that were labelled alone weigh as much as all of those.
        counts[table.is_pair] *= counts[~table.is_pair].sum() / counts[table.is_pair].sum()
    loss = _pair_loss(table.labels, counts)
    start, signs = np.append(prior.bias, table.scaled(prior.weights)), [0, *map(_sign, table.names)]
    bias, *fitted = _minimised(features, loss, start, signs, table.pull)
    return rounded(bias, dict(zip(table.names, fitted / table.scales, strict=True)))


def _best_ten(table: Table, ranks: np.ndarray) -> np.ndarray:
    return np.repeat(table.shares, table.lengths) * (ranks < _CALIBRATED_DEPTH)


def calibrated(
    lists: Sequence[Labelled],
    order: Mapping[str, float],
    neutral: Mapping[str, float],
    prior: Weights,
    counting: Callable[[Table, np.ndarray], np.ndarray] = _best_ten,
) -> Weights:
    """Scale the weights, and weigh what is the same for a whole list. Neither changes an order.

    :param counting: Says how much each candidate counts, given their ranks.
    """
    levels = [name for name in order if is_level(name) and name not in LEVELS]
    order = {name: weight for name, weight in order.items() if not is_level(name)}
    if "signals" not in order and is_list(lists[0].values):
        levels += LEVELS
        lists = [source._replace(values=source.values | levels_of(source.values, order, neutral)) for source in lists]
    table = Table(lists, [*levels, *order], neutral)
    counts = counting(table, table.ranks(logits := table.logits(order)))
    features = np.column_stack([np.ones(len(logits), np.float32), logits, table.features[:, : len(levels)]])[counts > 0]
    start = np.array([prior.bias, 1, *table.scaled(prior.weights)[: len(levels)]])
    loss = _pair_loss(table.labels[counts > 0], counts[counts > 0])
    bias, scale, *fitted = _minimised(features, loss, start, [0, 1, *[0] * len(levels)], table.pull)
    # The scale is part of the sum that ``LEVELS`` are taken of.
    units = table.scales[: len(levels)] * [max(scale, 1e-3) if name in LEVELS else 1 for name in levels]
    return rounded(
        bias, {name: scale * weight for name, weight in order.items()} | dict(zip(levels, fitted / units, strict=True))
    )


def rounded(bias: float, weights: Mapping[str, float]) -> Weights:
    kept = {name: short for name, weight in weights.items() if (short := round(float(weight), 4)) or name == "signals"}
    return Weights(bias=round(float(bias), 4), weights=kept)


def _sign(name: str) -> int:
    return SIGNALS[name].sign if name in SIGNALS else 1


def _pair_loss(labels: np.ndarray, counts: np.ndarray) -> _Loss:
    return lambda logits: (counts @ (np.logaddexp(0, logits) - labels * logits), counts * (expit(logits) - labels))


def _minimised(features: np.ndarray, loss: _Loss, start: np.ndarray, signs: Sequence[int], pull: float) -> np.ndarray:
    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = loss((features @ weights.astype(np.float32)).astype(float))
        away = weights - start
        return value + pull * away @ away / 2, slopes.astype(np.float32) @ features + pull * away

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
    return minimize(objective, start, jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": 1e-7}).x
