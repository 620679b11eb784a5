"""Growing an index to any size in minutes, with rows that are derived from its real documents.

Indexing a million texts takes hours, so ``_write_rows`` writes straight into the index's tables. It is the only code
in the benchmarks that knows the format. ``search`` does not find the rows that it writes.
"""

import json
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from haystack_fbc import FaissStore
from haystack_fbc.ranking.features import HEADER, SECTIONS, copy_key_of
from haystack_fbc.stores.folder import documents, postings
from haystack_fbc.stores.folder.summaries import STORED_FIELDS, summary_of, write_summaries
from haystack_fbc.stores.interface import search_entries

DESKS = 100

_BLOCK, _NOISE, _DAYS = 1 << 15, 0.35, 4_000


@dataclass(frozen=True)
class Block:
    """Synthetic documents with consecutive row numbers."""

    rows: range
    parents: np.ndarray
    """For each, the place of the real document whose text it has."""
    vectors: np.ndarray
    metas: list[dict[str, object]]
    """The fields in which each differs from its parent."""


def id_of(row: int) -> str:
    return f"synthetic-{row}"


def real_vectors(folder: Path) -> np.ndarray:
    with closing(FaissStore(folder)) as store:
        return np.array([document.embedding for document in store.filter_documents()], np.float32)


def blocks(real: np.ndarray, size: int, *, distinct: bool) -> Iterator[Block]:
    """Yield the documents that bring an index with the ``real`` vectors to ``size``. They are the same each time.

    A copy has its parent's vector. A distinct document mixes that with two other documents' vectors, and with noise.
    """
    first = len(real) + 1
    while first <= size:
        rows = range(first, min(first - first % _BLOCK + _BLOCK, size + 1))
        draw, parents = np.random.default_rng(first), np.array(rows) % len(real)
        vectors = real[parents]
        if distinct:
            shares = -np.sort(-draw.dirichlet([2] * 3, len(rows))).T[:, :, None]
            others = real[draw.integers(len(real), size=(2, len(rows)))]
            vectors = _unit(shares[0] * vectors + (shares[1:] * others).sum(0))
            vectors = _unit(vectors + _NOISE * _unit(draw.normal(size=vectors.shape)))
        days = (date(2010, 1, 1) + timedelta(day) for day in draw.integers(_DAYS, size=len(rows)).tolist())
        metas = [{"date": day.isoformat(), "desk": row % DESKS} for row, day in zip(rows, days, strict=True)]
        yield Block(rows, parents, vectors, metas)
        first = rows.stop


def grow(folder: Path, size: int, *, distinct: bool) -> None:
    """Add synthetic documents to a newly built index, until it holds ``size``."""
    real = real_vectors(folder)
    with closing(sqlite3.connect(folder / "index.sqlite")) as connection:
        # An interrupted run starts again from a new copy, so nothing needs a journal.
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        _write_rows(connection, blocks(real, size, distinct=distinct), distinct=distinct)
        connection.executescript("PRAGMA journal_mode = WAL")


def _write_rows(connection: sqlite3.Connection, new: Iterator[Block], *, distinct: bool) -> None:
    """Store each document as its parent is stored, with its own id, fields and vector.

    A distinct one also gets its own hashes for its copy key, its sentences and half of its terms, so it is no copy to
    the ranker. In the postings, that half is dealt out among the block, so every term stays as common as it was.
    """
    query = "SELECT row, meta, content, digest, data FROM documents JOIN bodies USING (row) JOIN features USING (row)"
    real = connection.execute(f"{query} ORDER BY row").fetchall()
    records = documents.fetch(connection, [row for row, *_ in real])
    counts = (search_entries(record).term_counts for record in records)
    bags = [np.array([(postings.posting_key(term), count) for term, count in bag.items()]) for bag in counts]
    draw = np.random.default_rng(0)
    for block in new:
        salts, summaries = draw.integers(1 << 32, size=len(block.rows), dtype=np.uint32), {}
        rows = zip(block.rows, block.parents, block.vectors, block.metas, salts, strict=True)
        for row, parent, vector, own, salt in rows:
            _, meta, content, digest, features = real[parent]
            meta, features = json.loads(meta) | own, _salted(features, salt) if distinct else features
            connection.execute("INSERT INTO documents VALUES (?, ?, ?, 0)", (row, id_of(row), json.dumps(meta)))
            connection.execute("INSERT INTO bodies VALUES (?, ?, ?, '{}')", (row, content, digest))
            connection.execute("INSERT INTO features VALUES (?, ?)", (row, features))
            connection.execute("INSERT INTO vectors VALUES (?, ?)", (row, vector.tobytes()))
            summaries[row] = summary_of(id_of(row), meta, STORED_FIELDS, copy_key_of(features), "")
        write_summaries(connection, summaries)

        terms, repeats = np.concatenate([bags[parent] for parent in block.parents]).T
        places = np.arange(len(block.rows)).repeat([len(bags[parent]) for parent in block.parents])
        if distinct:
            dealt = np.flatnonzero(draw.random(len(terms)) < 0.5)
            terms[dealt] = draw.permutation(terms[dealt])
        order = np.argsort(terms, kind="stable")
        entries = np.rec.fromarrays([(block.rows[0] + places) % _BLOCK, repeats.clip(max=255)], postings.POSTING)
        keys, starts = np.unique(terms[order], return_index=True)
        blobs = dict(zip(keys.tolist(), map(bytes, np.split(np.asarray(entries)[order], starts[1:])), strict=True))
        (number,) = connection.execute("SELECT max(number) + 1 FROM segments").fetchone()
        segment = postings.Segment(number, block.rows[0], len(block.rows), len(block.rows))
        postings._store(connection, segment, np.bincount(places, repeats).astype("<u4").tobytes(), blobs)  # noqa: SLF001
        connection.commit()
        print(f"Stored {block.rows[-1]:,}.", file=sys.stderr)


def _salted(features: bytes, salt: np.uint32) -> bytearray:
    salted = bytearray(features)
    header = np.frombuffer(salted, HEADER, 1)
    terms_end, sentences_end = header["section_ends"][0, :2]
    terms = np.frombuffer(memoryview(salted)[HEADER.itemsize : terms_end], SECTIONS["terms"])
    sentences = np.frombuffer(memoryview(salted)[terms_end:sentences_end], SECTIONS["sentences"])
    for hashes in (header["copy_key"], header["source"], terms["key"][salt % 2 :: 2], sentences["hash"]):
        hashes ^= salt
    return salted


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)
