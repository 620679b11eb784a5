"""Fitting the weights of the signals, and then of each network beside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.models.config import CheckpointConfig, LinearWeights, Stage
from haystack_fbc.models.scoring import DEPTHS, rank_stage
from haystack_fbc.models.signals import SIGNALS
from haystack_fbc_training.lists import CandidateList, as_rankers_meet_them
from haystack_fbc_training.logit_cache import LogitCache
from haystack_fbc_training.progress import track
from haystack_fbc_training.weighing import fit_weights

_SIGNAL_DEPTH = 30
# A candidate that the stage before is this sure of tells the fit nothing, and would cost most of its time.
_HOPELESS_SCORE = 0.003
_ALWAYS_READ = 3


def variants_of(lists: Sequence[CandidateList], seed: int) -> list[CandidateList]:
    random = np.random.default_rng(seed)
    return [variant for full in lists for variant in as_rankers_meet_them(full, random)]


def fit_signals(config: CheckpointConfig, lists: Sequence[CandidateList]) -> CheckpointConfig:
    likeliest = [each.select(np.argsort(-each.values["words"], kind="stable")[:_SIGNAL_DEPTH]) for each in lists]
    centres = {name: _centre(likeliest, name) for name in SIGNALS}
    weights = fit_weights([(each.values, each.labels) for each in likeliest], SIGNALS, centres)
    return config.model_copy(update={"centres": centres, "stages": {"signals": weights}})


def fit_network_stage(
    config: CheckpointConfig, stage: Stage, lists: Sequence[CandidateList], cache: LogitCache
) -> tuple[CheckpointConfig, list[CandidateList]]:
    """Add ``stage`` after the config's last. Also return the lists as this stage reads them, for the next."""
    before = list(config.stages)[-1]
    shortlists = []
    for each in track(lists, f"Scoring held-out pairs ({stage})"):
        ranking = rank_stage(config, before, each.values, np.arange(len(each.labels)))
        depth = min(DEPTHS[stage], max(_ALWAYS_READ, int((ranking.scores >= _HOPELESS_SCORE).sum())))
        short = each.select(ranking.places[:depth])
        shortlists.append(replace(short, values=short.values | {stage: cache.logits(short.query, short.candidates)}))
    centres = config.centres | {stage: _centre(shortlists, stage)}
    labelled = [(each.values, each.labels) for each in shortlists]
    weights: dict[str, LinearWeights] = fit_weights(labelled, list(centres), centres, config.stages[before])
    return config.model_copy(update={"centres": centres, "stages": config.stages | {stage: weights}}), shortlists


def _centre(lists: Sequence[CandidateList], name: str) -> float:
    values = np.concatenate([each.values[name] for each in lists])
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 5) if len(known) else 0.0
