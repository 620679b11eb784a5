"""Suggesting what to cite for each part of a draft: its paragraphs, or its sentences and the gaps in them."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.citation_keys import cited_ids
from haystack_fbc.jobs.linking import Link, suggest_links
from haystack_fbc.jobs.searcher import Query, QueryOptions, Searcher
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.draft import Mark, Passage, SourceMap
from haystack_fbc.readers.drafts.plain_text import draft_of_text
from haystack_fbc.record import Record, Surroundings
from haystack_fbc.support.caching import lazy
from haystack_fbc.text.cleaning import MARKUP_FIELD, as_read, blank_markup, unfilled
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.terms import count_words, terms

Unit = Literal["paragraph", "sentence"]

_FEWEST_WORDS: dict[Unit, int] = {"paragraph": 8, "sentence": 5}
_FORMULA = re.compile(r"\$[^$]+\$")
_MACRO, _CROSS_REFERENCE = re.compile(r"\\[a-zA-Z]+"), re.compile(r"\\\w*ref\*?\{[^{}]*\}")
_CONTINUATION = re.compile(r" ?[a-z,'’]")
_PRONOUN = re.compile(r"(?:This|That|These|Those|It|They|Such|Both)\b")
# On each side of a passage. Comparing with more would slow a book down.
_NEIGHBOURS = 150
_LINES_ABOVE_ABSTRACT, _SHORTEST_ABSTRACT = 5, 20
_ALL = slice(None)


class Part(NamedTuple):
    """What gets one list of suggestions."""

    passage: Passage
    words: str | None
    """What is searched for. A heading, or a passage that is too short, has nothing."""
    gap: int | None = None
    """The offset in the passage's text of the gap that this part is for."""
    paragraph: str | None = None
    """The words of the paragraph, if they are more than the part's."""


@dataclass(frozen=True, kw_only=True)
class Suggestions:
    """The results for one part of a draft."""

    passage: Passage
    related: list[Record] | None
    """The suggestions. It is ``None`` for a heading, or a passage that is too short to match."""
    cited: frozenset[str] = frozenset()
    """The ids of the papers that the draft cites, in this passage or any other."""
    gap: int | None = None
    """The offset in the passage's text of the gap that the suggestions are for."""
    citing: dict[str, Record] = field(default_factory=dict)
    """The papers that the evidence names, by id."""
    of_papers: bool = False
    links: Sequence[Link] | None = None
    """If the suggestions are links for a news article, where each of them goes."""


class DraftAnswer(NamedTuple):
    """A draft with the suggestions for its parts, which are computed as they are read."""

    query: Record
    passages: Iterator[Suggestions]
    total_parts: int


def suggest_by_passage(
    searcher: Searcher, query: Query, options: QueryOptions, unit: Unit | Literal["gap"], only: slice = _ALL
) -> DraftAnswer:
    """Suggest papers for each part of a draft or, on news, links for its sentences.

    :param only: Which of the parts to answer.
    """
    whole = searcher.document(query)
    if unit == "sentence" and not searcher.holds_papers:
        linked = [
            Suggestions(passage=passage, related=[link.target for link in links], links=links)
            for passage, links in suggest_links(searcher, query, options)
        ]
        return DraftAnswer(whole, iter(linked), len(linked))
    all_parts = parts_of(passages_of(query, whole), "paragraph" if unit == "paragraph" else "sentence")
    parts, name = [part for part in all_parts if unit != "gap" or part.gap is not None], whole.id or "The text"
    if unit == "gap" and not parts:
        raise InputError(f"{name} marks no gap. Mark one with \\cite{{}}, [CITE] or [@?].")
    if unit != "gap" and not any(part.words for part in parts):
        raise InputError(f"{name} has no {unit} of {_FEWEST_WORDS[unit]} words or more.")
    return DraftAnswer(whole, _suggestions(searcher, whole, parts[only], all_parts, options), len(parts))


def passages_of(query: Query, whole: Record) -> Sequence[Passage]:
    """Return the paragraphs that a draft's reader found, or else split its text into paragraphs."""
    if isinstance(query, FileDocument) and query.passages:
        return query.passages
    text = unfilled(blank_markup(as_read(whole.content, whole.meta)))
    return [replace(passage, is_prose=True, source=()) for passage in draft_of_text(text, has_title=True).passages]


class DraftQueries:
    """Makes a part of a draft a query that knows its surroundings. Each text is prepared once, when it is needed."""

    def __init__(self, searcher: Searcher, whole: Record, parts: Sequence[Part]) -> None:
        self._searcher, self._whole = searcher, whole
        self._texts = list(dict.fromkeys(part.words for part in parts if part.words))
        self._prepared = cache(self._prepare)

    def query_for(self, part: Part) -> Record:
        assert part.words
        query, paragraph = self._prepared(part.words), self._prepared(part.paragraph) if part.paragraph else None
        around = Surroundings([*self._opening, *map(self._prepared, self._others(part.words))], paragraph)
        return replace(query, surroundings=around)

    def _others(self, words: str) -> list[str]:
        """Return the texts of the other parts that a part's candidates are compared with."""
        if self._searcher.config.scorers:
            # The first part stands in for a missing title and abstract.
            return [] if self._opening else [text for text in self._texts[:2] if text != words][:1]
        # The checkpoints of formats 1 and 2 compare a candidate with the other parts too.
        index = self._texts.index(words)
        return self._texts[max(index - _NEIGHBOURS, 0) : index] + self._texts[index + 1 :][:_NEIGHBOURS]

    def _prepare(self, text: str) -> Record:
        # The draft's title would draw every passage to the same papers.
        meta = {name: value for name, value in self._whole.meta.items() if name in ("date", "references", MARKUP_FIELD)}
        return self._searcher.prepare(Record(id=self._whole.id, content=text, meta=meta))

    @lazy
    def _opening(self) -> list[Record]:
        """The title with the first whole paragraph, which is a paper's abstract."""
        if not (title := self._whole.meta.get("title")):
            return []
        first = (self._whole.content or "").strip().split("\n\n", _LINES_ABOVE_ABSTRACT)[:_LINES_ABOVE_ABSTRACT]
        abstract = next((text for text in first if count_words(text) >= _SHORTEST_ABSTRACT), first[0])
        return [self._searcher.prepare(Record(id=self._whole.id, content=abstract, meta={"title": title}))]


def _suggestions(
    searcher: Searcher, whole: Record, parts: Sequence[Part], all_parts: Sequence[Part], options: QueryOptions
) -> Iterator[Suggestions]:
    by_key = cited_ids(searcher.index, [part.passage for part in all_parts])
    cited = MetaFields().cited(whole.meta) | frozenset(by_key.values())
    queries = DraftQueries(searcher, replace(whole, meta=whole.meta | {"references": sorted(cited)}), all_parts)
    for part in parts:
        if not part.words:
            yield Suggestions(passage=part.passage, related=None)
            continue
        answer = searcher.answer(queries.query_for(part), options)
        yield Suggestions(
            passage=part.passage,
            gap=part.gap,
            related=answer.related,
            cited=cited,
            citing=answer.citing,
            of_papers=answer.of_papers,
        )


def parts_of(paragraphs: Sequence[Passage], unit: Unit) -> list[Part]:
    """Return a part for each paragraph, or for each sentence and each gap in one."""
    if unit == "paragraph":
        return [Part(paragraph, _query_words(paragraph, unit)) for paragraph in paragraphs]
    parts = []
    for paragraph in paragraphs:
        words = _without_tex(paragraph.text)
        for part in _sentence_parts(paragraph):
            parts.append(part._replace(paragraph=words) if part.words and words.split() != part.words.split() else part)
    return parts


def sentences_of(paragraph: Passage) -> list[Passage]:
    """Split a paragraph into sentences, each with its own marks and its place in the source."""
    text, offsets = _for_splitting(paragraph)
    spans = ([] if paragraph.is_heading else split_sentences(text)) or [Span(0, len(text))]
    starts, source = [start for start, _ in spans], SourceMap(paragraph)
    marks: list[list[Mark]] = [[] for _ in spans]
    for mark, offset in zip(paragraph.marks, offsets, strict=True):
        marks[max(bisect_left(starts, offset) - 1, 0)].append(mark)

    beginnings = [source.of_text(start) for start in starts]
    places = [beginning.place if beginning else paragraph.place for beginning in beginnings]
    sharing, numbers, sentences = Counter(places), Counter[str](), []
    for (start, end), own, beginning, place in zip(spans, marks, beginnings, places, strict=True):
        numbers[place] += 1
        positions = {key: source.of_key(mark, key) for mark in reversed(own) for key in mark.keys} | {"": beginning}
        sentences.append(
            replace(
                paragraph,
                text=paragraph.text[start:end].replace("\n", " "),
                place=f"{place}, sentence {numbers[place]}" if sharing[place] > 1 else place,
                marks=tuple(mark._replace(at=max(min(mark.at, end) - start, 0)) for mark in own),
                positions={key: position for key, position in positions.items() if position},
            )
        )
    return sentences


def _for_splitting(paragraph: Passage) -> tuple[str, list[int]]:
    """Return the text as the sentence splitter should see it, and for each mark an offset inside its sentence.

    A mark after a full stop belongs to the sentence before it, unless the words after it go on from it.
    """
    text, offsets = list(paragraph.text.replace("\n", " ")), []
    # The splitter expects a capital where a citation would print a name, or a macro a word.
    capitals = [macro.start() for macro in _MACRO.finditer(paragraph.text)]
    for mark in paragraph.marks:
        if not mark.is_sure:
            offsets.append(mark.at)
            capitals.append(paragraph.text.rfind("@", 0, mark.at))
        elif following := _CONTINUATION.match("".join(text[mark.at : mark.at + 2])):
            offsets.append(mark.at + following.end())
            capitals.append(offsets[-1] - 1)
        else:
            offsets.append(mark.at)
    for offset in capitals:
        text[offset] = "X"
    return "".join(text), offsets


def _sentence_parts(paragraph: Passage) -> Iterator[Part]:
    before = ""
    for sentence in sentences_of(paragraph):
        gaps = [] if sentence.is_heading else sorted({mark.at for mark in sentence.marks if not mark.keys})
        if not gaps:
            yield Part(sentence, _query_words(sentence, "sentence"))
        for gap in gaps:
            yield Part(sentence, _without_tex(_words_for(gap, sentence, before)) or None, gap)
        before = sentence.text


def _words_for(gap: int, sentence: Passage, before: str) -> str:
    """Return the words that a gap is for. The sentence before counts only if its own does not say what it is about."""
    cuts = sorted({mark.at for mark in sentence.marks if mark.is_sure})
    # Among several citations, each is for the words since the one before it.
    start = max((cut for cut in cuts if cut < gap), default=0)
    # One that opens its sentence is for the words after it.
    end = None if gap == cuts[-1] else gap or cuts[1]
    if len(cuts) > 1 and terms(clause := sentence.text[start:end]):
        return clause
    refers_back = _PRONOUN.match(sentence.text) and count_words(sentence.text) < _FEWEST_WORDS["sentence"]
    return f"{before} {sentence.text}" if refers_back or not terms(sentence.text) else sentence.text


def _query_words(passage: Passage, unit: Unit) -> str | None:
    """Return what to search for, unless the passage is a heading or too short."""
    has_gap = any(not mark.keys for mark in passage.marks)
    is_enough = count_words(passage.text) >= (1 if has_gap else _FEWEST_WORDS[unit])
    return _without_tex(passage.text) if is_enough and not passage.is_heading else None


def _without_tex(text: str) -> str:
    """Drop the labels of cross-references and the names of a formula's macros, which are no words of the author's."""
    return _FORMULA.sub(lambda formula: _MACRO.sub(" ", formula[0]), _CROSS_REFERENCE.sub("", text)).strip()
