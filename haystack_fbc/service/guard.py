"""Who may call the service and read which fields: host names, API keys, the owner's token and public fields."""

import base64
import hmac
import os
import secrets
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from haystack_fbc.errors import InputError
from haystack_fbc.readers.row import bare_name
from haystack_fbc.text.authors import AUTHOR_FIELDS, EDITOR_FIELDS, VENUE_FIELDS
from haystack_fbc.text.fields import ADDRESS_FIELDS
from haystack_fbc.views import page
from haystack_fbc.views.documents import DocumentView

BODY_BYTES = 4_000_000

READ_VARIABLE, WRITE_VARIABLE = "HAYSTACK_FBC_API_KEY", "HAYSTACK_FBC_WRITE_KEY"
WRITING_PATHS = ("/documents", "/links")

_ALWAYS_PUBLIC = ("id", "title")


@dataclass(frozen=True)
class Keys:
    """The API keys."""

    read: str | None = None
    """Without one, anyone may read."""
    write: str | None = None
    """Without one, nobody may write."""

    @classmethod
    def from_environment(cls) -> Self:
        keys = cls(_key_from(READ_VARIABLE), _key_from(WRITE_VARIABLE))
        if keys.write and keys.write == keys.read:
            raise InputError(f"{WRITE_VARIABLE} must differ from {READ_VARIABLE}, or every reader could write.")
        return keys

    def allow(self, path: str, headers: Headers) -> bool:
        """Return whether the headers hold the key that this path needs."""
        scheme, _, value = headers.get("authorization", "").partition(" ")
        offered = (value.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")).encode("latin-1")
        # A browser sends a password with any site's request, so a password never writes.
        if self.write and (_is_key(offered, self.write) or path.rstrip("/") in WRITING_PATHS):
            return _is_key(offered, self.write)
        if scheme.lower() == "basic":
            with suppress(ValueError):
                offered = base64.b64decode(value).partition(b":")[2]
        return not self.read or path == "/health" or _is_key(offered, self.read)


class OwnerToken:
    """The secret in the address that ``serve`` prints. It shows that a caller is the one who started the service.

    Coming from loopback does not show that, since all that a proxy passes on comes from there too.
    """

    def __init__(self) -> None:
        self.value = secrets.token_urlsafe(24)

    def is_in(self, request: Request) -> bool:
        return _is_key(self.offered_in(request).encode(errors="replace"), self.value)

    def offered_in(self, request: Request) -> str:
        return request.query_params.get("token") or request.cookies.get(_cookie_name(request), "")

    def keep_in_browser(self, request: Request, response: Response) -> None:
        response.set_cookie(_cookie_name(request), self.value, httponly=True, samesite="lax")


def _cookie_name(request: Request) -> str:
    """Name the cookie by the port, since a browser shares cookies between the ports of a host."""
    return f"haystack-fbc-{request.url.port}"


def _is_key(offered: bytes, key: str) -> bool:
    return hmac.compare_digest(offered, key.encode())


def _key_from(name: str) -> str | None:
    if (key := os.environ.get(name)) is not None and not (key := key.strip()):
        raise InputError(f"{name} is empty. Give it a key, or unset it.")
    return key


@dataclass(frozen=True)
class PublicFields:
    """The stored fields that a caller may read or filter on, beside the id and the title."""

    names: Collection[str] | None = None
    """``None`` makes every field public."""
    in_any_spelling: bool = False

    @classmethod
    def default(cls, *, of_papers: bool) -> Self:
        """Return the fields that our own pages show: the date, the address, and a paper's authors and venue."""
        of_a_paper = ("doi", *AUTHOR_FIELDS, *EDITOR_FIELDS, *VENUE_FIELDS) if of_papers else ()
        return cls(tuple(dict.fromkeys(map(str.lower, ("date", *ADDRESS_FIELDS, *of_a_paper)))), in_any_spelling=True)

    def __contains__(self, field: object) -> bool:
        if self.names is None or field in _ALWAYS_PUBLIC:
            return True
        spelt = bare_name if self.in_any_spelling else str
        public = {spelt(name.removeprefix("meta.")) for name in ("title", *self.names)}
        return spelt(str(field).removeprefix("meta.")) in public

    def require(self, fields: Iterable[str], where: str) -> None:
        """Raise an error unless all the fields are public.

        The message does not reveal whether any document has them.
        """
        if (refused := next((field for field in fields if field not in self), None)) is not None:
            public = ", ".join(dict.fromkeys([*_ALWAYS_PUBLIC, *(self.names or ())]))
            raise InputError(
                f"{where}: {refused[:100]!r} is not a public field. The public ones are {public}. "
                "The service's --public-fields names them."
            )


class Guard:
    """Checks each request's host name, key and size before any route sees it."""

    def __init__(self, app: ASGIApp, *, keys: Keys, hosts: Collection[str] | None) -> None:
        """:param hosts: On loopback, the host names to accept. Any other could be a foreign page's own."""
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
        return HTMLResponse(
            page.render("locked.html", DocumentView(public=())), 401, {"WWW-Authenticate": 'Basic realm="haystack-fbc"'}
        )
    detail = f"Send the {'write' if path in WRITING_PATHS else 'API'} key, as Authorization: Bearer KEY."
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _too_large() -> JSONResponse:
    return JSONResponse({"detail": f"The body is over the limit of {BODY_BYTES:,} bytes."}, 413)


def _host_name(headers: Headers) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{headers.get('host', '')}").hostname
    return None
