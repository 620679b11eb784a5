"""The two API keys and the owner's token, and which requests each allows."""

import base64
import hmac
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response

from haystack_fbc.errors import InputError

READ_VARIABLE, WRITE_VARIABLE = "HAYSTACK_FBC_API_KEY", "HAYSTACK_FBC_WRITE_KEY"
WRITING_PATHS = ("/documents", "/links")


@dataclass(frozen=True)
class Keys:
    read: str | None = None
    """Without one, anyone may read."""
    write: str | None = None
    """Without one, nobody may write."""

    @classmethod
    def from_environment(cls) -> Self:
        keys = cls(_variable(READ_VARIABLE), _variable(WRITE_VARIABLE))
        if keys.write and keys.write == keys.read:
            raise InputError(f"{WRITE_VARIABLE} must differ from {READ_VARIABLE}, or every reader could write.")
        return keys

    def allow(self, path: str, headers: Headers) -> bool:
        scheme, _, value = headers.get("authorization", "").partition(" ")
        given = (value.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")).encode("latin-1")
        # A browser sends a password with any site's request, so a password never writes.
        if self.write and (_is(given, self.write) or path.rstrip("/") in WRITING_PATHS):
            return _is(given, self.write)
        if scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(value).partition(b":")[2]
        return not self.read or path == "/health" or _is(given, self.read)


class OwnerToken:
    """The secret in the address that ``serve`` prints. It shows that a caller is the one who started the service.

    Coming from loopback does not show that, since all that a proxy passes on comes from there too.
    """

    def __init__(self) -> None:
        self.value = secrets.token_urlsafe(24)

    def is_in(self, request: Request) -> bool:
        return _is(self.given_in(request).encode(errors="replace"), self.value)

    def given_in(self, request: Request) -> str:
        return request.query_params.get("token") or request.cookies.get(_cookie_name(request), "")

    def keep_in_browser(self, request: Request, response: Response) -> None:
        response.set_cookie(_cookie_name(request), self.value, httponly=True, samesite="lax")


def _cookie_name(request: Request) -> str:
    """A browser shares cookies between the ports of a host, and each may have a service."""
    return f"haystack-fbc-{request.url.port}"


def _is(given: bytes, key: str) -> bool:
    return hmac.compare_digest(given, key.encode())


def _variable(name: str) -> str | None:
    if (key := os.environ.get(name)) is not None and not (key := key.strip()):
        raise InputError(f"{name} is empty. Give it a key, or unset it.")
    return key
