"""Connecting to Elasticsearch or OpenSearch: URLs, certificates, requests, and turning their errors into ours.

Credentials come only from the environment.
"""

import json
import os
import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import unquote, urlsplit

from haystack_fbc.errors import InputError, StoreError, UnavailableError
from haystack_fbc.support.importing import import_extra

Json = dict[str, Any]

CREDENTIALS = {"elasticsearch": ("ELASTIC_API_KEY",), "opensearch": ("OPENSEARCH_USERNAME", "OPENSEARCH_PASSWORD")}
TIMEOUT_SECONDS = 30
CA_FILE = "HAYSTACK_FBC_CA_FILE"
HOW_TO_MAKE = " Make it with: haystack-fbc index FILE --index URL"

_GREETING_SECONDS = 5
_EXAMPLE = "such as https://search.example.org:9200/articles"


def is_url(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def store_at(url: str) -> Any:
    """Return the store for a URL.

    The server is asked which engine it is, unless a scheme like ``opensearch+https`` says.
    """
    # No message repeats the URL before it is known to hold no password.
    if "@" in url or "?" in url:
        names = ", or ".join(" and ".join(variables) for variables in CREDENTIALS.values())
        raise InputError(f"An index's URL takes no credentials and no query. Set {names}, in the environment.")
    try:
        parts = urlsplit(url)
        engine, _, scheme = parts.scheme.rpartition("+")
        usual_port = ":443" if scheme == "https" else ":80"
        port = "" if parts.port else usual_port
    except ValueError as error:
        raise InputError(f"The index's URL is malformed. Give one {_EXAMPLE}.") from error
    prefix, _, name = parts.path.rstrip("/").rpartition("/")
    if scheme not in ("http", "https") or engine not in ("", *CREDENTIALS) or not (name and parts.hostname):
        raise InputError(f"{url} is no URL of an index, {_EXAMPLE}.")
    host = f"{scheme}://{parts.netloc}{port}{prefix}"
    engine = engine or _ask_engine(host)
    stores = import_extra(f"haystack_integrations.document_stores.{engine}", engine, url)
    options: dict[str, Any] = {"hosts": host, "index": unquote(name)}
    if scheme == "https" and (file := _authority_file()):
        options["ca_certs"] = file
    if engine == "elasticsearch":
        return stores.ElasticsearchDocumentStore(**options)
    return stores.OpenSearchDocumentStore(**options, use_ssl=scheme == "https", verify_certs=True, create_index=False)


def _ask_engine(host: str) -> str:
    """Ask the server which engine it is. No credentials are sent, since they could be meant for the other engine."""
    import urllib3

    try:
        with urllib3.PoolManager(ca_certs=_authority_file() if host.startswith("https") else None) as pool:
            answer = pool.request("GET", f"{host}/", timeout=_GREETING_SECONDS, retries=False)
    except urllib3.exceptions.HTTPError as error:
        raise _unreachable(host, error) from None
    if "X-Elastic-Product" in answer.headers or "ApiKey" in answer.headers.get("WWW-Authenticate", ""):
        return "elasticsearch"
    if answer.status in (401, 403):
        if os.environ.get(CREDENTIALS["opensearch"][0]) or "OpenSearch" in answer.headers.get("WWW-Authenticate", ""):
            return "opensearch"
        raise UnavailableError(
            f"{host} wants a login. For OpenSearch, set {' and '.join(CREDENTIALS['opensearch'])}. For Elasticsearch, "
            f"set {CREDENTIALS['elasticsearch'][0]}, and begin the URL with elasticsearch+."
        )
    try:
        if json.loads(answer.data)["version"]["distribution"] == "opensearch":
            return "opensearch"
    except (ValueError, KeyError, TypeError):
        pass
    raise UnavailableError(f"{host} answers with status {answer.status}, and as neither Elasticsearch nor OpenSearch.")


def _unreachable(host: str, error: Exception) -> UnavailableError:
    if message := _tls_failure(host, error):
        return UnavailableError(message)
    words = f"{type(error).__name__} {error!r} {error}".lower()
    cause = "did not answer in time" if "timed out" in words else "cannot be reached"
    return UnavailableError(f"{host} {cause}. Check that the server is running, and the URL's scheme, host and port.")


# Requests.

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
    """Return the engine that a Haystack store is for, without importing its package."""
    for kind in type(store).__mro__:
        if match := re.match(r"haystack_integrations\.document_stores\.(elasticsearch|opensearch)\.", kind.__module__):
            return match[1]
    return None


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
            client = getattr(self._client, group) if group else self._client
            answer = getattr(client, name)(**{"index": self.index} | arguments)
            return getattr(answer, "body", answer)

    def search(self, body: Json, **arguments: Any) -> list[Json]:
        """Return a search's hits, without counting the rest."""
        return self.hits(body | {"track_total_hits": False}, **arguments)["hits"]

    def hits(self, body: Json, **arguments: Any) -> Json:
        """Return the ``hits`` object of a search's answer, which also has their total."""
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
        options = store._kwargs | _tls_options(store)
        try:
            if self.engine == "elasticsearch":
                own = {"api_key": store._handle_auth(), "headers": store._headers, "request_timeout": TIMEOUT_SECONDS}
                return self._library.Elasticsearch(store._hosts, **own | options)
            own = {"use_ssl": store._use_ssl, "pool_maxsize": 16}
            own |= {"http_auth": store._resolve_http_auth(), "timeout": store._timeout or TIMEOUT_SECONDS}
            return self._library.OpenSearch(store._hosts, **own | options)
        except (ValueError, DocumentStoreError) as error:
            raise StoreError(f"{self} cannot be opened: {error}") from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Turn the client's errors into ours. Their text is left out: it may hold a user's name or the request."""
        try:
            yield
        except self._helpers.ScanError:
            raise UnavailableError(f"{self} could not be listed to its end: a shard failed.") from None
        except (self._library.TransportError, getattr(self._library, "ApiError", StoreError)) as error:
            raise (error if isinstance(error, StoreError) else self._explained(error)) from None

    def _explained(self, error: Any) -> StoreError:
        status = getattr(error, "status_code", None)
        if not isinstance(status, int):
            return _unreachable(self.host, error)
        if status in (401, 403):
            what = "the login" if status == 401 else "this request, which the login has no permission for"
            return UnavailableError(f"{self} refused {what}. Check {' and '.join(CREDENTIALS[self.engine])}.")
        if status == 429 or status > 500:
            return UnavailableError(f"{self} is too busy, or is not ready (status {status}).")
        body = error.info if isinstance(error.info, dict) and "error" in error.info else {"error": error.error}
        kind = body["error"].get("type", "") if isinstance(body["error"], dict) else ""
        if kind == "index_not_found_exception":
            name = body["error"].get("index", self.index)
            advice = HOW_TO_MAKE if name == self.index else ""
            return RefusedError(f"{self.host}/{name} does not exist.{advice}", kind)
        return RefusedError(f"{self} refused the request: {_reason(body)}", kind, _reason(body))


def _reason(answer: Json) -> str:
    if not isinstance(error := answer["error"], dict):
        return str(error)
    cause = (error.get("root_cause") or [error])[0]
    return f"{cause.get('reason')} ({cause.get('type')})"


# Certificates.

_OPENSSL_REASON = re.compile(r"\[SSL[^\]]*\] (.*?)\.? \(_ssl\.c")
# For an IP address, Elasticsearch's client compares the names itself.
_WRONG_NAME = re.compile(r"hostname '[^']*' doesn't match [^)]*")
_OWN_TRUST = ("ca_certs", "ssl_context", "ssl_assert_fingerprint")


def _authority_file() -> str | None:
    """Return the file of a private certificate authority.

    Our own variable is preferred, because ``SSL_CERT_FILE`` also affects the model hub's client.
    """
    variable = CA_FILE if os.environ.get(CA_FILE) else "SSL_CERT_FILE"
    if not (path := os.environ.get(variable)):
        return None
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        raise StoreError(f"{variable} names {path}, which cannot be read as PEM certificates: {error}") from None
    return path


def _tls_options(store: Any) -> dict[str, Any]:
    """Return the options that make a client check the certificate, unless the store says ``verify_certs: false``."""
    has_own_trust = any(store._kwargs.get(name) for name in _OWN_TRUST)
    options: dict[str, Any] = {}
    if is_opensearch := hasattr(store, "_verify_certs"):
        # OpenSearch's store defaults to None, which its client takes for False. A fingerprint is a check of its own.
        is_pinned = bool(store._kwargs.get("ssl_assert_fingerprint"))
        options["verify_certs"] = not is_pinned if store._verify_certs is None else store._verify_certs
    # Elasticsearch's client refuses an authority for a plain http host.
    if has_own_trust or not _uses_tls(store) or not (store._kwargs | options).get("verify_certs", True):
        return options
    if path := _authority_file():
        options["ca_certs"] = path
    elif is_opensearch and os.environ.get("SSL_CERT_DIR"):
        import certifi

        # OpenSearch's client would open that folder as a file.
        options["ca_certs"] = ssl.get_default_verify_paths().cafile or certifi.where()
    return options


def _tls_failure(host: str, error: Exception) -> str | None:
    """Return a message with OpenSSL's reason, if the handshake is what failed."""
    if mismatch := _WRONG_NAME.search(str(error)):
        return f"{host} has a certificate that is not trusted (a mismatch of names: {mismatch[0]})."
    if not (reason := _OPENSSL_REASON.search(f"{error} {error!r}")):
        return None
    if not reason[1].startswith("certificate verify failed"):
        return f"{host} failed the TLS handshake ({reason[1]}). Check the URL's scheme and port."
    remedy = (
        f" If a private authority signed it, name the authority's file in {CA_FILE}."
        if re.search("issuer|self.signed|signature", reason[1])
        else ""
    )
    return f"{host} has a certificate that is not trusted ({reason[1]}).{remedy}"


def _uses_tls(store: Any) -> bool:
    hosts = store._hosts if isinstance(store._hosts, list) else [store._hosts]
    return bool(getattr(store, "_use_ssl", None) or store._kwargs.get("cloud_id")) or all(map(_is_https, hosts))


def _is_https(host: object) -> bool:
    if isinstance(host, dict):
        return host.get("scheme") == "https" or bool(host.get("use_ssl"))
    return str(getattr(host, "scheme", host)).lower().startswith("https")
