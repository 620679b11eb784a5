"""What the editor's page shows for each of its addresses."""

from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.passages import by_passage
from haystack_fbc.jobs.requests import Query, Wanted, pasted
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.ranking.finds import SAME_STORY, scoring_in
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.schemas import SearchQuery
from haystack_fbc.stores.filters import Filters
from haystack_fbc.text.terms import count_words
from haystack_fbc.views import page
from haystack_fbc.views.wording import LIKELY

_RESULTS_A_PAGE, _MOST_RESULTS = 12, 96
_SENTENCES_A_PAGE, _SUGGESTIONS = 25, 3
_EVENTS = 8
_HEADLINE_WORDS = 4


class Asked(BaseModel):
    """The parameters in the page's address."""

    words: str = ""
    id: str = ""
    draft: str = ""
    """The token of a pasted draft."""
    after: str = ""
    before: str = ""
    field: str = ""
    value: str = ""
    order: Literal["best", "newest"] = "best"
    find: Literal["to-cite", "similar"] = "to-cite"
    page: int = Field(default=1, ge=1, le=1_000_000)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.after or self.before or self.field)

    def subject(self) -> dict[str, Any]:
        return self.model_dump(include={"words", "id", "draft", "order", "find"}, exclude_defaults=True)

    def link(self, **changes: object) -> str:
        return f"?{urlencode(self.model_copy(update=changes).model_dump(exclude_defaults=True))}"

    def as_search(self) -> SearchQuery:
        where = [f"{self.field}={self.value}"] if self.field.strip() else []
        narrowed = {"after": self.after or None, "before": self.before or None, "where": where}
        return SearchQuery.model_validate(narrowed | {"q": self.words, "order": self.order, "page": self.page})


class Desk:
    def __init__(self, answerer: Answerer) -> None:
        self._answerer, self._searcher = answerer, answerer.searcher
        self._of_papers = answerer.searcher.holds_papers

    def page(self, asked: Asked, text: str, draft: FileDocument | None) -> bytes:
        """:param text: What the box holds."""
        self._of_papers, filters = self._searcher.holds_papers, asked.as_search().filters()
        with self._answerer.allowing([], filters):
            return self._answerer.cache.body(repr(asked), filters, lambda: self._page(asked, text, draft, filters))

    def problem(self, asked: Asked, text: str, problem: str) -> str:
        return self._render(asked, text, problem=problem)

    def _page(self, asked: Asked, text: str, draft: FileDocument | None, filters: Filters) -> str:
        if draft and self._of_papers:
            return self._render(asked, text, **self._suggestions(asked, draft, filters))
        if query := draft or asked.id:
            return self._render(asked, text, **self._story(asked, query, filters))
        return self._render(asked, text, **(self._search(asked, filters) if asked.words.strip() else {}))

    def _render(self, asked: Asked, text: str, **parts: Any) -> str:
        return page.render_desk(self._answerer.public, asked=asked, text=text, of_papers=self._of_papers, **parts)

    def _search(self, asked: Asked, filters: Filters) -> dict[str, Any]:
        found = self._answerer.found(asked.as_search())
        if found.total or count_words(asked.words) < _HEADLINE_WORDS:
            return {"found": found}
        # A headline that is not yet published has no exact match.
        return {
            "found": found,
            "answer": self._searcher.related(pasted(asked.words, "The text"), Wanted(filters=filters)),
        }

    def _story(self, asked: Asked, query: Query, filters: Filters) -> dict[str, Any]:
        has_stories = bool(scoring_in(self._searcher.config, SAME_STORY))
        count = min(_RESULTS_A_PAGE * asked.page, _MOST_RESULTS)
        usual = self._searcher.find_for(Wanted()) or ("same-story" if has_stories else None)
        find = asked.find if self._of_papers else usual
        answer = self._searcher.related(query, Wanted(top_k=count, filters=filters, find=find))
        parts = {"answer": answer, "subject": answer.query, "has_more": len(answer.related) == count < _MOST_RESULTS}
        is_a_story = has_stories and any((each.score or 0) >= LIKELY for each in answer.related)
        if is_a_story and isinstance(query, str) and "date" in self._answerer.public:
            timeline = timeline_of(self._searcher, query, _EVENTS)
            parts["timeline"] = timeline if len(timeline.events) > 1 else None
        return parts

    def _suggestions(self, asked: Asked, draft: FileDocument, filters: Filters) -> dict[str, Any]:
        shown = slice(_SENTENCES_A_PAGE * (asked.page - 1), _SENTENCES_A_PAGE * asked.page)
        answer = by_passage(self._searcher, draft, Wanted(top_k=_SUGGESTIONS, filters=filters), "sentence", shown)
        if not (passages := list(answer.passages)):
            raise InputError("The draft has no more sentences.")
        return {"passages": passages, "subject": answer.query, "has_more": answer.parts > shown.stop}
