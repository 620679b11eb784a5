"""Applying a checkpoint's trained changes to a network that was built from its backbone."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from haystack_fbc.errors import ModelError

LOW_RANK_DOWN, LOW_RANK_UP = ":down", ":up"


def apply_changes(network: nn.Module, changes: Mapping[str, Tensor]) -> None:
    """Replace each named parameter, or add ``up @ down`` to it where the change is stored as a low-rank pair."""
    parameters = dict(network.named_parameters())
    if missing := [name for name in parameters if not name.startswith("encoder.") and name not in changes]:
        raise ModelError(f"The checkpoint's weights lack {', '.join(missing)}.")
    with torch.no_grad():
        # Sorted, so that a replacement comes before a later training's low-rank change to it.
        for key, change in sorted(changes.items()):
            if key.endswith(LOW_RANK_UP):
                continue
            name = key.removesuffix(LOW_RANK_DOWN)
            value = change.float() if name == key else changes[name + LOW_RANK_UP].float() @ change.float()
            if name not in parameters or parameters[name].shape != value.shape:
                raise ModelError(f"The checkpoint's weight {name} does not fit the network that it describes.")
            parameters[name].copy_(value if name == key else parameters[name] + value)
