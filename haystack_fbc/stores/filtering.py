"""Finding the rows that pass a Haystack filter, with Haystack's own meaning for each comparison."""

import json
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from typing import Any

from haystack import Document
from haystack.errors import FilterError
from haystack.utils.filters import document_matches_filter

from haystack_fbc.errors import InputError
from haystack_fbc.stores import records
from haystack_fbc.stores.database import rows_of
from haystack_fbc.text.dates import day_range, iso_date
from haystack_fbc.text.digest import DIGEST_KEY

_DOCUMENT_FIELDS = {field.name for field in fields(Document)}
_PAGE = 1_000
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def matching_rows(connection: sqlite3.Connection, filters: dict[str, Any]) -> set[int]:
    if "field" in filters:
        return _compare(connection, filters)
    operator, conditions = filters.get("operator"), filters.get("conditions")
    if operator not in ("AND", "OR", "NOT") or conditions is None:
        raise FilterError(f"A filter needs a 'field', or an 'operator' of AND, OR or NOT with 'conditions': {filters}")
    matches = [matching_rows(connection, condition) for condition in conditions]
    if operator == "OR":
        return set().union(*matches)
    common = set.intersection(*matches) if matches else all_rows(connection)
    return common if operator == "AND" else all_rows(connection) - common


def all_rows(connection: sqlite3.Connection) -> set[int]:
    return {row for (row,) in connection.execute("SELECT row FROM documents")}


def pages(connection: sqlite3.Connection, rows: set[int]) -> Iterator[tuple[int, Document]]:
    """Yield the rows' documents without holding them all."""
    ordered = sorted(rows)
    for at in range(0, len(ordered), _PAGE):
        page = ordered[at : at + _PAGE]
        yield from zip(page, records.fetch(connection, page), strict=True)


def _compare(connection: sqlite3.Connection, condition: dict[str, Any]) -> set[int]:
    # Haystack names what is wrong with a malformed comparison, also when nothing is stored.
    document_matches_filter(condition, Document(id="-"))
    field, operator, value = condition["field"], condition["operator"], condition["value"]
    if field == "id" and operator in ("==", "!=", "in", "not in"):
        named = set(rows_of(connection, value if operator.endswith("in") else [value]).values())
        return named if operator in ("==", "in") else all_rows(connection) - named
    root, *path = field.split(".")
    key = path[0] if root == "meta" and path else None if path or root in _DOCUMENT_FIELDS else root
    if key is None or key == DIGEST_KEY:
        documents = pages(connection, all_rows(connection))
        return {row for row, document in documents if document_matches_filter(condition, document)}

    # Dates are stored as ISO text, so the filter's are compared in that form too.
    condition = condition | {"value": json.loads(records.to_json(value))}
    orders_dates = operator in ("<", "<=", ">", ">=") and _ISO_DAY.match(str(condition["value"]))

    @cache
    def passes(stored: str) -> bool:
        found = json.loads(stored)
        return document_matches_filter(
            condition, Document(id="-", meta={key: _moment(found) if orders_dates else found})
        )

    metas = connection.execute("SELECT row, meta FROM documents")
    return {row for row, meta in metas if passes(json.dumps(json.loads(meta).get(key)))}


def _moment(value: object) -> str | None:
    """A year or month counts as its first day, where Haystack would fill in today's. What is no date passes nothing."""
    try:
        text = iso_date(value)
        return text if _ISO_DAY.match(text) else day_range(text)[0].isoformat()
    except InputError:
        return None
