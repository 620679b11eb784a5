"""Running queries on a few threads, and turning their failures into statuses."""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException

from haystack_fbc import processes
from haystack_fbc.errors import FBCError, InputError, UnknownIdError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

MOST_WAITING = 64
_RETRY = {"Retry-After": "1"}


class Workers:
    """Use it from one event loop. Each thread keeps buffers of its own, so their number is fixed."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(max(2, min(len(processes.cores()), 8)))
        self._waiting = 0

    async def run(self, work: Callable[[], Result]) -> Result:
        if self._waiting >= MOST_WAITING:
            raise HTTPException(503, f"{MOST_WAITING} requests are waiting. Try again shortly.", _RETRY)
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._threads.submit(work))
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
        finally:
            self._waiting -= 1
