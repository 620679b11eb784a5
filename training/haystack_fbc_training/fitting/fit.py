"""Training a checkpoint from a recipe and data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from haystack_fbc.backends.runner import Runtime
from haystack_fbc.errors import InputError
from haystack_fbc.hashing import fingerprint
from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.finds import FINDS
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc_training.data.lists import CandidateList, make_lists
from haystack_fbc_training.data.mined import Mined, Query
from haystack_fbc_training.data.preparing import with_vectors
from haystack_fbc_training.data.splits import is_held_out
from haystack_fbc_training.fitting.borrowing import load_donor, with_borrowed_dates
from haystack_fbc_training.fitting.examples import examples_of
from haystack_fbc_training.fitting.loop import Trained, Trainer, make_accelerator
from haystack_fbc_training.fitting.objectives import MatchingObjective, Objective, TowerObjective
from haystack_fbc_training.fitting.stages import fit_network_stage, fit_signals, variants_of, without_signals
from haystack_fbc_training.fitting.tuning import export_changes
from haystack_fbc_training.logit_cache import LogitCache
from haystack_fbc_training.recipe import Recipe

logger = logging.getLogger(__name__)

# How the networks share a time budget.
_TIME_SHARES = {"light": 1, "fbc": 6, "tower": 3}
# More lists than this would not change the few weights of the signals.
_ENOUGH_LISTS = 5_000


@dataclass(frozen=True, kw_only=True)
class Fitted:
    checkpoint: Checkpoint
    trained: dict[str, Trained]
    weighed_on: int
    """How many queries or pairs the networks' weights were fitted on."""


def count_terms(data: Sequence[Mined], min_frequency: int) -> IdfTable:
    """Count the IDF table over the documents that training sees."""
    seen = ((mined, {at for query in mined.of("train") for at in (query.place, *query.candidates)}) for mined in data)
    return IdfTable.count(
        (mined.records[at].digest.term_counts for mined, places in seen for at in places), min_frequency
    )


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """One training run. Finished steps are saved in ``work``, so that a second run can resume."""

    recipe: Recipe
    data: Sequence[Mined]
    work: Path
    minutes: float | None = None
    runtime: Runtime

    def run(self, start: Checkpoint) -> Fitted | None:
        """Train the checkpoint. With several processes, all of them train, but only the first returns the result."""
        recipe, accelerator = self.recipe, make_accelerator()
        donor = load_donor(recipe.dates_from, start.config) if recipe.dates_from else None
        with accelerator.main_process_first():
            lists = self._lists(start, self.data)
        seen, held_out = self._divide(lists)
        checkpoint = self._with_signals(start, start, [each for each in lists if each.split == "train"])
        dev = [each for each in lists if each.split == "dev" and each.teaches]
        trained = {name: self._train(checkpoint, name, seen, dev) for name in recipe.trainings}
        if not accelerator.is_main_process:
            return None
        changes = {name: export_changes(each.parameters, start.changes.get(name)) for name, each in trained.items()}
        checkpoint = replace(checkpoint, changes=start.changes | changes)
        if "tower" in trained:
            tower = checkpoint.config.tower.model_copy(update={"tuned": True})
            checkpoint = replace(checkpoint, config=checkpoint.config.model_copy(update={"tower": tower}))
            # The tuned tower overrates the pairs that it trained on, so the signals are fitted again on unseen ones.
            unseen = [replace(each, queries=list(filter(self._weighs, each.queries))) for each in self.data]
            held_out = self._lists(checkpoint, unseen)
            checkpoint = self._with_signals(checkpoint, start, held_out)
        sample = self._sample(held_out, recipe.held_out_queries)
        checkpoint = self._with_networks(checkpoint, start, sample)
        if donor:
            checkpoint = replace(checkpoint, config=with_borrowed_dates(checkpoint.config, donor))
        recogniser = DigestSettings.from_fingerprint(self.data[0].records[0].digest.settings).entities
        config = checkpoint.config.model_copy(update={"logit_shift": recipe.logit_shift, "recogniser": recogniser})
        checkpoint = replace(checkpoint, config=config)
        return Fitted(checkpoint=checkpoint, trained=trained, weighed_on=len(sample))

    def _sample(self, lists: Sequence[CandidateList], size: int | None) -> list[CandidateList]:
        return [lists[at] for at in sorted(np.random.default_rng(self.recipe.seed).permutation(len(lists))[:size])]

    def _weighs(self, query: Query | CandidateList) -> bool:
        """Whether this query is used to fit the networks' weights in the score."""
        if share := self.recipe.held_out:
            return query.split == "train" and is_held_out(query.story, share)
        return query.split == "dev"

    def _lists(self, checkpoint: Checkpoint, data: Sequence[Mined]) -> list[CandidateList]:
        reader, signals = Reader(checkpoint), self.recipe.signals
        sets = [with_vectors(each, checkpoint.tower, self.runtime, self.work) if signals else each for each in data]
        find = FINDS[checkpoint.config.relation]
        return [each for one in sets for each in make_lists(one, reader, ["train", "dev"], find, signals=signals)]

    def _divide(self, lists: Sequence[CandidateList]) -> tuple[list[CandidateList], list[CandidateList]]:
        """Return what the networks train on, and what their weights are fitted on."""
        share = self.recipe.held_out
        training = [each for each in lists if each.split == "train"]
        _require_both_classes(training, "The train split", "")
        seen = [each for each in training if each.teaches and not is_held_out(each.story, share)]
        if self.recipe.trainings:
            _require_both_classes(seen, "What held_out leaves of the train split", " Lower held_out, or add stories.")
        held_out = list(filter(self._weighs, lists))
        if share:
            _require_both_classes(held_out, "The held-out part of the train split", " Raise held_out, or add stories.")
        else:
            _require_both_classes(held_out, "The dev split, which calibrates the scores,", " Or set held_out.")
        return seen, held_out

    def _with_signals(self, checkpoint: Checkpoint, start: Checkpoint, lists: Sequence[CandidateList]) -> Checkpoint:
        if not self.recipe.signals:
            return replace(checkpoint, config=without_signals(checkpoint.config))
        lists = self._sample(lists, _ENOUGH_LISTS)
        logger.info("Fitting the signal weights on %d queries", len(lists))
        return replace(
            checkpoint, config=fit_signals(checkpoint.config, variants_of(lists, self.recipe.seed), start.config)
        )

    def _with_networks(self, checkpoint: Checkpoint, start: Checkpoint, lists: Sequence[CandidateList]) -> Checkpoint:
        matcher, config = Matcher(checkpoint, self.runtime), checkpoint.config
        variants = variants_of(lists, self.recipe.seed)
        # The earlier weights suit only the networks that they were fitted for.
        earlier = start.config if self.recipe.signals and not {"light", "fbc"} & set(self.recipe.trainings) else None
        for stage in checkpoint.networks:
            config, variants = fit_network_stage(
                config, stage, variants, LogitCache(matcher, stage, self.work), earlier
            )
        return replace(checkpoint, config=config)

    def _train(
        self, checkpoint: Checkpoint, name: str, seen: Sequence[CandidateList], dev: Sequence[CandidateList]
    ) -> Trained:
        recipe, config, reader = self.recipe, checkpoint.config, Reader(checkpoint)
        training = recipe.trainings[name]
        torch.manual_seed(recipe.seed)
        objective: Objective
        if name == "tower":
            seen, dev = ([each for each in lists if each.labels.any()] for lists in (seen, dev))
            network, tokenizer = checkpoint.tower.build(), load_tokenizer(config.tower.backbone)
            objective = TowerObjective(
                tokenizer=tokenizer, max_tokens=config.tower.max_tokens, reader=reader, training=training
            )
        else:
            stage: Stage = "light" if name == "light" else "fbc"
            network = checkpoint.build(stage)
            teacher = Matcher(load_checkpoint(str(recipe.start_from)), self.runtime) if training.teacher_loss else None
            objective = MatchingObjective(
                stage=stage, reader=reader, training=training, symmetric=config.symmetric, teacher=teacher
            )
        examples, dev_examples = (examples_of(lists, config, training, recipe.seed) for lists in (seen, dev))
        if not examples:
            raise InputError(f"{name}.training.draw_from leaves no query with a partner and a negative. Raise it.")
        logger.info("Training %s on %d examples", name, len(examples))
        seconds = self.minutes and 60 * self.minutes * _TIME_SHARES[name] / sum(
            map(_TIME_SHARES.__getitem__, recipe.trainings)
        )
        # A saved state is resumed only by a run with the same settings.
        run = fingerprint(
            recipe.model_dump(include={name, "seed", "signals"}),
            config.model_dump(include={"digest", "backbone", "symmetric"}),
            [checkpoint.idf.identity, checkpoint.changes.get(name, b"").hex(), seconds, len(dev)],
            [
                (each.query.profile.digest.source, each.query.profile.digest.settings, each.labels.tolist())
                for each in seen
            ],
        )
        trainer = Trainer(network, objective, training, recipe.seed, self.work / f"{name}-{run[:8]}")
        return trainer.train(examples, dev_examples, seconds)


def _require_both_classes(lists: Sequence[CandidateList], what: str, advice: str) -> None:
    classes = {label for each in lists for label in np.unique(each.labels).tolist()}
    if len(classes) < 2:
        found = "no pairs" if not classes else "only related pairs" if classes.pop() else "only unrelated pairs"
        raise InputError(f"{what} has {found}, and needs both related and unrelated ones.{advice}")
