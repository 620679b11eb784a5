"""Querying many stored ids, with a process on each core."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing import SimpleQueue, get_context
from typing import TYPE_CHECKING, TypeVar

from haystack_fbc.cli.running import import_quickly, prepare_process
from haystack_fbc.errors import UnknownIdError
from haystack_fbc.jobs.requests import Scope
from haystack_fbc.record import Record
from haystack_fbc.support import processes

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import Searcher

_AT_ONCE = 32
# Starting a process costs about as much as this many queries.
_WORTH_A_PROCESS = 100
# Each process holds the networks, and its own copy of the FAISS index.
_MOST_PROCESSES = 8

T = TypeVar("T")
Work = Callable[["Searcher", Record], T]
"""Gives a result for a document. Other processes run it, so it must be a module's function, or a partial of one."""

_searcher: "Searcher"


def for_each(
    ids: Sequence[str], searcher: "Searcher", scope: Scope, work: Work[T], remedy: str
) -> Iterator[dict[str, T]]:
    """Yield what ``work`` gives for each id, in batches and in order.

    :param remedy: What to tell the user if a process is killed.
    """
    shares = [ids[at : at + _AT_ONCE] for at in range(0, len(ids), _AT_ONCE)]
    if (count := min(len(cores := processes.cores()), len(ids) // _WORTH_A_PROCESS, _MOST_PROCESSES)) < 2:
        yield from (_done(searcher, work, share) for share in shares)
        return
    own_cores: SimpleQueue[list[int]] = get_context("spawn").SimpleQueue()
    for number in range(count):
        own_cores.put(cores[number::count])
    pool = processes.pool(count, partial(_keep_to, own_cores))
    try:
        with processes.explaining_a_lost_worker(remedy):
            # The pool's own map cancels its futures while a broken pool fails them, which crashes Python 3.11's pool.
            waiting = deque(pool.submit(_done_in_worker, scope, work, share) for share in shares)
            while waiting:
                yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _done(searcher: "Searcher", work: Work[T], ids: Sequence[str]) -> dict[str, T]:
    results = {}
    for id_ in ids:
        # A feed may have deleted the document since the ids were listed.
        with suppress(UnknownIdError):
            results[id_] = work(searcher, searcher.document(id_))
    return results


def _keep_to(own_cores: "SimpleQueue[list[int]]") -> None:
    """Restrict this process to its own cores, since the libraries start a thread for each core that they may use."""
    # Each process would take a share of a GPU's memory, and the work is nearly all the processor's.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, own_cores.get())


def _done_in_worker(scope: Scope, work: Work[T], ids: Sequence[str]) -> dict[str, T]:
    global _searcher
    if "_searcher" not in globals():
        prepare_process("haystack_fbc")
        import_quickly("haystack_fbc.jobs.searcher", scope.index)
        from haystack_fbc.jobs.searcher import Searcher

        _searcher = Searcher(scope)
    return _done(_searcher, work, ids)
