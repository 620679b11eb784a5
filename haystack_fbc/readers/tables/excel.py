"""Streaming the rows of an Excel workbook, as the text that a CSV export of it would hold."""

import io
import logging
import warnings
from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from haystack_fbc.readers.opening import open_packed, suffix_of
from haystack_fbc.readers.tables.delimited import LINES_ABOVE_HEADER, Fields, header_among, named_cells, no_header
from haystack_fbc.support.importing import import_extra
from haystack_fbc.text.fields import as_text

logger = logging.getLogger(__name__)

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")


def sheet_rows(path: Path, columns: Collection[str]) -> Iterator[tuple[str, Fields]]:
    """Yield the place and fields of each row, in every sheet that has a header with one of ``columns``."""
    sheets, headless = 0, []
    with open_packed(path, "Excel") as file:
        for sheets, (title, values) in enumerate(_sheets(path, file), start=1):  # noqa: B007
            texts = enumerate(([_as_cell(value) for value in row] for row in values), start=1)
            filled = ((f"{path}, sheet {title}, row {at}", row) for at, row in texts if "".join(row).strip())
            opening = list(islice(filled, LINES_ABOVE_HEADER))
            if (above := header_among([cells for _, cells in opening], columns)) is not None:
                yield from named_cells(opening[above], chain(opening[above + 1 :], filled), columns)
            else:
                headless.append(title)
    if len(headless) == sheets:
        raise no_header(path, columns)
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
