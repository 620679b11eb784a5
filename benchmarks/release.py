"""Time this code against a release, installed from git, on news-politics. They take turns. Nothing else should run."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import product
from benchmarks.collection import Collection
from benchmarks.drafts import read_drafts
from benchmarks.running import arguments, print_rows
from benchmarks.timing import seconds_for

Row = dict[str, Any]
Seconds = dict[str, list[float]]
"""For each kind of work, the release's time and ours."""

_ROOT = Path(__file__).parents[1]
_PARTS = ("indexing", "queries", "cold", "all", "service", "chapter")
_CLIENTS, _RAW_CANDIDATES, _WARM_UP = 16, 20, 5
_SHARDS, _PARAGRAPHS, _LIBRARY = 5, 20, 1_000


@dataclass(frozen=True)
class Version:
    folder: Path
    """Holds its indexes."""
    code: Path | None
    """Where it is installed. ``None`` is this code."""

    @property
    def index(self) -> Path:
        return self.folder / "index"

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | ({"PYTHONPATH": str(self.code)} if self.code else {})

    def run(self, *given: object) -> None:
        subprocess.run([product.COMMAND, *map(str, given)], check=True, capture_output=True, env=self.environment)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--release", default="4d3ee49")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--articles", type=int, default=1_000, help="How many are indexed against the clock.")
    options = parser.parse_args()
    work = options.work.resolve() / "release"
    versions = [Version(work / options.release, _install(options.release, work)), Version(work / "ours", None)]
    collection = Collection.read(options.data / "news-politics", options.split)
    for version in versions:
        if not version.index.exists():
            version.run(
                "index",
                options.data / "news-politics/documents.jsonl.gz",
                "--index",
                version.index,
                "--entities",
                "rules",
            )
    queries = random.Random(0).sample(
        [each for each in collection.documents if each["id"] in collection.related], 2 * options.queries
    )
    parts = {
        "indexing": lambda: _indexing(versions, collection.documents[: options.articles]),
        "queries": lambda: _queries(versions, queries[: options.queries], collection),
        "cold": lambda: _cold(versions, queries[:7]),
        "all": lambda: _all(versions),
        "service": lambda: _service(versions, queries),
        "chapter": lambda: _chapter(versions, options.data),
    }
    rows = {}
    for name, (theirs, ours) in (each for part in options.parts for each in parts[part]().items()):
        rows[name] = {
            "The release, ms": f"{1e3 * theirs:,.0f}",
            "Ours, ms": f"{1e3 * ours:,.0f}",
            "Times as fast": f"{theirs / ours:.2f}",
        }
    print_rows(rows)
    theirs, ours = (sum(file.stat().st_size for file in each.index.iterdir()) for each in versions)
    print(f"The index takes {ours / theirs:.2f} times the release's disk.")


def _install(commit: str, work: Path) -> Path:
    """Both versions share this environment's libraries."""
    if not (code := work / commit / "code").exists():
        source = f"git+{_ROOT.resolve().as_uri()}@{commit}"
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", code, source], check=True
        )
    return code


def _medians(works: Sequence[Callable[[Any], float]], inputs: Sequence[Any], warm_up: int) -> list[float]:
    return np.median([[work(each) for work in works] for each in inputs][warm_up:], axis=0).tolist()


def _indexing(versions: Sequence[Version], documents: Sequence[Row]) -> Seconds:
    def index(version: Version, count: int) -> float:
        shutil.rmtree(folder := version.folder / "timed", ignore_errors=True)
        file = product.write_lines(version.folder / "timed.jsonl", documents[:count])
        return seconds_for(partial(version.run, "index", file, "--index", folder, "--entities", "rules")) / count

    return {
        "Indexing, for each article": _medians(
            [partial(index, each) for each in versions], [1, *[len(documents)] * 2], 1
        )
    }


def _queries(versions: Sequence[Version], queries: Sequence[Row], collection: Collection) -> Seconds:
    def raw_lists() -> list[list[Row]]:
        import bm25s

        searcher = bm25s.BM25()
        searcher.index(bm25s.tokenize(collection.texts, show_progress=False), show_progress=False)
        asked = bm25s.tokenize([each["content"] for each in queries], show_progress=False)
        found, _ = searcher.retrieve(asked, k=_RAW_CANDIDATES + 1, show_progress=False)
        return [
            [query, *(collection.documents[at] for at in places)] for query, places in zip(queries, found, strict=True)
        ]

    alone = [[each] for each in queries]
    jobs = {
        "One new article as the query": ("new", alone),
        "fast=True, by a stored id": ("fast", alone),
        f"FBCRanker alone, on {_RAW_CANDIDATES} raw candidates": ("raw", raw_lists()),
    }
    with ExitStack() as stack:
        contestants = [stack.enter_context(_contestant(each)) for each in versions]
        return {
            name: _medians(contestants, [{"kind": kind, "documents": each} for each in lists], _WARM_UP)
            for name, (kind, lists) in jobs.items()
        }


@contextmanager
def _contestant(version: Version) -> Iterator[Callable[[Row], float]]:
    command = [sys.executable, Path(__file__).with_name("contestant.py"), version.index]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=version.environment, **pipes) as process:

        def timed(job: Row) -> float:
            # The other side's threads spin for a moment after their work.
            time.sleep(0.05)
            print(json.dumps(job), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield timed


def _cold(versions: Sequence[Version], queries: Sequence[Row]) -> Seconds:
    def ask(version: Version, query: Row) -> float:
        return seconds_for(partial(version.run, "related", "--index", version.index, "--text", query["content"]))

    return {"A cold haystack-fbc related": _medians([partial(ask, each) for each in versions], queries, 1)}


def _all(versions: Sequence[Version]) -> Seconds:
    def listed(version: Version, shard: int) -> float:
        (file := version.folder / "all.jsonl").unlink(missing_ok=True)
        asking = ("related", "--index", version.index, "--all", "--shard", f"{shard}/{_SHARDS}", "--output", file)
        return seconds_for(partial(version.run, *asking)) / len(file.read_bytes().splitlines())

    return {"related --all, for each list": _medians([partial(listed, each) for each in versions], [1], 0)}


def _chapter(versions: Sequence[Version], data: Path) -> Seconds:
    collection, drafts = read_drafts(data / "passages-biomedicine", "test")
    draft = max(drafts, key=lambda each: len(each.passages))
    text = "\n\n".join([draft.head["title"], *list(draft.texts.values())[:_PARAGRAPHS]])

    def ask(version: Version, text: str) -> float:
        if not (library := version.folder / "library").exists():
            file = product.write_lines(version.folder / "library.jsonl", collection.documents[:_LIBRARY])
            version.run("index", file, "--index", library, "--preset", "citations", "--entities", "rules")
        (file := version.folder / "chapter.txt").write_text(text, "utf-8")
        return seconds_for(partial(version.run, "related", "--index", library, "--file", file, "--by", "sentence"))

    seconds = _medians([partial(ask, each) for each in versions], [text[:500], text], 1)
    return {f"{_PARAGRAPHS} paragraphs by sentence, in a library of {_LIBRARY:,}": seconds}


def _service(versions: Sequence[Version], queries: Sequence[Row]) -> Seconds:
    """Half of the requests name an id, and half bring a text. None comes twice."""
    bodies = [
        {"id": e["id"]} if at % 2 else {"text": e["content"], "title": e["title"]} for at, e in enumerate(queries)
    ]
    with ExitStack() as stack, ThreadPoolExecutor(_CLIENTS) as pool:

        def answer(client: Any, some: Sequence[Row]) -> float:
            answers = pool.map(lambda body: client.post("/related", json=body).raise_for_status(), some)
            return seconds_for(lambda: list(answers)) / len(some)

        clients = [stack.enter_context(product.service(each.index, each.environment))[0] for each in versions]
        rounds = [bodies[at::4] for at in range(4)]
        seconds = _medians([partial(answer, each) for each in clients], rounds, 1)
    return {f"The service with {_CLIENTS} clients, for each request": seconds}


if __name__ == "__main__":
    main()
