"""One revision of a folder's index, as a transaction sees it, and the caches that follow the revisions."""

import itertools
import json
import re
import threading
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from haystack_fbc.models.idf import SAMPLE_SIZE, Sampled, TermCounts
from haystack_fbc.record import to_json
from haystack_fbc.stores.access import Admitted
from haystack_fbc.stores.filters import Filters, check_filters
from haystack_fbc.stores.folder import documents, full_text
from haystack_fbc.stores.folder.database import Connection, get_property, read_provenance, scalar
from haystack_fbc.stores.folder.filtering import Column, haystack_passes
from haystack_fbc.stores.folder.postings import TermIndex
from haystack_fbc.stores.folder.schema import FORMAT, format_of
from haystack_fbc.stores.folder.summaries import RULE, STORED_FIELDS, Summaries
from haystack_fbc.stores.folder.vectors import VectorIndex
from haystack_fbc.text.digest import DIGEST_KEY, LANGUAGE_KEY
from haystack_fbc.text.fields import MetaFields

_DOCUMENT_FIELDS = ("id", "content", "blob", "meta", "score", "embedding", "sparse_embedding")
_CACHED_COLUMNS = 16
_OPENINGS = itertools.count()
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Revision:
    """What changes with a write. Rows are numbered from 1 with no gaps, and deletions are logged."""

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
    """What the threads remember of one file. Most of it only grows, since a row never changes."""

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


class Snapshot:
    """The index as one transaction sees it. Its masks have a flag for each row number, and must not be changed."""

    def __init__(self, connection: Connection) -> None:
        # What is not committed must not reach other threads, nor outlive a rollback.
        self.connection, self.cache = (
            connection,
            Cache(None) if connection.has_uncommitted_changes else connection.cache,
        )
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
        """Flag the rows that pass a filter."""
        if filters is None:
            return self.live
        check_filters(filters)
        return self._passing(filters)

    def summaries(self, date_field: str = STORED_FIELDS.date) -> Summaries:
        known = self.cache.summaries.get(date_field) or Summaries(MetaFields(date=date_field))
        if (extended := known.extended(self.connection, self.live)) is not known:
            self.cache.summaries[date_field] = extended
        return extended

    def terms(self) -> TermIndex:
        self.revision.terms = self.revision.terms or TermIndex(self.connection, len(self.live))
        return self.revision.terms

    def column(self, key: str) -> Column:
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
            if (wanted := set(rows.tolist())) != sample.keys():
                new = documents.sampled_terms(self.connection, sorted(wanted - sample.keys()))
                sample = {row: sample[row] for row in wanted & sample.keys()} | new
                counts = TermCounts(each for each in sample.values() if len(each.keys))
            self.cache.sample = counted, sample, counts
        return counts

    def full_text_table(self) -> str:
        if self.revision.lacks_tokens is None:
            self.revision.lacks_tokens = self.is_outdated() and full_text.lacks_tokens(self.connection)
        if not self.revision.lacks_tokens:
            return "words"
        return full_text.interim_table(self.connection, partial(documents.tokens_of, self.connection))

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
        if isinstance(value, Admitted):
            return self.summaries(value.date_field).admitted(value, live)
        if field == "id" and operator in ("==", "!=", "in", "not in"):
            passing = np.zeros_like(live)
            passing[
                list(documents.rows_of(self.connection, value if operator.endswith("in") else [value]).values())
            ] = True
            return passing if operator in ("==", "in") else live & ~passing
        root, *path = field.split(".")
        key = path[0] if root == "meta" and len(path) == 1 else None if path or root in _DOCUMENT_FIELDS else root
        if key is None or key == DIGEST_KEY:
            passing = np.zeros_like(live)
            for row, document in documents.pages(self.connection, np.flatnonzero(live).tolist()):
                passing[row] = haystack_passes(condition, document)
            return passing
        if key == STORED_FIELDS.date and operator in (">=", "<") and (day := _day_in(value)):
            days = self.summaries().first_days[: len(live)]
            return live & (days >= day if operator == ">=" else (days < day) & (days > 0))
        # Dates are stored as ISO text, so the filter's are compared in that form too.
        return self.column(key).passing(operator, json.loads(to_json(value)), live)


def _day_in(value: object) -> int | None:
    with suppress(ValueError):
        if isinstance(value, str) and _ISO_DAY.fullmatch(value):
            return date.fromisoformat(value).toordinal()
    return None
