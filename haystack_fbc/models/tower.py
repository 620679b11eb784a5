"""The tower: the first stage's embedding model, with all the settings that affect its vectors."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from haystack_fbc.models.backbone import checked_weights, load_encoder
from haystack_fbc.models.config import TowerConfig
from haystack_fbc.support.hashing import fingerprint

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Tower:
    config: TowerConfig
    changes: bytes = b""
    """What training changed, as a safetensors file. Empty for an untuned backbone."""

    @cached_property
    def identity(self) -> str:
        """A fingerprint of the tower. Vectors can be compared if their towers have the same one."""
        changes = hashlib.sha256(self.changes).hexdigest()
        reading = self.config.model_dump(
            exclude={"backbone", "max_tokens", "tuned", "is_chosen"}, exclude_defaults=True
        )
        return fingerprint(self.config.backbone.sha256, self.config.max_tokens, changes, *sorted(reading.items()))

    def build(self, token: str | None = None) -> "nn.Module":
        from safetensors.torch import load, load_file

        from haystack_fbc.models.tower_network import Dense, TowerNetwork
        from haystack_fbc.models.weights import apply_changes

        config = self.config
        dense = [
            Dense(load_file(checked_weights(config.backbone, each.file, each.sha256, token)), tanh=each.tanh)
            for each in config.dense
        ]
        network = TowerNetwork(load_encoder(config.backbone, config.max_tokens, token), config.pooling, dense)
        apply_changes(network, load(self.changes) if self.changes else {})
        return network.eval()
