"""Running a checkpoint's networks on each pair once, also across runs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haystack_fbc.models.config import Stage
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.profile import Profile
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
        pairs = [each.pairs() for each in lists]
        missing = list(
            {key: pair for some in pairs for pair in some if (key := self._key(pair)) not in self._logits}.items()
        )
        for at in track(range(0, len(missing), _PAIRS_AT_ONCE), f"Scoring pairs ({self._stage})"):
            keys, wanted = zip(*missing[at : at + _PAIRS_AT_ONCE], strict=True)
            found = dict(zip(keys, self._matcher.pair_logits(self._stage, wanted).tolist(), strict=True))
            self._logits |= found
            with self._file.open("a") as file:
                file.writelines(json.dumps(entry) + "\n" for entry in found.items())
        names = self._matcher.checkpoint.config.logit_names(self._stage)
        tables = (np.array([self._logits[self._key(pair)] for pair in some]).reshape(-1, len(names)) for some in pairs)
        return [dict(zip(names, table.T, strict=True)) for table in tables]

    def _key(self, pair: tuple[Profile, Profile]) -> str:
        return fingerprint(self._matcher.pair_key(*pair))
