"""FBC: a cross-encoder over both documents, with siamese fusion of their titles and bodies."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from haystack_fbc.models.config import FBCConfig
from haystack_fbc.models.inputs import OVERLAP_KINDS, Part
from haystack_fbc.models.pooling import logits_of, make_pooling

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_FUSED_PARTS = ((Part.TITLE_1, Part.TITLE_2), (Part.SENTENCES_1, Part.SENTENCES_2))


def fuse(left: Tensor, right: Tensor, *, sub: bool = True, mul: bool = True) -> Tensor:
    """Return ``[u; v; |u - v|; u * v]`` (FBC, eq. 9).

    Shapes: ``(batch, width)`` twice, to ``(batch, 4 * width)``, less one width for each part that is left out.
    """
    parts = [left, right]
    if sub:
        parts.append((left - right).abs())
    if mul:
        parts.append(left * right)
    return torch.cat(parts, dim=-1)


class _FusingNetwork(nn.Module):
    def __init__(self, encoder: "PreTrainedModel", config: FBCConfig) -> None:
        super().__init__()
        width = encoder.config.hidden_size
        self.encoder = encoder
        self._config = config
        self._has_sides = getattr(encoder.config, "type_vocab_size", 0) > 1
        self.overlap = None
        if config.overlap:
            self.overlap = nn.Embedding(OVERLAP_KINDS, encoder.get_input_embeddings().embedding_dim)
            nn.init.zeros_(self.overlap.weight)
        self.poolings = nn.ModuleList(make_pooling(config.pooling, width) for _ in _FUSED_PARTS if config.bi_encoder)
        self.dropout = nn.Dropout(config.dropout)
        fused = len(self.poolings) * (2 + config.sub + config.mul)
        self.head = nn.Linear((fused + (config.cls and config.cross_encoder)) * width, 1)
        self.story_head = nn.Linear(self.head.in_features, 1) if config.story_head else None

    def encode(self, ids: Tensor, parts: Tensor, sides: Tensor, overlap: Tensor) -> Tensor:
        """Run the encoder (FBC, eq. 5).

        Shapes: ``(batch, length)`` four times, to ``(batch, length, width)``.
        """
        words = self.encoder.get_input_embeddings()(ids)
        if self.overlap is not None:
            words = words + self.overlap(overlap)
        return self.encoder(
            inputs_embeds=words,
            attention_mask=(parts != Part.PADDING.value).long(),
            **({"token_type_ids": sides} if self._has_sides else {}),
        ).last_hidden_state

    def fused(self, first: Tensor, first_parts: Tensor, second: Tensor, second_parts: Tensor) -> list[Tensor]:
        """Pool and fuse the two titles, and the two sets of key sentences (FBC, eq. 6 to 8)."""
        return [
            fuse(
                pool(first, first_parts == one.value),
                pool(second, second_parts == other.value),
                sub=self._config.sub,
                mul=self._config.mul,
            )
            for pool, (one, other) in zip(self.poolings, _FUSED_PARTS, strict=False)
        ]

    def classify(self, features: list[Tensor]) -> Tensor:
        """Return the logit for the joined features (FBC, eq. 10 and 11, before the sigmoid)."""
        return logits_of(self.dropout(torch.cat(features, dim=-1)), self.head, self.story_head)


class FBCNetwork(_FusingNetwork):
    """``W [h_cls; fuse(titles); fuse(key sentences)] + b`` (FBC, eq. 5 to 11), before the sigmoid."""

    def forward(self, ids: Tensor, parts: Tensor, sides: Tensor, overlap: Tensor) -> Tensor:
        """Shapes: ``(batch, length)`` four times, to the shape that ``logits_of`` gives."""
        states = self.encode(ids, parts, sides, overlap)
        features = [states[:, 0]] if self._config.cls else []
        return self.classify(features + self.fused(states, parts, states, parts))


class BiEncoderNetwork(_FusingNetwork):
    """FBC without its cross-encoder (table 8): each document is encoded alone."""

    def forward(
        self, ids: Tensor, parts: Tensor, overlap: Tensor, other_ids: Tensor, other_parts: Tensor, other_overlap: Tensor
    ) -> Tensor:
        """Shapes: ``(batch, n)`` three times and ``(batch, m)`` three times, to that of ``logits_of``."""
        first = self.encode(ids, parts, torch.zeros_like(ids), overlap)
        second = self.encode(other_ids, other_parts, torch.zeros_like(other_ids), other_overlap)
        return self.classify(self.fused(first, parts, second, other_parts))
