"""Running each network on each input once, also across runs."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.tower import Tower
from haystack_fbc.ranking.matcher import Matcher, input_key
from haystack_fbc.ranking.signals import Values
from haystack_fbc.support.caching import fingerprint
from haystack_fbc_training.data.lists import CandidateList


class LogitCache:
    def __init__(self, matcher: Matcher, stage: Stage, folder: Path) -> None:
        checkpoint, self._matcher, self._stage = matcher.checkpoint, matcher, stage
        identity = fingerprint(checkpoint.network_identity(stage), checkpoint.idf.identity, matcher.runtime.backend)
        self._file, self._names = folder / f"{stage}-{identity}.logits", checkpoint.config.logit_names(stage)
        folder.mkdir(parents=True, exist_ok=True)
        lines = self._file.read_text().splitlines(keepends=True) if self._file.exists() else []
        # A killed run may have left half a line.
        self._logits = dict(json.loads(line) for line in lines if line.endswith("]]\n") and line.count("[") == 2)

    def read(self, source: CandidateList, candidates: np.ndarray) -> Values:
        """Return the logits of some of a list's candidates, by name."""
        chosen, config = source.select(candidates), self._matcher.checkpoint.config
        if (
            self._stage == "light"
            and config.aligns_states
            and (source.values.get("no_vectors", np.zeros(1)) == 1).any()
        ):
            # Documents that come without their vectors come without their token states too.
            return dict.fromkeys(self._names, np.full(len(candidates), np.nan))
        rows = self._matcher.inputs.rows(self._stage, chosen.batch(), range(len(candidates)), chosen.chosen)
        keys = [input_key(row).hex() for row in rows]
        if new := {key: row for key, row in zip(keys, rows, strict=True) if key not in self._logits}:
            logits = dict(zip(new, self._matcher.logits(self._stage, list(new.values())).tolist(), strict=True))
            self._logits |= logits
            with self._file.open("a") as file:
                file.writelines(json.dumps(entry) + "\n" for entry in logits.items())
        table = np.array([self._logits[key] for key in keys]).reshape(-1, len(self._names))
        return dict(zip(self._names, table.T, strict=True))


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
