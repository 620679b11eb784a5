"""nDCG@10 after each stage, on a mined collection."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from haystack_fbc.backends.matching import Matcher
from haystack_fbc.backends.runner import Runtime
from haystack_fbc.errors import InputError
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.scoring import Scorer, cascade
from haystack_fbc_training.first_stage import FirstStage
from haystack_fbc_training.lists import CandidateList, make_lists
from haystack_fbc_training.logit_cache import LogitCache
from haystack_fbc_training.mined import Mined, Split
from haystack_fbc_training.progress import track

_DEPTH = 10


def ndcg_at_10(labels: np.ndarray, partners: int) -> float:
    gains = 1 / np.log2(np.arange(_DEPTH) + 2)
    return float(gains[: len(labels)] @ labels[:_DEPTH] / gains[:partners].sum())


def evaluate(checkpoint: Checkpoint, mined: Mined, split: Split, work: Path) -> dict[str, dict[str, dict[str, float]]]:
    """Return each stage's mean and standard error in percent, with the dates and without."""
    mined.require_tower(checkpoint.tower.identity)
    if len(queries := [query for query in mined.queries if query.split == split]) < 2:
        raise InputError(f"{mined.name} has fewer than two queries in its {split} split.")
    # The checkpoint's own IDF table picks the search terms, as it does in use.
    first_stage = FirstStage(mined.records, mined.vectors, checkpoint.idf)
    queries = [replace(query, candidates=first_stage.candidates(query.place)) for query in track(queries, "Searching")]
    matcher = Matcher(checkpoint, Runtime())
    caches = {stage: LogitCache(matcher, stage, work) for stage in checkpoint.networks}
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for dated in track(make_lists(replace(mined, queries=queries), matcher.reader, [split]), "Ranking"):
        for case, each in (("with dates", dated), ("without dates", dated.undated())):
            for stage, order in _orders(checkpoint, each, caches).items():
                figures[case][stage].append(100 * ndcg_at_10(each.labels[order], each.partners))
    return {case: {stage: _summary(values) for stage, values in stages.items()} for case, stages in figures.items()}


def _orders(checkpoint: Checkpoint, each: CandidateList, caches: dict[Stage, LogitCache]) -> dict[str, np.ndarray]:
    def logits(cache: LogitCache, places: np.ndarray) -> np.ndarray:
        return cache.logits(each.query, [each.candidates[place] for place in places])

    values = dict(each.values)
    scorers: dict[Stage, Scorer] = {}
    orders = {"first stage": np.arange(len(each.labels))}
    orders["signals"] = cascade(checkpoint.config, values, scorers, _DEPTH).places
    for stage, cache in caches.items():
        scorers[stage] = partial(logits, cache)
        orders[stage] = cascade(checkpoint.config, values, scorers, _DEPTH).places
    return orders


def _summary(values: list[float]) -> dict[str, float]:
    error = np.std(values, ddof=1) / math.sqrt(len(values))
    return {"ndcg@10": round(float(np.mean(values)), 2), "standard_error": round(float(error), 2)}
