"""Recording which tower made a vector, so that a vector from another embedder is never mistaken for ours."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

FOREIGN_TOWER = "of another embedder"

_SAMPLED, _CHECKSUM_DIGITS = 8, 8
# Wide enough for a store that keeps half precision, or three decimals. A unit vector's values are near 0.05.
_TOLERANCE = 1e-3


class Vector(list[float]):
    """An embedding that is cheap to copy. Haystack deep-copies every input, which is slow for a plain list."""

    def __deepcopy__(self, memo: object) -> "Vector":
        return Vector(self)


def mark(tower: str, vector: Sequence[float] | np.ndarray) -> dict[str, str]:
    """Return what the digest notes about a vector: its tower, and a few of its values.

    A checksum would not do, since stores round a vector, or normalise it again.
    """
    return {"tower": tower, "vector": _sample(vector).astype("<f2").tobytes().hex()}


def tower_of(digest: Mapping[str, Any], vector: Sequence[float] | np.ndarray | None) -> str | None:
    """Return the identity of the tower that made ``vector``, if the digest's mark matches the vector."""
    if vector is None or not len(vector) or "tower" not in digest:
        return None
    if len(noted := digest.get("vector", "")) <= _CHECKSUM_DIGITS:
        # Documents that were stored before 0.4.0 have a checksum.
        matches = noted == f"{zlib.crc32(np.asarray(vector, '<f4').tobytes()):08x}"
    else:
        matches = abs(np.frombuffer(bytes.fromhex(noted), "<f2") - _sample(vector)).max() < _TOLERANCE
    return digest["tower"] if matches else None


def _sample(vector: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return evenly spaced values, so that a truncated vector has other ones."""
    return np.array([vector[number * len(vector) // _SAMPLED] for number in range(_SAMPLED)], np.float32)
