"""Answering queries from an index, behind a standing filter. It runs the stages that the shipped pipelines run."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from haystack_fbc.backends.runner import Runtime
from haystack_fbc.errors import UnknownIdError
from haystack_fbc.files.bibtex import with_references
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.index.filters import Filters, all_of, check_filters
from haystack_fbc.index.first_stage import FirstStage, candidates_for
from haystack_fbc.index.interface import Index
from haystack_fbc.index.opening import open_index
from haystack_fbc.index.settings import checkpoint_of
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import DEFAULT_PRESET, FindName
from haystack_fbc.querying.conditions import at_time, fields_in
from haystack_fbc.querying.requests import Query, Scope, Wanted
from haystack_fbc.querying.stories import links_of
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.ranker import Asked, Ranker
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields, as_ids

_KEPT_LOGITS = 100_000


@dataclass(frozen=True)
class Answer:
    name: str | None
    """The query's id, if it has one."""
    query: Record
    related: list[Record]


class _Stages(NamedTuple):
    model: str
    first: FirstStage
    ranker: Ranker


class Searcher:
    """Finds related documents in an index. It is safe to share between threads.

    Documents that fail the standing filter are hidden from every method, as if they were not stored.
    """

    def __init__(self, scope: Scope, *, in_bulk: bool = False) -> None:
        """:param in_bulk: Whether every stored document will be a query.

        Each close pair then comes twice, so its logit is cached.
        """
        self._scope, self._standing, self._kept_logits = scope, scope.standing, _KEPT_LOGITS * in_bulk
        self.index = open_index(scope.index, scope.index_fields)
        self._loaded: _Stages | None = None
        self._loading = threading.Lock()
        self.index.require()
        if scope.standing:
            check_filters(at_time(scope.standing))

    @property
    def ranker(self) -> Ranker:
        return self._stages().ranker

    def related(self, query: Query, wanted: Wanted) -> Answer:
        document, stages = self.document(query), self._stages()
        asked = Asked(
            top_k=wanted.top_k,
            score_threshold=wanted.min_score,
            distinct=wanted.distinct,
            exclude_cited=wanted.exclude_cited,
            find=wanted.find,
            one_per_event=wanted.one_per_event,
        )
        prepared = stages.first.prepare(document)
        found = stages.first.search(prepared, candidates_for(wanted.top_k), self._filters(wanted.filters), wanted.find)
        return Answer(name_of(query), prepared, self._discreet(stages.ranker.rank(prepared, found, asked)))

    def story_links(self, query: Query) -> dict[str, float]:
        """Return a document's nearest neighbours, each with its score for ``same-story``."""
        stages = self._stages()
        return links_of(stages.first.prepare(self.document(query)), stages.first, stages.ranker, self._filters())

    def nearest(self, document: Record, count: int, find: FindName | None = None) -> list[Record]:
        """Return the first stage's candidates for a document. None is left out for being later than it."""
        first = self._stages().first
        asking = document if find == "same-story" else replace(document, meta=document.meta | {"date": None})
        return first.search(first.prepare(asking), count, self._filters(), find)

    def documents(self, ids: Sequence[str]) -> list[Record]:
        """Return those of the ids that are stored and visible."""
        with self.index.one_view():
            return self.index.fetch(self.index.passing(ids, self._filters()))

    def document(self, query: Query) -> Record:
        if isinstance(query, FileDocument):
            return as_record(query)
        with self.index.one_view():
            if not (found := self.index.fetch([query])):
                self.index.require()
            if not found or (self._standing and not self.index.passing([query], self._filters())):
                raise UnknownIdError(f"No document has the id {query!r}.")
        return found[0]

    def unknown(self, ids: list[str]) -> list[str]:
        known = set(self.index.passing(ids, self._filters()))
        return [id_ for id_ in ids if id_ not in known]

    def titled(self, words: str, top_k: int) -> list[Record]:
        with self.index.one_view():
            return self.index.fetch(self.index.titled(words, top_k, self._filters()))

    def ids(
        self, filters: Filters = None, *, as_of: datetime | None = None, written_since: datetime | None = None
    ) -> list[str]:
        """Return the ids of the visible documents that pass ``filters``.

        :param as_of: The time that ``now`` stands for in the filters.
        """
        return self.index.ids(self._filters(filters, as_of), written_since.timestamp() if written_since else None)

    def has_any(self, filters: Filters) -> bool:
        return self.index.has_any(self._filters(filters))

    def unused_fields(self) -> list[str]:
        """Return the standing filter's fields that no document has. With ``!=``, such a field hides nothing."""
        names = dict.fromkeys(fields_in(self._standing) if self._standing else [])
        return [name for name in names if not self.index.has_any({"field": name, "operator": "!=", "value": None})]

    def check(self) -> None:
        """Raise unless the index can be searched under the standing filter."""
        self._checked.require()
        self._checked.has_any(self._filters())

    def close(self) -> None:
        self.index.close()
        if "_checked" in vars(self):
            self._checked.close()

    @cached_property
    def _checked(self) -> Index:
        """A connection of its own, so that no query can keep a check waiting."""
        return open_index(self._scope.index, self._scope.index_fields)

    def _stages(self) -> _Stages:
        """Return the first stage and the ranker, reloading them if the index now has another checkpoint."""
        built = self.index.provenance()
        with self._loading:
            if self._loaded is None or self._loaded.model != (self._scope.model or built.model or DEFAULT_PRESET):
                model = checkpoint_of(built, self._scope.model) or DEFAULT_PRESET
                first = FirstStage(self.index, model, MetaFields(), Runtime())
                matcher = Matcher(load_checkpoint(model), Runtime(), kept_logits=self._kept_logits)
                self._loaded = _Stages(model, first, Ranker(matcher, "light" if self._scope.fast else "fbc"))
            return self._loaded

    def _discreet(self, documents: list[Record]) -> list[Record]:
        """Take the ids of hidden documents out of the others' references."""
        references = [as_ids(each.meta.get("references")) if self._standing else [] for each in documents]
        if not (cited := list({id_ for ids in references for id_ in ids})):
            return documents
        hidden = set(self.index.passing(self.unknown(cited), None))
        return [
            replace(each, meta=with_references(each.meta, [id_ for id_ in ids if id_ not in hidden]))
            if hidden.intersection(ids)
            else each
            for each, ids in zip(documents, references, strict=True)
        ]

    def _filters(self, more: Filters = None, as_of: datetime | None = None) -> Filters:
        return at_time(all_of(self._standing, more), as_of)


def as_record(document: FileDocument) -> Record:
    return Record(id=document.id, content=document.content, meta=document.meta)


def name_of(query: Query) -> str | None:
    return query if isinstance(query, str) else query.id or None
