"""A text's sentences and words at their own offsets, with what a new link may and may not enclose."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.cleaning import FILLER, blank_markup, squeeze
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.terms import HAN, located_terms, term_keys

# What is a link already, or code, or a heading, in HTML or in Markdown.
_TAKEN = re.compile(
    r"<(a|code|pre|h[1-6]|button|textarea)\b(?:[^<]++|<(?!/?\1\b))*+|^(?:```|~~~)(?s:.*?)(?:^(?:```|~~~)|\Z)|`[^`\n]++`"
    r"|!?\[[^\[\]]*+\](?:\([^()]*+\)|\[[^\[\]]*+\]|:.*)?|^ {0,3}#{1,6} .*|^.++\n(?:===|---)|(?:https?://|www\.)\S++"
    r"|(?<!\S)[^\s@]*+@\S++|\A(?:---|\+\+\+)\r?\n(?s:.*?)\n(?:---|\+\+\+)",
    re.IGNORECASE | re.MULTILINE,
)
_WORD = re.compile(rf"[{HAN}]{{1,2}}|[$€£]?[^\W_{HAN}](?:[^\W{HAN}]|{FILLER}|[-'’.,&]{FILLER}*+(?=[^\W_{HAN}]))*+%?")
# A link that held one end of an element or of an emphasis would break it.
_MARKUP_BETWEEN = re.compile(r"[<>*_~|\[\]{}\\]|\n\s*(?:\n|[-+>]|\d+\.)")
_FEWEST_WORDS = 4


class Word(NamedTuple):
    start: int
    end: int
    text: str
    terms: tuple[str, ...]
    gap: str
    """What stands between it and the word before."""
    is_free: bool
    follows_freely: bool
    """Whether one link may hold it and the word before."""


@dataclass(frozen=True, eq=False)
class LinkableSentence:
    span: Span
    blanked: str
    """The sentence at its own length, with its markup blanked."""
    words: list[Word]

    @lazy
    def text(self) -> str:
        return squeeze(self.blanked)

    @lazy
    def terms(self) -> list[str]:
        return [term for word in self.words for term in word.terms]

    @lazy
    def pair_keys(self) -> set[int]:
        """As a ``Profile`` has them."""
        return {first << 32 | second for first, second in pairwise(term_keys(self.terms).tolist())}

    def in_text(self, span: Span) -> Span:
        """Return where some of its words are in ``text``."""
        start, end = (at - self.span.start for at in span)
        return Span(len(squeeze(f"{self.blanked[:start]}.")) - 1, len(squeeze(self.blanked[:end])))


def linkable_sentences(source: str, language: str | None = None) -> list[LinkableSentence]:
    """Return the sentences in which some word could become a link."""
    text, taken = blank_markup(source), bytearray(len(source))
    for found in _TAKEN.finditer(source):
        taken[found.start() : found.end()] = b"\1" * len(found[0])
    sentences = []
    for span in split_sentences(text, language):
        spans = [Span(*found.span()) for found in _WORD.finditer(text, *span)]
        starts, terms = [each.start for each in spans], [list[str]() for _ in spans]
        for start, _, term in located_terms(text[span.start : span.end], language) if spans else ():
            terms[max(bisect_right(starts, span.start + start) - 1, 0)].append(term)
        words = []
        for before, (start, end), own in zip([span.start, *(each.end for each in spans)], spans, terms, strict=False):
            is_free = not (any(taken[start:end]) or _MARKUP_BETWEEN.search(source[start:end].replace("_", "")))
            follows = not (any(taken[before:start]) or _MARKUP_BETWEEN.search(source, before, start))
            words.append(Word(start, end, squeeze(text[start:end]), tuple(own), text[before:start], is_free, follows))
        if len(words) >= _FEWEST_WORDS and any(word.is_free for word in words):
            sentences.append(LinkableSentence(span, text[span.start : span.end], words))
    return sentences
