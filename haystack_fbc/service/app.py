"""The service's routes.

We do not use Hayhooks' own app, which deploys pipelines, logs bodies and allows every origin.
"""

import asyncio
import json
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from haystack_fbc.errors import FBCError
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.editor import editor_routes
from haystack_fbc.service.guard import BODY_BYTES, Guard
from haystack_fbc.service.schemas import Health, Match, MatchRequest, Problem, Related, RelatedRequest
from haystack_fbc.service.workers import Workers

_PROBLEMS = {
    404: "No document has the id.",
    413: f"The body is over {BODY_BYTES:,} bytes.",
    422: "The request is malformed, or names a field that is not public.",
    503: "Too many requests are waiting, or the index's server is down.",
}


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """Write JSON as ASCII. A request or a stored field may hold half an emoji, which UTF-8 cannot encode."""
        return json.dumps(content).encode()


def create_app(
    answerer: Answerer,
    *,
    key: str | None = None,
    origins: Collection[str] = (),
    hosts: Collection[str] | None = None,
) -> FastAPI:
    # FastAPI's pages of docs load their scripts from another host.
    app = FastAPI(title="haystack-fbc", version=version("haystack-fbc"), docs_url=None, redoc_url=None)
    workers = Workers()
    described: dict[str, Any] = {
        "responses": {status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()},
        # This only describes the key. The guard checks it.
        "dependencies": [Depends(HTTPBearer(auto_error=False))] if key else [],
    }

    @app.post("/related", response_model=Related, **described)
    async def related(asked: RelatedRequest, request: Request) -> _Json:
        """The stored documents that belong with a document, best first."""
        return _Json(await workers.run(request, lambda: answerer.related(asked)))

    @app.post("/match", response_model=Match, **described)
    async def match(asked: MatchRequest, request: Request) -> _Json:
        """How well two documents belong together."""
        return _Json(await workers.run(request, lambda: answerer.match(asked)))

    @app.get("/health", response_model=Health, responses={503: {"model": Health}})
    async def health() -> _Json:
        """Whether the index can be searched. It needs no key."""
        try:
            await asyncio.to_thread(answerer.searcher.check)
        except FBCError:
            return _Json({"status": "unavailable"}, 503)
        return _Json({"status": "ok"})

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> _Json:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        hint = "" if "json" in request.headers.get("content-type", "") else " Send Content-Type: application/json."
        return _Json({"detail": " ".join(faults) + hint}, 422)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> _Json:
        # FastAPI gives 400 for a body that is not UTF-8, or is nested too deeply to parse.
        return _Json({"detail": error.detail}, 422 if error.status_code == 400 else error.status_code, error.headers)

    app.include_router(editor_routes(answerer.searcher, workers, answerer.public))
    app.add_middleware(Guard, key=key, hosts=hosts)
    if origins:
        allowed = [origin.rstrip("/") for origin in origins]
        app.add_middleware(CORSMiddleware, allow_origins=allowed, allow_methods=["GET", "POST"], allow_headers=["*"])
    return app
