"""Writing documents and what goes with them to SQLite's rows, and reading them back."""

import json
import sqlite3
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.idf import Sampled
from haystack_fbc.models.vector_marks import FOREIGN_TOWER, Vector
from haystack_fbc.ranking.batch import Batch, LazyDocument, features_for, foreign_tower, unit_vector
from haystack_fbc.ranking.features import FEATURES_KEY, counted_terms, features_in, with_features
from haystack_fbc.record import Record, SearchEntries, to_json
from haystack_fbc.stores.folder import full_text
from haystack_fbc.stores.folder.database import get_property
from haystack_fbc.stores.interface import search_entries
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.authors import AUTHOR_FIELDS
from haystack_fbc.text.digest import DIGEST_KEY, LANGUAGE_KEY, digest_meta
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.terms import term_keys

_PAGE = 1_000
_WHOLE_ROWS = """SELECT documents.id, meta, content, digest, extras, coalesce(features.data, x''), vector
                 FROM json_each(?) AS wanted CROSS JOIN documents ON documents.row = wanted.value
                 CROSS JOIN bodies USING (row) LEFT JOIN features USING (row) LEFT JOIN vectors USING (row)"""
_AMONG = "IN (SELECT value FROM json_each(?))"


def insert(connection: sqlite3.Connection, document: Record) -> tuple[int, dict[str, Any], bytes, SearchEntries]:
    """Store a document. Return its row number, its ``meta`` as that is stored, its features and its entries."""
    digest = digest_meta(document.meta)
    try:
        meta = to_json({name: value for name, value in document.meta.items() if name != DIGEST_KEY or not digest})
        row = connection.execute(
            "INSERT INTO documents VALUES (NULL, ?, ?, ?)", (document.id, meta, time.time())
        ).lastrowid
        assert row
        entries = document.entries or search_entries(document)
        features = write_body(connection, row, document, entries)
        full_text.add_tokens(connection, row, entries.tokens)
        if document.embedding is not None:
            connection.execute("INSERT INTO vectors VALUES (?, ?)", (row, _packed_vector(document.embedding)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The document {document.id!r} cannot be stored: {error}") from error
    return row, json.loads(meta), features, entries


def write_body(connection: sqlite3.Connection, row: int, document: Record, entries: SearchEntries) -> bytes:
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


def delete(connection: sqlite3.Connection, rows: Sequence[int]) -> None:
    if rows:
        full_text.remove_tokens(connection, rows, partial(tokens_of, connection))
        connection.execute(f"DELETE FROM documents WHERE row {_AMONG}", (json.dumps(rows),))


def tokens_of(connection: sqlite3.Connection, rows: Sequence[int]) -> Iterator[tuple[int, Sequence[str]]]:
    return ((row, search_entries(document).tokens) for row, document in pages(connection, rows))


def fetch(connection: sqlite3.Connection, rows: Sequence[int]) -> list[Record]:
    """Return the documents in ``rows``, in that order."""
    width = get_property(connection, "width")
    stored_rows = connection.execute(_WHOLE_ROWS, (json.dumps(rows),))
    return [_record(stored, json.loads(stored[1]), width) for stored in stored_rows]


def pages(connection: sqlite3.Connection, rows: Sequence[int]) -> Iterator[tuple[int, Record]]:
    """Yield the rows' documents without holding them all."""
    for start in range(0, len(rows), _PAGE):
        yield from zip(rows[start : start + _PAGE], fetch(connection, rows[start : start + _PAGE]), strict=True)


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
    features = dict(connection.execute(f"SELECT row, data FROM features WHERE row {_AMONG}", (json.dumps(rows),)))
    sample = {
        row: Sampled(*terms)
        for row, terms in zip(features, counted_terms(list(features.values())), strict=True)
        if terms
    }
    for row, document in pages(connection, [row for row in rows if row not in sample]):
        digest = digest_meta(document.meta)
        sample[row] = Sampled(digest.get(LANGUAGE_KEY), term_keys(digest.get("terms", "").split()))
    return sample


def unpacked_vectors(blobs: Sequence[bytes | None], width: int | None) -> list[np.ndarray | None]:
    if width and None not in blobs and set(map(len, filter(None, blobs))) == {4 * width}:
        return list(np.frombuffer(b"".join(filter(None, blobs)), "<f4").reshape(-1, width))
    return [np.frombuffer(blob, f"<f{len(blob) // width}") if blob and width else None for blob in blobs]


def rows_of(connection: sqlite3.Connection, ids: Iterable[Any]) -> dict[str, int]:
    """Map those of ``ids`` that are stored to their rows, in the order given."""
    query = "SELECT documents.id, row FROM json_each(?) AS wanted CROSS JOIN documents ON documents.id = wanted.value"
    return dict(connection.execute(query, (json.dumps([id_ for id_ in ids if isinstance(id_, str)]),)))


def ids_of(connection: sqlite3.Connection, rows: Sequence[int]) -> list[str]:
    query = "SELECT documents.id FROM json_each(?) AS wanted CROSS JOIN documents ON row = wanted.value"
    return [id_ for (id_,) in connection.execute(query, (json.dumps(rows),))]


def rows_by_author(connection: sqlite3.Connection, surname: str) -> Iterator[int]:
    """Yield the row of each document whose authors hold the name. Those that it leads come first."""
    fields = ", ".join(f"json_extract(meta, '$.{name}')" for name in AUTHOR_FIELDS)
    # A list of authors stays JSON, in which a letter may be escaped.
    query = f"""SELECT row FROM (SELECT row, coalesce({fields}) AS names FROM documents WHERE json_valid(meta))
                WHERE instr(names, :name) OR instr(names, :escaped) ORDER BY instr(names, :name), row"""
    return (row for (row,) in connection.execute(query, {"name": surname, "escaped": json.dumps(surname).strip('"')}))


def ids_by_link_key(connection: sqlite3.Connection, keys: Collection[str], allowed: np.ndarray) -> dict[str, list[str]]:
    """Return the ids under each of these link keys that has any."""
    query = """SELECT link_keys.key, row, documents.id FROM json_each(?) AS wanted
               CROSS JOIN link_keys ON link_keys.key = wanted.value CROSS JOIN documents USING (row)"""
    return _grouped(connection.execute(query, (json.dumps(list(keys)),)), allowed)


def link_targets(connection: sqlite3.Connection, rows: Sequence[int], allowed: np.ndarray) -> dict[int, list[str]]:
    """Return the ids that each of the rows links to, if it links to any other."""
    # The key of a link is that of its target's address, after a ">".
    query = """SELECT link.row, target.row, documents.id FROM json_each(?) AS wanted
               CROSS JOIN link_keys AS link ON link.row = wanted.value AND link.key > '>' AND link.key < '?'
               CROSS JOIN link_keys AS target ON target.key = substr(link.key, 2) AND target.row != link.row
               CROSS JOIN documents ON documents.row = target.row"""
    return _grouped(connection.execute(query, (json.dumps(rows),)), allowed)


def read_notes(connection: sqlite3.Connection, ids: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    among, values = ("", ()) if ids is None else (f"WHERE id {_AMONG}", (json.dumps(ids),))
    return {id_: json.loads(note) for id_, note in connection.execute(f"SELECT id, note FROM notes {among}", values)}


def write_notes(connection: sqlite3.Connection, notes: Mapping[str, dict[str, Any] | None]) -> None:
    connection.executemany("DELETE FROM notes WHERE id = ?", zip(notes))
    connection.executemany(
        "INSERT INTO notes VALUES (?, ?)", ((id_, json.dumps(note)) for id_, note in notes.items() if note)
    )


def read_overrides(connection: sqlite3.Connection, id_: str | None) -> list[LinkOverride]:
    among, values = ("", ()) if id_ is None else ("WHERE id = ?", (id_.encode(errors="replace").decode(),))
    query = f"SELECT * FROM rulings {among} ORDER BY written, link"
    return [LinkOverride(*stored) for stored in connection.execute(query, values)]


def write_overrides(connection: sqlite3.Connection, overrides: Sequence[LinkOverride]) -> None:
    connection.executemany("INSERT OR REPLACE INTO rulings VALUES (?, ?, ?, ?)", overrides)


def _grouped(matches: Iterable[tuple[Any, int, str]], allowed: np.ndarray) -> dict[Any, list[str]]:
    groups = defaultdict(list)
    for group, row, id_ in matches:
        if allowed[row]:
            groups[group].append(id_)
    return dict(groups)


def _record(stored: Sequence[Any], meta: dict[str, Any], width: int | None) -> Record:
    id_, _, content, digest, extras, features, vector = stored
    text = None if content is None else _expanded(content)
    digest, extras = json.loads(_expanded(digest, text or b"").decode()), {} if extras == "{}" else json.loads(extras)
    digest = with_features(digest, features) if features else digest
    return Record(
        id=id_,
        content=None if text is None else text.decode(),
        meta=meta | ({DIGEST_KEY: digest} if digest else {}),
        embedding=Vector(np.frombuffer(vector, f"<f{len(vector) // width}").tolist()) if vector and width else None,
        score=extras.pop("score", None),
        extras=extras,
    )


def _compressed(data: bytes, dictionary: bytes = b"") -> bytes | str:
    """Return bytes that zlib has compressed, or else the text as it is, where that is no longer."""
    compressor = zlib.compressobj(zdict=dictionary)
    packed = compressor.compress(data) + compressor.flush()
    return packed if len(packed) < len(data) else data.decode()


def _expanded(stored: bytes | str, dictionary: bytes = b"") -> bytes:
    return stored.encode() if isinstance(stored, str) else zlib.decompressobj(zdict=dictionary).decompress(stored)


def _packed_vector(embedding: Sequence[float]) -> bytes:
    """Return a vector as bytes. It uses single precision if that loses nothing, as with a model's output."""
    exact = np.asarray(embedding, "<f8")
    with np.errstate(over="ignore"):
        single = exact.astype("<f4")
    if exact.ndim != 1 or not exact.size or not np.isfinite(single).all():
        raise ValueError("its embedding must be a list of finite numbers, with no NaN.")
    return (single if np.array_equal(single, exact) else exact).tobytes()
