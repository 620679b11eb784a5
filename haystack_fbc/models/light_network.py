"""The light matcher: convolutions over each text alone, then soft alignment at each width."""

from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from haystack_fbc.models.config import LightConfig
from haystack_fbc.models.idf import BANDS
from haystack_fbc.models.pooling import logits_of, max_pool
from haystack_fbc.models.token_states import STATE_SCALE

if TYPE_CHECKING:
    from transformers import PreTrainedModel

KERNELS = (2, 3, 4)

_BEST_WORDS = 4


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


class _Matcher(nn.Module):
    """The light matcher's equations 1 to 15, to one logit. A subclass gives the words their vectors."""

    def __init__(self, channels: int, config: LightConfig, *, symmetric: bool) -> None:
        super().__init__()
        width, self._symmetric = config.width, symmetric
        self.convolutions = nn.ModuleList(nn.Conv1d(channels, width, kernel) for kernel in KERNELS)
        self.scales = nn.Parameter(torch.full((len(KERNELS),), 3 * width**-0.5))
        self.fusions = nn.ModuleList(Fusion(width) for _ in KERNELS)
        self.dropout = nn.Dropout(config.dropout)
        self.head = _head(width)
        self.story_head = _head(width) if config.story_head else None

    def words(self, tokens: Tensor, bands: Tensor) -> Tensor:
        """Return ``(batch, length, channels)``."""
        raise NotImplementedError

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
        channels = (self.words(ids, bands) * (bands > 0).unsqueeze(-1)).transpose(1, 2)
        return [
            convolution(functional.pad(channels, (0, kernel - 1))).transpose(1, 2)
            for kernel, convolution in zip(KERNELS, self.convolutions, strict=True)
        ]

    def _predict(self, a: Tensor, b: Tensor) -> Tensor:
        return logits_of(self.dropout(torch.cat([a, b], dim=-1)), self.head, self.story_head)


class LightNetwork(_Matcher):
    """The light matcher on the backbone's word embeddings, or on the states of its lowest layers."""

    def __init__(self, encoder: "PreTrainedModel", config: LightConfig, *, symmetric: bool) -> None:
        is_static, embeddings = config.layers == 0, encoder.get_input_embeddings()
        inputs = embeddings.embedding_dim if is_static else encoder.config.hidden_size
        channels = config.width if config.narrow else inputs
        super().__init__(channels, config, symmetric=symmetric)
        self._is_static, self.encoder = is_static, embeddings if is_static else encoder
        self.narrow: nn.Module = nn.Identity()
        if config.narrow:
            self.narrow = nn.Sequential(nn.Linear(inputs, channels), nn.LayerNorm(channels))
        self.rarity = _rarity(BANDS + 2, channels) if config.rarity else None

    def words(self, tokens: Tensor, bands: Tensor) -> Tensor:
        words = self.encoder(tokens) if self._is_static else self.encoder(tokens, attention_mask=(bands > 0).long())[0]
        return self.narrow(words) if self.rarity is None else self.narrow(words) + self.rarity(bands)

    def with_folded_words(self) -> Self:
        """Project the static word embeddings once and for all. The logits stay the same, but training is over."""
        if self._is_static:
            with torch.no_grad():
                self.encoder = nn.Embedding.from_pretrained(self.narrow(self.encoder.weight))
            self.narrow = nn.Identity()
        return self


class StateAligner(_Matcher):
    """The light matcher on the tower's stored token states. Its rows are those of ``InputMaker.state_row``.

    It adds the paper's logit to a weighted sum of each word's cosine with its best match on the other side. The paper's
    logit starts at zero, so training starts from that plain alignment.
    """

    def __init__(self, config: LightConfig, *, symmetric: bool) -> None:
        super().__init__(config.width, config, symmetric=symmetric)
        self._width, self.encoder = config.width, nn.Identity()
        self.rarity = _rarity(2 * BANDS + 2, config.width)
        self.alignment = nn.Parameter(torch.full((4,), 2.0))
        self.word_weights = nn.Buffer(
            torch.tensor([0, 0.01, *range(1, BANDS + 1), *range(1, BANDS + 1)]), persistent=False
        )
        nn.init.zeros_(self.head.get_parameter("2.weight"))

    def forward(self, left: Tensor, left_bands: Tensor, right: Tensor, right_bands: Tensor) -> Tensor:
        cosines = self._states(left) @ self._states(right).transpose(1, 2)
        lefts, rights = (self.word_weights[bands] / BANDS for bands in (left_bands, right_bands))
        best_left, best_right = cosines.amax(2), cosines.amax(1)
        features = [
            _weighted_mean(best_left, lefts),
            _weighted_mean(best_right, rights),
            _weighted_mean(best_right, rights * (right_bands > BANDS + 1)),
            functional.pad(best_left * lefts, (0, _BEST_WORDS)).topk(_BEST_WORDS).values.mean(1),
        ]
        aligned = (torch.stack(features, dim=1) * self.alignment).sum(1)
        logits = super().forward(left, left_bands, right, right_bands)
        return logits + (aligned if self.story_head is None else aligned.unsqueeze(1))

    def words(self, tokens: Tensor, bands: Tensor) -> Tensor:
        return self._states(tokens) * self._width**0.5 + self.rarity(bands)

    def _states(self, stored: Tensor) -> Tensor:
        """Shapes: ``(batch, length * width)`` of integers, to ``(batch, length, width)`` of unit vectors."""
        return stored.reshape(stored.shape[0], -1, self._width) / STATE_SCALE


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1) / weights.sum(1).clamp(min=1e-6)


def _rarity(kinds: int, channels: int) -> nn.Embedding:
    embedding = nn.Embedding(kinds, channels)
    nn.init.normal_(embedding.weight, std=0.3)
    return embedding


def _head(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(6 * width, width), nn.ReLU(), nn.Linear(width, 1))
