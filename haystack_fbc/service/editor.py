"""The editor's page."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse

from haystack_fbc.querying.requests import Wanted, pasted
from haystack_fbc.querying.searcher import Searcher
from haystack_fbc.service.public_fields import PublicFields
from haystack_fbc.service.workers import Workers
from haystack_fbc.views import page

_TITLES_SHOWN = 30
_HEADERS = {
    "Content-Security-Policy": f"{page.POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def editor_routes(searcher: Searcher, workers: Workers, public: PublicFields) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def answer(given: Mapping[str, str]) -> str:
        if "text" in given:
            draft = pasted(given["text"], "The draft", title=given.get("title"), date=given.get("date"))
            return _page(given, answers=[searcher.related(draft, Wanted())], public=public)
        if "id" in given:
            return _page(given, answers=[searcher.related(given["id"], Wanted())], public=public)
        titled = searcher.titled(given["words"], _TITLES_SHOWN) if "words" in given else None
        return _page(given, titled=titled, public=public)

    @router.api_route("/", methods=["GET", "POST"])
    async def editor(request: Request) -> HTMLResponse:
        form = parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True)
        given = dict(form or request.query_params)
        try:
            return HTMLResponse(await workers.run(request, lambda: answer(given)), headers=_HEADERS)
        except HTTPException as error:
            return HTMLResponse(_page(given, problem=error.detail), error.status_code, _HEADERS)

    return router


def _page(given: Mapping[str, str], **parts: Any) -> str:
    form = {name: given.get(name, "").replace("\r\n", "\n") for name in ("words", "title", "date", "text")}
    return "".join(page.render(**{"form": form, "titled": None} | parts))
