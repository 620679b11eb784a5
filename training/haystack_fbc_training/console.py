"""What a run shows while it works: its progress, within the time that it has, and its tables."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rich.console import Console
from rich.progress import track as bar

logger = logging.getLogger(__name__)

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 60
# A figure from fewer would mean nothing.
_LEAST_ITEMS = 8


@dataclass(frozen=True)
class Deadline:
    """When some work has to end. By default it never has to."""

    at: float = math.inf

    @classmethod
    def after(cls, minutes: float | None) -> "Deadline":
        return cls(time.monotonic() + 60 * minutes) if minutes else cls()

    @property
    def seconds_left(self) -> float:
        return max(self.at - time.monotonic(), 0)

    def share(self, fraction: float) -> "Deadline":
        """Return the deadline of a step that may take this much of the time that is left."""
        return Deadline(time.monotonic() + fraction * self.seconds_left)

    def limit(self, items: Sequence[T], description: str) -> Iterator[T]:
        """Yield the items until the time is up, and show the progress."""
        for done, item in enumerate(track(items, description)):
            if done >= _LEAST_ITEMS and not self.seconds_left:
                return
            yield item


NO_DEADLINE = Deadline()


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


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[cell.replace("|", "\\|") for cell in line] for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
