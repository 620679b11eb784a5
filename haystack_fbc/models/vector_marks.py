"""Recording which tower made a vector, so that a vector from another embedder is never mistaken for ours."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

FOREIGN_TOWER = "of another embedder"


class Vector(list[float]):
    """An embedding that is cheap to copy. Haystack deep-copies every input, which is slow for a plain list."""

    def __deepcopy__(self, memo: object) -> "Vector":
        return Vector(self)


def mark(tower: str, vector: Sequence[float] | np.ndarray) -> dict[str, str]:
    """Return what the digest notes about a vector."""
    return {"tower": tower, "vector": f"{zlib.crc32(np.asarray(vector, '<f4').tobytes()):08x}"}


def tower_of(digest: Mapping[str, Any], vector: Sequence[float] | np.ndarray | None) -> str | None:
    """Return the identity of the tower that made ``vector``, if the digest's mark matches the vector."""
    if vector is None or "tower" not in digest:
        return None
    return digest["tower"] if mark(digest["tower"], vector)["vector"] == digest.get("vector") else None
