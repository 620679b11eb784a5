"""An article's running story, as its key events in order."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.models.idf import Idf
from haystack_fbc.presets import LIKELY
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.rules import group_events
from haystack_fbc.record import Record
from haystack_fbc.text.fields import ADDRESS_FIELDS, as_text
from haystack_fbc.text.terms import terms

# Events that are this many days apart no longer compete for a place.
_APART_DAYS = 7
# What each report of an event weighs, beside the later articles that mention it.
_REPORT_WEIGHT = 0.1
_SENTENCE_WORDS = range(10, 61)
_WHOLE_SENTENCE = re.compile(r"[.!?。！？؟۔।][\"'”’)]*$")
# What a saved page leaves among its sentences: markup, links, and captions, which give a date in full.
_PAGE_FURNITURE = re.compile(r'://|="|\bMORE\b|\b[Pp]hoto\b|\b[A-Z][a-z]+\.? \d\d?, \d{4}\b')
# A sentence that begins so depends on the one before it.
_CONTINUATION = re.compile(
    r"(?:But|And|Yet|However|Meanwhile|Also|Still|Instead|Then|So|He|She|It|They|His|Her|Their|That|This|These|Those|"
    r"(?:On|At|In) the same|Later|Earlier|In addition)\b"
)

# An article belongs to a story if the story's articles give it this score on average.
_MIN_MEAN_SCORE = 0.15
_MOST_ROUNDS = 12

_Members = dict[str, float]
"""Each article, with the mean score that the others give it."""

_OPINION_PAGE = re.compile(r"\b(?:opinions?|op-ed|editorials?|commentary|column(?:s|ists?)|analysis)\b", re.IGNORECASE)
_SECTION_FIELDS = (*ADDRESS_FIELDS, "section", "desk", "type", "category", "categories")
_QUOTATION = re.compile(r'["“][^"“”]{0,600}["”]')
_ARGUING = re.compile(r"\b(?:I|[Ww]e|[Oo]ur|[Yy]ou|[Yy]our|should|must|[Ll]et['’]s)\b|\?")
_REPORTING = re.compile(r"\b(?:said|says|told|according to|announced|reported)\b")
# These smooth a share: of the remarks that report, and of a headline's weight.
_SPARE_REMARKS, _SPARE_WEIGHT = 3, 4
_USUAL_QUANTILE = 0.9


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
    def key_events(self) -> list[Event]:
        return [event for event in self.all_events if event.is_key]


def timeline_of(searcher: Searcher, id_: str, most: int) -> Timeline:
    """Find an article's story, group it into events, and choose the ``most`` weightiest as its key events.

    Every article of a story gives the same timeline, but for the links that editors have blocked from it.
    """
    query, ranker = searcher.document(id_), searcher.ranker
    members = _story_around(query.id, partial(searcher.cached_story_neighbours, version=searcher.index.version()))
    blocked = searcher.blocked([query.id], members) - {query.id}
    articles = searcher.index.batch_of([member for member in members if member not in blocked])
    comparison = ranker.compared(articles or ranker.completed([query]), searcher.index.term_counts())
    batch, idf = comparison.batch, comparison.terms.idf
    reporting = [_reporting_share(batch, row) for row in range(len(batch))]
    centrality = [members.get(id_, 0) for id_ in batch.ids]
    # A dated report leads each event that has one. An undated one would gather reports from any time.
    is_undated = np.isnan(batch.days)
    groups = [
        sorted(group, key=lambda row: (bool(is_undated[row]), -reporting[row] * (1 + centrality[row])))
        for group in group_events(ranker.checkpoint, comparison, np.argsort(is_undated, kind="stable"))
    ]
    reports = np.array([sum(reporting[row] for row in group) for group in groups])
    quality = [reporting[group[0]] * centrality[group[0]] for group in groups]
    weights = (_REPORT_WEIGHT * reports + _later_mentions(batch, groups, idf)) * quality
    chosen = _key_events([batch.day(group[0]) for group in groups], weights, most)
    events = [
        Event(
            best=(best := batch.documents[group[0]].record),
            day=batch.day(group[0]),
            sentence=None if best.withheld else _key_sentence(batch, group, idf),
            documents=[batch.ids[row] for row in group],
            is_key=index in chosen,
        )
        for index, group in enumerate(groups)
    ]
    events.sort(key=lambda event: event.day or math.inf)
    return Timeline(query=query, all_events=events, days=list(map(batch.day, range(len(batch)))))


def _key_events(days: Sequence[int | None], weights: np.ndarray, most: int) -> list[int]:
    """Choose the weightiest events, spread out in time."""
    chosen: list[int] = []
    while len(chosen) < min(most, len(days)):
        taken = [days[at] for at in chosen]
        others = (at for at in range(len(days)) if at not in chosen)
        chosen.append(max(others, key=lambda at: weights[at] * _log_gap(days[at], taken)))
    return chosen


def _log_gap(day: int | None, others: Sequence[int | None]) -> float:
    """Return the logarithm of the days to the nearest of the others, up to a limit."""
    gap = min((abs(day - other) for other in others if day and other), default=0)
    return math.log(1.5 + min(gap, _APART_DAYS))


def _key_sentence(batch: Batch, rows: Sequence[int], idf: Idf) -> str | None:
    """Return the first row's key sentence that says most of what the headlines of all the rows say."""
    titles = Counter(term for row in rows for term in terms(batch.title(row), batch.languages[row]))
    document, digest = batch.document(rows[0]), batch.digest(rows[0])

    def suitability(numbered: tuple[int, str]) -> tuple[bool, bool, bool, float]:
        index, sentence = numbered
        shared = sorted(titles.keys() & terms(sentence, digest.language))
        weight = sum(rarity * math.sqrt(titles[term]) for term, rarity in zip(shared, idf.weights(shared), strict=True))
        is_prose = bool(_WHOLE_SENTENCE.search(sentence)) and not _PAGE_FURNITURE.search(sentence)
        is_short_enough = len(sentence.split()) in _SENTENCE_WORDS
        return is_prose, not _CONTINUATION.match(sentence), is_short_enough, weight / math.sqrt(2 + index)

    sentences = digest.key_sentences(document.content)
    return max(enumerate(sentences), key=suitability)[1] if sentences else None


def _story_around(id_: str, neighbours_of: Callable[[str], Mapping[str, float]]) -> _Members:
    """Return an article's story, with the most central article first, without grouping the whole archive.

    A story is the articles that its own articles, on average, score high enough. Asking them again and again settles
    on such a set, whichever is asked first. The result is the last set that still holds the article.
    """
    rounds = [{id_: 1.0} | {other: score for other, score in neighbours_of(id_).items() if score >= LIKELY}]
    while len(rounds[-1]) > 1 and len(rounds) <= _MOST_ROUNDS:
        story = _voted_for(rounds[-1], neighbours_of)
        repeated = next((at for at, members in enumerate(rounds) if members.keys() == story.keys()), None)
        rounds.append(story)
        if repeated is not None:
            # Two sets may lead to each other. Every way in must end on the same one.
            rounds.append(max(rounds[repeated + 1 :], key=lambda members: (len(members), sorted(members))))
            break
    story = next(members for members in reversed(rounds) if id_ in members)
    return dict(sorted(story.items(), key=lambda member: (-member[1], member[0])))


def _voted_for(story: _Members, neighbours_of: Callable[[str], Mapping[str, float]]) -> _Members:
    """Return the articles that the story's members score high enough on average."""
    means: _Members = defaultdict(float)
    for other, score in (link for member in sorted(story) for link in neighbours_of(member).items()):
        means[other] += score / (len(story) - (other in story))
    return {other: round(mean, 4) for other, mean in means.items() if mean >= _MIN_MEAN_SCORE}


def _reporting_share(batch: Batch, row: int) -> float:
    """Return how far an article reports what happened, and does not argue about it, from 0 to 1."""
    placed = " ".join(as_text(batch.documents[row].record.meta.get(name)) for name in _SECTION_FIELDS)
    title = batch.title(row)
    if _OPINION_PAGE.search(placed) or _OPINION_PAGE.match(title) or title.endswith("?"):
        return 0.1
    own_words = _QUOTATION.sub(" ", batch.document(row).content)
    reporting = len(_REPORTING.findall(own_words)) + _SPARE_REMARKS
    return reporting / (reporting + len(_ARGUING.findall(own_words)))


def _later_mentions(batch: Batch, events: Sequence[Sequence[int]], idf: Idf) -> np.ndarray:
    """Return, for each event, how many of the story's later articles link to it or recall it."""
    days, recalls = batch.days, _headline_recall(batch, idf)
    links = np.array([[id_ in references for id_ in batch.ids] for references in batch.references])
    mentions = []
    for event in map(list, events):
        first_day = np.fmin.reduce(days[event])
        is_later = ~(days <= first_day)
        is_later[event] = False
        recall, is_earlier = recalls[:, event].max(1), days < first_day
        # What was said as fully before the event is only the story's usual wording.
        usual = np.quantile(recall[is_earlier], _USUAL_QUANTILE) if is_earlier.any() else np.median(recall)
        beyond = (recall - usual).clip(min=0) / max(1 - usual, 1e-9)
        mentions.append(
            np.maximum(np.sqrt(beyond), links[:, event].any(1))[is_later].sum() / np.sqrt(1 + is_later.sum())
        )
    return np.array(mentions)


def _headline_recall(batch: Batch, idf: Idf) -> np.ndarray:
    """Return how fully one sentence of each article (a row) repeats the headline of each other (a column)."""
    titles = list(map(batch.title_keys, range(len(batch))))
    keys = np.unique(np.concatenate(titles))
    if not len(keys):
        return np.zeros((len(batch), len(batch)))
    in_titles = np.array([np.isin(keys, title) for title in titles], float)
    # What most of the story's headlines say tells no event from another.
    weights = in_titles * idf.weights_by_key(keys) / np.sqrt(in_titles.sum(0))
    weights /= weights.sum(1, keepdims=True) + _SPARE_WEIGHT
    sentences, running = batch.sentence_cells, batch.keys.values[batch.running.values]
    columns = np.searchsorted(keys, running).clip(max=len(keys) - 1)
    is_known = keys[columns] == running
    cells = sentences.rows[is_known], columns[is_known]
    having = csr_array((np.ones(is_known.sum()), cells), shape=(len(sentences.sizes), len(keys))) > 0
    recalls = np.zeros((len(batch), len(batch)))
    np.maximum.at(recalls, batch.sentences.rows, having @ weights.T)
    return recalls
