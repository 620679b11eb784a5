"""Fitting the weights of the signals, and then of each network beside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.models.config import CheckpointConfig, LinearWeights, Reading, Scoring, Stage
from haystack_fbc.ranking.finds import SIGNALS, Find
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
_PAIRS_PULL = 1e-2


def variants_of(lists: Sequence[CandidateList], seed: int) -> list[CandidateList]:
    random = np.random.default_rng(seed)
    return [variant for full in lists for variant in as_rankers_meet_them(full, random)]


def scoring_of(config: CheckpointConfig, find: Find) -> Scoring:
    """Return how ``config`` scores ``find``, as far as that has been fitted."""
    found = find.scoring_in(config) or Scoring()
    return Scoring(**{name: getattr(found, name) for name in Scoring.model_fields})


def with_scoring(config: CheckpointConfig, find: Find, scoring: Scoring) -> CheckpointConfig:
    return config.model_copy(update={"same_story": scoring} if find.spans_events else dict(scoring))


def without_signals(earlier: Scoring) -> Scoring:
    """Return a scoring with no signals. All candidates then tie, and reach the networks in the retriever's order."""
    tie = {case_name(0): LinearWeights(bias=0, weights={})}
    return Scoring(reading=earlier.reading, stages={"signals": tie})


def fit_signals(find: Find, lists: Sequence[CandidateList], earlier: Scoring) -> Scoring:
    """Fit the signals' weights, starting from the ``earlier`` ones. A case that ``lists`` lack keeps those."""
    names, depth = find.signal_names, find.fitted_depth
    likeliest = [each.select(each.likeliest[:depth]) for each in lists]
    centres = {name: earlier.centres.get(name, _centre(likeliest, name)) for name in names}
    prior = earlier.stages.get("signals", {})
    weights = fit_weights([(each.values, each.labels) for each in likeliest], names, centres, prior)
    return Scoring(reading=earlier.reading, centres=centres, stages={"signals": prior | weights})


def with_pairs_alone(scoring: Scoring, lists: Sequence[CandidateList], shift: float) -> Scoring:
    """Fit the cases that labelled pairs teach on those alone. The short lists would far outnumber them.

    :param shift: The recipe's ``logit_shift``. It is chosen for lists, so these cases cancel it.
    """
    if not (pairs := [(each.values, each.labels) for each in lists if each.is_pair]):
        return scoring
    fitted = fit_weights(pairs, list(scoring.centres), scoring.centres, pull=_PAIRS_PULL)
    weights = {case: each.model_copy(update={"bias": round(each.bias - shift, 5)}) for case, each in fitted.items()}
    return scoring.model_copy(update={"stages": {"signals": scoring.stages["signals"] | weights}})


def fit_network_stage(
    scoring: Scoring,
    stage: Stage,
    lists: Sequence[CandidateList],
    cache: LogitCache,
    earlier: Scoring | None,
    *,
    signals_as_one: bool = False,
) -> tuple[Scoring, list[CandidateList]]:
    """Add ``stage`` after the scoring's last. Also return the lists as this stage reads them, for the next."""
    before = list(scoring.stages)[-1]
    shortlists = []
    for each in lists:
        ranking = rank_stage(scoring, before, each.values, np.arange(len(each.labels)))
        shortlists.append(each.select(to_read(_FITTED_ON[stage], ranking)))
    found = cache.logits(shortlists)
    shortlists = [replace(each, values=each.values | logits) for each, logits in zip(shortlists, found, strict=True)]
    if signals_as_one:
        centres, weights = _beside_signals(scoring, shortlists)
    else:
        own = earlier.stages.get(stage) if earlier else None
        known = earlier.centres if earlier and own else {}
        centres = scoring.centres | {stage: known.get(stage, _centre(shortlists, stage))}
        prior = own or scoring.stages[before]
        weights = prior | fit_weights(
            [(each.values, each.labels) for each in shortlists], list(centres), centres, prior
        )
    return scoring.model_copy(update={"centres": centres, "stages": scoring.stages | {stage: weights}}), shortlists


def _beside_signals(
    scoring: Scoring, lists: Sequence[CandidateList]
) -> tuple[dict[str, float], dict[str, LinearWeights]]:
    """Return the centres and weights of a stage that weighs the signals' sum, as one, against the networks' logits.

    Few queries are held out from the networks, and a new weight for each signal would fit only those.
    """
    names, signals = [name for name in lists[0].values if name not in SIGNALS], scoring.stages["signals"]
    centres = scoring.centres | {name: _centre(lists, name) for name in names if name not in scoring.centres}
    summed = []
    for each in lists:
        ranking = rank_stage(scoring, "signals", each.values, np.arange(len(each.labels)))
        summed.append((each.values | {"signals": ranking.logits[np.argsort(ranking.places)]}, each.labels))
    prior = dict.fromkeys(signals, LinearWeights(bias=0, weights={"signals": 1}))
    weights = dict(signals)
    for case, fitted in fit_weights(summed, ["signals", *names], centres | {"signals": 0}, prior).items():
        networks = dict(fitted.weights)
        own = _times(signals[case], networks.pop("signals"))
        weights[case] = LinearWeights(bias=round(fitted.bias + own.bias, 5), weights=own.weights | networks)
    return centres, weights


def scaled(scoring: Scoring, factor: float) -> Scoring:
    stages = {
        stage: {case: _times(linear, factor) for case, linear in cases.items()}
        for stage, cases in scoring.stages.items()
    }
    return scoring.model_copy(update={"stages": stages})


def with_other_languages_shifted(scoring: Scoring, shift: float) -> Scoring:
    def moved(case: str, linear: LinearWeights) -> LinearWeights:
        is_foreign = "languages" in case.split("+")
        return linear.model_copy(update={"bias": round(linear.bias + shift, 5)}) if is_foreign else linear

    stages = {
        stage: {case: moved(case, linear) for case, linear in cases.items()} for stage, cases in scoring.stages.items()
    }
    return scoring.model_copy(update={"stages": stages})


def _times(linear: LinearWeights, factor: float) -> LinearWeights:
    weights = {name: round(factor * weight, 5) for name, weight in linear.weights.items()}
    return LinearWeights(bias=round(factor * linear.bias, 5), weights=weights)


def _centre(lists: Sequence[CandidateList], name: str) -> float:
    values = np.concatenate([each.values[name] for each in lists])
    known = values[~np.isnan(values)]
    return round(float(known.mean()), 5) if len(known) else 0.0
