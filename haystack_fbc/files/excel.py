"""Streaming the rows of an Excel workbook, as the text that a CSV export of it would hold."""

import logging
import warnings
from collections.abc import Collection, Iterator
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path

from haystack_fbc.files.opening import open_packed
from haystack_fbc.files.tables import LINES_ABOVE_HEADER, Fields, header_among, named_cells, no_header
from haystack_fbc.importing import import_extra
from haystack_fbc.text.fields import as_text

logger = logging.getLogger(__name__)

EXCEL_SUFFIXES = (".xlsx", ".xlsm")


def sheet_rows(path: Path, columns: Collection[str]) -> Iterator[tuple[str, Fields]]:
    """Yield the place and fields of each row, in every sheet that has a header with one of ``columns``."""
    openpyxl = import_extra("openpyxl", "files", f"Reading {path}")
    # It warns of the styles and extensions that it does not read.
    warnings.filterwarnings("ignore", module="openpyxl")
    with open_packed(path, "Excel") as file:
        sheets, headless = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets, []
        for sheet in sheets:
            # Some programs write a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
            texts = enumerate(([_as_cell(value) for value in row] for row in sheet.values), start=1)
            filled = ((f"{path}, sheet {sheet.title}, row {at}", row) for at, row in texts if "".join(row).strip())
            opening = list(islice(filled, LINES_ABOVE_HEADER))
            if (above := header_among([cells for _, cells in opening], columns)) is not None:
                yield from named_cells(opening[above], chain(opening[above + 1 :], filled))
            else:
                headless.append(sheet.title)
    if len(headless) == len(sheets):
        raise no_header(path, columns)
    if headless:
        logger.warning("Warning: in %s, these sheets have no text or title column: %s.", path, ", ".join(headless))


def _as_cell(value: object) -> str:
    if isinstance(value, datetime | date):
        return value.isoformat().removesuffix("T00:00:00")
    return as_text(value).replace("_x000D_", "")
