"""The training loop. Each step has its own seed, so a resumed run gives the same result as an uninterrupted one."""

import logging
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import default_device
from haystack_fbc_training.console import track
from haystack_fbc_training.fitting.examples import Example, draw_epoch
from haystack_fbc_training.fitting.objectives import Objective
from haystack_fbc_training.fitting.tuning import BACKBONE, interpolated, make_trainable, trainable_state
from haystack_fbc_training.recipe import Training

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_SAVES = 60
# Of a limited time, for each measuring on dev.
_DEV_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Trained:
    parameters: dict[str, Tensor]
    """The trainable parameters, with the ``kept_share`` of their change up to the best epoch."""
    steps: int
    best_epoch: int
    dev: dict[str, float]
    """The best epoch's loss and accuracy. Empty with no dev split."""


def make_accelerator() -> Accelerator:
    """Return the accelerator. The launcher sets the number of processes and their precision."""
    handler = DistributedDataParallelKwargs(broadcast_buffers=False, find_unused_parameters=True)
    has_gpu = default_device() == "cuda" if torch.cuda.is_available() else torch.accelerator.is_available()
    return Accelerator(cpu=not has_gpu, kwargs_handlers=[handler])


def rate_factor(progress: float, training: Training) -> float:
    """Return the learning rate's factor: linear warm-up, then exponential decay. ``progress`` runs from 0 to 1."""
    if progress < training.warmup:
        return progress / training.warmup
    return training.decay ** ((progress - training.warmup) / (1 - training.warmup))


class Trainer:
    def __init__(self, network: nn.Module, objective: Objective, training: Training, seed: int, folder: Path) -> None:
        """:param folder: Holds the state to resume from, and the TensorBoard log."""
        self._network, self._objective, self._training, self._seed = network, objective, training, seed
        self._file = folder / "state.pt"
        self._accelerator = make_accelerator()
        encoder: Any = network.get_submodule("encoder")
        if self._accelerator.device.type == "cpu" and hasattr(encoder, "set_attn_implementation"):
            # On a CPU, the fused attention's backward pass is the slower one.
            encoder.set_attn_implementation("eager")
        make_trainable(network, training)
        self._start = trainable_state(network)
        trainable = {name: value for name, value in network.named_parameters() if value.requires_grad}
        groups = [
            {"params": [value for name, value in trainable.items() if name.startswith(BACKBONE) == key], "peak": rate}
            for key, rate in ((True, training.backbone_rate), (False, training.head_rate))
        ]
        self._model, self._optimizer = self._accelerator.prepare(network, torch.optim.Adam(groups, fused=True))
        self._state: dict[str, Any] = {"step": 0, "seconds": 0.0, "done": False, "best": None}
        if self._file.exists():
            self._state = torch.load(self._file, weights_only=True, map_location="cpu")
            network.load_state_dict(self._state["parameters"], strict=False)
            self._optimizer.load_state_dict(self._state["optimizer"])
        self._board = None
        if self._accelerator.is_main_process:
            self._board = SummaryWriter(folder, purge_step=self._state["step"] + 1)

    def train(self, examples: Sequence[Example], dev: Sequence[Example], seconds: float | None = None) -> Trained:
        """Train the network. With ``seconds``, the schedule follows the clock whenever that is ahead of the steps."""
        training, state = self._training, self._state
        per_epoch = math.ceil(len(examples) / training.batch_size)
        steps = min(per_epoch * training.epochs, training.max_steps or sys.maxsize)
        drawn: list[Example] = []
        saved = monotonic()
        started = saved - state["seconds"]
        for step in track(range(steps if state["done"] else state["step"], steps), "Training"):
            epoch, within = divmod(step, per_epoch)
            if within == 0 or not drawn:
                drawn = draw_epoch(examples, training.negatives, np.random.default_rng([self._seed, epoch]))
            spent = self._mean((monotonic() - started) / seconds) if seconds else 0
            progress = min(1, max((step + 1) / steps, spent))
            self._step(drawn[within * training.batch_size :][: training.batch_size], step, progress)
            is_late = seconds is not None and self._mean(monotonic() - started) >= seconds
            state |= {"step": step + 1, "done": progress == 1 or is_late}
            if state["done"] or within == per_epoch - 1:
                self._end_epoch(epoch + 1, dev, _DEV_SHARE * (seconds or math.inf))
            if state["done"] or monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                saved = monotonic()
                self._save(saved - started)
            if state["done"]:
                break
        if self._board:
            self._board.close()
        kept = interpolated(self._start, state["best"]["parameters"], training.kept_share)
        return Trained(steps=state["step"], **state["best"] | {"parameters": kept})

    def _step(self, batch: Sequence[Example], step: int, progress: float) -> None:
        accelerator, factor = self._accelerator, rate_factor(progress, self._training)
        torch.manual_seed(int(np.random.default_rng([self._seed, step, accelerator.process_index]).integers(2**32)))
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * factor
        self._model.train()
        # A process with no share of a small batch still has to take part in averaging the gradients.
        share = batch[accelerator.process_index :: accelerator.num_processes]
        loss = (
            self._objective(self._model, share or batch[:1]).loss * len(share) * accelerator.num_processes / len(batch)
        )
        if not math.isfinite(mean := self._mean(loss.item())):
            raise InputError(f"The loss became {mean} at step {step + 1}. Lower the recipe's learning rates.")
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._log({"train/loss": mean, "train/rate": self._training.head_rate * factor}, step + 1)

    def _end_epoch(self, epoch: int, dev: Sequence[Example], seconds: float) -> None:
        figures, best = self._measure(dev, seconds), self._state["best"]
        if figures:
            logger.info("Epoch %d, on dev: loss %.4f, accuracy %.4f", epoch, figures["loss"], figures["accuracy"])
            self._log({f"dev/{name}": value for name, value in figures.items()}, self._state["step"])
        name = self._training.choose_by
        sign = 1 if name == "accuracy" else -1
        if not (name and best and figures) or sign * figures[name] >= sign * best["dev"][name]:
            self._state["best"] = {"parameters": trainable_state(self._network), "best_epoch": epoch, "dev": figures}

    def _measure(self, dev: Sequence[Example], seconds: float) -> dict[str, float]:
        """Measure on as many examples as the time allows. Later epochs get the same ones."""
        training, size, started = self._training, self._training.batch_size, monotonic()
        count = self._state.get("dev_examples", training.dev_examples)
        drawn = draw_epoch(dev, training.negatives, np.random.default_rng(self._seed))[:count]
        figures, sizes = [], []
        self._network.eval()
        for batch in (drawn[at : at + size] for at in range(0, len(drawn), size)):
            with torch.no_grad():
                outcome = self._objective(self._network, batch)
            figures.append((outcome.loss.item(), outcome.accuracy))
            sizes.append(len(batch))
            if "dev_examples" not in self._state and monotonic() - started > seconds:
                break
        self._state["dev_examples"] = sum(sizes)
        return dict(zip(("loss", "accuracy"), np.average(figures, 0, sizes).tolist(), strict=True)) if sizes else {}

    def _mean(self, value: float) -> float:
        """Average a value over the processes, so that all of them take the same decision."""
        return self._accelerator.reduce(torch.tensor(value, device=self._accelerator.device), "mean").item()

    def _log(self, figures: dict[str, float], step: int) -> None:
        if self._board:
            for name, value in figures.items():
                self._board.add_scalar(name, value, step)

    def _save(self, seconds: float) -> None:
        if self._accelerator.is_main_process:
            now = {"seconds": seconds, "parameters": trainable_state(self._network)}
            torch.save(
                self._state | now | {"optimizer": self._optimizer.state_dict()}, self._file.with_suffix(".draft")
            )
            self._file.with_suffix(".draft").replace(self._file)
