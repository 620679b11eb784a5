"""How rare each term is. The checkpoint has a table, so no signal needs a store. An archive's counts join it."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.terms import characters_of, term_keys

BANDS = 5
SAMPLE_SIZE = 2_000
"""An archive's terms are counted on this many of its documents."""

# Beside an archive's own counts, the shipped table weighs as much as this many documents.
_SHIPPED_WEIGHT = 500


class Sampled(NamedTuple):
    """One document of the sample."""

    language: str | None
    keys: np.ndarray
    """The keys of its terms."""


class LanguageCounts(NamedTuple):
    language: str | None
    documents: int
    keys: np.ndarray
    frequencies: np.ndarray


class TermCounts:
    """How many of an archive's documents have each term, counted on a sample of it.

    Each language is counted apart, since a word that all the German articles have is common however few they are.
    """

    def __init__(self, sample: Iterable[Sampled]) -> None:
        by_language = defaultdict(list)
        for language, keys in sample:
            by_language[language].append(keys)
        self.languages = [
            LanguageCounts(language, len(key_arrays), *np.unique(np.concatenate(key_arrays), return_counts=True))
            for language, key_arrays in by_language.items()
        ]
        self.documents = sum(language.documents for language in self.languages)


class IdfTable:
    def __init__(self, documents: int, frequencies: dict[str, int]) -> None:
        self.documents = documents
        self.frequencies = frequencies
        self._unseen = math.log((max(documents, 1) + 2) / 2)
        self._joined: WeakKeyDictionary[TermCounts, dict[int, JoinedIdf]] = WeakKeyDictionary()

    @classmethod
    def count(cls, documents: Iterable[Iterable[str]], min_frequency: int) -> Self:
        counts: Counter[str] = Counter()
        total = 0
        for terms in documents:
            counts.update({part for term in terms for part in (term, *characters_of(term))})
            total += 1
        return cls(total, {term: count for term, count in sorted(counts.items()) if count >= min_frequency})

    @classmethod
    def of_languages(cls, tables: Sequence["IdfTable"]) -> Self:
        """Join one table for each language. A term is as common as it is in the language that uses it most."""
        total = sum(table.documents for table in tables)
        frequencies: dict[str, int] = {}
        for table in tables:
            for term, count in table.frequencies.items():
                frequencies[term] = max(frequencies.get(term, 0), round(count * total / table.documents))
        return cls(total, dict(sorted(frequencies.items())))

    @classmethod
    def load(cls, path: Path) -> Self:
        table = json.loads(path.read_text("utf-8"))
        return cls(table["documents"], table["frequencies"])

    def save(self, path: Path) -> None:
        table = {"documents": self.documents, "frequencies": self.frequencies}
        path.write_text(json.dumps(table, ensure_ascii=False, separators=(",", ":")), "utf-8")

    @cached_property
    def identity(self) -> str:
        return fingerprint(self.documents, self.frequencies)

    def weights(self, terms: Iterable[str]) -> list[float]:
        return self.weights_by_key(term_keys(terms)).tolist()

    def weights_by_key(self, keys: np.ndarray) -> np.ndarray:
        """Return the same as ``weights``, for an array of ``term_keys``."""
        return _looked_up(keys, *self._by_key)

    def character_weights(self, characters: Iterable[str]) -> list[float]:
        return self.weights(characters)

    def joined(self, archive: TermCounts | None, free_uses: int) -> "Idf":
        """Return the IDF after an archive's own counts, each less ``free_uses``, have joined these."""
        if not (archive and archive.documents):
            return self
        if free_uses not in (known := self._joined.setdefault(archive, {})):
            known[free_uses] = JoinedIdf(self, self._by_key[0][:-1], self._unseen, archive, free_uses)
        return known[free_uses]

    def bands(self, keys: np.ndarray) -> np.ndarray:
        """Return 1 for the commonest terms, up to ``BANDS`` for the rarest. The key 0 is no term, and gets 0."""
        return np.minimum(BANDS, 1 + (BANDS * self.weights_by_key(keys) / self._unseen).astype(int)) * (keys != 0)

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys and their weights, with a last entry that ends any search."""
        keys = term_keys(self.frequencies)
        order = np.argsort(keys)
        weights = np.log((max(self.documents, 1) + 2) / (np.fromiter(self.frequencies.values(), float)[order] + 1))
        return np.append(keys[order], np.uint32(0)), np.append(weights, self._unseen)


class JoinedIdf:
    """A term's share of the documents is the archive's, pulled towards the shipped table's.

    The pull fades as the archive grows, so no single document moves a weight far.
    """

    def __init__(
        self, shipped: IdfTable, shipped_keys: np.ndarray, unseen: float, archive: TermCounts, free_uses: int
    ) -> None:
        # An archive keeps no count of single characters.
        self.character_weights = shipped.weights
        common = [language.keys[language.frequencies > free_uses] for language in archive.languages]
        keys = np.unique(np.concatenate([shipped_keys, *common]))
        prior = _SHIPPED_WEIGHT * np.exp(-shipped.weights_by_key(keys))
        shares = prior / (archive.documents + _SHIPPED_WEIGHT)
        for language, own in zip(archive.languages, common, strict=True):
            at, uses = np.searchsorted(keys, own), language.frequencies[language.frequencies > free_uses] - free_uses
            shares[at] = np.maximum(shares[at], (uses + prior[at]) / (language.documents + _SHIPPED_WEIGHT))
        self._by_key = np.append(keys, np.uint32(0)), np.append(np.minimum(-np.log(shares), unseen), unseen)

    def weights(self, terms: Iterable[str]) -> list[float]:
        return self.weights_by_key(term_keys(terms)).tolist()

    def weights_by_key(self, keys: np.ndarray) -> np.ndarray:
        return _looked_up(keys, *self._by_key)


Idf = IdfTable | JoinedIdf


def _looked_up(keys: np.ndarray, known: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The last of ``known`` ends any search, and the last of ``weights`` is that of an unseen term."""
    positions = known[:-1].searchsorted(keys)
    return np.where(known[positions] == keys, weights[positions], weights[-1])
