"""The losses, and the objectives that compute a network's loss on a batch of examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import Row, pad, segment_tokenizer, tower_row
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.matcher import Matcher, PairInputs
from haystack_fbc.support.caching import lazy
from haystack_fbc_training.data.augment import drop_title_or_body
from haystack_fbc_training.fitting.examples import Example, sources_of
from haystack_fbc_training.recipe import Training


def pair_loss(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """The cross-entropy of each pair under ``mask``, averaged.

    Shapes: ``(lists, candidates)`` three times, the last two boolean, to a scalar.
    """
    return functional.binary_cross_entropy_with_logits(logits[mask], labels[mask].to(logits.dtype))


def ranking_loss(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """``-log softmax`` of each partner against its list's negatives, averaged within and then over lists.

    Shapes: ``(lists, candidates)`` three times, the last two boolean, to a scalar.
    """
    negatives = logits.masked_fill(labels | ~mask, torch.finfo(logits.dtype).min / 2).logsumexp(1, keepdim=True)
    partners = labels & mask
    losses = functional.softplus(negatives - logits) * partners
    return (losses.sum(1) / partners.sum(1).clamp(min=1)).mean()


def consistency_loss(first: Tensor, second: Tensor) -> Tensor:
    """``(KL(p || q) + KL(q || p)) / 2`` between two passes' predictions, averaged (FBC, eq. 13).

    Shapes: logits ``(pairs,)`` twice, to a scalar.
    """
    return ((first.sigmoid() - second.sigmoid()) * (first - second)).mean() / 2


def r_drop_loss(first_loss: Tensor, second_loss: Tensor, first: Tensor, second: Tensor, alpha: float) -> Tensor:
    """The sum of two passes' losses, and ``alpha`` times their disagreement (FBC, eq. 12 and 14)."""
    return first_loss + second_loss + alpha * consistency_loss(first, second)


# A GPU waits for each call. A CPU pays for the padding, and for whatever does not fit its cache.
_ROWS_AT_ONCE = {"cpu": 8, "cuda": 512}
_COSINE_SCALE = 20


class Outcome(NamedTuple):
    loss: Tensor
    accuracy: float


Objective = Callable[[nn.Module, Sequence[Example]], Outcome]


@dataclass(frozen=True, kw_only=True)
class MatchingObjective:
    checkpoint: Checkpoint
    stage: Stage
    training: Training
    symmetric: bool
    teacher: Matcher | None = None
    taught: Sequence[float] = ()
    """For each of the teacher's logits, the weight of the mean squared difference from it."""

    def __call__(self, network: nn.Module, examples: Sequence[Example]) -> Outcome:
        rows, teacher_rows = [], []
        for example in examples:
            random = np.random.default_rng(example.seed)
            if self.stage == "light" and self.checkpoint.config.aligns_states:
                # The states are of whole documents, so none is cut down.
                rows += self._inputs.rows("light", example.batch(), range(len(example.labels)), None)
                teacher_rows = rows
                continue
            batch = _augmented(example, self.checkpoint, self.training, random)
            if example.chosen is not None:
                # The chosen sentences are those of the whole query.
                batch = example.query + batch.take(range(1, len(batch)))
            rows += self._rows(batch, example.chosen, random)
            if self.teacher:
                teacher_rows += self.teacher.inputs.rows(self.stage, batch, range(len(batch) - 1), example.chosen)
        passes = 2 if self.training.r_drop and network.training else 1
        by_head = _run(network, rows, passes).reshape(passes, len(rows), -1)
        sizes = [len(example.labels) for example in examples]
        outputs = by_head[:, np.arange(len(rows)), np.repeat([example.head for example in examples], sizes)]

        def table(arrays: Sequence[np.ndarray]) -> Tensor:
            return pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True).to(outputs[0].device)

        labels, mask = table([example.labels for example in examples]), table([np.ones(size, bool) for size in sizes])
        # Apple's GPUs have no float64.
        offsets = self.training.signal_offset * table([example.offsets.astype(np.float32) for example in examples])
        logits = [pad_sequence(list(output.split(sizes)), batch_first=True) + offsets for output in outputs]
        loss, *again = (
            self.training.pair_loss * pair_loss(own, labels, mask)
            + self.training.ranking_loss * ranking_loss(own, labels, mask)
            for own in logits
        )
        if again:
            loss = r_drop_loss(loss, again[0], logits[0][mask], logits[1][mask], self.training.r_drop)
        if self.teacher:
            wanted = torch.from_numpy(self.teacher.logits(self.stage, teacher_rows)).to(by_head)
            for head, weight in enumerate(self.taught):
                loss = loss + weight * functional.mse_loss(by_head[0, :, head], wanted[:, head])
        return Outcome(loss, ((logits[0] > 0) == labels)[mask].float().mean().item())

    @lazy
    def _inputs(self) -> PairInputs:
        return PairInputs(self.checkpoint)

    def _rows(self, batch: Batch, chosen: np.ndarray | None, random: np.random.Generator) -> list[Row]:
        """Return the input for each candidate. A symmetric network gets half of them the other way round."""
        inputs, rows = self._inputs, []
        for candidate, is_swapped in enumerate(self.symmetric & (random.random(len(batch) - 1) < 0.5)):
            query = inputs.side(batch, 0, None if chosen is None else int(chosen[candidate]))
            other = inputs.side(batch, candidate + 1)
            first, second = (other, query) if is_swapped else (query, other)
            if self.stage == "light":
                rows.append(inputs.light_row("left", first) | inputs.light_row("right", second))
            else:
                rows.append(inputs.fbc_row(first, second))
        return rows


@dataclass(frozen=True, kw_only=True)
class TowerObjective:
    """A softmax over each query's partner, its mined negatives, and all other candidates of the batch."""

    checkpoint: Checkpoint
    training: Training

    def __call__(self, network: nn.Module, examples: Sequence[Example]) -> Outcome:
        config = self.checkpoint.config.tower
        batches = [
            _augmented(example, self.checkpoint, self.training, np.random.default_rng(example.seed))
            for example in examples
        ]
        texts = [batch.segments(0) for batch in batches]
        texts += [batch.segments(row) for batch in batches for row in range(1, len(batch))]
        (vectors,) = _run(network, [tower_row(load_tokenizer(config.backbone), text, config) for text in texts])
        logits = _COSINE_SCALE * vectors[: len(examples)] @ vectors[len(examples) :].T
        labels, mask = (torch.tensor(table, device=logits.device) for table in in_batch_labels(examples))
        best = logits.masked_fill(~mask, -torch.inf).argmax(1, keepdim=True)
        return Outcome(ranking_loss(logits, labels, mask), labels.gather(1, best).float().mean().item())


def in_batch_labels(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the batch's candidates is each query's partner, and which count at all."""
    sources = [source for example in examples for source in sources_of(example.collection, example.candidates)]
    owners = np.repeat(np.arange(len(examples)), [len(example.labels) for example in examples])
    labels = (owners == np.arange(len(examples))[:, None]) & np.concatenate([example.labels for example in examples])
    return labels, labels | np.array([[source not in example.kin for source in sources] for example in examples])


def _augmented(example: Example, checkpoint: Checkpoint, training: Training, random: np.random.Generator) -> Batch:
    return drop_title_or_body(example.batch(), segment_tokenizer(checkpoint.config.backbone, None), training, random)


def _run(network: nn.Module, rows: Sequence[Row], passes: int = 1) -> Tensor:
    """Run the network on the rows. Rows of similar length are batched together, which saves most of the padding.

    The result's shape begins with ``(passes, rows)``.
    """
    device = next(network.parameters()).device
    order = np.argsort([sum(map(len, row.values())) for row in rows], kind="stable")
    outputs, size = [], _ROWS_AT_ONCE.get(device.type, _ROWS_AT_ONCE["cpu"])
    for at in range(0, len(rows), size):
        batch = pad([rows[position] for position in order[at : at + size]])
        inputs = {name: torch.from_numpy(array).to(device) for name, array in batch.items()}
        outputs.append(torch.stack([network(**inputs).float() for _ in range(passes)]))
    return torch.cat(outputs, dim=1)[:, torch.from_numpy(np.argsort(order))]
