"""Reading the rows of files and feeds as changes to an index: whole documents, corrections and deletions."""

import logging
import math
import queue
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache
from typing import IO, Any, Literal, NamedTuple, Self

from pydantic import ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import (
    HISTORY_COLUMN,
    FileDocument,
    as_document,
    as_row,
    blank_fields,
    find_column,
    from_row,
    in_our_layout,
    layout_of,
    read_date,
    text_columns,
)
from haystack_fbc.readers.history import TEXT, Age, Clock, History
from haystack_fbc.readers.json_rows import json_line, json_rows
from haystack_fbc.readers.opening import wrong_encoding
from haystack_fbc.readers.row import DEFAULT_OPTIONS, EMPTY, NO, YES, FileRow, ReadOptions
from haystack_fbc.support import limits
from haystack_fbc.text.dates import UnknownZoneError, moment_in
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.fields import ADDRESS_FIELDS, as_text

logger = logging.getLogger(__name__)

_MILLISECONDS_FROM = 1e11
# A number is a Unix time if it lies between 1990 and next year. So 202503051200 and 2025030512 are counters.
_EARLIEST_TIME, _YEAR_SECONDS = 631_152_000, 31_622_400
_LINES_AT_ONCE = 32
_HOST = re.compile(r"https?://(?:www\.)?([^/:?#]+)")

Channel = Literal["file", "live", "backup"]
"""How a change arrives. ``live`` stands for the feed, the service and ``delete``."""


class Revision(NamedTuple):
    """The version that a row states, by which the changes to one id are ordered."""

    value: float
    """A time in seconds, or a counter."""
    clock: Clock


@dataclass(frozen=True)
class Change:
    """What one row asks of the index."""

    document: FileDocument
    kind: Literal["whole", "correction", "deletion", "removal"]
    """A removal takes out a document that an export lacks. Unlike a deletion, the document's own row undoes it."""
    revision: Revision | None = None
    has_unclear_revision: bool = False
    saved: float | None = None
    """When its file was saved, if it comes from one."""
    backup: History | None = None
    """What a backup remembers of its id."""

    @property
    def channel(self) -> Channel:
        if self.backup:
            return "backup"
        return "live" if self.saved is None else "file"

    @property
    def clock(self) -> Clock | None:
        if self.backup:
            return self.backup.clock
        return self.revision.clock if self.revision else None

    @property
    def lacks_text(self) -> bool:
        """Whether it is a row with no column for a text, or with a text that could not be read."""
        document = self.document
        return self.kind == "whole" and not self.backup and document.has_unread_text and not document.content.strip()

    def age(self, now: float) -> Age:
        """Return how new the change is, if it is applied at the Unix time ``now``."""
        return Age(
            revision=self.revision.value if self.revision else None,
            made=now if self.saved is None else min(self.saved, now),
            arrived=now,
            is_live=self.channel == "live",
        )


class Origin(NamedTuple):
    """A document's host, and hashes of its title and text. Any two WordPress sites use the same ids."""

    host: str
    title: int
    text: int

    @classmethod
    def of(cls, content: str | None, meta: Mapping[str, Any]) -> Self | None:
        address = next(filter(None, map(meta.get, ADDRESS_FIELDS)), None)
        if not (host := _HOST.match(as_text(address).lower())) or not meta.get("title"):
            return None
        return cls(host[1], hash(as_text(meta["title"])), hash(content or ""))


def refuse_another_site(id_: str, location: str, first: Origin | None, second: Origin | None) -> None:
    """Raise an error if two sites gave one id to two articles. One that only moved keeps its title or its text."""
    if first and second and all(one != other for one, other in zip(first, second, strict=True)):
        raise InputError(
            f"{location}: the id {id_!r} belongs to an article of {first.host}, and this is another, of {second.host}. "
            "To keep both sites in one index, take the addresses as ids, with --id-field link or --id-field url. "
            "To replace the first article, delete it."
        )


def deletion_of(id_: str) -> Change:
    return Change(FileDocument(id=id_, content="", meta={}, location=repr(id_)), "deletion")


def removal_of(id_: str, page_saved: float | None = None) -> Change:
    """Return the removal of an id that an export lacks, or whose page, saved at this time, is no article."""
    marks = {} if page_saved is None else {"published": False}
    return Change(FileDocument(id=id_, content="", meta=marks, location=repr(id_)), "removal", saved=page_saved or 0)


def file_changes(documents: Iterable[FileDocument], options: ReadOptions, saved: float) -> Iterator[Change]:
    """Yield the changes of one file. A row is a correction if it has an id and a revision, but no title or text."""
    is_backup = False
    for document in documents:
        change = replace(_as_change(document, options), saved=saved)
        # The first row of a backup has the index's settings. A later one may have no history, and is no newer for that.
        is_backup = is_backup or bool(document.kept and document.kept.settings)
        if is_backup and not change.backup and change.kind == "whole":
            change = replace(change, backup=history_from(change.revision))
        elif change.kind == "whole" and change.revision and document.is_empty and document.has_own_id:
            change = change if change.backup else replace(change, kind="correction")
        yield change


def feed_change(row: FileRow, options: ReadOptions) -> Change:
    """Return the change in a row of the feed or the service. It is a correction if it lacks a title or a text."""
    if (ours := in_our_layout(row, options) if layout_of(row.fields) else row) is None:
        raise InputError(f"{row.location} is an attachment, a comment or a menu, and no document.")
    change = _as_change(document := from_row(row, ours, options), options)
    is_whole = bool(document.content.strip()) and "title" in document.meta
    if is_whole or change.kind == "deletion" or document.is_as_stored or change.backup:
        return change
    blanked = blank_fields(ours.fields, options)
    if document.is_empty and document.has_own_id and blanked & {"title", "body"}:
        raise InputError(
            f'{row.location}: a title or a text cannot be removed. Send the whole row, or "deleted": true.'
        )
    meta = {"date": None} | document.meta if "date" in blanked else document.meta
    return replace(change, document=replace(document, meta=meta), kind="correction")


def feed_batches(stream: IO[bytes], options: ReadOptions) -> Iterator[list[Change | InputError]]:
    """Yield the changes in a stream of JSON lines, in batches of what has arrived. A bad line gives its error."""
    arrived: queue.Queue[tuple[int, bytes] | None] = queue.Queue(_LINES_AT_ONCE)
    threading.Thread(target=_queue_lines, args=(stream, arrived), daemon=True).start()
    while True:
        lines = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
        if batch := [change for number, line in filter(None, lines) for change in _line_changes(number, line, options)]:
            yield batch
        if lines[-1] is None:
            return


def corrected_fields(change: Change) -> dict[str, Any]:
    """Return the fields that a correction sets. A table has every column in every row, so an empty cell sets none."""
    document = change.document
    fields = document.meta | ({TEXT: document.content} if document.content.strip() else {})
    if change.channel == "live":
        return fields
    return {name: value for name, value in fields.items() if value not in (None, "")}


def history_from(revision: Revision | None) -> History:
    """Return the history of a document of which only the revision is known."""
    return History(age=Age(revision=revision.value), clock=revision.clock) if revision else History()


def exported_row(id_: str, content: str | None, meta: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row that ``index`` reads back as the same document.

    It is marked only if it would otherwise be misread.
    """
    row, wanted = as_row(id_, content, meta), {name: value for name, value in meta.items() if name != DIGEST_KEY}
    with suppress(InputError):
        ours = in_our_layout(FileRow("", row), DEFAULT_OPTIONS) or FileRow("", {})
        change = _as_change(read := as_document(ours), DEFAULT_OPTIONS)
        if change.kind == "whole" and (read.id, read.content, read.meta) == (id_, content or "", wanted):
            return row
    return as_row(id_, content, meta, is_marked=True)


def revision_of(
    meta: Mapping[str, Any], location: str, options: ReadOptions, *, is_strict: bool = True
) -> Revision | None:
    """Return the row's revision. A time with no zone is in UTC.

    :param is_strict: Refuse a revision that cannot be read. What is already stored cannot be refused.
    """
    if not (column := find_column(meta, "revision", options)):
        return None
    name, value = column
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            number = number / 1_000 if number > _MILLISECONDS_FROM else number
            return Revision(number, "time" if _EARLIEST_TIME <= number < time.time() + _YEAR_SECONDS else "counter")
    try:
        moment = moment_in(read_date(value, f"{location}, {name}", options))
    except InputError as error:
        if is_strict and ("revision" in options.columns or isinstance(error, UnknownZoneError)):
            raise
        _warn_of_no_time(name)
        return None
    return Revision(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), "time")


def _as_change(document: FileDocument, options: ReadOptions) -> Change:
    is_deletion = not document.is_as_stored and _is_deletion(document, options)
    if is_deletion and not document.has_own_id:
        raise InputError(f"{document.location}: a deletion needs an id.")
    kind: Literal["deletion", "whole"] = "deletion" if is_deletion else "whole"
    if document.history is not None:
        return Change(document, kind, backup=_history_in_backup(document))
    revision = revision_of(document.meta, document.location, options, is_strict=not document.is_as_stored)
    is_unclear = not (revision or document.is_as_stored) and bool(find_column(document.meta, "revision", options))
    return Change(document, kind, revision, is_unclear)


def _is_deletion(document: FileDocument, options: ReadOptions) -> bool:
    if not (flag := find_column(document.meta, "deleted", options)):
        return False
    if (word := str(flag[1]).strip().lower()) not in (*YES, *NO, *EMPTY):
        raise InputError(f"{document.location}: {flag[0]} is {flag[1]!r}, and must be true or false.")
    return word in YES


def _history_in_backup(document: FileDocument) -> History:
    try:
        return History.model_validate(document.history).with_text(document.content)
    except ValidationError as error:
        raise InputError(f"{document.location}: {HISTORY_COLUMN} is not as export --backup wrote it.") from error


def _queue_lines(stream: IO[bytes], arrived: queue.Queue[tuple[int, bytes] | None]) -> None:
    """Put each numbered line in the queue, and then ``None``. Of a line that is too long, only the start goes."""
    try:
        for number, line in enumerate(iter(lambda: stream.readline(limits.ROW_CHARACTERS + 1), b""), start=1):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(1 << 20)
            if line.strip():
                arrived.put((number, line))
    finally:
        arrived.put(None)


def _line_changes(number: int, line: bytes, options: ReadOptions) -> list[Change | InputError]:
    location = f"line {number}"
    try:
        limits.check_length(len(line), location, limits.ROW_CHARACTERS)
        value = json_line(line.decode(options.encoding or "utf-8"), location)
        return [feed_change(row, options) for row in json_rows(value, location, text_columns(options))]
    except UnicodeError:
        return [wrong_encoding(location, options.encoding)]
    except InputError as error:
        return [error]


@cache
def _warn_of_no_time(name: str) -> None:
    logger.warning("Warning: %s holds values that are no clear time. Their rows count as having no revision.", name)
