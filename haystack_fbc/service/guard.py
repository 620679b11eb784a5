"""Checking each request's host name, API key and size before any route sees it."""

from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from haystack_fbc.service.keys import WRITING_PATHS, Keys
from haystack_fbc.views import page

BODY_BYTES = 4_000_000


class Guard:
    def __init__(self, app: ASGIApp, *, keys: Keys, hosts: Collection[str] | None) -> None:
        """:param hosts: On loopback, the host names to accept.

        Accepting any name would let a foreign page read answers.
        """
        self._app, self._keys, self._hosts = app, keys, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            await refusal(scope, receive, send)
            return
        body, has_more = bytearray(), True
        while has_more:
            if (message := await receive())["type"] != "http.request":
                return
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
            if len(body) > BODY_BYTES:
                await _too_large()(scope, receive, send)
                return
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        if self._hosts is not None and _host_name(headers) not in self._hosts:
            return JSONResponse({"detail": "Unknown host name. Behind a proxy, name it with --allow-host."}, 400)
        if not self._keys.allow(path, headers):
            return _unauthorised(path)
        return _too_large() if int(headers.get("content-length", 0)) > BODY_BYTES else None


def _unauthorised(path: str) -> Response:
    if path == "/":
        # A browser prompts for a password only if the scheme is Basic, and shows this if the prompt is cancelled.
        return HTMLResponse(page.render_locked(), 401, {"WWW-Authenticate": 'Basic realm="haystack-fbc"'})
    detail = f"Send the {'write' if path in WRITING_PATHS else 'API'} key, as Authorization: Bearer KEY."
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _too_large() -> JSONResponse:
    return JSONResponse({"detail": f"The body is over the limit of {BODY_BYTES:,} bytes."}, 413)


def _host_name(headers: Headers) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{headers.get('host', '')}").hostname
    return None
