"""Fitting the weights of the signals, and then of each network beside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.models.config import CheckpointConfig, LinearWeights, Reading, Stage
from haystack_fbc.ranking.finds import FINDS
from haystack_fbc.ranking.scoring import case_name, rank_stage, to_read
from haystack_fbc_training.data.lists import CandidateList, as_rankers_meet_them
from haystack_fbc_training.fitting.weighing import fit_weights
from haystack_fbc_training.logit_cache import LogitCache

# The weights are fitted on more candidates than a ranker may read, so that they also see poor ones.
# Candidates that the stage before firmly rejects are left out: they teach nothing, and would take most of the time.
_FITTED_ON = {
    "light": Reading(depth=30, most=30, least=3, min_score=0.003),
    "fbc": Reading(depth=10, most=10, least=3, min_score=0.003),
}


def variants_of(lists: Sequence[CandidateList], seed: int) -> list[CandidateList]:
    random = np.random.default_rng(seed)
    return [variant for full in lists for variant in as_rankers_meet_them(full, random)]


def without_signals(config: CheckpointConfig) -> CheckpointConfig:
    """Return a config with no signals. All candidates then tie, and reach the networks in the retriever's order."""
    tie = {case_name(0): LinearWeights(bias=0, weights={})}
    return config.model_copy(update={"centres": {}, "stages": {"signals": tie}})


def fit_signals(
    config: CheckpointConfig, lists: Sequence[CandidateList], earlier: CheckpointConfig
) -> CheckpointConfig:
    """Fit the signals' weights, starting from the ``earlier`` ones. A case that ``lists`` lack keeps those."""
    find = FINDS[config.relation]
    names, depth = find.signal_names, find.fitted_depth
    likeliest = [each.select(np.argsort(-each.values["words"], kind="stable")[:depth]) for each in lists]
    centres = {name: earlier.centres.get(name, _centre(likeliest, name)) for name in names}
    prior = earlier.stages.get("signals", {})
    weights = fit_weights([(each.values, each.labels) for each in likeliest], names, centres, prior)
    return config.model_copy(update={"centres": centres, "stages": {"signals": prior | weights}})


def fit_network_stage(
    config: CheckpointConfig,
    stage: Stage,
    lists: Sequence[CandidateList],
    cache: LogitCache,
    earlier: CheckpointConfig | None,
) -> tuple[CheckpointConfig, list[CandidateList]]:
    """Add ``stage`` after the config's last. Also return the lists as this stage reads them, for the next."""
    before = list(config.stages)[-1]
    shortlists = []
    for each in lists:
        ranking = rank_stage(config, before, each.values, np.arange(len(each.labels)))
        shortlists.append(each.select(to_read(_FITTED_ON[stage], ranking)))
    shortlists = [
        replace(each, values=each.values | {stage: logits})
        for each, logits in zip(shortlists, cache.logits(shortlists), strict=True)
    ]
    own = earlier.stages.get(stage) if earlier else None
    centres = config.centres | {stage: earlier.centres[stage] if earlier and own else _centre(shortlists, stage)}
    prior = own or config.stages[before]
    weights = prior | fit_weights([(each.values, each.labels) for each in shortlists], list(centres), centres, prior)
    return config.model_copy(update={"centres": centres, "stages": config.stages | {stage: weights}}), shortlists


def _centre(lists: Sequence[CandidateList], name: str) -> float:
    values = np.concatenate([each.values[name] for each in lists])
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 5) if len(known) else 0.0
