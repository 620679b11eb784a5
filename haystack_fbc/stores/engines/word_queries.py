"""The queries behind an editor's search for words."""

from collections.abc import Sequence

from haystack_fbc.stores.engines import layout
from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.word_search import Spellings


def having_all(words: Sequence[Spellings], text_fields: Sequence[str], *, is_ours: bool) -> list[Json]:
    """A digest holds only a long text's weightiest terms, so the word itself is sought in the text as well."""
    clauses = []
    for word, terms in words:
        # With no terms of ours to try, the engine itself forgives a slip.
        spelt = {"query": word, "operator": "and"} | ({} if is_ours else {"fuzziness": "AUTO:6,12"})
        either: list[Json] = [{"match": {field: spelt}} for field in text_fields]
        clauses.append({"bool": {"should": either + [{"match": {layout.TERMS: " ".join(terms)}}] * is_ours}})
    return clauses


def counting(terms: Sequence[str]) -> Json:
    return {"terms": {"filters": {"filters": [{"term": {layout.TERMS: term}} for term in terms]}}}
