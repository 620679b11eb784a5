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
from haystack_fbc.ranking.events import group_events
from haystack_fbc.ranking.profile import Item, KeySentence
from haystack_fbc.ranking.sealing import is_sealed
from haystack_fbc.ranking.shortlist import Shortlist
from haystack_fbc.record import Record
from haystack_fbc.stores.rulings import links_with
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
    blocked = links_with(searcher.index.rulings(query.id), "block")
    documents = searcher.index.fetch([each for each in members if each not in blocked]) or [query]
    items = ranker.compared(documents[0], Shortlist(documents[1:]))[1].items
    idf = ranker.checkpoint.idf_in(searcher.index.term_counts())
    reporting = list(map(reportage, documents, items))
    groups = [
        sorted(group, key=lambda at: -reporting[at] * (1 + members.get(items[at].id, 0)))
        for group in group_events(ranker.checkpoint, items, idf)
    ]
    reports = np.array([sum(reporting[at] for at in group) for group in groups])
    standing = [reporting[group[0]] * members.get(items[group[0]].id, 0) for group in groups]
    weights = (_A_REPORT * reports + leaned_on(items, groups, idf)) * standing
    chosen = _key_events([items[group[0]].day for group in groups], weights, most)
    events = [
        Event(
            best=documents[group[0]],
            day=items[group[0]].day,
            sentence=None if is_sealed(documents[group[0]]) else _key_sentence([items[at] for at in group], idf),
            documents=[items[at].id for at in group],
            is_key=place in chosen,
        )
        for place, group in enumerate(groups)
    ]
    events.sort(key=lambda event: event.day or math.inf)
    return Timeline(query=query, all_events=events, days=[item.day for item in items])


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


def _key_sentence(items: Sequence[Item], idf: Idf) -> str | None:
    """Return the best article's key sentence that says most of what the event's headlines say."""
    titles = Counter(term for item in items for term in terms(item.profile.document.title, item.profile.language))

    def telling(numbered: tuple[int, KeySentence]) -> tuple[bool, bool, bool, float]:
        place, sentence = numbered
        shared = sorted(sentence.terms & titles.keys())
        weight = sum(rarity * math.sqrt(titles[term]) for term, rarity in zip(shared, idf.weights(shared), strict=True))
        is_prose = bool(_WHOLE_SENTENCE.search(sentence.text)) and not _PAGE_FURNITURE.search(sentence.text)
        return (
            is_prose,
            not _GOING_ON.match(sentence.text),
            len(sentence.text.split()) in _SENTENCE_WORDS,
            weight / math.sqrt(2 + place),
        )

    return max(enumerate(found), key=telling)[1].text if (found := items[0].profile.key_sentences) else None
