"""An index with its preset's pipeline, behind a standing filter."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, cast

from haystack import Document, Pipeline
from haystack.errors import FilterError

from haystack_fbc.components._ranker_base import RankerBase
from haystack_fbc.errors import FBCError, InputError, UnknownIdError, cause_of
from haystack_fbc.files.bibtex import with_references
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.loading import load_pipeline
from haystack_fbc.lookup.conditions import Filters, all_of, at_time, fields_in
from haystack_fbc.lookup.requests import Query, Scope, Wanted
from haystack_fbc.presets import preset_for
from haystack_fbc.stores.filtering import check_filters
from haystack_fbc.stores.index import as_index, open_store
from haystack_fbc.text.fields import as_ids


@dataclass(frozen=True)
class Answer:
    name: str | None
    """The query's id, if it has one."""
    query: Document
    related: list[Document]


class Searcher:
    """Whatever fails the standing filter does not exist for its callers. Threads may share one."""

    def __init__(self, scope: Scope) -> None:
        store = open_store(scope.index)
        self._standing = scope.standing
        self._index = as_index(store, scope.index_fields)
        with _plain_errors():
            self._index._require()
            if scope.standing:
                check_filters(at_time(scope.standing))
        # A connection of its own, so that no query can keep a check waiting.
        self._checked = as_index(open_store(scope.index), scope.index_fields)
        self._scope, self._store = scope, store
        self._pipelines: dict[str | None, Pipeline] = {}
        _ = self.pipeline

    @property
    def pipeline(self) -> Pipeline:
        """The one for the index's checkpoint, which a rebuild or a new folder may have changed."""
        scope = self._scope
        model = scope.model or self._index._provenance().model
        if (pipeline := self._pipelines.get(model)) is None:
            fields = dict(scope.index_fields)
            pipeline = load_pipeline(
                preset_for(model), index=self._store, model=scope.model, fast=scope.fast, index_fields=fields
            )
            self._pipelines = {model: pipeline}
        return pipeline

    def related(self, query: Query, wanted: Wanted) -> Answer:
        inputs = {"query": self.document(query), "filters": self._filters(wanted.filters)} | _ranking(wanted)
        with _plain_errors():
            result = self.pipeline.run(inputs, include_outputs_from={"preparer"})
        return Answer(name_of(query), result["preparer"]["query"], self._discreet(result["ranker"]["documents"]))

    def related_in_bulk(self, query: Query, wanted: Wanted) -> Answer:
        """The same answer, without the copies that a pipeline makes, and with the last ranker doing all stages."""
        preparer, retriever = map(self.pipeline.get_component, ("preparer", "retriever"))
        ranker = ranker_of(self.pipeline)
        with _plain_errors():
            prepared = preparer.run(query=self.document(query))["query"]
            found = retriever.run(prepared, self._filters(wanted.filters), wanted.top_k)["documents"]
            ranker._load().keep_more()
            return Answer(
                name_of(query), prepared, self._discreet(ranker.run(prepared, found, **_ranking(wanted))["documents"])
            )

    def neighbours(self, id_: str) -> list[str]:
        """Return the first stage's candidates for a stored document, of any date."""
        document = self.document(id_)
        undated = replace(document, meta=document.meta | {"date": None})
        return [each.id for each in self.pipeline.get_component("retriever").run(undated, self._filters())["documents"]]

    def document(self, query: Query) -> Document:
        if isinstance(query, FileDocument):
            return as_haystack(query)
        with _plain_errors(), self._index._one_view():
            found = self._index._fetch([query])
            if not found:
                self._index._require()
            if not found or (self._standing and not self._index._passing([query], self._filters())):
                raise UnknownIdError(f"No document has the id {query!r}.")
        return found[0]

    def unknown(self, ids: list[str]) -> list[str]:
        with _plain_errors():
            known = set(self._index._passing(ids, self._filters()))
        return [id_ for id_ in ids if id_ not in known]

    def titled(self, words: str, top_k: int) -> list[Document]:
        with _plain_errors(), self._index._one_view():
            return self._index._fetch(self._index._titled(words, top_k, self._filters()))

    def ids(
        self, filters: Filters = None, *, as_of: datetime | None = None, written_since: datetime | None = None
    ) -> list[str]:
        """:param as_of: The time that ``now`` stands for in the filters."""
        with _plain_errors():
            return self._index._ids(self._filters(filters, as_of), written_since.timestamp() if written_since else None)

    def has_any(self, filters: Filters) -> bool:
        with _plain_errors():
            return self._index._has_any(self._filters(filters))

    def unused_fields(self) -> list[str]:
        """Return the standing filter's fields that no document has. With ``!=``, such a one hides nothing."""
        names = dict.fromkeys(fields_in(self._standing) if self._standing else [])
        return [name for name in names if not self._index._has_any({"field": name, "operator": "!=", "value": None})]

    def check(self) -> None:
        """Raise unless the index can be searched under the standing filter."""
        with _plain_errors():
            self._checked._require()
            self._checked._has_any(self._filters())

    def close(self) -> None:
        for each in (*self._pipelines.values(), self._index, self._checked):
            each.close()

    def _discreet(self, documents: list[Document]) -> list[Document]:
        """Take the ids of hidden documents out of the others' references."""
        references = [as_ids(each.meta.get("references")) if self._standing else [] for each in documents]
        if not (cited := list({id_ for ids in references for id_ in ids})):
            return documents
        hidden = set(self._index._passing(self.unknown(cited), None))
        return [
            replace(each, meta=with_references(each.meta, [id_ for id_ in ids if id_ not in hidden]))
            if hidden.intersection(ids)
            else each
            for each, ids in zip(documents, references, strict=True)
        ]

    def _filters(self, more: Filters = None, as_of: datetime | None = None) -> Filters:
        return at_time(all_of(self._standing, more), as_of)


def ranker_of(pipeline: Pipeline) -> RankerBase:
    return cast(RankerBase, pipeline.get_component("ranker"))


def as_haystack(document: FileDocument) -> Document:
    return Document(id=document.id, content=document.content, meta=document.meta)


def name_of(query: Query) -> str | None:
    return query if isinstance(query, str) else query.id or None


def _ranking(wanted: Wanted) -> dict[str, Any]:
    return {
        "top_k": wanted.top_k,
        "score_threshold": wanted.min_score,
        "distinct": wanted.distinct,
        "exclude_cited": wanted.exclude_cited,
    }


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if cause := cause_of(error, FBCError):
            raise cause from None
        if refusal := cause_of(error, FilterError):
            raise InputError(f"The filter cannot be used: {refusal}") from refusal
        raise
