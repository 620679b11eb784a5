"""A filter's values as a set, so that a long list costs no more for each document than a short one."""

import re
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import Any

from dateutil.parser import isoparse

_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d($|[Tt ])")


class Choices:
    """Tests whether a JSON value is among some values. As in Haystack, two spellings of the same time are equal."""

    def __init__(self, values: Iterable[Any]) -> None:
        values = list(values)
        self._plain = set(map(_frozen, values))
        self._moments = set(filter(None, map(_moment, values)))
        self._on_clock = {each.replace(tzinfo=None) for each in self._moments}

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
        return frozenset((name, _frozen(each)) for name, each in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _moment(value: Any) -> datetime | None:
    try:
        return isoparse(value) if isinstance(value, str) and _ISO_MOMENT.match(value) else None
    except (ValueError, OverflowError):
        return None
