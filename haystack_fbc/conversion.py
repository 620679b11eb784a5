"""Converting between Haystack's types and our own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from haystack import Document
from haystack.errors import FilterError

from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.record import Record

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
    document, extras = as_document(value), {}
    if document.blob is not None or document.sparse_embedding is not None:
        whole = document.to_dict(flatten=False)
        extras = {name: whole[name] for name in _EXTRAS}
    return Record(
        id=document.id,
        content=document.content,
        meta=document.meta,
        embedding=document.embedding,
        score=document.score,
        extras=extras,
    )


def to_document(record: Record) -> Document:
    parts: dict[str, Any] = {name: getattr(record, name) for name in ("id", "content", "meta", "embedding", "score")}
    return Document.from_dict(parts | dict(record.extras)) if record.extras else Document(**parts)


@contextmanager
def haystacks_filter_errors() -> Iterator[None]:
    try:
        yield
    except BadFilterError as error:
        raise FilterError(error.reason) from None
