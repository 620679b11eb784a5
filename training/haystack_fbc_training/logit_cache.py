"""Running a checkpoint's networks on each pair once, also across runs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haystack_fbc.backends.matching import Matcher
from haystack_fbc.hashing import fingerprint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.profile import Item


class LogitCache:
    def __init__(self, matcher: Matcher, stage: Stage, folder: Path) -> None:
        self._matcher = matcher
        self._stage = stage
        checkpoint = matcher.checkpoint
        self._file = folder / f"{stage}-{fingerprint(checkpoint.network_identity(stage), checkpoint.idf.identity)}.logits"
        folder.mkdir(parents=True, exist_ok=True)
        lines = self._file.read_text().splitlines(keepends=True) if self._file.exists() else []
        # A killed run may have left half a line.
        self._logits = dict(json.loads(line) for line in lines if line.endswith("]\n") and line.count("[") == 1)

    def logits(self, query: Item, candidates: Sequence[Item]) -> np.ndarray:
        keys = [self._key(query, candidate) for candidate in candidates]
        if missing := {
            key: item.profile for key, item in zip(keys, candidates, strict=True) if key not in self._logits
        }:
            logits = self._matcher.logits(self._stage, query.profile, list(missing.values()))
            found = dict(zip(missing, logits.tolist(), strict=True))
            self._logits |= found
            with self._file.open("a") as file:
                file.writelines(json.dumps(entry) + "\n" for entry in found.items())
        return np.array([self._logits[key] for key in keys])

    def _key(self, query: Item, candidate: Item) -> str:
        names = [item.profile.digest.source + item.profile.digest.settings for item in (query, candidate)]
        return " ".join(sorted(names) if self._matcher.checkpoint.config.symmetric else names)
