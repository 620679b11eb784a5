"""An article's running story, as its key events in order."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.events import group_events
from haystack_fbc.ranking.profile import Item, KeySentence
from haystack_fbc.ranking.sealing import is_sealed
from haystack_fbc.ranking.shortlist import Shortlist
from haystack_fbc.record import Record
from haystack_fbc.stores.rulings import links_with
from haystack_fbc.text.terms import terms

# One query reaches only a part of a long story, so some of its other articles are asked too.
_MOST_QUERIES = 16
_BELONGS = 0.5
# Events that are this many days apart no longer compete for a place.
_APART_DAYS = 14
_SENTENCE_WORDS = range(10, 61)
_WHOLE_SENTENCE = re.compile(r"[.!?。！？؟۔।][\"'”’)]*$")
# What a saved page leaves among its sentences: markup, links, and captions, which give a date in full.
_PAGE_FURNITURE = re.compile(r'://|="|\bMORE\b|\b[Pp]hoto\b|\b[A-Z][a-z]+\.? \d\d?, \d{4}\b')


@dataclass(frozen=True, kw_only=True)
class Event:
    best: Record
    day: int | None
    sentence: str | None
    documents: list[str]
    """The ids of all its articles, with the best first."""


@dataclass(frozen=True, kw_only=True)
class Timeline:
    query: Record
    events: list[Event]
    """The key events. Those with no date come last."""
    event_count: int
    days: list[int | None]
    """The date of each article of the story."""


def timeline_of(searcher: Searcher, id_: str, most: int) -> Timeline:
    query, ranker = searcher.document(id_), searcher.ranker
    documents = _story_around(searcher, query)
    items, idf = (
        ranker.compared(query, Shortlist(documents[1:]))[1].items,
        ranker.checkpoint.idf_in(searcher.index.term_counts()),
    )
    groups = list(group_events(ranker.checkpoint, items, idf))
    events = [
        Event(
            best=documents[group[0]],
            day=items[group[0]].day,
            sentence=None if is_sealed(documents[group[0]]) else _key_sentence([items[at] for at in group], idf),
            documents=[items[at].id for at in group],
        )
        for group in _key_events(groups, items, most)
    ]
    events.sort(key=lambda event: event.day or math.inf)
    return Timeline(query=query, events=events, event_count=len(groups), days=[item.day for item in items])


def _story_around(searcher: Searcher, query: Record) -> list[Record]:
    """Return the query, and then the other articles of its story, with the most central first.

    An article belongs if a chain of links leads to it, and the product of their scores is high enough.
    """
    members, strength = {query.id: query}, {query.id: 1.0}
    blocked = links_with(searcher.index.rulings(query.id), "block")
    asked: list[str] = []
    votes: dict[str, float] = defaultdict(float)
    while len(asked) < min(_MOST_QUERIES, len(members)):
        days = {id_: searcher.ranker.items(each).day for id_, each in members.items()}
        asking = max(
            (id_ for id_ in members if id_ not in asked),
            key=lambda id_: strength[id_] * _distance(days[id_], [days[other] for other in asked], math.inf),
        )
        asked.append(asking)
        for id_, score in searcher.story_links(asking).items():
            strength[id_] = max(strength.get(id_, 0), strength[asking] * score)
            votes[id_] += score
        joining = [id_ for id_ in strength if strength[id_] >= _BELONGS and id_ not in (*members, *blocked)]
        members |= {each.id: each for each in searcher.index.fetch(joining)}
    return sorted(members.values(), key=lambda each: (each is not query, -votes[each.id]))


def _key_events(groups: Sequence[list[int]], items: Sequence[Item], most: int) -> list[list[int]]:
    """Choose the query's own event, the first, the last, and then those with most articles, spread out in time."""
    days = [items[group[0]].day for group in groups]
    dated = sorted((day, at) for at, day in enumerate(days) if day)
    chosen = list(dict.fromkeys([0, *(at for _, at in dated[:1] + dated[-1:])]))[:most]
    while len(chosen) < min(most, len(groups)):
        taken = [days[at] for at in chosen]
        others = (at for at in range(len(groups)) if at not in chosen)
        chosen.append(max(others, key=lambda at: len(groups[at]) * _distance(days[at], taken, _APART_DAYS)))
    return [groups[at] for at in chosen]


def _distance(day: int | None, others: Sequence[int | None], longest: float) -> float:
    """How far a day is from the nearest of the others, on a scale that grows ever more slowly."""
    gap = min((abs(day - other) for other in others if day and other), default=0)
    return math.log(1.5 + min(gap, longest))


def _key_sentence(items: Sequence[Item], idf: Idf) -> str | None:
    """Return the best article's key sentence that says most of what the event's headlines say."""
    titles = Counter(term for item in items for term in terms(item.profile.document.title, item.profile.language))

    def telling(numbered: tuple[int, KeySentence]) -> tuple[bool, bool, float]:
        place, sentence = numbered
        shared = sorted(sentence.terms & titles.keys())
        weight = sum(rarity * math.sqrt(titles[term]) for term, rarity in zip(shared, idf.weights(shared), strict=True))
        is_prose = bool(_WHOLE_SENTENCE.search(sentence.text)) and not _PAGE_FURNITURE.search(sentence.text)
        return is_prose, len(sentence.text.split()) in _SENTENCE_WORDS, weight / math.sqrt(2 + place)

    return max(enumerate(found), key=telling)[1].text if (found := items[0].profile.key_sentences) else None
