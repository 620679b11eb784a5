"""The queries behind an editor's search for words."""

from collections.abc import Mapping, Sequence

from haystack_fbc.stores.engines.clauses import any_of
from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.engines.layout import WORDS
from haystack_fbc.stores.word_search import Needed, Part, Sought

_FOR_THE_TITLE = 2


def with_our_tokens(sought: Sought, parts: Sequence[Part]) -> Json:
    together = _alternatives(Needed("", (sought.together,)), parts) if len(sought.together) > 1 else []
    return {"bool": {"must": [any_of(_alternatives(each, parts)) for each in sought.needed], "should": together}}


def as_the_engine_reads(sought: Sought, parts: Sequence[Part], fields: Mapping[Part, str]) -> Json:
    """An index that lacks our tokens is searched through its own analyzers, and the engine itself forgives a slip."""

    def having(needed: Needed, field: str) -> Json:
        if not needed.forms or len(needed.phrases) != 1:
            return {"match_phrase": {field: needed.written}}
        return {"match": {field: {"query": needed.written, "operator": "and", "fuzziness": "AUTO:6,12"}}}

    searched = [fields[part] for part in parts if part in fields]
    return {"bool": {"must": [any_of([having(each, field) for field in searched]) for each in sought.needed]}}


def counting(tokens: Sequence[str], parts: Sequence[Part]) -> Json:
    having = {token: any_of([{"term": {f"{WORDS}.{part}": token}} for part in parts]) for token in tokens}
    return {"tokens": {"filters": {"filters": having}}}


def _alternatives(needed: Needed, parts: Sequence[Part]) -> list[Json]:
    found: list[Json] = []
    for part in parts:
        field, boost = f"{WORDS}.{part}", _FOR_THE_TITLE if part == "title" else 1
        found += [{"match_phrase": {field: {"query": " ".join(each), "boost": boost}}} for each in needed.phrases]
        if needed.forms and part != "about":
            found.append({"match": {f"{field}_forms": {"query": " ".join(needed.forms), "boost": boost}}})
    return found
