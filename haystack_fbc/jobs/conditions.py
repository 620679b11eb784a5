"""Turning conditions such as ``desk=sport``, and date ranges, into Haystack filters, without importing Haystack."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.json_rows import json_line
from haystack_fbc.stores.filters import NOW, ORDERINGS, Filters, all_of
from haystack_fbc.support import limits
from haystack_fbc.text.dates import day_range, iso_date

_CONDITION = re.compile(r"([^=!<>]+)(==?|!=|<=|>=|<|>)(.*)", re.DOTALL)
_LONGEST_DAY = len("2000-01-01")


def date_filter(after: str | None, before: str | None, prefix: str = "") -> Filters:
    """Return a filter for a date range that includes both ends. Error messages put ``prefix`` before each name."""
    conditions = []
    for name, value, operator, end in (("after", after, ">=", 0), ("before", before, "<", 1)):
        if value is not None:
            try:
                conditions.append(_comparison("date", operator, day_range(value)[end].isoformat()))
            except InputError as error:
                raise InputError(f"{prefix}{name}: {error}") from error
    if len(conditions) == 2 and conditions[0]["value"] >= conditions[1]["value"]:
        raise InputError(f"{prefix}after {after} is later than {prefix}before {before}.")
    return all_of(*conditions)


def parse_conditions(texts: Sequence[str], option: str) -> Filters:
    """Return a filter that requires all the conditions.

    Several ``=`` conditions on one field are alternatives. A JSON object is taken as a Haystack filter.
    """
    required: list[Filters] = []
    choices: dict[str, list[dict[str, Any]]] = {}
    for text in texts:
        if text.lstrip().startswith("{"):
            limits.check_nesting(parsed := json_line(text, option), option)
            required.append(parsed)
            continue
        if not (parts := _CONDITION.fullmatch(text)) or not (field := parts[1].strip().removeprefix("meta.")):
            raise InputError(f"{option} takes FIELD=VALUE, or !=, <, <=, > or >= in place of =. {text!r} is neither.")
        try:
            condition = _condition(field, parts[2], parts[3].strip())
        except InputError as error:
            raise InputError(f"{option} {text}: {error}") from error
        (choices.setdefault(field, []) if parts[2] in ("=", "==") else required).append(condition)
    return all_of(*required, *(_any_of(alternatives) for alternatives in choices.values()))


def fields_in(filters: dict[str, Any]) -> list[str]:
    """Return the field of each comparison in a well-formed filter."""
    if "field" in filters:
        return [filters["field"]]
    return [field for condition in filters["conditions"] for field in fields_in(condition)]


def _condition(field: str, operator: str, value: str) -> dict[str, Any]:
    """Return the filter for one condition. A value is a number, a date or text, by its look and its operator."""
    if operator in ORDERINGS:
        if field != "date" and isinstance(number := _spellings(value)[-1], int | float):
            return _comparison(field, operator, number)
        if value.lower().startswith("now") and not NOW.fullmatch(value):
            raise InputError("a time is counted back from now in whole days, as in now-30d.")
        if NOW.fullmatch(value) or len(value := iso_date(value)) > _LONGEST_DAY:
            return _comparison(field, operator, value)
        # A day, month or year counts whole.
        first, end = (day.isoformat() for day in day_range(value))
        return _comparison(field, "<" if "<" in operator else ">=", first if operator in ("<", ">=") else end)
    if field == "date" and value:
        within = [_condition(field, bound, value) for bound in (">=", "<=")]
        return {"operator": "NOT" if operator == "!=" else "AND", "conditions": within}
    return _comparison(field, "not in" if operator == "!=" else "in", _spellings(value))


def _spellings(value: str) -> list[Any]:
    """Return the forms in which a value may be stored: a number is text in a CSV file, but a number in JSON."""
    if (word := value.lower()) in ("true", "false"):
        return [word, word.title(), word.upper(), word == "true"]
    with suppress(ValueError, OverflowError, RecursionError):
        if isinstance(parsed := json.loads(value), int | float) and math.isfinite(parsed):
            return [value, parsed]
    return [value] if value else ["", None]


def _comparison(field: str, operator: str, value: object) -> dict[str, Any]:
    return {"field": field if field == "id" else f"meta.{field}", "operator": operator, "value": value}


def _any_of(conditions: list[dict[str, Any]]) -> Filters:
    return {"operator": "OR", "conditions": conditions} if len(conditions) > 1 else conditions[0]
