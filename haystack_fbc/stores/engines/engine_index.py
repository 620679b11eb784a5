"""An Elasticsearch or OpenSearch index, with the methods that ``stores.interface.Index`` describes."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from haystack_fbc.errors import InputError, StoreError
from haystack_fbc.models.idf import SAMPLE_SIZE, Sampled, TermCounts
from haystack_fbc.models.tower import Tower
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.record import Record
from haystack_fbc.stores.engines import layout, queries
from haystack_fbc.stores.engines.connection import Connection, Json, RefusedError, unless_missing
from haystack_fbc.stores.engines.queries import FilterTranslator, any_of, none_of
from haystack_fbc.stores.engines.schema import (
    Schema,
    read_overrides,
    warn_of_avoidable_scan,
    writable_schema,
    write_overrides,
)
from haystack_fbc.stores.interface import Hits, Part, SearchQuery, SearchScope, TextQuery, targets_in_texts
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance, provenance_of
from haystack_fbc.text.authors import AUTHOR_FIELDS
from haystack_fbc.text.digest import DIGEST_KEY, LANGUAGE_KEY
from haystack_fbc.text.fields import MetaFields, at_path
from haystack_fbc.text.terms import term_keys

Result = TypeVar("Result")

_MOST_HITS, _MOST_TERMS = 10_000, 65_536
_IDS_AT_ONCE, _COUNTED_AT_ONCE = 1_000, 250
_PARTS: tuple[Part, ...] = ("text", "title")
_UPGRADED_AT_ONCE = 256
_LONGEST_ID_BYTES = 512
_SCHEMA_SECONDS = 1
# An index that we did not build does not record its changes, so it is taken to change this often.
_FOREIGN_STATE_SECONDS = 60


@dataclass(frozen=True)
class EngineSearch:
    """One query's searches on a server."""

    index: "EngineIndex"
    query: SearchQuery

    def by_text(
        self, count: int, filters: Json | None, *, one_of_each_text: bool = False
    ) -> tuple[list[str], list[str]]:
        options = {"collapse": {"field": layout.COPY_KEY}} if one_of_each_text else {}
        return self.index.by_text(self.query, count, filters, options)

    def by_sentence(self, count: int, filters: Json | None) -> list[str]:
        return self.index.by_sentence(self.query, count, filters)


class EngineIndex:
    applies_access_rule_exactly = False

    def __init__(self, store: Any, index_fields: Mapping[str, str] | None = None) -> None:
        self._connection = Connection(store)
        self._fields = layout.named_fields(index_fields)
        self._known: tuple[float, Schema] | None = None
        self._notes_index = f"{self._connection.index}.deleted"
        self._has_checked_scan = False
        self._tower: Tower | None = None
        self._sample = TermSample(self._connection)

    def __str__(self) -> str:
        return str(self._connection)

    def count_documents(self, filters: Json | None = None) -> int:
        if not filters:
            return self._connection.call("count")["count"]
        return self._filtered(filters, lambda allowed: self._connection.call("count", body={"query": allowed})["count"])

    def close(self) -> None:
        self._connection.close()

    def require(self) -> None:
        if not self._is_ours:
            self._searched_fields()

    def provenance(self) -> Provenance:
        schema = self._schema_if_any()
        return schema.provenance if schema else Provenance()

    def stored_tower(self) -> Tower | None:
        schema = self._schema()
        if not (self._tower and self._tower.identity == schema.provenance.tower):
            self._tower = schema.tower(self._connection)
        return self._tower

    def store_tower(self, tower: Tower, model: str | None) -> None:
        schema, incoming = writable_schema(self._connection), Provenance(model=model, tower=tower.identity)
        schema.record(self._connection, schema.provenance.merged_with(incoming, str(self)), tower)
        self._known = None

    def read_transaction(self) -> AbstractContextManager[object]:
        return nullcontext()

    write_transaction = read_transaction

    def search(self, query: SearchQuery, among: Json | None = None) -> EngineSearch:
        return EngineSearch(self, query)

    def by_text(
        self, query: SearchQuery, count: int, filters: Json | None, options: Json
    ) -> tuple[list[str], list[str]]:
        if not self._is_ours:
            return [], self._matching(layout.like_text(query.text, self._searched_fields()), count, filters)
        # A document that has not been upgraded has no copy key.
        options = {} if self._schema().is_outdated else options
        by_terms = self._matching({"match": {layout.TERMS: " ".join(query.terms)}}, count, filters, options)
        return self._nearest(query.vector, min(count, _MOST_HITS), filters, options), by_terms

    def by_sentence(self, query: SearchQuery, count: int, filters: Json | None) -> list[str]:
        if not (query.groups and self._is_ours):
            return []
        by_group = [{"match": {layout.TERMS: " ".join(group)}} for group in query.groups]
        return self._matching({"dis_max": {"queries": by_group}}, count, filters)

    def batch(self, rows: Sequence[Hashable], fields: MetaFields) -> Batch:
        return Batch.of(self.fetch(list(map(str, rows))), fields)

    def link_targets(self, batch: Batch, filters: Json | None) -> list[list[str]]:
        return targets_in_texts(self, [document.record for document in batch.documents], filters)

    def ids_by_link_key(self, keys: Collection[str], filters: Json | None) -> dict[str, list[str]]:
        key_set, ids_by_key = set(keys), dict[str, list[str]]()

        def listed(allowed: Json) -> list[Json]:
            query = {"bool": {"filter": [{"terms": {layout.LINK_KEYS: sorted(key_set)[:_MOST_TERMS]}}, allowed]}}
            return self._connection.search({"query": query, "_source": [layout.LINK_KEYS], "size": _MOST_HITS})

        for hit in self._filtered(filters, listed) if self._is_ours else ():
            for key in key_set.intersection(at_path(hit["_source"], layout.LINK_KEYS)):
                ids_by_key.setdefault(key, []).append(hit["_id"])
        return ids_by_key

    def term_counts(self, among: Json | None = None) -> TermCounts:
        if not self._is_ours:
            return TermCounts([])
        return self._sample.counts(self.count_documents(among), self._translator().query(among))

    def full_text_search(
        self, query: TextQuery, scopes: Sequence[SearchScope], count: int, among: Json | None = None
    ) -> Hits:
        if self._schema().has_tokens:
            having = partial(queries.with_our_tokens, query)
        else:
            names = ["content", "title"] if self._is_ours else self._searched_fields()
            having = partial(queries.as_the_engine_reads, query, fields=dict(zip(_PARTS, names, strict=False)))
        order: list[Any] = [*(self._newest_first() if query.is_newest_first else ()), "_score"]
        for scope in scopes[:1]:
            # It explains a filter that the engine refuses.
            self.has_any(scope.filters)
        body = {"query": self._within(scopes, having), "sort": order, "_source": False}
        hits = self._connection.hits(body | {"size": min(count, _MOST_HITS), "track_total_hits": True})
        return Hits(hits["total"]["value"], [hit["_id"] for hit in hits["hits"]])

    def document_frequencies(self, tokens: Sequence[str], scopes: Sequence[SearchScope]) -> dict[str, int]:
        if not self._schema().has_tokens:
            return dict.fromkeys(tokens, 1)
        counts = Counter[str]()
        for filters, parts in scopes:
            for some in (tokens[at : at + _COUNTED_AT_ONCE] for at in range(0, len(tokens), _COUNTED_AT_ONCE)):
                buckets = self._aggregated(queries.counting(some, parts), filters)["tokens"]["buckets"]
                counts.update({token: bucket["doc_count"] for token, bucket in buckets.items()})
        return dict(+counts)

    def commonest_values(self, field: str, filters: Json | None, most: int) -> list[Any]:
        if not (name := self._translator().exact_field(field)):
            return []
        result = self._aggregated({"values": {"terms": {"field": name, "size": most}}}, filters)
        return [bucket.get("key_as_string", bucket["key"]) for bucket in result["values"]["buckets"]]

    def version(self, filters: Json | None) -> str:
        if not (meta := self._schema().meta):
            return str(time.time() // _FOREIGN_STATE_SECONDS)
        passing = self._aggregated({"written": {"stats": {"field": layout.WRITTEN}}}, filters)["written"]
        return f"{passing['count']} {passing['max']} {self.count_documents()} {meta.get('last_ruling')}"

    def overrides(self, id_: str | None = None) -> list[LinkOverride]:
        has_overrides = (schema := self._schema_if_any()) and "last_ruling" in schema.meta
        return read_overrides(self._connection, id_) if has_overrides else []

    def put_overrides(self, overrides: Sequence[LinkOverride]) -> None:
        schema = writable_schema(self._connection)
        write_overrides(self._connection, overrides)
        schema.record_override(self._connection, time.time())
        self._known = None

    def rows_by_author(self, surname: str, top_k: int, filters: Json | None) -> list[str]:
        kinds = {name: self._schema().properties.get(name, {}).get("type") for name in AUTHOR_FIELDS}
        having = [
            {"match": {name: surname}} if kind == "text" else {"wildcard": {name: f"*{surname}*"}}
            for name, kind in kinds.items()
            if kind in ("text", "keyword")
        ]
        return self._matching({"bool": {"should": having}}, top_k, filters) if having else []

    def rows_of(self, ids: Sequence[str], filters: Json | None) -> dict[str, str]:
        if not self._schema_if_any():
            return {}
        hits = self._filtered(filters, lambda allowed: self._by_id(ids, {"_source": False}, allowed))
        return {id_: id_ for id_ in ids if id_ in hits}

    def has_any(self, filters: Json | None) -> bool:
        return bool(self._matching({"match_all": {}}, 1, filters))

    def fetch(self, ids: Collection[str]) -> list[Record]:
        hits = self._by_id(list(ids), self._whole(), {"match_all": {}}) if self._schema_if_any() else {}
        return [self._document(hits[id_]) for id_ in ids if id_ in hits]

    def ids(self, filters: Json | None = None, written_since: float | None = None) -> list[str]:
        if not (schema := self._schema_if_any()):
            return []
        # An index that we did not build does not record when a document changed, so any of them may have.
        recent = []
        if written_since is not None and schema.meta:
            recent.append({"range": {layout.WRITTEN: {"gte": written_since}}})

        def listed(allowed: Json) -> list[str]:
            hits = self._connection.scan({"query": {"bool": {"filter": [allowed, *recent]}}, "_source": False})
            return sorted(hit["_id"] for hit in hits)

        return self._filtered(filters, listed)

    def stream(self) -> Iterator[Record]:
        return map(self._document, self._connection.scan({"query": {"match_all": {}}} | self._whole()))

    def notes(self, ids: Sequence[str] | None = None) -> dict[str, Json]:
        with unless_missing():
            if ids is None:
                hits = self._connection.scan({"query": {"match_all": {}}}, index=self._notes_index)
            else:
                hits = iter(self._by_id(ids, {}, {"match_all": {}}, index=self._notes_index).values())
            return {hit["_id"]: layout.note_in(hit["_source"]) for hit in hits}
        return {}

    def apply(
        self,
        documents: Sequence[Record],
        deletions: Collection[str] = (),
        notes: Mapping[str, Json | None] | None = None,
    ) -> dict[str, str]:
        schema = writable_schema(self._connection)
        provenance = schema.provenance
        for document in documents:
            provenance = provenance.merged_with(provenance_of(document), str(self))
        schema.record(self._connection, provenance)
        self._known = None
        # One such id would make the server refuse the whole request.
        ids = (*(document.id for document in documents), *deletions, *(notes or ()))
        rejected = {id_: "its id is over 512 bytes" for id_ in ids if len(id_.encode()) > _LONGEST_ID_BYTES}
        if "" in ids:
            rejected[""] = "its id is empty"
        # If the server is busy, a retried deletion could land after the write that was meant to follow it.
        written = {document.id for document in documents}
        actions: list[Json] = [{"_op_type": "delete", "_id": id_} for id_ in deletions if id_ not in written]
        for id_, note in (notes or {}).items():
            action = {"_source": layout.as_note(note)} if note else {"_op_type": "delete"}
            actions.append({"_index": self._notes_index, "_id": id_} | action)
        for document in documents:
            try:
                actions.append({"_id": document.id, "_source": layout.as_source(document, schema.meta["vectors"])})
            except (TypeError, ValueError) as error:
                rejected[document.id] = str(error)
        index = {"_index": self._connection.index}
        return rejected | self._connection.bulk(index | action for action in actions if action["_id"] not in rejected)

    def is_outdated(self) -> bool:
        return bool((schema := self._schema_if_any()) and schema.is_outdated)

    def upgrade(self, with_features: Callable[[Record], Record]) -> Iterator[int]:
        """Add the missing features. Documents that have them are skipped, so a second run does only the rest."""
        outdated = none_of([{"exists": {"field": layout.COPY_KEY}}])
        lacking = self._connection.scan({"query": outdated, "_source": False})
        while ids := [hit["_id"] for hit in islice(lacking, _UPGRADED_AT_ONCE)]:
            # The listing shows the index as it was at its start, and a writer may have changed it since.
            if rejected := self.apply(list(map(with_features, self.fetch(ids)))):
                raise StoreError(f"{self} could not be upgraded, since the server rejected these: {rejected}")
            yield len(ids)
        writable_schema(self._connection).record_upgrade(self._connection)
        self._known = None

    def _schema_if_any(self) -> Schema | None:
        if (known := self._known) is None or time.monotonic() - known[0] > _SCHEMA_SECONDS:
            schema = Schema.read(self._connection)
            known = self._known = (time.monotonic(), schema) if schema else None
        return known[1] if known else None

    def _schema(self) -> Schema:
        if schema := self._schema_if_any():
            return schema
        raise StoreError(f"{self} does not exist. Make it with: haystack-fbc index FILE --index URL")

    @property
    def _is_ours(self) -> bool:
        return bool(self._schema().meta)

    def _within(self, scopes: Sequence[SearchScope], having: Callable[[Sequence[Part]], Json]) -> Json:
        allowed = self._translator().query
        return any_of([{"bool": {"must": having(parts), "filter": allowed(filters)}} for filters, parts in scopes])

    def _newest_first(self) -> list[Json]:
        name = "date.as_date" if self._is_ours else self._translator().exact_field(self._fields["date"])
        return [{name: {"order": "desc", "missing": "_last", "unmapped_type": "date"}}] if name else []

    def _translator(self) -> FilterTranslator:
        schema = self._schema()
        return FilterTranslator(schema.properties, {} if schema.meta else self._fields, is_ours=bool(schema.meta))

    def _searched_fields(self) -> list[str]:
        """Check the user's names for a foreign index's fields, and return those that hold words."""
        kinds = {field: self._translator().mapping_of(name).get("type") for field, name in self._fields.items()}
        for field, name in self._fields.items():
            is_wanted = field == "body" or name != layout.USUAL_FIELDS[field]
            if (is_wanted and not kinds[field]) or (field == "body" and kinds[field] != "text"):
                expected = "text field" if field == "body" else "field"
                raise InputError(
                    f"{self} has no {expected} {name!r}. Name the one that holds the {field} "
                    f"with --{field}-field. Its fields are {', '.join(list(self._schema().properties)[:20])}."
                )
        return [self._fields[field] for field in ("body", "title") if kinds[field] == "text"]

    def _filtered(self, filters: Json | None, ask: Callable[[Json], Result]) -> Result:
        """Call ``ask`` with the filter as a query.

        Only the server knows its limits, so it decides what is too large.
        """
        allowed = self._translator().query(filters)
        try:
            return ask(allowed)
        except RefusedError as error:
            if not filters:
                raise
            # If the server refuses this too, the fault is not the filter's.
            ask({"match_none": {}})
            raise InputError(f"The search engine cannot apply the filter: {error.reason[:300]}") from None

    def _aggregated(self, aggregations: Json, filters: Json | None) -> Json:
        def ask(allowed: Json) -> Json:
            body = {"query": {"bool": {"filter": allowed}}, "size": 0, "aggs": aggregations}
            return self._connection.call("search", body=body)["aggregations"]

        return self._filtered(filters, ask)

    def _matching(self, query: Json, top_k: int, filters: Json | None, options: Json | None = None) -> list[str]:
        def ask(allowed: Json) -> list[str]:
            return self._best({"query": {"bool": {"must": query, "filter": allowed}}} | (options or {}), top_k)

        return self._filtered(filters, ask)

    def _nearest(self, vector: Sequence[float] | None, top_k: int, filters: Json | None, options: Json) -> list[str]:
        meta = self._schema().meta
        # Zeros have no cosine, and either engine would refuse them.
        if vector is None or not any(vector) or not meta.get("width"):
            return []
        if meta["vectors"] == "script" and not self._has_checked_scan:
            self._has_checked_scan = True
            warn_of_avoidable_scan(self._connection)
        return self._filtered(
            filters,
            lambda allowed: self._best(layout.vector_search(meta["vectors"], vector, top_k, allowed) | options, top_k),
        )

    def _best(self, body: Json, top_k: int) -> list[str]:
        hits = self._connection.search(body | {"size": min(top_k, _MOST_HITS), "_source": False})
        return [hit["_id"] for hit in hits]

    def _whole(self) -> Json:
        return layout.whole_documents(self._schema().meta.get("vectors"))

    def _by_id(self, ids: Sequence[str], options: Json, allowed: Json, **arguments: Any) -> dict[str, Json]:
        hits: dict[str, Json] = {}
        # An empty id would make the server refuse the whole request.
        ids = [id_ for id_ in ids if id_]
        for some in (list(ids[at : at + _IDS_AT_ONCE]) for at in range(0, len(ids), _IDS_AT_ONCE)):
            body = {"query": {"bool": {"filter": [{"ids": {"values": some}}, allowed]}}, "size": len(some)} | options
            hits |= {hit["_id"]: hit for hit in self._connection.search(body, **arguments)}
        return hits

    def _document(self, hit: Json) -> Record:
        if self._is_ours:
            return layout.from_hit(hit)
        return layout.from_source(hit["_id"], hit.get("_source", {}), self._fields, self._schema().properties)


# Fetching the sample takes far longer than a query, and a few new documents hardly change it.
_KEPT_SECONDS, _TOLERATED_GROWTH = 600, 0.01
_AT_RANDOM = {"random_score": {"seed": 0, "field": "id"}, "boost_mode": "replace"}
_SAMPLE = {"_source": [layout.TERMS, f"{DIGEST_KEY}.{LANGUAGE_KEY}"], "size": SAMPLE_SIZE}


class TermSample:
    """Counts the terms in a sample of the documents."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._counts, self._documents, self._fetched = TermCounts([]), 0, 0.0

    def counts(self, documents: int, among: Json) -> TermCounts:
        """Return the term counts, which are fetched again when they are old or the index has grown.

        :param documents: How many the query ``among`` finds now.
        """
        with self._lock:
            has_grown = abs(documents - self._documents) > _TOLERATED_GROWTH * documents
            if has_grown or time.monotonic() - self._fetched > _KEPT_SECONDS:
                hits = self._connection.search(_SAMPLE | {"query": {"function_score": _AT_RANDOM | {"query": among}}})
                digests = (hit.get("_source", {}).get(DIGEST_KEY, {}) for hit in hits)
                self._counts = TermCounts(
                    Sampled(digest.get(LANGUAGE_KEY), term_keys(digest["terms"].split()))
                    for digest in digests
                    if digest.get("terms")
                )
                self._documents, self._fetched = documents, time.monotonic()
            return self._counts
