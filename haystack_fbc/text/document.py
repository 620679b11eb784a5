"""A document as the text and model layers see it, and the one pass that splits it into sentences and words.

A *chunk* is what stands between two spaces, with its punctuation. Nine in ten of an article's chunks have been met
before, so all that depends on a chunk alone is worked out once and kept in a table.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import chain, count, pairwise
from typing import NamedTuple

from haystack_fbc.support.caching import fingerprint, lazy
from haystack_fbc.text.cleaning import blank_markup, unfilled
from haystack_fbc.text.names import MONTH, WEEKDAY
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.terms import ENGLISH_AND_CHINESE, HAN, STOP_WORDS, count_words, english_term, terms
from haystack_fbc.text.tokens import chunk_tokens, has_character_tokens, tokens_and_forms

MAX_KEPT_CHUNKS = 65_536
"""The tables start afresh when they hold this many, over all languages."""
_LONGEST_KEPT_CHUNK = 32

_WORD = re.compile(rf"(?:[A-Z]\.){{2,}}|[^\W\d_{HAN}][^\W_{HAN}]*(?:[-&'’](?!s\b|ll\b|[rv]e\b|[dmt]\b)[^\W_{HAN}]+)*")
_FIGURE_START = re.compile(rf"\d|{MONTH}|{WEEKDAY}")
_PUNCTUATION = ".,;:!?\"'“”‘’()[]"


@dataclass(frozen=True, kw_only=True)
class PlainDocument:
    """The parts of a document that a digest is made from."""

    content: str
    title: str = ""
    keywords: tuple[str, ...] = ()

    @lazy
    def fingerprint(self) -> str:
        return fingerprint(self.title, self.content, self.keywords)


@dataclass(slots=True, eq=False)
class Chunk:
    """What the text between two spaces gives to the terms, the entity rules and the search tokens."""

    text: str
    terms: tuple[str, ...]
    words: tuple[str, ...] = ()
    """Its words as they are written. This field and the next three serve the English entity rules."""
    has_lower_case: bool = False
    """Whether it has a word that title case would not leave in lower case."""
    capitalised: tuple[tuple[int, str], ...] = ()
    """The words that may be part of a name, each after its offset."""
    may_start_figure: bool = False
    tokens: str = ""
    """Its search tokens. They and their other forms are worked out only when a text's are asked for."""
    forms: tuple[str, ...] | None = None


def _english_chunk(text: str) -> Chunk:
    word = text.strip(_PUNCTUATION)
    # Most chunks are one word of ASCII letters, which needs no pattern to find it.
    if word.isascii() and word.isalpha():
        term = english_term(word)
        own_terms: tuple[str, ...] = (term,) if term else ()
        if word.islower():
            return Chunk(text, own_terms, (word,), _shows_lower_case(word))
        located = [(text.find(word), word)]
    else:
        own_terms = tuple(terms(text))
        located = [(match.start(), match[0]) for match in _WORD.finditer(text)]
    words, capitalised, has_lower_case = [], [], False
    for offset, word in located:
        words.append(word)
        if word.islower():
            has_lower_case |= _shows_lower_case(word)
        elif word[0].isupper() and (word.lower() not in STOP_WORDS or word == "US"):
            capitalised.append((offset, word))
    return Chunk(text, own_terms, tuple(words), has_lower_case, tuple(capitalised), bool(_FIGURE_START.search(text)))


def _shows_lower_case(word: str) -> bool:
    """Whether a word in lower case rules out title case, which leaves short stop words as they are."""
    return len(word) > 3 or word not in STOP_WORDS


class _ChunkTable(dict[str, Chunk]):
    """One language's chunks. Threads need no lock: at worst, two of them work out the same chunk."""

    _kept = count(1)

    def __init__(self, language: str | None) -> None:
        self._language = language

    def __missing__(self, text: str) -> Chunk:
        chunk = Chunk(text, tuple(terms(text, self._language))) if self._language else _english_chunk(text)
        if len(text) <= _LONGEST_KEPT_CHUNK:
            self[text] = chunk
            if next(self._kept) % MAX_KEPT_CHUNKS == 0:
                _table_of.cache_clear()
        return chunk


@cache
def _table_of(language: str | None) -> _ChunkTable:
    return _ChunkTable(language)


def chunks_of(pieces: list[str], language: str | None) -> list[Chunk]:
    """Look up the pieces of a text that was split at white space."""
    table = _table_of(None if language in ENGLISH_AND_CHINESE else language)
    return list(map(table.__getitem__, pieces))


class Sentence(NamedTuple):
    """A sentence or a title, with its terms and chunks."""

    span: Span
    """Where it is in the document's content. A title's span covers the title."""
    text: str
    """Its words on one line, without markup."""
    terms: list[str]
    chunks: list[Chunk]

    @property
    def word_count(self) -> int:
        return count_words(self.text)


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
        return Counter(chain.from_iterable(sentence.terms for sentence in self._whole_body))

    def search_tokens(self) -> tuple[tuple[str, str], tuple[str, str]]:
        """Return the title's search tokens and their other forms, and then the body's."""
        return self._search_tokens([self.title]), self._search_tokens(self._whole_body)

    @lazy
    def _whole_body(self) -> list[Sentence]:
        """The sentences, or the body as a single one if they cut a chunk in two or leave one out."""
        spans = [sentence.span for sentence in self.sentences]
        gaps = (unfilled(self._body[before.end : after.start]) for before, after in pairwise(spans))
        margins = self._body[: spans[0].start] + self._body[spans[-1].end :] if spans else self._body
        if all(map(str.isspace, gaps)) and not margins.strip():
            return self.sentences
        return [self._sentence(Span(0, len(self._body)), self._body)]

    def _sentence(self, span: Span, blanked: str) -> Sentence:
        pieces = unfilled(blanked[span.start : span.end]).split()
        chunks = chunks_of(pieces, self.language)
        return Sentence(span, " ".join(pieces), [term for chunk in chunks for term in chunk.terms], chunks)

    def _search_tokens(self, sentences: list[Sentence]) -> tuple[str, str]:
        if has_character_tokens(text := " ".join(sentence.text for sentence in sentences)):
            return tokens_and_forms(text, self.language)
        chunks = list(chain.from_iterable(sentence.chunks for sentence in sentences))
        forms: set[str] = set()
        for chunk in set(chunks):
            if chunk.forms is None:
                # Another thread takes the forms as the sign that the tokens are there, so they are set last.
                chunk.tokens, chunk.forms = chunk_tokens(chunk.text, self.language)
            forms.update(chunk.forms)
        return " ".join([chunk.tokens for chunk in chunks if chunk.tokens]), " ".join(sorted(forms))
