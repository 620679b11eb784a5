"""Answering "what have we written on this?" from the whole text of every document."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from haystack_fbc.jobs.search_words import SearchWords, read_search
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.record import Record
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.word_search import Hit
from haystack_fbc.text.cleaning import blank_markup, prose, squeeze
from haystack_fbc.text.digest import detected_language, digest_meta
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.markup import as_read
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.spelling import folded, phrase_pattern
from haystack_fbc.text.terms import located_terms, terms

Order = Literal["best", "newest"]

# So many of the best are read, to favour those with the words in the title, or side by side.
_READ_AGAIN = 100
_READ_AT_ONCE = 500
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
    sought = read_search(asked.words, searcher.index)
    hits = sorted(searcher.index.having(sought.words, asked.filters), key=lambda hit: (-hit.score, hit.id))
    if sought.phrases:
        hits = [hit for hit, document in _read(searcher, hits) if _has_phrases(document, sought)]
    if asked.order == "newest":
        hits.sort(key=lambda hit: hit.date, reverse=True)
    else:
        together = phrase_pattern(asked.words)
        best = sorted(_read(searcher, hits[:_READ_AGAIN]), key=lambda each: -_score(each[0], each[1], sought, together))
        hits[:_READ_AGAIN] = [hit for hit, _ in best]
    ids = [hit.id for hit in hits[(asked.page - 1) * asked.top_k :][: asked.top_k]]
    matches = [_match(each, sought, any_sentence=asked.shows_any_sentence) for each in searcher.index.fetch(ids)]
    corrections = {word: _as_written(term, matches) for word, term in sought.corrections.items()}
    return Found(search=asked, total=len(hits), matches=matches, corrections=corrections)


def _read(searcher: Searcher, hits: Sequence[Hit]) -> Iterator[tuple[Hit, Record]]:
    for start in range(0, len(hits), _READ_AT_ONCE):
        by_id = {hit.id: hit for hit in hits[start : start + _READ_AT_ONCE]}
        yield from ((by_id[document.id], document) for document in searcher.index.fetch(by_id))


def _title(document: Record) -> str:
    return prose(MetaFields().plain(None, document.meta).title)


def _has_phrases(document: Record, sought: SearchWords) -> bool:
    parts = folded(_title(document)), folded(blank_markup(as_read(document.content, document.meta)))
    return all(any(map(phrase.search, parts)) for phrase in sought.phrases)


def _score(hit: Hit, document: Record, sought: SearchWords, together: re.Pattern[str]) -> float:
    title = _title(document)
    titled = set(terms(title, detected_language(document.meta)))
    in_title = sum(not titled.isdisjoint(word.terms) for word in sought.words) / max(len(sought.words), 1)
    side_by_side = sum(bool(together.search(folded(text))) for text in (title, document.content or ""))
    return (hit.score or 1) * (1 + in_title + side_by_side / 2)


def _match(document: Record, sought: SearchWords, *, any_sentence: bool) -> Match:
    """Return the sentence that has most of the phrases and words. Of equals, it is the first."""
    language, wanted = detected_language(document.meta), {term for word in sought.words for term in word.terms}
    text = blank_markup(as_read((document.content or "")[:_SEARCHED_FOR_A_PASSAGE], document.meta))
    keys = digest_meta(document.meta).get("sentences", [])
    spans = split_sentences(text, language) if any_sentence else list(map(Span, keys[::2], keys[1::2]))

    def fit(sentence: str) -> tuple[int, int]:
        phrases = sum(bool(phrase.search(folded(sentence))) for phrase in sought.phrases)
        return phrases, len(wanted.intersection(terms(sentence, language)))

    passage = max((squeeze(text[start:end]) for start, end in spans), key=fit, default="")
    if len(passage) > _PASSAGE_CHARACTERS:
        first = min(_marks(passage, sought, wanted, language), default=Span(0, 0)).start
        start = passage.rfind(" ", 0, max(min(first - _BEFORE_A_MATCH, len(passage) - _PASSAGE_CHARACTERS), 0)) + 1
        end = start + _PASSAGE_CHARACTERS
        ending = passage[start:] if end >= len(passage) else f"{passage[start:end].rsplit(' ', 1)[0]}…"
        passage = "…" * bool(start) + ending
    return Match(document, passage, _marks(passage, sought, wanted, language))


def _marks(passage: str, sought: SearchWords, wanted: Collection[str], language: str | None) -> list[Span]:
    spans = [Span(*match.span()) for phrase in sought.phrases for match in phrase.finditer(folded(passage))]
    spans += [Span(start, end) for start, end, term in located_terms(passage, language) if term in wanted]
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.start <= joined[-1].end:
            joined[-1] = Span(joined[-1].start, max(span.end, joined[-1].end))
        else:
            joined.append(span)
    return joined


def _as_written(term: str, matches: Sequence[Match]) -> str:
    for match in matches:
        text = f"{_title(match.document)} {match.passage}"
        for start, end, each in located_terms(text, detected_language(match.document.meta)):
            if each == term:
                return text[start:end]
    return term
