"""The editor's page: what it shows for each of its addresses, and its routes."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import BaseModel, Field, ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.linking import suggest_links
from haystack_fbc.jobs.passages import by_passage, parts_of
from haystack_fbc.jobs.requests import Query, QueryOptions, pasted
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.jobs.timeline import timeline_of
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.finds import SAME_STORY, offered_by, scoring_in
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.drafts.draft import cites
from haystack_fbc.record import Record
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.guard import OwnerToken, PublicFields
from haystack_fbc.service.schemas import SearchQuery
from haystack_fbc.service.workers import Kind, Workers
from haystack_fbc.stores.filters import Filters
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.formats import FORMAT_NAMES, Format, detect_format
from haystack_fbc.text.linkable import AcceptedLink, with_links
from haystack_fbc.text.terms import count_words
from haystack_fbc.views import page
from haystack_fbc.views.wording import narrowing_note

_RESULTS_A_PAGE, _MOST_RESULTS = 12, 96
_SENTENCES_A_PAGE, _SUGGESTIONS, _FOR_THE_WHOLE = 25, 3, 8
_EVENTS, _LINKS = 8, 8
_HEADLINE_WORDS = 4

_KNOWN_VALUES, _OFFERED_VALUES, _LONGEST_OFFERED = 10_000, 200, 60
_MOST_SPELLINGS = 16

_LONGEST_SEARCH_WORDS, _LONGEST_SEARCH = 24, 400
# It ends a sentence, and no abbreviation such as "U.S." The page's script applies it too.
_FULL_STOP = re.compile(r"\s.*[^A-Z.]\.[\x22”’)]*$|。$")
_KEPT_CHARACTERS, _CHARACTERS_A_DRAFT = 16_000_000, 2_000
_HEADERS = {
    "Content-Security-Policy": f"{page.POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_FORGOTTEN = "This draft is no longer kept, since the service was restarted or has had many since. Paste it again."


class PageQuery(BaseModel):
    """The parameters in the page's address."""

    words: str = ""
    id: str = ""
    draft: str = ""
    """The name under which a pasted draft is kept."""
    pin_to: str = ""
    """The article from whose page a search began. The results can be pinned to it."""
    after: str = ""
    before: str = ""
    field: str = ""
    value: str = ""
    order: Literal["best", "newest"] = "best"
    find: FindName | None = None
    page: int = Field(default=1, ge=1, le=1_000_000)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.after or self.before or self.field)

    def subject(self) -> dict[str, Any]:
        return self.model_dump(include={"words", "id", "draft", "pin_to", "order", "find"}, exclude_defaults=True)

    def link(self, **changes: object) -> str:
        return f"?{urlencode(self.model_copy(update=changes).model_dump(exclude_defaults=True))}"

    def as_search(self, conditions: Sequence[str]) -> SearchQuery:
        narrowed = {"after": self.after or None, "before": self.before or None, "where": conditions}
        return SearchQuery.model_validate(narrowed | {"q": self.words, "order": self.order, "page": self.page})


class PageForm(NamedTuple):
    """What the page's form holds."""

    text: str = ""
    title: str = ""
    date: str = ""
    format: Format | None = None
    """The draft's format, if she chose it."""

    def formats(self) -> dict[str, str]:
        """Return the choices of format, each with its label. The first names the one that the text's signs tell."""
        format_ = detect_format(self.text)
        detected = "HTML" if format_ == "html" else FORMAT_NAMES[format_]
        return {"": f"{detected} (detected)" if self.text else "Detect it"} | dict(FORMAT_NAMES.items())


class LinkedDraftRequest(BaseModel):
    text: str
    links: list[AcceptedLink] = Field(max_length=_LINKS)


class Desk:
    def __init__(self, answerer: Answerer, *, can_write: bool) -> None:
        self._answerer, self._searcher, self._can_write = answerer, answerer.searcher, can_write
        self._of_papers = answerer.searcher.holds_papers

    def page(self, asked: PageQuery, typed: PageForm, draft: FileDocument | None, *, has_old_token: bool) -> bytes:
        self._of_papers = self._searcher.holds_papers
        narrowing = narrowing_by(asked.field, asked.value, self._searcher, self._answerer.public)
        search = asked.as_search(narrowing.conditions)

        def make() -> str:
            parts = self._parts(asked, search, draft)
            return self._render(asked, typed, narrowing=narrowing, has_old_token=has_old_token, **parts)

        with self._answerer.allowing([], search.filters()):
            return self._answerer.cached((asked, has_old_token), search.filters(), make)

    def problem(self, asked: PageQuery, typed: PageForm, problem: str) -> str:
        return self._render(asked, typed, problem=problem)

    def _parts(self, asked: PageQuery, search: SearchQuery, draft: FileDocument | None) -> dict[str, Any]:
        filters = search.filters()
        if draft and self._of_papers:
            return self._suggestions(asked, draft, filters)
        if draft:
            return self._related(asked, draft, filters) | self._links(draft, filters)
        if asked.id:
            parts = self._related(asked, asked.id, filters)
            return (
                parts
                if self._of_papers
                else parts | self._beside_an_article(asked.id) | self._pinning(parts["subject"])
            )
        if not asked.words.strip():
            return {}
        articles = self._searcher.index.fetch([asked.pin_to]) if asked.pin_to else []
        return self._search(search) | self._pinning(articles[0] if articles else None)

    def _pinning(self, article: Record | None) -> dict[str, Any]:
        return {"pin_to": article} if article and self._can_write and not self._of_papers else {}

    def _render(self, asked: PageQuery, typed: PageForm, **parts: Any) -> str:
        known = {"asked": asked, "typed": typed, "of_papers": self._of_papers, "can_write": self._can_write}
        search_rule = {"characters": _LONGEST_SEARCH, "words": _LONGEST_SEARCH_WORDS, "fullStop": _FULL_STOP.pattern}
        return page.render_desk(self._answerer.public, search_rule=search_rule, **known, **parts)

    def _search(self, search: SearchQuery) -> dict[str, Any]:
        hits, filters = self._answerer.hits(search), search.filters()
        if hits.total:
            return {"hits": hits}
        if filters and (elsewhere := self._answerer.hits(SearchQuery.model_validate({"q": search.q})).total):
            return {"hits": hits, "elsewhere": elsewhere}
        if count_words(search.q) < _HEADLINE_WORDS:
            return {"hits": hits}
        # A headline that is not yet published has no exact match.
        return {
            "hits": hits,
            "answer": self._searcher.related(pasted(search.q, "The text"), QueryOptions(filters=filters)),
        }

    def _related(self, asked: PageQuery, query: Query, filters: Filters) -> dict[str, Any]:
        count = min(_RESULTS_A_PAGE * asked.page, _MOST_RESULTS)
        usual = self._searcher.find_for(QueryOptions()) or ("same-story" if self._has_stories else None)
        answer = self._searcher.related(query, QueryOptions(top_k=count, filters=filters, find=asked.find or usual))
        has_more, finds = len(answer.related) == count < _MOST_RESULTS, offered_by(self._searcher.config)
        return {"answer": answer, "subject": answer.query, "has_more": has_more, "finds": finds}

    def _beside_an_article(self, id_: str) -> dict[str, Any]:
        parts: dict[str, Any] = {"box": self._searcher.related(id_, QueryOptions().for_readers()).related}
        if self._has_stories and "date" in self._answerer.public:
            timeline = timeline_of(self._searcher, id_, _EVENTS)
            parts["timeline"] = timeline if len(timeline.all_events) > 1 else None
        return parts

    def _links(self, draft: FileDocument, filters: Filters) -> dict[str, Any]:
        sentences = suggest_links(self._searcher, draft, QueryOptions(top_k=_LINKS, filters=filters))[1]
        return {"linked": [sentence for sentence in sentences if sentence.links]}

    def _suggestions(self, asked: PageQuery, draft: FileDocument, filters: Filters) -> dict[str, Any]:
        parts: dict[str, Any] = {"passages": [], "has_more": False}
        if asked.page == 1:
            parts["answer"] = self._searcher.related(draft, QueryOptions(top_k=_FOR_THE_WHOLE, filters=filters))
        if any(part.words for part in parts_of(draft.passages, "sentence")):
            shown = slice(_SENTENCES_A_PAGE * (asked.page - 1), _SENTENCES_A_PAGE * asked.page)
            answer = by_passage(
                self._searcher, draft, QueryOptions(top_k=_SUGGESTIONS, filters=filters), "sentence", shown
            )
            parts |= {"passages": list(answer.passages), "has_more": answer.parts > shown.stop}
        if asked.page > 1 and not parts["passages"]:
            raise InputError("The draft has no more sentences.")
        return parts | {"subject": self._searcher.document(draft)}

    @property
    def _has_stories(self) -> bool:
        return bool(scoring_in(self._searcher.config, SAME_STORY))


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    conditions: list[str] = field(default_factory=list)
    """As ``--where`` takes them. They are alternatives."""
    offered: list[str] = field(default_factory=list)
    note: str | None = None
    """Why nothing can pass."""


def narrowing_by(name: str, value: str, searcher: Searcher, public: PublicFields) -> Narrowing:
    """Return the conditions for a field and a value, typed in any letter case. With no value, only offer some."""
    if not (name := name.strip()):
        return Narrowing()
    spellings = dict.fromkeys([name, name.lower(), name.title(), name.upper()])
    public.require([next((spelling for spelling in spellings if spelling in public), name)], "The field")
    by_spelling = (
        (spelling, searcher.index.commonest_values(spelling, _KNOWN_VALUES))
        for spelling in spellings
        if spelling in public
    )
    name, stored = next(((spelling, values) for spelling, values in by_spelling if values), (name, []))
    values = list(dict.fromkeys(map(str, stored)))
    offered = [value for value in values if 0 < len(value) <= _LONGEST_OFFERED][:_OFFERED_VALUES]
    if not (value := value.strip()):
        return Narrowing(offered=offered, note=None if values else narrowing_note(name, value, values))
    meant = [spelling for spelling in values if spelling.casefold() == value.casefold()][:_MOST_SPELLINGS]
    return Narrowing(
        conditions=[f"{name}={spelling}" for spelling in meant or [value]],
        offered=offered,
        note=None if meant or len(stored) == _KNOWN_VALUES else narrowing_note(name, value, values),
    )


def desk_routes(answerer: Answerer, workers: Workers, token: OwnerToken | None, *, can_write: bool) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    public_desk = Desk(answerer, can_write=can_write)
    owners_desk = Desk(answerer.showing(PublicFields()), can_write=can_write)
    drafts: LRUCache[str, PageForm] = LRUCache(_KEPT_CHARACTERS)

    @router.post("/")
    async def submit(request: Request) -> Response:
        """Redirect to a search or a draft. A draft is kept under a random name, so that Back leads to its page."""
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        chosen = next((name for name in FORMAT_NAMES if name == form.get("format")), None)
        draft_form = PageForm(
            form.get("text", "").replace("\r\n", "\n"), form.get("title", "").strip(), form.get("date", ""), chosen
        )
        if _is_a_search(draft_form):
            return RedirectResponse(PageQuery(words=draft_form.text.strip(), pin_to=form.get("pin_to", "")).link(), 303)
        drafts.put(name := secrets.token_urlsafe(16), draft_form, sum(map(len, form.values())) + _CHARACTERS_A_DRAFT)
        return RedirectResponse(f"?draft={name}", 303)

    @router.post("/linked-draft")
    async def linked_draft(draft: LinkedDraftRequest, request: Request) -> Response:
        """Return the text that is in the page's box now, with the links that were accepted. Nothing is kept."""
        linked = await workers.run(request, "search", lambda: with_links(draft.text, draft.links))
        return Response(json.dumps(linked._asdict()), headers=_HEADERS, media_type="application/json")

    @router.get("/")
    async def show(request: Request) -> Response:
        is_owner = bool(token and token.is_in(request))
        if token and is_owner and "token" in request.query_params:
            # The token leaves the address, which an editor may pass on.
            onward = RedirectResponse(f"?{request.url.remove_query_params('token').query}", 303, _HEADERS)
            token.keep_in_browser(request, onward)
            return onward
        desk = owners_desk if is_owner else public_desk
        has_old_token = bool(token and not is_owner and token.offered_in(request))
        try:
            asked = PageQuery.model_validate(dict(request.query_params))
        except ValidationError:
            return HTMLResponse(
                desk.problem(PageQuery(), PageForm(), "This address is not one that the page made."), 422, _HEADERS
            )
        draft_form = drafts.get(asked.draft)
        typed = draft_form or PageForm(asked.words)
        if asked.draft and not draft_form:
            return HTMLResponse(desk.problem(asked, typed, _FORGOTTEN), 404, _HEADERS)

        def made() -> bytes:
            format_ = typed.format or answerer.searcher.paste_format
            draft = pasted(typed.text, "The draft", format_, title=typed.title, date=typed.date) if draft_form else None
            return desk.page(asked, typed, draft, has_old_token=has_old_token)

        kind: Kind = "many queries" if asked.id or asked.draft else "search"
        try:
            return HTMLResponse(await workers.run(request, kind, made, size=len(typed.text)), headers=_HEADERS)
        except HTTPException as error:
            return HTMLResponse(
                desk.problem(asked, typed, error.detail), error.status_code, {**_HEADERS, **(error.headers or {})}
            )

    return router


def _is_a_search(typed: PageForm) -> bool:
    """Whether the box holds a few words. A headline or a date may be left over, so it decides only a sentence."""
    text = typed.text.strip()
    if len(text) > _LONGEST_SEARCH or count_words(text) > _LONGEST_SEARCH_WORDS or "\n" in text:
        return False
    return not cites(text) and not ((typed.title or typed.date) and _FULL_STOP.search(text))
