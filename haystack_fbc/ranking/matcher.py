"""Running a checkpoint's two matching networks."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from haystack_fbc.models.backends.embedding import Embedder, sample_documents
from haystack_fbc.models.backends.runner import NetworkSource, Runner, Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import Row, Segments, pad
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.support.recent import Recent

Pair = tuple[Profile, Profile]
"""A query and a candidate."""

_KEPT_VECTORS = 1_000
_VECTORS: WeakKeyDictionary[Checkpoint, Recent[Segments, np.ndarray]] = WeakKeyDictionary()
"""The rankers of one pipeline meet the same documents."""


class Matcher:
    """Gives the logits of a checkpoint's light matcher and FBC for pairs of documents."""

    def __init__(
        self, checkpoint: Checkpoint, runtime: Runtime, token: str | None = None, *, kept_logits: int = 0
    ) -> None:
        """:param kept_logits: How many of FBC's logits to remember. Over a whole index, each close pair comes twice."""
        self._fbc_logits: Recent[tuple[str, ...], tuple[float, ...]] = Recent(kept_logits)
        self.checkpoint = checkpoint
        self.runtime = runtime
        self.reader = Reader(checkpoint, token)
        self._embedder = Embedder(checkpoint.tower, runtime, token)
        self._vectors = _VECTORS.setdefault(checkpoint, Recent(_KEPT_VECTORS))
        self._runners = {
            stage: Runner(
                NetworkSource(
                    identity=checkpoint.network_identity(stage),
                    build=partial(_build, checkpoint, stage, token),
                    samples=partial(self._samples, stage),
                    # The light matcher is so narrow that rounding would cost accuracy and save no time.
                    quantize=stage == "fbc",
                ),
                runtime,
            )
            for stage in checkpoint.networks
        }

    def embed(self, texts: Sequence[Segments]) -> np.ndarray:
        """Return the vectors of the checkpoint's own tower."""
        known = {segments: self._vectors.get(segments) for segments in texts}
        vectors = {segments: vector for segments, vector in known.items() if vector is not None}
        new = [segments for segments in known if segments not in vectors]
        for segments, vector in zip(new, self._embedder.embed(new), strict=True):
            vectors[segments] = vector
            self._vectors.put(segments, vector)
        return np.array([vectors[segments] for segments in texts])

    def load(self, stage: Stage) -> None:
        self._runners[stage].load()

    def logits(self, stage: Stage, lists: Sequence[Sequence[Pair]]) -> list[np.ndarray]:
        """Return a table for each list. It has a row for each pair, and a column for each of the ``logit_names``."""
        # Encoding a list's query only once saves more than sharing batches would.
        if stage == "light" and all(len({query for query, _ in pairs}) == 1 for pairs in lists):
            return list(map(self._light_logits_of_one_query, lists))
        pairs = list(chain.from_iterable(lists))
        logits = self._remembered_fbc_logits(pairs) if stage == "fbc" else self.pair_logits(stage, pairs)
        return np.split(logits, np.cumsum(list(map(len, lists)))[:-1])

    def pair_logits(self, stage: Stage, pairs: Sequence[Pair]) -> np.ndarray:
        return self._run(stage, [self._row(stage, *pair) for pair in pairs])

    def pair_key(self, *pair: Profile) -> tuple[str, ...]:
        """Two pairs with one key get one logit."""
        names = [profile.digest.source + profile.digest.settings for profile in pair]
        return tuple(sorted(names) if self.checkpoint.config.symmetric else names)

    def _light_logits_of_one_query(self, pairs: Sequence[Pair]) -> np.ndarray:
        rows = [self.reader.light_row("right", candidate) for _, candidate in pairs]
        return self._run("light", rows, self.reader.light_row("left", pairs[0][0]))

    def _remembered_fbc_logits(self, pairs: Sequence[Pair]) -> np.ndarray:
        keys = [self.pair_key(*pair) for pair in pairs]
        logits = {key: known for key in keys if (known := self._fbc_logits.get(key))}
        new = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in logits}
        for key, found in zip(new, self.pair_logits("fbc", list(new.values())).tolist(), strict=True):
            logits[key] = tuple(found)
            self._fbc_logits.put(key, logits[key])
        return self._by_head("fbc", np.array([logits[key] for key in keys], float))

    def _run(self, stage: Stage, rows: Sequence[Row], shared: Row | None = None) -> np.ndarray:
        return self._by_head(stage, self._runners[stage].run(rows, shared=shared))

    def _by_head(self, stage: Stage, logits: np.ndarray) -> np.ndarray:
        return logits.reshape(-1, len(self.checkpoint.config.logit_names(stage)))

    def _row(self, stage: Stage, query: Profile, candidate: Profile) -> Row:
        # FBC's encoder is not symmetric, so a pair always goes in the same way round.
        if stage == "fbc" and self.checkpoint.config.symmetric and _order(candidate) < _order(query):
            query, candidate = candidate, query
        return self.reader.pair_row(stage, query, candidate)

    def _samples(self, stage: Stage) -> list[Row]:
        profiles = [self.reader.profile(document, digest) for document, digest in sample_documents()]
        if stage == "light":
            rights = [self.reader.light_row("right", profile) for profile in profiles]
            return [pad([self.reader.light_row("left", profiles[0])]) | pad(rights)]
        return [pad([self.reader.fbc_row(first, second)]) for first, second in pairwise(profiles)]


def _build(checkpoint: Checkpoint, stage: Stage, token: str | None) -> Any:
    network: Any = checkpoint.build(stage, token)
    return network.with_folded_words() if stage == "light" else network


def _order(profile: Profile) -> tuple[object, ...]:
    return profile.segments, tuple(profile.digest.term_counts)
