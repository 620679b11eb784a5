"""Running a frozen encoder once on each text, however many epochs there are."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

_MAX_BYTES = 4 << 30


class FrozenEncoder(nn.Module):
    """Stands in for the light matcher's encoder while the rest of it trains."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(False)
        self._states: dict[tuple[int, ...], Tensor] = {}
        self._bytes = 0

    def forward(self, ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        """Shapes: ``(batch, length)`` twice, to ``(batch, length, width)``."""
        keys = [tuple(row[:length]) for row, length in zip(ids.tolist(), attention_mask.sum(1).tolist(), strict=True)]
        found = {key: self._states[key] for key in keys if key in self._states}
        if new := [at for at, key in enumerate(keys) if key not in found]:
            length = max(len(keys[at]) for at in new)
            with torch.no_grad():
                states = self.encoder.eval()(ids[new, :length], attention_mask=attention_mask[new, :length])[0]
            for at, state in zip(new, states, strict=True):
                found[keys[at]] = kept = state[: len(keys[at])].to("cpu", torch.float16)
                if self._bytes < _MAX_BYTES:
                    self._states[keys[at]] = kept
                    self._bytes += kept.nbytes
        return (pad_sequence([found[key] for key in keys], batch_first=True).to(ids.device, torch.float32),)
