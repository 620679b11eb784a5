"""The clauses that a search engine's queries are built from, and the queries behind a search for words."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.engines.layout import DATE_FORMAT, WORDS
from haystack_fbc.stores.word_search import Clause, Part, TextQuery

NO_DOCUMENT: Json = {"match_none": {}}


def all_of(parts: list[Json]) -> Json:
    return {"bool": {"filter": parts}}


def any_of(parts: list[Json]) -> Json:
    return {"bool": {"should": parts, "minimum_should_match": 1}} if parts else NO_DOCUMENT


def none_of(parts: list[Json]) -> Json:
    return {"bool": {"must_not": parts}}


def in_time(name: str, bound: str, moment: datetime) -> Json:
    """Compare a field with a moment in time.

    The engine would fill in an upper bound's missing parts with their largest values.
    """
    return {"range": {name: {bound: moment.isoformat(timespec="milliseconds"), "format": DATE_FORMAT}}}


_FOR_THE_TITLE = 2


def with_our_tokens(query: TextQuery, parts: Sequence[Part]) -> Json:
    together = _alternatives(Clause("", (query.together,)), parts) if len(query.together) > 1 else []
    return {"bool": {"must": [any_of(_alternatives(each, parts)) for each in query.clauses], "should": together}}


def as_the_engine_reads(query: TextQuery, parts: Sequence[Part], fields: Mapping[Part, str]) -> Json:
    """An index that lacks our tokens is searched through its own analyzers, and the engine itself forgives a slip."""

    def having(clause: Clause, field: str) -> Json:
        if not clause.forms or len(clause.phrases) != 1:
            return {"match_phrase": {field: clause.written}}
        return {"match": {field: {"query": clause.written, "operator": "and", "fuzziness": "AUTO:6,12"}}}

    searched = [fields[part] for part in parts if part in fields]
    return {"bool": {"must": [any_of([having(each, field) for field in searched]) for each in query.clauses]}}


def counting(tokens: Sequence[str], parts: Sequence[Part]) -> Json:
    having = {token: any_of([{"term": {f"{WORDS}.{part}": token}} for part in parts]) for token in tokens}
    return {"tokens": {"filters": {"filters": having}}}


def _alternatives(clause: Clause, parts: Sequence[Part]) -> list[Json]:
    found: list[Json] = []
    for part in parts:
        field, boost = f"{WORDS}.{part}", _FOR_THE_TITLE if part == "title" else 1
        found += [{"match_phrase": {field: {"query": " ".join(each), "boost": boost}}} for each in clause.phrases]
        if clause.forms and part != "about":
            found.append({"match": {f"{field}_forms": {"query": " ".join(clause.forms), "boost": boost}}})
    return found
