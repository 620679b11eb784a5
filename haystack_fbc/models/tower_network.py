"""The first stage's sentence encoder."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from haystack_fbc.models.config import TowerPooling
from haystack_fbc.models.inputs import POOLED
from haystack_fbc.models.pooling import mean_pool


class Dense(nn.Module):
    """A layer after the pooling. Its weights are buffers, since training never changes them."""

    def __init__(self, weights: Mapping[str, Tensor], *, tanh: bool) -> None:
        super().__init__()
        self.weight = nn.Buffer(weights["linear.weight"].float())
        self.bias = nn.Buffer(weights.get("linear.bias", torch.zeros(len(self.weight))).float())
        self.activation = nn.Tanh() if tanh else nn.Identity()

    def forward(self, vectors: Tensor) -> Tensor:
        return self.activation(functional.linear(vectors, self.weight, self.bias))


class TowerNetwork(nn.Module):
    """``normalise(dense(pool(encoder(tokens))))``"""

    def __init__(self, encoder: nn.Module, pooling: TowerPooling = "mean", dense: Sequence[Dense] = ()) -> None:
        super().__init__()
        self.encoder, self.pooling, self.dense = encoder, pooling, nn.Sequential(*dense)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Shapes: ``(batch, length)`` twice, to ``(batch, width)``."""
        states = self.encoder(input_ids=ids, attention_mask=mask.clamp(max=1)).last_hidden_state
        return functional.normalize(self.dense(self._pooled(states, mask == POOLED)), dim=-1)

    def _pooled(self, states: Tensor, mask: Tensor) -> Tensor:
        if self.pooling == "cls":
            return states[:, 0]
        if self.pooling == "max":
            return states.masked_fill(~mask.unsqueeze(-1), -torch.inf).amax(1)
        if self.pooling == "lasttoken":
            counted = mask.long().cumsum(1)
            return mean_pool(states, mask & (counted == counted[:, -1:]))
        return mean_pool(states, mask)
