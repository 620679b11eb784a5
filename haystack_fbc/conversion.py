"""Converting between Haystack's types and our own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from haystack import Document
from haystack.errors import FilterError

from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.record import Record

_SHARED = ("id", "content", "meta", "embedding", "score")
_EXTRAS = ("blob", "sparse_embedding")


def as_document(value: Document | dict[str, Any] | str) -> Document:
    """Return ``value`` as a ``Document``. A string becomes its text. Over HTTP, documents arrive as dictionaries."""
    if isinstance(value, str):
        return Document(content=value)
    if isinstance(value, dict):
        return Document.from_dict(value)
    if not isinstance(value, Document):
        raise InputError(f"Expected a Document or a string, not {type(value).__name__}.")
    return value


def to_record(value: Document | dict[str, Any] | str) -> Record:
    document = as_document(value)
    return Record(**{name: getattr(document, name) for name in _SHARED}, origin=document)


def to_stored_record(document: Document) -> Record:
    """As ``to_record``, with the parts that only a store needs."""
    if document.blob is None and document.sparse_embedding is None:
        return to_record(document)
    whole = document.to_dict(flatten=False)
    return replace(to_record(document), extras={name: whole[name] for name in _EXTRAS})


def to_document(record: Record) -> Document:
    parts = {name: getattr(record, name) for name in _SHARED}
    if record.origin is not None:
        return replace(record.origin, **parts)
    return Document.from_dict(parts | dict(record.extras)) if record.extras else Document(**parts)


@contextmanager
def haystacks_filter_errors() -> Iterator[None]:
    try:
        yield
    except BadFilterError as error:
        raise FilterError(error.reason) from None
