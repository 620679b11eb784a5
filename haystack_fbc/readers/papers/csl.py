"""CSL JSON, as Zotero and other reference managers export it."""

import re
from contextlib import suppress
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import is_as_stored
from haystack_fbc.readers.row import FileRow
from haystack_fbc.text.cleaning import without_formatting
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.fields import as_text

_RENAMED = {"keyword": "keywords", "DOI": "doi", "URL": "url", "container-title": "venue", "page": "pages"}
_FORMATTED = ("title", "abstract", "venue")
KEY_IN_NOTE = re.compile(r"^citation key:\s*(\S+)", re.IGNORECASE | re.MULTILINE)
_YEAR = re.compile(r"\b[12]\d{3}\b")
_NAME_PARTS = (("dropping-particle", "non-dropping-particle", "family", "literal"), ("suffix",), ("given",))


def from_csl(row: FileRow) -> FileRow:
    """Give a CSL item our field names, and its citation key as its id. Any other row stays as it is."""
    if is_as_stored(row):
        return row
    fields = row.fields
    names = fields.get("author") if isinstance(fields.get("author"), list) else []
    authors = [_name(name) for name in names or [] if isinstance(name, dict) and name.keys() & {"family", "literal"}]
    if not (isinstance(fields.get("issued"), dict) or ("type" in fields and (authors or "citation-key" in fields))):
        return row
    item = {_RENAMED.get(name, name): value for name, value in fields.items()}
    item |= {name: without_formatting(item[name]) for name in _FORMATTED if isinstance(item.get(name), str)}
    in_note = KEY_IN_NOTE.search(as_text(item.get("note")))
    if key := item.pop("citation-key", None) or (in_note and in_note[1]):
        item |= {"id": key, "csl_id": item.get("id")}
    if authors:
        item["author"] = authors
    if isinstance(item.get("issued"), dict):
        item.setdefault("date", _date(item["issued"]))
    return FileRow(row.location, item)


def _name(parts: dict[str, Any]) -> str:
    groups = (" ".join(as_text(parts[name]) for name in group if parts.get(name)) for group in _NAME_PARTS)
    return ", ".join(filter(None, groups))


def _date(issued: dict[str, Any]) -> str | None:
    """Return an item's date. A range counts from its start, and "in press" is not a date."""
    match issued.get("date-parts"):
        case [[year, *rest], *_] if as_text(year).isdigit():
            # Months above 12 are seasons.
            known = rest if rest and as_text(rest[0]).isdigit() and 1 <= int(rest[0]) <= 12 else []
            return "-".join([as_text(year).zfill(4), *(as_text(part).zfill(2) for part in known if part)])
    written = as_text(issued.get("raw") or issued.get("literal"))
    # A range of dates has a slash between them.
    for text in (written, written.partition("/")[0]):
        with suppress(InputError):
            return iso_date(text)
    year = _YEAR.search(written)
    return year[0] if year else None
