"""Rows as changes to an index: documents, corrections and deletions, each perhaps with its revision time."""

import logging
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cache
from typing import Any, Literal

from haystack_fbc.errors import InputError
from haystack_fbc.files.columns import FileDocument, as_document, find_column, read_date
from haystack_fbc.files.options import ReadOptions
from haystack_fbc.files.rows import FileRow
from haystack_fbc.text.dates import moment_in

logger = logging.getLogger(__name__)

_MILLISECONDS_FROM = 1e11


@dataclass(frozen=True)
class Change:
    document: FileDocument
    kind: Literal["whole", "part", "deletion"]
    """A ``part`` lacks a title or a text, and is laid over the stored document."""
    revised: float | None

    def is_older_than(self, revised: float | None) -> bool:
        return self.revised is not None and revised is not None and self.revised < revised


def as_change(document: FileDocument, options: ReadOptions) -> Change:
    flag = find_column(document.meta, "deleted", options)
    is_deletion = bool(flag and str(flag[1]).strip().lower() in ("true", "1", "yes"))
    if is_deletion and not document.has_own_id:
        raise InputError(f"{document.place}: a deletion needs an id.")
    return Change(document, "deletion" if is_deletion else "whole", revision_of(document.meta, document.place, options))


def feed_change(row: FileRow, options: ReadOptions) -> Change:
    change = as_change(as_document(row, options), options)
    is_whole = bool(change.document.content.strip()) and "title" in change.document.meta
    return change if is_whole or change.kind == "deletion" else replace(change, kind="part")


def revision_of(meta: Mapping[str, Any], place: str, options: ReadOptions) -> float | None:
    """Return a time in seconds, or a counter as it is. A time with no zone is in UTC."""
    if not (column := find_column(meta, "revision", options)):
        return None
    name, value = column
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number / 1_000 if number > _MILLISECONDS_FROM else number
    try:
        moment = moment_in(read_date(value, f"{place}, {name}", options))
    except InputError:
        if "revision" in options.columns:
            raise
        _warn_of_no_time(name)
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@cache
def _warn_of_no_time(name: str) -> None:
    logger.warning("Warning: %s holds values that are no clear time. Their rows count as having no revision.", name)
