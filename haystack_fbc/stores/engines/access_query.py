"""The rule for who may see a document, as a search engine's query."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from haystack_fbc.readers.row import bare_name
from haystack_fbc.stores.access import NOTHING, Admitted, Is, IsOther, Lacks, Test, Until, reasons
from haystack_fbc.stores.engines.clauses import all_of, any_of, in_time, none_of
from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.engines.layout import ZONED, iso_column

# Where other programs keep a document's metadata, if not at the top.
_HOLDERS = ("meta", "metadata")
_WHOLE_NUMBERS = ("byte", "short", "integer", "long")


class AccessQuery:
    def __init__(self, properties: Json, *, is_ours: bool) -> None:
        self._is_ours = is_ours
        self._mappings = dict(properties) | {
            f"{holder}.{name}": mapping
            for holder in _HOLDERS
            for name, mapping in properties.get(holder, {}).get("properties", {}).items()
        }

    def admitting(self, admitted: Admitted, date_field: str) -> Json:
        """:param date_field: The index's own name for the date."""
        now = datetime.fromtimestamp(admitted.at, UTC)
        holding: dict[str, list[Json]] = {"hidden": [], "restricted": []}
        for reason in reasons(date_field):
            if any(self._fields(reason.tests[0])):
                holding[reason.state].append(all_of([self._test(each, now) for each in reason.tests]))
        hidden, restricted = any_of(holding["hidden"]), any_of(holding["restricted"])
        if "restricted" not in admitted.states:
            return none_of([hidden, restricted])
        return none_of([hidden]) if "public" in admitted.states else all_of([restricted, none_of([hidden])])

    def _fields(self, test: Test) -> Iterator[str]:
        for name in self._mappings:
            if {bare_name(name), bare_name(name.rpartition(".")[2])}.intersection(test.fields):
                yield name

    def _test(self, test: Test, now: datetime) -> Json:
        names = list(self._fields(test))
        if isinstance(test, Is | Lacks):
            having = [self._holds(name, test.words) for name in names]
            return any_of(having) if isinstance(test, Is) else none_of(having)
        if isinstance(test, IsOther):
            return any_of([self._holds_other(name, test.words) for name in names])
        if isinstance(test, Until) and test.or_unreadable:
            lifted = ((name, self._timed(name, "lte", now, test.zone)) for name in names)
            return any_of([all_of([self._holds_other(name, NOTHING), none_of([past])]) for name, past in lifted])
        return any_of([self._timed(name, "gt" if isinstance(test, Until) else "lte", now, test.zone) for name in names])

    def _holds(self, name: str, words: Sequence[str]) -> Json:
        mapping = self._mappings[name]
        if (kind := mapping.get("type")) == "boolean":
            return any_of([{"term": {name: word}} for word in words if word in ("true", "false")])
        if kind in _WHOLE_NUMBERS:
            return any_of([{"term": {name: int(word)}} for word in words if word.isdigit()])
        if exact := self._keyword(name):
            return any_of([{"term": {exact: {"value": word, "case_insensitive": True}}} for word in words])
        return any_of([{"match_phrase": {name: word}} for word in words if word and kind == "text"])

    def _holds_other(self, name: str, words: Sequence[str]) -> Json:
        return all_of([{"exists": {"field": name}}, none_of([self._holds(name, words)])])

    def _timed(self, name: str, bound: str, now: datetime, zone: int) -> Json:
        if not self._is_ours:
            if self._mappings[name].get("type", "").startswith("date"):
                # The engine has read a time with no zone as UTC, and cannot tell it from one that had a zone.
                return in_time(name, bound, now)
            exact, text = self._keyword(name), now.replace(tzinfo=None).isoformat()
            return any_of([{"range": {exact: {"gte": "1000", "lt": "9999-99", bound: text}}}] if exact else [])
        zoned = {"term": {ZONED: name}}
        cases = ((zoned, now), (none_of([zoned]), now + timedelta(seconds=zone)))
        times = [f"{each}.as_date" for each in (name, iso_column(name)) if each in self._mappings]
        return any_of([all_of([case, in_time(each, bound, at)]) for case, at in cases for each in times])

    def _keyword(self, name: str) -> str | None:
        mapping = self._mappings[name]
        inner = {f"{name}.{key}": each for key, each in mapping.get("fields", {}).items()}
        return next((key for key, each in ({name: mapping} | inner).items() if each.get("type") == "keyword"), None)
