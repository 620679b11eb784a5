"""Streaming the rows of CSV, TSV and Excel files."""

import csv
import io
import logging
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.opening import bounded_lines, open_packed, open_text, suffix_of, wrong_encoding
from haystack_fbc.readers.row import FileRow, column_key
from haystack_fbc.support import limits
from haystack_fbc.support.importing import import_extra
from haystack_fbc.text.fields import as_text

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
_LONGEST_HEADER = 100_000
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_TEXT_FORMULA = re.compile(f"={_QUOTED.pattern}")
_NOTHING = ("", "NULL", "\\N")
# A table that was copied from a chat or a README may still stand between these.
_CODE_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})\w*\s*")

logger = logging.getLogger(__name__)

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")


def table_rows(path: Path, columns: Collection[str], encoding: str | None, delimiter: str | None) -> Iterator[FileRow]:
    """Yield each row of a CSV or TSV file below the header, which names one of ``columns``."""
    with open_text(path, encoding) as text:
        opening = list(islice(bounded_lines(text, path), _LINES_ABOVE_HEADER))
        if opening and "\0" in opening[0]:
            raise wrong_encoding(path, None)
        if header := find_header(opening, columns, delimiter):
            above, separator = header
            rows = ((f"{path}, line {line}", cells) for line, cells in table_cells(path, text, separator, above))
            yield from _named_rows(next(rows), rows, columns, separator)
        elif any(line.strip() for line in opening):
            raise _no_header(path, columns)


def _no_header(path: Path, columns: Collection[str]) -> InputError:
    return InputError(
        f"{path} has no header that names a column such as {', '.join(list(columns)[:4])}. "
        "Add one, or name the text's column with --body-field."
    )


def _named_rows(
    header: tuple[str, list[str]],
    rows: Iterable[tuple[str, list[str]]],
    columns: Collection[str],
    separator: str | None = None,
) -> Iterator[FileRow]:
    """Pair each row's cells with the header's names. The header and the rows each come after their location.

    :param separator: If it is given, a cell beyond the header shows that a text was split at this character.
    """
    names = _column_names(*header, columns)
    unnamed = {name for name, cell in zip(names, header[1], strict=True) if not cell.strip()}
    for location, cells in rows:
        # Files that were joined repeat their header.
        if [cell.lstrip("\ufeff") for cell in cells] == header[1]:
            continue
        beyond = {f"column_{at}": cell for at, cell in enumerate(cells, start=1) if at > len(names) and cell.strip()}
        if beyond and separator:
            raise InputError(
                f"{location}: {len(cells)} cells under {len(names)} columns. "
                f"A cell that holds {separator!r} needs quotes."
            )
        named = zip_longest(names, cells[: len(names)], fillvalue="")
        fields = {name: _value(cell) for name, cell in named if cell.strip() or name not in unnamed}
        yield FileRow(location, fields | beyond)


def _column_names(location: str, header: list[str], columns: Collection[str]) -> list[str]:
    """Return a name for each column. An empty or a repeated name gets a number, but one of ours may not repeat."""
    names, seen = [], Counter[str]()
    for at, cell in enumerate(header, start=1):
        name = cell.strip() or f"column_{at}"
        seen[name] += 1
        if seen[name] > 1 and column_key(name) in (*columns, "id", "date"):
            raise InputError(f"{location}: two columns are named {name!r}.")
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names


def _value(cell: str) -> str | None:
    """Return a cell's text. Databases write a word for an empty one, and EBSCO writes its texts as formulas."""
    text = formula[1].replace('""', '"') if (formula := _TEXT_FORMULA.fullmatch(cell.strip())) else cell
    return None if text.strip() in _NOTHING else text.strip()


def find_header(lines: list[str], columns: Collection[str], delimiter: str | None = None) -> tuple[int, str] | None:
    """Return how many lines stand above the header, and its separator."""

    def best_split(line: str) -> tuple[str, list[str]]:
        splits = ((separator, _cells_of(line, separator)) for separator in delimiter or _SEPARATORS)
        return max(splits, key=lambda split: (_known_names(split[1], columns), len(split[1])))

    splits = list(map(best_split, lines))
    # After a line that leaves a quote open, the following lines may be the text of a cell.
    limit = next((at for at, line in enumerate(lines) if line.count('"') % 2), len(lines))
    above = _header_index([cells for _, cells in splits], columns, limit)
    return None if above is None else (above, splits[above][0])


def _header_index(rows: Sequence[list[str]], columns: Collection[str], limit: int) -> int | None:
    """Return the row before ``limit`` that names the most known columns, or else the first later one that names any.

    The first is not always the header, since a title above the header may name a column too.
    """
    counts = [_known_names(cells, columns) for cells in rows]
    first = next((at for at, count in enumerate(counts) if count), None)
    return None if first is None else max(range(first, max(first + 1, limit)), key=counts.__getitem__)


def _known_names(cells: list[str], columns: Collection[str]) -> int:
    """Count the known columns among these cells. An id or a date counts only beside one of ``columns``."""
    names = set(map(column_key, cells))
    return 0 if names.isdisjoint(columns) else len(names & {*columns, "id", "date"})


def _cells_of(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:_LONGEST_HEADER].rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])


def table_cells(path: Path, text: IO[str], separator: str, above: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and cells of each row, from the start of the file. An empty line or a code fence is no row."""

    def lines() -> Iterator[str]:
        text.seek(0)
        return islice(bounded_lines(text, path), above, None)

    # Databases write TSV with no quoting, so a quote there is text. Such a file has the same tabs on every line.
    tabs = {line.count("\t") for line in lines() if not _is_no_row(line)} if separator == "\t" else set()
    # Web of Science ends each row, but not its header, with one more.
    is_unquoted = tabs and min(tabs) > 0 and (len(tabs) == 1 or (next(lines()).startswith("PT\t") and len(tabs) == 2))
    rows = _unquoted(lines(), above) if is_unquoted else _quoted(path, lines(), separator, above)
    return ((line, cells) for line, cells in rows if not _is_no_row(" ".join(cells)))


def _is_no_row(text: str) -> bool:
    return not text.strip() or bool(_CODE_FENCE.fullmatch(text))


def _unquoted(lines: Iterator[str], above: int) -> Iterator[tuple[int, list[str]]]:
    for line, text in enumerate(lines, start=above + 1):
        cells = text.rstrip("\r\n").split("\t")
        yield line, [whole[1].replace('""', '"') if (whole := _QUOTED.fullmatch(cell)) else cell for cell in cells]


def _quoted(path: Path, lines: Iterator[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(limits.DOCUMENT_CHARACTERS + 1)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=separator != " ")
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            limits.check_length(limits.DOCUMENT_CHARACTERS + 1, f"{path}, line {line}, or a quote that it leaves open,")
        raise InputError(f"{path}, line {line}: the quotes do not pair up ({error}).") from error


def sheet_rows(path: Path, columns: Collection[str]) -> Iterator[FileRow]:
    """Yield each row of an Excel file, from every sheet that has a header with one of ``columns``."""
    has_header, headless = False, []
    with open_packed(path, "Excel") as file:
        for title, values in _sheets(path, file):
            texts = enumerate(([_as_cell(value) for value in row] for row in values), start=1)
            filled = ((f"{path}, sheet {title}, row {at}", row) for at, row in texts if "".join(row).strip())
            opening = list(islice(filled, _LINES_ABOVE_HEADER))
            if (above := _header_index([cells for _, cells in opening], columns, len(opening))) is not None:
                has_header = True
                yield from _named_rows(opening[above], chain(opening[above + 1 :], filled), columns)
            else:
                headless.append(title)
    if not has_header:
        raise _no_header(path, columns)
    if headless:
        logger.warning("Warning: in %s, these sheets have no text or title column: %s.", path, ", ".join(headless))


def _sheets(path: Path, file: IO[bytes]) -> Iterator[tuple[str, Iterable[Iterable[object]]]]:
    if suffix_of(path) == ".xls":
        xlrd = import_extra("xlrd", "files", f"Reading {path}")
        book = xlrd.open_workbook(file_contents=file.read(), logfile=io.StringIO())

        def value(cell: Any) -> object:
            if cell.ctype == xlrd.XL_CELL_DATE:
                return xlrd.xldate_as_datetime(cell.value, book.datemode)
            return int(cell.value) if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer() else cell.value

        yield from ((sheet.name, (map(value, row) for row in sheet)) for sheet in book)
        return
    openpyxl = import_extra("openpyxl", "files", f"Reading {path}")
    # It warns of the styles and extensions that it does not read.
    warnings.filterwarnings("ignore", module="openpyxl")
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
        # Some programs write a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        yield sheet.title, sheet.values


def _as_cell(value: object) -> str:
    if isinstance(value, datetime | date):
        return value.isoformat().removesuffix("T00:00:00")
    return as_text(value).replace("_x000D_", "")
