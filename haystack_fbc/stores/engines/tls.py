"""Checking a search engine's certificate."""

import os
import re
import ssl
from typing import Any

from haystack_fbc.errors import StoreError

CA_FILE = "HAYSTACK_FBC_CA_FILE"

_OPENSSL_REASON = re.compile(r"\[SSL[^\]]*\] (.*?)\.? \(_ssl\.c")
# For an IP address, Elasticsearch's client compares the names itself.
_WRONG_NAME = re.compile(r"hostname '[^']*' doesn't match [^)]*")
_OWN_TRUST = ("ca_certs", "ssl_context", "ssl_assert_fingerprint")


def authority() -> str | None:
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


def client_options(store: Any) -> dict[str, Any]:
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
    if path := authority():
        options["ca_certs"] = path
    elif is_opensearch and os.environ.get("SSL_CERT_DIR"):
        import certifi

        # OpenSearch's client would open that folder as a file.
        options["ca_certs"] = ssl.get_default_verify_paths().cafile or certifi.where()
    return options


def failure(host: str, error: Exception) -> str | None:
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
