"""An article's running story, as its key events in order."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from haystack_fbc.jobs.milestones import leaned_on, reportage
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.jobs.story_around import story_around
from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.rules import group_events
from haystack_fbc.record import Record
from haystack_fbc.stores.overrides import links_with
from haystack_fbc.text.terms import terms

# Events that are this many days apart no longer compete for a place.
_APART_DAYS = 7
# What each report of an event weighs, beside the later articles that lean on it.
_A_REPORT = 0.1
_SENTENCE_WORDS = range(10, 61)
_WHOLE_SENTENCE = re.compile(r"[.!?。！？؟۔।][\"'”’)]*$")
# What a saved page leaves among its sentences: markup, links, and captions, which give a date in full.
_PAGE_FURNITURE = re.compile(r'://|="|\bMORE\b|\b[Pp]hoto\b|\b[A-Z][a-z]+\.? \d\d?, \d{4}\b')
# A sentence that begins so leans on the one before it.
_GOING_ON = re.compile(
    r"(?:But|And|Yet|However|Meanwhile|Also|Still|Instead|Then|So|He|She|It|They|His|Her|Their|That|This|These|Those|"
    r"(?:On|At|In) the same|Later|Earlier|In addition)\b"
)


@dataclass(frozen=True, kw_only=True)
class Event:
    best: Record
    day: int | None
    sentence: str | None
    documents: list[str]
    """The ids of all its articles, with the best first."""
    is_key: bool


@dataclass(frozen=True, kw_only=True)
class Timeline:
    query: Record
    all_events: list[Event]
    """Those with no date come last."""
    days: list[int | None]
    """The date of each article of the story."""

    @property
    def events(self) -> list[Event]:
        return [each for each in self.all_events if each.is_key]


def timeline_of(searcher: Searcher, id_: str, most: int) -> Timeline:
    """Only the blocks depend on which of the story's articles is asked."""
    query, ranker = searcher.document(id_), searcher.ranker
    members = story_around(query.id, partial(searcher.kept_story_links, state=searcher.index.state()))
    blocked = links_with(searcher.index.overrides(query.id), "block")
    found = searcher.index.batch_of([each for each in members if each not in blocked]) or ranker.completed([query])
    comparison = ranker.compared(found, searcher.index.term_counts())
    batch, idf = comparison.batch, comparison.terms.idf
    reporting = [reportage(batch, row) for row in range(len(batch))]
    centrality = [members.get(id_, 0) for id_ in batch.ids]
    groups = [
        sorted(group, key=lambda row: -reporting[row] * (1 + centrality[row]))
        for group in group_events(ranker.checkpoint, comparison, np.arange(len(batch)))
    ]
    reports = np.array([sum(reporting[row] for row in group) for group in groups])
    standing = [reporting[group[0]] * centrality[group[0]] for group in groups]
    weights = (_A_REPORT * reports + leaned_on(batch, groups, idf)) * standing
    chosen = _key_events([batch.day(group[0]) for group in groups], weights, most)
    events = [
        Event(
            best=(best := batch.documents[group[0]].record),
            day=batch.day(group[0]),
            sentence=None if best.withheld else _key_sentence(batch, group, idf),
            documents=[batch.ids[row] for row in group],
            is_key=place in chosen,
        )
        for place, group in enumerate(groups)
    ]
    events.sort(key=lambda event: event.day or math.inf)
    return Timeline(query=query, all_events=events, days=list(map(batch.day, range(len(batch)))))


def _key_events(days: Sequence[int | None], weights: np.ndarray, most: int) -> list[int]:
    """Choose the weightiest events, spread out in time."""
    chosen: list[int] = []
    while len(chosen) < min(most, len(days)):
        taken = [days[at] for at in chosen]
        others = (at for at in range(len(days)) if at not in chosen)
        chosen.append(max(others, key=lambda at: weights[at] * _distance(days[at], taken)))
    return chosen


def _distance(day: int | None, others: Sequence[int | None]) -> float:
    """How far a day is from the nearest of the others, on a scale that grows ever more slowly."""
    gap = min((abs(day - other) for other in others if day and other), default=0)
    return math.log(1.5 + min(gap, _APART_DAYS))


def _key_sentence(batch: Batch, rows: Sequence[int], idf: Idf) -> str | None:
    """Return the first row's key sentence that says most of what the headlines of all the rows say."""
    titles = Counter(term for row in rows for term in terms(batch.title(row), batch.languages[row]))
    document, digest = batch.document(rows[0]), batch.digest(rows[0])

    def telling(numbered: tuple[int, str]) -> tuple[bool, bool, bool, float]:
        place, sentence = numbered
        shared = sorted(titles.keys() & terms(sentence, digest.language))
        weight = sum(rarity * math.sqrt(titles[term]) for term, rarity in zip(shared, idf.weights(shared), strict=True))
        is_prose = bool(_WHOLE_SENTENCE.search(sentence)) and not _PAGE_FURNITURE.search(sentence)
        is_short_enough = len(sentence.split()) in _SENTENCE_WORDS
        return is_prose, not _GOING_ON.match(sentence), is_short_enough, weight / math.sqrt(2 + place)

    return max(enumerate(found), key=telling)[1] if (found := digest.key_sentences(document.content)) else None
