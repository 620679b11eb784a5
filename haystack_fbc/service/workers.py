"""Running requests on a few threads, in fair turns, and turning their failures into statuses."""

import asyncio
import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Literal, NamedTuple, TypeVar

from fastapi import HTTPException, Request

from haystack_fbc.errors import FBCError, InputError, UnknownIdError
from haystack_fbc.support import processes

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Kind = Literal["search", "query", "many queries", "large", "write"]
"""A timeline, an article's page and a draft's sentences each take many queries. A book-length text is large."""

MOST_WAITING = 64
LARGE_BYTES = 200_000
_MOST_LARGE_WAITING, _MOST_THREADS = 4, 8
_CLIENT_GONE = 499
_RETRY = {"Retry-After": "1"}


class Workers:
    """The threads that run requests. Use one event loop.

    Each kind of request has threads and a queue of its own, so that none waits for a slower kind. The number of threads
    is fixed, since each has its own buffers.
    """

    def __init__(self) -> None:
        cores = min(len(processes.cores()), _MOST_THREADS)
        self._lanes: dict[Kind, _Lane] = {
            "search": _Lane(2, MOST_WAITING),
            "query": _Lane(max(2, cores), MOST_WAITING),
            "many queries": _Lane(max(2, cores // 2), MOST_WAITING),
            "large": _Lane(1, _MOST_LARGE_WAITING),
            "write": _Lane(1, MOST_WAITING),
        }

    @property
    def waiting(self) -> int:
        return sum(lane.waiting for lane in self._lanes.values())

    async def run(self, request: Request, kind: Kind, work: Callable[[], Result], *, size: int = 0) -> Result:
        """Return what ``work`` returns, once the request has had its turn.

        :param size: That of the text to read, beyond the request's body.
        """
        is_large = kind != "write" and len(await request.body()) + size > LARGE_BYTES
        lane = self._lanes["large" if is_large else kind]
        try:
            return await lane.run(request, work)
        except HTTPException:
            raise
        except InputError as error:
            raise HTTPException(404 if isinstance(error, UnknownIdError) else 422, str(error)) from None
        except FBCError as error:
            logger.error("Error: %s", error)
            raise HTTPException(
                503, "The index cannot answer at present. The service's log says why.", _RETRY
            ) from None
        except Exception as error:
            # An error's message, and Hayhooks' own tracebacks, could quote the article.
            cause = error.__cause__ or error
            logger.error("%s at\n%s", type(cause).__name__, "".join(traceback.format_tb(cause.__traceback__)))
            raise HTTPException(500, "The request failed. The service's log says where.") from None


class _Job(NamedTuple):
    work: Callable[[], Any]
    outcome: Future[Any]


class _Lane:
    """Some threads and their queue. Clients take turns, so one that sends many requests delays only itself."""

    def __init__(self, threads: int, most_waiting: int) -> None:
        self._threads = ThreadPoolExecutor(threads)
        self._most_waiting = most_waiting
        # The client whose turn is next comes first. Only those with a job that has not begun are here.
        self._queues: dict[str, list[_Job]] = {}
        self._lock = threading.Lock()
        self.waiting = 0

    async def run(self, request: Request, work: Callable[[], Result]) -> Result:
        """Run ``work`` on a thread. If the client hangs up before it begins, it is dropped."""
        client, job = request.client.host if request.client else "", _Job(work, Future())
        self._admit(client, job)
        self.waiting += 1
        done = asyncio.wrap_future(job.outcome)
        # The body has been read, so the only message left to come is that the client has gone.
        gone = asyncio.ensure_future(request.receive())
        try:
            either: list[asyncio.Future[Any]] = [done, gone]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not done.done():
                raise HTTPException(_CLIENT_GONE, "The client hung up.")
            return done.result()
        finally:
            self.waiting -= 1
            with self._lock:
                self._withdraw(client, job)
            done.cancel()
            gone.cancel()

    def _admit(self, client: str, job: _Job) -> None:
        """Queue the job. If the lane is full, the client with most in the queue loses its last."""
        with self._lock:
            if self.waiting >= self._most_waiting:
                full = HTTPException(503, f"{self._most_waiting} requests are waiting. Try again shortly.", _RETRY)
                busiest, jobs = max(self._queues.items(), key=lambda queue: len(queue[1]), default=(client, []))
                if len(jobs) <= len(self._queues.get(client, ())) + 1:
                    raise full
                self._withdraw(busiest, last := jobs[-1])
                last.outcome.set_exception(full)
            self._queues.setdefault(client, []).append(job)
        self._threads.submit(self._run_next)

    def _withdraw(self, client: str, job: _Job) -> None:
        if job in (jobs := self._queues.get(client, [])):
            jobs.remove(job)
            if not jobs:
                del self._queues[client]

    def _run_next(self) -> None:
        with self._lock:
            if not self._queues:
                return
            client = next(iter(self._queues))
            job, *later = self._queues.pop(client)
            if later:
                self._queues[client] = later
        if job.outcome.set_running_or_notify_cancel():
            try:
                job.outcome.set_result(job.work())
            except BaseException as error:
                job.outcome.set_exception(error)
