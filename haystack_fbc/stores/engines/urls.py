"""Turning an index's URL into a Haystack store. Credentials come only from the environment."""

import json
import os
from typing import Any
from urllib.parse import unquote, urlsplit

from haystack_fbc.errors import InputError, UnavailableError
from haystack_fbc.stores.engines import tls
from haystack_fbc.support.importing import import_extra

CREDENTIALS = {"elasticsearch": ("ELASTIC_API_KEY",), "opensearch": ("OPENSEARCH_USERNAME", "OPENSEARCH_PASSWORD")}
TIMEOUT_SECONDS = 30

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
        names = ", or ".join(" and ".join(each) for each in CREDENTIALS.values())
        raise InputError(f"An index's URL takes no credentials and no query. Set {names}, in the environment.")
    try:
        parts = urlsplit(url)
        engine, _, scheme = parts.scheme.rpartition("+")
        port = "" if parts.port else ":443" if scheme == "https" else ":80"
    except ValueError as error:
        raise InputError(f"The index's URL is malformed. Give one {_EXAMPLE}.") from error
    prefix, _, name = parts.path.rstrip("/").rpartition("/")
    if scheme not in ("http", "https") or engine not in ("", *CREDENTIALS) or not (name and parts.hostname):
        raise InputError(f"{url} is no URL of an index, {_EXAMPLE}.")
    host = f"{scheme}://{parts.netloc}{port}{prefix}"
    engine = engine or _ask_engine(host)
    stores = import_extra(f"haystack_integrations.document_stores.{engine}", engine, url)
    options: dict[str, Any] = {"hosts": host, "index": unquote(name)}
    if scheme == "https" and (authority := tls.authority()):
        options["ca_certs"] = authority
    if engine == "elasticsearch":
        return stores.ElasticsearchDocumentStore(**options)
    return stores.OpenSearchDocumentStore(**options, use_ssl=scheme == "https", verify_certs=True, create_index=False)


def _ask_engine(host: str) -> str:
    """Ask the server which engine it is. No credentials are sent, since they could be meant for the other engine."""
    import urllib3

    try:
        with urllib3.PoolManager(ca_certs=tls.authority() if host.startswith("https") else None) as pool:
            answer = pool.request("GET", f"{host}/", timeout=_GREETING_SECONDS, retries=False)
    except urllib3.exceptions.HTTPError as error:
        raise unreachable(host, error) from None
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


def unreachable(host: str, error: Exception) -> UnavailableError:
    if message := tls.failure(host, error):
        return UnavailableError(message)
    words = f"{type(error).__name__} {error!r} {error}".lower()
    cause = "did not answer in time" if "timed out" in words else "cannot be reached"
    return UnavailableError(f"{host} {cause}. Check that the server is running, and the URL's scheme, host and port.")
