"""The one rule for who may see a news document. It reads stored fields alone, so it covers every index.

The rule is data. This module applies it to a document, and ``stores.engines.access_query`` turns it into a query.
"""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from haystack_fbc.readers.row import NO, NOTHING, PASSWORD_FIELDS, TYPE_FIELDS, YES, bare_name
from haystack_fbc.stores.filters import moment_of

State = Literal["public", "restricted", "hidden"]

FIRST_ZONE, LAST_ZONE = 14 * 3_600, -12 * 3_600
"""The offsets from UTC, in seconds, of the first and the last places where a clock shows a given time."""

STATUS_FIELDS = ("status", "poststatus", "pubstatus")
HIDDEN_STATUSES = (
    *("draft", "auto-draft", "pending", "private", "protected", "hidden", "scheduled", "future", "embargoed"),
    *("unpublished", "withheld", "withdrawn", "retracted", "expired", "archived", "trash", "trashed", "spam"),
    *("deleted", "removed", "rejected", "review", "in review", "in-review", "in_review", "pending review"),
)
PUBLIC_POST_TYPES = ("post", "page")
FOR_MEMBERS = ("members", "paid", "tiers")


class Is(NamedTuple):
    """One of the fields holds one of the words, in any letter case."""

    fields: tuple[str, ...]
    words: tuple[str, ...]


class IsOther(NamedTuple):
    """One of the fields has a value, and it is none of the words."""

    fields: tuple[str, ...]
    words: tuple[str, ...] = NOTHING


class Lacks(NamedTuple):
    """None of the fields holds one of the words."""

    fields: tuple[str, ...]
    words: tuple[str, ...]


class Until(NamedTuple):
    """One of the fields holds a time that is still to come."""

    fields: tuple[str, ...]
    zone: int
    """The offset of a time that has none."""
    or_unreadable: bool = False


class Since(NamedTuple):
    """One of the fields holds a time that has come."""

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
    dates = tuple(dict.fromkeys([bare_name(date_field), "date", "publishdate", "pubdate", "publishedat"]))
    embargoes = ("embargo", "embargoed", "embargountil", "embargoeduntil", "embargodate")
    # "publish" is WordPress's word. It says that of a contact form's message too.
    in_wordpress = (Is(STATUS_FIELDS, ("publish",)), Lacks(("published",), YES))
    hidden: list[tuple[str, tuple[Test, ...]]] = [
        ("with the status {}", (Is(STATUS_FIELDS, HIDDEN_STATUSES),)),
        ("in the state {}", (Is(("state", "moderationstate", "workflowstate"), HIDDEN_STATUSES),)),
        ("sent by email only", (Is(("status",), ("sent",)), IsOther(("visibility",)))),
        ("marked as draft", (Is(("draft", "isdraft"), YES),)),
        ("marked as private", (Is(("private", "isprivate"), YES),)),
        ("marked as private", (Is(("visibility",), ("private",)),)),
        ("given no page by Hugo", (Is(("build.render",), ("never", "link", *NO)),)),
        ("given no page by Hugo", (Is(("headless",), YES),)),
        ("marked as not published", (Is(("published", "ispublished"), NO),)),
        ("behind a password", (IsOther(PASSWORD_FIELDS),)),
        ("of the post type {}", (IsOther(TYPE_FIELDS, ("", *PUBLIC_POST_TYPES)), *in_wordpress)),
        ("under an embargo", (Until(embargoes, LAST_ZONE, or_unreadable=True),)),
        ("dated in the future", (Until(dates, FIRST_ZONE),)),
        ("expired", (Since(("expirydate", "unpublishdate"), FIRST_ZONE),)),
    ]
    return (
        *(Reason("hidden", label, tests) for label, tests in hidden),
        Reason("restricted", "for members only", (Is(("visibility",), FOR_MEMBERS),)),
    )


GUARD_FIELDS = frozenset(name.partition(".")[0] for each in reasons() for test in each.tests for name in test.fields)
"""Every meta field that can hide or restrict a text, as ``readers.row.bare_name`` spells it. ``date`` is one."""


class AccessInterval(NamedTuple):
    """A time during which a document is hidden or restricted. Its ends are Unix times, or infinite."""

    state: State
    label: str
    start: float
    end: float


@dataclass(frozen=True)
class Admitted:
    """A condition for a filter: the document is in one of these states. No filter that a user writes can hold one."""

    states: tuple[State, ...]
    date_field: str = "date"
    at: float = field(default_factory=time.time)

    def as_filter(self) -> dict[str, Any]:
        return {"field": "access", "operator": "==", "value": self}


def state_of(meta: Mapping[str, Any], date_field: str = "date") -> tuple[State, str]:
    """Return a document's state now, and the reason for it."""
    now, names = time.time(), _ruling_fields(tuple(meta), date_field)
    values = tuple(map(meta.get, names))
    is_text = {str}.issuperset(map(type, values))
    for interval in _cached_intervals(names, values, date_field) if is_text else access_intervals(meta, date_field):
        if interval.start <= now < interval.end:
            return interval.state, interval.label
    return "public", ""


@lru_cache(maxsize=1_024)
def _ruling_fields(names: tuple[str, ...], date_field: str) -> tuple[str, ...]:
    read = {name for _, tests in _applicable(names, date_field) for paths in tests for name, _ in paths}
    return tuple(name for name in names if name in read)


@lru_cache(maxsize=4_096)
def _cached_intervals(names: tuple[str, ...], values: tuple[Any, ...], date_field: str) -> list[AccessInterval]:
    """Every candidate of every query is judged, mostly by its date and its status alone."""
    return list(access_intervals(dict(zip(names, values, strict=True)), date_field))


def access_intervals(meta: Mapping[str, Any], date_field: str = "date") -> Iterator[AccessInterval]:
    """Yield the times during which a document is hidden or restricted. They depend on ``meta`` alone."""
    for reason, names in _applicable(tuple(meta), date_field):
        start, end, found = -math.inf, math.inf, []
        for test, paths in zip(reason.tests, names, strict=True):
            found.append(values := [each for path in paths for each in _values(meta, path)])
            first, last = _holding(test, values)
            start, end = max(start, first), min(end, last)
        if start < end:
            yield AccessInterval(reason.state, reason.label.format(_word(found[0][0])), start, end)


@lru_cache(maxsize=1_024)
def _applicable(names: tuple[str, ...], date_field: str) -> list[tuple[Reason, list[list[tuple[str, str]]]]]:
    """Return the reasons that a document with these fields can have, with the fields that each test reads."""

    def paths(test: Test) -> list[tuple[str, str]]:
        wanted = [each.partition(".") for each in test.fields]
        return [(name, inner) for name in names for outer, _, inner in wanted if bare_name(str(name)) == outer]

    found = ((reason, list(map(paths, reason.tests))) for reason in reasons(date_field))
    return [(reason, each) for reason, each in found if each[0]]


def _values(meta: Mapping[str, Any], path: tuple[str, str]) -> list[Any]:
    name, inner = path
    value = meta[name]
    if inner:
        value = value.get(inner) if isinstance(value, Mapping) else None
    return [each for each in (value if isinstance(value, list) else [value]) if each is not None]


def _holding(test: Test, values: list[Any]) -> tuple[float, float]:
    """Return the start and the end of the time in which the test holds."""
    if isinstance(test, Until):
        unreadable = math.inf if test.or_unreadable else -math.inf
        return -math.inf, max(_times(values, test.zone, unreadable), default=-math.inf)
    if isinstance(test, Since):
        return min(_times(values, test.zone, math.inf), default=math.inf), math.inf
    has_word = any(_word(each) in test.words for each in values)
    holds = has_word if isinstance(test, Is) else not has_word and (bool(values) or isinstance(test, Lacks))
    return -math.inf, math.inf if holds else -math.inf


def _times(values: list[Any], zone: int, unreadable: float) -> Iterator[float]:
    for value in values:
        if _word(value) in NOTHING:
            continue
        if not (moment := moment_of(value)):
            yield unreadable
        else:
            yield moment.timestamp() if moment.tzinfo else moment.replace(tzinfo=UTC).timestamp() - zone


def _word(value: Any) -> str:
    return str(value).strip().lower()
