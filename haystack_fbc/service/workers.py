"""Running requests on a few threads, round-robin by client, and turning their failures into statuses."""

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
        self._by_kind: dict[Kind, _Queue] = {
            "search": _Queue(2, MOST_WAITING),
            "query": _Queue(max(2, cores), MOST_WAITING),
            "many queries": _Queue(max(2, cores // 2), MOST_WAITING),
            "large": _Queue(1, _MOST_LARGE_WAITING),
            "write": _Queue(1, MOST_WAITING),
        }

    @property
    def waiting(self) -> int:
        return sum(queue.waiting for queue in self._by_kind.values())

    async def run(self, request: Request, kind: Kind, work: Callable[[], Result], *, size: int = 0) -> Result:
        """Return what ``work`` returns, once the request has had its turn.

        :param size: That of the text to read, beyond the request's body.
        """
        is_large = kind != "write" and len(await request.body()) + size > LARGE_BYTES
        queue = self._by_kind["large" if is_large else kind]
        try:
            return await queue.run(request, work)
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


class _Queue:
    """Some threads and their queue. Clients take turns, so one that sends many requests delays only itself."""

    def __init__(self, threads: int, most_waiting: int) -> None:
        self._threads = ThreadPoolExecutor(threads)
        self._most_waiting = most_waiting
        # The client whose turn is next comes first. Only those with a job that has not begun are here.
        self._by_client: dict[str, list[_Job]] = {}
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
        """Queue the job. If the queue is full, the client with most in it loses its last."""
        with self._lock:
            if self.waiting >= self._most_waiting:
                full = HTTPException(503, f"{self._most_waiting} requests are waiting. Try again shortly.", _RETRY)
                busiest, jobs = max(self._by_client.items(), key=lambda item: len(item[1]), default=(client, []))
                if len(jobs) <= len(self._by_client.get(client, ())) + 1:
                    raise full
                self._withdraw(busiest, last := jobs[-1])
                last.outcome.set_exception(full)
            self._by_client.setdefault(client, []).append(job)
        self._threads.submit(self._run_next)

    def _withdraw(self, client: str, job: _Job) -> None:
        if job in (jobs := self._by_client.get(client, [])):
            jobs.remove(job)
            if not jobs:
                del self._by_client[client]

    def _run_next(self) -> None:
        with self._lock:
            if not self._by_client:
                return
            client = next(iter(self._by_client))
            job, *later = self._by_client.pop(client)
            if later:
                self._by_client[client] = later
        if job.outcome.set_running_or_notify_cancel():
            try:
                job.outcome.set_result(job.work())
            except BaseException as error:
                job.outcome.set_exception(error)
