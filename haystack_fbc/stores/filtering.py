"""Finding the rows that pass a Haystack filter, with Haystack's own meaning for each comparison."""

import json
import sqlite3
import sys
from dataclasses import fields
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from haystack import Document
from haystack.errors import FilterError
from haystack.utils.filters import COMPARISON_OPERATORS, document_matches_filter

from haystack_fbc.stores import records
from haystack_fbc.stores.columns import Column
from haystack_fbc.stores.database import rows_of
from haystack_fbc.stores.live_rows import LiveRows
from haystack_fbc.text.digest import DIGEST_KEY

_DOCUMENT_FIELDS = {field.name for field in fields(Document)}
_KEPT_COLUMNS = 16


def check_filters(filters: Any) -> None:
    """Raise Haystack's own error for a malformed filter, whatever is stored."""
    if isinstance(filters, dict) and "field" in filters:
        if not isinstance(filters["field"], str):
            raise FilterError(f"A comparison's 'field' must be a name: {filters}")
        if not isinstance(operator := filters.get("operator"), str) or operator not in COMPARISON_OPERATORS:
            raise FilterError(f"A comparison needs an 'operator' among {', '.join(COMPARISON_OPERATORS)}: {filters}")
        value = filters.get("value")
        if operator in ("<", "<=", ">", ">=") and isinstance(value, int) and abs(value) > sys.float_info.max:
            raise FilterError(f"The number that {filters['field']} is compared with is too large.")
        document_matches_filter(filters, Document(id="-"))
        return
    conditions = filters.get("conditions") if isinstance(filters, dict) else None
    if not isinstance(conditions, list | tuple) or filters.get("operator") not in ("AND", "OR", "NOT"):
        raise FilterError(f"A filter needs a 'field', or an 'operator' of AND, OR or NOT with 'conditions': {filters}")
    for condition in conditions:
        check_filters(condition)


class RowFilter:
    """Call it inside the database's transactions, and before they change anything: it keeps what it reads."""

    def __init__(self) -> None:
        self._live = LiveRows()
        self._column = lru_cache(_KEPT_COLUMNS)(Column)

    def mask(self, connection: sqlite3.Connection, filters: dict[str, Any] | None = None) -> np.ndarray:
        """Return a flag for each row number."""
        live = self._live.mask(connection)
        if filters is None:
            return live
        check_filters(filters)
        return self._passing(connection, filters, live)

    def rows(self, connection: sqlite3.Connection, filters: dict[str, Any] | None = None) -> list[int]:
        return np.flatnonzero(self.mask(connection, filters)).tolist()

    def _passing(self, connection: sqlite3.Connection, filters: dict[str, Any], live: np.ndarray) -> np.ndarray:
        if "field" in filters:
            return self._compare(connection, filters, live)
        operator, conditions = filters["operator"], filters["conditions"]
        masks = [self._passing(connection, condition, live) for condition in conditions]
        if operator == "OR":
            return reduce(np.logical_or, masks, np.zeros_like(live))
        common = reduce(np.logical_and, masks, live)
        return common if operator == "AND" else live & ~common

    def _compare(self, connection: sqlite3.Connection, condition: dict[str, Any], live: np.ndarray) -> np.ndarray:
        field, operator, value = condition["field"], condition["operator"], condition["value"]
        passing = np.zeros_like(live)
        if field == "id" and operator in ("==", "!=", "in", "not in"):
            passing[list(rows_of(connection, value if operator.endswith("in") else [value]).values())] = True
            return passing if operator in ("==", "in") else live & ~passing
        root, *path = field.split(".")
        key = path[0] if root == "meta" and len(path) == 1 else None if path or root in _DOCUMENT_FIELDS else root
        if key is None or key == DIGEST_KEY:
            for row, document in records.pages(connection, np.flatnonzero(live).tolist()):
                passing[row] = document_matches_filter(condition, document)
            return passing
        # Dates are stored as ISO text, so the filter's are compared in that form too.
        return self._column(key).passing(connection, operator, json.loads(records.to_json(value)), live)
