"""Fitting each stage's linear weights, so that its logits both order a list and mean a probability."""

from collections.abc import Sequence

import numpy as np
import torch

from haystack_fbc.models.config import LinearWeights
from haystack_fbc.models.scoring import CASES, case_name, cases_of
from haystack_fbc.models.signals import Values
from haystack_fbc_training.fitting.losses import pair_loss, ranking_loss

# Each case's weights are pulled towards the mean of all cases', and towards the prior: the more, the fewer the lists.
_LEAST_PULL = 3e-4
_PAIR_LOSS_WEIGHT = 0.3
_ITERATIONS = 120


def fit_weights(
    lists: Sequence[tuple[Values, np.ndarray]],
    names: Sequence[str],
    centres: dict[str, float],
    prior: dict[str, LinearWeights] | None = None,
) -> dict[str, LinearWeights]:
    """Return the weights of ``names`` for each case that occurs in ``lists`` of values and labels."""
    longest = max(len(labels) for _, labels in lists)
    features = np.full((len(lists), longest, len(names)), np.nan, np.float32)
    cases = np.zeros((len(lists), longest), np.int64)
    truth, mask = np.zeros((2, len(lists), longest), bool)
    for at, (values, labels) in enumerate(lists):
        for column, name in enumerate(names):
            features[at, : len(labels), column] = values[name] - centres[name]
        cases[at, : len(labels)], truth[at, : len(labels)], mask[at, : len(labels)] = cases_of(values), labels, True
    known = {case: ~np.isnan(features[mask & (cases == case)]).all(0) for case in np.unique(cases[mask]).tolist()}
    features = np.nan_to_num(features)
    scales = np.sqrt((features[mask] ** 2).mean(0)).clip(min=1e-3)
    start = np.zeros((CASES, len(names)), np.float32)
    for case in known:
        if prior and (earlier := prior.get(case_name(case))):
            start[case] = [earlier.weights.get(name, 0) for name in names] * scales
    weights, biases = _minimise(*map(torch.from_numpy, (features / scales, cases, truth, mask, start)))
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


def _minimise(
    features: torch.Tensor, cases: torch.Tensor, labels: torch.Tensor, mask: torch.Tensor, start: torch.Tensor
) -> tuple[np.ndarray, np.ndarray]:
    shared = torch.zeros(start.shape[1], requires_grad=True)
    own = torch.zeros(start.shape, requires_grad=True)
    biases = torch.zeros(CASES, requires_grad=True)
    optimizer = torch.optim.LBFGS([shared, own, biases], max_iter=_ITERATIONS, line_search_fn="strong_wolfe")
    # Summed over a list, like the ranking loss, so that a long list's easy negatives do not dilute it.
    pair_weight = max(1.0, _PAIR_LOSS_WEIGHT * mask.sum().item() / len(mask))
    pull = max(_LEAST_PULL, 1 / len(mask))

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        logits = (features @ (start + shared + own).T + biases).gather(2, cases.unsqueeze(-1)).squeeze(-1)
        total = (
            ranking_loss(logits, labels, mask)
            + pair_weight * pair_loss(logits, labels, mask)
            + pull * (own.square().sum() + shared.square().sum())
        )
        total.backward()
        return total

    optimizer.step(loss)
    return (start + shared + own).detach().numpy(), biases.detach().numpy()
