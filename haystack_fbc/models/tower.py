"""The tower: the first stage's embedding model, with all the settings that affect its vectors."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from haystack_fbc.models.backbone import load_encoder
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
        return fingerprint(self.config.backbone.sha256, self.config.max_tokens, changes)

    def build(self, token: str | None = None) -> "nn.Module":
        from safetensors.torch import load

        from haystack_fbc.models.tower_network import TowerNetwork
        from haystack_fbc.models.weights import apply_changes

        network = TowerNetwork(load_encoder(self.config.backbone, self.config.max_tokens, token))
        apply_changes(network, load(self.changes) if self.changes else {})
        return network.eval()
