"""An Elasticsearch or OpenSearch index, with the methods that ``stores.interface.Index`` describes."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from more_itertools import chunked

from haystack_fbc.errors import InputError, StoreError
from haystack_fbc.models.idf import SAMPLE_SIZE, TermCounts
from haystack_fbc.models.tower import Tower
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.record import Record
from haystack_fbc.stores.engines import layout, queries
from haystack_fbc.stores.engines.connection import HOW_TO_MAKE, Connection, Json, RefusedError, unless_missing
from haystack_fbc.stores.engines.queries import EVERY_DOCUMENT, NO_DOCUMENT, FilterTranslator
from haystack_fbc.stores.engines.schema import Schema, warn_of_avoidable_scan, writable_schema
from haystack_fbc.stores.filters import Filters, all_of
from haystack_fbc.stores.interface import (
    Hits,
    Part,
    SearchQuery,
    SearchScope,
    TextQuery,
    sampled_digest,
    targets_in_texts,
)
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance, provenance_of
from haystack_fbc.text.authors import AUTHOR_FIELDS
from haystack_fbc.text.digest import DIGEST_KEY, LANGUAGE_KEY
from haystack_fbc.text.fields import MetaFields, at_path

Result = TypeVar("Result")

_MOST_HITS, _MOST_TERMS = 10_000, 65_536
_IDS_AT_ONCE, _COUNTED_AT_ONCE = 1_000, 250
_UPGRADED_AT_ONCE = 256
_LONGEST_ID_BYTES = 512
_PARTS: tuple[Part, ...] = ("text", "title")
_SCHEMA_SECONDS = 1
# An index that we did not build does not record its changes, so it is taken to change this often.
_FOREIGN_VERSION_SECONDS = 60
# Fetching the sample of terms takes far longer than a query, and a few new documents hardly change it.
_SAMPLE_SECONDS, _TOLERATED_GROWTH = 600, 0.01


class EngineIndex:
    """An index on a server. Its rows are the documents' ids. One that we did not build is only read."""

    applies_access_rule_exactly = False

    def __init__(self, store: Any, index_fields: Mapping[str, str] | None = None) -> None:
        self._connection = Connection(store)
        self._fields = layout.named_fields(index_fields)
        self._notes_index = f"{self._connection.index}.deleted"
        self._cached_schema: Schema | None = None
        self._tower: Tower | None = None
        self._has_checked_scan = False
        self._sample_lock = threading.Lock()
        self._sample, self._sampled_from, self._sampled_at = TermCounts([]), 0, 0.0

    def __str__(self) -> str:
        return str(self._connection)

    # The index as a whole.

    def require(self) -> None:
        if not self.schema().is_ours:
            self.searched_fields()

    def close(self) -> None:
        self._connection.close()

    def read_transaction(self) -> AbstractContextManager[object]:
        return nullcontext()

    write_transaction = read_transaction

    def provenance(self) -> Provenance:
        schema = self._schema_if_any()
        return schema.provenance if schema else Provenance()

    def stored_tower(self) -> Tower | None:
        schema = self.schema()
        if not (self._tower and self._tower.identity == schema.provenance.tower):
            self._tower = schema.read_tower()
        return self._tower

    def version(self, filters: Filters) -> str:
        if not (schema := self.schema()).is_ours:
            return str(time.time() // _FOREIGN_VERSION_SECONDS)
        passing = self._aggregate({"written": {"stats": {"field": layout.WRITTEN}}}, filters)["written"]
        return f"{passing['count']} {passing['max']} {self.count_documents()} {schema.meta.get('last_ruling')}"

    def schema(self) -> Schema:
        if schema := self._schema_if_any():
            return schema
        raise StoreError(f"{self} does not exist.{HOW_TO_MAKE}")

    def searched_fields(self) -> list[str]:
        """Check the user's names for the fields of an index that we did not build, and return those that hold words."""
        kinds = {field: self._translator().mapping_of(name).get("type") for field, name in self._fields.items()}
        for field, name in self._fields.items():
            is_missing = name != layout.USUAL_FIELDS[field] and not kinds[field]
            if is_missing or (field == "body" and kinds[field] != "text"):
                expected = "text field" if field == "body" else "field"
                raise InputError(
                    f"{self} has no {expected} {name!r}. Name the one that holds the {field} "
                    f"with --{field}-field. Its fields are {', '.join(list(self.schema().properties)[:20])}."
                )
        return [self._fields[field] for field in ("body", "title") if kinds[field] == "text"]

    # Searching.

    def search(self, query: SearchQuery, filters: Filters = None, among: Filters = None) -> "EngineSearch":
        return EngineSearch(self, query, filters)

    def matching(self, query: Json, count: int, filters: Filters, options: Json | None = None) -> list[str]:
        """Return the best ids for one of the engine's own queries."""
        return self._best_ids(
            lambda allowed: {"query": {"bool": {"must": query, "filter": allowed}}} | (options or {}), count, filters
        )

    def nearest(self, vector: Sequence[float] | None, count: int, filters: Filters, options: Json) -> list[str]:
        """Return the ids whose vectors are nearest."""
        meta, count = self.schema().meta, min(count, _MOST_HITS)
        # Zeros have no cosine, and either engine would refuse them.
        if vector is None or not any(vector) or not meta.get("width"):
            return []
        if meta["vectors"] == "script" and not self._has_checked_scan:
            self._has_checked_scan = True
            warn_of_avoidable_scan(self._connection)
        return self._best_ids(
            lambda allowed: layout.vector_search(meta["vectors"], vector, count, allowed) | options, count, filters
        )

    def full_text_search(
        self, query: TextQuery, scopes: Sequence[SearchScope], count: int, among: Filters = None
    ) -> Hits:
        schema, translator = self.schema(), self._translator()
        if schema.has_tokens:
            having = partial(queries.with_our_tokens, query)
        else:
            names = ["content", "title"] if schema.is_ours else self.searched_fields()
            having = partial(queries.with_engines_analyzers, query, fields=dict(zip(_PARTS, names, strict=False)))
        order: list[Any] = ["_score"]
        date_field = "date.as_date" if schema.is_ours else translator.exact_field(self._fields["date"])
        if query.is_newest_first and date_field:
            order.insert(0, {date_field: {"order": "desc", "missing": "_last", "unmapped_type": "date"}})
        # This explains a filter that the engine refuses.
        self.has_any(scopes[0].filters)
        by_scope = [{"bool": {"must": having(parts), "filter": translator.query(filters)}} for filters, parts in scopes]
        body = {"query": queries.any_of(by_scope), "sort": order, "_source": False}
        hits = self._connection.hits(body | {"size": min(count, _MOST_HITS), "track_total_hits": True})
        return Hits(hits["total"]["value"], [hit["_id"] for hit in hits["hits"]])

    def document_frequencies(self, tokens: Sequence[str], scopes: Sequence[SearchScope]) -> dict[str, int]:
        if not self.schema().has_tokens:
            return dict.fromkeys(tokens, 1)
        counts = Counter[str]()
        for filters, parts in scopes:
            for some in chunked(tokens, _COUNTED_AT_ONCE):
                buckets = self._aggregate(queries.token_counts(some, parts), filters)["tokens"]["buckets"]
                counts.update({token: bucket["doc_count"] for token, bucket in buckets.items()})
        return {token: count for token, count in counts.items() if count}

    def term_counts(self, among: Filters = None) -> TermCounts:
        if not self.schema().is_ours:
            return TermCounts([])
        documents = self.count_documents(among)
        with self._sample_lock:
            has_grown = abs(documents - self._sampled_from) > _TOLERATED_GROWTH * documents
            if has_grown or time.monotonic() - self._sampled_at > _SAMPLE_SECONDS:
                body = {"_source": [layout.TERMS, f"{DIGEST_KEY}.{LANGUAGE_KEY}"], "size": SAMPLE_SIZE}
                hits = self._connection.search(body | {"query": queries.shuffled(self._translator().query(among))})
                digests = (hit.get("_source", {}).get(DIGEST_KEY, {}) for hit in hits)
                self._sample = TermCounts(sampled_digest(digest) for digest in digests if digest.get("terms"))
                self._sampled_from, self._sampled_at = documents, time.monotonic()
            return self._sample

    def rows_by_author(self, surname: str, top_k: int, filters: Filters) -> list[str]:
        kinds = {name: self.schema().properties.get(name, {}).get("type") for name in AUTHOR_FIELDS}
        having = [
            {"match": {name: surname}} if kind == "text" else {"wildcard": {name: f"*{surname}*"}}
            for name, kind in kinds.items()
            if kind in ("text", "keyword")
        ]
        return self.matching({"bool": {"should": having}}, top_k, filters) if having else []

    def link_targets(self, batch: Batch, filters: Filters) -> list[list[str]]:
        return targets_in_texts(self, [document.record for document in batch.documents], filters)

    def ids_by_link_key(self, keys: Collection[str], filters: Filters) -> dict[str, list[str]]:
        if not self.schema().is_ours:
            return {}
        wanted = set(keys)

        def request(allowed: Json) -> list[Json]:
            query = queries.all_of([{"terms": {layout.LINK_KEYS: sorted(wanted)[:_MOST_TERMS]}}, allowed])
            return self._connection.search({"query": query, "_source": [layout.LINK_KEYS], "size": _MOST_HITS})

        ids_by_key: dict[str, list[str]] = {}
        for hit in self._with_filter(filters, request):
            for key in wanted.intersection(at_path(hit["_source"], layout.LINK_KEYS)):
                ids_by_key.setdefault(key, []).append(hit["_id"])
        return ids_by_key

    # Reading.

    def count_documents(self, filters: Filters = None) -> int:
        count = partial(self._connection.call, "count")
        answer = self._with_filter(filters, lambda allowed: count(body={"query": allowed})) if filters else count()
        return answer["count"]

    def has_any(self, filters: Filters) -> bool:
        return bool(self.matching(EVERY_DOCUMENT, 1, filters))

    def commonest_values(self, field: str, filters: Filters, most: int) -> list[Any]:
        if not (name := self._translator().exact_field(field)):
            return []
        result = self._aggregate({"values": {"terms": {"field": name, "size": most}}}, filters)
        return [bucket.get("key_as_string", bucket["key"]) for bucket in result["values"]["buckets"]]

    def ids(self, filters: Filters = None, written_since: float | None = None) -> list[str]:
        if not (schema := self._schema_if_any()):
            return []
        # An index that we did not build does not record when a document changed, so any of them may have.
        recent = []
        if written_since is not None and schema.is_ours:
            recent.append({"range": {layout.WRITTEN: {"gte": written_since}}})

        def request(allowed: Json) -> list[str]:
            hits = self._connection.scan({"query": queries.all_of([allowed, *recent]), "_source": False})
            return sorted(hit["_id"] for hit in hits)

        return self._with_filter(filters, request)

    def rows_of(self, ids: Sequence[str], filters: Filters) -> dict[str, str]:
        if not self._schema_if_any():
            return {}
        hits = self._with_filter(filters, lambda allowed: self._hits_by_id(ids, {"_source": False}, allowed))
        return {id_: id_ for id_ in ids if id_ in hits}

    def batch(self, rows: Sequence[Hashable], fields: MetaFields) -> Batch:
        return Batch.of(self.fetch(list(map(str, rows))), fields)

    def fetch(self, ids: Collection[str]) -> list[Record]:
        if not (schema := self._schema_if_any()):
            return []
        hits = self._hits_by_id(ids, layout.whole_documents(schema.meta.get("vectors")))
        return [self._document(hits[id_]) for id_ in ids if id_ in hits]

    def stream(self) -> Iterator[Record]:
        body = {"query": EVERY_DOCUMENT} | layout.whole_documents(self.schema().meta.get("vectors"))
        return map(self._document, self._connection.scan(body))

    def notes(self, ids: Sequence[str] | None = None) -> dict[str, Json]:
        with unless_missing():
            if ids is None:
                hits = self._connection.scan({"query": EVERY_DOCUMENT}, index=self._notes_index)
            else:
                hits = iter(self._hits_by_id(ids, {}, index=self._notes_index).values())
            return {hit["_id"]: layout.note_in(hit["_source"]) for hit in hits}
        return {}

    def overrides(self, id_: str | None = None) -> list[LinkOverride]:
        schema = self._schema_if_any()
        return schema.read_overrides(id_) if schema else []

    # Writing.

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
        schema.record(provenance)
        self._cached_schema = None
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

    def put_overrides(self, overrides: Sequence[LinkOverride]) -> None:
        writable_schema(self._connection).write_overrides(overrides)
        self._cached_schema = None

    def store_tower(self, tower: Tower, model: str | None) -> None:
        schema, incoming = writable_schema(self._connection), Provenance(model=model, tower=tower.identity)
        schema.record(schema.provenance.merged_with(incoming, str(self)), tower)
        self._cached_schema = None

    def is_outdated(self) -> bool:
        return bool((schema := self._schema_if_any()) and schema.is_outdated)

    def upgrade(self, with_features: Callable[[Record], Record]) -> Iterator[int]:
        """Add the missing features. Documents that have them are skipped, so a second run does only the rest."""
        outdated = queries.none_of([{"exists": {"field": layout.COPY_KEY}}])
        hits = self._connection.scan({"query": outdated, "_source": False})
        for ids in chunked((hit["_id"] for hit in hits), _UPGRADED_AT_ONCE):
            # The listing shows the index as it was at its start, and a writer may have changed it since.
            if rejected := self.apply(list(map(with_features, self.fetch(ids)))):
                raise StoreError(f"{self} could not be upgraded, since the server rejected these: {rejected}")
            yield len(ids)
        writable_schema(self._connection).record_upgrade()
        self._cached_schema = None

    # Requests.

    def _schema_if_any(self) -> Schema | None:
        schema = self._cached_schema
        if schema is None or time.monotonic() - schema.read_at > _SCHEMA_SECONDS:
            schema = self._cached_schema = Schema.read(self._connection)
        return schema

    def _translator(self) -> FilterTranslator:
        schema = self.schema()
        return FilterTranslator(schema.properties, {} if schema.is_ours else self._fields, is_ours=schema.is_ours)

    def _with_filter(self, filters: Filters, request: Callable[[Json], Result]) -> Result:
        """Call ``request`` with the filter as a query. Only the server knows its limits, so it may refuse that."""
        allowed = self._translator().query(filters)
        try:
            return request(allowed)
        except RefusedError as error:
            if not filters:
                raise
            # If the server refuses this too, the fault is not the filter's.
            request(NO_DOCUMENT)
            raise InputError(f"The search engine cannot apply the filter: {error.reason[:300]}") from None

    def _aggregate(self, aggregations: Json, filters: Filters) -> Json:
        def request(allowed: Json) -> Json:
            body = {"query": {"bool": {"filter": allowed}}, "size": 0, "aggs": aggregations}
            return self._connection.call("search", body=body)["aggregations"]

        return self._with_filter(filters, request)

    def _best_ids(self, body_for: Callable[[Json], Json], count: int, filters: Filters) -> list[str]:
        ids_only = {"size": min(count, _MOST_HITS), "_source": False}
        hits = self._with_filter(filters, lambda allowed: self._connection.search(body_for(allowed) | ids_only))
        return [hit["_id"] for hit in hits]

    def _hits_by_id(
        self, ids: Collection[str], options: Json, allowed: Json = EVERY_DOCUMENT, **arguments: Any
    ) -> dict[str, Json]:
        hits: dict[str, Json] = {}
        # An empty id would make the server refuse the whole request.
        for some in chunked(filter(None, ids), _IDS_AT_ONCE):
            body = {"query": queries.all_of([{"ids": {"values": some}}, allowed]), "size": len(some)} | options
            hits |= {hit["_id"]: hit for hit in self._connection.search(body, **arguments)}
        return hits

    def _document(self, hit: Json) -> Record:
        if (schema := self.schema()).is_ours:
            return layout.from_hit(hit)
        return layout.from_foreign_source(hit["_id"], hit.get("_source", {}), self._fields, schema.properties)


@dataclass(frozen=True)
class EngineSearch:
    """One query's searches on a server."""

    index: EngineIndex
    query: SearchQuery
    filters: Filters

    def by_text(
        self, count: int, filters: Filters = None, *, one_of_each_text: bool = False
    ) -> tuple[list[str], list[str]]:
        index, schema = self.index, self.index.schema()
        filters = all_of(self.filters, filters)
        if not schema.is_ours:
            return [], index.matching(layout.more_like_this(self.query.text, index.searched_fields()), count, filters)
        # A document that has not been upgraded has no copy key.
        options = {"collapse": {"field": layout.COPY_KEY}} if one_of_each_text and not schema.is_outdated else {}
        by_terms = index.matching({"match": {layout.TERMS: " ".join(self.query.terms)}}, count, filters, options)
        return index.nearest(self.query.vector, count, filters, options), by_terms

    def by_sentence(self, count: int) -> list[str]:
        if not (self.query.groups and self.index.schema().is_ours):
            return []
        by_group = [{"match": {layout.TERMS: " ".join(group)}} for group in self.query.groups]
        return self.index.matching({"dis_max": {"queries": by_group}}, count, self.filters)
