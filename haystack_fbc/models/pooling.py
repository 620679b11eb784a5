"""Reducing a sequence to one vector, whatever its padding."""

import torch
from torch import Tensor


def mean_pool(states: Tensor, mask: Tensor) -> Tensor:
    """Average the states under ``mask``; zeros where there are none (FBC, eq. 6).

    Shapes: ``(batch, length, width)`` and boolean ``(batch, length)``, to ``(batch, width)``.
    """
    weights = mask.unsqueeze(-1).to(states.dtype)
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1)


def max_pool(states: Tensor, mask: Tensor) -> Tensor:
    """Take each feature's maximum under ``mask``; zeros where there are none (light matcher, eq. 11 and 12).

    Shapes: ``(batch, length, width)`` with no value below zero, and boolean ``(batch, length)``, to ``(batch, width)``.
    """
    return torch.amax(states * mask.unsqueeze(-1).to(states.dtype), dim=1)
