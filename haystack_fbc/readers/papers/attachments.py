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

_SEPARATOR = re.compile(r"(?<!\\);")
# Zotero, JabRef and Mendeley write description:path:type. Better BibTeX writes the path alone.
_DESCRIBED = re.compile(r"(?:[^:\\]|\\.)*+:(.*\.pdf):[^:]*", re.IGNORECASE)
_ESCAPED = re.compile(r"(?:\\|\$\\backslash\$)([\\:;_&%#])|\{\\([_&%#])\}")


def with_attachment(row: FileRow, folder: Path) -> FileRow:
    """Put the PDF's text after the item's abstract. An item whose PDF cannot be read is kept, with a warning."""
    if not (names := _pdf_names(as_text(row.fields.get("file")))):
        return row
    # Mendeley leaves the first slash out.
    files = (place / name for name in names for place in (folder, Path("/")))
    try:
        if not (file := next(filter(Path.is_file, files), None)):
            raise InputError(f"{names[0]} does not exist.")
        if not (text := read_pdf(file, None).row["content"]):
            raise InputError(f"{file} holds no text. A scan needs OCR first.")
    except (InputError, OSError) as error:
        logger.warning("Warning: %s is read without its PDF: %s", row.place, error)
        return replace(row, has_unread_text=True)
    abstract = as_text(row.fields.get("abstract"))
    return replace(row, fields=row.fields | {"content": f"{abstract}\n\n{text}".strip()})


def _pdf_names(field: str) -> list[str]:
    paths = (found[1] if (found := _DESCRIBED.fullmatch(each)) else each for each in _SEPARATOR.split(field))
    return [_ESCAPED.sub(r"\1\2", path.strip()) for path in paths if path.strip().lower().endswith(".pdf")]
