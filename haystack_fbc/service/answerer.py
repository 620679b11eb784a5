"""The answers of the routes that read. This is where a request is held to the public fields, and cached."""

import copy
import hashlib
import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from haystack_fbc.errors import BadFilterError, FBCError, InputError
from haystack_fbc.jobs.conditions import fields_in
from haystack_fbc.jobs.passages import suggest_by_passage
from haystack_fbc.jobs.search import SearchRequest, SearchResults, search
from haystack_fbc.jobs.searcher import Answer, Query, QueryOptions, Searcher, SearcherSettings, match, pasted
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.service.guard import PublicFields
from haystack_fbc.service.schemas import MatchRequest, RelatedQuery, RelatedRequest, SearchQuery, TimelineQuery
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.overrides import links_with
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.authors import AUTHOR_FIELDS
from haystack_fbc.views import page, records
from haystack_fbc.views.documents import DocumentView

_CACHE_BYTES, _BYTES_AN_ENTRY = 32_000_000, 1_000


class Answerer:
    """Answers the requests of callers who may read some public fields."""

    def __init__(self, settings: SearcherSettings, public: PublicFields | None = None) -> None:
        """Open the index, and answer a trial query, which shows that it works.

        :param public: By default, every field.
        """
        self.public = PublicFields() if public is None else public
        self.searcher = Searcher(settings)
        self._cache: LRUCache[Hashable, bytes] = LRUCache(_CACHE_BYTES)
        self.check_health()
        self.searcher.related(pasted("The news of the day.", "A first query"), QueryOptions())

    @property
    def view(self) -> DocumentView:
        return DocumentView(self.public)

    def with_public(self, public: PublicFields) -> Self:
        """Return an answerer with other public fields. It shares this one's models and cache."""
        other = copy.copy(self)
        other.public = public
        return other

    def check_health(self) -> None:
        """Raise unless the index can be searched under the standing filter."""
        self.searcher.index.unfiltered.require()
        self.searcher.index.has_any()

    def related(self, request: RelatedRequest) -> dict[str, Any]:
        """Answer ``POST /related``."""
        options = request.options()
        with self.allowing(request.fields, options.filters):
            query = request.query(self.searcher.paste_format)
            if request.by == "document":
                return records.answer_record(self._related(query, options), request.fields, self.view)
            if request.id is not None:
                # The answer quotes each sentence.
                self.public.require(["content"], "by")
            draft = suggest_by_passage(self.searcher, query, options, request.by)
            sentences = [
                records.passage_record(draft.query, suggestions, request.fields, self.view)
                for suggestions in draft.passages
                if suggestions.related
            ]
            return {"query": draft.query.id or None, "sentences": sentences}

    def related_by_id(self, params: RelatedQuery) -> bytes:
        """Answer ``GET /related``, as JSON or as the readers' box."""
        options = params.options()

        def make() -> str:
            if params.format == "html":
                box = self._related(params.id, options.for_readers()).related
                return page.render("links.html", self.view, results=box)
            return json.dumps(records.answer_record(self._related(params.id, options), params.fields, self.view))

        with self.allowing(params.fields, options.filters):
            return self.cached(params, options.filters, make)

    def related_from_cache(self, params: RelatedQuery) -> bytes | None:
        """Return the same if it is cached. This skips the queue, so a caller's own conditions are never tested here."""
        if params.where:
            return None
        with suppress(FBCError), self.allowing(params.fields, filters := params.filters()):
            return self._cache.get(self._cache_key(params, filters))
        return None

    def search(self, params: SearchQuery) -> SearchResults:
        if params.order == "newest":
            self.public.require(["date"], "order")
        request = SearchRequest(
            words=params.q,
            order=params.order,
            page=params.page,
            top_k=params.top_k,
            filters=params.filters(),
            shows_any_sentence="content" in self.public,
            finds_authors="date" in self.public and any(name in self.public for name in AUTHOR_FIELDS),
        )
        with self.allowing(params.fields, request.filters):
            return search(self.searcher, request)

    def timeline(self, params: TimelineQuery) -> bytes:
        def make() -> str:
            timeline = timeline_of(self.searcher, params.id, params.top_k)
            return json.dumps(records.timeline_record(timeline, params.fields))

        self.public.require(["date"], "timeline")
        with self.allowing(params.fields, None):
            return self.cached(params, None, make)

    def match(self, request: MatchRequest) -> dict[str, Any]:
        first, second = map(self.searcher.document, request.queries(self.searcher.paste_format))
        return records.match_record(match(self.searcher.ranker, first, second, request.find))

    def blocked(self, id_: str) -> list[dict[str, str]]:
        """Return the ids and titles of the links that are blocked from an article."""
        ids = links_with(self.searcher.index.overrides(self.searcher.document(id_).id), "block")
        return [{"id": link.id, "title": self.view.title(link)} for link in self.searcher.index.fetch(ids)]

    @contextmanager
    def allowing(self, fields: Sequence[str], filters: Filters) -> Iterator[None]:
        """Run the block only if the fields to read and to filter on are public."""
        records.check_fields(fields, "fields")
        self.public.require(fields, "fields")
        self.public.require(fields_in(filters) if filters else (), "filters")
        try:
            yield
        except BadFilterError:
            # The message may quote a value of a document that the standing filter hides.
            raise InputError("filters: a value cannot be compared with those in its field.") from None

    def cached(self, params: object, filters: Filters, make: Callable[[], str]) -> bytes:
        """Return the cached body, or make it. It is kept until the index changes.

        :param filters: The request's own. They may name ``now``, as a standing filter may.
        """
        key = self._cache_key(params, filters)
        if (body := self._cache.get(key)) is None:
            body = make().encode(errors="replace")
            # An answer that a write overtook would be kept under a version that it does not show.
            if self._cache_key(params, filters) == key:
                self._cache.put(key, body, len(body) + _BYTES_AN_ENTRY)
        return body

    def _cache_key(self, params: object, filters: Filters) -> Hashable:
        # The public fields are in it, so that no caller gets an answer that was made for the owner.
        request, index = repr((self.public, params)).encode(errors="replace"), self.searcher.index
        return hashlib.sha256(request).digest(), index.version(), index.version(filters) if filters else None

    def _related(self, query: Query, options: QueryOptions) -> Answer:
        if options.exclude_cited and isinstance(query, str):
            self.public.require(["references"], "exclude_cited")
        return self.searcher.related(query, options)
