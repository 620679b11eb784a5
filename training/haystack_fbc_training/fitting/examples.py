"""Drawing a network's training examples from candidate lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from haystack_fbc.models.config import CheckpointConfig
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.scoring import LinearScoring, rank_stage
from haystack_fbc_training.data.lists import CandidateList
from haystack_fbc_training.fitting.stages import scorer_of
from haystack_fbc_training.recipe import Training

_HARDEST = 20
_EASY_LOGIT = -3.2
_NEGATIVE_TEMPERATURE = 2.0


@dataclass(frozen=True, kw_only=True)
class Example:
    query: Batch
    """One row, with the boilerplate of the whole list."""
    collection: Batch
    candidates: np.ndarray
    """Rows of the collection."""
    labels: np.ndarray
    offsets: np.ndarray
    """The signals' logits. For stories they leave dates out: the networks have to help most where there are none."""
    chosen: np.ndarray | None = None
    """Which of the query's sentences is read beside each candidate, if not the whole."""
    is_pair: bool = False
    favours_hard: bool = True
    head: int = 0
    """Which of the network's logits the labels are about."""
    kin: frozenset[int] = frozenset()
    """The sources of the documents that must not be used as the query's negatives."""
    seed: int = 0
    """Seeds this example's random choices, so that they are the same whichever process gets it."""

    def batch(self) -> Batch:
        """Return a new batch of the query and its candidates."""
        return self.query + self.collection.take(self.candidates)

    def only(self, positions: Sequence[int]) -> "Example":
        kept = np.array(positions, int)
        return replace(
            self,
            candidates=self.candidates[kept],
            labels=self.labels[kept],
            offsets=self.offsets[kept],
            chosen=None if self.chosen is None else self.chosen[kept],
        )


def sources_of(collection: Batch, rows: Sequence[int] | np.ndarray) -> list[int]:
    """Return the fingerprints of some rows' texts, which are the same in every collection."""
    return collection.take(rows).headers["source"].tolist()


def whole_example(source: CandidateList, config: CheckpointConfig) -> Example:
    """Return a list in the signals' order."""
    source = (source.without_dates() if source.find.relation == "story" else source).measured()
    scoring = LinearScoring(scorer_of(config, source.find))
    ranking = rank_stage(scoring, "signals", source.values, np.arange(len(source.labels)))
    source = source.select(ranking.candidates)
    return Example(
        query=source.query,
        collection=source.collection,
        candidates=source.candidates,
        labels=source.labels,
        offsets=ranking.logits,
        chosen=source.chosen,
        is_pair=source.is_pair,
        head=source.find.head,
        kin=frozenset(sources_of(source.collection, source.kin)),
    )


def examples_for(training: Training, whole: Sequence[Example], seed: int) -> list[Example]:
    """Keep the candidates that this training draws from, and the examples that then teach something."""
    random = np.random.default_rng(seed)

    def shortened(example: Example) -> Example:
        most, labels = training.draw_from, example.labels
        kept = [at for at, label in enumerate(labels) if (at < most if most else label or at < _HARDEST)]
        return replace(example.only(kept), favours_hard=not most)

    def teaches(example: Example) -> bool:
        if not example.is_pair:
            return bool(example.labels.any() and not example.labels.all())
        # Most unrelated pairs share hardly a word, and would take a network's time to teach it nothing.
        return bool(example.labels[0] or example.offsets[0] > _EASY_LOGIT or random.random() < training.easy_pairs)

    return list(filter(teaches, map(shortened, whole)))


def draw_epoch(examples: Sequence[Example], negatives: int, random: np.random.Generator) -> list[Example]:
    """Return, shuffled, one partner of each query with negatives that the signals find hard. A pair stays as it is."""
    return [_draw(examples[at], negatives, random) for at in random.permutation(len(examples))]


def _draw(example: Example, negatives: int, random: np.random.Generator) -> Example:
    def best(positions: np.ndarray, preference: np.ndarray, count: int) -> list[int]:
        noisy = example.favours_hard * preference[positions] / _NEGATIVE_TEMPERATURE + random.gumbel(
            size=len(positions)
        )
        return positions[np.argsort(-noisy)[:count]].tolist()

    partner = best(np.flatnonzero(example.labels), -example.offsets, 1)
    positions = partner + best(np.flatnonzero(~example.labels), example.offsets, negatives)
    return replace(example.only(positions), seed=int(random.integers(2**32)))
