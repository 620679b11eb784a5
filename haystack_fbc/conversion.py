"""Converting between Haystack's types and our own."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

from haystack import Document
from haystack.errors import FilterError

from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.ranking.shortlist import HANDED_ON
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta

_SHARED = ("id", "content", "meta", "embedding", "score")
_shared_parts = attrgetter(*_SHARED)
_IMMUTABLE = frozenset([str, int, float, bool, type(None)])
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
    return Record(**dict(zip(_SHARED, _shared_parts(document), strict=True)), origin=document)


def to_stored_record(document: Document) -> Record:
    """As ``to_record``, with the parts that only a store needs."""
    if document.blob is None and document.sparse_embedding is None:
        return to_record(document)
    whole = document.to_dict(flatten=False)
    return replace(to_record(document), extras={name: whole[name] for name in _EXTRAS})


def to_document(record: Record) -> Document:
    parts = dict(zip(_SHARED, _shared_parts(record), strict=True))
    if record.origin is not None:
        document = replace(record.origin, **parts)
    else:
        document = Document.from_dict(parts | dict(record.extras)) if record.extras else Document(**parts)
    # Haystack's tracing asks any object for this. A subclass would no longer equal the user's own document.
    vars(document)["_to_trace_dict"] = _Trace(document.id, document.content, document.meta, document.score)
    return document


def to_cross_a_pipeline(record: Record) -> Document:
    return to_document(replace(record, meta=_QuickToCopy(record.meta)))


class _QuickToCopy(dict[str, Any]):
    """Haystack deep-copies each component's input, and ``deepcopy`` spends a dozen calls on each string."""

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return _copied(self, memo)


def _copied(fields: dict[str, Any], memo: dict[int, Any]) -> dict[str, Any]:
    copy = dict(fields)
    for name, value in fields.items():
        if type(value) is dict:
            copy[name] = _copied(value, memo)
        elif type(value) is list and _IMMUTABLE.issuperset(map(type, value)):
            copy[name] = list(value)
        elif type(value) not in _IMMUTABLE:
            copy[name] = deepcopy(value, memo)
    return copy


def plain(record: Record) -> Record:
    """Return the record without its vector, its digest, and what one stage hands to the next."""
    return replace(record, meta=_plain_meta(record.meta), embedding=None)


class _Trace(NamedTuple):
    """What a span holds of a document."""

    id: str
    content: str | None
    meta: dict[str, Any]
    score: float | None

    def __call__(self) -> dict[str, Any]:
        return {**_plain_meta(self.meta), "id": self.id, "content": self.content, "score": self.score}

    def __deepcopy__(self, memo: object) -> "_Trace":
        return self


def _plain_meta(meta: dict[str, Any]) -> dict[str, Any]:
    ours = (*HANDED_ON, *([DIGEST_KEY] if digest_meta(meta) else []))
    return {name: value for name, value in meta.items() if name not in ours}


@contextmanager
def haystacks_filter_errors() -> Iterator[None]:
    try:
        yield
    except BadFilterError as error:
        raise FilterError(error.reason) from None
