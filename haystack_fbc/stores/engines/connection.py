"""Connecting to Elasticsearch or OpenSearch, and turning their clients' errors into ours."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from typing import Any

from haystack_fbc.errors import StoreError, UnavailableError
from haystack_fbc.stores.engines import tls
from haystack_fbc.stores.engines.urls import CREDENTIALS, TIMEOUT_SECONDS, unreachable

Json = dict[str, Any]

_LIBRARIES = {"elasticsearch": "elasticsearch", "opensearch": "opensearchpy"}
_BULK = {"max_retries": 8, "initial_backoff": 0.25, "max_backoff": 15, "max_chunk_bytes": 10_000_000}


class RefusedError(StoreError):
    """The server refused the request."""

    def __init__(self, message: str, kind: str, reason: str = "") -> None:
        super().__init__(message)
        self.kind, self.reason = kind, reason


@contextmanager
def unless_missing() -> Iterator[None]:
    """Pass over an index that does not exist. ``ignore_unavailable`` would also pass over one that may not be read."""
    try:
        yield
    except RefusedError as error:
        if error.kind != "index_not_found_exception":
            raise


def engine_of(store: object) -> str | None:
    modules = (kind.__module__ for kind in type(store).__mro__)
    found = (
        re.match(r"haystack_integrations\.document_stores\.(elasticsearch|opensearch)\.", each) for each in modules
    )
    return next((match[1] for match in found if match), None)


class Connection:
    """A client with the same settings as a Haystack store's.

    We do not use the store's own client, because it creates a missing index when it connects.
    """

    def __init__(self, store: Any) -> None:
        self.engine, self.index = str(engine_of(store)), str(store._index)
        self.settings: Json = dict(getattr(store, "_settings", None) or {})
        self._store = store
        self._library = import_module(_LIBRARIES[self.engine])
        self._helpers = import_module(f"{_LIBRARIES[self.engine]}.helpers")
        host = store._hosts[0] if isinstance(store._hosts, list) else store._hosts
        self.host = host.rpartition("@")[2] if isinstance(host, str) else f"The {self.engine} server"

    def __str__(self) -> str:
        return f"{self.host}/{self.index}"

    def call(self, method: str, **arguments: Any) -> Json:
        """Call a method that both clients have, such as ``indices.create``, on the index."""
        with self._explaining():
            group, _, name = method.rpartition(".")
            answer = getattr(getattr(self._client, group) if group else self._client, name)(
                **{"index": self.index} | arguments
            )
            return getattr(answer, "body", answer)

    def search(self, body: Json, **arguments: Any) -> list[Json]:
        return self.hits(body | {"track_total_hits": False}, **arguments)["hits"]

    def hits(self, body: Json, **arguments: Any) -> Json:
        options: Json = {"allow_partial_search_results": False}
        # With the statistics of all shards, a document scores the same whichever holds it.
        # Elasticsearch chooses the type of a knn search itself, and refuses to be told.
        if "knn" not in body:
            options["search_type"] = "dfs_query_then_fetch"
        return self.call("search", body=body, **options, **arguments)["hits"]

    def scan(self, body: Json, **arguments: Any) -> Iterator[Json]:
        """Yield every hit. A plain search stops at 10,000."""
        options: Json = {"size": 500, "allow_partial_search_results": False}
        if self.engine == "elasticsearch":
            # Its helper would replace the client's timeout with none at all.
            options["request_timeout"] = self._store._kwargs.get("request_timeout", TIMEOUT_SECONDS)
        with self._explaining():
            yield from self._helpers.scan(self._client, query=body, **{"index": self.index} | options | arguments)

    def bulk(self, actions: Iterable[Json]) -> dict[str, str]:
        """Send bulk actions, retrying while the server is busy. Return the reason for each rejected document."""
        rejected = {}
        with self._explaining():
            options = _BULK | {"raise_on_error": False, "yield_ok": False, "refresh": True}
            for _, failure in self._helpers.streaming_bulk(self._client, actions, **options):
                (item,) = failure.values()
                if "error" in item:
                    rejected[item["_id"]] = _reason(item)
        return rejected

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    @cached_property
    def _client(self) -> Any:
        from haystack.document_stores.errors import DocumentStoreError

        store = self._store
        given = store._kwargs | tls.client_options(store)
        try:
            if self.engine == "elasticsearch":
                own = {"api_key": store._handle_auth(), "headers": store._headers, "request_timeout": TIMEOUT_SECONDS}
                return self._library.Elasticsearch(store._hosts, **own | given)
            own = {"use_ssl": store._use_ssl, "pool_maxsize": 16}
            own |= {"http_auth": store._resolve_http_auth(), "timeout": store._timeout or TIMEOUT_SECONDS}
            return self._library.OpenSearch(store._hosts, **own | given)
        except (ValueError, DocumentStoreError) as error:
            raise StoreError(f"{self} cannot be opened: {error}") from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn the client's errors into ours.

        Their text is left out, since it may hold a user's name or the request.
        """
        try:
            yield
        except self._helpers.ScanError:
            raise UnavailableError(f"{self} could not be listed to its end: a shard failed.") from None
        except (self._library.TransportError, getattr(self._library, "ApiError", StoreError)) as error:
            raise (error if isinstance(error, StoreError) else self._explained(error)) from None

    def _explained(self, error: Any) -> StoreError:
        status = getattr(error, "status_code", None)
        if not isinstance(status, int):
            return unreachable(self.host, error)
        if status in (401, 403):
            what = "the login" if status == 401 else "this request, which the login has no permission for"
            return UnavailableError(f"{self} refused {what}. Check {' and '.join(CREDENTIALS[self.engine])}.")
        if status == 429 or status > 500:
            return UnavailableError(f"{self} is too busy, or is not ready (status {status}).")
        body = error.info if isinstance(error.info, dict) and "error" in error.info else {"error": error.error}
        kind = body["error"].get("type", "") if isinstance(body["error"], dict) else ""
        if kind == "index_not_found_exception":
            name = body["error"].get("index", self.index)
            advice = " Make it with: haystack-fbc index FILE --index URL" if name == self.index else ""
            return RefusedError(f"{self.host}/{name} does not exist.{advice}", kind)
        return RefusedError(f"{self} refused the request: {_reason(body)}", kind, _reason(body))


def _reason(answer: Json) -> str:
    if not isinstance(error := answer["error"], dict):
        return str(error)
    cause = (error.get("root_cause") or [error])[0]
    return f"{cause.get('reason')} ({cause.get('type')})"
