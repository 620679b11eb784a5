"""Keeping answers until the index changes, and letting clients keep them too."""

import hashlib
from collections.abc import Callable, Hashable

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.stores.filters import Filters
from haystack_fbc.support.recent import Recent

_KEPT_BYTES = 32_000_000
_BYTES_AN_ENTRY = 1_000


class AnswerCache:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._bodies: Recent[Hashable, bytes] = Recent(_KEPT_BYTES)

    def body(self, question: str, filters: Filters, make: Callable[[], str]) -> bytes:
        """:param filters: The question's own. They may name ``now``, as a standing filter may."""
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


class HeadAsGet:
    """HTTP has ``HEAD`` wherever it has ``GET``, and FastAPI does not. The server leaves the body out."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app({**scope, "method": "GET"} if scope.get("method") == "HEAD" else scope, receive, send)


def _digest(question: str) -> bytes:
    return hashlib.sha256(question.encode(errors="replace")).digest()


def conditional(request: Request, body: bytes, media_type: str, *, is_private: bool) -> Response:
    """The tag is the body's own, so it outlasts a write that leaves this answer alone."""
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    # A client must ask each time, so that a retracted article goes at once.
    headers = {"ETag": tag, "Cache-Control": f"{'private' if is_private else 'public'}, no-cache", "Vary": "Accept"}
    held = [each.strip().removeprefix("W/") for each in request.headers.get("if-none-match", "").split(",")]
    if tag in held or "*" in held:
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers | {"X-Content-Type-Options": "nosniff"}, media_type=media_type)
