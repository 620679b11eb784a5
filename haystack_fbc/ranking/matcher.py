"""Running a checkpoint's networks on the rows of a batch."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from haystack_fbc.errors import WarnsOnce
from haystack_fbc.models.backbone import load_tokenizer
from haystack_fbc.models.backends.embedding import Embedder, sample_documents
from haystack_fbc.models.backends.runner import NetworkSource, Runner, Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.inputs import InputMaker, Row, Segments, Side, apart, pad, segment_tokenizer
from haystack_fbc.models.token_states import word_table
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.features import IS_KEY
from haystack_fbc.ranking.signals import Values
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import digest_meta
from haystack_fbc.text.terms import term_keys, terms

logger = logging.getLogger(__name__)

_CACHED_VECTORS = 1_000
_VECTORS: WeakKeyDictionary[Checkpoint, LRUCache[Segments, np.ndarray]] = WeakKeyDictionary()
"""The rankers of one pipeline meet the same documents."""
_LEAST_DISTANCE = 1e-4


class PairInputs:
    """Makes the inputs of a checkpoint's two matching networks. Training and ranking share it."""

    def __init__(self, checkpoint: Checkpoint, token: str | None = None) -> None:
        self._config, self._tower = (config := checkpoint.config), checkpoint.tower
        self._tokenizer = segment_tokenizer(config.backbone, token)
        self._inputs = InputMaker(load_tokenizer(config.backbone, token), checkpoint.idf)

    def rows(self, stage: Stage, batch: Batch, candidates: Sequence[int], sentences: np.ndarray | None) -> list[Row]:
        """Return a network's input for the query with each of some candidates. It is empty if they lack token states.

        :param sentences: For every candidate, which of the query's sentences is read. By default all its digest is.
        """
        if stage == "light" and self._config.aligns_states:
            left = self._state_row("left", batch, 0)
            rights = (left and self._state_row("right", batch, candidate + 1) for candidate in candidates)
            return [right and left | right for right in rights]
        chosen = [None if sentences is None else int(sentences[candidate]) for candidate in candidates]
        queries = {sentence: self.side(batch, 0, sentence) for sentence in set(chosen)}
        others = [self.side(batch, candidate + 1) for candidate in candidates]
        if stage == "light":
            lefts = {sentence: self.light_row("left", query) for sentence, query in queries.items()}
            return [lefts[at] | self.light_row("right", other) for at, other in zip(chosen, others, strict=True)]
        rows = []
        for sentence, candidate, other in zip(chosen, candidates, others, strict=True):
            # FBC's encoder is not symmetric, so a pair always goes in the same way round.
            is_swapped = self._config.symmetric and _order(batch, candidate + 1, None) < _order(batch, 0, sentence)
            rows.append(
                self.fbc_row(other, queries[sentence]) if is_swapped else self.fbc_row(queries[sentence], other)
            )
        return rows

    def side(self, batch: Batch, row: int, sentence: int | None = None) -> Side:
        """Return what a network reads of a row: its digest, or else its title and one sentence."""
        if sentence is not None:
            segments, language = _excerpt(batch, row, sentence), batch.languages[row]
            return Side(self._tokenizer(segments, language), term_keys(terms("\n".join(segments), language)))
        counted = batch.keys[row][batch.counts[batch.cells(row)] > 0]
        if batch.boilerplate and (batch.masked_sentences[row]["flags"] & IS_KEY).any():
            return Side(self._tokenizer(batch.segments(row), batch.languages[row]), counted)
        return Side(batch.tokens(row), counted)

    def light_row(self, name: str, side: Side) -> Row:
        assert self._config.light
        return self._inputs.light_row(name, side.tokens, self._config.light)

    def fbc_row(self, first: Side, second: Side) -> Row:
        assert self._config.fbc
        row = self._inputs.pair_row(first, second, self._config.fbc.max_tokens)
        return row if self._config.fbc.cross_encoder else apart(row)

    def samples(self, stage: Stage) -> list[Row]:
        """Return the batches that a conversion of the network is traced and calibrated with."""
        if stage == "light" and (light := self._config.light) and light.token_states:
            words = np.ones(light.max_tokens, word_table(light.width))
            left, right = (
                self._inputs.state_row(side, words[cut:], light) for side, cut in (("left", 0), ("right", 1))
            )
            return [pad([left]) | pad([right, right])]
        sides = [
            Side(self._tokenizer(Segments.of(document, digest)), term_keys(digest.term_counts))
            for document, digest in sample_documents()
        ]
        if stage == "light":
            return [pad([self.light_row("left", sides[0])]) | pad([self.light_row("right", side) for side in sides])]
        return [pad([self.fbc_row(first, second)]) for first, second in pairwise(sides)]

    def _state_row(self, side: str, batch: Batch, row: int) -> Row:
        assert self._config.light
        document = batch.documents[row]
        # The digest that the row is ranked by was made again if the text has changed, and the states are then stale.
        is_own = document.digest["source"] == (stored := digest_meta(document.record.whole.meta)).get("source")
        words = self._tower.states_in(stored) if is_own else None
        return {} if words is None else self._inputs.state_row(side, words, self._config.light)


class Matcher:
    """Gives the vectors of a checkpoint's tower, and the logits of its light matcher and FBC."""

    def __init__(
        self, checkpoint: Checkpoint, runtime: Runtime, token: str | None = None, *, cached_logits: int = 0
    ) -> None:
        """:param cached_logits: How many logits to keep. Over a story or a whole index, each close pair comes twice."""
        self.checkpoint, self.runtime, self.token = checkpoint, runtime, token
        self.inputs = PairInputs(checkpoint, token)
        self._logits: LRUCache[bytes, np.ndarray] = LRUCache(cached_logits)
        self._embedder = Embedder(checkpoint.tower, runtime, token)
        self._vectors = _VECTORS.setdefault(checkpoint, LRUCache(_CACHED_VECTORS))
        self._warn = WarnsOnce(logger)
        self._runners = {
            stage: Runner(
                NetworkSource(
                    identity=checkpoint.network_identity(stage),
                    build=partial(_build, checkpoint, stage, token),
                    samples=partial(self.inputs.samples, stage),
                    # The light matcher is so narrow that rounding would cost accuracy and save no time.
                    quantize=stage == "fbc",
                ),
                runtime,
            )
            for stage in checkpoint.networks
        }

    def load(self, stage: Stage) -> None:
        self._runners[stage].load()

    def read(self, stage: Stage, batch: Batch, sentences: np.ndarray | None, candidates: np.ndarray) -> Values:
        """Return a network's logits for some of a batch's candidates, by name."""
        logits = self.logits(stage, self.inputs.rows(stage, batch, candidates.tolist(), sentences))
        return dict(zip(self.checkpoint.config.logit_names(stage), logits.T, strict=True))

    def logits(self, stage: Stage, rows: Sequence[Row]) -> np.ndarray:
        """Return ``(rows, logits)``, with a column for each of the stage's ``logit_names``. An empty row gets NaN."""
        heads, keys = len(self.checkpoint.config.logit_names(stage)), [self._key(stage, row) for row in rows]
        logits = {key: known for key in keys if (known := self._logits.get(key)) is not None}
        new = {key: row for key, row in zip(keys, rows, strict=True) if row and key not in logits}
        for key, output in zip(new, np.reshape(self._run(stage, list(new.values())), (-1, heads)), strict=True):
            logits[key] = output
            self._logits.put(key, output)
        return np.array([logits.get(key, [np.nan] * heads) for key in keys], float).reshape(-1, heads)

    def embed(self, texts: Sequence[Segments]) -> np.ndarray:
        """Return the vectors of the checkpoint's own tower."""
        vectors = {segments: known for segments in texts if (known := self._vectors.get(segments)) is not None}
        new = [segments for segments in dict.fromkeys(texts) if segments not in vectors]
        for segments, vector in zip(new, self._embedder.embed(new), strict=True):
            vectors[segments] = vector
            self._vectors.put(segments, vector)
        return np.array([vectors[segments] for segments in texts])

    def comparable(self, batch: Batch, usual_cosine: float, embeds_up_to: int) -> tuple[Batch, float]:
        """Keep the vectors of one tower, and return them with the factor that puts them on the checkpoint's scale.

        One encoder gives unrelated texts a cosine of 0.1, and another of 0.8. So another's distances are stretched
        until the candidates' mean cosine with the query is the usual one, and one set of weights serves both.
        """
        tower, config = self._chosen_tower(batch), self.checkpoint.config
        if not {tower, None}.issuperset(batch.towers):
            pairs = zip(batch.vectors, batch.towers, strict=True)
            vectors = [vector if own == tower else None for vector, own in pairs]
            batch = replace(batch, vectors=vectors, towers=[own if own == tower else None for own in batch.towers])
        if tower == self.checkpoint.tower.identity:
            return self._with_missing_vectors(batch, max(embeds_up_to, config.embeds_up_to)), 1
        if tower in config.earlier_towers:
            return batch, 1
        query, known = batch.vectors[0], [vector for vector in batch.vectors[1:] if vector is not None]
        if query is None or not known:
            return replace(batch, vectors=[None] * len(batch)), 1
        distance = 1 - float(np.einsum("ij,j->i", np.array(known), query).mean())
        return batch, (1 - usual_cosine) / max(distance, _LEAST_DISTANCE)

    def _key(self, stage: Stage, row: Row) -> bytes:
        """A symmetric light matcher gives a pair one logit, whichever is on the left."""
        if stage == "fbc" or not (row and self.checkpoint.config.symmetric):
            return input_key(row)
        return b"".join(sorted([input_key(_side(row, "left")), input_key(_side(row, "right"))]))

    def _run(self, stage: Stage, rows: Sequence[Row]) -> list[np.ndarray]:
        if stage == "light" and len({id(row["left"]) for row in rows}) == 1:
            # One query is encoded once.
            return self._runners[stage].run([_side(row, "right") for row in rows], shared=_side(rows[0], "left"))
        return self._runners[stage].run(rows)

    def _chosen_tower(self, batch: Batch) -> str:
        own, query, brought = self.checkpoint.tower.identity, batch.towers[0], dict.fromkeys(batch.towers[1:])
        fitted_for = (tower for tower in (own, *self.checkpoint.config.earlier_towers) if tower in brought)
        chosen = query if query and query in brought else next(fitted_for, own)
        if unused := [tower for tower in brought if tower not in (chosen, None)]:
            self._warn(
                f"some candidates' vectors are not used, since they are {_described(unused[0])} and the query's is "
                f"{_described(query)}. Give the ranker a query_embedding by the candidates' embedder."
            )
        return chosen

    def _with_missing_vectors(self, batch: Batch, most: int) -> Batch:
        """Make the missing vectors if they are few, or if nothing else can compare two of the languages."""
        missing = [row for row, vector in enumerate(batch.vectors) if vector is None] if most else []
        if not missing or (len(missing) > most and len(set(batch.languages) - {None}) < 2):
            return batch
        made = iter(self.embed(list(map(batch.segments, missing))))
        return replace(batch, vectors=[next(made) if vector is None else vector for vector in batch.vectors])


def input_key(row: Row) -> bytes:
    """Return a hash of a network's input. A logit depends on nothing else."""
    return hashlib.blake2b(
        np.concatenate([[*map(len, row.values())], *row.values()]).tobytes(), digest_size=16
    ).digest()


def _side(row: Row, side: str) -> Row:
    return {name: row[name] for name in (side, f"{side}_bands")}


def _build(checkpoint: Checkpoint, stage: Stage, token: str | None) -> Any:
    network: Any = checkpoint.build(stage, token)
    return network.with_folded_words() if stage == "light" and not checkpoint.config.aligns_states else network


def _excerpt(batch: Batch, row: int, sentence: int) -> Segments:
    return Segments(prose(batch.title(row)), "", batch.sentence_text(row, sentence))


def _order(batch: Batch, row: int, sentence: int | None) -> tuple[str, ...]:
    if sentence is not None:
        return _excerpt(batch, row, sentence)
    digest = batch.digest(row)
    return (*Segments.of(batch.document(row), digest), *digest.term_counts)


def _described(tower: str | None) -> str:
    return "missing" if tower is None else tower if " " in tower else f"of the tower {tower}"
