"""The IDF table, which says how rare each term is. It ships in the checkpoint, so no signal needs a store."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Self

import numpy as np

from haystack_fbc.hashing import fingerprint
from haystack_fbc.text.terms import characters_of, term_keys

BANDS = 5


class IdfTable:
    def __init__(self, documents: int, frequencies: dict[str, int]) -> None:
        self._documents = documents
        self._frequencies = frequencies
        self._weights = {term: self._weigh(frequency) for term, frequency in frequencies.items()}
        self._unseen = self._weigh(1)

    @classmethod
    def count(cls, documents: Iterable[Iterable[str]], min_frequency: int) -> Self:
        counts: Counter[str] = Counter()
        total = 0
        for terms in documents:
            counts.update({each for term in terms for each in (term, *characters_of(term))})
            total += 1
        return cls(total, {term: count for term, count in sorted(counts.items()) if count >= min_frequency})

    @classmethod
    def load(cls, path: Path) -> Self:
        table = json.loads(path.read_text("utf-8"))
        return cls(table["documents"], table["frequencies"])

    def save(self, path: Path) -> None:
        table = {"documents": self._documents, "frequencies": self._frequencies}
        path.write_text(json.dumps(table, ensure_ascii=False, separators=(",", ":")), "utf-8")

    @cached_property
    def identity(self) -> str:
        return fingerprint(self._documents, self._frequencies)

    def weights(self, terms: Iterable[str]) -> list[float]:
        return list(map(self._weights.get, terms, repeat(self._unseen)))

    def weights_by_key(self, keys: np.ndarray) -> np.ndarray:
        """Return the same as ``weights``, for an array of ``term_keys``."""
        known, weights = self._by_key
        places = np.searchsorted(known[:-1], keys)
        return np.where(known[places] == keys, weights[places], self._unseen)

    def bands(self, keys: np.ndarray) -> np.ndarray:
        """Return 1 for the commonest terms, up to ``BANDS`` for the rarest. The key 0 is no term, and gets 0."""
        return np.minimum(BANDS, 1 + (BANDS * self.weights_by_key(keys) / self._unseen).astype(int)) * (keys != 0)

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys and their weights, with a last entry that ends any search."""
        keys = term_keys(self._weights)
        order = np.argsort(keys)
        weights = np.fromiter(self._weights.values(), float)[order]
        return np.append(keys[order], np.uint32(0)), np.append(weights, self._unseen)

    def _weigh(self, frequency: int) -> float:
        return math.log((max(self._documents, 1) + 2) / (frequency + 1))
