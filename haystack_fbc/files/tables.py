"""Streaming the rows of CSV and TSV files."""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO

from haystack_fbc.errors import InputError

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 20
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def column_key(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


def table_rows(path: Path, text: IO[str], columns: Collection[str]) -> Iterator[tuple[int, dict[str, str | None]]]:
    """Yield the line and fields of each row below the header, which is the first line with one of ``columns``."""
    opening = list(islice(text, _LINES_ABOVE_HEADER))
    if (header := find_header(opening, columns)) is None:
        if any(line.strip() for line in opening):
            raise InputError(f"{path} has no header that names one of the columns {', '.join(columns)}.")
        return
    above, separator = header
    rows = table_cells(path, text, separator, above)
    line, cells = next(rows)
    names = [name.strip() or f"column_{at}" for at, name in enumerate(cells, start=1)]
    unnamed = set(names).difference(map(str.strip, cells))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path}, line {line}: two columns are named {repeated[0]!r}.")
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(names)} columns. "
                f"A cell that holds {separator!r} needs quotes."
            )
        named = zip_longest(names, cells[: len(names)], fillvalue="")
        yield line, {name: cell.strip() or None for name, cell in named if cell.strip() or name not in unnamed}


def find_header(lines: list[str], columns: Collection[str]) -> tuple[int, str] | None:
    """Return how many lines stand above the header, and its separator."""
    for above, line in enumerate(lines):
        splits = {mark: [column_key(name.strip().strip('"')) for name in line.split(mark)] for mark in _SEPARATORS}
        if fitting := [mark for mark, names in splits.items() if not set(names).isdisjoint(columns)]:
            return above, max(fitting, key=lambda mark: len(splits[mark]))
    return None


def table_cells(path: Path, text: IO[str], separator: str, above: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and cells of each row that is not empty, from the start of the file."""

    def lines() -> Iterator[str]:
        text.seek(0)
        return islice(text, above, None)

    # Databases write TSV with no quoting, so a quote there is text. Such a file has the same tabs on every line.
    tabs = {line.count("\t") for line in lines() if line.strip()} if separator == "\t" else set()
    rows = _unquoted(lines(), above) if len(tabs) == 1 and tabs != {0} else _quoted(path, lines(), separator, above)
    return ((line, cells) for line, cells in rows if any(cell.strip() for cell in cells))


def _unquoted(lines: Iterator[str], above: int) -> Iterator[tuple[int, list[str]]]:
    for line, text in enumerate(lines, start=above + 1):
        cells = text.rstrip("\r\n").split("\t")
        yield line, [whole[1].replace('""', '"') if (whole := _QUOTED.fullmatch(cell)) else cell for cell in cells]


def _quoted(path: Path, lines: Iterator[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=separator, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: the quotes do not pair up ({error}).") from error
