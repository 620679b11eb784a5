"""The work of both rankers: from Haystack documents, through the stages, to scored copies with evidence."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from haystack import Document

from haystack_fbc.backends.matching import Matcher
from haystack_fbc.components._common import as_document, own_digest
from haystack_fbc.hashing import fingerprint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.evidence import EVIDENCE_KEY, make_evidence
from haystack_fbc.models.profile import Item, Profile
from haystack_fbc.models.scoring import cascade
from haystack_fbc.models.signals import SIGNALS, Values, compute_signals
from haystack_fbc.models.vector_marks import tower_of
from haystack_fbc.text.digest import Digest, make_digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import MetaFields

SIGNALS_KEY = "fbc_signals"
"""Where a ranker that is not the last leaves what it worked out on the wider list."""

_CACHED_PROFILES = 1_024


class Ranker:
    def __init__(self, matcher: Matcher, last: Stage, fields: MetaFields, entities: str | None) -> None:
        self._matcher = matcher
        self._checkpoint = matcher.checkpoint
        self._is_last = last == "fbc"
        self._stages = [stage for stage in matcher.checkpoint.networks if self._is_last or stage == last]
        self._fields = fields
        self._settings = matcher.checkpoint.config.digest.model_copy(update={"entities": entities})
        self._profiles: OrderedDict[tuple[str, str | None], Profile] = OrderedDict()
        self._lock = threading.Lock()
        for stage in self._stages:
            matcher.load(stage)

    def rank(
        self,
        query: Document | str,
        documents: Sequence[Document],
        *,
        top_k: int,
        score_threshold: float | None,
        scale_score: bool,
    ) -> list[Document]:
        query_document = as_document(query)
        distinct: dict[str, Document] = {}
        for document in map(as_document, documents):
            # A string has no id of its own, so nothing is "the query itself".
            if isinstance(query, str) or document.id != query_document.id:
                distinct.setdefault(document.id, document)
        if not (candidates := list(distinct.values())):
            return []
        query_item, *items = map(self._item, [query_document, *candidates])
        keys = [self._pair_key(query_item, item) for item in items]
        values = _handed_on(candidates, keys) or compute_signals(query_item, items)
        scorers = {stage: partial(self._logits, stage, query_item, items) for stage in self._stages}
        ranking = cascade(self._checkpoint.config, values, scorers, top_k)
        results = []
        for rank, score in enumerate((ranking.scores if scale_score else ranking.logits)[:top_k].tolist()):
            if score_threshold is not None and score < score_threshold:
                break
            place = ranking.places[rank]
            contributions = {name: round(part, 4) for name, part in _known(ranking.contributions, rank).items()}
            meta = {name: value for name, value in candidates[place].meta.items() if name != SIGNALS_KEY}
            meta[EVIDENCE_KEY] = make_evidence(query_item, items[place], contributions, self._checkpoint.idf)
            if not self._is_last:
                meta[SIGNALS_KEY] = {"pair": keys[place], "values": _known(values, place)}
            results.append(replace(candidates[place], score=score, meta=meta))
        return results

    def _logits(self, stage: Stage, query: Item, items: Sequence[Item], places: np.ndarray) -> np.ndarray:
        return self._matcher.logits(stage, query.profile, [items[place].profile for place in places])

    def _pair_key(self, *pair: Item) -> str:
        return fingerprint(self._checkpoint.identity, [(item.profile.digest.source, item.day) for item in pair])

    def _item(self, document: Document) -> Item:
        plain = self._fields.plain(document.content, document.meta)
        digest = own_digest(document, plain)
        vector = None
        if tower_of(digest, document.embedding) == self._checkpoint.tower.identity:
            vector = np.array(document.embedding)
        usable = digest if digest and self._settings.accepts(digest["settings"]) else {}
        return Item(self._profile(plain, usable), self._fields.day(document.meta), vector)

    def _profile(self, plain: PlainDocument, digest: dict[str, Any]) -> Profile:
        key = plain.fingerprint, digest.get("settings")
        with self._lock:
            profile = self._profiles.get(key)
        if profile is None:
            made = Digest.from_meta(digest) if digest else make_digest(plain, self._settings)
            profile = self._matcher.reader.profile(plain, made)
        with self._lock:
            self._profiles[key] = profile
            self._profiles.move_to_end(key)
            if len(self._profiles) > _CACHED_PROFILES:
                self._profiles.popitem(last=False)
        return profile


def _known(values: Values, place: int) -> dict[str, float]:
    return {name: float(column[place]) for name, column in values.items() if not np.isnan(column[place])}


def _handed_on(candidates: Sequence[Document], keys: Sequence[str]) -> Values | None:
    """Return what an earlier ranker worked out, if it did so for this very query and checkpoint."""
    notes = [candidate.meta.get(SIGNALS_KEY) for candidate in candidates]
    usable = [
        note["values"]
        for note, key in zip(notes, keys, strict=True)
        if isinstance(note, dict) and note.get("pair") == key
    ]
    if len(usable) < len(candidates):
        return None
    return {name: np.array([values.get(name, np.nan) for values in usable]) for name in (*SIGNALS, "light")}
