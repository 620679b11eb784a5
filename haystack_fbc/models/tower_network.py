"""The first stage's sentence encoder."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from haystack_fbc.models.config import DenseConfig, TowerPooling
from haystack_fbc.models.inputs import POOLED
from haystack_fbc.models.pooling import mean_pool


class Dense(nn.Module):
    """A layer after the pooling. Its weights are buffers, since training never changes them."""

    def __init__(self, weights: Mapping[str, Tensor], config: DenseConfig) -> None:
        super().__init__()
        self.weight = nn.Buffer(weights["linear.weight"].float())
        self.bias = nn.Buffer(weights.get("linear.bias", torch.zeros(len(self.weight))).float())
        self.activation = nn.Tanh() if config.tanh else nn.Identity()
        self.normalizes_input = config.normalizes_input
        # Only a layer that changes the width has weights for its residual connection.
        projection = weights.get("residual.weight", torch.eye(len(self.weight)))
        self.residual = nn.Buffer(projection.float()) if config.residual else None

    def forward(self, vectors: Tensor) -> Tensor:
        if self.normalizes_input:
            vectors = functional.normalize(vectors, dim=-1)
        output = self.activation(functional.linear(vectors, self.weight, self.bias))
        return output if self.residual is None else output + functional.linear(vectors, self.residual)


class TowerNetwork(nn.Module):
    """``normalize(truncate(dense(pool(encoder(tokens)))))``"""

    def __init__(
        self,
        encoder: nn.Module,
        pooling: TowerPooling = "mean",
        dense: Sequence[Dense] = (),
        truncate_dim: int | None = None,
        *,
        with_states: bool = False,
    ) -> None:
        """:param with_states: Give each token's state too, after the text's vector and in the same space."""
        super().__init__()
        self.encoder = encoder
        self.with_states = with_states
        self.pooling = pooling
        self.dense = nn.Sequential(*dense)
        self.truncate_dim = truncate_dim

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Shapes: ``(batch, length)`` twice, to ``(batch, width)``, or to ``(batch, 1 + length, width)``."""
        states = self.encoder(input_ids=ids, attention_mask=mask.clamp(max=1)).last_hidden_state
        vectors = self._pooled(states, mask == POOLED)
        if self.with_states:
            vectors = torch.cat([vectors.unsqueeze(1), states], dim=1)
        return functional.normalize(self.dense(vectors)[..., : self.truncate_dim], dim=-1)

    def _pooled(self, states: Tensor, mask: Tensor) -> Tensor:
        if self.pooling == "cls":
            return states[:, 0]
        if self.pooling == "cls_after_prompt":
            return mean_pool(states, mask & (mask.long().cumsum(1) == 1))
        if self.pooling == "mean_sqrt_len_tokens":
            return mean_pool(states, mask) * mask.to(states.dtype).sum(1, keepdim=True).sqrt()
        if self.pooling == "max":
            return states.masked_fill(~mask.unsqueeze(-1), -torch.inf).amax(1)
        if self.pooling == "lasttoken":
            counted = mask.long().cumsum(1)
            return mean_pool(states, mask & (counted == counted[:, -1:]))
        return mean_pool(states, mask)
