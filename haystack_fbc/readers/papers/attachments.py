"""The PDF that a library's item names in its ``file`` field."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.pdf import read_pdf
from haystack_fbc.readers.row import FileRow
from haystack_fbc.text.fields import as_text

logger = logging.getLogger(__name__)

_MOST_NAMED = 5
_SEPARATOR = re.compile(r"(?<!\\);")
# Zotero, JabRef and Mendeley write description:path:type. Better BibTeX writes the path alone.
_DESCRIBED = re.compile(r"(?:[^:\\]|\\.)*+:(.*\.pdf):[^:]*", re.IGNORECASE)
_ESCAPED = re.compile(r"(?:\\|\$\\backslash\$)([\\:;_&%#])|\{\\([_&%#])\}")


class Attachments:
    """The PDFs of one library's items. A library from another machine lacks them all, so one warning tells of that."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unread: list[str] = []

    def added_to(self, row: FileRow) -> FileRow:
        """Put the PDF's text after the item's abstract. An item whose PDF cannot be read is kept."""
        if not (names := _pdf_names(as_text(row.fields.get("file")))):
            return row
        # Mendeley leaves the first slash out.
        files = (place / name for name in names for place in (self._folder, Path("/")))
        try:
            if not (file := next(filter(Path.is_file, files), None)):
                raise InputError(f"{names[0]} does not exist.")
            if not (text := read_pdf(file, None).row["content"]):
                raise InputError(f"{file} holds no text. A scan needs OCR first.")
        except (InputError, OSError) as error:
            self._unread.append(f"{row.place} is read without its PDF: {error}")
            return replace(row, has_unread_text=True)
        abstract = as_text(row.fields.get("abstract"))
        return replace(row, fields=row.fields | {"content": f"{abstract}\n\n{text}".strip()})

    def warn_of_unread(self) -> None:
        for each in self._unread[:_MOST_NAMED]:
            logger.warning("Warning: %s", each)
        if more := len(self._unread[_MOST_NAMED:]):
            logger.warning("Warning: the same goes for %s more.", f"{more:,}")


def _pdf_names(field: str) -> list[str]:
    paths = (found[1] if (found := _DESCRIBED.fullmatch(each)) else each for each in _SEPARATOR.split(field))
    return [_ESCAPED.sub(r"\1\2", path.strip()) for path in paths if path.strip().lower().endswith(".pdf")]
