"""Copying weights from another checkpoint, for what the training data cannot teach: dates, lists and stories."""

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.config import CheckpointConfig, LinearWeights, Scoring, Stage
from haystack_fbc.ranking.finds import SIGNALS, USUAL_FINDS
from haystack_fbc.ranking.scoring import CASES, case_name, weights_for
from haystack_fbc.ranking.signals import date_signals
from haystack_fbc_training.recipe import Adjustment, BorrowedLists

# Two documents this far apart score as they would undated.
_NEUTRAL_DAYS = 3
_NEUTRAL = {name: float(value) for name, value in date_signals(np.array(_NEUTRAL_DAYS)).items()}
_DATED = next(case for case in range(CASES) if case_name(case) == "text+dates")


def load_donor(model: str, borrower: CheckpointConfig) -> CheckpointConfig:
    donor = load_checkpoint(model).config
    if (
        not all(USUAL_FINDS[each.relation].counts_days for each in (donor, borrower))
        or case_name(_DATED) not in donor.stages["signals"]
    ):
        raise InputError(f"dates_from: {model} must have been fitted on dated stories, and the relation must be story.")
    return donor


def with_borrowed_dates(config: CheckpointConfig, donor: CheckpointConfig) -> CheckpointConfig:
    """Return the config with the donor's date weights. A case that was fitted with real dates stays as it is."""
    centres = config.centres
    if case_name(_DATED) not in config.stages["signals"]:
        centres = centres | _NEUTRAL

    def dated(stage: Stage, case: int) -> LinearWeights:
        own = config.stages[stage][case_name(case)]
        lent = weights_for(donor, stage if stage in donor.stages else "signals", case | _DATED).weights
        shift = sum(lent[name] * (value - centres[name]) for name, value in _NEUTRAL.items())
        return LinearWeights(bias=own.bias - shift, weights=own.weights | {name: lent[name] for name in _NEUTRAL})

    stages = {
        stage: {case_name(case | _DATED): dated(stage, case) for case in range(CASES) if case_name(case) in fitted}
        | fitted
        for stage, fitted in config.stages.items()
    }
    return config.model_copy(update={"centres": centres, "stages": stages})


def with_borrowed_lists(config: CheckpointConfig, lists: BorrowedLists) -> CheckpointConfig:
    """Return the config with the donor's weights for lists and for running stories. Lone pairs keep their own."""
    donor = load_checkpoint(lists.checkpoint).config
    if donor.tower.backbone != config.tower.backbone or donor.light or donor.fbc or not donor.same_story:
        raise InputError(f"lists_from: {lists.checkpoint} must have this backbone, running stories and no networks.")
    centres = donor.centres | {name: centre for name, centre in config.centres.items() if _is_weighed(config, name)}
    lent = {
        case: _moved(linear, donor.centres, centres, donor.logit_shift - config.logit_shift)
        for case, linear in donor.stages["signals"].items()
        if "list" in case.split("+") and "languages" not in case.split("+")
    }
    stages = {
        stage: fitted | {case: _adjusted(linear, lists.same_event, {"signals", stage}) for case, linear in lent.items()}
        for stage, fitted in config.stages.items()
    }
    story = donor.same_story
    cases = {case: _adjusted(linear, lists.same_story, {"signals"}) for case, linear in story.stages["signals"].items()}
    story = story.model_copy(update={"stages": {"signals": cases}})
    return config.model_copy(update={"centres": centres, "stages": stages, "same_story": story})


def _is_weighed(scoring: Scoring, name: str) -> bool:
    return any(name in linear.weights for cases in scoring.stages.values() for linear in cases.values())


def _moved(linear: LinearWeights, old: dict[str, float], new: dict[str, float], shift: float) -> LinearWeights:
    """Return the weights that give the same logits, plus ``shift``, when the centres are ``new``."""
    shift += sum(weight * (new[name] - old[name]) for name, weight in linear.weights.items())
    return LinearWeights(bias=linear.bias + shift, weights=linear.weights)


def _adjusted(linear: LinearWeights, by: Adjustment, stages: set[Stage]) -> LinearWeights:
    added = {name: weight for name, weight in by.added.items() if name in SIGNALS or name in stages}
    weights = {name: linear.weights.get(name, 0) + added.get(name, 0) for name in (*linear.weights, *added)}
    return LinearWeights(
        bias=round(by.scale * linear.bias + by.shift, 5),
        weights={name: round(by.scale * weight, 5) for name, weight in weights.items()},
    )
