"""The training objectives, each of which computes a network's loss on a batch of examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from haystack_fbc.models.config import Stage, TowerConfig
from haystack_fbc.models.inputs import Row, pad, tower_row
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.reader import Reader
from haystack_fbc_training.fitting.examples import Example
from haystack_fbc_training.fitting.losses import pair_loss, r_drop_loss, ranking_loss
from haystack_fbc_training.fitting.thinning import thinned
from haystack_fbc_training.recipe import Training

# A GPU waits for each call, and a CPU pays for the padding.
_ROWS_AT_ONCE = {"cpu": 32, "cuda": 512}
_COSINE_SCALE = 20


class Outcome(NamedTuple):
    loss: Tensor
    accuracy: float


Objective = Callable[[nn.Module, Sequence[Example]], Outcome]


@dataclass(frozen=True, kw_only=True)
class MatchingObjective:
    stage: Stage
    reader: Reader
    training: Training
    symmetric: bool
    teacher: Matcher | None = None
    taught: Sequence[float] = ()
    """For each of the teacher's logits, the weight of the mean squared difference from it."""

    def __call__(self, network: nn.Module, examples: Sequence[Example]) -> Outcome:
        pairs = [pair for example in examples for pair in self._pairs(example)]
        rows = [self.reader.pair_row(self.stage, *pair) for pair in pairs]
        passes = 2 if self.training.r_drop and network.training else 1
        by_head = _run(network, rows * passes).reshape(passes, len(rows), -1)
        sizes = [len(example.labels) for example in examples]
        outputs = by_head[:, np.arange(len(rows)), np.repeat([example.head for example in examples], sizes)]

        def table(arrays: Sequence[np.ndarray]) -> Tensor:
            return pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True).to(outputs[0].device)

        labels, mask = table([each.labels for each in examples]), table([np.ones(size, bool) for size in sizes])
        # Apple's GPUs have no float64.
        offsets = self.training.signal_offset * table([each.offsets.astype(np.float32) for each in examples])
        logits = [pad_sequence(list(output.split(sizes)), batch_first=True) + offsets for output in outputs]
        loss, *again = (
            self.training.pair_loss * pair_loss(each, labels, mask)
            + self.training.ranking_loss * ranking_loss(each, labels, mask)
            for each in logits
        )
        if again:
            loss = r_drop_loss(loss, again[0], logits[0][mask], logits[1][mask], self.training.r_drop)
        if self.teacher:
            wanted = torch.from_numpy(self.teacher.pair_logits(self.stage, pairs)).to(by_head)
            for head, weight in enumerate(self.taught):
                loss = loss + weight * functional.mse_loss(by_head[0, :, head], wanted[:, head])
        return Outcome(loss, ((logits[0] > 0) == labels)[mask].float().mean().item())

    def _pairs(self, example: Example) -> list[tuple[Profile, Profile]]:
        random = np.random.default_rng(example.seed)
        whole, *candidates = _thinned(example, self.reader, self.training, random)
        chosen = example.chosen
        queries = [whole] * len(candidates) if chosen is None else map(example.query.excerpt, chosen.tolist())
        swaps = self.symmetric & (random.random(len(candidates)) < 0.5)
        pairs = zip(queries, candidates, swaps, strict=True)
        return [(other, query) if swap else (query, other) for query, other, swap in pairs]


@dataclass(frozen=True, kw_only=True)
class TowerObjective:
    """A softmax over each query's partner, its mined negatives, and all other candidates of the batch."""

    tokenizer: Tokenizer
    config: TowerConfig
    reader: Reader
    training: Training

    def __call__(self, network: nn.Module, examples: Sequence[Example]) -> Outcome:
        shown = [_thinned(each, self.reader, self.training, np.random.default_rng(each.seed)) for each in examples]
        profiles = [each[0] for each in shown] + [candidate for each in shown for candidate in each[1:]]
        vectors = _run(network, [tower_row(self.tokenizer, each.segments, self.config) for each in profiles])
        logits = _COSINE_SCALE * vectors[: len(examples)] @ vectors[len(examples) :].T
        labels, mask = (torch.tensor(table, device=logits.device) for table in in_batch_labels(examples))
        best = logits.masked_fill(~mask, -torch.inf).argmax(1, keepdim=True)
        return Outcome(ranking_loss(logits, labels, mask), labels.gather(1, best).float().mean().item())


def in_batch_labels(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the batch's candidates is each query's partner, and which count at all."""
    candidates = [candidate for example in examples for candidate in example.candidates]
    owners = np.repeat(np.arange(len(examples)), [len(example.labels) for example in examples])
    labels = (owners == np.arange(len(examples))[:, None]) & np.concatenate([example.labels for example in examples])
    return labels, labels | np.array([[each.source not in example.kin for each in candidates] for example in examples])


def _thinned(example: Example, reader: Reader, training: Training, random: np.random.Generator) -> list[Profile]:
    return [thinned(each, reader, training, random) for each in (example.query, *example.candidates)]


def _run(network: nn.Module, rows: Sequence[Row]) -> Tensor:
    """Run the network on the rows. Rows of similar length are batched together, which saves most of the padding."""
    device = next(network.parameters()).device
    order = np.argsort([sum(map(len, row.values())) for row in rows], kind="stable")
    outputs, size = [], _ROWS_AT_ONCE.get(device.type, _ROWS_AT_ONCE["cpu"])
    for at in range(0, len(rows), size):
        batch = pad([rows[place] for place in order[at : at + size]])
        outputs.append(network(**{name: torch.from_numpy(array).to(device) for name, array in batch.items()}).float())
    return torch.cat(outputs)[torch.from_numpy(np.argsort(order))]
