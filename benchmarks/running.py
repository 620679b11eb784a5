"""What the four benchmarks share: options and parts, keeping finished work, timing, and printing a table."""

import json
import math
import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
Cell = str | float | np.ndarray
"""An array holds a value for each query, and is printed as its mean with half the width of a 95% interval."""
Row = Mapping[str, Cell]
Table = Mapping[str, Row]


def arguments(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="The folder that holds the data sets.")
    parser.add_argument("--split", default="test", choices=("dev", "test"))
    parser.add_argument(
        "--work", type=Path, default=Path("runs/benchmarks"), help="Keeps finished work. Delete it after a change."
    )
    return parser


def run_parts(parser: ArgumentParser, parts: Mapping[str, Callable[[Namespace], Table]]) -> None:
    """Run the parts that ``--parts`` names, and print each one's table."""
    os.environ.setdefault("HAYSTACK_TELEMETRY_ENABLED", "False")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts), help="By default, all of them.")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        _print_table(name, parts[name](options))


def cached(file: Path, make: Callable[[], T]) -> T:
    """Return what ``make`` returns, from a JSON file if an earlier run left one."""
    if not file.exists():
        file.write_text(json.dumps(make()), "utf-8")
    return json.loads(file.read_text("utf-8"))


def transposed(table: Table) -> Table:
    return {title: {name: row.get(title, "") for name, row in table.items()} for title in _titles(table)}


def mean_row(table: Table) -> Row:
    """Return the mean of each column of numbers. Every row that has a figure there counts the same."""
    means = {}
    for title, column in transposed(table).items():
        if figures := [np.mean(cell) for cell in column.values() if not isinstance(cell, str) and np.size(cell)]:
            means[title] = float(np.mean(figures))
    return means


def _titles(table: Table) -> list[str]:
    return list(dict.fromkeys(title for row in table.values() for title in row))


def _print_table(heading: str, table: Table) -> None:
    titles = _titles(table)
    lines = [[heading, *titles], ["---"] * (len(titles) + 1)]
    lines += [[name, *(_formatted(row.get(title, "")) for title in titles)] for name, row in table.items()]
    print("".join(f"| {' | '.join(cells)} |\n" for cells in lines), flush=True)


def _formatted(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    if np.size(cell) > 1:
        return f"{cell.mean():.1f} ± {1.96 * cell.std(ddof=1) / math.sqrt(len(cell)):.1f}"
    return f"{np.mean(cell):,.1f}" if np.size(cell) else ""


class Timed(NamedTuple):
    seconds: list[float]
    answers: list[Any]

    @property
    def median(self) -> float:
        return float(np.median(self.seconds))


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def take_turns(systems: Mapping[str, Callable[[Any], Any]], queries: Sequence[Any], warm_up: int) -> dict[str, Timed]:
    """Time each query on every system in turn, so that a slow spell of the machine hits them alike."""
    results = {name: Timed([], []) for name in systems}
    for number, query in enumerate(queries):
        for name, system in systems.items():
            start = time.perf_counter()
            answer = system(query)
            if number >= warm_up:
                results[name].seconds.append(time.perf_counter() - start)
                results[name].answers.append(answer)
    return results
