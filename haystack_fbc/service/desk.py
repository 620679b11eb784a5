"""The editor's page, or desk: what it shows for each of its addresses, and its routes."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import BaseModel, Field, ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.linking import suggest_links
from haystack_fbc.jobs.passages import parts_of, suggest_by_passage
from haystack_fbc.jobs.searcher import Query, QueryOptions, Searcher, pasted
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

_RESULTS_A_PAGE, _MOST_RESULTS = 12, 96
_SENTENCES_A_PAGE, _SUGGESTIONS, _FOR_THE_WHOLE = 25, 3, 8
_EVENTS, _LINKS = 8, 8
_HEADLINE_WORDS = 4

_KNOWN_VALUES, _OFFERED_VALUES, _LONGEST_OFFERED = 10_000, 200, 60
_MOST_SPELLINGS = 16

_LONGEST_SEARCH_WORDS, _LONGEST_SEARCH = 24, 400
# It ends a sentence, and no abbreviation such as "U.S." The page's script applies it too.
_FULL_STOP = re.compile(r"\s.*[^A-Z.]\.[\x22”’)]*$|。$")
_SEARCH_RULE = {"characters": _LONGEST_SEARCH, "words": _LONGEST_SEARCH_WORDS, "fullStop": _FULL_STOP.pattern}
_CACHED_CHARACTERS, _CHARACTERS_A_DRAFT = 16_000_000, 2_000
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
        """Return the parameters that stay when the filters change."""
        return self.model_dump(include={"words", "id", "draft", "pin_to", "order", "find"}, exclude_defaults=True)

    def link(self, **changes: object) -> str:
        """Return this address with some parameters changed."""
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
    """The draft's format, if the editor chose one."""

    def formats(self) -> dict[str, str]:
        """Return the choices of format, each with its label. The first names the detected one."""
        format_ = detect_format(self.text)
        detected = "HTML" if format_ == "html" else FORMAT_NAMES[format_]
        return {"": f"{detected} (detected)" if self.text else "Detect it"} | dict(FORMAT_NAMES.items())


class LinkedDraftRequest(BaseModel):
    text: str
    links: list[AcceptedLink] = Field(max_length=_LINKS)


Context = dict[str, Any]
"""Variables for ``desk.html``, which shows a section for each that it is given."""


class Desk:
    """Renders the page for the callers of one ``Answerer``."""

    def __init__(self, answerer: Answerer, *, can_write: bool) -> None:
        self._answerer, self._searcher, self._can_write = answerer, answerer.searcher, can_write
        # This is remembered, since a problem must be shown even if the index cannot be reached.
        self._of_papers = answerer.searcher.holds_papers

    def page(self, params: PageQuery, form: PageForm, *, has_old_token: bool) -> bytes:
        """Return the page for a draft, a stored document or a search, or else the welcome."""
        self._of_papers = self._searcher.holds_papers
        format_ = form.format or self._searcher.paste_format
        draft = pasted(form.text, "The draft", format_, title=form.title, date=form.date) if params.draft else None
        narrowing = _narrowing_by(params.field, params.value, self._searcher, self._answerer.public)
        search = params.as_search(narrowing.conditions)

        def make() -> str:
            context = self._context(params, search, draft)
            return self.render(params, form, narrowing=narrowing, has_old_token=has_old_token, **context)

        with self._answerer.allowing([], search.filters()):
            return self._answerer.cached((params, has_old_token), search.filters(), make)

    def render(self, params: PageQuery, form: PageForm, **context: Any) -> str:
        context |= {"of_papers": self._of_papers, "can_write": self._can_write, "search_rule": _SEARCH_RULE}
        return page.render("desk.html", self._answerer.view, is_desk=True, params=params, form=form, **context)

    def _context(self, params: PageQuery, search: SearchQuery, draft: FileDocument | None) -> Context:
        filters = search.filters()
        if draft and self._of_papers:
            return self._citations(params, draft, filters)
        if draft:
            sentences = suggest_links(self._searcher, draft, QueryOptions(top_k=_LINKS, filters=filters))
            return self._related(params, draft, filters) | {"linked": [own for own in sentences if own.links]}
        if params.id and self._of_papers:
            return self._related(params, params.id, filters)
        if params.id:
            context = self._related(params, params.id, filters)
            return context | self._box_and_timeline(params.id) | self._pinning(context["subject"])
        if not params.words.strip():
            return {}
        articles = self._searcher.index.fetch([params.pin_to]) if params.pin_to else []
        return self._search(search) | self._pinning(articles[0] if articles else None)

    def _pinning(self, article: Record | None) -> Context:
        return {"pin_to": article} if article and self._can_write and not self._of_papers else {}

    def _search(self, search: SearchQuery) -> Context:
        results, filters = self._answerer.search(search), search.filters()
        if results.total:
            return {"search": results}
        if filters and (elsewhere := self._answerer.search(SearchQuery.model_validate({"q": search.q})).total):
            return {"search": results, "elsewhere": elsewhere}
        if count_words(search.q) < _HEADLINE_WORDS:
            return {"search": results}
        # A headline that is not yet published has no exact match.
        answer = self._searcher.related(pasted(search.q, "The text"), QueryOptions(filters=filters))
        return {"search": results, "answer": answer}

    def _related(self, params: PageQuery, query: Query, filters: Filters) -> Context:
        count = min(_RESULTS_A_PAGE * params.page, _MOST_RESULTS)
        find = params.find or self._searcher.default_find or ("same-story" if self._has_stories else None)
        answer = self._searcher.related(query, QueryOptions(top_k=count, filters=filters, find=find))
        has_more, finds = len(answer.related) == count < _MOST_RESULTS, offered_by(self._searcher.config)
        return {"answer": answer, "subject": answer.query, "has_more": has_more, "finds": finds}

    def _box_and_timeline(self, id_: str) -> Context:
        context: Context = {"box": self._searcher.related(id_, QueryOptions().for_readers()).related}
        if self._has_stories and "date" in self._answerer.public:
            timeline = timeline_of(self._searcher, id_, _EVENTS)
            context["timeline"] = timeline if len(timeline.all_events) > 1 else None
        return context

    def _citations(self, params: PageQuery, draft: FileDocument, filters: Filters) -> Context:
        """Suggest papers for one page of a draft's sentences, and on the first page for the whole draft."""
        context: Context = {"passages": [], "has_more": False}
        if params.page == 1:
            context["answer"] = self._searcher.related(draft, QueryOptions(top_k=_FOR_THE_WHOLE, filters=filters))
        if any(part.words for part in parts_of(draft.passages, "sentence")):
            options = QueryOptions(top_k=_SUGGESTIONS, filters=filters)
            shown = slice(_SENTENCES_A_PAGE * (params.page - 1), _SENTENCES_A_PAGE * params.page)
            answer = suggest_by_passage(self._searcher, draft, options, "sentence", shown)
            context |= {"passages": list(answer.passages), "has_more": answer.total_parts > shown.stop}
        if params.page > 1 and not context["passages"]:
            raise InputError("The draft has no more sentences.")
        return context | {"subject": self._searcher.document(draft)}

    @property
    def _has_stories(self) -> bool:
        return bool(scoring_in(self._searcher.config, SAME_STORY))


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """The filter on one field that the editor typed."""

    conditions: list[str] = field(default_factory=list)
    """As ``--where`` takes them. They are alternatives."""
    offered: list[str] = field(default_factory=list)
    """The values to choose from."""
    note: str | None = None
    """Why nothing can pass."""


def _narrowing_by(name: str, value: str, searcher: Searcher, public: PublicFields) -> Narrowing:
    """Return the conditions for a field and a value, typed in any letter case. With no value, only offer some."""
    name, value = name.strip(), value.strip()
    if not name:
        return Narrowing()
    spellings = [own for own in dict.fromkeys([name, name.lower(), name.title(), name.upper()]) if own in public]
    public.require(spellings or [name], "The field")
    for spelling in spellings:
        if stored := searcher.index.commonest_values(spelling, _KNOWN_VALUES):
            name = spelling
            break
    else:
        return Narrowing(conditions=[f"{name}={value}"] if value else [], note=f"Nothing has a field called “{name}”.")
    values = list(dict.fromkeys(map(str, stored)))
    offered = [known for known in values if 0 < len(known) <= _LONGEST_OFFERED][:_OFFERED_VALUES]
    if not value:
        return Narrowing(offered=offered)
    meant = [known for known in values if known.casefold() == value.casefold()][:_MOST_SPELLINGS]
    is_unknown = not meant and len(stored) != _KNOWN_VALUES
    return Narrowing(
        conditions=[f"{name}={spelling}" for spelling in meant or [value]],
        offered=offered,
        note=f"Nothing has “{value}” as its {name}. Choose one of its values." if is_unknown else None,
    )


def desk_routes(answerer: Answerer, workers: Workers, token: OwnerToken | None, *, can_write: bool) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    public_desk = Desk(answerer, can_write=can_write)
    owners_desk = Desk(answerer.with_public(PublicFields()), can_write=can_write)
    drafts: LRUCache[str, PageForm] = LRUCache(_CACHED_CHARACTERS)

    @router.post("/")
    async def submit(request: Request) -> Response:
        """Redirect to a search or a draft. A draft is kept under a random name, so that Back leads to its page."""
        posted = dict(parse_qsl((await request.body()).decode(errors="replace")))
        form = PageForm(
            text=posted.get("text", "").replace("\r\n", "\n"),
            title=posted.get("title", "").strip(),
            date=posted.get("date", ""),
            format=next((name for name in FORMAT_NAMES if name == posted.get("format")), None),
        )
        if _is_a_search(form):
            return RedirectResponse(PageQuery(words=form.text.strip(), pin_to=posted.get("pin_to", "")).link(), 303)
        name = secrets.token_urlsafe(16)
        drafts.put(name, form, sum(map(len, posted.values())) + _CHARACTERS_A_DRAFT)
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
        params, form = PageQuery(), PageForm()
        try:
            params = _page_query(request)
            kept = drafts.get(params.draft)
            form = kept or PageForm(params.words)
            if params.draft and not kept:
                raise HTTPException(404, _FORGOTTEN)
            kind: Kind = "many queries" if params.id or params.draft else "search"
            work = partial(desk.page, params, form, has_old_token=has_old_token)
            return HTMLResponse(await workers.run(request, kind, work, size=len(form.text)), headers=_HEADERS)
        except HTTPException as error:
            headers = {**_HEADERS, **(error.headers or {})}
            return HTMLResponse(desk.render(params, form, problem=error.detail), error.status_code, headers)

    return router


def _page_query(request: Request) -> PageQuery:
    try:
        return PageQuery.model_validate(dict(request.query_params))
    except ValidationError:
        raise HTTPException(422, "This address is not one that the page made.") from None


def _is_a_search(form: PageForm) -> bool:
    """Whether the box holds a few words. A headline or a date may be left over, so it decides only a sentence."""
    text = form.text.strip()
    if len(text) > _LONGEST_SEARCH or count_words(text) > _LONGEST_SEARCH_WORDS or "\n" in text:
        return False
    return not cites(text) and not ((form.title or form.date) and _FULL_STOP.search(text))
