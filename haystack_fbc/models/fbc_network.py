"""FBC: a cross-encoder over both documents, with siamese fusion of their titles and bodies."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from haystack_fbc.models.config import FBCConfig
from haystack_fbc.models.inputs import OVERLAP_KINDS, Part
from haystack_fbc.models.pooling import mean_pool

if TYPE_CHECKING:
    from transformers import PreTrainedModel


def fuse(left: Tensor, right: Tensor) -> Tensor:
    """Return ``[u; v; |u - v|; u * v]`` (FBC, eq. 9).

    Shapes: ``(batch, width)`` twice, to ``(batch, 4 * width)``.
    """
    return torch.cat([left, right, (left - right).abs(), left * right], dim=-1)


class FBCNetwork(nn.Module):
    """``W [h_cls; fuse(titles); fuse(key sentences)] + b`` (FBC, eq. 5 to 11), before the sigmoid."""

    def __init__(self, encoder: "PreTrainedModel", config: FBCConfig) -> None:
        super().__init__()
        self.encoder = encoder
        self._has_sides = getattr(encoder.config, "type_vocab_size", 0) > 1
        self.overlap = None
        if config.overlap:
            self.overlap = nn.Embedding(OVERLAP_KINDS, encoder.get_input_embeddings().embedding_dim)
            nn.init.zeros_(self.overlap.weight)
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Linear(9 * encoder.config.hidden_size, 1)

    def forward(self, ids: Tensor, parts: Tensor, sides: Tensor, overlap: Tensor) -> Tensor:
        """Shapes: ``(batch, length)`` four times, to ``(batch,)``."""
        words = self.encoder.get_input_embeddings()(ids)
        if self.overlap is not None:
            words = words + self.overlap(overlap)
        states = self.encoder(
            inputs_embeds=words,
            attention_mask=(parts != Part.PADDING.value).long(),
            **({"token_type_ids": sides} if self._has_sides else {}),
        ).last_hidden_state
        features = [states[:, 0]] + [
            fuse(mean_pool(states, parts == first.value), mean_pool(states, parts == second.value))
            for first, second in ((Part.TITLE_1, Part.TITLE_2), (Part.SENTENCES_1, Part.SENTENCES_2))
        ]
        return self.head(self.dropout(torch.cat(features, dim=-1))).squeeze(-1)
