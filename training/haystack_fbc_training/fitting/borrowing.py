"""Copying the weights of the date signals from another checkpoint, for training data that has no dates."""

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.config import CheckpointConfig, LinearWeights, Stage
from haystack_fbc.ranking.finds import USUAL_FINDS
from haystack_fbc.ranking.scoring import CASES, case_name, weights_for
from haystack_fbc.ranking.signals import date_signals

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
