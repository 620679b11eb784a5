"""Finding the rows in a JSON value, which an API or an export may have wrapped in other objects."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.layouts import layout_of
from haystack_fbc.readers.row import FileRow, column_key
from haystack_fbc.support import limits

_ROW_LISTS = ("articles", "data", "docs", "documents", "entries", "items", "posts", "records", "results", "rows")
# These belong to an article, and are never the rows themselves.
_PARTS = frozenset(
    "associations attachments authors comments images links media photos pictures related tags videos".split()
)
_TITLES = {"title", "headline", "post_title", "posttitle"}


def json_rows(value: Any, place: str, columns: Collection[str]) -> Iterator[FileRow]:
    """Return the rows in a JSON value. An object is one row, unless it only wraps rows.

    :param columns: The names that mark an object as a row.
    """
    limits.check_nesting(value, place)
    if isinstance(value, dict):
        if not (wrapped := _wrapped(value, columns)):
            yield FileRow(place, value)
            return
        value = wrapped
    for number, item in enumerate(value if isinstance(value, list) else [value], start=1):
        if not isinstance(item, dict):
            raise InputError(f"{place}: expected a JSON object, not {json.dumps(item)[:40]}.")
        yield FileRow(f"{place}, item {number}", item)


def _wrapped(holder: dict[str, Any], columns: Collection[str]) -> list[Any]:
    def named(item: object) -> set[str]:
        return set(map(column_key, item)).intersection(columns) if isinstance(item, dict) else set()

    if isinstance(previous := holder.get("previous"), dict) and "id" not in holder:
        # A CMS reports a change with the post as it was, and as it is.
        if holder.get("deleted") is True or holder.get("current") == {}:
            return [previous | {"deleted": True}]
        if isinstance(current := holder.get("current"), dict):
            return [current]
    # A feed has a title of its own.
    if (own := named(holder)) - {"title"} or layout_of(holder):
        return []
    has_id = not {"id", "_id"}.isdisjoint(map(column_key, holder))

    def rows_in(value: Any) -> list[Any]:
        if isinstance(value, dict):
            return [value] if layout_of(value) else _wrapped(value, columns)
        objects = [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
        # Under an article with an id, a list of mere titles is its links.
        if any(named(item) - (_TITLES if has_id else set()) or layout_of(item) for item in objects):
            return value
        return [row for item in objects for row in _wrapped(item, columns)]

    usual = [row for name, value in holder.items() if name.lower() in _ROW_LISTS for row in rows_in(value)]
    others = (value for name, value in holder.items() if not own and name.lower() not in (*_PARTS, *_ROW_LISTS))
    return usual if "posts" in holder else usual + [row for value in others for row in rows_in(value)]
