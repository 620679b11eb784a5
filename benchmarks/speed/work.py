"""Timing each kind of work, alone or in turns with a release.

Each version has indexes that its own code built, which are kept. After a change to what an index stores, delete
``release/ours`` in the work folder.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks import peers, product
from benchmarks.collection import Collection, Fields, read_drafts
from benchmarks.running import Table, seconds_for

Figures = dict[str, list[float]]
"""For each kind of work, our figure and then any release's. The lower one is better."""

KINDS = ("id", "all", "service", "rankers", "page", "indexing", "disk", "cold", "new", "related", "boxes", "chapter")

_ROOT = Path(__file__).parents[2]
_CLIENTS, _PARAGRAPHS = 16, 20


@dataclass(frozen=True)
class Version:
    folder: Path
    """Holds its indexes."""
    code: Path | None = None
    """Where it is installed. ``None`` is this code."""

    @property
    def environment(self) -> dict[str, str] | None:
        return os.environ | {"PYTHONPATH": str(self.code)} if self.code else None

    def index(self, documents: Sequence[Fields], preset: str = "news") -> Path:
        folder = self.folder / f"{preset}-{len(documents)}"
        return product.index(documents, folder, preset, environment=self.environment)

    def milliseconds(self, *command: object) -> float:
        return 1e3 * seconds_for(lambda: product.run(*command, environment=self.environment))


def figures(options: Namespace) -> Table:
    rows = {}
    with ExitStack() as stack:
        race = Race(options, stack)
        for kind in options.kinds:
            for name, (ours, *releases) in getattr(race, f"time_{kind}")().items():
                rows[name] = {"Ours": ours}
                for theirs in releases:
                    rows[name] |= {"The release": theirs, "Ratio": f"{theirs / ours:.2f}"}
                print(name, rows[name], file=sys.stderr)
    return rows


class Race:
    """Each ``time_`` method is a kind of work. None asks a process the same thing twice, so no cache answers."""

    def __init__(self, options: Namespace, stack: ExitStack) -> None:
        """:param stack: It ends the processes that several kinds of work share."""
        work = options.work.resolve() / "release"
        self._versions = [Version(work / "ours")]
        if options.release:
            self._versions.append(Version(work / Path(options.release).name, _installed(options.release, work)))
        self._options, self._collection = options, Collection.read(options.data / "news-politics", options.split)
        self._documents, self._stack = self._collection.documents, stack

    def time_id(self) -> Figures:
        timed, counted = np.array_split(self._sample("id", 1.25), [self._options.queries])
        timing = [{"fast": True, "id": row["id"]} for row in timed]
        counting = [{"fast": True, "id": row["id"], "counts_calls": True} for row in counted]
        return {
            "A stored id through the pipeline, same-event and fast, ms": _medians(self._contestants, timing),
            "The same, in Python calls on a list of 100": _medians(self._contestants, counting, 0),
        }

    def time_all(self) -> Figures:
        def each_list(version: Version) -> float:
            (file := version.folder / "all.jsonl").unlink(missing_ok=True)
            asking = ("--index", version.index(self._documents), "--all", "--output", file, *product.SAME_EVENT)
            return version.milliseconds("related", *asking, "--fast") / len(file.read_bytes().splitlines())

        return {"`related --all`, same-event and fast, ms for each list": list(map(each_list, self._versions))}

    def time_service(self) -> Figures:
        bodies = [{"id": row["id"], "find": "same-event"} for row in self._sample("service", 8)]
        with self._services(fast=True) as clients, ThreadPoolExecutor(_CLIENTS) as pool:

            def each_request(client: httpx.Client, some: Sequence[Fields]) -> float:
                answers = (pool.submit(client.post, "/related", json=body) for body in some)
                return (
                    1e3 * seconds_for(lambda: [future.result().raise_for_status() for future in [*answers]]) / len(some)
                )

            figures = _medians(
                [partial(each_request, client) for client in clients], [bodies[at::4] for at in range(4)]
            )
        return {f"The service with {_CLIENTS} clients, by id, same-event and fast, ms for each request": figures}

    def time_rankers(self) -> Figures:
        lists = peers.raw_lists(self._collection, self._sample("rankers", 0.8))
        figures = {}
        for name, fast, some in (("LightRanker", True, lists[::2]), ("FBCRanker", False, lists[1::2])):
            jobs = [{"fast": fast, "query": query, "candidates": candidates} for query, candidates in some]
            figures[f"`{name}` alone, on {peers.CANDIDATES} raw candidates, ms"] = _medians(self._contestants, jobs)
        return figures

    def time_page(self) -> Figures:
        def get(client: httpx.Client, route: str, row: Fields) -> float:
            return 1e3 * seconds_for(lambda: client.get(route, params={"id": row["id"]}).raise_for_status())

        rows = self._sample("page", 0.7)
        routes = {"An article's page, ms": ("/", rows[::2]), "An article's timeline, ms": ("/timeline", rows[1::2])}
        with self._services(fast=False) as clients:
            return {
                title: _medians([partial(get, client, route) for client in clients], some)
                for title, (route, some) in routes.items()
            }

    def time_indexing(self) -> Figures:
        def each_article(version: Version, documents: Sequence[Fields]) -> float:
            shutil.rmtree(folder := version.folder / "timed", ignore_errors=True)
            file = product.write_lines(version.folder / "timed.jsonl", documents)
            return version.milliseconds("index", file, "--index", folder, "--entities", "rules") / len(documents)

        rounds = [self._documents[:1], self._documents[: self._options.articles]]
        return {"Indexing news, ms for each article": self._in_turn(each_article, rounds)}

    def time_disk(self) -> Figures:
        folders = (version.index(self._documents) for version in self._versions)
        sizes = [sum(file.stat().st_size for file in folder.rglob("*")) for folder in folders]
        return {"The index on disk, kB for each article": [size / 1e3 / len(self._documents) for size in sizes]}

    def time_cold(self) -> Figures:
        def ask(version: Version, row: Fields) -> float:
            return version.milliseconds("related", "--index", version.index(self._documents), "--text", row["content"])

        return {"A cold `related --text`, ms": self._in_turn(ask, self._sample("cold", 0.08))}

    def time_new(self) -> Figures:
        jobs = [{"fast": False, "query": row} for row in self._sample("new", 1)]
        return {"One new article through the pipeline, same-event, ms": _medians(self._contestants, jobs)}

    def time_related(self) -> Figures:
        def between_lines(version: Version, rows: Sequence[Fields]) -> float:
            """The command prints each answer at once, so the time between two leaves its start out."""
            index = version.index(self._documents)
            (file := version.folder / "ids.txt").write_text("\n".join(row["id"] for row in rows), "utf-8")
            command = [product.COMMAND, "related", "--index", index, "--ids", file, "--json"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, env=version.environment) as process:
                times = [time.perf_counter() for _ in process.stdout]
            assert len(times) == len(rows)
            return 1e3 * float(np.median(np.diff(times)))

        rows = self._sample("related", 2)
        return {"`related` by id, in a running process, ms": self._in_turn(between_lines, [rows[::2], rows[1::2]], 0)}

    def time_boxes(self) -> Figures:
        def each_box(version: Version, documents: Sequence[Fields]) -> float:
            # The command keeps notes from one run to the next, so it starts from a new copy.
            shutil.rmtree(folder := version.folder / "boxed", ignore_errors=True)
            index = shutil.copytree(version.index(documents), folder / "index")
            asking = ("--index", index, "--all", "--boxes", folder / "boxes.json")
            return version.milliseconds("related", *asking) / len(documents)

        rows = self._documents[: self._options.articles]
        return {"`related --all --boxes`, ms for each box": self._in_turn(each_box, [rows], 0)}

    def time_chapter(self) -> Figures:
        def ask(version: Version, text: str) -> float:
            index = version.index(library.documents, "citations")
            (file := version.folder / "chapter.txt").write_text(text, "utf-8")
            return version.milliseconds("related", "--index", index, "--file", file, "--by", "sentence")

        library, drafts = read_drafts(self._options.data / "passages-biomedicine", "test")
        draft = max(drafts, key=lambda draft: len(draft.passages))
        text = "\n\n".join([draft.head["title"], *list(draft.texts.values())[:_PARAGRAPHS]])
        return {f"A chapter of {_PARAGRAPHS} paragraphs by sentence, ms": self._in_turn(ask, [text[:500], text])}

    def _sample(self, seed: str, share: float) -> list[Fields]:
        count = min(max(round(share * self._options.queries), 4), len(self._documents))
        return random.Random(seed).sample(self._documents, count)

    def _in_turn(self, work: Callable[[Version, Any], float], inputs: Sequence[Any], warm_up: int = 1) -> list[float]:
        return _medians([partial(work, version) for version in self._versions], inputs, warm_up)

    @cached_property
    def _contestants(self) -> list[Callable[[Fields], float]]:
        def ask(process: subprocess.Popen[str], job: Fields) -> float:
            # The other side's threads spin for a moment after their work.
            time.sleep(0.05)
            print(json.dumps(job), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        contestants, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        for version in self._versions:
            command = [sys.executable, Path(__file__).with_name("contestant.py"), version.index(self._documents)]
            process = self._stack.enter_context(subprocess.Popen(command, env=version.environment, **pipes))
            contestants.append(partial(ask, process))
        return contestants

    @contextmanager
    def _services(self, *, fast: bool) -> Iterator[list[httpx.Client]]:
        with ExitStack() as stack:
            clients = []
            for version in self._versions:
                options = ["--public-fields", "content,date,url", *(["--fast"] if fast else [])]
                serving = product.service(version.index(self._documents), version.environment, *options)
                clients.append(stack.enter_context(serving))
            yield clients


def _installed(release: str, work: Path) -> Path:
    """Install a commit without its dependencies, since both versions share this environment's."""
    if Path(release).is_dir():
        return Path(release).resolve()
    if not (code := work / release / "code").exists():
        source = f"git+{_ROOT.resolve().as_uri()}@{release}"
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", code, source], check=True
        )
    return code


def _medians(works: Sequence[Callable[[Any], float]], inputs: Sequence[Any], warm_up: int = 1) -> list[float]:
    """Give each input to every version in turn, and return each version's median after the first ``warm_up``."""
    return np.median([[work(input_) for work in works] for input_ in inputs][warm_up:], axis=0).tolist()
