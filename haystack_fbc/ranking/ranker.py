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
from haystack_fbc.models.config import Stage
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.boilerplate import find_boilerplate
from haystack_fbc.ranking.boxes import fit_for_a_box
from haystack_fbc.ranking.citations import citing_papers
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.copies import copy_evidence, find_originals
from haystack_fbc.ranking.events import below_other_events, group_events, is_same_event, when
from haystack_fbc.ranking.evidence import EVIDENCE_KEY, Explainer
from haystack_fbc.ranking.finds import ALWAYS_MEASURED, SAME_EVENT, Find, chosen_find
from haystack_fbc.ranking.items import ItemMaker
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.naming import named_works, put_first
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.scoring import Ranking, Scoring, cascade, rank_stage
from haystack_fbc.ranking.sealing import is_sealed, unsealed
from haystack_fbc.ranking.shortlist import HANDED_ON, SIGNALS_KEY, Shortlist
from haystack_fbc.ranking.signals import Values
from haystack_fbc.ranking.surroundings import surroundings_of
from haystack_fbc.ranking.vectors import ListVectors
from haystack_fbc.ranking.without_boilerplate import without_boilerplate
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.languages import LanguageCheck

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
    as_box: bool = False
    """Leave out copies and translations, of the query and of one another, and whatever is in another language."""
    explained: int | None = None
    """Only so many of the best get their shared entities and sentences, which take time to find."""


class _Ordered(NamedTuple):
    find: Find
    shortlist: Shortlist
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
        self._vectors = ListVectors(matcher)
        for stage in self._stages:
            matcher.load(stage)

    def rank(self, query: Record, shortlist: Shortlist, asked: Asked) -> list[Record]:
        """Return copies of the best documents. A query with an empty id is no stored document."""
        if not (ordered := self._ordered(query, shortlist, asked)):
            return []
        find, shortlist, given, values, cited_by, ranking = ordered
        candidates = shortlist.documents
        pins = [
            at for id_ in shortlist.pinned for at, place in enumerate(ranking.places) if candidates[place].id == id_
        ]
        scores = ranking.scores if asked.scale_score else ranking.logits
        passing = np.flatnonzero(scores >= (-np.inf if asked.score_threshold is None else asked.score_threshold))
        unpinned = passing[~np.isin(passing, pins)]
        shown = np.array([*pins, *unpinned], int)[: asked.top_k]
        ranking, scores = ranking.only(shown), scores[shown]
        evidence = self._evidence(ordered._replace(ranking=ranking), asked.explained)
        for each in evidence[: len(pins)]:
            each["pinned"] = True
        results = []
        for rank, place in enumerate(ranking.places):
            meta = {name: value for name, value in candidates[place].meta.items() if name not in HANDED_ON}
            meta[EVIDENCE_KEY] = evidence[rank] | {"cited_by": cited_by[place]}
            if is_sealed(query) or is_sealed(candidates[place]):
                meta[EVIDENCE_KEY] |= {"entities": [], "sentences": None}
            if not self._is_last:
                pair = self._pair_key(find, given.query, given.candidates[place])
                meta[SIGNALS_KEY] = {"pair": pair, "values": _known(values, place), "cited_by": cited_by[place]}
            results.append(replace(candidates[place], score=float(scores[rank]), meta=meta))
        return results if self._is_last else replace(shortlist, documents=results).carried()

    def scores(self, query: Record, shortlist: Shortlist, find: FindName) -> dict[str, float]:
        """Return the score of every candidate, best first. It builds no evidence, so it is quicker than ``rank``."""
        if not (ordered := self._ordered(query, shortlist, Asked(find=find))):
            return {}
        ids = [ordered.shortlist.documents[place].id for place in ordered.ranking.places]
        return dict(zip(ids, ordered.ranking.scores.tolist(), strict=True))

    def compared(
        self, query: Record, shortlist: Shortlist, find: FindName | None = None
    ) -> tuple[Shortlist, Comparison]:
        """Set the documents side by side, without their boilerplate, and weigh their terms as their archive does."""
        items = [self.items(unsealed(each)) for each in (query, *shortlist.documents)]
        idf = self.checkpoint.idf_in(shortlist.counts)
        if not shortlist.is_judged:
            found = find_boilerplate([item.profile for item in items], idf)
            shortlist = replace(shortlist, boilerplate=shortlist.boilerplate | found, is_judged=True)
        usual = chosen_find(self.checkpoint.config, find)[1].usual_meaning
        first, *others = self._vectors.comparable(without_boilerplate(items, shortlist.boilerplate), usual)
        around, embed = surroundings_of(query), self._vectors.embedder_for(first)
        draft = [self._beside(first, each) for each in around.parts]
        paragraph = self._beside(first, around.paragraph) if around.paragraph else None
        return shortlist, Comparison(first, others, idf, draft=draft, paragraph=paragraph, embed=embed)

    def _beside(self, query: Item, part: Record) -> Item:
        item = self.items(part)
        return item if item.tower == query.tower else replace(item, vector=None)

    def _ordered(self, query: Record, shortlist: Shortlist, asked: Asked) -> _Ordered | None:
        find, scoring = self._chosen(asked)
        self._language.check([query.content])
        if not (candidates := self._eligible(find, query, shortlist)):
            return None
        shortlist, given = self.compared(query, replace(shortlist, documents=candidates), find.name)
        if asked.as_box:
            # These go before the signals are measured, since a copy of the query would make the rest look weak.
            fit = fit_for_a_box(query, candidates, given)
            if not (candidates := [each for each in candidates if each.id in fit or each.id in shortlist.pinned]):
                return None
            shortlist, given = self.compared(query, replace(shortlist, documents=candidates), find.name)
        values, cited_by = self._handed_on(find, given, candidates) or _measured(find, scoring, given)
        networks = {stage: partial(self._logits, stage, find, given) for stage in self._stages}
        pinned = np.flatnonzero([each.id in shortlist.pinned for each in candidates])
        wanted = self._wanted(scoring, given, values, asked)
        ranking = cascade(scoring, values, np.append(wanted, np.setdiff1d(pinned, wanted)), networks, asked.top_k)
        if find.relation == "citation":
            ranking = put_first(ranking, named_works(given.query, given.candidates, candidates, ranking.places))
        if find is SAME_EVENT and find.name in self.checkpoint.config.scorers:
            ranking = below_other_events(ranking, given)
        if asked.one_per_event:
            # The networks may have found more reports of the query's event than the signals did.
            is_other = ~is_same_event(self.checkpoint, given, values, ranking.places)
            ranking = ranking.only(is_other | np.isin(ranking.places, pinned))
        return _Ordered(find, shortlist, given, values, cited_by, ranking)

    def _chosen(self, asked: Asked) -> tuple[Find, Scoring]:
        """Return what the query looks for, and its scoring. Raise if the checkpoint cannot answer it."""
        find, scoring = chosen_find(self.checkpoint.config, asked.find)
        if asked.one_per_event and not find.spans_events:
            raise InputError(
                f"One result for each event goes with same-subject or same-story, and this query finds {find.name}."
            )
        return find, scoring

    def _eligible(self, find: Find, query: Record, shortlist: Shortlist) -> list[Record]:
        """Drop repeats, the query itself, and papers dated after it."""
        own = self._fields.period(query.meta) if find.looks_back else None
        by_id: dict[str, Record] = {}
        for document in shortlist.documents:
            is_later = own and (period := self._fields.period(document.meta)) and period[0] >= own[1]
            if (not is_later or document.id in shortlist.pinned) and document.id != query.id:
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
        names = dict.fromkeys([*ALWAYS_MEASURED, *(name for note in notes for name in note["values"])])
        values = {name: np.array([note["values"].get(name, np.nan) for note in notes]) for name in names}
        return values, [note["cited_by"] for note in notes]

    def _wanted(self, scoring: Scoring, given: Comparison, values: Values, asked: Asked) -> np.ndarray:
        """Return the places to rank. What is left out has counted in the signals, so the others keep their scores."""
        cited = given.query.references if asked.exclude_cited else frozenset()
        places = np.flatnonzero([item.id not in cited for item in given.candidates])
        if asked.distinct or asked.one_per_event or asked.as_box:
            places = rank_stage(scoring, "signals", values, places).places
            profiles = [given.candidates[place].profile for place in places.tolist()]
            originals = find_originals(profiles, given.words[1:, 1:][np.ix_(places, places)])
            places = places[np.flatnonzero([original is None for original in originals])]
        if asked.one_per_event:
            places = places[~is_same_event(self.checkpoint, given, values, places)]
            most = max(asked.top_k, scoring.reading.light.depth)
            events = group_events(self.checkpoint, [given.candidates[place] for place in places], given.idf, most)
            places = places[[event[0] for event in events]]
        return places

    def _logits(self, stage: Stage, find: Find, given: Comparison, places: np.ndarray) -> Values:
        query, candidates = given.query.profile, [given.candidates[at].profile for at in places]
        if self.checkpoint.config.reads_excerpts and (chosen := find.chosen_sentences(given)) is not None:
            excerpts = map(query.excerpt, chosen[places].tolist())
            logits = self._matcher.pair_logits(stage, list(zip(excerpts, candidates, strict=True)))
        else:
            logits = self._matcher.logits(stage, query, candidates)
        return dict(zip(self.checkpoint.config.logit_names(stage), logits.T, strict=True))

    def _evidence(self, ordered: _Ordered, explained: int | None) -> list[dict[str, Any]]:
        find, _, given, values, _, ranking = ordered
        places, own, explainer = ranking.places, given.query.profile, Explainer(given.query, given.idf)
        shown, rows = [given.candidates[place] for place in places], np.append(0, places + 1)
        evidence = copy_evidence(given.query, shown, given.words[np.ix_(rows, rows)])
        for rank, item in enumerate(shown):
            evidence[rank] = explainer.figures(item, _known(ranking.contributions, rank)) | evidence[rank]
        for each, item, place in list(zip(evidence, shown, places, strict=True))[:explained]:
            chosen = own.sentence(int(given.sentence_fits[:, place].argmax())) if find.by_sentence else None
            each |= explainer.words(item.profile, chosen)
        if find.spans_events:
            same = is_same_event(self.checkpoint, given, values, places)
            for each, item, is_same in zip(evidence, shown, same, strict=True):
                each["when"] = when(given.query, item, same_event=is_same)
        return evidence

    def _pair_key(self, find: Find, *pair: Item) -> str:
        sides = (f"{item.profile.source} {item.day} {item.year}" for item in pair)
        return " ".join([self.checkpoint.identity, find.name, *sides])


def _measured(find: Find, scoring: Scoring, given: Comparison) -> _Measured:
    values = scoring.completed(find.measure(given, scoring.signal_names(in_list=given.is_list)))
    return values, citing_papers(given) if find.relation == "citation" else [[] for _ in given.candidates]


def _known(values: Values, place: int) -> dict[str, float]:
    found = {name: float(column[place]) for name, column in values.items()}
    return {name: value for name, value in found.items() if not math.isnan(value)}
