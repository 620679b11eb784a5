"""Analysing documents on every core, a little ahead of the batch that is being embedded and stored."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial

from haystack_fbc.models.config import BackboneConfig
from haystack_fbc.ranking.analysis import Analyser
from haystack_fbc.record import Record
from haystack_fbc.stores.preparing import analysed_for_index
from haystack_fbc.support import processes
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.entities import RULES
from haystack_fbc.text.fields import MetaFields

# Starting a process costs as much as this many documents.
_WORTH_A_PROCESS = 256
_AT_ONCE, _BATCHES_AHEAD = 16, 2
# The rules are quick, so one process keeps several cores of the tower busy. spaCy is slower, and takes 300 MB in each.
_CORES_A_PROCESS_WITH_RULES, _MOST_PROCESSES = 4, 16


def analysed_ahead(
    batches: Iterable[list[Record]], backbone: BackboneConfig, settings: DigestSettings
) -> Iterator[list[Record]]:
    """Yield the batches in order, with all that is made from their texts but the vectors.

    A short run starts no process.
    """
    analyse, cores, count = partial(_analysed, backbone, settings), len(processes.cores()), 0
    size = min(-(-cores // _CORES_A_PROCESS_WITH_RULES) if settings.entities == RULES else cores, _MOST_PROCESSES)
    pool: ProcessPoolExecutor | None = None
    waiting: deque[list[Future[list[Record]]]] = deque()
    with processes.explaining_a_lost_worker("What was stored is kept."), ExitStack() as stack:
        for batch in batches:
            count += len(batch)
            if pool is None and count > _WORTH_A_PROCESS and cores > 1:
                pool = processes.pool(size)
                stack.callback(pool.shutdown, cancel_futures=True)
            if pool is None:
                yield analyse(batch)
                continue
            waiting.append([pool.submit(analyse, batch[at : at + _AT_ONCE]) for at in range(0, len(batch), _AT_ONCE)])
            if len(waiting) > _BATCHES_AHEAD:
                yield _joined(waiting.popleft())
        yield from map(_joined, waiting)


def _joined(shares: Sequence[Future[list[Record]]]) -> list[Record]:
    return [document for share in shares for document in share.result()]


def _analysed(backbone: BackboneConfig, settings: DigestSettings, documents: Sequence[Record]) -> list[Record]:
    analyser = Analyser(backbone, MetaFields())
    return [analysed_for_index(analyser, document, settings) for document in documents]
