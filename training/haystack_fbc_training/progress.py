"""Progress on standard error: a bar on a terminal, a line now and then in a log."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track as bar

logger = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 60


def track(items: Sequence[T], description: str) -> Iterator[T]:
    console = Console(stderr=True)
    if console.is_terminal:
        yield from bar(items, description, console=console, transient=True)
        return
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            logger.info("%s: %d of %d", description, done, len(items))
            last = time.monotonic()
        yield item
