"""A digested document in the form that the signals and networks read."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.models.inputs import InputMaker, Segments, Tokens
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.sentences import Span
from haystack_fbc.text.terms import terms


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
        found = terms(prose(self.document.content))
        runs = frozenset(map(hash, zip(found, found[1:], found[2:], strict=False)))
        return runs or frozenset([hash((*terms(self.segments.title), *found))])

    def mentions(self, name: str) -> bool:
        """Whether the document spells ``name``, in any letter case."""
        return all(term in self.digest.term_counts for term in terms(name)) and name.casefold() in self._folded

    @cached_property
    def _folded(self) -> str:
        return prose(f"{self.document.title}\n{self.document.content}").casefold()

    @cached_property
    def arrays(self) -> TermArrays:
        counts = self.digest.term_counts
        idf = np.array(self._idf.weights(counts))

        def share(text: str, power: int) -> np.ndarray:
            wanted = set(terms(text))
            mass = idf**power * np.array([term in wanted for term in counts])
            return mass / (mass.sum() or 1)

        # Without a title, the first sentence says best what a document is about.
        headline = self.segments.title or " ".join(self.digest.key_sentences(self.document.content)[:1])
        return TermArrays(
            keys=np.array([zlib.crc32(term.encode()) for term in counts], np.int64),
            weights=idf * (1 + np.log(np.fromiter(counts.values(), float))),
            is_number=np.array([term[0].isdigit() for term in counts], bool),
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
