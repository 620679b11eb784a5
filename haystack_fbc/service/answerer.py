"""The answers of the routes that read, and their cache."""

import copy
import hashlib
import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from haystack_fbc.errors import BadFilterError, FBCError, InputError
from haystack_fbc.jobs.conditions import fields_in
from haystack_fbc.jobs.matching import match
from haystack_fbc.jobs.passages import by_passage
from haystack_fbc.jobs.requests import Query, QueryOptions, Scope, pasted
from haystack_fbc.jobs.search import Search, SearchResults, search
from haystack_fbc.jobs.searcher import Answer, Searcher
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.service.guard import PublicFields
from haystack_fbc.service.schemas import MatchRequest, RelatedQuery, RelatedRequest, SearchQuery, TimelineQuery
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.overrides import links_with
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.authors import AUTHOR_FIELDS
from haystack_fbc.views import page
from haystack_fbc.views.records import (
    answer_record,
    check_fields,
    match_record,
    passage_record,
    search_record,
    timeline_record,
)
from haystack_fbc.views.shown import Shown

_KEPT_BYTES = 32_000_000
_BYTES_AN_ENTRY = 1_000


class Answerer:
    def __init__(self, scope: Scope, public: PublicFields | None = None) -> None:
        """Answer a trial query, which loads every model and shows that the index works."""
        self.public = PublicFields() if public is None else public
        self.searcher = Searcher(scope)
        self._cache = AnswerCache(self.searcher)
        self.searcher.check()
        self.searcher.related(pasted("The news of the day.", "A first query"), QueryOptions())

    def showing(self, public: PublicFields) -> Self:
        """Return an answerer with other public fields. It shares this one's models and cache."""
        other = copy.copy(self)
        other.public = public
        return other

    def cached(self, asked: object, filters: Filters, make: Callable[[], str]) -> bytes:
        return self._cache.body(self._question(asked), filters, make)

    def related(self, request: RelatedRequest) -> dict[str, Any]:
        options = request.options()
        with self.allowing(request.fields, options.filters):
            if request.by == "document":
                return answer_record(
                    self._related(request.query(self.searcher.paste_format), options), request.fields, self.public
                )
            if request.id is not None:
                # The answer quotes each sentence.
                self.public.require(["content"], "by")
            draft = by_passage(self.searcher, request.query(self.searcher.paste_format), options, request.by)
            sentences = (
                passage_record(draft.name, passage, request.fields, self.public)
                for passage in draft.passages
                if passage.related
            )
            return {"query": draft.name, "sentences": list(sentences)}

    def kept_related(self, asked: RelatedQuery) -> bytes:
        options = asked.options()

        def make() -> str:
            if asked.format != "html":
                return json.dumps(answer_record(self._related(asked.id, options), asked.fields, self.public))
            return page.render_links(self._related(asked.id, options.for_readers()).related, self.public)

        with self.allowing(asked.fields, options.filters):
            return self.cached(asked, options.filters, make)

    def already_made(self, asked: RelatedQuery) -> bytes | None:
        """Return the answer if it is kept. This skips the queue, so a caller's own conditions are never tested here."""
        if asked.where:
            return None
        with suppress(FBCError), self.allowing(asked.fields, filters := asked.filters()):
            return self._cache.kept(self._question(asked), filters)
        return None

    def hits(self, asked: SearchQuery) -> SearchResults:
        if asked.order == "newest":
            self.public.require(["date"], "order")
        options = Search(
            words=asked.q,
            filters=asked.filters(),
            shows_any_sentence="content" in self.public,
            finds_authors="date" in self.public and any(name in self.public for name in AUTHOR_FIELDS),
            **asked.model_dump(include={"order", "page", "top_k"}),
        )
        with self.allowing(asked.fields, options.filters):
            return search(self.searcher, options)

    def search(self, asked: SearchQuery) -> bytes:
        return json.dumps(search_record(self.hits(asked), asked.fields)).encode()

    def timeline(self, asked: TimelineQuery) -> bytes:
        def make() -> str:
            return json.dumps(timeline_record(timeline_of(self.searcher, asked.id, asked.top_k), asked.fields))

        self.public.require(["date"], "timeline")
        with self.allowing(asked.fields, None):
            return self.cached(asked, None, make)

    def blocked(self, id_: str) -> list[dict[str, str]]:
        ids = links_with(self.searcher.index.overrides(self.searcher.document(id_).id), "block")
        return [
            {"id": document.id, "title": Shown(self.public).title(document)}
            for document in self.searcher.index.fetch(ids)
        ]

    @contextmanager
    def allowing(self, fields: Sequence[str], filters: Filters) -> Iterator[None]:
        """Run the block only if the fields to read and to filter on are public."""
        check_fields(fields, "fields")
        self.public.require(fields, "fields")
        self.public.require(fields_in(filters) if filters else (), "filters")
        try:
            yield
        except BadFilterError:
            # The message may quote a value of a document that the standing filter hides.
            raise InputError("filters: a value cannot be compared with those in its field.") from None

    def match(self, request: MatchRequest) -> dict[str, Any]:
        first, second = map(self.searcher.document, request.queries(self.searcher.paste_format))
        return match_record(match(self.searcher.ranker, first, second, request.find))

    def _related(self, query: Query, options: QueryOptions) -> Answer:
        if options.exclude_cited and isinstance(query, str):
            self.public.require(["references"], "exclude_cited")
        return self.searcher.related(query, options)

    def _question(self, asked: object) -> str:
        """Return the cache's key. The public fields are in it, so that no caller gets an answer made for the owner."""
        return repr((self.public, asked))


class AnswerCache:
    """Keeps answers until the index changes."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._bodies: LRUCache[Hashable, bytes] = LRUCache(_KEPT_BYTES)

    def body(self, question: str, filters: Filters, make: Callable[[], str]) -> bytes:
        """Return the cached answer, or make it.

        :param filters: The question's own. They may name ``now``, as a standing filter may.
        """
        key = _digest(question), (state := self._state(filters))
        if (body := self._bodies.get(key)) is None:
            body = make().encode(errors="replace")
            # An answer that a write overtook would be kept under a state that it does not show.
            if self._state(filters) == state:
                self._bodies.put(key, body, len(body) + _BYTES_AN_ENTRY)
        return body

    def kept(self, question: str, filters: Filters) -> bytes | None:
        return self._bodies.get((_digest(question), self._state(filters)))

    def _state(self, filters: Filters) -> tuple[str, ...]:
        return self._searcher.state(), *([self._searcher.state(filters)] if filters else [])


def _digest(question: str) -> bytes:
    return hashlib.sha256(question.encode(errors="replace")).digest()
