"""Answering "what have we written on this?" from the whole text of every document."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from haystack_fbc.jobs.search_words import corrected, read_search, with_corrections
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.record import Record
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.word_search import Part, TextQuery
from haystack_fbc.text.authors import authors_of
from haystack_fbc.text.cleaning import blank_markup, squeeze
from haystack_fbc.text.digest import detected_language, digest_meta
from haystack_fbc.text.fields import as_text
from haystack_fbc.text.markup import as_read
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.tokens import forms_of, words_in

Order = Literal["best", "newest"]

_PASSAGE_CHARACTERS, _BEFORE_A_MATCH = 260, 70
_SEARCHED_FOR_A_PASSAGE = 200_000


@dataclass(frozen=True, kw_only=True)
class Search:
    words: str
    order: Order = "best"
    page: int = 1
    top_k: int = 10
    filters: Filters = None
    shows_any_sentence: bool = True
    """If false, a passage is one of the key sentences, which evidence shows too."""
    finds_authors: bool = True
    """Whether a library's authors, years and keys are searched too."""


@dataclass(frozen=True)
class Match:
    document: Record
    passage: str
    marks: list[Span]
    """Where the words are in the passage."""


@dataclass(frozen=True, kw_only=True)
class Found:
    search: Search
    total: int
    matches: list[Match]
    corrections: dict[str, str]
    """For each word that no document has, the word that was found in its place."""

    @property
    def skipped(self) -> int:
        return (self.search.page - 1) * self.search.top_k


def search(searcher: Searcher, asked: Search) -> Found:
    index, count = searcher.index, asked.page * asked.top_k
    parts: tuple[Part, ...] = (
        ("title", "text", "about") if asked.finds_authors and searcher.holds_papers else ("title", "text")
    )

    def total_of(query: TextQuery) -> int:
        return index.find(query, parts, None, 0).total

    counted = sorted(index.term_counts().languages, key=lambda each: -each.documents)
    query = read_search(asked.words, [each.language for each in counted] or [None])
    query, slips = replace(query, is_newest_first=asked.order == "newest"), {}
    hits = index.find(query, parts, asked.filters, count)
    is_nowhere = not hits.total and not (asked.filters and total_of(query))
    if is_nowhere and (slips := corrected(query, partial(index.frequencies, parts=parts), total_of)):
        hits = index.find(query := with_corrections(query, slips), parts, asked.filters, count)
    documents = index.fetch(hits.ids[count - asked.top_k :])
    matches = [_match(each, query, any_sentence=asked.shows_any_sentence) for each in documents]
    corrections = {word: _as_written(token, matches) for word, token in slips.items()}
    return Found(search=asked, total=hits.total, matches=matches, corrections=corrections)


def _match(document: Record, query: TextQuery, *, any_sentence: bool) -> Match:
    """Return the sentence that has most of the phrases and words. Of equals, it is the first."""
    language = detected_language(document.meta)
    text = blank_markup(as_read((document.content or "")[:_SEARCHED_FOR_A_PASSAGE], document.meta))
    keys = digest_meta(document.meta).get("sentences", [])
    spans = split_sentences(text, language) if any_sentence else list(map(Span, keys[::2], keys[1::2]))
    passage, most = "", -1
    for sentence in (squeeze(text[start:end]) for start, end in spans):
        if (count := sum(map(bool, _places(sentence, query, language)))) > most:
            passage, most = sentence, count
        if most == len(query.clauses):
            break
    if len(passage) > _PASSAGE_CHARACTERS:
        first = min(_marks(passage, query, language), default=Span(0, 0)).start
        start = max(min(first - _BEFORE_A_MATCH, len(passage) - _PASSAGE_CHARACTERS), 0)
        start = passage.rfind(" ", max(start - _BEFORE_A_MATCH, 0), start) + 1 or start
        end = start + _PASSAGE_CHARACTERS
        ending = passage[start:] if end >= len(passage) else f"{passage[start:end].rsplit(' ', 1)[0]}…"
        passage = "…" * bool(start) + ending
    return Match(document, passage, _marks(passage, query, language))


def _places(text: str, query: TextQuery, language: str | None) -> list[list[Span]]:
    """Return where the text has each of the needed words."""
    words = list(words_in(text))
    owners = [word for word in words for _ in word.tokens]
    tokens = tuple(token for word in words for token in word.tokens)
    forms = [forms_of(word.tokens, word.is_acronym, language) for word in words]
    return [
        [Span(word.start, word.end) for word, own in zip(words, forms, strict=True) if not own.isdisjoint(clause.forms)]
        + [
            Span(owners[at].start, owners[at + len(phrase) - 1].end)
            for phrase in clause.phrases
            for at, token in enumerate(tokens)
            if token == phrase[0] and tokens[at : at + len(phrase)] == phrase
        ]
        for clause in query.clauses
    ]


def _marks(passage: str, query: TextQuery, language: str | None) -> list[Span]:
    joined: list[Span] = []
    for span in sorted(span for some in _places(passage, query, language) for span in some):
        if joined and span.start <= joined[-1].end:
            joined[-1] = Span(joined[-1].start, max(span.end, joined[-1].end))
        else:
            joined.append(span)
    return joined


def _as_written(token: str, matches: Sequence[Match]) -> str:
    for match in matches:
        text = " ".join([as_text(match.document.meta.get("title")), match.passage, *authors_of(match.document.meta)])
        for word in words_in(text):
            if word.tokens == (token,):
                return text[word.start : word.end]
    return token
