"""Worker processes that exit when the command does, even if it is killed."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager

from haystack_fbc.errors import FBCError


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def pool(size: int, prepare: Callable[[], None] | None = None) -> ProcessPoolExecutor:
    """Return a pool of spawned processes that ignore Ctrl-C, and exit when their parent does."""
    return ProcessPoolExecutor(size, multiprocessing.get_context("spawn"), _start, (prepare,))


@contextmanager
def explaining_a_lost_worker(what_is_kept: str) -> Iterator[None]:
    """Turn a broken pool's error into one that tells the user what to do."""
    try:
        yield
    except BrokenExecutor as error:
        raise FBCError(
            "A worker process was killed, most likely for lack of memory. "
            f"Free some memory, and run the same command again. {what_is_kept}"
        ) from error


def _start(prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()
    if prepare:
        prepare()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
