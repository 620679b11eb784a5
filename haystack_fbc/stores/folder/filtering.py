"""Finding the rows that pass a Haystack filter, with Haystack's own meaning for each comparison."""

import json
import sqlite3
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from haystack_fbc.stores.access import Admitted
from haystack_fbc.stores.filters import check_filters
from haystack_fbc.stores.folder import records
from haystack_fbc.stores.folder.access_rows import AccessRows
from haystack_fbc.stores.folder.columns import Column
from haystack_fbc.stores.folder.database import rows_of
from haystack_fbc.stores.folder.haystack_comparing import haystack_passes
from haystack_fbc.stores.folder.live_rows import LiveRows
from haystack_fbc.stores.values import to_json
from haystack_fbc.text.digest import DIGEST_KEY

_DOCUMENT_FIELDS = ("id", "content", "blob", "meta", "score", "embedding", "sparse_embedding")
_KEPT_COLUMNS = 16


class RowFilter:
    """Finds the rows that pass a filter. It caches what it reads, so call it in a transaction, before any change."""

    def __init__(self) -> None:
        self._live = LiveRows()
        self._column = lru_cache(_KEPT_COLUMNS)(Column)
        self._access = lru_cache(_KEPT_COLUMNS)(AccessRows)

    def mask(self, connection: sqlite3.Connection, filters: dict[str, Any] | None = None) -> np.ndarray:
        """Return, for each row number, whether the row passes the filter."""
        live = self._live.mask(connection)
        if filters is None:
            return live
        check_filters(filters)
        return self._passing(connection, filters, live)

    def rows(self, connection: sqlite3.Connection, filters: dict[str, Any] | None = None) -> list[int]:
        return np.flatnonzero(self.mask(connection, filters)).tolist()

    def values(self, connection: sqlite3.Connection, key: str, filters: dict[str, Any] | None, most: int) -> list[Any]:
        return self._column(key).commonest(connection, self.mask(connection, filters), most)

    def times(self, connection: sqlite3.Connection, key: str, rows: np.ndarray) -> np.ndarray:
        return self._column(key).in_utc(connection, len(self.mask(connection)), rows)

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
        if isinstance(value, Admitted):
            return self._access(value.date_field).passing(connection, value, live)
        passing = np.zeros_like(live)
        if field == "id" and operator in ("==", "!=", "in", "not in"):
            passing[list(rows_of(connection, value if operator.endswith("in") else [value]).values())] = True
            return passing if operator in ("==", "in") else live & ~passing
        root, *path = field.split(".")
        key = path[0] if root == "meta" and len(path) == 1 else None if path or root in _DOCUMENT_FIELDS else root
        if key is None or key == DIGEST_KEY:
            for row, document in records.pages(connection, np.flatnonzero(live).tolist()):
                passing[row] = haystack_passes(condition, document)
            return passing
        # Dates are stored as ISO text, so the filter's are compared in that form too.
        return self._column(key).passing(connection, operator, json.loads(to_json(value)), live)
