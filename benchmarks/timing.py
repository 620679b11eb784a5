"""Timing several systems on the same queries, and saying where one's time goes."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from haystack_fbc.ranking.items import PROFILES


class Timed(NamedTuple):
    seconds: list[float]
    answers: list[Any]

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))

    def cells(self) -> dict[str, str]:
        return {"Median, ms": f"{1e3 * self.median:,.0f}", "95th, ms": f"{1e3 * np.percentile(self.seconds, 95):,.0f}"}


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def take_turns(
    systems: Mapping[str, Callable[[Any], Any]], queries: Sequence[Any], warm_up: int = 3
) -> dict[str, Timed]:
    """Each query goes to every system in turn, so that a slow spell of the machine hits them alike."""
    results = {name: Timed([], []) for name in systems}
    for at, query in enumerate(queries):
        for name, system in systems.items():
            forget_documents()
            start = time.perf_counter()
            answer = system(query)
            if at >= warm_up:
                results[name].seconds.append(time.perf_counter() - start)
                results[name].answers.append(answer)
    return results


def forget_documents() -> None:
    """Empty the rankers' caches, as in an archive too large to meet a document twice."""
    for profiles in PROFILES.values():
        profiles.clear()


@contextmanager
def stopwatches(parts: Mapping[str, tuple[object, str]]) -> Iterator[Counter[str]]:
    """Add up the seconds spent in each named attribute of a class or module."""
    spent: Counter[str] = Counter()

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            spent[name.format(*arguments)] += time.perf_counter() - start
            return result

        return run

    with ExitStack() as stack:
        for name, (owner, attribute) in parts.items():
            stack.enter_context(patch.object(owner, attribute, timed(name, getattr(owner, attribute))))
        yield spent
