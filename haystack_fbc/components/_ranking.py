"""The work of both rankers: from Haystack documents, through the stages, to scored copies with evidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from haystack import Document

from haystack_fbc.backends.matching import Matcher
from haystack_fbc.components._common import as_document, own_digest
from haystack_fbc.components._language import LanguageCheck
from haystack_fbc.components._recent import Recent
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.citations import citing_papers
from haystack_fbc.models.config import Stage
from haystack_fbc.models.copies import copy_evidence, find_originals
from haystack_fbc.models.evidence import EVIDENCE_KEY, make_evidence
from haystack_fbc.models.profile import Item, Profile
from haystack_fbc.models.scoring import cascade, rank_stage
from haystack_fbc.models.signals import SIGNALS, Values, compute_signals
from haystack_fbc.models.vector_marks import tower_of
from haystack_fbc.text.digest import Digest, make_digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import MetaFields

SIGNALS_KEY = "fbc_signals"
"""Where a ranker that is not the last leaves what it worked out on the wider list."""

_CACHED_PROFILES = 1_024
_PROFILES_IN_BULK, _LOGITS_IN_BULK = 4_096, 100_000
# The rankers of one pipeline meet the same documents, so they share what they have read.
_PROFILES: WeakValueDictionary[Checkpoint, Recent[tuple[str, str], Profile]] = WeakValueDictionary()


class Ranker:
    def __init__(self, matcher: Matcher, last: Stage, fields: MetaFields, entities: str | None) -> None:
        self._matcher = matcher
        self._checkpoint = matcher.checkpoint
        self._is_last = last == "fbc"
        self._stages = [stage for stage in matcher.checkpoint.networks if self._is_last or stage == last]
        self._relation = matcher.checkpoint.config.relation
        self._language = LanguageCheck(matcher.checkpoint.config.digest.language)
        self._fields = fields
        self.settings = matcher.checkpoint.config.digest.model_copy(update={"entities": entities})
        self._profiles = _PROFILES.setdefault(matcher.checkpoint, Recent(_CACHED_PROFILES))
        self._fbc_logits: Recent[tuple[str, ...], float] = Recent(0)
        for stage in self._stages:
            matcher.load(stage)

    def keep_more(self) -> None:
        """For a run over a whole index, in which each document, and each close pair, comes up again."""
        self._profiles.size, self._fbc_logits.size = _PROFILES_IN_BULK, _LOGITS_IN_BULK

    def rank(
        self,
        query: Document | str,
        documents: Sequence[Document],
        *,
        top_k: int,
        score_threshold: float | None,
        scale_score: bool,
        distinct: bool,
        exclude_cited: bool,
    ) -> list[Document]:
        query_document, config = as_document(query), self._checkpoint.config
        self._language.check([query_document])
        if not (candidates := self._eligible(query_document, documents, has_id=not isinstance(query, str))):
            return []
        query_item, *items = map(self._item, [query_document, *candidates])
        keys = [self._pair_key(query_item, item) for item in items]
        values, cited_by = self._handed_on(candidates, keys) or self._work_out(query_item, items)
        # What is left out still counts in the list's signals, so that the others keep their scores.
        places = np.flatnonzero([not (exclude_cited and item.id in query_item.references) for item in items])
        if distinct:
            places = rank_stage(config, "signals", values, places).places
            places = places[[original is None for original in find_originals([items[at].profile for at in places])]]
        scorers = {stage: partial(self._logits, stage, query_item, items) for stage in self._stages}
        ranking = cascade(config, values, places, scorers, top_k)
        shown = [items[place] for place in ranking.places[:top_k]]
        copies = copy_evidence(query_item, shown)
        results = []
        for rank, score in enumerate((ranking.scores if scale_score else ranking.logits)[:top_k].tolist()):
            if score_threshold is not None and score < score_threshold:
                break
            place = ranking.places[rank]
            contributions = {name: round(part, 4) for name, part in _known(ranking.contributions, rank).items()}
            meta = {name: value for name, value in candidates[place].meta.items() if name != SIGNALS_KEY}
            evidence = make_evidence(query_item, items[place], contributions, self._checkpoint.idf)
            meta[EVIDENCE_KEY] = evidence | copies[rank] | {"cited_by": cited_by[place]}
            if not self._is_last:
                meta[SIGNALS_KEY] = {"pair": keys[place], "values": _known(values, place), "cited_by": cited_by[place]}
            results.append(replace(candidates[place], score=score, meta=meta))
        return results

    def _eligible(self, query: Document, documents: Sequence[Document], *, has_id: bool) -> list[Document]:
        """A string has no id of its own, so nothing is "the query itself"."""
        own = self._fields.period(query.meta) if self._relation == "citation" else None
        by_id: dict[str, Document] = {}
        for document in map(as_document, documents):
            is_later = own and (period := self._fields.period(document.meta)) and period[0] >= own[1]
            if not is_later and not (has_id and document.id == query.id):
                by_id.setdefault(document.id, document)
        return list(by_id.values())

    def _work_out(self, query: Item, items: Sequence[Item]) -> tuple[Values, list[list[str]]]:
        values = compute_signals(query, items, self._relation)
        if self._relation != "citation":
            return values, [[] for _ in items]
        return values, citing_papers(query, items, values["words"])

    def _handed_on(self, candidates: Sequence[Document], keys: Sequence[str]) -> tuple[Values, list[list[str]]] | None:
        """Return what an earlier ranker worked out, if it did so for this very query and checkpoint."""
        notes = [
            note
            for candidate, key in zip(candidates, keys, strict=True)
            if isinstance(note := candidate.meta.get(SIGNALS_KEY), dict) and note.get("pair") == key
        ]
        if len(notes) < len(candidates):
            return None
        names = (*SIGNALS[self._relation], "light")
        values = {name: np.array([note["values"].get(name, np.nan) for note in notes]) for name in names}
        return values, [note["cited_by"] for note in notes]

    def _logits(self, stage: Stage, query: Item, items: Sequence[Item], places: np.ndarray) -> np.ndarray:
        profiles = [items[place].profile for place in places]
        if stage != "fbc" or not self._fbc_logits.size:
            return self._matcher.logits(stage, query.profile, profiles)
        pairs = ([each.digest.source + each.digest.settings for each in (query.profile, other)] for other in profiles)
        keys = [tuple(sorted(pair) if self._checkpoint.config.symmetric else pair) for pair in pairs]
        logits = np.array([self._fbc_logits.get(key) for key in keys], float)
        new = np.flatnonzero(np.isnan(logits))
        logits[new] = self._matcher.logits(stage, query.profile, [profiles[at] for at in new])
        for at in new:
            self._fbc_logits.put(keys[at], logits[at])
        return logits

    def _pair_key(self, *pair: Item) -> str:
        sides = (f"{item.profile.digest.source} {item.day} {item.year}" for item in pair)
        return " ".join([self._checkpoint.identity, *sides])

    def _item(self, document: Document) -> Item:
        plain = self._fields.plain(document.content, document.meta)
        digest = own_digest(document, plain)
        vector = None
        if tower_of(digest, document.embedding) == self._checkpoint.tower.identity:
            vector = np.array(document.embedding)
        usable = digest if digest and self.settings.accepts(digest["settings"]) else {}
        period = self._fields.period(document.meta) if self._relation == "citation" else None
        return Item(
            id=document.id,
            profile=self._profile(plain, usable),
            day=self._fields.day(document.meta),
            year=period[0].year if period else None,
            references=self._fields.cited(document.meta),
            vector=vector,
        )

    def _profile(self, plain: PlainDocument, digest: dict[str, Any]) -> Profile:
        key = plain.fingerprint, digest.get("settings", self.settings.fingerprint)
        if (profile := self._profiles.get(key)) is None:
            made = Digest.from_meta(digest) if digest else make_digest(plain, self.settings)
            profile = self._matcher.reader.profile(plain, made)
            self._profiles.put(key, profile)
        return profile


def _known(values: Values, place: int) -> dict[str, float]:
    return {name: float(column[place]) for name, column in values.items() if not np.isnan(column[place])}
