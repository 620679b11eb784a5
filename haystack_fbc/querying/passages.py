"""Suggesting what to cite for each passage of a draft."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.files.drafts import Passage
from haystack_fbc.files.plain_text import draft_of_text
from haystack_fbc.querying.requests import Query, Wanted
from haystack_fbc.querying.searcher import Searcher, name_of
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import blank_markup
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.terms import count_words

_FEWEST_WORDS = 8


@dataclass(frozen=True)
class Suggestions:
    passage: Passage
    related: list[Record] | None
    """The suggestions. It is ``None`` for a heading, or a passage that is too short to match."""
    cited: frozenset[str]
    """The keys that the draft cites, in this passage or any other."""


@dataclass(frozen=True)
class DraftAnswer:
    name: str | None
    query: Record
    passages: Iterator[Suggestions]


def by_passage(searcher: Searcher, query: Query, wanted: Wanted) -> DraftAnswer:
    whole = searcher.document(query)
    own = query.passages if isinstance(query, FileDocument) else ()
    passages = own or draft_of_text(blank_markup(whole.content or ""), has_title=True).passages
    if not any(map(_is_matched, passages)):
        raise InputError(f"{name_of(query) or 'The text'} has no paragraph of {_FEWEST_WORDS} words or more.")
    return DraftAnswer(name_of(query), whole, _suggestions(searcher, whole, passages, wanted))


def _is_matched(passage: Passage) -> bool:
    return not passage.is_heading and count_words(passage.text) >= _FEWEST_WORDS


def _suggestions(
    searcher: Searcher, whole: Record, passages: Sequence[Passage], wanted: Wanted
) -> Iterator[Suggestions]:
    # The draft's title would draw every passage to the same papers.
    meta: dict[str, Any] = {name: whole.meta[name] for name in ("date", "references") if name in whole.meta}
    draft, cited = FileDocument(id=whole.id, content="", meta=meta, place=whole.id), MetaFields().cited(meta)
    for passage in passages:
        answer = searcher.related(replace(draft, content=passage.text), wanted) if _is_matched(passage) else None
        yield Suggestions(passage, answer.related if answer else None, cited)
