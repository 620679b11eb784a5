"""Writing a document to each of SQLite's tables that holds a part of it, and reading it back."""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from more_itertools import sliced

from haystack_fbc.errors import InputError
from haystack_fbc.models.idf import Sampled
from haystack_fbc.models.vector_marks import FOREIGN_TOWER, Vector
from haystack_fbc.ranking.batch import Batch, LazyDocument, features_for, foreign_tower, unit_vector
from haystack_fbc.ranking.features import FEATURES_KEY, copy_key_of, counted_terms, features_in, with_features
from haystack_fbc.record import Record, SearchEntries, to_json
from haystack_fbc.stores.folder.database import SEARCH_FIELDS, get_property, read_provenance, scalar, write_provenance
from haystack_fbc.stores.folder.postings import PostingWriter
from haystack_fbc.stores.folder.summaries import STORED_FIELDS, summary_of, write_summaries
from haystack_fbc.stores.interface import sampled_digest, search_entries
from haystack_fbc.stores.provenance import Provenance, provenance_of
from haystack_fbc.text.digest import DIGEST_KEY, detected_language, digest_meta
from haystack_fbc.text.fields import MetaFields

IN_LIST = "IN (SELECT value FROM json_each(?))"

_PAGE = 1_000
_CHECKSUM_BYTES = 4
_WHOLE_ROWS = """SELECT documents.id, meta, content, digest, extras, coalesce(features.data, x''), vector
                 FROM json_each(?) AS wanted CROSS JOIN documents ON documents.row = wanted.value
                 CROSS JOIN bodies USING (row) LEFT JOIN features USING (row) LEFT JOIN vectors USING (row)"""


# Writing.


def write(connection: sqlite3.Connection, documents: Iterable[Record], index_name: str) -> None:
    """Store each document in a new row, and delete the row that had its id."""
    provenance, postings = read_provenance(connection), PostingWriter(connection)
    summaries = {}
    for document in documents:
        delete(connection, [document.id])
        provenance = provenance.merged_with(provenance_of(document), index_name)
        try:
            row, meta = _insert_row(connection, document)
            entries = search_entries(document)
            features = _write_body(connection, row, document, entries)
            _add_tokens(connection, row, entries.tokens)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"The document {document.id!r} cannot be stored: {error}") from error
        postings.add(row, entries.term_counts)
        summaries[row] = _summary(document, meta, features)
    postings.flush()
    write_summaries(connection, summaries)
    write_provenance(connection, provenance)


def upgrade(connection: sqlite3.Connection, rows: Sequence[int], with_features: Callable[[Record], Record]) -> None:
    """Give rows of an earlier format their features, links, tokens and summaries. They keep their numbers."""
    summaries = {}
    for row, stored in stream(connection, rows):
        document = with_features(stored)
        entries = search_entries(document)
        features = _write_body(connection, row, document, entries)
        summaries[row] = _summary(document, document.meta, features)
        if (kept := scalar(connection, "SELECT data FROM tokens WHERE row = ?", row)) is None:
            _add_tokens(connection, row, entries.tokens)
        elif _unpacked_tokens(kept) == entries.tokens:
            connection.execute("UPDATE tokens SET data = ? WHERE row = ?", (_checksum(entries.tokens), row))
    write_summaries(connection, summaries)


def delete(connection: sqlite3.Connection, ids: Collection[str]) -> None:
    """Delete those of the ids that are stored.

    FTS5 forgets a row only if it is given the very tokens that it was given before. So the table ``tokens`` holds
    either those, compressed, or a checksum that shows whether the text still gives them. If it does not, the row's
    entries stay, and no search finds them, since its number is never used again.
    """
    if not (rows := list(rows_of(connection, ids).values())):
        return
    removal = f"INSERT INTO words (words, rowid, {SEARCH_FIELDS}) VALUES ('delete', ?, ?, ?, ?, ?, ?)"
    for row, tokens in tokens_of(connection, rows):
        kept = scalar(connection, "SELECT data FROM tokens WHERE row = ?", row) or b""
        if indexed := tokens if kept == _checksum(tokens) else _unpacked_tokens(kept):
            connection.execute(removal, (row, *indexed))
    connection.execute(f"DELETE FROM documents WHERE row {IN_LIST}", (json.dumps(rows),))


def index_tokens(connection: sqlite3.Connection, table: str, row: int, tokens: Sequence[str]) -> None:
    """Add a row to an FTS5 table, which holds only an index and none of the text."""
    connection.execute(f"INSERT INTO {table} (rowid, {SEARCH_FIELDS}) VALUES (?, ?, ?, ?, ?, ?)", (row, *tokens))


def _insert_row(connection: sqlite3.Connection, document: Record) -> tuple[int, dict[str, Any]]:
    """Store a document's id, ``meta`` and vector. Return its row number, and its ``meta`` as that is stored."""
    digest = digest_meta(document.meta)
    meta = to_json({name: value for name, value in document.meta.items() if name != DIGEST_KEY or not digest})
    row = connection.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?)", (document.id, meta, time.time())).lastrowid
    assert row
    if document.embedding is not None:
        connection.execute("INSERT INTO vectors VALUES (?, ?)", (row, _packed_vector(document.embedding)))
    return row, json.loads(meta)


def _write_body(connection: sqlite3.Connection, row: int, document: Record, entries: SearchEntries) -> bytes:
    """Store a row's text, digest, features and links, in place of any that it has. Return the features."""
    digest = digest_meta(document.meta)
    if features := features_in(digest, document.content):
        digest = {name: value for name, value in digest.items() if name != FEATURES_KEY}
        connection.execute("INSERT OR REPLACE INTO features VALUES (?, ?)", (row, features))
    else:
        connection.execute("DELETE FROM features WHERE row = ?", (row,))
    content = None if document.content is None else document.content.encode()
    # The digest repeats the text's words, so the text serves as its dictionary.
    body = None if content is None else _compressed(content), _compressed(to_json(digest).encode(), content or b"")
    extras = to_json({**document.extras, **({} if document.score is None else {"score": document.score})})
    connection.execute("INSERT OR REPLACE INTO bodies VALUES (?, ?, ?, ?)", (row, *body, extras))
    connection.execute("DELETE FROM link_keys WHERE row = ?", (row,))
    connection.executemany("INSERT OR IGNORE INTO link_keys VALUES (?, ?)", [(key, row) for key in entries.link_keys])
    return features


def _add_tokens(connection: sqlite3.Connection, row: int, tokens: Sequence[str]) -> None:
    index_tokens(connection, "words", row, tokens)
    connection.execute("INSERT INTO tokens VALUES (?, ?)", (row, _checksum(tokens)))


def _summary(document: Record, stored_meta: dict[str, Any], features: bytes) -> tuple[Any, ...]:
    language = detected_language(document.meta) or ""
    return summary_of(document.id, stored_meta, STORED_FIELDS, copy_key_of(features), language)


# Reading.


def rows_of(connection: sqlite3.Connection, ids: Iterable[Any]) -> dict[str, int]:
    """Map those of ``ids`` that are stored to their rows, in the order given."""
    query = "SELECT documents.id, row FROM json_each(?) AS wanted CROSS JOIN documents ON documents.id = wanted.value"
    return dict(connection.execute(query, (json.dumps([id_ for id_ in ids if isinstance(id_, str)]),)))


def fetch(connection: sqlite3.Connection, rows: Sequence[int]) -> list[Record]:
    """Return the documents in ``rows``, in that order."""
    width = get_property(connection, "width")
    stored_rows = connection.execute(_WHOLE_ROWS, (json.dumps(rows),))
    return [_record(stored, json.loads(stored[1]), width) for stored in stored_rows]


def stream(connection: sqlite3.Connection, rows: Sequence[int]) -> Iterator[tuple[int, Record]]:
    """Yield each row with its document, without holding them all."""
    for page in sliced(rows, _PAGE):
        yield from zip(page, fetch(connection, page), strict=True)


def tokens_of(connection: sqlite3.Connection, rows: Sequence[int]) -> Iterator[tuple[int, Sequence[str]]]:
    """Yield each row with the search tokens that its text gives now."""
    return ((row, search_entries(document).tokens) for row, document in stream(connection, rows))


def batch(
    connection: sqlite3.Connection,
    rows: Sequence[int],
    summaries: np.ndarray,
    fields: MetaFields,
    provenance: Provenance,
) -> Batch:
    """Return the rows as a batch. Each text comes with it, so that the list is of one moment, but stays compressed."""
    if not (stored_rows := connection.execute(_WHOLE_ROWS, (json.dumps(rows),)).fetchall()):
        return Batch.of([], fields)
    ids, texts_of_metas, _, _, _, features, blobs = zip(*stored_rows, strict=True)
    metas = json.loads(f"[{','.join(texts_of_metas)}]")
    vectors, tower = unpacked_vectors(blobs, provenance.width), provenance.tower
    if tower == FOREIGN_TOWER:
        vectors = [None if vector is None else unit_vector(vector.astype(np.float32)) for vector in vectors]
        tower = foreign_tower(provenance.width or 0)
    return Batch(
        rows=list(rows),
        ids=ids,
        metas=metas,
        documents=[
            LazyDocument(partial(_record, stored, meta, provenance.width), fields)
            for stored, meta in zip(stored_rows, metas, strict=True)
        ],
        features=features_for(features, metas, fields),
        periods=summaries["period"].tolist(),
        restricted=summaries["is_restricted"].tolist(),
        references=[fields.cited(meta) if fields.references in meta else () for meta in metas],
        vectors=vectors,
        towers=[None if vector is None else tower for vector in vectors],
        fields=fields,
    )


def sampled_terms(connection: sqlite3.Connection, rows: Sequence[int]) -> dict[int, Sampled]:
    """Return the language and the terms' keys of each row. Its digest is read only if it has no features."""
    features = dict(connection.execute(f"SELECT row, data FROM features WHERE row {IN_LIST}", (json.dumps(rows),)))
    counted = zip(features, counted_terms(list(features.values())), strict=True)
    sample = {row: Sampled(*terms) for row, terms in counted if terms}
    for row, document in stream(connection, [row for row in rows if row not in sample]):
        sample[row] = sampled_digest(digest_meta(document.meta))
    return sample


def _record(stored: Sequence[Any], meta: dict[str, Any], width: int | None) -> Record:
    id_, _, content, digest, extras, features, vector = stored
    text = None if content is None else _decompressed(content)
    digest = json.loads(_decompressed(digest, text or b"").decode())
    extras = {} if extras == "{}" else json.loads(extras)
    digest = with_features(digest, features) if features else digest
    return Record(
        id=id_,
        content=None if text is None else text.decode(),
        meta=meta | ({DIGEST_KEY: digest} if digest else {}),
        embedding=Vector(np.frombuffer(vector, f"<f{len(vector) // width}").tolist()) if vector and width else None,
        score=extras.pop("score", None),
        extras=extras,
    )


# The stored forms of texts, vectors and tokens.


def _compressed(data: bytes, dictionary: bytes = b"") -> bytes | str:
    """Return bytes that zlib has compressed, or else the text as it is, where that is no longer."""
    compressor = zlib.compressobj(zdict=dictionary)
    packed = compressor.compress(data) + compressor.flush()
    return packed if len(packed) < len(data) else data.decode()


def _decompressed(stored: bytes | str, dictionary: bytes = b"") -> bytes:
    return stored.encode() if isinstance(stored, str) else zlib.decompressobj(zdict=dictionary).decompress(stored)


def _packed_vector(embedding: Sequence[float]) -> bytes:
    """Return a vector as bytes. It uses single precision if that loses nothing, as with a model's output."""
    exact = np.asarray(embedding, "<f8")
    with np.errstate(over="ignore"):
        single = exact.astype("<f4")
    if exact.ndim != 1 or not exact.size or not np.isfinite(single).all():
        raise ValueError("its embedding must be a list of finite numbers, with no NaN.")
    return (single if np.array_equal(single, exact) else exact).tobytes()


def unpacked_vectors(blobs: Sequence[bytes | None], width: int | None) -> list[np.ndarray | None]:
    if width and None not in blobs and set(map(len, filter(None, blobs))) == {4 * width}:
        return list(np.frombuffer(b"".join(filter(None, blobs)), "<f4").reshape(-1, width))
    return [np.frombuffer(blob, f"<f{len(blob) // width}") if blob and width else None for blob in blobs]


def _checksum(tokens: Sequence[str]) -> bytes:
    return zlib.crc32("\n".join(tokens).encode()).to_bytes(_CHECKSUM_BYTES)


def _unpacked_tokens(kept: bytes) -> tuple[str, ...]:
    """Return the tokens that an earlier format kept, or none if ``kept`` is only a checksum."""
    return tuple(zlib.decompress(kept).decode().split("\n")) if len(kept) > _CHECKSUM_BYTES else ()
