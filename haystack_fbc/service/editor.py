"""The route of the editor's page."""

import secrets
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import ValidationError

from haystack_fbc.jobs.requests import pasted, pasted_source
from haystack_fbc.readers.drafts.citation_marks import mark_citations, without_markers
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.desk import Asked, Desk, Typed
from haystack_fbc.service.keys import OwnerToken
from haystack_fbc.service.public_fields import PublicFields
from haystack_fbc.service.workers import Kind, Workers
from haystack_fbc.support.recent import Recent
from haystack_fbc.text.terms import count_words
from haystack_fbc.views import page

_LONGEST_SEARCH_WORDS, _LONGEST_SEARCH = 24, 400
_KEPT_CHARACTERS, _CHARACTERS_A_DRAFT = 16_000_000, 2_000
_HEADERS = {
    "Content-Security-Policy": f"{page.POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
_FORGOTTEN = "This draft is no longer kept, since the service was restarted or has had many since. Paste it again."


def editor_routes(answerer: Answerer, workers: Workers, token: OwnerToken | None, *, can_write: bool) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    public_desk = Desk(answerer, can_write=can_write)
    owners_desk = Desk(answerer.showing(PublicFields()), can_write=can_write)
    drafts: Recent[str, Typed] = Recent(_KEPT_CHARACTERS)

    @router.post("/")
    async def submit(request: Request) -> Response:
        """A draft is kept in memory under a random name. So its page has an address, and Back leads to it."""
        form = dict(parse_qsl((await request.body()).decode(errors="replace")))
        given = Typed(form.get("text", "").replace("\r\n", "\n"), form.get("title", "").strip(), form.get("date", ""))
        if _is_a_search(given):
            return RedirectResponse(f"?{urlencode({'words': given.text.strip()})}", 303)
        drafts.put(name := secrets.token_urlsafe(16), given, sum(map(len, form.values())) + _CHARACTERS_A_DRAFT)
        return RedirectResponse(f"?draft={name}", 303)

    @router.get("/")
    async def show(request: Request) -> Response:
        is_owner = bool(token and token.is_in(request))
        if token and is_owner and "token" in request.query_params:
            # The token leaves the address, which an editor may pass on.
            onward = RedirectResponse(f"?{request.url.remove_query_params('token').query}", 303, _HEADERS)
            token.keep_in_browser(request, onward)
            return onward
        desk = owners_desk if is_owner else public_desk
        has_old_token = bool(token and not is_owner and token.given_in(request))
        try:
            asked = Asked.model_validate(dict(request.query_params))
        except ValidationError:
            return HTMLResponse(
                desk.problem(Asked(), Typed(), "This address is not one that the page made."), 422, _HEADERS
            )
        given = drafts.get(asked.draft)
        typed = given or Typed(asked.words)
        if asked.draft and not given:
            return HTMLResponse(desk.problem(asked, typed, _FORGOTTEN), 404, _HEADERS)

        def made() -> bytes:
            read = pasted_source if answerer.searcher.holds_papers else pasted
            draft = read(typed.text, "The draft", title=given.title, date=given.date) if given else None
            return desk.page(asked, typed, draft, has_old_token=has_old_token)

        kind: Kind = "many queries" if asked.id or asked.draft else "search"
        try:
            return HTMLResponse(await workers.run(request, kind, made, size=len(typed.text)), headers=_HEADERS)
        except HTTPException as error:
            return HTMLResponse(
                desk.problem(asked, typed, error.detail), error.status_code, {**_HEADERS, **(error.headers or {})}
            )

    return router


def _is_a_search(given: Typed) -> bool:
    text = given.text.strip()
    is_short = len(text) <= _LONGEST_SEARCH and count_words(text) <= _LONGEST_SEARCH_WORDS and "\n" not in text
    cites = is_short and any(mark.is_sure for mark in without_markers(mark_citations(text))[1])
    return is_short and not (given.title or given.date or cites)
