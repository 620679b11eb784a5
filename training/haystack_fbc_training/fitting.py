"""From a recipe and mined data to a checkpoint."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from haystack_fbc.backends.matching import Matcher
from haystack_fbc.backends.runner import Runtime
from haystack_fbc.errors import InputError
from haystack_fbc.hashing import fingerprint
from haystack_fbc.models.backbone import identify
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import CheckpointConfig, Stage, TowerConfig
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.models.reader import Reader
from haystack_fbc_training.examples import whole_example
from haystack_fbc_training.lists import CandidateList, make_lists
from haystack_fbc_training.logit_cache import LogitCache
from haystack_fbc_training.loop import train
from haystack_fbc_training.mined import Mined
from haystack_fbc_training.objectives import MatchingObjective
from haystack_fbc_training.recipe import Recipe
from haystack_fbc_training.stages import fit_network_stage, fit_signals, variants_of
from haystack_fbc_training.tuning import export_changes

logger = logging.getLogger(__name__)

# Choosing an epoch needs only a sample of the dev queries.
_DEV_STRIDE = 3


def fit(recipe: Recipe, data: Sequence[Mined], idf: IdfTable, work: Path) -> Checkpoint:
    """Train what the recipe names. What is finished stays in ``work``, and a second call goes on from there."""
    work.mkdir(parents=True, exist_ok=True)
    backbone = identify(recipe.backbone, recipe.revision)
    config = CheckpointConfig(
        digest=recipe.digest.model_copy(update={"entities": None}),
        tower=TowerConfig(backbone=backbone, max_tokens=recipe.tower.max_tokens),
        backbone=backbone,
        symmetric=recipe.symmetric,
        light=recipe.light.network if recipe.light else None,
        fbc=recipe.fbc.network if recipe.fbc else None,
    )
    checkpoint = Checkpoint(config, idf)
    for mined in data:
        mined.require_tower(checkpoint.tower.identity)
    lists = [each for mined in data for each in make_lists(mined, Reader(checkpoint), ["train", "dev"])]
    training = [each for each in lists if each.split == "train"]
    if len({each.is_held_out(recipe.held_out) for each in training if each.labels.any()}) < 2:
        raise InputError("The train split has too few stories to train on some and hold out others.")
    logger.info("Fitting the signal weights on %d queries", len(training))
    checkpoint = replace(checkpoint, config=fit_signals(config, variants_of(training, recipe.seed)))
    changes = {str(stage): _train_network(checkpoint, stage, recipe, lists, work) for stage in checkpoint.networks}
    checkpoint = replace(checkpoint, changes=changes)
    matcher, config = Matcher(checkpoint, Runtime()), checkpoint.config
    held_out = variants_of([each for each in training if each.is_held_out(recipe.held_out)], recipe.seed)
    for stage in checkpoint.networks:
        config, held_out = fit_network_stage(config, stage, held_out, LogitCache(matcher, stage, work))
    return replace(checkpoint, config=config)


def _train_network(
    checkpoint: Checkpoint, stage: Stage, recipe: Recipe, lists: Sequence[CandidateList], work: Path
) -> bytes:
    training = getattr(recipe, stage).training
    usable = [each for each in lists if each.labels.any() and not each.labels.all()]
    seen = [each for each in usable if each.split == "train" and not each.is_held_out(recipe.held_out)]
    dev = [each for each in usable if each.split == "dev"][::_DEV_STRIDE]
    logger.info("Training %s on %d queries", stage, len(seen))
    # A saved state serves only the run that wrote it.
    settings = recipe.model_dump(exclude={"light", "fbc"} - {stage})
    sources = [(each.query.profile.digest.source, each.labels.tolist()) for each in seen]
    run = fingerprint(settings, checkpoint.idf.identity, sources)
    torch.manual_seed(recipe.seed)
    state = train(
        checkpoint.build(stage),
        MatchingObjective(stage=stage, reader=Reader(checkpoint), training=training, symmetric=recipe.symmetric),
        [whole_example(each, checkpoint.config) for each in seen],
        [whole_example(each, checkpoint.config) for each in dev],
        training=training,
        seed=recipe.seed,
        state_file=work / f"{stage}-{run}.state",
    )
    return export_changes(state)
