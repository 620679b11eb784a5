"""Building a search engine's queries: for words, for the access rule, and for Haystack's filters.

A filter that cannot be translated exactly is refused.
"""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

from haystack_fbc.errors import InputError
from haystack_fbc.readers.row import UNSET, Words
from haystack_fbc.stores.access import EARLIEST_EXPIRY, AccessFilter, Is, IsOther, Lacks, Since, Test, reasons
from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.engines.layout import (
    DATE_FORMAT,
    WORDS,
    ZONED,
    is_column,
    iso_column,
    mappings_by_path,
    rule_path,
)
from haystack_fbc.stores.filters import check_filters, moment_of
from haystack_fbc.stores.interface import Clause, Part, TextQuery

EVERY_DOCUMENT: Json = {"match_all": {}}
NO_DOCUMENT: Json = {"match_none": {}}


def all_of(parts: list[Json]) -> Json:
    return {"bool": {"filter": parts}}


def any_of(parts: list[Json]) -> Json:
    return {"bool": {"should": parts, "minimum_should_match": 1}} if parts else NO_DOCUMENT


def none_of(parts: list[Json]) -> Json:
    return {"bool": {"must_not": parts}}


def shuffled(query: Json) -> Json:
    """Return the query with its hits in a random order, which is the same each time."""
    return {"function_score": {"random_score": {"seed": 0, "field": "id"}, "boost_mode": "replace", "query": query}}


def _in_time(name: str, bound: str, moment: datetime) -> Json:
    """Compare a field with a moment in time.

    The engine would fill in an upper bound's missing parts with their largest values.
    """
    return {"range": {name: {bound: moment.isoformat(timespec="milliseconds"), "format": DATE_FORMAT}}}


def _in_our_columns(
    name: str, mapping_of: Callable[[str], Json | None], bound: str, if_zoned: datetime, if_naive: datetime
) -> list[Json]:
    """Return the alternatives that compare one of our fields with a moment, by whether its time has a zone."""
    zoned = {"term": {ZONED: name}}
    columns = [f"{column}.as_date" for column in (name, iso_column(name)) if mapping_of(column)]
    cases = ((zoned, if_zoned), (none_of([zoned]), if_naive))
    return [all_of([case, _in_time(column, bound, moment)]) for case, moment in cases for column in columns]


# Searching for words.

_TITLE_BOOST = 2


def with_our_tokens(query: TextQuery, parts: Sequence[Part]) -> Json:
    """Return the query for an index that holds our search tokens."""
    together = _alternatives(Clause("", (query.together,)), parts) if len(query.together) > 1 else []
    return {"bool": {"must": [any_of(_alternatives(clause, parts)) for clause in query.clauses], "should": together}}


def with_engines_analyzers(query: TextQuery, parts: Sequence[Part], fields: Mapping[Part, str]) -> Json:
    """Return the query for an index that lacks our tokens. It uses the engine's analyzers and fuzziness."""

    def having(clause: Clause, field: str) -> Json:
        if not clause.forms or len(clause.phrases) != 1:
            return {"match_phrase": {field: clause.written}}
        return {"match": {field: {"query": clause.written, "operator": "and", "fuzziness": "AUTO:6,12"}}}

    searched = [fields[part] for part in parts if part in fields]
    return {"bool": {"must": [any_of([having(clause, field) for field in searched]) for clause in query.clauses]}}


def token_counts(tokens: Sequence[str], parts: Sequence[Part]) -> Json:
    """Return the aggregation that counts the documents which have each token."""
    having = {token: any_of([{"term": {f"{WORDS}.{part}": token}} for part in parts]) for token in tokens}
    return {"tokens": {"filters": {"filters": having}}}


def _alternatives(clause: Clause, parts: Sequence[Part]) -> list[Json]:
    matches: list[Json] = []
    for part in parts:
        field, boost = f"{WORDS}.{part}", _TITLE_BOOST if part == "title" else 1
        matches += [{"match_phrase": {field: {"query": " ".join(phrase), "boost": boost}}} for phrase in clause.phrases]
        if clause.forms and part != "about":
            matches.append({"match": {f"{field}_forms": {"query": " ".join(clause.forms), "boost": boost}}})
    return matches


# The access rule.

Bound = Literal["gt", "lte"]

_KEYWORDS = ("keyword", "wildcard", "constant_keyword")
_TEXTS = ("text", "match_only_text", "search_as_you_type")
_LARGEST_NUMBER = {"byte": 2**7 - 1, "short": 2**15 - 1, "integer": 2**31 - 1, "half_float": 65_504}
_NUMBERS = (*_LARGEST_NUMBER, "long", "unsigned_long", "float", "double", "scaled_float")

# Patterns in Lucene's syntax, in which # matches nothing, and <1000-2000> a number between the two.
_YEAR_FIRST = r"[0-9]{4}([/\-][0-9]{2}([/\-][0-9]{2}([T ].*[^Z])?)?)?|[0-9]{8}"
_IN_UTC = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ].*Z"
_UNIX_TIME = "[0-9]{10}([0-9]{3})?"
_ANY_DAY, _ANY_MONTH, _SLASH = "(0?[1-9]|[12][0-9]|3[01])", "(0?[1-9]|1[0-2])", r"[./\-]"


class AccessQuery:
    """Turns the access rule into a query on the fields that one index has."""

    def __init__(self, properties: Json, *, is_ours: bool) -> None:
        self._is_ours = is_ours
        self._mappings = mappings_by_path(properties)
        self._fields_by_rule_path: dict[str, list[str]] = {}
        for path, mapping in self._mappings.items():
            target = mapping["path"] if mapping.get("type") == "alias" else path
            if target in self._mappings:
                self._fields_by_rule_path.setdefault(rule_path(path), []).append(target)

    def query(self, access: AccessFilter, date_field: str) -> Json:
        """Return the query for the documents that pass ``access``.

        :param date_field: The index's own name for the date.
        """
        now = datetime.fromtimestamp(access.at, UTC)
        holding: dict[str, list[Json]] = {"hidden": [], "restricted": []}
        for reason in reasons(rule_path(date_field)):
            if all(self._fields(test) or isinstance(test, Lacks) for test in reason.tests):
                holding[reason.state].append(all_of([self._test(test, now) for test in reason.tests]))
        hidden, restricted = any_of(holding["hidden"]), any_of(holding["restricted"])
        if set(access.states) == {"public", "restricted"}:
            return none_of([hidden])
        in_state = {
            "public": none_of([hidden, restricted]),
            "restricted": all_of([restricted, none_of([hidden])]),
            "hidden": hidden,
        }
        return any_of([in_state[state] for state in access.states])

    def _fields(self, test: Test) -> list[str]:
        return [name for path in test.fields for name in self._fields_by_rule_path.get(path, ())]

    def _test(self, test: Test, now: datetime) -> Json:
        """Return the query for the documents of which a test holds."""
        names = self._fields(test)
        if isinstance(test, Is | IsOther | Lacks):
            having = [self._holds(name, test.words) for name in names]
            if isinstance(test, IsOther):
                return all_of([any_of(list(map(self._has_value, names))), none_of(having)])
            return any_of(having) if isinstance(test, Is) else none_of(having)
        clauses = []
        for name in names:
            past, future = (self._timed(name, bound, now, test.zone) for bound in ("lte", "gt"))
            if isinstance(test, Since):
                clauses.append(all_of([past, self._timed(name, "gt", EARLIEST_EXPIRY, test.zone)]))
            elif test.or_unreadable:
                clauses += [future, all_of([self._has_value(name), none_of([self._holds(name, UNSET), past])])]
            else:
                clauses.append(future)
        return any_of(clauses)

    def _has_value(self, name: str) -> Json:
        if self._mappings[name].get("type") in _TEXTS and not self._keyword(name):
            # An empty text exists too, but has no token.
            return _regexp(name, ".+")
        return {"exists": {"field": name}}

    def _holds(self, name: str, words: Words) -> Json:
        """Return the query for a field that holds one of the words, whatever its type."""
        kind = self._mappings[name].get("type")
        if kind == "boolean":
            return any_of([{"term": {name: word}} for word in words.words if word in ("true", "false")])
        if kind in _NUMBERS:
            return any_of([{"term": {name: int(word)}} for word in words.words if word.isdigit()])
        if exact := self._keyword(name):
            return {"regexp": {exact: {"value": words.pattern, "case_insensitive": True}}}
        if kind not in _TEXTS:
            return NO_DOCUMENT
        spellings = {word.rstrip("*").replace(" ", gap) for word in words.words for gap in (" ", "_", "") if word}
        return any_of([{"match_phrase": {name: spelling}} for spelling in sorted(spellings)])

    def _timed(self, name: str, bound: Bound, now: datetime, zone: int) -> Json:
        """Return the query for a time after ``now`` (``gt``), or up to it (``lte``)."""
        kind, local = self._mappings[name].get("type", ""), now + timedelta(seconds=zone)
        if self._is_ours:
            read = _in_our_columns(name, self._mappings.get, bound, now, local)
            # An ambiguous date, or one with a short year, is stored only as it was written.
            unread = none_of([{"exists": {"field": iso_column(name)}}])
            return any_of([*read, all_of([_regexp(name, _day_in_figures(bound, local.date())), unread])])
        if kind.startswith("date"):
            # The engine has read a time with no zone as UTC, and cannot tell it from one that had a zone.
            return _in_time(name, bound, now)
        if kind in _NUMBERS:
            return any_of([{"range": {name: limits}} for limits in _numeric_ranges(kind, bound, now)])
        exact = self._keyword(name)
        return any_of(list(_times_as_text(exact, bound, now, local))) if exact else NO_DOCUMENT

    def _keyword(self, name: str) -> str | None:
        """Return the field that holds this one's whole values, if there is one."""
        mapping = self._mappings[name]
        inner = {f"{name}.{key}": field for key, field in mapping.get("fields", {}).items()}
        return next((key for key, field in ({name: mapping} | inner).items() if field.get("type") in _KEYWORDS), None)


def _regexp(name: str, pattern: str) -> Json:
    return {"regexp": {name: pattern}}


def _numeric_ranges(kind: str, bound: Bound, now: datetime) -> Iterator[Json]:
    """Yield a range for years, and for Unix times in seconds and in milliseconds, as far as the type holds them."""
    seconds, largest = int(now.timestamp()), _LARGEST_NUMBER.get(kind, 10**13)
    for low, at, high in ((1_000, now.year, 10**4), (10**8, seconds, 10**10), (10**11, 1_000 * seconds, 10**13)):
        first, last = (max(at + 1, low), high - 1) if bound == "gt" else (low, at)
        if first <= min(last, largest):
            yield {"gte": first, "lte": min(last, largest)}


def _times_as_text(name: str, bound: Bound, now: datetime, local: datetime) -> Iterator[Json]:
    """Yield a query for each way to write a time as text. None is a range, which a wildcard field would refuse."""
    for shape, digits in (
        (_YEAR_FIRST, f"{local:%Y%m%d%H%M%S}"),
        (_IN_UTC, f"{now:%Y%m%d%H%M%S}"),
        (_UNIX_TIME, f"{int(now.timestamp()):010}"),
    ):
        yield all_of([_regexp(name, shape), _regexp(name, _digits_compared(bound, digits))])
    yield _regexp(name, _day_in_figures(bound, local.date()))
    # A date in words is judged by its year alone.
    years = f"<{local.year + 1}-9999>" if bound == "gt" else f"<1000-{local.year - 1}>"
    yield _regexp(name, f"([0-9]{{1,2}} )?[a-zA-Z].* {years}([ ,].*)?")


def _digits_compared(bound: Bound, digits: str) -> str:
    """Return a pattern for texts whose digits, read from the left, are on that side of ``digits``."""
    rest = "#" if bound == "gt" else ".*"
    for digit in map(int, reversed(digits)):
        if bound == "gt":
            deciding = f"|[{digit + 1}-9].*" if digit < 9 else ""
            rest = f"({digit}[^0-9]?{rest}{deciding})"
        else:
            deciding = f"|[0-{digit - 1}].*" if digit > 0 else ""
            rest = f"({digit}([^0-9]?{rest})?{deciding})"
    return rest


def _day_in_figures(bound: Bound, today: date) -> str:
    """Return a pattern for dates such as 21/03/2020 that are on that side of today, with the day or the month first."""
    if bound == "gt":
        days, months, years = range(today.day + 1, 32), range(today.month + 1, 13), range(today.year + 1, 10_000)
    else:
        days, months, years = range(1, today.day + 1), range(1, today.month), range(1_000, today.year)
    in_other_months = _either_order(_ANY_DAY, _any_number(months))
    in_this_month = _either_order(_any_number(days), f"0?{today.month}")
    in_this_year = f"({in_other_months}|{in_this_month}){_SLASH}{_any_year(range(today.year, today.year + 1))}"
    in_other_years = f"({_either_order(_ANY_DAY, _ANY_MONTH)}){_SLASH}{_any_year(years)}"
    return f"({in_this_year}|{in_other_years})([ ,T].*)?"


def _either_order(day: str, month: str) -> str:
    return f"{day}{_SLASH}{month}|{month}{_SLASH}{day}"


def _any_number(numbers: range) -> str:
    return f"0?({'|'.join(map(str, numbers))})" if numbers else "#"


def _any_year(years: range) -> str:
    """Return a pattern for these years. As in dateutil, two digits mean the year that is within fifty of this one."""
    this_year = datetime.now(UTC).year
    short = [f"{year % 100:02}" for year in range(this_year - 50, this_year + 50) if year in years]
    return f"({'|'.join([f'<{years[0]}-{years[-1]}>', *short])})"


# Haystack's filters.

_RANGES = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}


class FilterTranslator:
    """Turns Haystack's filters into queries on the fields that one index has."""

    def __init__(self, properties: Json, names: Mapping[str, str], *, is_ours: bool) -> None:
        """:param names: For our field names, the names that this index uses instead."""
        self._properties, self._names, self._is_ours = properties, names, is_ours

    def query(self, filters: Json | None) -> Json:
        if not filters:
            return EVERY_DOCUMENT
        check_filters(filters)
        return self._translated(filters)

    def mapping_of(self, name: str) -> Json:
        """Return the mapping of a field by its dotted path. It is empty if there is no such field."""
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
            (f"{name}.{key}" for key, field in mapping.get("fields", {}).items() if field["type"] == "keyword"), None
        )

    def _translated(self, filters: Json) -> Json:
        if isinstance(access := filters.get("value"), AccessFilter):
            date_field = self._names.get("date", access.date_field)
            return AccessQuery(self._properties, is_ours=self._is_ours).query(access, date_field)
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
        for item in values:
            _check_value(field, item)
        if field == "id" and operator not in _RANGES:
            # An empty id would make the engine refuse the whole request.
            return _among("_id", [item for item in values if item != ""])
        our_name = field.removeprefix("meta.")
        name = self._names.get(our_name, our_name)
        mapping = self.mapping_of(name)
        if not (is_column(name) if self._is_ours else "type" in mapping or our_name == "date"):
            raise InputError(f"The index has no field {name!r} that a filter can use.")
        if mapping.get("type") == "text":
            if not (exact := self.exact_field(name)):
                raise InputError(f"The index maps {name!r} as text alone, and a filter needs a keyword field.")
            name = exact
        if operator in _RANGES:
            return self._range(name, mapping, _RANGES[operator], value)
        values = [item for item in values if mapping.get("type") != "boolean" or not isinstance(item, str)] or values
        if self._is_ours:
            # A keyword holds a number as we wrote it, and the engine would spell 1e+20 as 1.0E20.
            values = [json.dumps(item) if isinstance(item, float) else item for item in values]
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
            return _in_time(name, bound, moment)
        # As in a folder, a time with no zone is in the zone of the one that it is compared with.
        return any_of(_in_our_columns(name, self.mapping_of, bound, moment, moment.replace(tzinfo=None)))


def _check_value(field: str, value: object) -> None:
    if not isinstance(value, str | int | float | date | None):
        raise InputError(
            f"A search engine compares {field} with text, numbers and dates, not a {type(value).__name__}."
        )
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        raise InputError(f"The filter compares {field} with a number that is too large, or is not finite.")


def _among(name: str, values: list[Any]) -> Json:
    terms = [value for value in values if value is not None]
    return {"terms": {name: terms}} if terms else NO_DOCUMENT
