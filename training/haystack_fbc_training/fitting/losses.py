"""The losses of the networks and of the signal weights."""

import torch
from torch import Tensor
from torch.nn import functional


def pair_loss(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """The cross-entropy of each pair under ``mask``, averaged.

    Shapes: ``(lists, candidates)`` three times, the last two boolean, to a scalar.
    """
    return functional.binary_cross_entropy_with_logits(logits[mask], labels[mask].to(logits.dtype))


def ranking_loss(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """``-log softmax`` of each partner against its list's negatives, averaged within and then over lists.

    Shapes: ``(lists, candidates)`` three times, the last two boolean, to a scalar.
    """
    negatives = logits.masked_fill(labels | ~mask, torch.finfo(logits.dtype).min / 2).logsumexp(1, keepdim=True)
    partners = labels & mask
    losses = functional.softplus(negatives - logits) * partners
    return (losses.sum(1) / partners.sum(1).clamp(min=1)).mean()


def consistency_loss(first: Tensor, second: Tensor) -> Tensor:
    """``(KL(p || q) + KL(q || p)) / 2`` between two passes' predictions, averaged (FBC, eq. 13).

    Shapes: logits ``(pairs,)`` twice, to a scalar.
    """
    return ((first.sigmoid() - second.sigmoid()) * (first - second)).mean() / 2


def r_drop_loss(first_loss: Tensor, second_loss: Tensor, first: Tensor, second: Tensor, alpha: float) -> Tensor:
    """The sum of two passes' losses, and ``alpha`` times their disagreement (FBC, eq. 12 and 14)."""
    return first_loss + second_loss + alpha * consistency_loss(first, second)
