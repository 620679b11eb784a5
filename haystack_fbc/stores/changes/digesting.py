"""Making digests on every core, a little ahead of the batch that is being stored."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any

from haystack_fbc.record import Record
from haystack_fbc.support import processes
from haystack_fbc.text.digest import DIGEST_KEY, DigestSettings, digest_meta, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.entities import RULES
from haystack_fbc.text.fields import MetaFields

Batch = list[Record]

# Starting a process costs as much as this many digests.
_WORTH_A_PROCESS = 256
_AT_ONCE = 16
# The rules are quick, so two processes keep the tower busy. spaCy is slower, and takes 300 MB in each process.
_MOST_WITH_RULES, _MOST_WITH_SPACY = 2, 16


def digested_ahead(batches: Iterable[Batch], settings: DigestSettings) -> Iterator[Batch]:
    """Digest the batches in worker processes, and yield them in order.

    A short run is left for the indexer to digest.
    """
    with processes.explaining_a_lost_worker("What was stored is kept."), closing(_Workers(settings)) as workers:
        waiting: deque[tuple[Batch, list[Future[dict[int, dict[str, Any]]]]]] = deque()
        for batch in batches:
            waiting.append((batch, workers.submit(batch)))
            while waiting and (len(waiting) > 2 or not waiting[0][1]):
                yield _with_digests(*waiting.popleft())
        yield from (_with_digests(*each) for each in waiting)


class _Workers:
    def __init__(self, settings: DigestSettings) -> None:
        self._settings = settings
        self._pool: ProcessPoolExecutor | None = None
        self._needed = 0

    def submit(self, batch: Batch) -> list[Future[dict[int, dict[str, Any]]]]:
        plains = [MetaFields().plain(each.content, each.meta) for each in batch]
        needed = [(at, plain) for at, plain in enumerate(plains) if not self._is_digested(batch[at], plain)]
        self._needed += len(needed)
        if self._needed <= _WORTH_A_PROCESS or (cores := len(processes.cores())) == 1:
            return []
        if self._pool is None:
            most = _MOST_WITH_RULES if self._settings.entities == RULES else _MOST_WITH_SPACY
            self._pool = processes.pool(min(cores, most))
        shares = (needed[at : at + _AT_ONCE] for at in range(0, len(needed), _AT_ONCE))
        return [self._pool.submit(_digest, share, self._settings) for share in shares]

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _is_digested(self, document: Record, plain: PlainDocument) -> bool:
        digest = digest_meta(document.meta)
        return digest.get("source") == plain.fingerprint and self._settings.accepts(digest["settings"])


def _with_digests(batch: Batch, futures: Sequence[Future[dict[int, dict[str, Any]]]]) -> Batch:
    made = {at: digest for future in futures for at, digest in future.result().items()}
    return [
        replace(each, meta=each.meta | {DIGEST_KEY: made[at]}) if at in made else each for at, each in enumerate(batch)
    ]


def _digest(documents: Sequence[tuple[int, PlainDocument]], settings: DigestSettings) -> dict[int, dict[str, Any]]:
    return {at: digest_of(document, settings).to_meta() for at, document in documents}
