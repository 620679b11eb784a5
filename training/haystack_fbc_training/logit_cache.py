"""Running a checkpoint's networks on each pair once, also across runs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import Row
from haystack_fbc.ranking.matcher import Matcher, input_key
from haystack_fbc.ranking.signals import Values
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc_training.data.lists import CandidateList
from haystack_fbc_training.progress import track

_PAIRS_AT_ONCE = 512


class LogitCache:
    def __init__(self, matcher: Matcher, stage: Stage, folder: Path) -> None:
        self._matcher = matcher
        self._stage = stage
        checkpoint = matcher.checkpoint
        identity = fingerprint(checkpoint.network_identity(stage), checkpoint.idf.identity, matcher.runtime.backend)
        self._file = folder / f"{stage}-{identity}.logits"
        folder.mkdir(parents=True, exist_ok=True)
        lines = self._file.read_text().splitlines(keepends=True) if self._file.exists() else []
        # A killed run may have left half a line.
        self._logits = dict(json.loads(line) for line in lines if line.endswith("]]\n") and line.count("[") == 2)

    def logits(self, lists: Sequence[CandidateList]) -> list[Values]:
        """Return each list's logits by name."""
        all_keys: list[list[str]] = []
        waiting: dict[str, Row] = {}
        for each in track(lists, f"Scoring pairs ({self._stage})"):
            rows = self._matcher.inputs.rows(self._stage, each.batch(), range(len(each.candidates)), each.chosen)
            all_keys.append(keys := [input_key(row).hex() for row in rows])
            waiting |= {key: row for key, row in zip(keys, rows, strict=True) if key not in self._logits}
            if waiting and (len(waiting) >= _PAIRS_AT_ONCE or len(all_keys) == len(lists)):
                self._run(waiting)
                waiting = {}
        names = self._matcher.checkpoint.config.logit_names(self._stage)
        tables = (np.array([self._logits[key] for key in keys]).reshape(-1, len(names)) for keys in all_keys)
        return [dict(zip(names, table.T, strict=True)) for table in tables]

    def _run(self, rows: dict[str, Row]) -> None:
        found = dict(zip(rows, self._matcher.logits(self._stage, list(rows.values())).tolist(), strict=True))
        self._logits |= found
        with self._file.open("a") as file:
            file.writelines(json.dumps(entry) + "\n" for entry in found.items())
