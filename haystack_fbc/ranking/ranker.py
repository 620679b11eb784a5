"""The ranking core: from a query and its candidates, through the stages, to scored copies with evidence.

The components, the command and the service all rank through it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from haystack_fbc.models.config import Stage
from haystack_fbc.ranking.citations import citing_papers
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.copies import copy_evidence, find_originals
from haystack_fbc.ranking.evidence import EVIDENCE_KEY, make_evidence
from haystack_fbc.ranking.finds import FINDS
from haystack_fbc.ranking.items import ItemMaker
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.scoring import Ranking, cascade, rank_stage
from haystack_fbc.ranking.signals import Values
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.languages import LanguageCheck

SIGNALS_KEY = "fbc_signals"
"""Where a ranker that is not the last leaves what it worked out on the wider list."""


@dataclass(frozen=True, kw_only=True)
class Asked:
    """The rankers' arguments of the same names describe these."""

    top_k: int = 10
    score_threshold: float | None = None
    scale_score: bool = True
    distinct: bool = False
    exclude_cited: bool = False


class Ranker:
    """Orders a query's candidates with one checkpoint. Threads may share one."""

    def __init__(
        self, matcher: Matcher, last: Stage, fields: MetaFields | None = None, entities: str | None = None
    ) -> None:
        """:param last: The stage to stop after."""
        checkpoint = matcher.checkpoint
        self._matcher, self._checkpoint, self._fields = matcher, checkpoint, fields or MetaFields()
        self._is_last = last == "fbc"
        self._stages = [stage for stage in checkpoint.networks if self._is_last or stage == last]
        self._find = FINDS[checkpoint.config.relation]
        self._language = LanguageCheck(checkpoint.config.digest.language)
        self.items = ItemMaker(checkpoint, matcher.reader, self._fields, entities)
        for stage in self._stages:
            matcher.load(stage)

    def rank(self, query: Record, documents: Sequence[Record], asked: Asked) -> list[Record]:
        """Return copies of the best documents. A query with an empty id is no stored document."""
        self._language.check([query.content])
        if not (candidates := self._eligible(query, documents)):
            return []
        given = Comparison(self.items(query), list(map(self.items, candidates)), self._checkpoint.idf)
        values, cited_by = self._handed_on(given, candidates) or self._measured(given)
        scorers = {stage: partial(self._logits, stage, given) for stage in self._stages}
        ranking = cascade(self._checkpoint.config, values, self._wanted(given, values, asked), scorers, asked.top_k)

        scores = (ranking.scores if asked.scale_score else ranking.logits)[: asked.top_k]
        scores = scores if asked.score_threshold is None else scores[scores >= asked.score_threshold]
        places = ranking.places[: len(scores)]
        evidence = self._evidence(given, ranking, places)
        results = []
        for rank, place in enumerate(places):
            meta = {name: value for name, value in candidates[place].meta.items() if name != SIGNALS_KEY}
            meta[EVIDENCE_KEY] = evidence[rank] | {"cited_by": cited_by[place]}
            if not self._is_last:
                pair = self._pair_key(given.query, given.candidates[place])
                meta[SIGNALS_KEY] = {"pair": pair, "values": _known(values, place), "cited_by": cited_by[place]}
            results.append(replace(candidates[place], score=float(scores[rank]), meta=meta))
        return results

    def _eligible(self, query: Record, documents: Sequence[Record]) -> list[Record]:
        """Drop repeats, the query itself, and papers dated after it."""
        own = self._fields.period(query.meta) if self._find.looks_back else None
        by_id: dict[str, Record] = {}
        for document in documents:
            is_later = own and (period := self._fields.period(document.meta)) and period[0] >= own[1]
            if not is_later and document.id != query.id:
                by_id.setdefault(document.id, document)
        return list(by_id.values())

    def _measured(self, given: Comparison) -> tuple[Values, list[list[str]]]:
        cited_by = citing_papers(given) if self._find.follows_references else [[] for _ in given.candidates]
        return self._find.measure(given), cited_by

    def _handed_on(self, given: Comparison, candidates: Sequence[Record]) -> tuple[Values, list[list[str]]] | None:
        """Return what an earlier ranker worked out, if it did so for this very query and checkpoint."""
        notes = []
        for candidate, item in zip(candidates, given.candidates, strict=True):
            note = candidate.meta.get(SIGNALS_KEY)
            if not isinstance(note, dict) or note.get("pair") != self._pair_key(given.query, item):
                return None
            notes.append(note)
        names = [*self._find.signal_names, *{"light"}.intersection(name for note in notes for name in note["values"])]
        values = {name: np.array([note["values"].get(name, np.nan) for note in notes]) for name in names}
        return values, [note["cited_by"] for note in notes]

    def _wanted(self, given: Comparison, values: Values, asked: Asked) -> np.ndarray:
        """Return the places to rank. What is left out has counted in the signals, so the others keep their scores."""
        cited = given.query.references if asked.exclude_cited else frozenset()
        places = np.flatnonzero([item.id not in cited for item in given.candidates])
        if not asked.distinct:
            return places
        places = rank_stage(self._checkpoint.config, "signals", values, places).places
        profiles = [given.candidates[place].profile for place in places.tolist()]
        originals = find_originals(profiles, given.words[1:, 1:][np.ix_(places, places)])
        return places[np.flatnonzero([original is None for original in originals])]

    def _logits(self, stage: Stage, given: Comparison, places: np.ndarray) -> np.ndarray:
        return self._matcher.logits(stage, given.query.profile, [given.candidates[place].profile for place in places])

    def _evidence(self, given: Comparison, ranking: Ranking, places: np.ndarray) -> list[dict[str, Any]]:
        shown, rows = [given.candidates[place] for place in places], np.append(0, places + 1)
        copies = copy_evidence(given.query, shown, given.words[np.ix_(rows, rows)])
        return [
            make_evidence(given.query, item, _known(ranking.contributions, rank), given.idf) | copies[rank]
            for rank, item in enumerate(shown)
        ]

    def _pair_key(self, *pair: Item) -> str:
        sides = (f"{item.profile.source} {item.day} {item.year}" for item in pair)
        return " ".join([self._checkpoint.identity, *sides])


def _known(values: Values, place: int) -> dict[str, float]:
    found = {name: float(column[place]) for name, column in values.items()}
    return {name: value for name, value in found.items() if not math.isnan(value)}
