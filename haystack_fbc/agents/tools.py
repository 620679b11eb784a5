"""The three tools. Their docstrings are what a model reads, and their answers are short enough for its context."""

import json
from collections.abc import Callable
from typing import Any, Literal

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.conditions import date_filter
from haystack_fbc.jobs.search import SearchRequest, search
from haystack_fbc.jobs.searcher import QueryOptions, Searcher, SearcherSettings, pasted
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.views.documents import FULL_VIEW
from haystack_fbc.views.wording import shorten

_MOST_RESULTS = 20
# The most characters of each.
_TITLE, _SENTENCE, _NAME, _ADDRESS = 130, 220, 30, 200
_NAMES_SHOWN = 3


class ArchiveTools:
    """The tools ``related``, ``search`` and ``timeline`` on one index, which the first call opens."""

    def __init__(self, settings: SearcherSettings) -> None:
        self._settings = settings
        self._opened: Searcher | None = None

    @property
    def tools(self) -> list[Callable[..., str]]:
        return [self.related, self.search, self.timeline]

    def related(
        self,
        id: str | None = None,
        text: str | None = None,
        find: FindName | None = None,
        top_k: int = 5,
        after: str | None = None,
        before: str | None = None,
    ) -> str:
        """Find the archive's documents that belong with a whole document. A score under 0.1 means unrelated.

        :param id: The id of a document in the archive. Give this or text.
        :param text: The text of an article, an abstract, or a sentence that needs a citation.
        :param find: In news, same-subject (the default), same-event or same-story. In tickets and questions,
            same-issue. In papers, to-cite (the default). In any archive, similar.
        :param top_k: How many results, up to 20.
        :param after: Only documents of this date or later, such as 2025-03-04 or 2025.
        :param before: Only documents of this date or earlier.
        """
        if bool(id) == bool(text):
            raise InputError("Give either id or text.")
        filters = date_filter(after or None, before or None)
        options = QueryOptions(top_k=_bounded(top_k), find=find, filters=filters, distinct=True)
        query = str(id) if id else pasted(str(text), "The text", self._searcher.paste_format)
        return _json({"results": list(map(self._result, self._searcher.related(query, options).related))})

    def search(
        self,
        words: str,
        order: Literal["best", "newest"] = "best",
        top_k: int = 5,
        page: int = 1,
        after: str | None = None,
        before: str | None = None,
    ) -> str:
        """Find and count the archive's documents that have some words, with the passage that has them.

        :param words: A few words, which must all occur. Put a phrase in double quotes.
        :param order: Whether the best or the newest come first.
        :param top_k: How many results a page has, up to 20.
        :param page: Which page to return, from 1.
        :param after: Only documents of this date or later, such as 2025-03-04 or 2025.
        :param before: Only documents of this date or earlier.
        """
        filters = date_filter(after or None, before or None)
        request = SearchRequest(words=words, order=order, top_k=_bounded(top_k), page=max(page, 1), filters=filters)
        results = search(self._searcher, request)
        hits = [self._summary(hit.document) | {"passage": hit.passage} for hit in results.hits]
        return _json({"total": results.total, "results": hits, **_not_empty(corrections=results.corrections)})

    def timeline(self, id: str, top_k: int = 8) -> str:
        """List the key events of a news article's running story, in order.

        :param id: The id of an article in the archive, as search or related gave it.
        :param top_k: The most events, up to 20.
        """
        story = timeline_of(self._searcher, str(id), _bounded(top_k))
        events = [
            self._summary(event.best)
            | _not_empty(sentence=shorten(event.sentence or "", _SENTENCE), articles=len(event.documents))
            for event in story.key_events
        ]
        return _json({"articles": len(story.days), "events": events})

    def close(self) -> None:
        if self._opened:
            self._opened.close()
        self._opened = None

    @property
    def _searcher(self) -> Searcher:
        if self._opened is None:
            self._opened = Searcher(self._settings)
        return self._opened

    def _result(self, document: Record) -> dict[str, Any]:
        evidence = document.meta[EVIDENCE_KEY]
        closest = evidence["sentences"]["candidate"]["text"] if evidence["sentences"] else ""
        return (
            self._summary(document)
            | {"score": round(document.score or 0, 2)}
            | _not_empty(
                when=evidence.get("when"),
                pinned=evidence.get("pinned"),
                shared=[name for name in evidence["entities"] if len(name) <= _NAME][:_NAMES_SHOWN],
                sentence=shorten(closest, _SENTENCE),
            )
        )

    def _summary(self, document: Record) -> dict[str, Any]:
        """Return what names a document: its id, title, date or authors, and address."""
        by = shorten(FULL_VIEW.paper_line(document), _TITLE) if self._searcher.holds_papers else None
        url = FULL_VIEW.web_address(document) or ""
        details = _not_empty(
            date=None if by else FULL_VIEW.day(document), by=by, url=url if len(url) <= _ADDRESS else None
        )
        return {"id": document.id, "title": shorten(FULL_VIEW.title(document), _TITLE), **details}


def _bounded(top_k: int) -> int:
    return min(max(top_k, 1), _MOST_RESULTS)


def _not_empty(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
