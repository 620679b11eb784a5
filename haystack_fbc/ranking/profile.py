"""A digested document in the form that the signals, the networks and the evidence read."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.models.inputs import Segments, Tokens
from haystack_fbc.ranking.features import Packed, Pieces, Sentences, Sketch, Terms, distinct, pack, runs_of
from haystack_fbc.ranking.tokenizing import SegmentTokenizer
from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import LANGUAGE_KEY, Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.languages import detect_language
from haystack_fbc.text.names import is_telling, spells
from haystack_fbc.text.pieces import pieces_of
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import characters_of, count_words, term_keys, terms
from haystack_fbc.text.works import Work

_PHRASE_CHARACTERS = 6_000
_RUN_LETTERS = 4
_WORDS_OF_A_LANGUAGE = 10


@lru_cache(maxsize=16_384)
def _terms_of_name(name: str, language: str | None) -> list[str]:
    """An archive names the same people and places again and again."""
    return terms(name, language) if is_telling(name, language) else []


class Bag(NamedTuple):
    """A sparse vector."""

    keys: np.ndarray
    weights: np.ndarray


class KeySentence(NamedTuple):
    span: Span
    text: str
    terms: frozenset[str]


class Profile:
    """All that depends on one document alone. Each part is unpacked from its features, or built, when first needed."""

    def __init__(
        self,
        document: PlainDocument,
        digest: Digest | dict[str, Any],
        tokenizer: SegmentTokenizer,
        packed: Packed | None = None,
    ) -> None:
        """
        :param digest: As it was made, or as ``meta`` holds it.
        :param packed: The features that the digest brought.
        """
        self.document = document
        self._given_digest = digest
        self._tokenizer = tokenizer
        self._packed = packed
        self.source: str = digest.source if isinstance(digest, Digest) else digest["source"]
        """The fingerprint of the document."""
        self.language: str | None = digest.language if isinstance(digest, Digest) else digest.get(LANGUAGE_KEY)
        """Its language, if that was detected."""

    @lazy
    def digest(self) -> Digest:
        return self._given_digest if isinstance(self._given_digest, Digest) else Digest.from_meta(self._given_digest)

    @lazy
    def sure_language(self) -> str | None:
        """Its language, if it has enough text to tell that by."""
        text = self.segments.sentences
        return detect_language(self.segments.title, text) if count_words(text) >= _WORDS_OF_A_LANGUAGE else None

    @lazy
    def terms(self) -> Terms:
        return self._packed.terms() if self._packed else Terms.of(self.document, self.digest)

    @lazy
    def tokens(self) -> Tokens:
        if self._packed and self._packed.tokenizer == self._tokenizer.identity:
            return self._packed.tokens()
        return self._tokenizer(self.segments, self.language)

    @lazy
    def lead_keys(self) -> np.ndarray:
        """The keys of the terms in the title, the keywords and the key sentences."""
        return distinct(self.tokens.keys[self.tokens.keys != 0])

    @lazy
    def sentences(self) -> Sentences:
        if self._packed and self._packed.is_current:
            return self._packed.sentences()
        return Sentences.of(self.document, self.language)

    @property
    def running_keys(self) -> np.ndarray:
        """The keys of its terms, in the text's order."""
        return self.sentences.keys

    @lazy
    def piece_keys(self) -> Pieces:
        return self._packed.pieces() if self._packed and self._packed.is_current else Pieces.of(self.pieces)

    @lazy
    def sketch(self) -> Sketch:
        return self._packed.sketch() if self._packed else Sketch.of(self.runs)

    @property
    def has_features(self) -> bool:
        """Whether its digest brought features of the current version, made with this tokenizer."""
        return bool(self._packed and self._packed.is_current and self._packed.tokenizer == self._tokenizer.identity)

    def features(self, text_terms: list[str]) -> str:
        """Return the features to store, given every term of the text."""
        sketch = Sketch.of(runs_of(text_terms, self.segments))
        return pack(
            self.document, self.terms, sketch, self.tokens, self.sentences, self.piece_keys, self._tokenizer.identity
        )

    @lazy
    def segments(self) -> Segments:
        return Segments.of(self.document, self.digest)

    @lazy
    def key_sentences(self) -> list[KeySentence]:
        return list(map(self._read, self.digest.sentences))

    @lazy
    def key_sentence_keys(self) -> dict[Span, frozenset[int]]:
        """The keys of each key sentence's terms. Its text is read only where the stored features lack them."""
        spans = self.digest.sentences
        stored = self.sentences.keys_by_span(spans) if self._packed and self._packed.is_current else {}
        keys = (stored[span] if span in stored else term_keys(self._read(span).terms) for span in spans)
        return {span: frozenset(each.tolist()) for span, each in zip(spans, keys, strict=True)}

    def sentence(self, place: int) -> KeySentence | None:
        """Return one of ``sentences``, or ``None`` for a place beyond them."""
        return self._read(Span(*self.sentences.spans[place].tolist())) if place < len(self.sentences.spans) else None

    def text_of(self, span: Span) -> str:
        return prose(self.document.content[span.start : span.end])

    def _read(self, span: Span) -> KeySentence:
        text = self.text_of(span)
        return KeySentence(span, text, frozenset(terms(text, self.language)))

    def excerpt(self, place: int) -> "Profile":
        """Return its title and one of ``sentences``, as a document of their own."""
        if place not in self._excerpts:
            text = sentence.text if (sentence := self.sentence(place)) else ""
            document = PlainDocument(title=self.document.title, content=text)
            digest = replace(
                self.digest,
                source=document.fingerprint,
                sentences=(Span(0, len(text)),),
                keywords=(),
                entities=(),
                term_counts=Counter(terms(f"{prose(document.title)}\n{text}", self.language)),
            )
            self._excerpts[place] = Profile(document, digest, self._tokenizer)
        return self._excerpts[place]

    @lazy
    def _excerpts(self) -> dict[int, "Profile"]:
        return {}

    @lazy
    def pieces(self) -> frozenset[str]:
        return pieces_of(self.document.content)

    @lazy
    def runs(self) -> np.ndarray:
        return runs_of(terms(prose(self.document.content), self.language), self.segments)

    @lazy
    def characters(self) -> Counter[str]:
        """How often each Chinese character occurs in the digest's terms."""
        counts: Counter[str] = Counter()
        for term, count in self.digest.term_counts.items():
            for character in characters_of(term):
                counts[character] += count
        return counts

    def character_bag(self, idf: Idf) -> Bag:
        # Most occurrences lie in two terms.
        repeats = np.maximum(np.fromiter(self.characters.values(), float) / 2, 1)
        weights = idf.character_weights(self.characters) * (1 + np.log(repeats))
        return Bag(np.fromiter(map(ord, self.characters), np.uint32), weights)

    @lazy
    def phrases(self) -> Bag:
        """Each pair of adjacent terms in the title and the opening, with sublinear counts."""
        parts = map(terms, (prose(self.document.title), prose(self.document.content[:_PHRASE_CHARACTERS])))
        counts = Counter(zlib.crc32(f"{a} {b}".encode()) for found in parts for a, b in pairwise(found))
        return Bag(np.fromiter(counts, np.uint32), 1 + np.log(np.fromiter(counts.values(), float)))

    @lazy
    def letter_runs(self) -> Bag:
        """Each run of a few letters in the digest's terms, with sublinear counts."""
        counts: Counter[str] = Counter()
        for term, count in self.digest.term_counts.items():
            for at in range(max(len(term) + 3 - _RUN_LETTERS, 1)):
                counts[f"^{term}$"[at : at + _RUN_LETTERS]] += count
        return Bag(term_keys(counts), 1 + np.log(np.fromiter(counts.values(), np.float32)))

    @lazy
    def work(self) -> Work:
        return Work.of(prose(self.document.title), self.digest.term_counts)

    @lazy
    def names(self) -> dict[str, list[str]]:
        """Each entity that may be shown as evidence, with its terms."""
        return {name: parts for name in self.digest.entities if (parts := _terms_of_name(name, self.language))}

    def mentions(self, name: str) -> bool:
        """Whether the document uses ``name`` as a name."""
        return name in self.names or spells(self._prose, name)

    def is_ordinary(self, word: str) -> bool:
        """Whether the document also uses it in lower case."""
        return " " not in word and word.istitle() and f" {word.lower()} " in self._prose

    @lazy
    def _prose(self) -> str:
        return f" {prose(self.document.title)}\n{prose(self.document.content)} "


@dataclass(frozen=True, kw_only=True)
class Item:
    """A query or a candidate."""

    id: str
    profile: Profile
    day: int | None = None
    """The date, as an ordinal."""
    year: int | None = None
    references: frozenset[str] = frozenset()
    """The ids that it cites."""
    vector: np.ndarray | None = None
    """A unit vector."""
    tower: str | None = None
    """What made a vector that the document brought: a tower's identity, or else words that give its width."""
    stretch: float = 1
    """By this, its list's distances between vectors are multiplied."""
