"""What the runs over a whole archive share: a process on each core, and a lock on the file that they write.

A worker must choose its cores before it imports the libraries, so this module does not import the ``Searcher``.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from multiprocessing import SimpleQueue, get_context
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from filelock import AcquireReturnProxy, FileLock, Timeout

from haystack_fbc.cli.running import (
    explaining_write_errors,
    import_haystack,
    prepare_process,
    progress_bar,
    quick_imports,
)
from haystack_fbc.errors import InputError, UnknownIdError
from haystack_fbc.record import Record
from haystack_fbc.stores.engines.connection import is_url
from haystack_fbc.support import processes

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import Searcher, SearcherSettings

_AT_ONCE = 32
# Starting a process costs about as much as this many queries.
_WORTH_A_PROCESS = 100
# Each process holds the networks, and its own copy of the FAISS index.
_MOST_PROCESSES = 8

T = TypeVar("T")
Work = Callable[["Searcher", Record], T]
"""Gives a result for a document. Other processes run it, so it must be a module's function, or a partial of one."""

_worker_searcher: "Searcher | None" = None


def locked(path: Path, if_busy: str = "Another run is writing", advice: str = "") -> AcquireReturnProxy:
    """Take the lock on a file that only one run may write, for a ``with`` block. It makes the file's folder."""
    with explaining_write_errors(path, advice):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(path.with_name(f".{path.name}.lock")).acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"{if_busy} {path}.") from error


def for_each(
    ids: Sequence[str], searcher: "Searcher", work: Work[T], label: str, remedy: str, has_bar: bool = True
) -> Iterator[dict[str, T]]:
    """Yield what ``work`` gives for each id, in batches and in order, with a progress bar.

    :param remedy: What to tell the user if a process is killed.
    """
    batches = [ids[start : start + _AT_ONCE] for start in range(0, len(ids), _AT_ONCE)]
    count = min(len(processes.cores()), len(ids) // _WORTH_A_PROCESS, _MOST_PROCESSES)
    if count < 2:
        finished = (_done(searcher, work, batch) for batch in batches)
    else:
        finished = _in_processes(count, searcher.settings, work, batches, remedy)
    with closing(finished), progress_bar(label, len(ids), shown=has_bar, in_logs=True) as advance:
        for results in finished:
            yield results
            advance(len(results))


def _in_processes(
    count: int, settings: "SearcherSettings", work: Work[T], batches: Sequence[Sequence[str]], remedy: str
) -> Generator[dict[str, T], None, None]:
    cores = processes.cores()
    own_cores: SimpleQueue[list[int]] = get_context("spawn").SimpleQueue()
    for number in range(count):
        own_cores.put(cores[number::count])
    pool = processes.pool(count, partial(_start_worker, own_cores))
    try:
        with processes.explaining_a_lost_worker(remedy):
            # The pool's own map cancels its futures while a broken pool fails them, which crashes Python 3.11's pool.
            waiting = deque(pool.submit(_done_in_worker, settings, work, batch) for batch in batches)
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


def _start_worker(own_cores: "SimpleQueue[list[int]]") -> None:
    """Restrict this process to its own cores, and then import the libraries, which start a thread for each core."""
    # Each process would take a share of a GPU's memory, and the work is nearly all the processor's.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, own_cores.get())
    prepare_process("haystack_fbc")
    with quick_imports():
        import_module("haystack_fbc.jobs.searcher")


def _done_in_worker(settings: "SearcherSettings", work: Work[T], ids: Sequence[str]) -> dict[str, T]:
    global _worker_searcher
    if _worker_searcher is None:
        from haystack_fbc.jobs.searcher import Searcher

        if is_url(settings.index):
            import_haystack()
        _worker_searcher = Searcher(settings)
    return _done(_worker_searcher, work, ids)
