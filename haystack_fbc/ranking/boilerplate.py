"""Finding boilerplate in a list: the sentences and lines that unrelated documents repeat.

A wire story is repeated too, and so is a quotation. But the documents that have those are about them, or are related.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.without_boilerplate import terms_of_piece
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.terms import term_keys, terms

_LEAST_DOCUMENTS, _MOST_COMPARED = 3, 8
# Boilerplate that the query lacks only waters a candidate down, so it is sought only where there is this much.
_WORTH_JUDGING = 0.15
_UNRELATED_COSINE = 0.1
_HEADLINE_SHARE = 0.35
_LEAST_OWN_TERMS = 2
_OPENING = 200
_BEFORE_SITE_NAME = re.compile(r" [-–—|] |[|_｜]")


class _Text(NamedTuple):
    profile: Profile
    weights: dict[str, float]
    squares: dict[str, float]
    headline: set[str]


def find_boilerplate(profiles: Sequence[Profile], idf: Idf) -> frozenset[str]:
    """Return the pieces that are boilerplate. The query's profile comes first."""

    @cache
    def text(place: int) -> _Text:
        profile = profiles[place]
        counts, headline = profile.digest.term_counts, _BEFORE_SITE_NAME.split(prose(profile.document.title))[0]
        rarities = idf.weights_by_key(profile.terms.keys)
        weights, squares = (dict(zip(counts, each.tolist(), strict=True)) for each in (rarities, rarities**2))
        return _Text(profile, weights, squares, weights.keys() & terms(headline, profile.language))

    @cache
    def are_unrelated(first: int, second: int) -> bool:
        return _are_unrelated(text(first), text(second))

    def is_boilerplate(holders: Sequence[int]) -> bool:
        # Copies of one text are one witness, and the choice of witnesses must not follow the list's order.
        texts = {profiles[at].pieces or profiles[at].source: at for at in holders}
        by_source = {profiles[at].source: at for at in (texts.values() if len(texts) >= _LEAST_DOCUMENTS else holders)}
        compared = [by_source[source] for source in sorted(by_source)[:_MOST_COMPARED]]
        for start in range(min(_LEAST_DOCUMENTS, len(compared) - _LEAST_DOCUMENTS + 1)):
            strangers: list[int] = []
            for place in compared[start:]:
                if all(are_unrelated(other, place) for other in strangers):
                    strangers.append(place)
                if len(strangers) == _LEAST_DOCUMENTS:
                    return True
        return False

    return frozenset(chain.from_iterable(some for holders, some in _repeated(profiles) if is_boilerplate(holders)))


def _repeated(profiles: Sequence[Profile]) -> list[tuple[tuple[int, ...], list[str]]]:
    """Return the repeated pieces that could matter, grouped by the places of the documents that have them."""
    pieces = [each.piece_keys for each in profiles]
    every = np.concatenate([each.keys for each in pieces])
    _, numbers, uses = np.unique(every, return_inverse=True, return_counts=True)
    rows = np.repeat(np.arange(len(pieces)), [len(each.keys) for each in pieces])
    is_repeated, lengths = uses[numbers] >= _LEAST_DOCUMENTS, np.concatenate([each.lengths for each in pieces])
    repeated = np.bincount(rows, lengths * is_repeated, len(pieces))
    holders: dict[int, list[int]] = defaultdict(list)
    own: dict[int, set[int]] = defaultdict(set)
    for row, key in zip(rows[is_repeated].tolist(), every[is_repeated].tolist(), strict=True):
        holders[key].append(row)
        own[row].add(key)
    wanted: dict[int, str] = {}
    for row, keys in own.items():
        if (row == 0 or repeated[row] > _WORTH_JUDGING * len(profiles[row].document.content)) and keys - wanted.keys():
            texts = list(profiles[row].pieces)
            wanted |= {key: text for key, text in zip(term_keys(texts).tolist(), texts, strict=True) if key in keys}
    groups = defaultdict(list)
    for key, piece in wanted.items():
        groups[tuple(holders[key])].append(piece)
    return list(groups.items())


def _are_unrelated(first: _Text, second: _Text) -> bool:
    """Whether each has a subject of its own, which is neither the other's nor that of the pieces they share."""
    pieces = first.profile.pieces & second.profile.pieces
    shared = set(chain.from_iterable(terms_of_piece(piece, first.profile.language) for piece in pieces))
    own, other = (each.weights.keys() - shared for each in (first, second))
    if min(len(own), len(other)) < _LEAST_OWN_TERMS or any(_is_about(each, pieces, shared) for each in (first, second)):
        return False
    common, *lengths = (
        sum(map(each.squares.__getitem__, some)) for each, some in ((first, own & other), (first, own), (second, other))
    )
    return common < _UNRELATED_COSINE * (lengths[0] * lengths[1]) ** 0.5


def _is_about(text: _Text, pieces: frozenset[str], their_terms: set[str]) -> bool:
    if text.headline:
        named, whole = (
            sum(map(text.weights.__getitem__, some)) for some in (text.headline & their_terms, text.headline)
        )
        return named >= _HEADLINE_SHARE * whole
    content = text.profile.document.content
    opens_it = any(content.lstrip()[:_OPENING].startswith(piece[:_OPENING]) for piece in pieces)
    return opens_it and 2 * sum(map(len, pieces)) > len(content)
