"""What the benchmarks share: their arguments, keeping finished work, and printing a table."""

import json
import os
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def arguments(description: str | None) -> ArgumentParser:
    os.environ.setdefault("HAYSTACK_TELEMETRY_ENABLED", "False")
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="The folder that holds the data sets.")
    parser.add_argument("--split", default="test", choices=("dev", "test"))
    parser.add_argument(
        "--work", type=Path, default=Path("runs/benchmarks"), help="Keeps finished work. Delete it after a change."
    )
    return parser


def kept(file: Path, make: Callable[[], T]) -> T:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(make()), "utf-8")
    return json.loads(file.read_text("utf-8"))


def print_table(columns: Mapping[str, Mapping[str, str]]) -> None:
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    print_rows({row: {name: column.get(row, "") for name, column in columns.items()} for row in rows})


def print_rows(rows: Mapping[str, Mapping[str, str]]) -> None:
    columns = next(iter(rows.values()), {})
    lines = [["", *columns], ["---"] * (len(columns) + 1), *([name, *row.values()] for name, row in rows.items())]
    print("".join(f"| {' | '.join(cells)} |\n" for cells in lines), flush=True)
