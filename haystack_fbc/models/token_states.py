"""The tower's token states, narrowed so that an index can store them for the light matcher to align."""

import base64
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load, save

TOKEN_STATES_KEY = "token_states"
"""Where a digest in ``meta`` holds them."""
STATE_SCALE = 127
"""A stored state is a unit vector times this, in int8."""


class Words(NamedTuple):
    """Those of a document's words that are terms, in the text's order."""

    states: np.ndarray
    """``(words, the tower's width)``"""
    keys: np.ndarray
    in_title: np.ndarray


def word_table(width: int) -> np.dtype:
    """Return the layout in which ``Words`` are stored."""
    return np.dtype([("key", "<u4"), ("in_title", "?"), ("state", "i1", width)])


@dataclass(frozen=True)
class Projection:
    """Narrows token states to their principal components."""

    file: bytes
    """A safetensors file, with the states' ``mean`` and the ``axes``."""

    @classmethod
    def fitted(cls, states: Sequence[np.ndarray], width: int) -> Self:
        joined = np.concatenate(states)
        axes = np.linalg.eigh(np.cov(joined.T)).eigenvectors[:, ::-1][:, :width]
        return cls(save({"mean": joined.mean(0), "axes": np.ascontiguousarray(axes, np.float32)}))

    def packed(self, words: Words, tower: str) -> str:
        """Return the narrowed states as text. It names the tower and the projection, since no others' would match."""
        narrow = np.einsum("wd,dn->wn", words.states - self._tensors["mean"], self._tensors["axes"])
        table = np.zeros(len(narrow), self._layout)
        table["key"], table["in_title"] = words.keys, words.in_title
        table["state"] = np.rint(STATE_SCALE * narrow / np.linalg.norm(narrow, axis=1, keepdims=True).clip(min=1e-9))
        return self._prefix(tower) + base64.b64encode(table.tobytes()).decode()

    def unpacked(self, packed: object, tower: str) -> np.ndarray | None:
        """Return a ``word_table``, if ``packed`` is whole and is of this tower and projection."""
        with suppress(ValueError):
            if isinstance(packed, str) and packed.startswith(prefix := self._prefix(tower)):
                return np.frombuffer(base64.b64decode(packed.removeprefix(prefix)), self._layout)
        return None

    def _prefix(self, tower: str) -> str:
        return f"{tower}-{self._checksum:08x}:"

    @cached_property
    def _checksum(self) -> int:
        return zlib.crc32(self.file)

    @cached_property
    def _tensors(self) -> dict[str, np.ndarray]:
        return load(self.file)

    @cached_property
    def _layout(self) -> np.dtype:
        return word_table(self._tensors["axes"].shape[1])
