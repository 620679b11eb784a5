"""Suggesting what to cite for each passage of a draft."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.draft_parts import FEWEST_WORDS, Part, Unit, parts_of
from haystack_fbc.jobs.linking import Link, suggest_links
from haystack_fbc.jobs.requests import Query, QueryOptions
from haystack_fbc.jobs.searcher import Searcher, name_of
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.readers.drafts.plain_text import draft_of_text
from haystack_fbc.record import Record, Surroundings
from haystack_fbc.support.lazy import lazy
from haystack_fbc.text.cleaning import blank_markup, unfilled
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.markup import MARKUP_FIELD, as_read
from haystack_fbc.text.terms import count_words

# On each side of a passage. Comparing with more would slow a book down.
_NEIGHBOURS = 150
_LINES_ABOVE_ABSTRACT, _SHORTEST_ABSTRACT = 5, 20
_ALL = slice(None)


@dataclass(frozen=True)
class Suggestions:
    passage: Passage
    related: list[Record] | None
    """The suggestions. It is ``None`` for a heading, or a passage that is too short to match."""
    cited: frozenset[str]
    """The ids of the papers that the draft cites, in this passage or any other."""
    gap: int | None = None
    """The offset in the passage's text of the gap that the suggestions are for."""
    citing: dict[str, Record] = field(default_factory=dict)
    """The papers that the evidence names, by id."""
    of_papers: bool = False
    links: Mapping[str, Link] | None = None
    """If the suggestions are links for a news article, where each goes, by its target's id."""


@dataclass(frozen=True)
class DraftAnswer:
    name: str | None
    query: Record
    passages: Iterator[Suggestions]
    parts: int
    """How many the whole draft has."""


def by_passage(
    searcher: Searcher,
    query: Query,
    wanted: QueryOptions,
    unit: Unit | Literal["gap"] = "paragraph",
    only: slice = _ALL,
) -> DraftAnswer:
    if unit == "sentence" and not searcher.holds_papers:
        return _with_links(searcher, query, wanted)
    whole = searcher.document(query)
    around = parts_of(passages_of(query, whole), "paragraph" if unit == "paragraph" else "sentence")
    parts = [part for part in around if unit != "gap" or part.gap is not None]
    if unit == "gap" and not parts:
        raise InputError(f"{name_of(query) or 'The text'} marks no gap. Mark one with \\cite{{}}, [CITE] or [@?].")
    if unit != "gap" and not any(part.words for part in parts):
        raise InputError(f"{name_of(query) or 'The text'} has no {unit} of {FEWEST_WORDS[unit]} words or more.")
    return DraftAnswer(name_of(query), whole, _suggestions(searcher, whole, parts[only], around, wanted), len(parts))


def _with_links(searcher: Searcher, query: Query, wanted: QueryOptions) -> DraftAnswer:
    answer, sentences = suggest_links(searcher, query, wanted)
    passages = (
        Suggestions(
            passage, [each.target for each in links], frozenset(), links={each.target.id: each for each in links}
        )
        for passage, links in sentences
    )
    return DraftAnswer(name_of(query), answer.query, passages, len(sentences))


def passages_of(query: Query, whole: Record) -> Sequence[Passage]:
    if isinstance(query, FileDocument) and query.passages:
        return query.passages
    text = unfilled(blank_markup(as_read(whole.content, whole.meta)))
    return [replace(each, is_prose=True) for each in draft_of_text(text, has_title=True).passages]


class DraftQueries:
    """Makes a part of a draft a query that knows its surroundings. Each text is prepared once, when it is needed."""

    def __init__(self, searcher: Searcher, whole: Record, parts: Sequence[Part]) -> None:
        self._searcher, self._whole = searcher, whole
        self._texts = list(dict.fromkeys(part.words for part in parts if part.words))
        self._prepared = cache(self._prepare)

    def __call__(self, part: Part) -> Record:
        assert part.words
        query, paragraph = self._prepared(part.words), self._prepared(part.paragraph) if part.paragraph else None
        around = Surroundings([*self._opening, *map(self._prepared, self._others(part.words))], paragraph)
        return replace(query, surroundings=around)

    def _others(self, words: str) -> list[str]:
        if self._searcher.config.scorers:
            # The first part stands in for a missing title and abstract.
            return [] if self._opening else [text for text in self._texts[:2] if text != words][:1]
        # The checkpoints of formats 1 and 2 compare a candidate with the other parts too.
        place = self._texts.index(words)
        return self._texts[max(place - _NEIGHBOURS, 0) : place] + self._texts[place + 1 :][:_NEIGHBOURS]

    def _prepare(self, text: str) -> Record:
        # The draft's title would draw every passage to the same papers.
        meta = {name: value for name, value in self._whole.meta.items() if name in ("date", "references", MARKUP_FIELD)}
        return self._searcher.prepared(Record(id=self._whole.id, content=text, meta=meta))

    @lazy
    def _opening(self) -> list[Record]:
        """The title with the first whole paragraph, which is a paper's abstract."""
        if not (title := self._whole.meta.get("title")):
            return []
        first = (self._whole.content or "").strip().split("\n\n", _LINES_ABOVE_ABSTRACT)[:_LINES_ABOVE_ABSTRACT]
        abstract = next((each for each in first if count_words(each) >= _SHORTEST_ABSTRACT), first[0])
        return [self._searcher.prepared(Record(id=self._whole.id, content=abstract, meta={"title": title}))]


def _suggestions(
    searcher: Searcher, whole: Record, parts: Sequence[Part], around: Sequence[Part], wanted: QueryOptions
) -> Iterator[Suggestions]:
    keys = [key for part in around for mark in part.passage.marks for key in mark.keys]
    cited = MetaFields().cited(whole.meta) | frozenset(searcher.ids_of_keys(keys).values())
    queries = DraftQueries(searcher, replace(whole, meta=whole.meta | {"references": sorted(cited)}), around)
    for part in parts:
        if part.words:
            answer = searcher.answer(queries(part), wanted)
            yield Suggestions(part.passage, answer.related, cited, part.gap, answer.citing, answer.of_papers)
        else:
            yield Suggestions(part.passage, None, cited)
