"""How many of an archive's documents have each term, counted on a sample of it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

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
