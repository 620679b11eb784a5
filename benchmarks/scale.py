"""Time a query and a cold command on a small index, on a large one, and on a large one that is full of copies.

The indexes take turns, and nothing else should run. They are kept in the work folder.
"""

import random
import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from haystack import Document, Pipeline

from benchmarks import product, synthetic
from benchmarks.collection import DEPTH, Collection
from benchmarks.running import arguments, print_table
from benchmarks.timing import take_turns
from haystack_fbc import FaissStore, QueryPreparer, RelatedRetriever, load_pipeline

Row = dict[str, Any]

# Whole articles would need twice the disk.
_CHARACTERS = 2_000
_ONE_DESK = {"field": "meta.desk", "operator": "==", "value": 7}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--small", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=40)
    options = parser.parse_args()
    articles = Collection.read(options.data / "news-politics", options.split).documents
    articles = [row | {"content": row["content"][:_CHARACTERS]} for row in articles]
    random.Random(0).shuffle(articles)
    last, new, stored = articles[0], articles[1 : 1 + options.queries], articles[1 + options.queries :]
    real = product.index(stored, options.work / "scale" / f"real-{len(stored)}", "news")
    copies = options.large // len(stored)
    folders = {
        f"{options.small:,} distinct": _grown(real, options.small, last, distinct=True),
        f"{options.large:,} distinct": (large := _grown(real, options.large, last, distinct=True)),
        f"{options.large:,}, with {copies} copies of each text": _grown(real, options.large, last, distinct=False),
    }
    pipelines = {name: load_pipeline("news", index=folder, fast=True) for name, folder in folders.items()}
    by_id = [{"query_id": row["id"]} for row in stored[: options.queries]]
    by_text = [{"query": Document.from_dict(row)} for row in new]
    filtered = [asked | {"filters": _ONE_DESK} for asked in by_text]
    rows = {
        "A stored id, ms": _timed(Pipeline.run, pipelines, by_id),
        "A new article, ms": _timed(Pipeline.run, pipelines, by_text),
        "The same, with a filter that passes 1%, ms": _timed(Pipeline.run, pipelines, filtered),
        "A cold `related --text`, ms": _timed(_ask_cold, folders, new[: max(options.queries // 10, 2)]),
    }
    print_table({name: {title: row[name] for title, row in rows.items()} for name in folders})
    recall = _recall(large, synthetic.blocks(synthetic.real_vectors(real), options.large - 1, distinct=True), new)
    print(f"At {options.large:,}, the candidates hold {recall:.1%} of the {DEPTH} nearest synthetic vectors.")


def _grown(real: Path, size: int, last: Row, *, distinct: bool) -> Path:
    folder = real.with_name(f"{real.name}-{'distinct' if distinct else 'copies'}-{size}")
    if not folder.with_suffix(".done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        synthetic.grow(shutil.copytree(real, folder), size - 1, distinct=distinct)
    # The command adds the last document, and so saves whatever an index keeps for a quick start.
    return product.index([last], folder, "news")


def _ask_cold(folder: Path, row: Row) -> str:
    return product.run("related", "--index", folder, "--text", row["content"])


def _timed(work: Callable[[Any, Any], object], indexes: dict[str, Any], queries: Sequence[Any]) -> dict[str, str]:
    """Return each index's median, and how many times the first index's that is."""
    timed = take_turns({name: partial(work, index) for name, index in indexes.items()}, queries, warm_up=1)
    first = next(iter(timed.values())).median
    return {name: f"{1e3 * each.median:,.0f} ({each.median / first:.1f} times)" for name, each in timed.items()}


def _recall(folder: Path, blocks: Iterable[synthetic.Block], articles: Sequence[Row]) -> float:
    """Return the share of the exactly nearest synthetic vectors that is among the retriever's 100 candidates."""
    preparer, retriever = QueryPreparer(store := FaissStore(folder)), RelatedRetriever(store, top_k=100)
    queries = [preparer.run(Document.from_dict(row))["query"] for row in articles]
    vectors = np.array([query.embedding for query in queries], np.float32)
    rows, cosines = zip(*((block.rows, vectors @ block.vectors.T) for block in blocks), strict=True)
    nearest = np.concatenate(rows)[np.argsort(-np.hstack(cosines))[:, :DEPTH]]
    shares = []
    for query, wanted in zip(queries, nearest, strict=True):
        found = {document.id for document in retriever.run(query)["documents"]}
        shares += [synthetic.id_of(row) in found for row in wanted]
    return float(np.mean(shares))


if __name__ == "__main__":
    main()
