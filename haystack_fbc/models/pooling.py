"""Reducing a sequence to one vector, whatever its padding, and that vector to logits."""

import torch
from torch import Tensor, nn

from haystack_fbc.models.config import Pooling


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


class MeanPooling(nn.Module):
    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return mean_pool(states, mask)


class ConvolutionPooling(nn.Module):
    """``max(relu(conv(states)))``, with a kernel of three (FBC, table 6)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, width, 3, padding=1)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """Shapes: as for ``mean_pool``."""
        channels = (states * mask.unsqueeze(-1).to(states.dtype)).transpose(1, 2)
        return max_pool(self.convolution(channels).transpose(1, 2).relu(), mask)


class RecurrentPooling(nn.Module):
    """The last state of each direction of a Bi-LSTM over one unbroken segment (FBC, table 6)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # With no bias, the state stays zero over the masked tokens until the segment begins.
        self.lstm = nn.LSTM(width, width // 2, bias=False, batch_first=True, bidirectional=True)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """Shapes: as for ``mean_pool``."""
        forward, backward = self.lstm(states * mask.unsqueeze(-1).to(states.dtype))[0].chunk(2, dim=-1)
        counted = mask.long().cumsum(1)
        first, last = mask & (counted == 1), mask & (counted == counted[:, -1:])
        return torch.cat([mean_pool(forward, last), mean_pool(backward, first)], dim=-1)


def make_pooling(kind: Pooling, width: int) -> nn.Module:
    if kind == "mean":
        return MeanPooling()
    return ConvolutionPooling(width) if kind == "cnn" else RecurrentPooling(width)


def logits_of(features: Tensor, head: nn.Module, story_head: nn.Module | None) -> Tensor:
    """Shapes: ``(batch, width)`` to ``(batch,)``, or to ``(batch, 2)`` with a story head."""
    if story_head is None:
        return head(features).squeeze(-1)
    return torch.cat([head(features), story_head(features)], dim=-1)
