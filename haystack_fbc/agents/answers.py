"""The three tools. Their docstrings are what a model reads, and their answers are short enough for its context."""

import json
from collections.abc import Callable
from typing import Any, Literal

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.conditions import between
from haystack_fbc.jobs.requests import QueryOptions, Scope, pasted
from haystack_fbc.jobs.search import Search, search
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.support.caching import lazy
from haystack_fbc.views.shown import address_of
from haystack_fbc.views.wording import day_of, paper_line, shorten, title_of

_MOST_RESULTS = 20
_TITLE, _SENTENCE, _NAME, _ADDRESS = 130, 220, 30, 200
_NAMES_SHOWN = 3


class ToolAnswers:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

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
        wanted = QueryOptions(
            top_k=_bounded(top_k), find=find, filters=between(after or None, before or None), distinct=True
        )
        query = str(id) if id else pasted(str(text), "The text", self._searcher.paste_format)
        answer = self._searcher.related(query, wanted)
        return _json({"results": [self._result(each) for each in answer.related]})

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
        filters = between(after or None, before or None)
        asked = Search(words=words, order=order, top_k=_bounded(top_k), page=max(page, 1), filters=filters)
        found = search(self._searcher, asked)
        results = [self._described(each.document) | {"passage": each.passage} for each in found.matches]
        return _json({"total": found.total, "results": results, **_filled(corrections=found.corrections)})

    def timeline(self, id: str, top_k: int = 8) -> str:
        """List the key events of a news article's running story, in order.

        :param id: The id of an article in the archive, as search or related gave it.
        :param top_k: The most events, up to 20.
        """
        story = timeline_of(self._searcher, str(id), _bounded(top_k))
        events = [
            self._described(each.best)
            | _filled(sentence=shorten(each.sentence or "", _SENTENCE), articles=len(each.documents))
            for each in story.events
        ]
        return _json({"articles": len(story.days), "events": events})

    def close(self) -> None:
        if searcher := vars(self).pop("_searcher", None):
            searcher.close()

    @lazy
    def _searcher(self) -> Searcher:
        return Searcher(self._scope)

    def _result(self, document: Record) -> dict[str, Any]:
        evidence = document.meta[EVIDENCE_KEY]
        closest = evidence["sentences"]["candidate"]["text"] if evidence["sentences"] else ""
        return (
            self._described(document)
            | {"score": round(document.score or 0, 2)}
            | _filled(
                when=evidence.get("when"),
                pinned=evidence.get("pinned"),
                shared=[name for name in evidence["entities"] if len(name) <= _NAME][:_NAMES_SHOWN],
                sentence=shorten(closest, _SENTENCE),
            )
        )

    def _described(self, document: Record) -> dict[str, Any]:
        address = address_of(document) or ""
        source = shorten(paper_line(document), _TITLE) if self._searcher.holds_papers else None
        own = _filled(date=None if source else day_of(document), by=source, url=address * (len(address) <= _ADDRESS))
        return {"id": document.id, "title": shorten(title_of(document), _TITLE), **own}


def _bounded(top_k: int) -> int:
    return min(max(top_k, 1), _MOST_RESULTS)


def _filled(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
