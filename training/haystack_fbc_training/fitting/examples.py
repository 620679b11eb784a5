"""Drawing a network's training examples from candidate lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from haystack_fbc.models.config import CheckpointConfig
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.scoring import LinearScoring, rank_stage
from haystack_fbc_training.data.lists import CandidateList
from haystack_fbc_training.fitting.stages import scorer_of
from haystack_fbc_training.recipe import Training

_HARDEST = 20
_EASY_LOGIT = -3.2
_NEGATIVE_TEMPERATURE = 2.0


@dataclass(frozen=True, kw_only=True)
class Example:
    query: Profile
    candidates: list[Profile]
    labels: np.ndarray
    offsets: np.ndarray
    """The signals' logits. For stories they leave dates out: the networks have to help most where there are none."""
    favours_hard: bool = True
    head: int = 0
    """Which of the network's logits the labels are about."""
    kin: frozenset[str] = frozenset()
    """The sources of the documents that must not be used as the query's negatives."""
    seed: int = 0
    """Seeds this example's random choices, so that they are the same whichever process gets it."""


def whole_example(source: CandidateList, config: CheckpointConfig, draw_from: int | None = None) -> Example:
    values = (source.without_dates() if source.find.relation == "story" else source).measured().values
    ranking = rank_stage(
        LinearScoring(scorer_of(config, source.find)), "signals", values, np.arange(len(source.labels))
    )
    kept = [
        at
        for at, place in enumerate(ranking.places)
        if (at < draw_from if draw_from else source.labels[place] or at < _HARDEST)
    ]
    places = ranking.places[kept]
    return Example(
        query=source.query.profile,
        candidates=[source.candidates[place].profile for place in places],
        labels=source.labels[places],
        offsets=ranking.logits[kept],
        favours_hard=not draw_from,
        head=source.find.head or 0,
        kin=frozenset(item.profile.source for item in source.kin),
    )


def examples_of(
    lists: Sequence[CandidateList], config: CheckpointConfig, training: Training, seed: int
) -> list[Example]:
    random = np.random.default_rng(seed)

    def teaches(source: CandidateList, example: Example) -> bool:
        if not source.is_pair:
            return bool(example.labels.any() and not example.labels.all())
        # Most unrelated pairs share hardly a word, and would take a network's time to teach it nothing.
        return bool(example.labels[0] or example.offsets[0] > _EASY_LOGIT or random.random() < training.easy_pairs)

    return [example for each in lists if teaches(each, example := whole_example(each, config, training.draw_from))]


def draw_epoch(examples: Sequence[Example], negatives: int, random: np.random.Generator) -> list[Example]:
    """Return, shuffled, one partner of each query with negatives that the signals find hard. A pair stays as it is."""
    return [_draw(examples[at], negatives, random) for at in random.permutation(len(examples))]


def _draw(example: Example, negatives: int, random: np.random.Generator) -> Example:
    def best(places: np.ndarray, preference: np.ndarray, count: int) -> list[int]:
        noisy = example.favours_hard * preference[places] / _NEGATIVE_TEMPERATURE + random.gumbel(size=len(places))
        return places[np.argsort(-noisy)[:count]].tolist()

    partner = best(np.flatnonzero(example.labels), -example.offsets, 1)
    places = partner + best(np.flatnonzero(~example.labels), example.offsets, negatives)
    return replace(
        example,
        candidates=[example.candidates[place] for place in places],
        labels=example.labels[places],
        offsets=example.offsets[places],
        seed=int(random.integers(2**32)),
    )
