"""Telling which documents of a list are copies of one text, such as a wire story under other headlines."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haystack_fbc.models.profile import Item, Profile
from haystack_fbc.models.term_table import TermTable

# Reading a whole text is slow, so only pairs with this TF-IDF cosine are read.
_WORTH_READING = 0.4
_SHARED_RUNS = 0.7
# A sentence or two may well be quoted in full by an article of its own.
_LEAST_RUNS = 25


def find_originals(profiles: Sequence[Profile]) -> list[int | None]:
    """For each document, the place of the first one that it is a copy of."""
    originals: list[int | None] = []
    for place, alike in enumerate(_alike(profiles)):
        earlier = (at for at in np.flatnonzero(alike[:place]).tolist() if _are_copies(profiles[at], profiles[place]))
        first = next(earlier, None)
        originals.append(first if first is None or originals[first] is None else originals[first])
    return originals


def copy_evidence(query: Item, results: Sequence[Item]) -> list[dict[str, Any]]:
    profiles = [result.profile for result in results]
    like_query = _alike([query.profile, *profiles])[0, 1:]
    return [
        {
            "copy_of": None if original is None else results[original].id,
            "is_copy_of_query": bool(alike) and _are_copies(query.profile, profile),
        }
        for profile, original, alike in zip(profiles, find_originals(profiles), like_query, strict=True)
    ]


def _alike(profiles: Sequence[Profile]) -> np.ndarray:
    if not profiles:
        return np.zeros((0, 0), bool)
    table = TermTable(profiles)
    return table.cosines(table.weights) >= _WORTH_READING


def _are_copies(first: Profile, second: Profile) -> bool:
    """Outlets cut a wire story to fit, so it is enough that most of the shorter one is in the longer."""
    shorter, longer = sorted((first.shingles, second.shingles), key=len)
    return len(shorter & longer) >= _SHARED_RUNS * len(shorter if len(shorter) >= _LEAST_RUNS else longer)
