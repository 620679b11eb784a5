"""Fitting each stage's linear weights, so that its logits both order a list and mean a probability."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch

from haystack_fbc.models.config import LinearWeights
from haystack_fbc.ranking.finds import SIGNALS
from haystack_fbc.ranking.scoring import CASES, case_name, cases_of
from haystack_fbc.ranking.signals import Values
from haystack_fbc_training.fitting.losses import pair_loss, ranking_loss

# Each case's weights are pulled towards the mean of all cases, and towards the prior. Fewer lists pull harder.
_LEAST_PULL = 3e-4
_PAIR_LOSS_WEIGHT = 0.3
_ITERATIONS = 120


class _Table(NamedTuple):
    """Lists of about one length, padded. ``features`` is ``(lists, candidates, signals)``; the rest lack the last."""

    features: torch.Tensor
    cases: torch.Tensor
    labels: torch.Tensor
    mask: torch.Tensor


def fit_weights(
    lists: Sequence[tuple[Values, np.ndarray]],
    names: Sequence[str],
    centres: dict[str, float],
    prior: dict[str, LinearWeights] | None = None,
    pull: float = _LEAST_PULL,
) -> dict[str, LinearWeights]:
    """Return the weights of ``names`` for each case that occurs in ``lists`` of values and labels."""
    by_length = groupby(sorted(lists, key=lambda each: len(each[1])), key=lambda each: len(each[1]).bit_length())
    tables = [_pad(list(group), names, centres) for _, group in by_length]
    features = torch.cat([table.features[table.mask] for table in tables]).numpy()
    cases = torch.cat([table.cases[table.mask] for table in tables]).numpy()
    known = {case: ~np.isnan(features[cases == case]).all(0) for case in np.unique(cases).tolist()}
    scales = np.sqrt((np.nan_to_num(features) ** 2).mean(0)).clip(min=1e-3)
    for table in tables:
        table.features.nan_to_num_().div_(torch.from_numpy(scales))
    start = np.zeros((CASES, len(names)), np.float32)
    for case in known:
        if prior and (earlier := prior.get(case_name(case))):
            start[case] = [earlier.weights.get(name, 0) for name in names] * scales
    signs = torch.tensor([float(SIGNALS[name].sign if name in SIGNALS else 1) for name in names])
    weights, biases = _minimise(tables, torch.from_numpy(start), signs, max(pull, 1 / len(lists)))
    return {
        case_name(case): LinearWeights(
            bias=round(float(biases[case]), 5),
            weights={
                name: round(float(weights[case, column] / scales[column]), 5)
                for column, name in enumerate(names)
                if present[column]
            },
        )
        for case, present in known.items()
    }


def _pad(lists: Sequence[tuple[Values, np.ndarray]], names: Sequence[str], centres: dict[str, float]) -> _Table:
    shape = len(lists), max(len(labels) for _, labels in lists)
    features, cases = np.full((*shape, len(names)), np.nan, np.float32), np.zeros(shape, np.int64)
    truth, mask = np.zeros((2, *shape), bool)
    for at, (values, labels) in enumerate(lists):
        for column, name in enumerate(names):
            features[at, : len(labels), column] = values[name] - centres[name]
        cases[at, : len(labels)], truth[at, : len(labels)], mask[at, : len(labels)] = cases_of(values), labels, True
    return _Table(*map(torch.from_numpy, (features, cases, truth, mask)))


def _by_case(table: _Table) -> tuple[torch.Tensor, dict[int, torch.Tensor]]:
    """Return the features of each case's candidates, and where all of those are in the flattened table."""
    cases, mask = table.cases.flatten(), table.mask.flatten()
    places = {case: torch.nonzero(mask & (cases == case)).flatten() for case in cases[mask].unique().tolist()}
    return torch.cat(list(places.values())), {case: table.features.flatten(0, 1)[at] for case, at in places.items()}


def _minimise(
    tables: Sequence[_Table], start: torch.Tensor, signs: torch.Tensor, pull: float
) -> tuple[np.ndarray, np.ndarray]:
    shared = torch.zeros(start.shape[1], requires_grad=True)
    own = torch.zeros(start.shape, requires_grad=True)
    biases = torch.zeros(CASES, requires_grad=True)
    optimizer = torch.optim.LBFGS([shared, own, biases], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")
    lists, pairs = sum(len(table.mask) for table in tables), sum(int(table.mask.sum()) for table in tables)
    # Summed over a list, like the ranking loss, so that a long list's easy negatives do not dilute it.
    pair_weight = max(1.0, _PAIR_LOSS_WEIGHT * pairs / lists)
    grouped = list(map(_by_case, tables))

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        weights = start + shared + own
        total = pull * (own.square().sum() + shared.square().sum()) + (-signs * weights).relu().square().sum()
        for (_, _, labels, mask), (places, by_case) in zip(tables, grouped, strict=True):
            known = torch.cat([features @ weights[case] + biases[case] for case, features in by_case.items()])
            logits = torch.zeros(mask.numel()).index_put((places,), known).view(mask.shape)
            total = total + ranking_loss(logits, labels, mask) * len(mask) / lists
            total = total + pair_weight * pair_loss(logits, labels, mask) * mask.sum() / pairs
        total.backward()
        return total

    optimizer.step(loss)
    weights = (start + shared + own).detach()
    return weights.masked_fill(signs * weights < 0, 0).numpy(), biases.detach().numpy()
