"""How many of an archive's documents have each term, counted on a sample of it."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.support.lazy import lazy

SAMPLE_SIZE = 2_000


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
    """Each language is counted apart, since a word that all the German articles have is common however few they are."""

    def __init__(self, sample: Iterable[Sampled]) -> None:
        by_language = defaultdict(list)
        for language, keys in sample:
            by_language[language].append(keys)
        self.languages = [
            LanguageCounts(language, len(found), *np.unique(np.concatenate(found), return_counts=True))
            for language, found in by_language.items()
        ]
        self.documents = sum(each.documents for each in self.languages)

    @lazy
    def text(self) -> str:
        """The counts as text. Most terms occur in one document, and are left out, since those count as unseen."""

        def written(array: np.ndarray, each: LanguageCounts, kind: str) -> str:
            return base64.b64encode(array[each.frequencies > 1].astype(kind).tobytes()).decode()

        return json.dumps(
            [
                [each.language, each.documents, written(each.keys, each, "<u4"), written(each.frequencies, each, "<u2")]
                for each in self.languages
            ]
        )

    @lazy
    def identity(self) -> str:
        return fingerprint(self.text)

    @classmethod
    def from_text(cls, text: str) -> Self:
        counts = cls([])
        for language, documents, *arrays in json.loads(text):
            keys, frequencies = map(np.frombuffer, map(base64.b64decode, arrays), ("<u4", "<u2"))
            counts.languages.append(LanguageCounts(language, documents, keys, frequencies.astype(int)))
            counts.documents += documents
        return counts
