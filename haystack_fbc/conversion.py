"""Converting between Haystack's types and our own, and handing a list from one of our components to the next."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

from haystack import Document
from haystack.errors import FilterError

from haystack_fbc.errors import BadFilterError, InputError
from haystack_fbc.query import Shortlist
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta
from haystack_fbc.text.fields import MetaFields

HANDOFF_KEY = "fbc_archive"

_PINNED, _NOT_PINNED = "pinned, for the next ranker", "for the next ranker"
_EXTRAS = ("blob", "sparse_embedding")


class _Ticket:
    """The key to an entry of ``_HANDED_ON``, which lasts for as long as some document holds the ticket."""


class _HandedOn(NamedTuple):
    shortlist: Shortlist | None = None
    """What is known of the document's list, such as the archive's term counts. It has no candidates."""
    withheld: Record | None = None
    """The whole of a restricted document."""


_HANDED_ON: WeakKeyDictionary[_Ticket, _HandedOn] = WeakKeyDictionary()
"""The next ranker reads these from here, so that nothing in a document leads to them."""


class Handoff(str):
    """What a document carries in ``meta`` for our next ranker: a ticket, and whether the document is pinned.

    It is a string, because other components may print or store ``meta``. Only its words survive JSON or pickle.
    """

    def __init__(self, words: str) -> None:
        self.ticket = _Ticket()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def _handed_on(document: Document) -> _HandedOn:
    handoff = document.meta.get(HANDOFF_KEY)
    return _HANDED_ON[handoff.ticket] if isinstance(handoff, Handoff) else _HandedOn()


def as_document(value: Document | dict[str, Any] | str) -> Document:
    """Return ``value`` as a ``Document``. A string becomes its text. Over HTTP, documents arrive as dictionaries."""
    if isinstance(value, str):
        return Document(content=value)
    if isinstance(value, dict):
        return Document.from_dict(value)
    if not isinstance(value, Document):
        raise InputError(f"Expected a Document or a string, not {type(value).__name__}.")
    return value.as_plain() if isinstance(value, ShortlistRow) else value


def to_record(value: Document | dict[str, Any] | str) -> Record:
    document = as_document(value)
    meta = dict(document.meta)
    if meta.get(HANDOFF_KEY) in (_PINNED, _NOT_PINNED):
        del meta[HANDOFF_KEY]
    return Record(
        id=document.id,
        content=document.content,
        meta=meta,
        embedding=document.embedding,
        score=document.score,
        origin=document,
        withheld=_handed_on(document).withheld,
    )


def to_stored_record(document: Document) -> Record:
    """As ``to_record``, with the parts that only a store needs."""
    record = replace(to_record(document), withheld=None)
    if document.blob is None and document.sparse_embedding is None:
        return record
    whole = document.to_dict(flatten=False)
    return replace(record, extras={name: whole[name] for name in _EXTRAS})


def to_document(record: Record, shortlist: Shortlist | None = None) -> Document:
    """Return a record as a ``Document``, with what the next ranker should know of its list, if that is given."""
    meta = dict(record.meta)
    if shortlist or record.withheld:
        meta[HANDOFF_KEY] = Handoff(_PINNED if shortlist and record.id in shortlist.pinned else _NOT_PINNED)
        _HANDED_ON[meta[HANDOFF_KEY].ticket] = _HandedOn(shortlist, record.withheld)
    parts: dict[str, Any] = {"id": record.id, "content": record.content, "meta": meta}
    parts |= {"embedding": record.embedding, "score": record.score}
    if record.origin is not None:
        document = replace(record.origin, **parts)
    else:
        document = Document.from_dict(parts | dict(record.extras)) if record.extras else Document(**parts)
    return _traced(document)


def passed_on(record: Record) -> Document:
    """Return the document that a record was made from, as changed, with whatever it carried for the next ranker."""
    carried = {HANDOFF_KEY: record.origin.meta[HANDOFF_KEY]} if HANDOFF_KEY in record.origin.meta else {}
    return to_document(replace(record, meta=record.meta | carried, withheld=None))


def _traced(document: Document) -> Document:
    """Haystack's tracing has no other way to leave the vector and the digest out, and a subclass equals no Document."""
    vars(document)["_to_trace_dict"] = _Trace(document.id, document.content, document.meta, document.score)
    return document


def to_documents(shortlist: Shortlist, records: Sequence[Record]) -> list[Document]:
    """Return a list's documents, each with what the next ranker should know of the list."""
    known = replace(shortlist, candidates=shortlist.candidates.take([]), scores=())
    return [to_document(record, known) for record in records]


def to_rows(shortlist: Shortlist, records: Callable[[], Sequence[Record]]) -> list[Document]:
    """Return what ``to_documents`` would, as documents that are filled in only if they are read."""
    source = _RowSource(shortlist, cache(lambda: to_documents(shortlist, records())))
    rows = [object.__new__(ShortlistRow) for _ in shortlist.scores]
    for number, (row, id_, score) in enumerate(zip(rows, shortlist.candidates.ids, shortlist.scores, strict=True)):
        state = row.__dict__
        state |= {"id": id_, "score": score, "_source": source, "_row": number}
    return list(rows)


def to_shortlist(documents: Sequence[Document | dict[str, Any]], names: MetaFields) -> Shortlist:
    """Return any retriever's documents as a shortlist. Our own rows need no work, unless they have been read."""
    states = [document.__dict__ if type(document) is ShortlistRow else {} for document in documents]
    sources = set(map(dict.get, states, repeat("_source")))
    if len(sources) == 1 and (source := sources.pop()) and source.shortlist.candidates.fields == names:
        candidates = source.shortlist.candidates.take([state["_row"] for state in states])
        return replace(source.shortlist, candidates=candidates, scores=())
    whole = list(map(as_document, documents))
    batch = Batch.of(map(to_record, whole), names)
    known = next(filter(None, (_handed_on(document).shortlist for document in whole)), None)
    if known is None:
        pinned = [document.id for document in whole if document.meta.get(HANDOFF_KEY) == _PINNED]
        return Shortlist(candidates=batch, pinned=pinned)
    return replace(known, candidates=replace(batch, boilerplate=known.candidates.boilerplate))


@dataclass(frozen=True, eq=False)
class _RowSource:
    shortlist: Shortlist
    documents: Callable[[], list[Document]]


class _Unread:
    """A field of a ``ShortlistRow`` that is filled in, with the others, when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, row: "ShortlistRow | None", owner: object = None) -> Any:
        return None if row is None else row.filled().get(self._name)


class ShortlistRow(Document):
    """A candidate on its way to a ranker. Haystack copies every input, and a ranker reads few of a hundred texts."""

    content = _Unread()
    meta = _Unread()
    embedding = _Unread()
    blob = _Unread()
    sparse_embedding = _Unread()

    def filled(self) -> dict[str, Any]:
        state = self.__dict__
        if source := state.get("_source"):
            # The source goes last, since another thread may be reading the same row.
            whole = deepcopy(source.documents()[state["_row"]])
            for field in fields(Document):
                state.setdefault(field.name, getattr(whole, field.name))
            state["_source"] = None
        return state

    def __setattr__(self, name: str, value: object) -> None:
        self.filled()
        super().__setattr__(name, value)

    def as_plain(self) -> Document:
        return _traced(Document(**{field.name: getattr(self, field.name) for field in fields(Document)}))

    def _to_trace_dict(self) -> dict[str, Any]:
        return _Trace(self.id, self.content, self.meta, self.score)()

    def __eq__(self, other: object) -> bool:
        return self.as_plain() == (other.as_plain() if isinstance(other, ShortlistRow) else other)

    def __deepcopy__(self, memo: dict[int, Any]) -> Document:
        if "meta" in self.__dict__:
            return deepcopy(self.as_plain(), memo)
        copy = object.__new__(ShortlistRow)
        state = copy.__dict__
        state |= self.__dict__
        return copy

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Document.from_dict, (self.as_plain().to_dict(flatten=False),)


def plain(record: Record) -> Record:
    """Return the record without its vector and its digest."""
    return replace(record, meta=_plain_meta(record.meta), embedding=None, withheld=None)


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
    ours = (HANDOFF_KEY, DIGEST_KEY) if digest_meta(meta) else (HANDOFF_KEY,)
    return {name: value for name, value in meta.items() if name not in ours}


@contextmanager
def haystacks_filter_errors() -> Iterator[None]:
    try:
        yield
    except BadFilterError as error:
        raise FilterError(error.reason) from None
