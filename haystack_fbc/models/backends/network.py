"""What every backend is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from haystack_fbc.models.inputs import Row

if TYPE_CHECKING:
    from torch import nn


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


class MismatchError(Exception):
    """A conversion failed, or does not give what torch gives."""


class Backend(Protocol):
    """A loaded network. Any number of threads may call it."""

    pads: bool
    """Whether rows of different lengths may share a batch."""

    def __call__(self, batch: Row) -> np.ndarray: ...
