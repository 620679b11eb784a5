"""Checking each request's host name, API key and size before any route sees it."""

import base64
import hmac
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BODY_BYTES = 4_000_000


class Guard:
    def __init__(self, app: ASGIApp, *, key: str | None, hosts: Collection[str] | None) -> None:
        """:param hosts: On loopback, the host names to accept.

        Accepting any name would let a foreign page read answers.
        """
        self._app, self._key, self._hosts = app, key, hosts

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

    def _refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        if self._hosts is not None and _host_name(headers) not in self._hosts:
            return JSONResponse({"detail": "Unknown host name. Behind a proxy, name it with --allow-host."}, 400)
        if self._key and path != "/health" and not hmac.compare_digest(_given_key(headers), self._key.encode()):
            # A browser prompts for a password only if the scheme is Basic.
            challenge = {"WWW-Authenticate": 'Basic realm="haystack-fbc"' if path == "/" else "Bearer"}
            return JSONResponse({"detail": "Send the API key, as Authorization: Bearer KEY."}, 401, challenge)
        return _too_large() if int(headers.get("content-length", 0)) > BODY_BYTES else None


def _too_large() -> JSONResponse:
    return JSONResponse({"detail": f"The body is over the limit of {BODY_BYTES:,} bytes."}, 413)


def _host_name(headers: Headers) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{headers.get('host', '')}").hostname
    return None


def _given_key(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return (value.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")).encode("latin-1")
