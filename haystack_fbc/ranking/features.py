"""A document's features: the arrays that ranking reads. Indexing stores them, so that a query only has to unpack them.

They depend on the document and the tokenizer alone. The IDF is applied at query time, so checkpoints can be swapped.
"""

import base64
import struct
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import compress
from typing import Any, Self

import numpy as np

from haystack_fbc.models.inputs import Segments, Tokens
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument, SplitText
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import term_keys, terms

FEATURES_KEY = "features"
"""Where a digest in ``meta`` holds the packed features, as base64."""

# A term's entry is its count, with these flags above it.
IN_TITLE, IN_ENTITY, IS_NUMBER = 1 << 15, 1 << 14, 1 << 13
MOST_COUNTED = IS_NUMBER - 1

_VERSION = 2
# The version, the bytes in a token id, the document's checksum, the tokenizer and the number of runs. Then the lengths
# of the keys, the entries, the sketch and the three segments.
_HEADER = struct.Struct("<BB2xIII6H")
# Version 2 goes on with the numbers of sentences, of their terms, and of pieces.
_SECOND_HEADER = struct.Struct("<HHI")
_MOST_SENTENCES, _MOST_IN_SENTENCES = 400, 6_000
_MOST_READ = 1_000_000
_SKETCHED_RUNS = 32
_SAMPLE = 400
_RUN_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


@dataclass(frozen=True)
class Terms:
    """One key and one entry for each of a digest's terms."""

    keys: np.ndarray
    entries: np.ndarray

    @classmethod
    def of(cls, document: PlainDocument, digest: Digest) -> Self:
        counts = digest.term_counts
        # Without a title, the first sentence says best what a document is about.
        headline = prose(document.title) or " ".join(digest.key_sentences(document.content)[:1])
        titled, named = (set(terms(text, digest.language)) for text in (headline, _names(document, digest)))
        entries = [
            min(count, MOST_COUNTED)
            | IN_TITLE * (term in titled)
            | IN_ENTITY * (term in named)
            | IS_NUMBER * term[0].isdigit()
            for term, count in counts.items()
        ]
        return cls(term_keys(counts), np.array(entries, np.uint16))


def _names(document: PlainDocument, digest: Digest) -> str:
    """In a script with no capitals the rules find few names, so the key sentences' words stand in for them."""
    opening = document.content[:_SAMPLE] if digest.language not in (None, "zh") else ""
    has_no_capitals = 2 * sum(map(str.islower, opening)) < sum(map(str.isalpha, opening))
    return ", ".join([*digest.entities, *(digest.key_sentences(document.content) if has_no_capitals else ())])


@dataclass(frozen=True)
class Sentences:
    """A text's sentences with their terms, as far as a long article goes."""

    spans: np.ndarray
    """A row for each, with its start and its end in the text."""
    lengths: np.ndarray
    """How many of the keys belong to each."""
    keys: np.ndarray

    @classmethod
    def of(cls, document: PlainDocument, language: str | None) -> Self:
        spans, lengths, found = [], [], list[str]()
        # The limits are reached long before this, and a book need not be read to its end.
        opening = (
            document if len(document.content) <= _MOST_READ else PlainDocument(content=document.content[:_MOST_READ])
        )
        for sentence in SplitText(opening, language).sentences[:_MOST_SENTENCES]:
            span, own = sentence.span, sentence.terms
            if len(found) + len(own) > _MOST_IN_SENTENCES:
                break
            spans.append(span)
            lengths.append(len(own))
            found += own
        return cls(np.array(spans, np.uint32).reshape(-1, 2), np.array(lengths, np.uint16), term_keys(found))

    def keys_by_span(self, wanted: Collection[Span]) -> dict[Span, np.ndarray]:
        """Return the keys of those of the wanted sentences that it holds."""
        ends, starts = self.lengths.cumsum(dtype=int), self.spans[:, 0].tolist()
        places = {span: starts.index(span.start) for span in wanted if span.start in starts}
        return {span: self.keys[ends[at] - self.lengths[at] : ends[at]] for span, at in places.items()}

    def only(self, kept: np.ndarray) -> "Sentences":
        return Sentences(self.spans[kept], self.lengths[kept], self.keys[kept.repeat(self.lengths)])


@dataclass(frozen=True)
class Pieces:
    """The key and the length of each of the pieces that boilerplate is found by."""

    keys: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, pieces: Collection[str]) -> Self:
        ordered = sorted(pieces)
        return cls(term_keys(ordered), np.array(list(map(len, ordered)), np.uint32))

    def length_in(self, other: "Pieces") -> int:
        """Return how many characters of these the other has too."""
        theirs = set(other.keys.tolist())
        return sum(compress(self.lengths.tolist(), map(theirs.__contains__, self.keys.tolist())))


@dataclass(frozen=True)
class Sketch:
    """A sample of a text's runs of three terms, which tells at once that most pairs are no copies."""

    lowest: np.ndarray
    """The lowest hashes, in order."""
    runs: int

    @classmethod
    def of(cls, runs: np.ndarray) -> Self:
        return cls(runs[:_SKETCHED_RUNS], len(runs))


def runs_of(text_terms: list[str], segments: Segments) -> np.ndarray:
    """Return a hash of each distinct run of three terms, in order. A text with none is one run, with its title."""
    if len(text_terms) < len(_RUN_MIXERS):
        return term_keys([" ".join([*terms(segments.title), *text_terms])])
    windows = np.lib.stride_tricks.sliding_window_view(term_keys(text_terms), len(_RUN_MIXERS))
    return distinct(((windows * _RUN_MIXERS).sum(1) >> 32).astype(np.uint32))


def checksum(document: PlainDocument) -> int:
    """Tells that features are of this very text, in a tenth of the time that its fingerprint takes."""
    return zlib.crc32("\0".join([document.title, document.content, *document.keywords]).encode(errors="surrogatepass"))


def pack(
    document: PlainDocument,
    found: Terms,
    sketch: Sketch,
    tokens: Tokens,
    sentences: Sentences,
    pieces: Pieces,
    tokenizer: int,
) -> str:
    """A token names its term by its place among the keys. The terms that the digest left out follow its own."""
    places = {key: place for place, key in enumerate(found.keys.tolist())}
    keys = found.keys.tolist()
    for key in dict.fromkeys([*tokens.keys.tolist(), *sentences.keys.tolist()]):
        if key not in places:
            places[key] = len(keys)
            keys.append(key)
    id_size = 2 if tokens.ids.max(initial=0) < 1 << 16 else 4
    sizes = (len(keys), len(found.entries), len(sketch.lowest), *tokens.lengths)
    arrays = (
        np.array(keys, "<u4"),
        sketch.lowest.astype("<u4"),
        tokens.ids.astype(f"<u{id_size}"),
        found.entries.astype("<u2"),
        np.array([places[key] for key in tokens.keys.tolist()], "<u2"),
    )
    second = (
        sentences.spans.astype("<u4"),
        pieces.keys.astype("<u4"),
        pieces.lengths.astype("<u4"),
        sentences.lengths.astype("<u2"),
        np.array([places[key] for key in sentences.keys.tolist()], "<u2"),
    )
    counts = _SECOND_HEADER.pack(len(sentences.spans), len(sentences.keys), len(pieces.keys))
    header = _HEADER.pack(_VERSION, id_size, checksum(document), tokenizer, sketch.runs, *sizes)
    parts = [header, *(each.tobytes() for each in arrays), counts, *(each.tobytes() for each in second)]
    return base64.b64encode(b"".join(parts)).decode()


class Packed:
    """What ``pack`` made. Each part is read when it is asked for, and most candidates need only their terms."""

    def __init__(self, data: bytes) -> None:
        version, self._id_size, self.checksum, self.tokenizer, self._runs, *sizes = _HEADER.unpack_from(data)
        self._keys, self._terms, self._sketched, *self._lengths = sizes
        self._tokens = sum(self._lengths)
        self._sketch_at = _HEADER.size + 4 * self._keys
        self._ids_at = self._sketch_at + 4 * self._sketched
        self._entries_at = self._ids_at + self._id_size * self._tokens
        self._places_at = self._entries_at + 2 * self._terms
        end, self.is_current = self._places_at + 2 * self._tokens, version == _VERSION
        if self.is_current:
            self._sentences, self._in_sentences, self._pieces = _SECOND_HEADER.unpack_from(data, end)
            self._spans_at = end + _SECOND_HEADER.size
            self._pieces_at = self._spans_at + 8 * self._sentences
            self._lengths_at = self._pieces_at + 8 * self._pieces
            end = self._lengths_at + 2 * (self._sentences + self._in_sentences)
        if version not in (1, _VERSION) or len(data) != end:
            raise ValueError("These are not features of this version.")
        self._array: Callable[[str, int, int], np.ndarray] = partial(np.frombuffer, data)
        self._all_keys = self._array("<u4", self._keys, _HEADER.size)

    @staticmethod
    def in_digest(digest: dict[str, Any]) -> "Packed | None":
        """``None`` for a digest of an earlier release, or one whose features another store has cut short."""
        return _unpacked(text) if isinstance(text := digest.get(FEATURES_KEY), str) else None

    def terms(self) -> Terms:
        return Terms(self._all_keys[: self._terms], self._array("<u2", self._terms, self._entries_at))

    def sketch(self) -> Sketch:
        return Sketch(self._array("<u4", self._sketched, self._sketch_at), self._runs)

    def tokens(self) -> Tokens:
        keys = self._all_keys[self._array("<u2", self._tokens, self._places_at)]
        return Tokens(self._array(f"<u{self._id_size}", self._tokens, self._ids_at), keys, tuple(self._lengths))

    def sentences(self) -> Sentences:
        places = self._array("<u2", self._in_sentences, self._lengths_at + 2 * self._sentences)
        spans = self._array("<u4", 2 * self._sentences, self._spans_at).reshape(-1, 2)
        keys = self._all_keys[places]
        return Sentences(spans, self._array("<u2", self._sentences, self._lengths_at), keys)

    def pieces(self) -> Pieces:
        return Pieces(*self._array("<u4", 2 * self._pieces, self._pieces_at).reshape(2, -1))


@lru_cache(maxsize=256)
def _unpacked(text: str) -> Packed | None:
    """Each stage of one query asks for the same ones."""
    try:
        return Packed(base64.b64decode(text))
    except (ValueError, struct.error):
        return None


def distinct(keys: np.ndarray) -> np.ndarray:
    """As ``np.unique``, which takes several times as long for a few hundred."""
    ordered, is_first = np.sort(keys), np.ones(len(keys), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]
