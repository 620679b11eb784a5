"""Embedding each query's sentences once, also across runs."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.tower import Tower
from haystack_fbc.support.caching import fingerprint


class VectorCache:
    def __init__(self, tower: Tower, runtime: Runtime, folder: Path) -> None:
        self._embedder, self._folder = Embedder(tower, runtime), folder / f"sentences-{tower.identity}"

    def __call__(self, texts: Sequence[Segments]) -> np.ndarray:
        if not (file := self._folder / f"{fingerprint(texts)}.npy").exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as draft:
                np.save(draft, self._embedder.embed(texts))
            Path(draft.name).replace(file)
        return np.load(file)
