"""The product, asked through its command and its pipeline, with the defaults of a plain install."""

import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx

from benchmarks.collection import Collection, Fields, Results, without
from benchmarks.running import cached
from haystack_fbc import load_pipeline
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.support.caching import fingerprint

COMMAND = Path(sys.executable).with_name("haystack-fbc")
SAME_EVENT, SAME_STORY = ("--find", "same-event"), ("--find", "same-story")


def run(*arguments: object, environment: dict[str, str] | None = None) -> str:
    """Run the command, and return what it printed. Its messages go to our standard error."""
    return subprocess.check_output([COMMAND, *map(str, arguments)], encoding="utf-8", env=environment)


def index(
    documents: Iterable[Fields],
    folder: Path,
    preset: str,
    *,
    environment: dict[str, str] | None = None,
    encoder: str | None = None,
) -> Path:
    """Index the documents, unless an earlier run has done so."""
    if not (done := folder.with_suffix(".done")).exists():
        file = write_lines(folder.with_suffix(".jsonl"), documents)
        options = ["--preset", preset, "--entities", "rules", *(["--encoder", encoder] if encoder else [])]
        run("index", file, "--index", folder, *options, environment=environment)
        done.touch()
    return folder


def index_without(field: str, documents: list[Fields], whole: Path, preset: str) -> Path:
    """Index the documents without one field, in a copy of their ``whole`` index, so that none is embedded again."""
    if not (folder := Path(f"{whole}-no-{field}")).exists():
        shutil.copytree(whole, folder)
    return index(without(field, documents), folder, preset)


def related_lines(folder: Path, queries: Sequence[Fields] | Sequence[str], *options: str) -> list[Fields]:
    """Return what ``related --json`` prints for stored ids or new documents. It is kept for the next run."""
    name = f"{folder}-{fingerprint(queries, options)}"

    def ask() -> list[Fields]:
        if isinstance(queries[0], str):
            Path(f"{name}.ids").write_text("\n".join(queries), "utf-8")
            source = ["--ids", f"{name}.ids"]
        else:
            source = ["--file", write_lines(Path(f"{name}.jsonl"), queries)]
        return list(map(json.loads, run("related", "--index", folder, *source, *options, "--json").splitlines()))

    return cached(Path(f"{name}.json"), ask)


def related(folder: Path, queries: Sequence[Fields] | Sequence[str], *options: str) -> Results:
    return {line["query"]: line["related"] for line in related_lines(folder, queries, *options)}


def ask_pipeline(folder: Path, model: Path | str, requests: dict[str, Fields]) -> Results:
    """Run the pipeline on each request, and keep the results. Unlike the command, it takes a filter for each query."""

    def ask() -> Results:
        results = {}
        with closing(load_pipeline("news", index=folder, model=model)) as pipeline:
            for name, request in requests.items():
                documents = pipeline.run(request)["ranker"]["documents"]
                results[name] = [{"id": document.id, "score": document.score} for document in documents]
        return results

    return cached(Path(f"{folder}-{fingerprint(str(model), repr(requests))}.json"), ask)


def requests_by_id(collection: Collection, find: str, *, earlier_only: bool) -> dict[str, Fields]:
    """Return a request for each query. For ``earlier_only``, each indexed document needs its ``number``."""
    requests = {}
    for number, id_ in enumerate(collection.ids):
        if id_ in collection.related:
            earlier = {"field": "meta.number", "operator": "<", "value": number} if earlier_only else None
            requests[id_] = {"query_id": id_, "find": find, "filters": earlier}
    return requests


def without_networks(preset: str, folder: Path) -> Path:
    """Save a copy of a checkpoint in which the signals alone order a list."""
    if not folder.exists():
        checkpoint = load_checkpoint(preset)
        scorers = {
            find: scorer.model_copy(update={"in_list": {"signals": scorer.in_list["signals"]}})
            for find, scorer in checkpoint.config.scorers.items()
        }
        replace(checkpoint, config=checkpoint.config.model_copy(update={"scorers": scorers})).save(folder)
    return folder


def stories(folder: Path, *options: str) -> list[list[str]]:
    """Return each story's ids. The state stays beside the index, so a second run groups only what is new."""
    state = f"{folder}-{fingerprint(options)}.stories"
    printed = run("stories", "--index", folder, "--state", state, *options, "--json")
    return [json.loads(line)["documents"] for line in printed.splitlines()]


def write_lines(path: Path, rows: Iterable[Fields]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


@contextmanager
def service(folder: Path, environment: dict[str, str] | None, *options: str) -> Iterator[httpx.Client]:
    """Serve an index, and give a client for it."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    command = [COMMAND, "serve", "--index", folder, "--port", str(port), *options]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
    with client, subprocess.Popen(command, env=environment) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/health")
                    break
                time.sleep(0.1)
            yield client
        finally:
            server.terminate()
