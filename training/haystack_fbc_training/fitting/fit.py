"""Training a checkpoint from a recipe and data."""

import logging
from collections import defaultdict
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
from haystack_fbc.ranking.finds import SAME_STORY, Find
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.text.digest import Digest, DigestSettings
from haystack_fbc_training.data.lists import CandidateList, apart_from_events, make_lists
from haystack_fbc_training.data.mined import Mined, Query
from haystack_fbc_training.data.preparing import with_vectors
from haystack_fbc_training.data.splits import is_held_out
from haystack_fbc_training.fitting.borrowing import load_donor, with_borrowed_dates, with_borrowed_lists
from haystack_fbc_training.fitting.examples import examples_of
from haystack_fbc_training.fitting.loop import Trained, Trainer, make_accelerator
from haystack_fbc_training.fitting.objectives import MatchingObjective, Objective, TowerObjective
from haystack_fbc_training.fitting.stages import (
    fit_network_stage,
    fit_signals,
    scaled,
    scoring_of,
    variants_of,
    with_other_languages_shifted,
    with_pairs_alone,
    with_scoring,
    without_signals,
)
from haystack_fbc_training.fitting.start import ready_for_stories
from haystack_fbc_training.fitting.tuning import export_changes
from haystack_fbc_training.logit_cache import LogitCache
from haystack_fbc_training.recipe import Recipe

logger = logging.getLogger(__name__)

# How the networks share a time budget.
_TIME_SHARES = {"light": 1, "fbc": 6, "tower": 3}
_HOLDING_LOSS = 0.5
_LEAST_OF_A_LANGUAGE = 200


@dataclass(frozen=True, kw_only=True)
class Fitted:
    checkpoint: Checkpoint
    trained: dict[str, Trained]
    weighed_on: int
    """How many queries or pairs the networks' weights were fitted on."""


def count_terms(data: Sequence[Mined], min_frequency: int) -> IdfTable:
    """Count the IDF table over the documents that training sees."""
    seen = ((mined, {at for query in mined.of("train") for at in (query.place, *query.candidates)}) for mined in data)
    return count_by_language([mined.records[at].digest for mined, places in seen for at in places], min_frequency)


def count_by_language(digests: Sequence[Digest], min_frequency: int) -> IdfTable:
    by_language = defaultdict(list)
    for digest in digests:
        by_language[digest.language].append(digest.term_counts)
    # Among a few documents, any word that several have would seem common.
    groups = [each for each in by_language.values() if len(each) >= _LEAST_OF_A_LANGUAGE]
    groups = groups or [[digest.term_counts for digest in digests]]
    return IdfTable.of_languages([IdfTable.count(each, min_frequency) for each in groups])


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
        names = [each.name for each in self.data]
        if unknown := set(recipe.held_out_sets).difference(names):
            raise InputError(f"held_out_sets names {min(unknown)}, but the sets in --data are {', '.join(names)}.")
        finds = self._finds(start)
        if SAME_STORY in finds:
            start = ready_for_stories(start, recipe)
        with accelerator.main_process_first():
            lists = self._lists(start, self._unseen() if recipe.held_out_only else self.data)
        seen, held_out = self._divide(lists)
        checkpoint = self._with_signals(start, start, [each for each in lists if each.split == "train"])
        teaching = [each for each in lists if each.teaches and each.set_name not in recipe.held_out_sets]
        dev = [each for each in teaching if each.split == "dev"]
        trained = {name: self._train(checkpoint, name, seen, dev) for name in recipe.trainings}
        if not accelerator.is_main_process:
            return None
        changes = {name: export_changes(each.parameters, start.changes.get(name)) for name, each in trained.items()}
        checkpoint = replace(checkpoint, changes=start.changes | changes)
        if "tower" in trained:
            tower = checkpoint.config.tower.model_copy(update={"tuned": True})
            checkpoint = replace(checkpoint, config=checkpoint.config.model_copy(update={"tower": tower}))
            # The tuned tower overrates the pairs that it trained on, so the signals are fitted again on unseen ones.
            held_out = self._lists(checkpoint, self._unseen()) if recipe.signals else held_out
            checkpoint = self._with_signals(checkpoint, start, held_out)
        samples = {find: self._sample(some, recipe.held_out_queries) for find, some in _by_find(held_out).items()}
        for find, sample in samples.items():
            checkpoint = self._with_networks(checkpoint, start, find, sample)
        if donor:
            checkpoint = replace(checkpoint, config=with_borrowed_dates(checkpoint.config, donor))
        if recipe.lists_from:
            checkpoint = replace(checkpoint, config=with_borrowed_lists(checkpoint.config, recipe.lists_from))
        recogniser = DigestSettings.from_fingerprint(self.data[0].records[0].digest.settings).entities
        checkpoint = replace(checkpoint, config=checkpoint.config.model_copy(update={"recogniser": recogniser}))
        return Fitted(checkpoint=checkpoint, trained=trained, weighed_on=sum(map(len, samples.values())))

    def _finds(self, start: Checkpoint) -> set[Find]:
        """Return what the data teaches. The checkpoint keeps whatever else it can find."""
        finds = {each.find_for(start.config.relation) for each in self.data}
        if SAME_STORY in finds and not self.recipe.signals:
            raise InputError("Running stories need a recipe with signals: true.")
        if finds == {SAME_STORY} and not start.config.stages:
            raise InputError("A new checkpoint needs labelled events too. With stories alone, start from news.")
        return finds

    def _unseen(self) -> list[Mined]:
        """Return the data with only the queries that no network trains on."""
        return [
            replace(each, queries=[query for query in each.queries if self._weighs(query, each.name)])
            for each in self.data
        ]

    def _sample(self, lists: Sequence[CandidateList], size: int | None) -> list[CandidateList]:
        """With ``pairs_alone``, labelled pairs are all kept. They cost little, and a case depends on them."""
        drawn = [at for at, each in enumerate(lists) if not (self.recipe.pairs_alone and each.is_pair)]
        dropped = set(np.random.default_rng(self.recipe.seed).permutation(drawn)[size or len(drawn) :].tolist())
        return [each for at, each in enumerate(lists) if at not in dropped]

    def _weighs(self, query: Query | CandidateList, set_name: str) -> bool:
        """Whether this query is used to fit the networks' weights in the score."""
        if share := 1 if set_name in self.recipe.held_out_sets else self.recipe.held_out:
            return query.split == "train" and is_held_out(query.story, share)
        return query.split == "dev"

    def _lists(self, checkpoint: Checkpoint, data: Sequence[Mined]) -> list[CandidateList]:
        reader, signals = Reader(checkpoint), self.recipe.signals
        sets = [with_vectors(each, checkpoint.tower, self.runtime, self.work) if signals else each for each in data]
        relation = checkpoint.config.relation
        made = (make_lists(each, reader, ["train", "dev"], each.find_for(relation), signals=signals) for each in sets)
        return [each for some in made for each in some]

    def _divide(self, lists: Sequence[CandidateList]) -> tuple[list[CandidateList], list[CandidateList]]:
        """Return what the networks train on, and what their weights are fitted on."""
        seen, held_out = [], []
        for some in _by_find(lists).values():
            share, training = self.recipe.held_out, [each for each in some if each.split == "train"]
            _require_both_classes(training, "The train split", "")
            seen += (own := [each for each in training if each.teaches and not self._weighs(each, each.set_name)])
            if self.recipe.trainings:
                _require_both_classes(
                    own, "What held_out leaves of the train split", " Lower held_out, or add stories."
                )
            held_out += (own := [each for each in some if self._weighs(each, each.set_name)])
            if share:
                _require_both_classes(own, "The held-out part of the train split", " Raise held_out, or add stories.")
            else:
                _require_both_classes(own, "The dev split, which calibrates the scores,", " Or set held_out.")
        return apart_from_events(seen, self.data), held_out

    def _with_signals(self, checkpoint: Checkpoint, start: Checkpoint, lists: Sequence[CandidateList]) -> Checkpoint:
        config = checkpoint.config
        for find, some in _by_find(lists).items():
            if self.recipe.signals:
                some = self._sample(some, self.recipe.signal_queries)
                logger.info("Fitting the signal weights for %s on %d queries", find.name, len(some))
                variants = variants_of(some, self.recipe.seed)
                scoring = fit_signals(find, variants, scoring_of(start.config, find))
                if self.recipe.pairs_alone:
                    scoring = with_pairs_alone(scoring, variants, self.recipe.logit_shift)
            else:
                scoring = without_signals(scoring_of(start.config, find))
            config = with_scoring(config, find, scoring)
        return replace(checkpoint, config=config)

    def _with_networks(
        self, checkpoint: Checkpoint, start: Checkpoint, find: Find, lists: Sequence[CandidateList]
    ) -> Checkpoint:
        recipe, matcher = self.recipe, Matcher(checkpoint, self.runtime)
        scoring, variants = (
            scoring_of(checkpoint.config, find),
            variants_of(lists, recipe.seed) if checkpoint.networks else [],
        )
        # The earlier weights suit only the networks that they were fitted for.
        still_suit = recipe.signals and not {"light", "fbc"} & set(recipe.trainings)
        earlier = scoring_of(start.config, find) if still_suit else None
        for stage in checkpoint.networks:
            cache, as_one = LogitCache(matcher, stage, self.work), recipe.signals_as_one or find.spans_events
            scoring, variants = fit_network_stage(scoring, stage, variants, cache, earlier, signals_as_one=as_one)
        if find.spans_events:
            scoring = scaled(scoring, recipe.same_story.logit_scale)
        shift = (recipe.same_story if find.spans_events else recipe).logit_shift
        scoring = with_other_languages_shifted(scoring, recipe.other_language_shift)
        scoring = scoring.model_copy(update={"logit_shift": shift})
        return replace(checkpoint, config=with_scoring(checkpoint.config, find, scoring))

    def _teaching(self, stage: Stage, seen: Sequence[CandidateList]) -> tuple[Matcher | None, list[float]]:
        """Return the teacher, and how much each of its logits counts.

        A head that the data has no labels for is held to what it said before, while the layers beneath it change.
        """
        name = self.recipe.teacher or self.recipe.start_from
        if not name or stage not in (teacher := load_checkpoint(name)).networks:
            return None, []
        weight, labelled = self.recipe.trainings[stage].teacher_loss, {int(each.find.spans_events) for each in seen}
        heads = range(len(teacher.config.logit_names(stage)))
        weights = [weight if head in labelled else max(weight, _HOLDING_LOSS) for head in heads]
        return Matcher(teacher, self.runtime) if any(weights) else None, weights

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
            teacher, taught = self._teaching(stage, seen)
            objective = MatchingObjective(
                stage=stage,
                reader=reader,
                training=training,
                symmetric=config.symmetric,
                teacher=teacher,
                taught=taught,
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
            recipe.model_dump(include={name, "seed", "signals", "teacher"}),
            config.model_dump(include={"digest", "backbone", "symmetric"}),
            [checkpoint.idf.identity, checkpoint.changes.get(name, b"").hex(), seconds, len(dev)],
            [
                (each.query.profile.digest.source, each.query.profile.digest.settings, each.labels.tolist())
                for each in seen
            ],
        )
        trainer = Trainer(network, objective, training, recipe.seed, self.work / f"{name}-{run[:8]}")
        return trainer.train(examples, dev_examples, seconds)


def _by_find(lists: Sequence[CandidateList]) -> dict[Find, list[CandidateList]]:
    finds = dict.fromkeys(each.find for each in lists)
    return {find: [each for each in lists if each.find is find] for find in finds}


def _require_both_classes(lists: Sequence[CandidateList], what: str, advice: str) -> None:
    classes = {label for each in lists for label in np.unique(each.labels).tolist()}
    if len(classes) < 2:
        found = "no pairs" if not classes else "only related pairs" if classes.pop() else "only unrelated pairs"
        raise InputError(f"{what} has {found}, and needs both related and unrelated ones.{advice}")
