"""The rules for filters that all indexes share: what is well formed, and how a stored value is read as a time."""

import re
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.text.dates import moment_in

Filters = dict[str, Any] | None
"""A filter in Haystack's syntax."""
ORDERINGS = (">", ">=", "<", "<=")
NOW = re.compile(r"now(?:-(\d{1,5})d)?")
"""The time of the query, or so many days before it."""

_COMPARISONS = ("==", "!=", *ORDERINGS, "in", "not in")
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def all_of(*filters: Filters) -> Filters:
    """Join filters with AND, leaving out the empty ones."""
    conditions = [condition for condition in filters if condition]
    return {"operator": "AND", "conditions": conditions} if len(conditions) > 1 else next(iter(conditions), None)


def at_time(filters: Any, moment: datetime | None = None) -> Any:
    """Count ``now`` and ``now-30d`` in a filter from ``moment``. A stored date with no zone is then in local time."""
    if not isinstance(filters, dict):
        return filters
    if isinstance(filters.get("conditions"), list):
        return filters | {"conditions": [at_time(condition, moment) for condition in filters["conditions"]]}
    if filters.get("operator") in ORDERINGS and (relative := NOW.fullmatch(str(filters.get("value")))):
        earlier = (moment or datetime.now()).astimezone() - timedelta(days=int(relative[1] or 0))
        return filters | {"value": earlier.isoformat()}
    return filters


def check_filters(filters: Any) -> None:
    """Raise an error if a filter is malformed, even where no stored document would reveal that."""
    if isinstance(filters, dict) and "field" in filters:
        _check_comparison(filters)
        return
    conditions = filters.get("conditions") if isinstance(filters, dict) else None
    if not isinstance(conditions, list | tuple) or filters.get("operator") not in ("AND", "OR", "NOT"):
        raise BadFilterError(
            f"A filter needs a 'field', or an 'operator' of AND, OR or NOT with 'conditions': {filters}"
        )
    for condition in conditions:
        check_filters(condition)


def _check_comparison(comparison: dict[str, Any]) -> None:
    operator, value = comparison.get("operator"), comparison.get("value")
    if not isinstance(comparison["field"], str):
        raise BadFilterError(f"A comparison's 'field' must be a name: {comparison}")
    if operator not in _COMPARISONS:
        raise BadFilterError(f"A comparison needs an 'operator' among {', '.join(_COMPARISONS)}: {comparison}")
    if "value" not in comparison:
        raise BadFilterError(f"A comparison needs a 'value': {comparison}")
    if operator in ("in", "not in") and not isinstance(value, list):
        raise BadFilterError(f"The value of '{operator}' must be a list, and not {type(value).__name__}.")
    if operator in ORDERINGS and isinstance(value, int) and abs(value) > sys.float_info.max:
        raise BadFilterError(f"The number that {comparison['field']} is compared with is too large.")


def moment_of(value: object) -> datetime | None:
    """Read a stored value as a time. A value that is not a date matches no filter.

    A year or month counts as its first day, whereas Haystack would fill in the rest from today's date.
    """
    if isinstance(value, str) and ISO_DAY.match(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value)
    try:
        return moment_in(value)
    except InputError:
        return None
