"""A document as the text and model layers see it, and its text split into sentences and words."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.cleaning import blank_markup, squeeze
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.terms import terms
from haystack_fbc.text.tokens import tokens_and_forms


@dataclass(frozen=True, kw_only=True)
class PlainDocument:
    """The parts of a document that a digest is made from."""

    content: str
    title: str = ""
    keywords: tuple[str, ...] = ()

    @lazy
    def fingerprint(self) -> str:
        return fingerprint(self.title, self.content, self.keywords)


class Sentence(NamedTuple):
    span: Span
    """Where it is in the document's content. A title's span covers the title."""
    text: str
    """Its words on one line, without markup."""
    terms: list[str]


class SplitText:
    """A document split into sentences and words, once, for its digest, its features and its search tokens.

    :param language: The document's language where it was detected, else ``None``.
    """

    def __init__(self, document: PlainDocument, language: str | None) -> None:
        self.document = document
        self.language = language
        self._body = blank_markup(document.content)
        self.title = self._sentence(Span(0, len(document.title)), blank_markup(document.title))
        self.sentences = [self._sentence(span, self._body) for span in split_sentences(self._body, language)]

    @lazy
    def term_counts(self) -> Counter[str]:
        """How often the body has each term. The title is left out."""
        return Counter(terms(squeeze(self._body), self.language))

    def search_tokens(self) -> tuple[tuple[str, str], tuple[str, str]]:
        """Return the title's search tokens and their other forms, and then the body's."""
        return tokens_and_forms(self.title.text, self.language), tokens_and_forms(squeeze(self._body), self.language)

    def _sentence(self, span: Span, blanked: str) -> Sentence:
        text = squeeze(blanked[span.start : span.end])
        return Sentence(span, text, terms(text, self.language))
