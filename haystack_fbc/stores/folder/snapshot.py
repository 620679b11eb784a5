"""A folder's index as one transaction sees it, the caches behind that, and the rows that pass a filter.

A *mask* has a flag for each row number. Callers may be handed the same one, so none may change it.
"""

import itertools
import json
import math
import operator
import re
import sqlite3
import threading
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

import numpy as np
from dateutil.parser import isoparse
from scipy.sparse import csr_array

from haystack_fbc.errors import BadFilterError
from haystack_fbc.models.idf import SAMPLE_SIZE, Sampled, TermCounts
from haystack_fbc.record import Record, to_json
from haystack_fbc.stores.access import AccessFilter
from haystack_fbc.stores.filters import ISO_DAY, Filters, check_filters, moment_of
from haystack_fbc.stores.folder import documents
from haystack_fbc.stores.folder.database import FORMAT, Connection, format_of, get_property, read_provenance, scalar
from haystack_fbc.stores.folder.postings import TermIndex
from haystack_fbc.stores.folder.summaries import RULE, STORED_FIELDS, Summaries
from haystack_fbc.stores.folder.vectors import VectorIndex
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DIGEST_KEY, LANGUAGE_KEY
from haystack_fbc.text.fields import MetaFields

_ISO_DATE = re.compile(r"\d{4}(-\d\d|$)")
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d($|[Tt ])")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_KEPT_CONDITIONS = 8
_DOCUMENT_FIELDS = ("id", "content", "blob", "meta", "score", "embedding", "sparse_embedding")
_CACHED_COLUMNS = 16
_OPENINGS = itertools.count()


class Revision:
    """The live rows and the provenance after one write. Rows are numbered from 1, and deletions are logged."""

    def __init__(self, connection: Connection, number: int, before: "Revision | None") -> None:
        self.number, self.provenance = number, read_provenance(connection)
        self.live: np.ndarray = before.live if before else np.zeros(1, bool)
        """Whether each row number holds a document. It is the same array for as long as that holds."""
        self.last_deletion: int = before.last_deletion if before else 0
        newest = scalar(connection, "SELECT seq FROM sqlite_sequence WHERE name = 'documents'") or 0
        deleted = connection.execute("SELECT turn, row FROM deletions WHERE turn > ?", (self.last_deletion,))
        turns, rows = np.fromiter(deleted, (np.int64, 2)).T
        if len(rows) or newest >= len(self.live):
            self.live = np.concatenate([self.live, np.ones(newest + 1 - len(self.live), bool)])
            self.live[rows] = False
            self.last_deletion = int(turns.max(initial=self.last_deletion))
        self.has_outdated_rows = format_of(connection) < FORMAT or bool(get_property(connection, "outdated_up_to"))
        """An upgrade gives them new summaries under the same row numbers."""
        self.terms: TermIndex | None = None
        self.lacks_tokens: bool | None = None


class Cache:
    """The caches that all threads share for one file. Most only grow, since a row never changes."""

    def __init__(self, folder: Path | None) -> None:
        self.number = next(_OPENINGS)
        """Tells this file from one that it has replaced, whose revisions have the same numbers."""
        self.lock = threading.Lock()
        self.newest: Revision | None = None
        self.summaries: dict[str, Summaries] = {}
        """By the name of the date's field."""
        self.column = lru_cache(_CACHED_COLUMNS)(Column)
        self.vectors = VectorIndex(folder)
        self.sample: tuple[np.ndarray | None, dict[int, Sampled], TermCounts] = None, {}, TermCounts([])
        """The mask that terms were last counted under, the rows sampled from it, and their counts."""


class Snapshot:
    """The index as one transaction sees it."""

    def __init__(self, connection: Connection) -> None:
        # What is not committed must not reach other threads, nor outlive a rollback.
        self.cache = Cache(None) if connection.has_uncommitted_changes else connection.cache
        self.connection = connection
        number = get_property(connection, "revision")
        with self.cache.lock:
            newest = self.cache.newest
            if newest is None or newest.number < number:
                before, newest = newest, Revision(connection, number, newest)
                if before and before.has_outdated_rows and not newest.has_outdated_rows:
                    self.cache.summaries = {}
                self.cache.newest = newest
        self.revision: Revision = newest if newest.number == number else Revision(connection, number, None)
        self.live = self.revision.live

    @classmethod
    def of(cls, connection: Connection) -> "Snapshot":
        if connection.snapshot is None or connection.has_uncommitted_changes:
            connection.snapshot = cls(connection)
        return connection.snapshot

    def mask(self, filters: Filters) -> np.ndarray:
        """Return the mask of the rows that pass a filter."""
        if filters is None:
            return self.live
        check_filters(filters)
        return self._passing(filters)

    def summaries(self, date_field: str = STORED_FIELDS.date) -> Summaries:
        known = self.cache.summaries.get(date_field) or Summaries(MetaFields(date=date_field))
        if (extended := known.extended(self.connection, self.live)) is not known:
            self.cache.summaries[date_field] = extended
        return extended

    def bm25(self, terms: Sequence[str], counted: np.ndarray) -> csr_array:
        """Return what each term adds to each row's score: ``(terms, rows)``. The counted rows say how rare it is."""
        self.revision.terms = self.revision.terms or TermIndex(self.connection, len(self.live))
        return self.revision.terms.bm25(self.connection, terms, counted)

    def column(self, key: str) -> "Column":
        # A document that names no language has the detected one.
        defaults = self.summaries().table["language"] if key == LANGUAGE_KEY else None
        column = self.cache.column(key)
        column.catch_up(self.connection, self.live, defaults)
        return column

    def term_counts(self, counted: np.ndarray) -> TermCounts:
        """Count the terms of the rows whose ids have the lowest hashes, so the order of indexing changes nothing."""
        last, sample, counts = self.cache.sample
        if counted is not last:
            rows = np.flatnonzero(counted)
            if len(rows) > SAMPLE_SIZE:
                rows = rows[np.argpartition(self.summaries().table["id_hash"][rows], SAMPLE_SIZE)[:SAMPLE_SIZE]]
            if (sampled := set(rows.tolist())) != sample.keys():
                new = documents.sampled_terms(self.connection, sorted(sampled - sample.keys()))
                sample = {row: sample[row] for row in sampled & sample.keys()} | new
                counts = TermCounts(terms for terms in sample.values() if len(terms.keys))
            self.cache.sample = counted, sample, counts
        return counts

    def lacks_tokens(self) -> bool:
        """Whether the FTS5 table lacks some row, as it does before format 5."""
        if self.revision.lacks_tokens is None:
            query = "SELECT 1 FROM documents WHERE row NOT IN (SELECT row FROM tokens)"
            self.revision.lacks_tokens = self.is_outdated() and bool(scalar(self.connection, query))
        return self.revision.lacks_tokens

    def is_outdated(self) -> bool:
        return self.revision.has_outdated_rows or get_property(self.connection, "access_rule") not in (None, RULE)

    def _passing(self, filters: dict[str, Any]) -> np.ndarray:
        if "field" in filters:
            return self._compared(filters)
        operator, masks = filters["operator"], map(self._passing, filters["conditions"])
        if operator == "OR":
            return reduce(np.logical_or, masks, np.zeros_like(self.live))
        common = reduce(np.logical_and, masks, self.live)
        return common if operator == "AND" else self.live & ~common

    def _compared(self, condition: dict[str, Any]) -> np.ndarray:
        field, operator, value, live = condition["field"], condition["operator"], condition["value"], self.live
        if isinstance(value, AccessFilter):
            return self.summaries(value.date_field).mask(value, live)
        if field == "id" and operator in ("==", "!=", "in", "not in"):
            passing = np.zeros_like(live)
            rows = documents.rows_of(self.connection, value if operator.endswith("in") else [value])
            passing[list(rows.values())] = True
            return passing if operator in ("==", "in") else live & ~passing
        key = field.removeprefix("meta.")
        if field in _DOCUMENT_FIELDS or "." in key or key == DIGEST_KEY:
            passing = np.zeros_like(live)
            for row, document in documents.stream(self.connection, np.flatnonzero(live).tolist()):
                passing[row] = _passes_in_haystack(condition, document)
            return passing
        if key == STORED_FIELDS.date and operator in (">=", "<") and (day := _day_in(value)):
            days = self.summaries().first_days[: len(live)]
            return live & (days >= day if operator == ">=" else (days < day) & (days > 0))
        # Dates are stored as ISO text, so the filter's are compared in that form too.
        return self.column(key).passing(operator, json.loads(to_json(value)), live)


def _day_in(value: object) -> int | None:
    with suppress(ValueError):
        if isinstance(value, str) and ISO_DAY.fullmatch(value):
            return date.fromisoformat(value).toordinal()
    return None


# Filters on one field.


class Column:
    """One ``meta`` field of every row, dictionary-encoded in memory: each distinct value is stored and tested once.

    Call ``catch_up`` first. Threads may share one: it only grows, and no value is judged while its lock is held.
    """

    def __init__(self, key: str) -> None:
        self._lock, self._key = threading.Lock(), key
        # The distinct values as JSON, and each one's place in that list, which is its code.
        self._values = ["null"]
        self._code_of = {"null": 0}
        # By row number.
        self._codes, self._is_read = np.zeros(1, np.int32), np.zeros(1, bool)
        self._last_live: np.ndarray | None = None
        # By code, and filled when a filter first needs them.
        self._on_clock, self._in_utc, self._amounts = array("d"), array("d"), array("d")
        self._verdicts: dict[str, np.ndarray] = {}

    def catch_up(self, connection: sqlite3.Connection, live: np.ndarray, defaults: np.ndarray | None = None) -> None:
        """Read the live rows that are new to it. An earlier transaction may see one that a later one did not.

        :param defaults: For each row, the text that counts as its value if it has none.
        """
        # Most rows lack a rare field, and SQLite passes over those far more quickly than they can be parsed.
        name = json.dumps(self._key) if defaults is None else "{"
        query = "SELECT row, meta FROM documents WHERE row BETWEEN ? AND ? AND instr(meta, ?)"
        with self._lock:
            if live is self._last_live:
                return
            growth = 0, max(len(live) - len(self._codes), 0)
            codes, is_read = np.pad(self._codes, growth), np.pad(self._is_read, growth)
            unread = np.flatnonzero(live & ~is_read[: len(live)])
            for row, meta in connection.execute(query, (*unread[[0, -1]].tolist(), name)) if len(unread) else ():
                value = json.loads(meta).get(self._key)
                if defaults is not None and not value:
                    value = defaults[row].decode() or value
                text = json.dumps(value)
                codes[row] = code = self._code_of.setdefault(text, len(self._values))
                if code == len(self._values):
                    self._values.append(text)
            is_read[unread] = True
            self._codes, self._is_read, self._last_live = codes, is_read, live

    def passing(self, comparison: str, value: Any, live: np.ndarray) -> np.ndarray:
        """Return the mask of the live rows that pass the comparison."""
        codes, compare = self._codes[: len(live)], _ORDERINGS.get(comparison)
        if compare and isinstance(value, str) and _ISO_DATE.match(value) and (bound := moment_of(value)):
            by_code = compare(self._times(bound), _seconds(bound))
        elif compare and isinstance(value, int | float):
            with self._lock:
                self._amounts.extend(_amount(json.loads(text)) for text in self._values[len(self._amounts) :])
                amounts = np.array(self._amounts)
            by_code = compare(amounts, value)
        else:
            by_code = self._judged(comparison, value, codes[live])
        return by_code[codes] & live

    def commonest(self, allowed: np.ndarray, most: int) -> list[Any]:
        counts: Counter[Any] = Counter()
        for code, count in zip(*np.unique(self._codes[: len(allowed)][allowed], return_counts=True), strict=True):
            value = json.loads(self._values[code])
            items = value if isinstance(value, list) else [value]
            counts.update({item: count for item in items if isinstance(item, str | int | float)})
        return sorted(counts, key=lambda item: (-counts[item], str(item)))[:most]

    def in_utc(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows' values as times, or NaN. One with no zone is taken to be in UTC."""
        return self._times(datetime.fromtimestamp(0, UTC))[self._codes[rows]]

    def _times(self, bound: datetime) -> np.ndarray:
        """Return the values as times. As in Haystack, a time with no zone takes the zone of ``bound``."""
        with self._lock:
            for text in self._values[len(self._on_clock) :]:
                moment = moment_of(json.loads(text))
                self._on_clock.append(_seconds(moment) if moment else math.nan)
                self._in_utc.append(moment.timestamp() if moment and moment.tzinfo else math.nan)
            on_clock, in_utc = np.array(self._on_clock), np.array(self._in_utc)
        if (offset := bound.utcoffset()) is None:
            return on_clock
        return np.where(np.isnan(in_utc), on_clock, in_utc + offset.total_seconds())

    def _judged(self, comparison: str, value: Any, in_use: np.ndarray) -> np.ndarray:
        """Flag the codes that pass. The verdicts are cached: 1 for a pass, 0 for a failure and -1 for untested."""
        name = fingerprint(comparison, value)
        known = self._verdicts.get(name, np.zeros(0, np.int8))
        verdicts = np.concatenate([known, np.full(len(self._values) - len(known), -1, np.int8)])
        judge = _judge(comparison, value)
        for code in np.unique(in_use[verdicts[in_use] < 0]).tolist():
            verdicts[code] = judge(json.loads(self._values[code]))
        others = [entry for entry in self._verdicts.items() if entry[0] != name]
        self._verdicts = dict([*others, (name, verdicts)][-_KEPT_CONDITIONS:])
        return verdicts > 0


def _judge(comparison: str, value: Any) -> Callable[[Any], bool]:
    if comparison in _ORDERINGS:
        condition = {"field": "meta.x", "operator": comparison, "value": value}
        return lambda stored: _passes_in_haystack(condition, Record(id="-", meta={"x": stored}))
    choices, is_wanted = Choices(value if comparison.endswith("in") else [value]), comparison in ("==", "in")

    def passes(stored: Any) -> bool:
        # As on a search engine, a list of tags is among some values if one of its items is.
        items = stored if isinstance(stored, list) and comparison.endswith("in") else ()
        return any(item in choices for item in (stored, *items)) == is_wanted

    return passes


def _amount(value: Any) -> float:
    """Read a value as a number, even if a spreadsheet gave it as text. Anything else matches no comparison."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp()


class Choices:
    """Tests whether a JSON value is among some values. As in Haystack, two spellings of the same time are equal."""

    def __init__(self, values: Iterable[Any]) -> None:
        values = list(values)
        self._plain = set(map(_frozen, values))
        self._moments = set(filter(None, map(_moment, values)))
        self._on_clock = {moment.replace(tzinfo=None) for moment in self._moments}

    def __contains__(self, value: Any) -> bool:
        if _frozen(value) in self._plain:
            return True
        if not (self._moments and (moment := _moment(value))):
            return False
        # A time with no zone is in the zone of the one that it is compared with.
        if moment.tzinfo is None:
            return moment in self._on_clock
        return moment in self._moments or moment.replace(tzinfo=None) in self._moments


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _frozen(item)) for name, item in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _moment(value: Any) -> datetime | None:
    try:
        return isoparse(value) if isinstance(value, str) and _ISO_MOMENT.match(value) else None
    except (ValueError, OverflowError):
        return None


def _passes_in_haystack(condition: dict[str, Any], document: Record) -> bool:
    """Leave a rare comparison to Haystack itself. It is imported only for these, since that takes seconds."""
    from haystack.errors import FilterError
    from haystack.utils.filters import document_matches_filter

    from haystack_fbc.conversion import to_document

    try:
        return document_matches_filter(condition, to_document(document))
    except FilterError as error:
        raise BadFilterError(str(error)) from error
