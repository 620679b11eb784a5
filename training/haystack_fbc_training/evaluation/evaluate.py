"""Running a checkpoint's stages over one split, and measuring after each."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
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
from haystack_fbc.support.cache import cache_folder
from haystack_fbc_training.data.first_stage import Collected
from haystack_fbc_training.data.lists import CandidateList, ListMaker
from haystack_fbc_training.data.mined import Mined, Query, Split
from haystack_fbc_training.data.preparing import with_features, with_vectors
from haystack_fbc_training.data.sources import Data
from haystack_fbc_training.evaluation.metrics import DEPTH, Estimate, best_threshold, pair_figures, ranking_figures
from haystack_fbc_training.logit_cache import LogitCache
from haystack_fbc_training.progress import track
from haystack_fbc_training.vector_cache import VectorCache

logger = logging.getLogger(__name__)

Figures = dict[str, dict[str, Estimate]]
"""The figures, by stage and then by measure."""

FIRST_STAGE = "first stage"

_FEW_STORIES = 20


@dataclass(frozen=True, kw_only=True)
class Result:
    """The figures for one split of one data set, in one case, such as with or without dates."""

    name: str
    split: Split
    case: str
    queries: int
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


class _Ranked(NamedTuple):
    source: CandidateList
    stages: dict[str, Ranking]
    """The list as it was handed over, and after each stage."""


def choose_split(data: Data, split: Split | None) -> Split:
    split = split or ("dev" if data.count("dev") else "test")
    if not data.count(split):
        raise InputError(f"The data has no {split} split. A file of pairs lies in the split that its name holds.")
    return split


def evaluate_data(model: str, data: Data, split: Split | None, runtime: Runtime) -> list[Result]:
    split, checkpoint = choose_split(data, split), load_checkpoint(model)
    sets = [mined for mined in data.digested(checkpoint.config.digest, [split]) if mined.of(split)]
    return [result for mined in sets for result in evaluate(checkpoint, mined, split, runtime)]


def evaluate(
    checkpoint: Checkpoint, mined: Mined, split: Split, runtime: Runtime, *, search: bool = True
) -> list[Result]:
    """Measure a checkpoint on one split.

    :param search: Run the checkpoint's own first stage, instead of using the mined candidates.
    """
    find, scoring = chosen_find(checkpoint.config, mined.find)
    signals, cache = uses_signals(scoring), cache_folder() / "evaluation"
    search = search and mined.kind != "pairs"
    mined = with_features(mined, checkpoint)
    if signals or search:
        mined = with_vectors(mined, checkpoint.tower, runtime, cache)
    matcher = Matcher(checkpoint, runtime)
    votes = search and find.follows_references and any(record.references for record in mined.records)
    libraries = _searched(mined, checkpoint, split, [None, 0] if votes else [None]) if search else [mined]
    embed = VectorCache(checkpoint.tower, runtime, cache)
    makers = (ListMaker(each, checkpoint, find, signals=signals, embed=embed) for each in libraries)
    lists, *bare = (each.lists([split]) for each in makers)
    if not any(each.labels.any() for each in lists):
        raise InputError(f"The {split} split of {mined.name} holds no related pair, so there is nothing to measure.")
    cases = {"text only": lists}
    if votes:
        cases = {"with references": lists, "without references": bare[0]}
    elif any(each.is_dated for each in lists):
        cases = {"with dates": lists, "without dates": [each.without_dates() for each in lists]}
    cases = {
        case: [each.measured(names=scoring.signal_names(in_list=len(each.labels) >= MIN_LIST)) for each in given]
        for case, given in cases.items()
    }
    caches = {stage: LogitCache(matcher, stage, cache) for stage in checkpoint.networks}
    results = [
        _measure(
            mined.name,
            split,
            case,
            [_run_stages(scoring, source, caches) for source in track(own, "Ranking")],
            scoring.reading,
        )
        for case, own in cases.items()
    ]
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
        logger.warning("Warning: %s", warning)
    return results


def _searched(mined: Mined, checkpoint: Checkpoint, split: Split, horizons: Sequence[int | None]) -> list[Mined]:
    """Return the split's queries with the checkpoint's own candidates, once for each horizon."""
    collected = Collected(mined, checkpoint, mined.find_for(checkpoint.config.relation))

    def searched(query: Query, horizon: int | None) -> Query:
        candidates, boilerplate = collected.candidates(query.place, horizon)
        return replace(query, candidates=candidates, boilerplate=boilerplate, horizon=horizon)

    return [
        replace(mined, queries=[searched(query, horizon) for query in track(mined.of(split), "Searching")])
        for horizon in horizons
    ]


def _run_stages(scoring: Scoring, source: CandidateList, caches: Mapping[Stage, LogitCache]) -> _Ranked:
    values, handed = dict(scoring.completed(source.values)), np.arange(len(source.labels))
    stages = {FIRST_STAGE: Ranking(handed, np.zeros(len(handed)), {})}
    if uses_signals(scoring):
        stages["signals"] = cascade(scoring, values, handed, {}, DEPTH)
    networks: dict[Stage, Network] = {}
    for stage, cache in caches.items():
        networks[stage] = partial(cache.read, source)
        stages[stage] = cascade(scoring, values, handed, networks, DEPTH)
    return _Ranked(replace(source, values=values), stages)


def _ties_shuffled(ranking: Ranking, random: np.random.Generator) -> Ranking:
    """A model that cannot tell the best few apart gets no credit for the order that it was handed."""
    best = random.permutation(min(DEPTH, len(ranking.logits)))
    order = np.append(best[np.argsort(-ranking.logits[best], kind="stable")], range(len(best), len(ranking.logits)))
    return ranking.only(order.astype(int))


def _measure(name: str, split: Split, case: str, ranked: Sequence[_Ranked], reading: Readings) -> Result:
    lists, random = [own.source for own in ranked], np.random.default_rng(0)
    stories, partners = [source.story for source in lists], [source.partners for source in lists]
    depths = {"signals": SHORTLIST, "light": reading.light.depth, "fbc": reading.fbc.depth}
    stages = [
        stage
        for stage in ranked[0].stages
        if stage in (FIRST_STAGE, "signals") or any(stage in source.values for source in lists)
    ]
    ranking, classifying = {}, {}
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
        name=name,
        split=split,
        case=case,
        queries=len(lists),
        ranking=ranking,
        classifying=classifying,
        best_threshold=best_threshold(scores, labels),
        warnings=warnings,
        pairs=[(source, at) for source, own in zip(lists, rankings, strict=True) for at in own.candidates[:DEPTH]],
        scores=scores,
        labels=labels,
    )
