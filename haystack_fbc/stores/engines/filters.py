"""Translating Haystack filters into a search engine's queries.

A filter that cannot be translated exactly is refused.
"""

import json
import sys
from collections.abc import Mapping
from datetime import date
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.stores.access import Admitted
from haystack_fbc.stores.engines.access_query import AccessQuery
from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.engines.layout import ZONED, is_column, iso_column
from haystack_fbc.stores.engines.queries import NO_DOCUMENT, all_of, any_of, in_time, none_of
from haystack_fbc.stores.filters import check_filters, moment_of

_RANGES = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


class FilterTranslator:
    def __init__(self, properties: Json, names: Mapping[str, str], *, is_ours: bool) -> None:
        """:param names: For our field names, the names that this index uses instead."""
        self._properties, self._names, self._is_ours = properties, names, is_ours

    def query(self, filters: Json | None) -> Json:
        if not filters:
            return {"match_all": {}}
        check_filters(filters)
        return self._translated(filters)

    def mapping_of(self, name: str) -> Json:
        mapping: Json = {"properties": self._properties}
        for part in name.split("."):
            mapping = (mapping.get("properties") or mapping.get("fields") or {}).get(part, {})
        return mapping

    def exact_field(self, name: str) -> str | None:
        """Return the field that holds this one's whole values, if there is one."""
        mapping = self.mapping_of(name)
        if mapping.get("type") != "text":
            return name if "type" in mapping and (is_column(name) or not self._is_ours) else None
        return next(
            (f"{name}.{key}" for key, each in mapping.get("fields", {}).items() if each["type"] == "keyword"), None
        )

    def _translated(self, filters: Json) -> Json:
        if isinstance(admitted := filters.get("value"), Admitted):
            date_field = self._names.get("date", admitted.date_field)
            return AccessQuery(self._properties, is_ours=self._is_ours).admitting(admitted, date_field)
        if "field" in filters:
            return self._comparison(filters["field"], filters["operator"], filters["value"])
        parts = list(map(self._translated, filters["conditions"]))
        if filters["operator"] == "OR":
            return any_of(parts)
        return all_of(parts) if filters["operator"] == "AND" else none_of([all_of(parts)])

    def _comparison(self, field: str, operator: str, value: Any) -> Json:
        if operator in ("!=", "not in"):
            return none_of([self._comparison(field, "==" if operator == "!=" else "in", value)])
        values = value if operator == "in" else [value]
        for each in values:
            _check_value(field, each)
        if field == "id" and operator not in _RANGES:
            # An empty id would make the engine refuse the whole request.
            return _among("_id", [each for each in values if each != ""])
        asked = field.removeprefix("meta.")
        name = self._names.get(asked, asked)
        mapping = self.mapping_of(name)
        if not (is_column(name) if self._is_ours else "type" in mapping or asked == "date"):
            raise InputError(f"The index has no field {name!r} that a filter can use.")
        if mapping.get("type") == "text":
            if not (exact := self.exact_field(name)):
                raise InputError(f"The index maps {name!r} as text alone, and a filter needs a keyword field.")
            name = exact
        if operator in _RANGES:
            return self._range(name, mapping, _RANGES[operator], value)
        values = [each for each in values if mapping.get("type") != "boolean" or not isinstance(each, str)] or values
        if self._is_ours:
            # A keyword holds a number as we wrote it, and the engine would spell 1e+20 as 1.0E20.
            values = [json.dumps(each) if isinstance(each, float) else each for each in values]
        missing = [none_of([{"exists": {"field": name}}])] if None in values else []
        return any_of([_among(name, values), *missing])

    def _range(self, name: str, mapping: Json, bound: str, value: Any) -> Json:
        if value is None or not mapping:
            return NO_DOCUMENT
        if isinstance(value, int | float):
            return {"range": {f"{name}.as_number" if self._is_ours else name: {bound: value}}}
        if not (moment := moment_of(value)):
            raise InputError(f"A filter can order numbers and dates, and {value!r} is neither.")
        if not (self._is_ours or mapping["type"].startswith("date")):
            return {"range": {name: {bound: str(value)}}}
        if not self._is_ours:
            return in_time(name, bound, moment)
        # As in a folder, a time with no zone is in the zone of the one that it is compared with.
        zoned = {"term": {ZONED: name}}
        times = [f"{each}.as_date" for each in (name, iso_column(name)) if self.mapping_of(each)]
        cases = ((zoned, moment), (none_of([zoned]), moment.replace(tzinfo=None)))
        return any_of([all_of([case, in_time(each, bound, at)]) for case, at in cases for each in times])


def _check_value(field: str, value: object) -> None:
    if not isinstance(value, str | int | float | date | None):
        raise InputError(
            f"A search engine compares {field} with text, numbers and dates, not a {type(value).__name__}."
        )
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        raise InputError(f"The filter compares {field} with a number that is too large, or is not finite.")


def _among(name: str, values: list[Any]) -> Json:
    given = [each for each in values if each is not None]
    return {"terms": {name: given}} if given else NO_DOCUMENT
