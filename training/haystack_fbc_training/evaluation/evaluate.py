"""Running a checkpoint's stages over one split, and measuring after each."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.config import Readings, Stage
from haystack_fbc.query import SHORTLIST
from haystack_fbc.ranking.comparison import MIN_LIST
from haystack_fbc.ranking.finds import chosen_find
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.scoring import Network, Ranking, Scoring, cascade, uses_signals
from haystack_fbc.support.caching import cache_folder
from haystack_fbc_training.caches import LogitCache, VectorCache
from haystack_fbc_training.console import NO_DEADLINE, Deadline
from haystack_fbc_training.data.first_stage import FirstStage
from haystack_fbc_training.data.lists import CandidateList, ListMaker
from haystack_fbc_training.data.mined import Mined, Query, Split
from haystack_fbc_training.data.preparing import with_features, with_vectors
from haystack_fbc_training.data.sources import Data
from haystack_fbc_training.evaluation import tfidf
from haystack_fbc_training.evaluation.metrics import (
    DEPTH,
    THRESHOLD,
    Estimate,
    best_threshold,
    ndcg_at_10,
    pair_figures,
    ranking_figures,
)

logger = logging.getLogger(__name__)

Figures = dict[str, dict[str, Estimate]]
"""The figures, by stage and then by measure."""

TFIDF, FIRST_STAGE = "TF-IDF", "first stage"

_UNDATED, _UNCITED = "without dates", "without references"
_FEW_STORIES = 20


@dataclass(frozen=True, kw_only=True)
class Result:
    """The figures for one split of one data set, in one case, such as with or without dates."""

    name: str
    split: Split
    case: str
    queries: Sequence[Query]
    ranking: Figures
    """The ranking measures. They are empty for a set of pairs."""
    classifying: Figures
    """The classification measures. On a collection, they cover each query's ten best candidates."""
    best_threshold: dict[str, float]
    warnings: list[str]
    pairs: list[tuple[CandidateList, int]]
    """For each of the scores, its list and its candidate's index there."""
    scores: np.ndarray
    labels: np.ndarray
    merits: np.ndarray
    """Each query's nDCG@10 after the last stage, or whether each pair is right."""
    tfidf_merits: np.ndarray

    @property
    def has_everything(self) -> bool:
        """Whether nothing was taken from the documents."""
        return self.case not in (_UNDATED, _UNCITED)


class _Ranked(NamedTuple):
    query: Query
    source: CandidateList
    stages: dict[str, Ranking]
    """The list as it was handed over, and after each stage."""


def choose_split(data: Data, split: Split | None) -> Split:
    split = split or ("dev" if data.count("dev") else "test")
    if not data.count(split):
        raise InputError(f"The data has no {split} split. A file of pairs lies in the split that its name holds.")
    return split


def evaluate_data(
    model: str, data: Data, split: Split | None, runtime: Runtime, *, all_cases: bool = True
) -> list[Result]:
    split, checkpoint = choose_split(data, split), load_checkpoint(model)
    sets = [mined for mined in data.digested(checkpoint.config.digest, [split]) if mined.of(split)]
    results = [result for mined in sets for result in evaluate(checkpoint, mined, split, runtime, all_cases=all_cases)]
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings if all_cases):
        logger.warning("Warning: %s", warning)
    return results


def evaluate(
    checkpoint: Checkpoint,
    mined: Mined,
    split: Split,
    runtime: Runtime,
    *,
    search: bool = True,
    all_cases: bool = True,
    cache: Path | None = None,
    deadline: Deadline = NO_DEADLINE,
) -> list[Result]:
    """Measure a checkpoint on one split.

    :param search: Run the checkpoint's own first stage, instead of using the mined candidates.
    :param all_cases: Measure it without the dates, or without the references, too.
    :param deadline: Only the queries that are answered by then count.
    """
    find, scoring = chosen_find(checkpoint.config, mined.find, is_whole=mined.has_whole_queries)
    signals, cache = uses_signals(scoring), cache or cache_folder() / "evaluation"
    search, mined = search and mined.kind != "pairs", with_features(mined, checkpoint)
    if signals or search or checkpoint.tower.projection:
        mined = with_vectors(mined, checkpoint.tower, runtime, cache)
    queries = [query for query in mined.of(split) if query.candidates]
    if not any(query.related for query in queries):
        raise InputError(f"The {split} split of {mined.name} holds no related pair, so there is nothing to measure.")
    first_stage = FirstStage(mined, checkpoint, find) if search else None
    maker = ListMaker(mined, checkpoint, find, signals=signals, embed=VectorCache(checkpoint.tower, runtime, cache))
    matcher = Matcher(checkpoint, runtime)
    caches = {stage: LogitCache(matcher, stage, cache) for stage in checkpoint.networks}

    def ranked(query: Query, case: str) -> _Ranked:
        source = maker.list_of(_searched(first_stage, query, 0 if case == _UNCITED else None) if first_stage else query)
        source = source.without_dates() if case == _UNDATED else source
        source = source.measured(names=scoring.signal_names(in_list=len(source.labels) >= MIN_LIST))
        return _run_stages(scoring, query, source, caches)

    cases = ["text only"]
    if search and find.follows_references and any(record.references for record in mined.records):
        cases = ["with references", _UNCITED]
    elif any(maker.list_of(query).is_dated for query in queries):
        cases = ["with dates", _UNDATED]
    results = []
    for case in cases if all_cases else cases[:1]:
        lists = [ranked(query, case) for query in deadline.limit(queries, f"Ranking {mined.name}")]
        results.append(_measure(mined, split, case, lists, scoring.reading))
    return results


def _searched(first_stage: FirstStage, query: Query, horizon: int | None) -> Query:
    """Return the query with the checkpoint's own candidates, less those that are neither partners nor negatives."""
    candidates, boilerplate = first_stage.candidates(query.position, horizon)
    candidates = [row for row in candidates if row not in query.doubtful] or query.candidates
    return replace(query, candidates=candidates, boilerplate=boilerplate, horizon=horizon)


def _run_stages(scoring: Scoring, query: Query, source: CandidateList, caches: Mapping[Stage, LogitCache]) -> _Ranked:
    values, handed = dict(scoring.completed(source.values)), np.arange(len(source.labels))
    stages = {FIRST_STAGE: Ranking(handed, np.zeros(len(handed)), {})}
    if uses_signals(scoring):
        stages["signals"] = cascade(scoring, values, handed, {}, DEPTH)
    networks: dict[Stage, Network] = {}
    for stage, cache in caches.items():
        networks[stage] = partial(cache.read, source)
        stages[stage] = cascade(scoring, values, handed, networks, DEPTH)
    return _Ranked(query, replace(source, values=values), stages)


def _ties_shuffled(ranking: Ranking, random: np.random.Generator) -> Ranking:
    """A model that cannot tell the best few apart gets no credit for the order that it was handed."""
    best = random.permutation(min(DEPTH, len(ranking.logits)))
    order = np.append(best[np.argsort(-ranking.logits[best], kind="stable")], range(len(best), len(ranking.logits)))
    return ranking.only(order.astype(int))


def _measure(mined: Mined, split: Split, case: str, ranked: Sequence[_Ranked], reading: Readings) -> Result:
    lists, random = [own.source for own in ranked], np.random.default_rng(0)
    stories, partners = [source.story for source in lists], [source.partners for source in lists]
    depths = {"signals": SHORTLIST, "light": reading.light.depth, "fbc": reading.fbc.depth}
    stages = [
        stage
        for stage in ranked[0].stages
        if stage in (FIRST_STAGE, "signals") or any(stage in source.values for source in lists)
    ]
    queries, ranking, classifying = [own.query for own in ranked], {}, {}
    if lists[0].is_pair:
        labels = np.concatenate([source.labels for source in lists])
        classifying[TFIDF] = pair_figures(scores := tfidf.pair_scores(mined, queries), labels, stories)
        tfidf_merits = (scores >= THRESHOLD) == labels
    else:
        ordered = tfidf.ranked_labels(mined, lists[0].find, queries)
        ranking[TFIDF] = ranking_figures(ordered, partners, SHORTLIST, stories)
        tfidf_merits = np.array(list(map(ndcg_at_10, ordered, partners)))
    for stage, depth in zip(stages, [*(depths[stage] for stage in stages[1:]), DEPTH], strict=True):
        rankings = [
            own.stages[stage] if stage == FIRST_STAGE else _ties_shuffled(own.stages[stage], random) for own in ranked
        ]
        ordered = [source.labels[own.candidates] for source, own in zip(lists, rankings, strict=True)]
        scores = np.concatenate([own.scores[:DEPTH] for own in rankings])
        labels = np.concatenate([own[:DEPTH] for own in ordered])
        if not lists[0].is_pair:
            ranking[stage] = ranking_figures(ordered, partners, depth, stories)
        if stage != FIRST_STAGE:
            groups = np.repeat(np.array(stories, np.uint64), [min(len(own), DEPTH) for own in ordered])
            classifying[stage] = pair_figures(scores, labels, groups)
    warnings = []
    if np.ptp(scores) < 1e-6:
        warnings.append("The model gives every pair the same score, so its figures are those of chance.")
    if labels.all():
        warnings.append("Every pair is related, so the figures say nothing about unrelated ones.")
    if (count := len(set(stories))) < _FEW_STORIES and not lists[0].is_pair:
        warnings.append(f"The intervals rest on too few stories to be trusted ({count}).")
    return Result(
        name=mined.name,
        split=split,
        case=case,
        queries=queries,
        ranking=ranking,
        classifying=classifying,
        best_threshold=best_threshold(scores, labels),
        warnings=warnings,
        pairs=[(source, at) for source, own in zip(lists, rankings, strict=True) for at in own.candidates[:DEPTH]],
        scores=scores,
        labels=labels,
        merits=(scores >= THRESHOLD) == labels
        if lists[0].is_pair
        else np.array(list(map(ndcg_at_10, ordered, partners))),
        tfidf_merits=tfidf_merits,
    )
