"""What a matching network is asked to get right on a batch of examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import Row, pad
from haystack_fbc.models.profile import Profile
from haystack_fbc.models.reader import Reader
from haystack_fbc_training.examples import Example
from haystack_fbc_training.losses import pair_loss, ranking_loss
from haystack_fbc_training.recipe import Training
from haystack_fbc_training.thinning import thinned


@dataclass(frozen=True, kw_only=True)
class MatchingObjective:
    stage: Stage
    reader: Reader
    training: Training
    symmetric: bool

    def __call__(self, network: nn.Module, examples: Sequence[Example], random: np.random.Generator) -> Tensor:
        device = next(network.parameters()).device
        rows = []
        for example in examples:
            query, *candidates = (
                thinned(each, self.reader, self.training, random) for each in (example.query, *example.candidates)
            )
            rows += [self._row(query, candidate, random) for candidate in candidates]
        batch = {name: torch.from_numpy(array).to(device) for name, array in pad(rows).items()}
        sizes = [len(example.labels) for example in examples]

        def table(arrays: Sequence[np.ndarray]) -> Tensor:
            return pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True).to(device)

        labels, mask = table([each.labels for each in examples]), table([np.ones(size, bool) for size in sizes])
        offsets = self.training.signal_offset * table([each.offsets for each in examples]).float()
        logits = pad_sequence(list(network(**batch).float().split(sizes)), batch_first=True) + offsets
        return self.training.pair_loss * pair_loss(logits, labels, mask) + self.training.ranking_loss * ranking_loss(
            logits, labels, mask
        )

    def _row(self, query: Profile, candidate: Profile, random: np.random.Generator) -> Row:
        if self.stage == "light":
            return self.reader.light_row("left", query) | self.reader.light_row("right", candidate)
        if self.symmetric and random.random() < 0.5:
            query, candidate = candidate, query
        return self.reader.fbc_row(query, candidate)
