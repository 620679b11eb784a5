"""Drawing what a network trains on from candidate lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from haystack_fbc.models.config import CheckpointConfig
from haystack_fbc.models.profile import Profile
from haystack_fbc.models.scoring import rank_stage
from haystack_fbc_training.data.lists import CandidateList

_HARDEST = 20
_NEGATIVE_TEMPERATURE = 2.0


@dataclass(frozen=True, kw_only=True)
class Example:
    query: Profile
    candidates: list[Profile]
    labels: np.ndarray
    offsets: np.ndarray
    """The signals' logits, without dates: the networks have to help most where there are none."""
    kin: frozenset[Profile] = frozenset()
    """All that may not serve as the query's negative."""
    seed: int = 0
    """For what is left to chance about this example, whichever process gets it."""


def whole_example(source: CandidateList, config: CheckpointConfig) -> Example:
    ranking = rank_stage(config, "signals", source.without("dates").values, np.arange(len(source.labels)))
    kept = [at for at, place in enumerate(ranking.places) if source.labels[place] or at < _HARDEST]
    places = ranking.places[kept]
    return Example(
        query=source.query.profile,
        candidates=[source.candidates[place].profile for place in places],
        labels=source.labels[places],
        offsets=ranking.logits[kept],
        kin=frozenset(item.profile for item in source.kin),
    )


def draw_epoch(examples: Sequence[Example], negatives: int, random: np.random.Generator) -> list[Example]:
    """Return, shuffled, one partner of each query with negatives that the signals find hard. A pair stays as it is."""
    return [_draw(examples[at], negatives, random) for at in random.permutation(len(examples))]


def _draw(example: Example, negatives: int, random: np.random.Generator) -> Example:
    def best(places: np.ndarray, preference: np.ndarray, count: int) -> list[int]:
        noisy = preference[places] / _NEGATIVE_TEMPERATURE + random.gumbel(size=len(places))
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
