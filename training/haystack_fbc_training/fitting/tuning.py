"""Deciding which of a network's parameters may change, and collecting what did."""

import re
from collections.abc import Callable
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from haystack_fbc.errors import InputError
from haystack_fbc.models.backbone import LOW_RANK_DOWN, LOW_RANK_UP
from haystack_fbc.models.light_network import LightNetwork
from haystack_fbc_training.recipe import Training

BACKBONE = "encoder."
_LAYER = re.compile(r"\.layers?\.(\d+)\.")

_STORED_NAMES = {".lora_A.default.weight": f".weight{LOW_RANK_DOWN}", ".lora_B.default.weight": f".weight{LOW_RANK_UP}"}


def make_trainable(network: nn.Module, training: Training) -> None:
    encoder = network.get_submodule("encoder")
    encoder.requires_grad_(training.backbone == "full")
    changing = _freeze_lowest(encoder, training.frozen_layers) if training.frozen_layers else set(encoder.modules())
    linear_layers = [
        name for name, module in encoder.named_modules() if isinstance(module, nn.Linear) and module in changing
    ]
    if training.backbone == "low_rank" and linear_layers:
        # An alpha equal to the rank makes the change exactly up @ down.
        settings = LoraConfig(r=training.rank, lora_alpha=training.rank, target_modules=linear_layers)
        inject_adapter_in_model(settings, encoder)
    for module in encoder.modules():
        if isinstance(module, nn.Dropout) and not (training.encoder_dropout and module in changing):
            module.p = 0.0
    if training.backbone == "frozen" and isinstance(network, LightNetwork) and linear_layers:
        network.encoder = FrozenEncoder(encoder)


def _freeze_lowest(encoder: nn.Module, count: int) -> set[nn.Module]:
    """Freeze the embeddings and the lowest ``count`` layers. Return the modules of the layers above them."""
    layers = next((module for module in encoder.modules() if isinstance(module, nn.ModuleList)), nn.ModuleList())
    if count >= len(layers):
        raise InputError(f"frozen_layers is {count}, which leaves none of the network's {len(layers)} to train.")
    for parameter in set(encoder.parameters()) - set(layers[count:].parameters()):
        parameter.requires_grad_(False)
    for layer in layers[:count]:
        layer.forward = _reusing_last_output(layer.forward)
    return set(layers[count:].modules())


def _reusing_last_output(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Run a frozen layer with no gradient, and not at all if its input is the same as last time."""
    last: dict[str, Any] = {}

    @torch.no_grad()
    def frozen(states: Tensor, *arguments: object, **options: object) -> Any:
        if not (last and torch.equal(states, last["input"])):
            last.update(input=states, output=forward(states, *arguments, **options))
        return last["output"]

    return frozen


def trainable_state(network: nn.Module) -> dict[str, Tensor]:
    return {name: value.detach().cpu().clone() for name, value in network.named_parameters() if value.requires_grad}


def interpolated(start: dict[str, Tensor], end: dict[str, Tensor], share: float) -> dict[str, Tensor]:
    """Return the state whose weights lie this ``share`` of the way from one ``trainable_state`` to a later one."""
    # A low-rank change is a product whose other factor starts at zero, so this one is kept whole.
    return {name: value if ".lora_A." in name else start[name].lerp(value, share) for name, value in end.items()}


def export_changes(state: dict[str, Tensor], earlier: bytes | None = None) -> bytes:
    """Return ``trainable_state`` as a checkpoint stores it, on top of the ``earlier`` changes that it started from."""
    changes = load(earlier) if earlier else {}
    for name, value in state.items():
        if suffix := next((suffix for suffix in _STORED_NAMES if name.endswith(suffix)), None):
            key = name.removesuffix(suffix) + _STORED_NAMES[suffix]
            # Two low-rank changes add up to one whose rank is the sum of theirs.
            ranks = [changes[key], value.half()] if key in changes else [value.half()]
            changes[key] = torch.cat(ranks, dim=0 if key.endswith(LOW_RANK_DOWN) else 1)
        else:
            changes[name] = value
            changes.pop(name + LOW_RANK_DOWN, None)
            changes.pop(name + LOW_RANK_UP, None)
    return save(changes)


def lowest_layers(changes: bytes, count: int) -> bytes:
    """Return a network's stored changes without those to the backbone's layers above the lowest ``count``."""
    tensors = load(changes).items()
    return save({name: value for name, value in tensors if not (at := _LAYER.search(name)) or int(at[1]) < count})


def with_story_head(changes: bytes) -> bytes:
    """Return a network's stored changes with a story head that starts as a copy of its event head."""
    tensors = load(changes)
    return save(
        tensors | {f"story_{name}": value.clone() for name, value in tensors.items() if name.startswith("head.")}
    )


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
        known = {key: self._states[key] for key in keys if key in self._states}
        if new := [at for at, key in enumerate(keys) if key not in known]:
            length = max(len(keys[at]) for at in new)
            with torch.no_grad():
                states = self.encoder.eval()(ids[new, :length], attention_mask=attention_mask[new, :length])[0]
            for at, state in zip(new, states, strict=True):
                known[keys[at]] = kept = state[: len(keys[at])].to("cpu", torch.float16)
                if self._bytes < _MAX_BYTES:
                    self._states[keys[at]] = kept
                    self._bytes += kept.nbytes
        return (pad_sequence([known[key] for key in keys], batch_first=True).to(ids.device, torch.float32),)
