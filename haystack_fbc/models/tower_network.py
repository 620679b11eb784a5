"""The first stage's sentence encoder."""

from torch import Tensor, nn
from torch.nn import functional

from haystack_fbc.models.pooling import mean_pool


class TowerNetwork(nn.Module):
    """``normalise(mean(encoder(tokens)))``"""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Shapes: ``(batch, length)`` twice, to ``(batch, width)``."""
        states = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return functional.normalize(mean_pool(states, mask > 0), dim=-1)
