"""Measure a store of up to a million documents, and beside faiss-haystack. Run it again to go on building."""

import random
import re
import resource
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from haystack import Document

from benchmarks import product
from benchmarks.collection import Collection
from benchmarks.running import arguments, print_rows
from benchmarks.synthetic import Blender
from benchmarks.timing import take_turns
from haystack_fbc import FaissStore, RelatedRetriever, load_pipeline
from haystack_fbc.jobs.requests import Scope, Wanted
from haystack_fbc.jobs.search import Search, search
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.retrieval import first_stage
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.opening import as_index

_QUERIES = 100
_ONE_DESK = {"field": "meta.desk", "operator": "==", "value": 7}
_CASES = {"": None, ", 1% filter": _ONE_DESK}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="*", type=int, default=(10_000, 1_000_000))
    parser.add_argument("--peer-size", type=int, default=100_000, help="0 leaves faiss-haystack out.")
    options = parser.parse_args()
    work = options.work
    work.mkdir(parents=True, exist_ok=True)
    collection = Collection.read(options.data / "news-politics", options.split)
    real = FaissStore(product.index(collection.documents, work / collection.name, "news")).filter_documents()
    random.Random(0).shuffle(real)
    queries, blender = real[: _QUERIES + 3], Blender(real[_QUERIES + 3 :], load_checkpoint("news"))
    folders = {size: blender.fill(work / f"blends-{size}", size) for size in options.sizes}
    rows = {}
    for size, folder in folders.items():
        figures, peak = _alone(_time_queries, folder, queries)
        rows[f"{size:,}"] = figures | {"Peak memory, MB": peak} | _alone(_recall, folder, queries)[0]
    print_rows(rows)
    print_rows(_time_searches(folders, queries))
    if options.peer_size:
        print_rows(_beside_peer(blender, options.peer_size, work))


def _alone(function: Callable[..., Any], *given: Any) -> tuple[Any, str]:
    """Run in a fresh process. Return the result, and the process's peak memory."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *given).result()


def _with_peak(function: Callable[..., Any], *given: Any) -> tuple[Any, str]:
    return function(*given), f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f}"


def _time_queries(folder: Path, queries: Sequence[Document]) -> dict[str, str]:
    pipeline = load_pipeline("news", index=folder)
    raw = [Document(content=each.content, meta={"title": each.meta["title"]}) for each in queries]

    def ask(filters: Filters, query: Document) -> object:
        return pipeline.run({"query": query, "filters": filters})

    def ask_among_copies(query: Document) -> object:
        """A large store has hundreds of blends with each text, so every query searches on past them. Leave that out."""
        with patch.object(first_stage, "beyond_copies", lambda scores, *_: scores):
            return ask(None, query)

    systems = {name: partial(ask, each) for name, each in _CASES.items()} | {", not past copies": ask_among_copies}
    timed = take_turns(systems, raw)
    return {label + name: cell for name, each in timed.items() for label, cell in each.cells().items()}


def _time_searches(folders: Mapping[int, Path], queries: Sequence[Document]) -> dict[str, dict[str, str]]:
    """A rare word is one that a single query's title has."""
    words = [re.findall(r"[A-Za-z]{4,}", each.meta["title"]) for each in queries]
    counts = Counter(word for some in words for word in some)
    systems = {}
    for size, folder in folders.items():
        searcher = Searcher(Scope(index=str(folder)))
        systems |= _searches(searcher, size, lambda at: min(words[at], key=lambda word: (counts[word], -len(word))))
    return {name: timed.cells() for name, timed in take_turns(systems, range(len(queries))).items()}


def _searches(searcher: Searcher, size: int, rare: Callable[[int], str]) -> dict[str, Callable[[int], object]]:
    return {
        f"{size:,}: search for a rare word": lambda at: search(searcher, Search(words=rare(at))),
        f"{size:,}: search for US": lambda _: search(searcher, Search(words="US")),
        f"{size:,}: related, by id": lambda at: searcher.related(f"blend-{at}", Wanted()),
    }


def _recall(folder: Path, queries: Sequence[Document]) -> dict[str, str]:
    """The share of the exact search's best 100 that is found: by the whole first stage, and by its vectors alone."""

    def found() -> dict[str, list[set[str]]]:
        retriever, lists = RelatedRetriever(store := FaissStore(folder), top_k=100), {}
        for name, filters in _CASES.items():
            lists[f"Kept{name}"] = [{each.id for each in retriever.run(q, filters)["documents"]} for q in queries]
            lists[f"Kept by vectors{name}"] = [
                set(as_index(store).search(q.embedding, [], 100, filters)[0]) for q in queries
            ]
        return lists

    ours, module = found(), "haystack_fbc.stores.folder.vector_index"
    with patch(f"{module}.EXACT_UP_TO", sys.maxsize), patch(f"{module}.FILE_NAME", "absent"):
        exact = found()
    return {
        name: f"{np.mean([len(a & b) / len(b) for a, b in zip(ours[name], exact[name], strict=True)]):.1%}"
        for name in ours
    }


def _beside_peer(blender: Blender, size: int, work: Path) -> dict[str, dict[str, str]]:
    """The peer holds the same texts and vectors, without our digests."""
    from haystack_integrations.document_stores.faiss import FAISSDocumentStore

    def plain(batch: list[Document]) -> list[Document]:
        return [
            Document(id=e.id, content=e.content, meta={"title": e.meta["title"]}, embedding=e.embedding) for e in batch
        ]

    (more,) = blender.batches(size, size + 100)
    if not (peer := work / f"peer-{size}").exists():
        store = FAISSDocumentStore(embedding_dim=len(more[0].embedding))
        for batch in blender.batches(0, size):
            store.write_documents(plain(batch))
        (draft := work / "peer-draft").mkdir(exist_ok=True)
        store.save(draft / "index")
        draft.rename(peer)
        del store
    runs = {
        "faiss-haystack": (_add_to_peer, peer, plain(more)),
        "FaissStore": (_add, blender.fill(work / f"blends-{size}", size), more),
    }
    rows = {}
    for name, (add, folder, documents) in runs.items():
        shutil.rmtree(copy := work / "copy", ignore_errors=True)
        seconds, peak = _alone(add, shutil.copytree(folder, copy), documents)
        rows[name] = {f"Open {size:,}, add 100 and save, s": f"{seconds:.2f}", "Peak memory, MB": peak}
    return rows


def _add(folder: Path, documents: list[Document]) -> float:
    start = time.perf_counter()
    with closing(FaissStore(folder)) as store:
        store.write_documents(documents)
    return time.perf_counter() - start


def _add_to_peer(folder: Path, documents: list[Document]) -> float:
    from haystack_integrations.document_stores.faiss import FAISSDocumentStore

    start = time.perf_counter()
    store = FAISSDocumentStore(index_path=str(folder / "index"), embedding_dim=len(documents[0].embedding))
    store.write_documents(documents)
    store.save(folder / "index")
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
