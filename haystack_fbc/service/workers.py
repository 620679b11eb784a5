"""Running queries on a few threads, and turning their failures into statuses."""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastapi import HTTPException, Request

from haystack_fbc.errors import FBCError, InputError, UnknownIdError
from haystack_fbc.support import processes

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

MOST_WAITING = 64
LARGE_BYTES = 200_000
_MOST_LARGE_WAITING = 4
_CLIENT_GONE = 499
_RETRY = {"Retry-After": "1"}


class Workers:
    """The threads that run queries. Their number is fixed, since each has its own buffers. Use one event loop."""

    def __init__(self) -> None:
        self._usual = _Lane(max(2, min(len(processes.cores()), 8)), MOST_WAITING)
        # A book-length query takes seconds, so large requests must not occupy the threads that serve ordinary ones.
        self._large = _Lane(1, _MOST_LARGE_WAITING)
        self._writing = _Lane(1, MOST_WAITING)

    @property
    def waiting(self) -> int:
        return self._usual.waiting + self._large.waiting + self._writing.waiting

    async def run(self, request: Request, work: Callable[[], Result], *, writes: bool = False, size: int = 0) -> Result:
        """:param size: That of the text to read, if the request's body does not hold it."""
        is_large = len(await request.body()) + size > LARGE_BYTES
        lane = self._writing if writes else self._large if is_large else self._usual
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


class _Lane:
    def __init__(self, threads: int, most_waiting: int) -> None:
        self._threads = ThreadPoolExecutor(threads)
        self._most_waiting = most_waiting
        self.waiting = 0

    async def run(self, request: Request, work: Callable[[], Result]) -> Result:
        """Run ``work`` on a thread. If the client hangs up before it begins, it is dropped."""
        if self.waiting >= self._most_waiting:
            raise HTTPException(503, f"{self._most_waiting} requests are waiting. Try again shortly.", _RETRY)
        self.waiting += 1
        done = asyncio.wrap_future(self._threads.submit(work))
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
            done.cancel()
            gone.cancel()
