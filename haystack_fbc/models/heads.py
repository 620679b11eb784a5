"""The last layers of a matching network, which give one logit for each kind of relation."""

import torch
from torch import Tensor, nn


def logits_of(features: Tensor, head: nn.Module, story_head: nn.Module | None) -> Tensor:
    """Shapes: ``(batch, width)`` to ``(batch,)``, or to ``(batch, 2)`` with a story head."""
    if story_head is None:
        return head(features).squeeze(-1)
    return torch.cat([head(features), story_head(features)], dim=-1)
