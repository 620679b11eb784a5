"""Converting documents to SQLite rows, and back."""

import base64
import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.vector_marks import Vector
from haystack_fbc.ranking.features import FEATURES_KEY, Packed
from haystack_fbc.record import Record
from haystack_fbc.stores.folder.database import get_property
from haystack_fbc.stores.folder.full_text import add_tokens
from haystack_fbc.stores.folder.link_rows import write_keys
from haystack_fbc.stores.folder.schema import format_of
from haystack_fbc.stores.values import to_json
from haystack_fbc.stores.word_search import searched_tokens
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import DIGEST_KEY, detected_language, digest_meta
from haystack_fbc.text.markup import as_read
from haystack_fbc.text.terms import terms

_PAGE = 1_000


def insert(connection: sqlite3.Connection, document: Record) -> int:
    """Store a document, and return its row number."""
    digest = digest_meta(document.meta)
    meta = {name: value for name, value in document.meta.items() if name != DIGEST_KEY or not digest}
    extras = {**document.extras, **({} if document.score is None else {"score": document.score})}
    try:
        head = (document.id, to_json(meta), time.time())
        row = connection.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?)", head).lastrowid
        assert row
        body = (document.content, to_json(insert_features(connection, row, digest)), to_json(extras))
        connection.execute("INSERT INTO bodies VALUES (?, ?, ?, ?)", (row, *body))
        write_keys(connection, row, document)
        add_tokens(connection, row, searched_tokens(document))
        if document.embedding is not None:
            connection.execute("INSERT INTO vectors VALUES (?, ?)", (row, _pack(document.embedding)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The document {document.id!r} cannot be stored: {error}") from error
    return row


def insert_features(connection: sqlite3.Connection, row: int, digest: dict[str, Any]) -> dict[str, Any]:
    """Store a digest's features as bytes, which take less room than their text. Return the rest of the digest."""
    if not Packed.in_digest(digest):
        return digest
    connection.execute("INSERT OR REPLACE INTO features VALUES (?, ?)", (row, base64.b64decode(digest[FEATURES_KEY])))
    return {name: value for name, value in digest.items() if name != FEATURES_KEY}


def term_counts(document: Record) -> Mapping[str, int]:
    # The store does not know which field is the title; the digest has its terms.
    known = dict.fromkeys(digest_meta(document.meta).get("terms", "").split(), 1)
    return known | Counter(
        document.text_terms or terms(prose(as_read(document.content, document.meta)), detected_language(document.meta))
    )


def fetch(connection: sqlite3.Connection, rows: Sequence[int]) -> list[Record]:
    """Return the documents in ``rows``, in that order."""
    width = get_property(connection, "width")
    features = "(SELECT data FROM features WHERE row = documents.row)" if format_of(connection) > 1 else "NULL"
    found = connection.execute(
        f"""SELECT documents.id, meta, content, digest, {features}, extras, vector
            FROM json_each(?) AS wanted JOIN documents ON documents.row = wanted.value
            JOIN bodies USING (row) LEFT JOIN vectors USING (row) ORDER BY wanted.key""",
        (json.dumps(list(rows)),),
    )
    documents = []
    for id_, meta, content, digest, packed, extras, vector in found:
        digest, extras = json.loads(digest), {} if extras == "{}" else json.loads(extras)
        if packed:
            digest[FEATURES_KEY] = base64.b64encode(packed).decode()
        documents.append(
            Record(
                id=id_,
                content=content,
                meta=json.loads(meta) | ({DIGEST_KEY: digest} if digest else {}),
                embedding=None if vector is None else Vector(unpack(vector, width).tolist()),
                score=extras.pop("score", None),
                extras=extras,
            )
        )
    return documents


def pages(connection: sqlite3.Connection, rows: Sequence[int]) -> Iterator[tuple[int, Record]]:
    """Yield the rows' documents without holding them all."""
    for at in range(0, len(rows), _PAGE):
        yield from zip(rows[at : at + _PAGE], fetch(connection, rows[at : at + _PAGE]), strict=True)


def unpack(blob: bytes, width: int) -> np.ndarray:
    return np.frombuffer(blob, f"<f{len(blob) // width}")


def _pack(embedding: Sequence[float]) -> bytes:
    """Return a vector as bytes. It uses single precision if that loses nothing, as with a model's output."""
    exact = np.asarray(embedding, "<f8")
    with np.errstate(over="ignore"):
        single = exact.astype("<f4")
    if exact.ndim != 1 or not exact.size or not np.isfinite(single).all():
        raise ValueError("its embedding must be a list of finite numbers, with no NaN.")
    return (single if np.array_equal(single, exact) else exact).tobytes()
