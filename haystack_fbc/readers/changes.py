"""Turning rows into changes to an index: whole documents, corrections and deletions, each with an optional revision."""

import logging
import math
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache
from typing import Any, Literal

from pydantic import ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import (
    HISTORY_COLUMN,
    FileDocument,
    as_document,
    as_row,
    blank_fields,
    find_column,
    read_date,
)
from haystack_fbc.readers.documents import from_row
from haystack_fbc.readers.history import TEXT, History, Revision
from haystack_fbc.readers.layouts import in_our_layout, layout_of
from haystack_fbc.readers.options import USUAL, ReadOptions
from haystack_fbc.readers.row import EMPTY, NO, YES, FileRow
from haystack_fbc.text.dates import UnknownZoneError, moment_in
from haystack_fbc.text.digest import DIGEST_KEY

logger = logging.getLogger(__name__)

_MILLISECONDS_FROM = 1e11
# A number is a Unix time if it lies between 1990 and next year. So 202503051200 and 2025030512 are counters.
_EARLIEST_TIME, _YEAR_SECONDS = 631_152_000, 31_622_400


@dataclass(frozen=True)
class Change:
    document: FileDocument
    kind: Literal["whole", "part", "deletion"]
    """A ``part`` is a correction: it lacks a title or a text, and changes only some fields of the stored document."""
    history: History | None
    """``None`` for a row with no revision, which always applies."""
    has_unclear_revision: bool = False
    is_inferred: bool = False
    """Whether it is the deletion of an id that an export lacks."""
    saved: float = math.inf
    """When its file was saved."""


def deletion_of(id_: str, *, is_inferred: bool = False) -> Change:
    return Change(FileDocument(id=id_, content="", meta={}, place=repr(id_)), "deletion", None, is_inferred=is_inferred)


def corrected_fields(part: FileDocument) -> dict[str, Any]:
    return part.meta | ({TEXT: part.content} if part.content.strip() else {})


def as_change(document: FileDocument, options: ReadOptions) -> Change:
    is_deletion = not document.is_as_stored and _says_deleted(document, options)
    if is_deletion and not document.has_own_id:
        raise InputError(f"{document.place}: a deletion needs an id.")
    if document.history is not None:
        history = _backed_up(document, is_deletion=is_deletion)
    elif revision := revision_of(document.meta, document.place, options, is_strict=not document.is_as_stored):
        history = History(revised=revision.value, deleted=is_deletion, clock=revision.clock)
    else:
        history = None
    is_unclear = history is None and not document.is_as_stored and bool(find_column(document.meta, "revision", options))
    return Change(document, "deletion" if is_deletion else "whole", history, is_unclear)


def file_change(document: FileDocument, options: ReadOptions) -> Change:
    """In a file, a row is a correction if it has an id and a revision, and neither a title nor a text."""
    change = as_change(document, options)
    if not (change.kind == "whole" and change.history and document.is_empty and document.has_own_id):
        return change
    # A table has every column in every row, so an empty cell says nothing.
    return _as_part(change, {name: value for name, value in document.meta.items() if value is not None})


def feed_change(row: FileRow, options: ReadOptions) -> Change:
    """In the feed, a row is a correction if it lacks a title or a text."""
    if (ours := in_our_layout(row, options) if layout_of(row.fields) else row) is None:
        raise InputError(f"{row.place} is an attachment, a comment or a menu, and no document.")
    change = as_change(document := from_row(row, ours, options), options)
    is_whole = bool(document.content.strip()) and "title" in document.meta
    if is_whole or change.kind == "deletion" or document.is_as_stored or document.history is not None:
        return change
    blanked = blank_fields(ours.fields, options)
    if document.is_empty and document.has_own_id and blanked & {"title", "body"}:
        raise InputError(f'{row.place}: a title or a text cannot be removed. Send the whole row, or "deleted": true.')
    return _as_part(change, {"date": None} | document.meta if "date" in blanked else document.meta)


def _as_part(change: Change, meta: dict[str, Any]) -> Change:
    document, history = replace(change.document, meta=meta), change.history
    if history and history.revised is not None:
        history = History.correcting(corrected_fields(document), Revision(history.revised, history.clock))
    return replace(change, document=document, kind="part", history=history)


def exported_row(id_: str, content: str | None, meta: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row that ``index`` reads back as the same document.

    It is marked only if it would otherwise be misread.
    """
    row, wanted = as_row(id_, content, meta), {name: value for name, value in meta.items() if name != DIGEST_KEY}
    with suppress(InputError):
        ours = in_our_layout(FileRow("", row), USUAL) or FileRow("", {})
        change = as_change(read := as_document(ours), USUAL)
        if change.kind == "whole" and (read.id, read.content, read.meta) == (id_, content or "", wanted):
            return row
    return as_row(id_, content, meta, is_marked=True)


def with_history(row: dict[str, Any], history: History) -> dict[str, Any]:
    return row | {HISTORY_COLUMN: history.model_dump(mode="json", exclude_defaults=True)}


def revision_of(
    meta: Mapping[str, Any], place: str, options: ReadOptions, *, is_strict: bool = True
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
        moment = moment_in(read_date(value, f"{place}, {name}", options))
    except InputError as error:
        if is_strict and ("revision" in options.columns or isinstance(error, UnknownZoneError)):
            raise
        _warn_of_no_time(name)
        return None
    return Revision(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), "time")


def _says_deleted(document: FileDocument, options: ReadOptions) -> bool:
    if not (flag := find_column(document.meta, "deleted", options)):
        return False
    if (word := str(flag[1]).strip().lower()) not in (*YES, *NO, *EMPTY):
        raise InputError(f"{document.place}: {flag[0]} is {flag[1]!r}, and must be true or false.")
    return word in YES


def _backed_up(document: FileDocument, *, is_deletion: bool) -> History:
    try:
        history = History.model_validate(document.history)
    except ValidationError as error:
        raise InputError(f"{document.place}: {HISTORY_COLUMN} is not as export --backup wrote it.") from error
    if history.revised is None and not is_deletion:
        # The row under the corrections had no revision, so any that has one is newer.
        return history.model_copy(update={"revised": -sys.float_info.max})
    return history


@cache
def _warn_of_no_time(name: str) -> None:
    logger.warning("Warning: %s holds values that are no clear time. Their rows count as having no revision.", name)
