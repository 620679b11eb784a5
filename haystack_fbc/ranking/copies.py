"""Telling which documents of a list are copies of one text, such as a wire story under other headlines."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haystack_fbc.ranking.features import IN_ENTITY, IS_NUMBER, Sketch, Terms
from haystack_fbc.ranking.profile import Item, Profile

# Reading a whole text is slow, so only pairs with this TF-IDF cosine are read.
_WORTH_READING = 0.4
_SHARED_RUNS = 0.7
_TEMPLATE_COSINE, _TEMPLATE_RUNS, _OTHER_FACTS = 0.15, 0.45, 0.25
_FILLED_IN_FACTS, _AS_LONG = 0.15, 2
# A sentence or two may well be quoted in full by an article of its own.
_LEAST_RUNS = 25
# A true copy shows so small a share in so large a sample less than once in a thousand times.
_SURELY_NO_COPY, _LEAST_SAMPLE = 0.2, 9


def find_originals(profiles: Sequence[Profile], cosines: np.ndarray) -> list[int | None]:
    """For each document, the place of the first one that it is a copy of.

    :param cosines: Of the documents' TF-IDF, each with each.
    """
    originals: list[int | None] = []
    for place, alike in enumerate(cosines >= _WORTH_READING):
        earlier = (at for at in np.flatnonzero(alike[:place]).tolist() if _are_copies(profiles[at], profiles[place]))
        first = next(earlier, None)
        originals.append(first if first is None or originals[first] is None else originals[first])
    return originals


def copy_evidence(query: Item, results: Sequence[Item], cosines: np.ndarray) -> list[dict[str, Any]]:
    """:param cosines: As for ``find_originals``, with the query first."""
    profiles = [result.profile for result in results]
    return [
        {
            "copy_of": None if original is None else results[original].id,
            "is_copy_of_query": is_copy(query.profile, profile, cosine),
        }
        for profile, original, cosine in zip(
            profiles, find_originals(profiles, cosines[1:, 1:]), cosines[0, 1:], strict=True
        )
    ]


def is_copy(first: Profile, second: Profile, cosine: float) -> bool:
    """:param cosine: Of the two documents' TF-IDF."""
    return bool(cosine >= _WORTH_READING) and _are_copies(first, second)


def _are_copies(first: Profile, second: Profile) -> bool:
    """Outlets cut a wire story to fit, so it is enough that most of the shorter one is in the longer."""
    return _shared_wording(first, second) >= _SHARED_RUNS and not _have_other_facts(first, second)


def is_of_one_template(first: Profile, second: Profile, cosine: float) -> bool:
    """Whether two texts put other figures and names into the same words, as two draws of a lottery do."""
    is_alike = cosine >= _TEMPLATE_COSINE and _shared_wording(first, second) >= _TEMPLATE_RUNS
    return bool(is_alike) and _have_other_facts(first, second)


def _shared_wording(first: Profile, second: Profile) -> float:
    shorter, longer = sorted((first, second), key=lambda each: each.sketch.runs)
    if _share_little(shorter.sketch, longer.sketch):
        return 0
    shared = len(np.intersect1d(shorter.runs, longer.runs, assume_unique=True))
    return shared / len(shorter.runs if len(shorter.runs) >= _LEAST_RUNS else longer.runs)


def _have_other_facts(first: Profile, second: Profile) -> bool:
    """A story that was cut or added to has facts of its own on one side only, and a corrected one has few."""

    def has_own(one: Terms, other: Terms) -> bool:
        is_own, is_number = ~np.isin(one.keys, other.keys), one.entries & IS_NUMBER > 0
        is_fact = is_number | (one.entries & IN_ENTITY > 0)
        own_facts, facts = int((is_own & is_fact).sum()), int(is_fact.sum())
        if is_own[is_number].any() and own_facts > _OTHER_FACTS * facts:
            return True
        # A template has facts of its own, which outnumber those that are filled in. But then little else differs.
        return is_as_long and own_facts >= max(1, is_own.sum() / 2, _FILLED_IN_FACTS * facts)

    is_as_long = abs(first.sketch.runs - second.sketch.runs) <= _AS_LONG
    return has_own(first.terms, second.terms) and has_own(second.terms, first.terms)


def _share_little(shorter: Sketch, longer: Sketch) -> bool:
    """Below the highest hash that it keeps, a sketch holds all of its text's runs."""
    sample = shorter.lowest[shorter.lowest <= longer.lowest[-1]].tolist()
    shared = len(set(sample).intersection(longer.lowest.tolist()))
    return len(sample) >= _LEAST_SAMPLE and shared < _SURELY_NO_COPY * len(sample)
