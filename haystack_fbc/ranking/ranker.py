"""The ranking core: from a query and its candidates, through the stages, to scored copies with evidence.

The components, the command and the service all rank through it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.config import Scoring, Stage
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.archive import ARCHIVE_KEY, Archive, archive_behind
from haystack_fbc.ranking.boilerplate import find_boilerplate
from haystack_fbc.ranking.citations import citing_papers
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.copies import copy_evidence, find_originals
from haystack_fbc.ranking.events import group_events, is_same_event, when
from haystack_fbc.ranking.evidence import EVIDENCE_KEY, make_evidence
from haystack_fbc.ranking.finds import Find, chosen_find
from haystack_fbc.ranking.items import ItemMaker, of_one_tower
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.naming import named_works, put_first
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.scoring import Ranking, cascade, rank_stage
from haystack_fbc.ranking.sealing import is_sealed, unsealed
from haystack_fbc.ranking.signals import Values
from haystack_fbc.ranking.surroundings import surroundings_of
from haystack_fbc.ranking.without_boilerplate import without_boilerplate
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.languages import LanguageCheck

SIGNALS_KEY = "fbc_signals"
"""Where a ranker that is not the last leaves what it worked out on the wider list."""

_Measured = tuple[Values, list[list[str]]]
"""The signals, and the ids that cite each candidate."""


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The rankers' arguments of the same names describe these."""

    top_k: int = 10
    score_threshold: float | None = None
    scale_score: bool = True
    distinct: bool = False
    exclude_cited: bool = False
    find: FindName | None = None
    one_per_event: bool = False


class _Ordered(NamedTuple):
    find: Find
    archive: Archive
    candidates: list[Record]
    given: Comparison
    values: Values
    cited_by: list[list[str]]
    ranking: Ranking


class Ranker:
    """Orders a query's candidates with one checkpoint. Threads may share one."""

    def __init__(
        self, matcher: Matcher, last: Stage, fields: MetaFields | None = None, entities: str | None = None
    ) -> None:
        """:param last: The stage to stop after."""
        checkpoint = matcher.checkpoint
        self._matcher, self.checkpoint, self._fields = matcher, checkpoint, fields or MetaFields()
        self._is_last = last == "fbc"
        self._stages = [stage for stage in checkpoint.networks if self._is_last or stage == last]
        self._language = LanguageCheck(checkpoint.config.digest.language)
        self.items = ItemMaker(checkpoint, matcher.reader, self._fields, entities)
        for stage in self._stages:
            matcher.load(stage)

    def rank(self, query: Record, documents: Sequence[Record], asked: Asked) -> list[Record]:
        """Return copies of the best documents. A query with an empty id is no stored document."""
        if not (ordered := self._ordered(query, documents, asked)):
            return []
        find, archive, candidates, given, values, cited_by, ranking = ordered
        pins = [at for id_ in archive.pinned for at, place in enumerate(ranking.places) if candidates[place].id == id_]
        scores = ranking.scores if asked.scale_score else ranking.logits
        passing = np.flatnonzero(scores >= (-np.inf if asked.score_threshold is None else asked.score_threshold))
        shown = np.array(list(dict.fromkeys([*pins, *passing[: asked.top_k].tolist()]))[: asked.top_k], int)
        ranking, scores = ranking.only(shown), scores[shown]
        evidence = self._evidence(given, ranking, places := ranking.places)
        for each in evidence[: len(pins)]:
            each["pinned"] = True
        if find.spans_events:
            for each, place, same in zip(evidence, places, is_same_event(self.checkpoint, values, places), strict=True):
                each["when"] = when(given.query, given.candidates[place], same_event=same)
        results = []
        for rank, place in enumerate(places):
            meta = {
                name: value for name, value in candidates[place].meta.items() if name not in (SIGNALS_KEY, ARCHIVE_KEY)
            }
            meta[EVIDENCE_KEY] = evidence[rank] | {"cited_by": cited_by[place]}
            if is_sealed(query) or is_sealed(candidates[place]):
                meta[EVIDENCE_KEY] |= {"entities": [], "sentences": None}
            if not self._is_last:
                pair = self._pair_key(find, given.query, given.candidates[place])
                meta[SIGNALS_KEY] = {"pair": pair, "values": _known(values, place), "cited_by": cited_by[place]}
                meta[ARCHIVE_KEY] = archive
            results.append(replace(candidates[place], score=float(scores[rank]), meta=meta))
        return results

    def scores(self, query: Record, documents: Sequence[Record], find: FindName) -> dict[str, float]:
        """Return the score of every candidate, best first. It builds no evidence, so it is quicker than ``rank``."""
        if not (ordered := self._ordered(query, documents, Asked(find=find))):
            return {}
        ids = [ordered.candidates[place].id for place in ordered.ranking.places]
        return dict(zip(ids, ordered.ranking.scores.tolist(), strict=True))

    def compared(self, query: Record, candidates: Sequence[Record]) -> tuple[Archive, Comparison]:
        """Set the documents side by side, without their boilerplate, and weigh their terms as their archive does."""
        archive = archive_behind(candidates)
        items = of_one_tower([self.items(unsealed(each)) for each in (query, *candidates)])
        idf = self.checkpoint.idf_in(archive.counts)
        if not archive.is_judged:
            found = find_boilerplate([item.profile for item in items], idf)
            archive = Archive(archive.counts, archive.boilerplate | found, archive.pinned, is_judged=True)
        first, *others = self._matcher.with_vectors(without_boilerplate(items, archive.boilerplate))
        return archive, Comparison(first, others, idf, draft=list(map(self.items, surroundings_of(query))))

    def _ordered(self, query: Record, documents: Sequence[Record], asked: Asked) -> _Ordered | None:
        find, scoring = self._chosen(asked)
        self._language.check([query.content])
        if not (candidates := self._eligible(find, query, documents)):
            return None
        archive, given = self.compared(query, candidates)
        values, cited_by = self._handed_on(find, given, candidates) or _measured(find, given)
        scorers = {stage: partial(self._logits, stage, given) for stage in self._stages if stage in scoring.stages}
        pinned = np.flatnonzero([each.id in archive.pinned for each in candidates])
        wanted = self._wanted(scoring, given, values, asked)
        ranking = cascade(scoring, values, np.append(wanted, np.setdiff1d(pinned, wanted)), scorers, asked.top_k)
        if find.follows_references:
            ranking = put_first(ranking, named_works(given.query, given.candidates, candidates, ranking.places))
        if asked.one_per_event:
            # The networks may have found more reports of the query's event than the signals did.
            ranking = ranking.only(
                ~is_same_event(self.checkpoint, values, ranking.places) | np.isin(ranking.places, pinned)
            )
        return _Ordered(find, archive, candidates, given, values, cited_by, ranking)

    def _chosen(self, asked: Asked) -> tuple[Find, Scoring]:
        """Return what the query looks for, and its scoring. Raise if the checkpoint cannot answer it."""
        find, scoring = chosen_find(self.checkpoint.config, asked.find)
        if asked.one_per_event and not find.spans_events:
            raise InputError(f"One result for each event goes with same-story, and this query finds {find.name}.")
        return find, scoring

    def _eligible(self, find: Find, query: Record, documents: Sequence[Record]) -> list[Record]:
        """Drop repeats, the query itself, and papers dated after it."""
        own = self._fields.period(query.meta) if find.looks_back else None
        by_id: dict[str, Record] = {}
        pinned = archive_behind(documents).pinned
        for document in documents:
            is_later = own and (period := self._fields.period(document.meta)) and period[0] >= own[1]
            if (not is_later or document.id in pinned) and document.id != query.id:
                by_id.setdefault(document.id, document)
        return list(by_id.values())

    def _handed_on(self, find: Find, given: Comparison, candidates: Sequence[Record]) -> _Measured | None:
        """Return what an earlier ranker worked out, if it did so for this very query and checkpoint."""
        notes = []
        for candidate, item in zip(candidates, given.candidates, strict=True):
            note = candidate.meta.get(SIGNALS_KEY)
            if not isinstance(note, dict) or note.get("pair") != self._pair_key(find, given.query, item):
                return None
            notes.append(note)
        logits = {"light", "light_story"}.intersection(name for note in notes for name in note["values"])
        names = [*find.signal_names, *sorted(logits)]
        values = {name: np.array([note["values"].get(name, np.nan) for note in notes]) for name in names}
        return values, [note["cited_by"] for note in notes]

    def _wanted(self, scoring: Scoring, given: Comparison, values: Values, asked: Asked) -> np.ndarray:
        """Return the places to rank. What is left out has counted in the signals, so the others keep their scores."""
        cited = given.query.references if asked.exclude_cited else frozenset()
        places = np.flatnonzero([item.id not in cited for item in given.candidates])
        if asked.distinct or asked.one_per_event:
            places = rank_stage(scoring, "signals", values, places).places
            profiles = [given.candidates[place].profile for place in places.tolist()]
            originals = find_originals(profiles, given.words[1:, 1:][np.ix_(places, places)])
            places = places[np.flatnonzero([original is None for original in originals])]
        if asked.one_per_event:
            places = places[~is_same_event(self.checkpoint, values, places)]
            most = max(asked.top_k, scoring.reading.light.depth)
            events = group_events(self.checkpoint, [given.candidates[place] for place in places], given.idf, most)
            places = places[[event[0] for event in events]]
        return places

    def _logits(self, stage: Stage, given: Comparison, places: np.ndarray) -> Values:
        logits = self._matcher.logits(stage, given.query.profile, [given.candidates[at].profile for at in places])
        return dict(zip(self.checkpoint.config.logit_names(stage), logits.T, strict=True))

    def _evidence(self, given: Comparison, ranking: Ranking, places: np.ndarray) -> list[dict[str, Any]]:
        shown, rows = [given.candidates[place] for place in places], np.append(0, places + 1)
        copies = copy_evidence(given.query, shown, given.words[np.ix_(rows, rows)])
        return [
            make_evidence(given.query, item, _known(ranking.contributions, rank), given.idf) | copies[rank]
            for rank, item in enumerate(shown)
        ]

    def _pair_key(self, find: Find, *pair: Item) -> str:
        sides = (f"{item.profile.source} {item.day} {item.year}" for item in pair)
        return " ".join([self.checkpoint.identity, find.name, *sides])


def _measured(find: Find, given: Comparison) -> _Measured:
    return find.measure(given), citing_papers(given) if find.follows_references else [[] for _ in given.candidates]


def _known(values: Values, place: int) -> dict[str, float]:
    found = {name: float(column[place]) for name, column in values.items()}
    return {name: value for name, value in found.items() if not math.isnan(value)}
