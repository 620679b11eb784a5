"""Running a network: choosing its device and backend, and feeding it rows in batches."""

import ctypes
import logging
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from typing import TYPE_CHECKING, Literal, Protocol, get_args

import numpy as np

from haystack_fbc.errors import InputError, ModelError
from haystack_fbc.models.inputs import Row, pad

if TYPE_CHECKING:
    from torch import nn

logger = logging.getLogger(__name__)

BackendName = Literal["openvino", "torch"]

# Tracing and importing change process-wide state, so networks load one at a time.
_loading = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class NetworkSource:
    identity: str
    """Changes whenever the weights or the architecture do."""
    build: "Callable[[], nn.Module]"
    samples: Callable[[], Sequence[Row]]
    """Typical batches, for tracing and for choosing int8 ranges."""
    quantize: bool = True
    checks: Callable[[], Sequence[Row]] | None = None
    """Rows for which a conversion must give torch's vectors."""
    full_length: int | None = None
    """The length that long rows are cut to. OpenVINO compiles a quicker copy of the network for it."""


class MismatchError(Exception):
    """A conversion failed, or does not give what torch gives."""


class Backend(Protocol):
    """A loaded network. Any number of threads may call it."""

    pads: bool
    """Whether rows of different lengths may share a batch."""

    def __call__(self, batch: Row) -> np.ndarray: ...


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """Where and how to run networks. ``None`` picks the fastest that this machine has."""

    backend: BackendName | None = None
    device: str | None = None
    batch_size: int = 16

    def __post_init__(self) -> None:
        if self.backend not in (None, *get_args(BackendName)):
            raise InputError(f"backend must be 'openvino' or 'torch', not {self.backend!r}.")
        if self.backend == "openvino" and self.device not in (None, "cpu"):
            raise InputError(f"The openvino backend runs on the CPU. For device {self.device}, use backend='torch'.")
        if self.batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {self.batch_size}.")

    def load(self, source: NetworkSource) -> Backend:
        device = self.device or ("cpu" if self.backend == "openvino" else default_device())
        has_openvino = find_spec("openvino") is not None and find_spec("nncf") is not None
        if self.backend == "openvino" and not has_openvino:
            raise ModelError("The openvino backend needs: pip install openvino nncf")
        if self.backend != "torch" and device == "cpu" and has_openvino:
            from haystack_fbc.models.backends.openvino_backend import OpenVinoBackend

            # Some encoders bear rounding to int8, some only a conversion, and some neither.
            for quantize in dict.fromkeys([source.quantize, False]):
                with suppress(MismatchError):
                    return OpenVinoBackend(replace(source, quantize=quantize))
            if self.backend == "openvino":
                raise ModelError("OpenVINO does not give this encoder's vectors. Use backend='torch'.")
        if failure := _device_failure(device):
            raise ModelError(f"torch cannot use the device {device}: {failure} Give device='cpu', or no device.")
        return TorchBackend(source, device)


class Runner:
    """A network that loads on first use."""

    def __init__(self, source: NetworkSource, runtime: Runtime) -> None:
        self._source = source
        self._runtime = runtime
        self._backend: Backend | None = None

    def load(self) -> Backend:
        if self._backend is None:
            with _loading:
                self._backend = self._backend or self._runtime.load(self._source)
        return self._backend

    def run(self, rows: Sequence[Row], shared: Row | None = None) -> list[np.ndarray]:
        """Return one output for each row, in order. ``shared`` holds inputs that are the same for all."""
        if not rows:
            return []
        backend = self.load()
        lengths = [max(map(len, row.values())) for row in rows]
        order = sorted(range(len(rows)), key=lengths.__getitem__)
        constant = pad([shared]) if shared else {}
        size = self._runtime.batch_size
        outputs: list[np.ndarray] = []
        for _, positions in groupby(order, key=lambda position: 0 if backend.pads else lengths[position]):
            group = [rows[position] for position in positions]
            for at in range(0, len(group), size):
                outputs.extend(backend(constant | pad(group[at : at + size])))
        return [outputs[position] for position in np.argsort(order)]


@cache
def default_device() -> str:
    """Return ``cuda`` if torch can compute on a GPU, and otherwise ``cpu``."""
    # Importing torch takes seconds, so it is asked only where there is a CUDA driver.
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        return "cpu"
    if failure := _device_failure("cuda"):
        logger.warning("Warning: torch cannot use this GPU, so the networks run on the CPU. %s", failure)
        return "cpu"
    return "cuda"


def _device_failure(device: str) -> str | None:
    """Return why torch cannot compute on the device, if it cannot.

    Only running a kernel tells: a GPU counts as available even if this build of torch has no kernels for it.
    """
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            matrix = torch.ones(2, 2, device=device)
            (matrix @ matrix).sum().item()
    # The type depends on the device and the build: RuntimeError, AssertionError, ImportError and others.
    except Exception as error:
        return str(error).strip().partition("\n")[0].rstrip(".") + "."
    return None


class TorchBackend:
    pads = True

    def __init__(self, source: NetworkSource, device: str) -> None:
        self._device = device
        self._network = source.build().to(device)

    def __call__(self, batch: Row) -> np.ndarray:
        import torch

        with torch.inference_mode():
            tensors = {name: torch.from_numpy(array).to(self._device) for name, array in batch.items()}
            return self._network(**tensors).float().cpu().numpy()
