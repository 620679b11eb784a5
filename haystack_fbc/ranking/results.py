"""Turning an ordered list into what a ranker returns: scored copies of the documents, with their evidence."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.ranking.asking import Asked, Listed
from haystack_fbc.ranking.copies import copy_evidence
from haystack_fbc.ranking.events import is_same_event, when
from haystack_fbc.ranking.evidence import EVIDENCE_KEY, Explainer
from haystack_fbc.ranking.finds import Find
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.scoring import Ranking
from haystack_fbc.ranking.sealing import is_sealed
from haystack_fbc.ranking.shortlist import HANDED_ON, SIGNALS_KEY
from haystack_fbc.ranking.signals import Values
from haystack_fbc.record import Record


def results_of(
    listed: Listed, ranking: Ranking, asked: Asked, checkpoint: Checkpoint, *, is_last: bool
) -> list[Record]:
    """:param is_last: Otherwise another ranker follows, and the signals are handed on to it."""
    query, find, shortlist, given, values, cited_by, _ = listed
    candidates = shortlist.documents
    pins = [at for id_ in shortlist.pinned for at, place in enumerate(ranking.places) if candidates[place].id == id_]
    scores = ranking.scores if asked.scale_score else ranking.logits
    passing = np.flatnonzero(scores >= (-np.inf if asked.score_threshold is None else asked.score_threshold))
    unpinned = passing[~np.isin(passing, pins)]
    shown = np.array([*pins, *unpinned], int)[: asked.top_k]
    ranking, scores = ranking.only(shown), scores[shown]
    evidence = _evidence(listed, ranking, checkpoint, asked.explained)
    for each in evidence[: len(pins)]:
        each["pinned"] = True
    results = []
    for rank, place in enumerate(ranking.places):
        meta = {name: value for name, value in candidates[place].meta.items() if name not in HANDED_ON}
        meta[EVIDENCE_KEY] = evidence[rank] | {"cited_by": cited_by[place]}
        if is_sealed(query) or is_sealed(candidates[place]):
            meta[EVIDENCE_KEY] |= {"entities": [], "sentences": None}
        if not is_last:
            pair = pair_key(checkpoint, find, given.query, given.candidates[place])
            meta[SIGNALS_KEY] = {"pair": pair, "values": _known(values, place), "cited_by": cited_by[place]}
        results.append(replace(candidates[place], score=float(scores[rank]), meta=meta))
    return results if is_last else replace(shortlist, documents=results).carried()


def scores_by_id(listed: Listed, ranking: Ranking) -> dict[str, float]:
    ids = [listed.shortlist.documents[place].id for place in ranking.places]
    return dict(zip(ids, ranking.scores.tolist(), strict=True))


def pair_key(checkpoint: Checkpoint, find: Find, *pair: Item) -> str:
    sides = (f"{item.profile.source} {item.day} {item.year}" for item in pair)
    return " ".join([checkpoint.identity, find.name, *sides])


def _evidence(listed: Listed, ranking: Ranking, checkpoint: Checkpoint, explained: int | None) -> list[dict[str, Any]]:
    _, find, _, given, values, _, _ = listed
    places, own, explainer = ranking.places, given.query.profile, Explainer(given.query, given.idf)
    shown, rows = [given.candidates[place] for place in places], np.append(0, places + 1)
    evidence = copy_evidence(given.query, shown, given.words[np.ix_(rows, rows)])
    for rank, item in enumerate(shown):
        evidence[rank] = explainer.figures(item, _known(ranking.contributions, rank)) | evidence[rank]
    for each, item, place in list(zip(evidence, shown, places, strict=True))[:explained]:
        chosen = own.sentence(int(given.sentence_fits[:, place].argmax())) if find.by_sentence else None
        each |= explainer.words(item.profile, chosen)
    if find.spans_events:
        same = is_same_event(checkpoint, given, values, places)
        for each, item, is_same in zip(evidence, shown, same, strict=True):
            each["when"] = when(given.query, item, same_event=is_same)
    return evidence


def _known(values: Values, place: int) -> dict[str, float]:
    found = {name: float(column[place]) for name, column in values.items()}
    return {name: value for name, value in found.items() if not math.isnan(value)}
