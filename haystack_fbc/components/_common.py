"""What the components share: checking arguments, and moving digests in and out of documents."""

import os
import threading
from dataclasses import replace
from typing import Any

from haystack import Document
from haystack.utils import ComponentDevice, Secret

from haystack_fbc.backends.runner import BackendName, Runtime
from haystack_fbc.errors import InputError
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, digest_meta, make_digest
from haystack_fbc.text.document import PlainDocument

Model = str | os.PathLike[str]
Device = ComponentDevice | str | None

HUB_TOKEN = Secret.from_env_var(["HF_API_TOKEN", "HF_TOKEN"], strict=False)
LOADING = threading.RLock()
"""Haystack calls ``warm_up`` on every run, from any thread."""


def make_runtime(backend: BackendName | None, device: Device, batch_size: int = 16) -> Runtime:
    name = device.to_torch_str() if isinstance(device, ComponentDevice) else device
    return Runtime(backend=backend, device=name, batch_size=batch_size)


def resolve_token(token: Secret | None) -> str | None:
    return token.resolve_value() if token else None


def at_least_one(name: str, value: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return value


def as_document(value: Document | dict[str, Any] | str) -> Document:
    """A string is always text. Over HTTP, documents arrive as dictionaries."""
    if isinstance(value, str):
        return Document(content=value)
    if isinstance(value, dict):
        return Document.from_dict(value)
    if not isinstance(value, Document):
        raise InputError(f"Expected a Document or a string, not {type(value).__name__}.")
    return value


def own_digest(document: Document, plain: PlainDocument) -> dict[str, Any]:
    """Return the document's digest, unless it was made from other text, as a chunk's inherited one is."""
    digest = digest_meta(document.meta)
    return digest if digest.get("source") == plain.fingerprint else {}


def digested(document: Document, plain: PlainDocument, settings: DigestSettings) -> Document:
    """Return a copy of the document that carries a digest with these settings."""
    digest = own_digest(document, plain)
    if not digest or not settings.accepts(digest["settings"]):
        digest = make_digest(plain, settings).to_meta()
    return replace(document, meta=document.meta | {DIGEST_KEY: digest})


def digest_of(document: Document) -> Digest:
    return Digest.from_meta(document.meta[DIGEST_KEY])
