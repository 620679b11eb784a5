"""Timing several systems on the same queries."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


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
            start = time.perf_counter()
            answer = system(query)
            if at >= warm_up:
                results[name].seconds.append(time.perf_counter() - start)
                results[name].answers.append(answer)
    return results
