"""The light matcher: convolutions over each text alone, then soft alignment at each width."""

from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from haystack_fbc.models.config import LightConfig
from haystack_fbc.models.idf import BANDS
from haystack_fbc.models.pooling import logits_of, max_pool

if TYPE_CHECKING:
    from transformers import PreTrainedModel

KERNELS = (2, 3, 4)


def align(left: Tensor, right: Tensor, left_mask: Tensor, right_mask: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """Return what each side finds in the other (light matcher, eq. 3 to 5).

    Shapes: ``(batch, n, width)``, ``(batch, m, width)`` and their boolean masks, to the shapes of the first two.
    """
    attention = left @ right.transpose(1, 2) * scale
    lowest = torch.finfo(attention.dtype).min
    to_right = attention.masked_fill(~right_mask.unsqueeze(1), lowest).softmax(-1)
    to_left = attention.transpose(1, 2).masked_fill(~left_mask.unsqueeze(1), lowest).softmax(-1)
    return to_right @ right, to_left @ left


class Fusion(nn.Module):
    """``[linear([x; a]); linear([x; x - a]); linear([x; x * a])]`` (light matcher, eq. 6 to 10), through ReLU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.plain, self.difference, self.product = (nn.Linear(2 * width, width) for _ in range(3))

    def forward(self, own: Tensor, aligned: Tensor) -> Tensor:
        """Shapes: ``(batch, length, width)`` twice, to ``(batch, length, 3 * width)``."""
        views = ((self.plain, aligned), (self.difference, own - aligned), (self.product, own * aligned))
        return torch.cat([layer(torch.cat([own, view], dim=-1)) for layer, view in views], dim=-1).relu()


class LightNetwork(nn.Module):
    """The light matcher's equations 1 to 15, to one logit."""

    def __init__(self, encoder: "PreTrainedModel", config: LightConfig, *, symmetric: bool) -> None:
        super().__init__()
        width = config.width
        self._symmetric = symmetric
        self._is_static = config.layers == 0
        self.encoder = encoder.get_input_embeddings() if self._is_static else encoder
        given = self.encoder.embedding_dim if self._is_static else encoder.config.hidden_size
        self.narrow = nn.Sequential(nn.Linear(given, width), nn.LayerNorm(width)) if config.narrow else nn.Identity()
        channels = width if config.narrow else given
        self.rarity = None
        if config.rarity:
            self.rarity = nn.Embedding(BANDS + 2, channels)
            nn.init.normal_(self.rarity.weight, std=0.3)
        self.convolutions = nn.ModuleList(nn.Conv1d(channels, width, kernel) for kernel in KERNELS)
        self.scales = nn.Parameter(torch.full((len(KERNELS),), 3 * width**-0.5))
        self.fusions = nn.ModuleList(Fusion(width) for _ in KERNELS)
        self.dropout = nn.Dropout(config.dropout)
        self.head = _head(width)
        self.story_head = _head(width) if config.story_head else None

    def forward(self, left: Tensor, left_bands: Tensor, right: Tensor, right_bands: Tensor) -> Tensor:
        """Shapes: ``(batch or 1, n)`` twice and ``(batch, m)`` twice, to the shape that ``logits_of`` gives.

        A single left text is encoded once, and matched with every right one.
        """
        left_mask, right_mask = left_bands > 0, right_bands > 0
        lefts, rights = [], []
        widths = zip(self.encode(left, left_bands), self.encode(right, right_bands), self.fusions, strict=True)
        for at, (a, b, fusion) in enumerate(widths):
            aligned_a, aligned_b = align(a, b, left_mask, right_mask, self.scales[at])
            lefts.append(max_pool(fusion(a.expand_as(aligned_a), aligned_a), left_mask))
            rights.append(max_pool(fusion(b, aligned_b), right_mask))
        a, b = torch.stack(lefts).sum(0), torch.stack(rights).sum(0)
        return (self._predict(a, b) + self._predict(b, a)) / 2 if self._symmetric else self._predict(a, b)

    def encode(self, ids: Tensor, bands: Tensor) -> list[Tensor]:
        """Convolve one side at each width (eq. 1 and 2).

        Shapes: ``(batch, length)`` twice, to ``(batch, length, width)`` for each kernel.
        """
        words = self.encoder(ids) if self._is_static else self.encoder(ids, attention_mask=(bands > 0).long())[0]
        words = self.narrow(words)
        if self.rarity is not None:
            words = words + self.rarity(bands)
        channels = (words * (bands > 0).unsqueeze(-1).to(words.dtype)).transpose(1, 2)
        return [
            convolution(functional.pad(channels, (0, kernel - 1))).transpose(1, 2)
            for kernel, convolution in zip(KERNELS, self.convolutions, strict=True)
        ]

    def with_folded_words(self) -> Self:
        """Project the static word embeddings once and for all. The logits stay the same, but training is over."""
        if self._is_static:
            with torch.no_grad():
                self.encoder = nn.Embedding.from_pretrained(self.narrow(self.encoder.weight))
            self.narrow = nn.Identity()
        return self

    def _predict(self, a: Tensor, b: Tensor) -> Tensor:
        return logits_of(self.dropout(torch.cat([a, b], dim=-1)), self.head, self.story_head)


def _head(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(6 * width, width), nn.ReLU(), nn.Linear(width, 1))
