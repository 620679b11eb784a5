"""Caching one ``meta`` field of every document in memory, so that filters on it need not read the database again."""

import json
import math
import operator
import re
import sqlite3
from array import array
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from haystack_fbc.record import Record
from haystack_fbc.stores.filters import moment_of
from haystack_fbc.stores.folder.choices import Choices
from haystack_fbc.stores.folder.haystack_comparing import haystack_passes
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.text.digest import LANGUAGE_KEY

_ISO_DATE = re.compile(r"\d{4}(-\d\d|$)")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_KEPT_CONDITIONS = 8
_DETECTED_LANGUAGE = f"(SELECT json_extract(digest, '$.{LANGUAGE_KEY}') FROM bodies WHERE row = documents.row)"


class Column:
    """The values of one field. Each distinct value is stored and tested once, and each row points to its value."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._numbers: dict[str, int] = {"null": 0}
        self._values = ["null"]
        self._rows = array("i", [0])
        self._on_clock, self._in_utc, self._amounts = array("d"), array("d"), array("d")
        self._verdicts: dict[str, np.ndarray] = {}

    def passing(self, connection: sqlite3.Connection, comparison: str, value: Any, live: np.ndarray) -> np.ndarray:
        """Return, for each row number, whether the row passes the comparison."""
        self._catch_up(connection, len(live))
        rows = np.array(self._rows)
        if (
            comparison in _ORDERINGS
            and isinstance(value, str)
            and _ISO_DATE.match(value)
            and (bound := moment_of(value))
        ):
            return _ORDERINGS[comparison](self._times(bound), _seconds(bound))[rows] & live
        if comparison in _ORDERINGS and isinstance(value, int | float):
            self._amounts.extend(_amount(json.loads(text)) for text in self._values[len(self._amounts) :])
            return _ORDERINGS[comparison](np.array(self._amounts), value)[rows] & live
        return self._judged(comparison, value, rows[live])[rows] & live

    def commonest(self, connection: sqlite3.Connection, allowed: np.ndarray, most: int) -> list[Any]:
        self._catch_up(connection, len(allowed))
        counts: Counter[Any] = Counter()
        for number, count in zip(*np.unique(np.array(self._rows)[allowed], return_counts=True), strict=True):
            value = json.loads(self._values[number])
            items = value if isinstance(value, list) else [value]
            counts.update({each: count for each in items if isinstance(each, str | int | float)})
        return sorted(counts, key=lambda each: (-counts[each], str(each)))[:most]

    def in_utc(self, connection: sqlite3.Connection, size: int, rows: np.ndarray) -> np.ndarray:
        """Return the rows' values as times, or NaN. One with no zone is taken to be in UTC."""
        self._catch_up(connection, size)
        return self._times(datetime.fromtimestamp(0, UTC))[np.array(self._rows)[rows]]

    def _catch_up(self, connection: sqlite3.Connection, size: int) -> None:
        known = len(self._rows)
        self._rows.extend([0] * (size - known))
        detected = _DETECTED_LANGUAGE if self._key == LANGUAGE_KEY else "NULL"
        query = f"SELECT row, meta, {detected} FROM documents WHERE row >= ?"
        for row, meta, language in connection.execute(query, (known,)):
            value = json.loads(meta).get(self._key)
            text = json.dumps(value or language or value)
            self._rows[row] = number = self._numbers.setdefault(text, len(self._values))
            if number == len(self._values):
                self._values.append(text)

    def _times(self, bound: datetime) -> np.ndarray:
        """Return the values as times. As in Haystack, a time with no zone takes the zone of ``bound``."""
        for text in self._values[len(self._on_clock) :]:
            moment = moment_of(json.loads(text))
            self._on_clock.append(_seconds(moment) if moment else math.nan)
            self._in_utc.append(moment.timestamp() if moment and moment.tzinfo else math.nan)
        on_clock, offset = np.array(self._on_clock), bound.utcoffset()
        if offset is None:
            return on_clock
        return np.where(np.isnan(self._in_utc), on_clock, np.array(self._in_utc) + offset.total_seconds())

    def _judged(self, comparison: str, value: Any, in_use: np.ndarray) -> np.ndarray:
        """Return each value's verdict: 1 if it passes the comparison, 0 if it fails, and -1 if it is untested."""
        name = fingerprint(comparison, value)
        known = self._verdicts.pop(name, np.zeros(0, np.int8))
        verdicts = np.concatenate([known, np.full(len(self._values) - len(known), -1, np.int8)])
        judge = _judge(comparison, value)
        for number in np.unique(in_use[verdicts[in_use] < 0]).tolist():
            verdicts[number] = judge(json.loads(self._values[number]))
        self._verdicts = dict([*self._verdicts.items(), (name, verdicts)][-_KEPT_CONDITIONS:])
        return verdicts > 0


def _judge(comparison: str, value: Any) -> Callable[[Any], bool]:
    if comparison in _ORDERINGS:
        return partial(_as_haystack_orders, comparison, value)
    choices, is_wanted = Choices(value if comparison.endswith("in") else [value]), comparison in ("==", "in")

    def passes(stored: Any) -> bool:
        # As on a search engine, a list of tags is among some values if one of its items is.
        items = stored if isinstance(stored, list) and comparison.endswith("in") else ()
        return any(each in choices for each in (stored, *items)) == is_wanted

    return passes


def _as_haystack_orders(comparison: str, value: Any, stored: Any) -> bool:
    condition = {"field": "meta.x", "operator": comparison, "value": value}
    return haystack_passes(condition, Record(id="-", meta={"x": stored}))


def _amount(value: Any) -> float:
    """Read a value as a number, even if a spreadsheet gave it as text. Anything else matches no comparison."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp()
