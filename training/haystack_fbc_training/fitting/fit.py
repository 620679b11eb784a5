"""Training a checkpoint from a recipe and data."""

import logging
import math
import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.config import ScorerName, Stage
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.finds import USUAL_FINDS, Find
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import Digest, DigestSettings
from haystack_fbc_training.caches import LogitCache, VectorCache
from haystack_fbc_training.console import NO_DEADLINE, Deadline, track
from haystack_fbc_training.data.augment import augment_lists, out_of_domain_lists
from haystack_fbc_training.data.lists import CandidateList, ListMaker, apart_from_events
from haystack_fbc_training.data.mined import Mined, Query
from haystack_fbc_training.data.preparing import with_vectors
from haystack_fbc_training.data.splits import is_held_out
from haystack_fbc_training.fitting.examples import Example, examples_for, whole_example
from haystack_fbc_training.fitting.linear import Labelled
from haystack_fbc_training.fitting.loop import Trained, Trainer, make_accelerator
from haystack_fbc_training.fitting.network_stages import add_network
from haystack_fbc_training.fitting.objectives import MatchingObjective, Objective, TowerObjective
from haystack_fbc_training.fitting.stages import (
    fit_signals,
    recalibrated,
    scorer_of,
    with_scorer,
    without_networks,
    without_signals,
)
from haystack_fbc_training.fitting.start import ready_for_stories
from haystack_fbc_training.fitting.tuning import export_changes
from haystack_fbc_training.recipe import Recipe

logger = logging.getLogger(__name__)

# How the networks share their part of a limited time. The rest is for the weights and the verdict.
_TRAINING_SHARE, _WEIGHING_SHARE = 0.55, 0.4
_TIME_SHARES = {"light": 1, "fbc": 6, "tower": 3}
_HOLDING_LOSS = 0.5
_LEAST_OF_A_LANGUAGE = 200


@dataclass(frozen=True, kw_only=True)
class Fitted:
    checkpoint: Checkpoint
    trained: dict[str, Trained]
    weighed_on: int
    """How many queries or pairs the networks' weights were fitted on."""
    gains: dict[tuple[ScorerName, Stage], float]
    """For each find and network, what it adds to the nDCG@10 of those queries."""


def count_terms(data: Sequence[Mined], min_frequency: int) -> IdfTable:
    """Count the IDF table over the documents that training sees."""
    seen = (
        (mined, {at for query in mined.of("train") for at in (query.position, *query.candidates)}) for mined in data
    )
    return count_by_language([mined.records[at].digest for mined, positions in seen for at in positions], min_frequency)


def count_by_language(digests: Sequence[Digest], min_frequency: int) -> IdfTable:
    by_language = defaultdict(list)
    for digest in digests:
        by_language[digest.language].append(digest.term_counts)
    # Among a few documents, any word that several have would seem common.
    groups = [group for group in by_language.values() if len(group) >= _LEAST_OF_A_LANGUAGE]
    groups = groups or [[digest.term_counts for digest in digests]]
    return IdfTable.of_languages([IdfTable.count(group, min_frequency) for group in groups])


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    """One training run. Finished steps are saved in ``work``, so that a second run can resume."""

    recipe: Recipe
    data: Sequence[Mined]
    """Its records have their features."""
    work: Path
    deadline: Deadline = NO_DEADLINE
    runtime: Runtime

    def run(self, start: Checkpoint) -> Fitted | None:
        """Train the checkpoint. With several processes, all of them train, but only the first returns the result."""
        recipe, accelerator = self.recipe, make_accelerator()
        names = [mined.name for mined in self.data]
        if unknown := recipe.roles.keys() - names:
            raise InputError(f"The recipe names the set {min(unknown)}, but the sets in --data are {', '.join(names)}.")
        finds = self._finds(start)
        if any(find.head for find in finds):
            start = ready_for_stories(start, recipe)
        with accelerator.main_process_first():
            lists = self._lists(start, self.data)
        seen, held_out = self._divide(lists)
        weighing = [
            source for source in lists if source.split == "train" and recipe.roles.get(source.set_name) != "networks"
        ]
        checkpoint = self._with_signals(start, start, weighing)
        teaching = [source for source in lists if source.teaches and recipe.roles.get(source.set_name) != "weights"]
        trained = self._train_all(checkpoint, seen, [mined for mined in teaching if mined.split == "dev"])
        if not accelerator.is_main_process:
            return None
        changes = {
            name: export_changes(network.parameters, start.changes.get(name)) for name, network in trained.items()
        }
        checkpoint = replace(checkpoint, changes=start.changes | changes)
        if "tower" in trained:
            tower = checkpoint.config.tower.model_copy(update={"tuned": True})
            checkpoint = replace(checkpoint, config=checkpoint.config.model_copy(update={"tower": tower}))
            # The tuned tower overrates the pairs that it trained on, so the signals are fitted again on unseen ones.
            held_out = self._lists(checkpoint, self._unseen()) if recipe.signals else held_out
            checkpoint = self._with_signals(checkpoint, start, held_out)
        sample = [
            source for some in _by_find(held_out).values() for source in self._sample(some, recipe.held_out_queries)
        ]
        checkpoint, gains = self._with_networks(checkpoint, sample)
        checkpoint = self._recalibrated(checkpoint)
        recogniser = DigestSettings.from_fingerprint(self.data[0].records[0].digest.settings).entities
        checkpoint = replace(checkpoint, config=checkpoint.config.model_copy(update={"recogniser": recogniser}))
        return Fitted(checkpoint=checkpoint, trained=trained, weighed_on=len(sample), gains=gains)

    def _finds(self, start: Checkpoint) -> set[Find]:
        """Return what the data teaches. The checkpoint keeps whatever else it can find."""
        teaching = self._training_sets(self.data)
        finds = {mined.find_for(start.config.relation) for mined in teaching}
        if any(find.head for find in finds) and not self.recipe.signals:
            raise InputError("Running stories, links and similar documents need a recipe with signals: true.")
        if finds.isdisjoint(USUAL_FINDS.values()) and not (start.config.stages or start.config.scorers):
            usual, preset = ("events", "news") if start.config.relation == "story" else ("citations", "citations")
            raise InputError(
                f"A new checkpoint needs labelled {usual} too. With other labels alone, start from {preset}."
            )
        return finds

    def _unseen(self) -> list[Mined]:
        """Return the data with only the queries that no network trains on."""
        return [
            replace(mined, queries=[query for query in mined.queries if self._is_for_weights(query, mined.name)])
            for mined in self.data
        ]

    def _sample(self, lists: Sequence[CandidateList], size: int | None) -> list[CandidateList]:
        """Draw so many of each set. Labelled pairs are all kept, since they cost little."""
        kept, sizes = [], Counter[str]()
        for at in np.random.default_rng(self.recipe.seed).permutation(len(lists)).tolist():
            sizes[lists[at].set_name] += 1
            if lists[at].is_pair or size is None or sizes[lists[at].set_name] <= size:
                kept.append(at)
        return [lists[at] for at in sorted(kept)]

    def _is_for_weights(self, query: Query | CandidateList, set_name: str) -> bool:
        """Whether this query is used to fit the networks' weights in the score."""
        if (role := self.recipe.roles.get(set_name)) == "networks":
            return False
        if share := 1 if role == "weights" else self.recipe.held_out:
            return query.split == "train" and is_held_out(query.story, share)
        return query.split == "dev"

    def _lists(self, checkpoint: Checkpoint, data: Sequence[Mined]) -> list[CandidateList]:
        return [
            source
            for mined in self._training_sets(data)
            for source in self._maker(mined, checkpoint).lists(["train", "dev"])
        ]

    def _maker(self, mined: Mined, checkpoint: Checkpoint) -> ListMaker:
        return ListMaker(
            self._with_vectors(mined, checkpoint) if self.recipe.signals or checkpoint.tower.projection else mined,
            checkpoint,
            mined.find_for(checkpoint.config.relation).for_query(checkpoint.config, is_whole=mined.has_whole_queries),
            signals=self.recipe.signals,
            embed=VectorCache(checkpoint.tower, self.runtime, self.work),
        )

    def _training_sets(self, data: Sequence[Mined]) -> list[Mined]:
        return [mined for mined in data if mined.of("train") or self.recipe.roles.get(mined.name) != "calibration"]

    def _with_vectors(self, mined: Mined, checkpoint: Checkpoint) -> Mined:
        return with_vectors(mined, checkpoint.tower, self.runtime, self.work)

    def _divide(self, lists: Sequence[CandidateList]) -> tuple[list[CandidateList], list[CandidateList]]:
        """Return what the networks train on, and what their weights are fitted on."""
        seen, held_out = [], []
        for some in _by_find(lists).values():
            share, training = self.recipe.held_out, [source for source in some if source.split == "train"]
            _require_both_classes(training, "The train split", "")
            seen += [
                source for source in training if source.teaches and not self._is_for_weights(source, source.set_name)
            ]
            held_out += (own := [source for source in some if self._is_for_weights(source, source.set_name)])
            if share:
                _require_both_classes(own, "The held-out part of the train split", " Raise held_out, or add stories.")
            else:
                _require_both_classes(own, "The dev split, which calibrates the scores,", " Or set held_out.")
        if self.recipe.trainings:
            _require_both_classes(seen, "What held_out leaves of the train split", " Lower held_out, or add stories.")
        return apart_from_events(seen, self.data), held_out

    def _with_signals(self, checkpoint: Checkpoint, start: Checkpoint, lists: Sequence[CandidateList]) -> Checkpoint:
        config, recipe = checkpoint.config, self.recipe
        for find, some in _by_find(lists).items():
            earlier = scorer_of(start.config, find)
            stated = recipe.reading
            reading = earlier.reading.model_copy(
                update={name: getattr(stated, name) for name in stated.model_fields_set}
            )
            earlier = earlier.model_copy(update={"reading": reading})
            if recipe.signals and not recipe.signal_queries:
                scorer = without_networks(earlier)
            elif recipe.signals:
                some = self._sample(some, recipe.signal_queries)
                archives = [self._with_vectors(mined, checkpoint) for mined in self.data if mined.find == find.name]
                out_of_domain = out_of_domain_lists(archives, checkpoint, find) if find.has_partial_labels else []
                scorer = fit_signals(find, self._labelled(some), earlier, self._labelled(out_of_domain))
            else:
                scorer = without_signals(earlier)
            config = with_scorer(config, find, scorer)
        return replace(checkpoint, config=config)

    def _labelled(self, lists: Sequence[CandidateList]) -> list[Labelled]:
        return [
            Labelled(source.set_name, source.values, source.labels) for source in augment_lists(lists, self.recipe.seed)
        ]

    def _with_networks(
        self, checkpoint: Checkpoint, lists: Sequence[CandidateList]
    ) -> tuple[Checkpoint, dict[tuple[ScorerName, Stage], float]]:
        """Give each network its weight in each find's score. Also return what it adds there."""
        matcher, config, gains = Matcher(checkpoint, self.runtime), checkpoint.config, {}
        by_find = _by_find(lists if checkpoint.networks else [])
        for find, some in by_find.items():
            scorer, augmented = scorer_of(config, find), augment_lists(some, self.recipe.seed)
            random.Random(self.recipe.seed).shuffle(augmented)
            for stage in checkpoint.networks:
                cache, deadline = (
                    LogitCache(matcher, stage, self.work),
                    self.deadline.share(_WEIGHING_SHARE / len(by_find)),
                )
                scorer, augmented, gain = add_network(scorer, stage, augmented, cache, deadline)
                if gain is not None:
                    gains[find.scorer_name, stage] = gain
            config = with_scorer(config, find, scorer)
        return replace(checkpoint, config=config), gains

    def _recalibrated(self, checkpoint: Checkpoint) -> Checkpoint:
        config, lists = checkpoint.config, []
        for mined in (mined for mined in self.data if self.recipe.roles.get(mined.name) == "calibration"):
            lists += self._maker(mined, checkpoint).lists(["dev"])
        for find, some in _by_find(self._sample(lists, self.recipe.signal_queries)).items():
            config = with_scorer(config, find, recalibrated(scorer_of(config, find), self._labelled(some)))
        return replace(checkpoint, config=config)

    def _teacher(self, stage: Stage, seen: Sequence[Example]) -> tuple[Matcher | None, list[float]]:
        """Return the teacher, and how much each of its logits counts.

        A head that the data has no labels for is held to what it said before, while the layers beneath it change.
        """
        name = self.recipe.teacher or self.recipe.start_from
        if not name or stage not in (teacher := load_checkpoint(name)).networks:
            return None, []
        weight, labelled = self.recipe.trainings[stage].teacher_loss, {source.head for source in seen}
        heads = range(len(teacher.config.logit_names(stage)))
        weights = [weight if head in labelled else max(weight, _HOLDING_LOSS) for head in heads]
        return Matcher(teacher, self.runtime) if any(weights) else None, weights

    def _train_all(
        self, checkpoint: Checkpoint, seen: Sequence[CandidateList], dev: Sequence[CandidateList]
    ) -> dict[str, Trained]:
        if not (trainings := self.recipe.trainings):
            return {}
        sizes = [training.dev_examples or len(dev) for training in trainings.values()]
        training, checking = (
            [whole_example(source, checkpoint.config) for source in track(lists, "Ordering by the signals")]
            for lists in (seen, self._sample(dev, max(sizes)))
        )
        unit = self.deadline.share(_TRAINING_SHARE).seconds_left / sum(_TIME_SHARES[name] for name in trainings)
        return {
            name: self._train(checkpoint, name, training, checking, unit * _TIME_SHARES[name]) for name in trainings
        }

    def _train(
        self, checkpoint: Checkpoint, name: str, seen: Sequence[Example], dev: Sequence[Example], seconds: float
    ) -> Trained:
        recipe, config = self.recipe, checkpoint.config
        training = recipe.trainings[name]
        torch.manual_seed(recipe.seed)
        objective: Objective
        if name == "tower":
            seen, dev = ([source for source in lists if source.labels.any()] for lists in (seen, dev))
            network, objective = checkpoint.tower.build(), TowerObjective(checkpoint=checkpoint, training=training)
        else:
            stage: Stage = "light" if name == "light" else "fbc"
            network = checkpoint.build(stage)
            teacher, taught = self._teacher(stage, seen)
            objective = MatchingObjective(
                checkpoint=checkpoint,
                stage=stage,
                training=training,
                symmetric=config.symmetric,
                teacher=teacher,
                taught=taught,
            )
        examples, dev_examples = (examples_for(training, whole, recipe.seed) for whole in (seen, dev))
        if not examples:
            raise InputError(f"{name}.training.draw_from leaves no query with a partner and a negative. Raise it.")
        logger.info("Training %s on %d examples", name, len(examples))
        # A saved state is resumed only by a run with the same settings.
        run = fingerprint(
            recipe.model_dump(include={name, "seed", "signals", "teacher"}),
            config.model_dump(include={"digest", "backbone", "symmetric"}),
            [checkpoint.idf.identity, checkpoint.changes.get(name, b"").hex(), math.isfinite(seconds), len(dev)],
            [(zlib.crc32(source.query.features[0]), int(source.labels.sum())) for source in seen],
        )
        trainer = Trainer(network, objective, training, recipe.seed, self.work / f"{name}-{run[:8]}")
        return trainer.train(examples, dev_examples, max(seconds, 1e-3) if math.isfinite(seconds) else None)


def _by_find(lists: Sequence[CandidateList]) -> dict[Find, list[CandidateList]]:
    finds = dict.fromkeys(source.find for source in lists)
    return {find: [source for source in lists if source.find is find] for find in finds}


def _require_both_classes(lists: Sequence[CandidateList], what: str, advice: str) -> None:
    classes = {label for source in lists for label in np.unique(source.labels).tolist()}
    if len(classes) < 2:
        content = "no pairs" if not classes else "only related pairs" if classes.pop() else "only unrelated pairs"
        raise InputError(f"{what} has {content}, and needs both related and unrelated ones.{advice}")
