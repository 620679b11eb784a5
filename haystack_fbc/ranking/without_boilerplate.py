"""Documents as they would be without their boilerplate. What is stored does not change."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np

from haystack_fbc.models.inputs import Tokens
from haystack_fbc.ranking.features import MOST_COUNTED, Sentences, Terms
from haystack_fbc.ranking.profile import Item, Profile
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.pieces import blank_pieces
from haystack_fbc.text.terms import term_keys, terms

_LONGEST_KEPT_PIECE = 500
# With this much of the same boilerplate in their key sentences, two vectors are alike for that alone.
_TAINTING_CHARACTERS = 40


def without_boilerplate(items: Sequence[Item], boilerplate: frozenset[str]) -> list[Item]:
    """The query comes first."""
    if not boilerplate:
        return list(items)
    in_query = [piece for piece in items[0].profile.pieces & boilerplate if piece in _key_text(items[0].profile)]
    cleaned, keys = [], set(term_keys(boilerplate).tolist())
    for place, item in enumerate(items):
        if not keys.isdisjoint(item.profile.piece_keys.keys.tolist()) and (own := item.profile.pieces & boilerplate):
            embedded = _key_text(item.profile) if place and in_query else ""
            is_tainted = sum(len(piece) for piece in in_query if piece in embedded) >= _TAINTING_CHARACTERS
            item = replace(item, profile=CleanProfile(item.profile, own), vector=None if is_tainted else item.vector)
        cleaned.append(item)
    return cleaned


def terms_of_piece(piece: str, language: str | None) -> list[str]:
    return (_kept_terms if len(piece) <= _LONGEST_KEPT_PIECE else terms)(piece, language)


_kept_terms = lru_cache(maxsize=4_096)(terms)


class CleanProfile(Profile):
    """A profile, less some pieces of its text. Most candidates need only their terms, which are quickly subtracted."""

    def __init__(self, whole: Profile, removed: frozenset[str]) -> None:
        self.source, self.language = whole.source, whole.language
        self._tokenizer, self._packed = whole._tokenizer, None  # noqa: SLF001
        self._whole, self._removed = whole, removed

    @lazy
    def document(self) -> PlainDocument:
        return replace(self._whole.document, content=blank_pieces(self._whole.document.content, self._removed))

    @lazy
    def digest(self) -> Digest:
        whole, content = self._whole.digest, self.document.content
        text, gone = f"{self.document.title}\n{content}", "\n".join(self._removed)

        def kept(names: Sequence[str]) -> tuple[str, ...]:
            return tuple(name for name in names if name not in gone or name in text)

        return replace(
            whole,
            source=fingerprint(whole.source, sorted(self._removed)),
            sentences=tuple(span for span in whole.sentences if prose(content[span.start : span.end])),
            keywords=kept(whole.keywords),
            entities=kept(whole.entities),
            term_counts=_less(whole.term_counts, self._removed_terms),
        )

    @lazy
    def terms(self) -> Terms:
        whole, removed = self._whole.terms, self._removed_terms
        if not removed:
            return whole
        keys = term_keys(removed)
        order = np.argsort(keys)
        places = order[np.searchsorted(keys[order], whole.keys).clip(max=len(keys) - 1)]
        lost = np.fromiter(removed.values(), int)[places] * (keys[places] == whole.keys)
        left = whole.entries & MOST_COUNTED > lost
        return Terms(whole.keys[left], (whole.entries - lost)[left].astype(np.uint16))

    @lazy
    def sentences(self) -> Sentences:
        whole, content = self._whole.sentences, self.document.content
        return whole.only(np.array([not content[start:end].isspace() for start, end in whole.spans.tolist()], bool))

    @property
    def running_keys(self) -> np.ndarray:
        """They are only compared with the query's sentences, which have lost the same boilerplate."""
        return self._whole.running_keys

    @lazy
    def tokens(self) -> Tokens:
        is_same = self.segments == self._whole.segments
        return self._whole.tokens if is_same else self._tokenizer(self.segments, self.language)

    @lazy
    def _removed_terms(self) -> Counter[str]:
        return Counter(chain.from_iterable(terms_of_piece(piece, self.language) for piece in self._removed))


def _less(counts: Mapping[str, int], removed: Mapping[str, int]) -> dict[str, int]:
    left = dict(counts)
    for term in removed.keys() & left.keys():
        left[term] -= removed[term]
        if left[term] <= 0:
            del left[term]
    return left


def _key_text(profile: Profile) -> str:
    return " ".join(profile.document.content[start:end] for start, end in profile.digest.sentences)
