"""Running a network in torch, on any device."""

import numpy as np
import torch

from haystack_fbc.models.backends.network import NetworkSource
from haystack_fbc.models.inputs import Row


class TorchBackend:
    pads = True

    def __init__(self, source: NetworkSource, device: str) -> None:
        self._device = device
        self._network = source.build().to(device)

    def __call__(self, batch: Row) -> np.ndarray:
        with torch.inference_mode():
            tensors = {name: torch.from_numpy(array).to(self._device) for name, array in batch.items()}
            return self._network(**tensors).float().cpu().numpy()
