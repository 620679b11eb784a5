"""Haystack documents as SQLite rows, and back."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import PurePath

import numpy as np
from haystack import Document

from haystack_fbc.errors import InputError
from haystack_fbc.models.vector_marks import Vector, tower_of
from haystack_fbc.stores.database import get_property
from haystack_fbc.stores.provenance import FOREIGN_TOWER, Provenance
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta
from haystack_fbc.text.terms import terms

_EXTRAS = ("blob", "score", "sparse_embedding")
_PAGE = 1_000


def provenance_of(document: Document) -> Provenance:
    digest = digest_meta(document.meta)
    if document.embedding is None:
        return Provenance(digest=digest.get("settings"))
    tower = tower_of(digest, document.embedding) or FOREIGN_TOWER
    return Provenance(digest=digest.get("settings"), tower=tower, width=len(document.embedding))


def insert(connection: sqlite3.Connection, document: Document) -> int:
    """Return the new row's number."""
    digest = digest_meta(document.meta)
    meta = {name: value for name, value in document.meta.items() if name != DIGEST_KEY or not digest}
    extras = {}
    if any(getattr(document, name) is not None for name in _EXTRAS):
        whole = document.to_dict(flatten=False)
        extras = {name: whole[name] for name in _EXTRAS}
    try:
        head = (document.id, to_json(meta), time.time())
        row = connection.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?)", head).lastrowid
        body = (document.content, to_json(digest), to_json(extras))
        connection.execute("INSERT INTO bodies VALUES (?, ?, ?, ?)", (row, *body))
        if document.embedding is not None:
            connection.execute("INSERT INTO vectors VALUES (?, ?)", (row, _pack(document.embedding)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The document {document.id!r} cannot be stored: {error}") from error
    assert row
    return row


def term_counts(document: Document) -> Mapping[str, int]:
    # The store does not know which field is the title; the digest has its terms.
    known = dict.fromkeys(digest_meta(document.meta).get("terms", "").split(), 1)
    return known | Counter(terms(prose(document.content or "")))


def fetch(connection: sqlite3.Connection, rows: Sequence[int]) -> list[Document]:
    """Return the documents in ``rows``, in that order."""
    width = get_property(connection, "width")
    found = connection.execute(
        """SELECT documents.id, meta, content, digest, extras, vector
           FROM json_each(?) AS wanted JOIN documents ON documents.row = wanted.value
           JOIN bodies USING (row) LEFT JOIN vectors USING (row) ORDER BY wanted.key""",
        (json.dumps(list(rows)),),
    )
    documents = []
    for id_, meta, content, digest, extras, vector in found:
        parts = {
            "id": id_,
            "content": content,
            "meta": json.loads(meta) | ({DIGEST_KEY: json.loads(digest)} if digest != "{}" else {}),
            "embedding": None if vector is None else Vector(unpack(vector, width).tolist()),
        }
        documents.append(Document(**parts) if extras == "{}" else Document.from_dict(parts | json.loads(extras)))
    return documents


def pages(connection: sqlite3.Connection, rows: Sequence[int]) -> Iterator[tuple[int, Document]]:
    """Yield the rows' documents without holding them all."""
    for at in range(0, len(rows), _PAGE):
        yield from zip(rows[at : at + _PAGE], fetch(connection, rows[at : at + _PAGE]), strict=True)


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def unpack(blob: bytes, width: int) -> np.ndarray:
    return np.frombuffer(blob, f"<f{len(blob) // width}")


def _pack(embedding: list[float]) -> bytes:
    """Use single precision where that loses nothing, as it does for a model's output."""
    exact = np.asarray(embedding, "<f8")
    with np.errstate(over="ignore"):
        single = exact.astype("<f4")
    if exact.ndim != 1 or not exact.size or not np.isfinite(single).all():
        raise ValueError("its embedding must be a list of finite numbers, with no NaN.")
    return (single if np.array_equal(single, exact) else exact).tobytes()


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"its meta holds a {type(value).__name__}, which JSON cannot.")
