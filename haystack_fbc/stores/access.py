"""The access rule, which says from a news document's fields whether it is public, restricted or hidden.

The rule is data. This module applies it to a document, and ``engines.queries.AccessQuery`` turns it into a query.
Each reason to hide has a field of its own, so a correction to that field lifts that reason and no other.
"""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from haystack_fbc.readers.row import (
    DATE_FIELDS,
    EMBARGO_FIELDS,
    EMPTY,
    EXPIRY_FIELDS,
    MISSING,
    NO,
    PASSWORD_FIELDS,
    SOURCE_FIELD,
    TYPE_FIELDS,
    UNSET,
    YES,
    Words,
    bare_name,
    password_fields,
)
from haystack_fbc.text.dates import possible_moments

State = Literal["public", "restricted", "hidden"]
Meta = Mapping[str, Any]

RULE_VERSION = 1
"""A folder stores the rule's verdicts, under a checksum of this and of the ``repr`` of ``reasons``. Raise it when they
may change though ``reasons`` has not. Renaming a class or field of the rule outdates every folder too."""
FIRST_ZONE, LAST_ZONE = 14 * 3_600, -12 * 3_600
"""The offsets from UTC, in seconds, of the first and the last places where a clock shows a given time."""
EARLIEST_EXPIRY = datetime(1971, 1, 1, tzinfo=UTC)
"""An earlier expiry is some system's zero time, such as the year 1, 1900 or 1970, and means that none is set."""

STATUS_FIELDS = ("status", "poststatus", "pubstatus")
PUBLISHED_STATUSES = Words("publish", "published", "public", "live", "usable", "stat:usable")
HIDDEN_STATUSES = Words(
    *("draft", "auto draft", "inherit", "private", "protected", "hidden", "scheduled", "future", "embargoed"),
    *("pending", "pending review", "pending approval", "pending moderation", "awaiting approval"),
    *("review", "in review", "under review", "needs review", "awaiting review", "ready for review", "rejected"),
    *("unpublished", "not published", "withheld", "stat:withheld", "withdrawn", "retracted", "expired", "archived"),
    *("trash", "trashed", "spam", "deleted", "soft deleted", "removed"),
)
_PUBLIC_VISIBILITIES = Words("public", "published", "visible", "open", "free", "all", "everyone", *YES, *MISSING)
_PUBLIC_POST_TYPES = Words("post", "page", *EMPTY)
# Their plugins add statuses, and none of those is public.
_CLOSED_SOURCES = Words("wordpress", "ghost", "blogger", "ninjs")
_YES, _NO = Words(*YES), Words(*NO)


class Is(NamedTuple):
    """One of the fields holds one of the words."""

    fields: tuple[str, ...]
    words: Words


class IsOther(NamedTuple):
    """One of the fields has a value, and it is none of the words."""

    fields: tuple[str, ...]
    words: Words = UNSET


class Lacks(NamedTuple):
    """None of the fields holds one of the words."""

    fields: tuple[str, ...]
    words: Words


class Until(NamedTuple):
    """One of the fields holds a time that is still to come."""

    fields: tuple[str, ...]
    zone: int
    """The offset of a time that has none."""
    or_unreadable: bool = False


class Since(NamedTuple):
    """One of the fields holds a time that has come, and is not before ``EARLIEST_EXPIRY``."""

    fields: tuple[str, ...]
    zone: int


Test = Is | IsOther | Lacks | Until | Since


class Reason(NamedTuple):
    state: State
    label: str
    """Braces in it stand for the value that the first test found."""
    tests: tuple[Test, ...]
    """All of them must hold."""


@lru_cache
def reasons(date_field: str = "date") -> tuple[Reason, ...]:
    """Return the rule. Fields go by their bare names, and the first reason that holds decides."""
    dates, source = tuple(dict.fromkeys([bare_name(date_field), *DATE_FIELDS])), (bare_name(SOURCE_FIELD),)
    unknown_status = IsOther(STATUS_FIELDS, Words(*PUBLISHED_STATUSES.words, *EMPTY))
    other_type = (IsOther(TYPE_FIELDS, _PUBLIC_POST_TYPES), Lacks(("publictype", "published"), _YES))
    hidden: list[tuple[str, tuple[Test, ...]]] = [
        ("with the status {}", (Is(STATUS_FIELDS, HIDDEN_STATUSES),)),
        ("in the state {}", (Is(("state", "moderationstate", "workflowstate"), HIDDEN_STATUSES),)),
        ("sent by email only", (Is(("status",), Words("sent")), IsOther(("visibility",), Words(*EMPTY)))),
        ("with the status {}", (unknown_status, Is(source, _CLOSED_SOURCES))),
        ("marked as draft", (Is(("draft", "isdraft"), _YES),)),
        ("marked as private", (Is(("private", "isprivate"), _YES),)),
        ("marked as hidden", (Is(("hidden", "ishidden"), _YES),)),
        ("marked as hidden", (Is(("visible", "isvisible", "ispublic"), _NO),)),
        ("marked as {}", (Is(("visibility",), Words("private", "hidden")),)),
        ("given no page by Hugo", (Is(("build.render",), Words("never", "link", *NO)),)),
        ("given no page by Hugo", (Is(("headless",), _YES),)),
        ("marked as not published", (Is(("published", "ispublished"), _NO),)),
        ("marked as not published", (Is(("unpublished",), _YES),)),
        ("behind a password", (IsOther(PASSWORD_FIELDS),)),
        # WordPress calls a contact form's message published too. "publish" is its own word for that.
        ("of the post type {}", (*other_type, Is(source, Words("wordpress")))),
        ("of the post type {}", (*other_type, Is(STATUS_FIELDS, Words("publish")))),
        ("under an embargo", (Until(EMBARGO_FIELDS, LAST_ZONE, or_unreadable=True),)),
        ("dated in the future", (Until(dates, FIRST_ZONE),)),
        ("expired", (Since(EXPIRY_FIELDS, FIRST_ZONE),)),
    ]
    return (
        *(Reason("hidden", label, tests) for label, tests in hidden),
        Reason("restricted", "for members only", (Is(("visibility",), Words("members", "paid", "tiers")),)),
        Reason("restricted", "for members only", (IsOther(("visibility",), _PUBLIC_VISIBILITIES),)),
    )


GUARD_PATHS = frozenset(path for reason in reasons() for test in reason.tests for path in test.fields)
"""All that the rule reads. A dot leads into an object."""
GUARD_FIELDS = GUARD_PATHS | {path.partition(".")[0] for path in GUARD_PATHS}
"""Every meta field that can hide or restrict a text, as ``readers.row.bare_name`` spells it. ``date`` is one."""


class AccessInterval(NamedTuple):
    """A time during which a document is hidden or restricted. Its ends are Unix times, or infinite."""

    state: State
    label: str
    start: float
    end: float


@dataclass(frozen=True)
class AccessFilter:
    """Passes the documents that are in one of these states at a time. No filter that a user writes can hold one."""

    states: tuple[State, ...]
    date_field: str = "date"
    at: float = field(default_factory=time.time)

    def as_filter(self) -> dict[str, Any]:
        return {"field": "access", "operator": "==", "value": self}


def access_intervals(meta: Meta, date_field: str = "date") -> Iterator[AccessInterval]:
    """Yield the times during which a document is hidden or restricted. They depend on ``meta`` alone."""
    for reason, fields in _applicable(tuple(meta), date_field):
        start, end, values_by_test = -math.inf, math.inf, []
        for test, paths in zip(reason.tests, fields, strict=True):
            values_by_test.append([value for name, inner in paths for value in values_in(meta[name], inner)])
            first, last = _holding(test, values_by_test[-1])
            start, end = max(start, first), min(end, last)
        if start < end:
            label = reason.label.format(str(values_by_test[0][0]).strip().lower())
            yield AccessInterval(reason.state, label, start, end)


def state_of(meta: Meta, date_field: str = "date") -> tuple[State, str]:
    """Return a document's state now, and the reason for it."""
    now, names = time.time(), _fields_read(tuple(meta), date_field)
    values = tuple(map(meta.get, names))
    is_text = set(map(type, values)) <= {str}
    for interval in _cached_intervals(names, values, date_field) if is_text else access_intervals(meta, date_field):
        if interval.start <= now < interval.end:
            return interval.state, interval.label
    return "public", ""


def implied_by_correction(stored: Meta, name: str, value: Any) -> dict[str, Any]:
    """Return the fields that change along with a corrected one, so that it lifts its own reason and no other."""
    if bare_name(name) not in STATUS_FIELDS:
        return {}
    statuses = {key: status for key, status in stored.items() if bare_name(key) in STATUS_FIELDS}
    implied = dict.fromkeys(statuses, value) if value in PUBLISHED_STATUSES else {}
    # Where no source is stored, the status may be all that tells of a password, or that the type is WordPress's.
    types = [kind for key, kind in stored.items() if bare_name(key) in TYPE_FIELDS]
    if types and SOURCE_FIELD not in stored:
        if "protected" in statuses.values() and not password_fields(tuple(stored)):
            implied["password"] = True
        if types[0] not in _PUBLIC_POST_TYPES and any(word in statuses.values() for word in ("publish", "protected")):
            implied[SOURCE_FIELD] = "wordpress"
    return implied


def values_in(value: Any, inner: str = "") -> list[Any]:
    """Return what the rule reads in a field: its value, or a list's items.

    :param inner: The bare name of the part to read, if the value is an object.
    """
    if inner:
        parts = value.items() if isinstance(value, Mapping) else ()
        return [item for name, part in parts if bare_name(str(name)) == inner for item in values_in(part)]
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if item is not None]


def fields_for(paths: Iterable[str], names: Iterable[str]) -> list[tuple[str, str]]:
    """Return each of ``names`` that holds one of the rule's ``paths``, with the part of the path that is inside it."""
    bare = {name: bare_name(str(name)) for name in names}
    return [
        (name, path[len(outer) + 1 :])
        for path in paths
        for name, outer in bare.items()
        if path == outer or path.startswith(f"{outer}.")
    ]


@lru_cache(maxsize=1_024)
def _applicable(names: tuple[str, ...], date_field: str) -> list[tuple[Reason, list[list[tuple[str, str]]]]]:
    """Return the reasons that a document with these fields can have, with the fields that each test reads."""
    applicable = []
    for reason in reasons(date_field):
        fields = [fields_for(test.fields, names) for test in reason.tests]
        if all(paths or isinstance(test, Lacks) for test, paths in zip(reason.tests, fields, strict=True)):
            applicable.append((reason, fields))
    return applicable


@lru_cache(maxsize=1_024)
def _fields_read(names: tuple[str, ...], date_field: str) -> tuple[str, ...]:
    read = {name for _, tests in _applicable(names, date_field) for paths in tests for name, _ in paths}
    return tuple(name for name in names if name in read)


@lru_cache(maxsize=4_096)
def _cached_intervals(names: tuple[str, ...], values: tuple[Any, ...], date_field: str) -> list[AccessInterval]:
    """Cache the intervals, since each candidate from a server is judged again, mostly by its date and status alone."""
    return list(access_intervals(dict(zip(names, values, strict=True)), date_field))


def _holding(test: Test, values: list[Any]) -> tuple[float, float]:
    """Return the start and the end of the time in which the test holds."""
    if isinstance(test, Until):
        unreadable = [math.inf] if test.or_unreadable else []
        ends = [end for value in values if value not in UNSET for end in _unix_times(value, test.zone) or unreadable]
        return -math.inf, max(ends, default=-math.inf)
    if isinstance(test, Since):
        starts = [start for value in values if value not in UNSET for start in _unix_times(value, test.zone)]
        return min((start for start in starts if start >= EARLIEST_EXPIRY.timestamp()), default=math.inf), math.inf
    has_word = any(value in test.words for value in values)
    if isinstance(test, Is):
        holds = has_word
    elif isinstance(test, IsOther):
        holds = bool(values) and not has_word
    else:
        holds = not has_word
    return -math.inf, math.inf if holds else -math.inf


def _unix_times(value: Any, zone: int) -> list[float]:
    """Return each time that a value may mean. Of two, the caller takes the one that hides for longer."""
    return [
        moment.timestamp() if moment.tzinfo else moment.replace(tzinfo=UTC).timestamp() - zone
        for moment in possible_moments(value)
    ]
