"""A document as the text and model layers see it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.cleaning import blank_markup, squeeze
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.terms import terms


class ReadSentence(NamedTuple):
    span: Span
    text: str
    terms: list[str]


@dataclass(frozen=True, kw_only=True)
class PlainDocument:
    """The parts of a document that a digest is made from."""

    content: str
    title: str = ""
    keywords: tuple[str, ...] = ()
    _kept: dict[str | None, list[ReadSentence]] = field(default_factory=dict, init=False, compare=False, repr=False)

    @lazy
    def fingerprint(self) -> str:
        return fingerprint(self.title, self.content, self.keywords)

    def sentences(self, language: str | None, *, keep: bool = False) -> list[ReadSentence]:
        """:param keep: Keep them for the next call. The digest and then the features need them, and they are large."""
        if (found := self._kept.pop(language, None)) is None:
            text = blank_markup(self.content)
            lines = ((span, squeeze(text[span.start : span.end])) for span in split_sentences(text, language))
            found = [ReadSentence(span, line, terms(line, language)) for span, line in lines]
        if keep:
            self._kept[language] = found
        return found
