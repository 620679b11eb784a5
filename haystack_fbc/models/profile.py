"""A digested document in the form that the signals and networks read."""

import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.models.inputs import InputMaker, Segments, Tokens
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import characters_of, terms

_PHRASE_CHARACTERS = 6_000


@dataclass(frozen=True, kw_only=True)
class TermArrays:
    """One entry for each of a digest's terms."""

    keys: np.ndarray
    weights: np.ndarray
    """TF-IDF, with sublinear counts."""
    is_number: np.ndarray
    title_share: np.ndarray
    """How much of the title each term is. Sums to one, or to zero."""
    entity_share: np.ndarray


class Bag(NamedTuple):
    """A sparse vector."""

    keys: np.ndarray
    weights: np.ndarray


class KeySentence(NamedTuple):
    span: Span
    text: str
    terms: frozenset[str]


class Profile:
    """All that depends on one document's text alone. Each part is worked out when it is first needed."""

    def __init__(self, document: PlainDocument, digest: Digest, idf: IdfTable, inputs: InputMaker) -> None:
        self.document = document
        self.digest = digest
        self._idf = idf
        self._inputs = inputs

    @cached_property
    def segments(self) -> Segments:
        return Segments.of(self.document, self.digest)

    @cached_property
    def tokens(self) -> list[Tokens]:
        return self._inputs.tokenize(self.segments)

    @cached_property
    def key_sentences(self) -> list[KeySentence]:
        texts = self.digest.key_sentences(self.document.content)
        pairs = zip(self.digest.sentences, texts, strict=True)
        return [KeySentence(span, text, frozenset(terms(text))) for span, text in pairs]

    @cached_property
    def shingles(self) -> frozenset[int]:
        """Each run of three terms in the text. A text with none is one run, with its title."""
        found = terms(self._prose)
        runs = frozenset(map(hash, zip(found, found[1:], found[2:], strict=False)))
        return runs or frozenset([hash((*terms(self.segments.title), *found))])

    @cached_property
    def characters(self) -> Bag:
        """TF-IDF over the Chinese characters of the digest's terms."""
        counts: Counter[str] = Counter()
        for term, count in self.digest.term_counts.items():
            for character in characters_of(term):
                counts[character] += count
        # Most occurrences lie in two terms.
        repeats = np.maximum(np.fromiter(counts.values(), float) / 2, 1)
        return Bag(np.fromiter(map(ord, counts), np.int64), self._idf.weights(counts) * (1 + np.log(repeats)))

    @cached_property
    def phrases(self) -> Bag:
        """Each pair of adjacent terms in the title and the opening, with sublinear counts."""
        parts = map(terms, (self.segments.title, prose(self.document.content[:_PHRASE_CHARACTERS])))
        counts = Counter(zlib.crc32(f"{a} {b}".encode()) for found in parts for a, b in pairwise(found))
        return Bag(np.fromiter(counts, np.int64), 1 + np.log(np.fromiter(counts.values(), float)))

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """Each entity that is more than a number, with its terms."""
        return {name: parts for name in self.digest.entities if not name.isdigit() and (parts := terms(name))}

    def mentions(self, name: str, parts: list[str]) -> bool:
        """Whether the document spells ``name``, whose terms are ``parts``, in any letter case."""
        return all(map(self.digest.term_counts.__contains__, parts)) and name.casefold() in self._folded

    @cached_property
    def _folded(self) -> str:
        return f"{self.segments.title} {self._prose}".casefold()

    @cached_property
    def _prose(self) -> str:
        return prose(self.document.content)

    @cached_property
    def arrays(self) -> TermArrays:
        counts = self.digest.term_counts
        idf = np.array(self._idf.weights(counts))

        def share(text: str, power: int) -> np.ndarray:
            wanted = set(terms(text))
            mass = idf**power * np.fromiter(map(wanted.__contains__, counts), bool, len(counts))
            return mass / (mass.sum() or 1)

        # Without a title, the first sentence says best what a document is about.
        headline = prose(self.document.title) or " ".join(self.digest.key_sentences(self.document.content)[:1])
        return TermArrays(
            keys=np.fromiter(map(zlib.crc32, map(str.encode, counts)), np.int64, len(counts)),
            weights=idf * (1 + np.log(np.fromiter(counts.values(), float))),
            is_number=np.strings.isdigit(np.array(list(counts), "U1")),
            # One rare name must not stand for a whole title, whose other words say what happened.
            title_share=share(headline, 1),
            entity_share=share(", ".join(self.digest.entities), 2),
        )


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
    """A unit vector from the checkpoint's own tower."""
