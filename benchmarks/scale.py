"""Measure a small index, a large one, and a large one that is full of copies. Nothing else should be running.

Indexing a million texts takes hours, so the indexes grow by rows that are derived from real documents, and written
straight into their tables. The command ``search`` does not find those rows.
"""

import json
import random
import shutil
import sqlite3
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from haystack import Document, Pipeline

from benchmarks import product
from benchmarks.collection import Collection, Fields
from benchmarks.running import Table, arguments, run_parts, take_turns
from haystack_fbc import FaissStore, QueryPreparer, RelatedRetriever, load_pipeline
from haystack_fbc.ranking.features import HEADER, SECTIONS, copy_key_of
from haystack_fbc.stores.folder import documents, postings
from haystack_fbc.stores.folder.summaries import STORED_FIELDS, summary_of, write_summaries
from haystack_fbc.stores.interface import search_entries

# Whole articles would need twice the disk.
_CHARACTERS = 2_000
_ONE_DESK = {"field": "meta.desk", "operator": "==", "value": 7}
_DESKS, _NEAREST = 100, 10
_BLOCK, _NOISE, _DAYS = 1 << 15, 0.35, 4_000


def latency(options: Namespace) -> Table:
    """Time a ``fast`` query and a cold command, with the three indexes taking turns."""
    last, new, stored, real = _articles(options)
    copies = options.large // len(stored)
    folders = {
        f"{options.small:,} distinct": _grown(real, options.small, last, distinct=True),
        f"{options.large:,} distinct": _grown(real, options.large, last, distinct=True),
        f"{options.large:,}, with {copies} copies of each text": _grown(real, options.large, last, distinct=False),
    }
    pipelines = {name: load_pipeline("news", index=folder, fast=True) for name, folder in folders.items()}
    by_id = [{"query_id": row["id"]} for row in stored[: options.queries]]
    by_text = [{"query": Document.from_dict(row)} for row in new]
    filtered = [request | {"filters": _ONE_DESK} for request in by_text]
    return {
        "A stored id, ms": _timed(Pipeline.run, pipelines, by_id),
        "A new article, ms": _timed(Pipeline.run, pipelines, by_text),
        "The same, with a filter that passes 1%, ms": _timed(Pipeline.run, pipelines, filtered),
        "A cold `related --text`, ms": _timed(_ask_cold, folders, new[: max(options.queries // 10, 2)]),
    }


def recall(options: Namespace) -> Table:
    """Return the share of the exactly nearest synthetic vectors that is among the retriever's 100 candidates."""
    last, new, _, real = _articles(options)
    store = FaissStore(_grown(real, options.large, last, distinct=True))
    preparer, retriever = QueryPreparer(store), RelatedRetriever(store, top_k=100)
    queries = [preparer.run(Document.from_dict(row))["query"] for row in new]
    vectors = np.array([query.embedding for query in queries], np.float32)
    synthetic = blocks(real_vectors(real), options.large - 1, distinct=True)
    rows, cosines = zip(*((block.rows, vectors @ block.vectors.T) for block in synthetic), strict=True)
    nearest = np.concatenate(rows)[np.argsort(-np.hstack(cosines))[:, :_NEAREST]]
    is_found = []
    for query, wanted in zip(queries, nearest, strict=True):
        candidates = {document.id for document in retriever.run(query)["documents"]}
        is_found += [id_of(row) in candidates for row in wanted]
    return {f"{options.large:,} distinct": {f"Of the {_NEAREST} nearest vectors, %": 100 * np.mean(is_found)}}


def _articles(options: Namespace) -> tuple[Fields, list[Fields], list[Fields], Path]:
    """Return the article that is indexed last, those that are new queries, and the stored ones with their index."""
    articles = Collection.read(options.data / "news-politics", options.split).documents
    articles = [row | {"content": row["content"][:_CHARACTERS]} for row in articles]
    random.Random(0).shuffle(articles)
    last, new, stored = articles[0], articles[1 : 1 + options.queries], articles[1 + options.queries :]
    return last, new, stored, product.index(stored, options.work / "scale" / f"real-{len(stored)}", "news")


def _grown(real: Path, size: int, last: Fields, *, distinct: bool) -> Path:
    folder = real.with_name(f"{real.name}-{'distinct' if distinct else 'copies'}-{size}")
    if not folder.with_suffix(".done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        grow(shutil.copytree(real, folder), size - 1, distinct=distinct)
    # The command adds the last document, and so saves whatever an index keeps for a quick start.
    return product.index([last], folder, "news")


def _ask_cold(folder: Path, row: Fields) -> str:
    return product.run("related", "--index", folder, "--text", row["content"])


def _timed(work: Callable[[Any, Any], object], indexes: dict[str, Any], queries: Sequence[Any]) -> dict[str, str]:
    """Return each index's median, and how many times the first index's that is."""
    timed = take_turns({name: partial(work, index) for name, index in indexes.items()}, queries, warm_up=1)
    first = next(iter(timed.values())).median
    return {name: f"{1e3 * result.median:,.0f} ({result.median / first:.1f} times)" for name, result in timed.items()}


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
        metas = [{"date": day.isoformat(), "desk": row % _DESKS} for row, day in zip(rows, days, strict=True)]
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


PARTS = {"latency": latency, "recall": recall}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--small", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=40)
    run_parts(parser, PARTS)
