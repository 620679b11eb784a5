"""The service's routes. A request passes the ``Guard``, waits for one of the ``Workers``, and goes to an ``Answerer``.

We do not use Hayhooks' own app, which deploys pipelines, logs bodies and allows every origin.
"""

import asyncio
import hashlib
import json
import math
from collections.abc import Collection
from functools import partial
from importlib.metadata import version
from typing import IO, Annotated, Any

from fastapi import Body, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from haystack_fbc.errors import FBCError
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.desk import desk_routes
from haystack_fbc.service.guard import BODY_BYTES, Guard, Keys, OwnerToken, PublicFields
from haystack_fbc.service.metrics import Metrics, MetricsMiddleware
from haystack_fbc.service.schemas import (
    Health,
    LinkRequest,
    Match,
    MatchRequest,
    Outcomes,
    Problem,
    Related,
    RelatedQuery,
    RelatedRequest,
    SearchQuery,
    SearchResults,
    Sentences,
    TimelineEvents,
    TimelineQuery,
)
from haystack_fbc.service.workers import Workers
from haystack_fbc.service.writer import Writer
from haystack_fbc.views.records import search_record

# Each sentence may be a query of its own, so a text counts as so many times as large.
_BY_SENTENCE = 10
_PROBLEMS = {
    404: "No document has the id.",
    413: f"The body is over {BODY_BYTES:,} bytes.",
    422: "The request is malformed, or names a field that is not public.",
    503: "Too many requests are waiting, or the index cannot be reached.",
}


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """Write JSON as ASCII. A request or a stored field may hold half an emoji, which UTF-8 cannot encode."""
        return json.dumps(content).encode()


def create_app(
    answerer: Answerer,
    *,
    key: str | None = None,
    token: OwnerToken | None = None,
    origins: Collection[str] = (),
    hosts: Collection[str] | None = None,
    writing: tuple[str, Writer] | None = None,
    access_log: IO[str] | None = None,
) -> FastAPI:
    """Return the service.

    :param key: The API key. Without one, anyone may read.
    :param token: A request that holds it may read every stored field.
    :param hosts: The host names to accept, or ``None`` for any.
    :param writing: The write key, and what writes. Without them, no route writes.
    """
    # FastAPI's pages of docs load their scripts from another host.
    app = FastAPI(title="haystack-fbc", version=version("haystack-fbc"), docs_url=None, redoc_url=None)
    workers = Workers()
    metrics = Metrics(lambda: workers.waiting, access_log)
    documented: dict[str, Any] = {
        "responses": {status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()},
        # This only describes the key. The guard checks it.
        "dependencies": [Depends(HTTPBearer(auto_error=False))] if key else [],
    }

    for_owner = answerer.with_public(PublicFields())

    def answerer_for(request: Request) -> Answerer:
        return for_owner if token and token.is_in(request) else answerer

    def cacheable(request: Request, body: bytes, media_type: str = "application/json") -> Response:
        return _with_etag(request, body, media_type, is_private=bool(key) or answerer_for(request) is for_owner)

    @app.post("/related", response_model=Related | Sentences, **documented)
    async def related(params: RelatedRequest, request: Request) -> _Json:
        """The stored documents that belong with a document, best first."""
        work = partial(answerer_for(request).related, params)
        if params.by == "document":
            return _Json(await workers.run(request, "query", work))
        return _Json(await workers.run(request, "many queries", work, size=_BY_SENTENCE * len(params.text or "")))

    @app.get("/related", response_model=Related, **documented)
    async def kept_related(params: Annotated[RelatedQuery, Query()], request: Request) -> Response:
        """The same for a stored document, with an ETag. It runs no model again until the index changes."""
        if params.format is None:
            params.format = "html" if request.headers.get("accept", "").strip() == "text/html" else "json"
        if (body := await asyncio.to_thread(answerer_for(request).related_from_cache, params)) is None:
            body = await workers.run(request, "query", lambda: answerer_for(request).related_by_id(params))
        return cacheable(request, body, "text/html" if params.format == "html" else "application/json")

    @app.get("/search", response_model=SearchResults, **documented)
    async def search(params: Annotated[SearchQuery, Query()], request: Request) -> Response:
        """The documents whose title or text has some words."""

        def work() -> bytes:
            return json.dumps(search_record(answerer_for(request).search(params), params.fields)).encode()

        return cacheable(request, await workers.run(request, "search", work))

    @app.get("/timeline", response_model=TimelineEvents, **documented)
    async def timeline(params: Annotated[TimelineQuery, Query()], request: Request) -> Response:
        """An article's running story, as its key events in order."""
        body = await workers.run(request, "many queries", lambda: answerer_for(request).timeline(params))
        return cacheable(request, body)

    if writing:
        writer = writing[1]
        guarded: dict[str, Any] = documented | {"dependencies": [Depends(HTTPBearer(auto_error=False))]}

        @app.post("/documents", response_model=Outcomes, **guarded)
        async def documents(rows: Annotated[list[Any] | dict[str, Any], Body()], request: Request) -> _Json:
            """Add, correct or delete documents, by the feed's rules. It needs the write key."""
            listed = rows if isinstance(rows, list) else [rows]
            return _Json({"results": await workers.run(request, "write", lambda: writer.documents(listed))})

        @app.post("/links", response_model=Outcomes, **guarded)
        async def links(rows: list[LinkRequest], request: Request) -> _Json:
            """Pin links to articles, block them, or clear either. It needs the write key."""
            return _Json({"results": await workers.run(request, "write", lambda: writer.links(rows))})

        @app.get("/links", **guarded)
        async def blocked(id: str, request: Request) -> _Json:
            """The links that are blocked from an article. Readers must not learn them, so it needs the write key."""
            links = await workers.run(request, "search", lambda: answerer_for(request).blocked(id))
            return _Json({"blocked": links}, headers={"Cache-Control": "no-store"})

    @app.get("/metrics", response_class=PlainTextResponse, dependencies=documented["dependencies"])
    async def measured() -> Response:
        """Requests, latencies, the queue and the size of the index, for Prometheus."""
        try:
            documents: float = await asyncio.to_thread(answerer.searcher.index.count)
        except FBCError:
            documents = math.nan
        return Response(metrics.text(documents), media_type=CONTENT_TYPE_LATEST)

    @app.post("/match", response_model=Match, **documented)
    async def match(params: MatchRequest, request: Request) -> _Json:
        """How well two documents belong together."""
        return _Json(await workers.run(request, "query", lambda: answerer.match(params)))

    @app.get("/health", response_model=Health, responses={503: {"model": Health}})
    async def health() -> _Json:
        """Whether the index can be searched. It needs no key."""
        try:
            await asyncio.to_thread(answerer.check_health)
        except FBCError:
            return _Json({"status": "unavailable"}, 503)
        return _Json({"status": "ok"})

    app.exception_handler(RequestValidationError)(_malformed)
    app.exception_handler(HTTPException)(_refused)
    app.include_router(desk_routes(answerer, workers, token, can_write=bool(writing)))
    # A request passes through these from the last to the first.
    app.add_middleware(Guard, keys=Keys(key, writing[0] if writing else None), hosts=hosts)
    app.add_middleware(MetricsMiddleware, metrics=metrics)
    app.add_middleware(_HeadAsGet)
    if origins:
        allowed = [origin.rstrip("/") for origin in origins]
        app.add_middleware(
            CORSMiddleware,
            allow_origins=allowed,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["ETag"],
        )
    return app


async def _malformed(request: Request, error: RequestValidationError) -> _Json:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors())
    hint = "" if "json" in request.headers.get("content-type", "") else " Send Content-Type: application/json."
    return _Json({"detail": " ".join(faults) + hint}, 422)


async def _refused(request: Request, error: HTTPException) -> _Json:
    # FastAPI gives 400 for a body that is not UTF-8, or is nested too deeply to parse.
    return _Json({"detail": error.detail}, 422 if error.status_code == 400 else error.status_code, error.headers)


class _HeadAsGet:
    """Answers ``HEAD`` wherever there is a ``GET``, which FastAPI does not. The server leaves the body out."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app({**scope, "method": "GET"} if scope.get("method") == "HEAD" else scope, receive, send)


def _with_etag(request: Request, body: bytes, media_type: str, *, is_private: bool) -> Response:
    """Return the body with an ETag, or 304. The tag is the body's hash, so it outlasts an unrelated write."""
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    # A client must ask each time, so that a retracted article goes at once.
    headers = {"ETag": tag, "Cache-Control": f"{'private' if is_private else 'public'}, no-cache", "Vary": "Accept"}
    held = [sent.strip().removeprefix("W/") for sent in request.headers.get("if-none-match", "").split(",")]
    if tag in held or "*" in held:
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers | {"X-Content-Type-Options": "nosniff"}, media_type=media_type)
