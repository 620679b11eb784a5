"""The training loop: seeded by the step, so that a resumed run equals an unbroken one."""

import logging
import math
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from haystack_fbc_training.examples import Example, draw_epoch
from haystack_fbc_training.progress import track
from haystack_fbc_training.recipe import Training
from haystack_fbc_training.tuning import BACKBONE, make_trainable, trainable_state

logger = logging.getLogger(__name__)

Objective = Callable[[nn.Module, Sequence[Example], np.random.Generator], Tensor]

_SECONDS_BETWEEN_SAVES = 60


def rate_factor(progress: float, training: Training) -> float:
    """Linear warm-up, then exponential decay. ``progress`` runs from 0 to 1."""
    if progress < training.warmup:
        return progress / training.warmup
    return training.decay ** ((progress - training.warmup) / (1 - training.warmup))


def train(
    network: nn.Module,
    objective: Objective,
    examples: Sequence[Example],
    dev_examples: Sequence[Example],
    *,
    training: Training,
    seed: int,
    state_file: Path,
) -> dict[str, Tensor]:
    """Return the trainable parameters of the epoch with the lowest loss on dev."""
    accelerator = Accelerator()
    make_trainable(network, training)
    trainable = {name: value for name, value in network.named_parameters() if value.requires_grad}
    rates = {True: training.backbone_rate, False: training.head_rate}
    optimizer = torch.optim.Adam(
        {"params": [value for name, value in trainable.items() if name.startswith(BACKBONE) == key], "peak": rate}
        for key, rate in rates.items()
    )
    state: dict[str, Any] = {"step": 0, "best_loss": math.inf, "best": None}
    if state_file.exists():
        state = torch.load(state_file, weights_only=True)
        network.load_state_dict(state["parameters"], strict=False)
        optimizer.load_state_dict(state["optimizer"])
    model, optimizer = accelerator.prepare(network, optimizer)
    per_epoch = math.ceil(len(examples) / training.batch_size)
    steps = min(per_epoch * training.epochs, training.max_steps or sys.maxsize)
    drawn: list[Example] = []
    saved, losses = time.monotonic(), []
    for step in track(range(state["step"], steps), "Training"):
        epoch, within = divmod(step, per_epoch)
        if within == 0 or not drawn:
            drawn = draw_epoch(examples, training.negatives, np.random.default_rng([seed, epoch]))
        random = np.random.default_rng([seed, epoch, within])
        torch.manual_seed(int(random.integers(2**32)))
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor((step + 1) / steps, training)
        model.train()
        loss = objective(model, drawn[within * training.batch_size :][: training.batch_size], random)
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(trainable.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if within == per_epoch - 1 or step == steps - 1:
            dev_loss = _dev_loss(network, objective, dev_examples, training, seed)
            logger.info("Epoch %d: the loss on dev is %.4f", epoch + 1, dev_loss)
            if dev_loss <= state["best_loss"]:
                state |= {"best_loss": dev_loss, "best": trainable_state(network)}
        if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES or step == steps - 1:
            logger.info("Step %d of %d: the loss is %.4f", step + 1, steps, np.mean(losses))
            state |= {"step": step + 1, "parameters": trainable_state(network), "optimizer": optimizer.state_dict()}
            torch.save(state, state_file.with_suffix(".draft"))
            state_file.with_suffix(".draft").replace(state_file)
            saved, losses = time.monotonic(), []
    return state["best"]


def _dev_loss(
    network: nn.Module, objective: Objective, examples: Sequence[Example], training: Training, seed: int
) -> float:
    random = np.random.default_rng(seed)
    drawn = draw_epoch(examples, training.negatives, random)
    network.eval()
    with torch.no_grad():
        batches = [drawn[at : at + training.batch_size] for at in range(0, len(drawn), training.batch_size)]
        return float(np.mean([objective(network, batch, random).item() for batch in batches] or 0))
