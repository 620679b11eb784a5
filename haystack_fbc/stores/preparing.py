"""Giving documents what an index stores beside their text: a digest, features and a vector.

In a long run, worker processes make the first two, a little ahead of the batch that is being embedded and stored.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from more_itertools import sliced

from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import BackboneConfig
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.token_states import TOKEN_STATES_KEY
from haystack_fbc.models.tower import Tower
from haystack_fbc.models.vector_marks import Vector, mark, tower_of
from haystack_fbc.ranking.analysis import Analyser
from haystack_fbc.record import Record
from haystack_fbc.stores.interface import search_entries
from haystack_fbc.support import processes
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, detected_language, own_digest
from haystack_fbc.text.entities import RULES
from haystack_fbc.text.fields import MetaFields

_AS_QUERY = "as_query"

# Starting a process costs as much as this many documents.
_WORTH_A_PROCESS = 256
_AT_ONCE, _BATCHES_AHEAD = 16, 2
# The rules are quick, so one process keeps several cores of the tower busy. spaCy is slower, and takes 300 MB in each.
_CORES_A_PROCESS_WITH_RULES, _MOST_PROCESSES = 4, 16


class Preparer:
    """Adds a digest, features and a vector to documents. Any that a document already has are not made again."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        runtime: Runtime,
        fields: MetaFields,
        token: str | None = None,
        tower: Tower | None = None,
    ) -> None:
        """:param tower: It makes the vectors in index of the checkpoint's own."""
        self.tower, self.analyser = tower or checkpoint.tower, Analyser(checkpoint.config.backbone, fields, token)
        self._fields, self._embedder = fields, Embedder(self.tower, runtime, token)

    def prepare(
        self,
        documents: Sequence[Record],
        settings: DigestSettings,
        *,
        any_digest: bool = False,
        as_queries: bool = False,
    ) -> list[Record]:
        """Return the documents with their digests, features and vectors.

        :param any_digest: Keep an existing digest of the document's text, whatever settings it was made with.
        :param as_queries: Embed them with the encoder's prompt for queries.
        """
        as_queries &= self.tower.config.query_prompt != self.tower.config.document_prompt
        results, waiting = [], {}
        for index, brought in enumerate(documents):
            own_settings = self._own_settings(brought) if any_digest else None
            document, _ = self.analyser.analysed(brought, own_settings or settings)
            digest = document.meta[DIGEST_KEY]
            is_embedded = tower_of(digest, document.embedding) == self.tower.identity
            if not is_embedded or self.tower.misses_states(digest) or as_queries != (_AS_QUERY in digest):
                plain = self._fields.plain(document.content, document.meta)
                waiting[index] = Segments.of(plain, Digest.from_meta(digest))
            results.append(document)
        languages = [detected_language(results[index].meta) for index in waiting]
        embedded = self._embedder.embed_for_index(list(waiting.values()), languages, as_queries=as_queries)
        for index, (vector, states) in zip(waiting, embedded, strict=True):
            document, added = results[index], {_AS_QUERY: as_queries, TOKEN_STATES_KEY: states}
            digest = {name: value for name, value in document.meta[DIGEST_KEY].items() if name not in added}
            digest |= mark(self.tower.identity, vector) | {name: value for name, value in added.items() if value}
            results[index] = replace(
                document, embedding=Vector(vector.tolist()), meta=document.meta | {DIGEST_KEY: digest}
            )
        return results

    def with_features(self, document: Record) -> Record:
        """Add only the features. A document whose digest is missing, or is not of its text, stays as it is."""
        settings = self._own_settings(document)
        return _with_entries(self.analyser, document, settings) if settings else document

    def _own_settings(self, document: Record) -> DigestSettings | None:
        digest = own_digest(document.meta, self._fields.plain(document.content, document.meta))
        return DigestSettings.from_fingerprint(digest["settings"]) if digest else None


def analysed_ahead(
    batches: Iterable[list[Record]], backbone: BackboneConfig, settings: DigestSettings
) -> Iterator[list[Record]]:
    """Yield the batches in order, with all that is made from their texts but the vectors.

    A short run starts no process.
    """
    analyse = partial(_analysed, backbone, settings)
    cores = len(processes.cores())
    workers = math.ceil(cores / _CORES_A_PROCESS_WITH_RULES) if settings.entities == RULES else cores
    count = 0
    pool: ProcessPoolExecutor | None = None
    waiting: deque[list[Future[list[Record]]]] = deque()
    with processes.explaining_a_lost_worker("What was stored is kept."), ExitStack() as stack:
        for batch in batches:
            count += len(batch)
            if pool is None and count > _WORTH_A_PROCESS and cores > 1:
                pool = processes.pool(min(workers, _MOST_PROCESSES))
                stack.callback(pool.shutdown, cancel_futures=True)
            if pool is None:
                yield analyse(batch)
                continue
            waiting.append([pool.submit(analyse, share) for share in sliced(batch, _AT_ONCE)])
            if len(waiting) > _BATCHES_AHEAD:
                yield _joined(waiting.popleft())
        yield from map(_joined, waiting)


def _joined(shares: Sequence[Future[list[Record]]]) -> list[Record]:
    return [document for share in shares for document in share.result()]


def _analysed(backbone: BackboneConfig, settings: DigestSettings, documents: Sequence[Record]) -> list[Record]:
    analyser = Analyser(backbone, MetaFields())
    return [_with_entries(analyser, document, settings) for document in documents]


def _with_entries(analyser: Analyser, document: Record, settings: DigestSettings) -> Record:
    """Return the document with its digest, its features and its search entries, all from one pass over its text."""
    analysed, text = analyser.analysed(document, settings)
    return replace(analysed, entries=search_entries(analysed, text)) if text else analysed
