"""The product, run through its command with the defaults of a plain install."""

import json
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx

from benchmarks.collection import Run
from haystack_fbc.models.checkpoint import load_checkpoint

Results = dict[str, list[dict[str, Any]]]
"""What ``related --json`` printed, by query."""

COMMAND = Path(sys.executable).with_name("haystack-fbc")
SAME_EVENT, SAME_STORY = ("--find", "same-event"), ("--find", "same-story")


def run(*arguments: object, environment: dict[str, str] | None = None) -> str:
    """Run the command, and return what it printed. Its messages go to our standard error."""
    return subprocess.check_output([COMMAND, *map(str, arguments)], encoding="utf-8", env=environment)


def index(
    documents: Iterable[dict[str, Any]],
    folder: Path,
    preset: str,
    like: Path | None = None,
    entities: str = "rules",
    environment: dict[str, str] | None = None,
    encoder: str | None = None,
) -> Path:
    """Index the documents, unless an earlier run has done so.

    :param like: An index of the same texts, whose digests and vectors are then not made again.
    """
    if not (done := folder.with_suffix(".done")).exists():
        if like and not folder.exists():
            shutil.copytree(like, folder)
        file = write_lines(folder.with_suffix(".jsonl"), documents)
        options = ["--preset", preset, "--entities", entities, *(["--encoder", encoder] if encoder else [])]
        run("index", file, "--index", folder, *options, environment=environment)
        done.touch()
    return folder


def related(
    folder: Path | str, queries: Sequence[dict[str, Any]] | Sequence[str], output: Path, *options: str | Path
) -> Results:
    """Ask for the ten best for each stored id or new document, unless ``output`` already holds the answer."""
    if not output.exists():
        if isinstance(queries[0], str):
            (file := output.with_suffix(".ids")).write_text("\n".join(queries), "utf-8")
            asking = ["--ids", file]
        else:
            asking = ["--file", write_lines(output.with_suffix(".queries.jsonl"), queries)]
        output.write_text(run("related", "--index", folder, *asking, *options, "--json"), "utf-8")
    return {row["query"]: row["related"] for row in map(json.loads, output.read_text("utf-8").splitlines())}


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


def stories(folder: Path, state: Path, *options: str | Path) -> list[list[str]]:
    """Return each story's ids. An earlier run that left ``state`` is not repeated."""
    printed = run("stories", "--index", folder, "--state", state, *options, "--json")
    return [json.loads(line)["documents"] for line in printed.splitlines()]


def delete(folder: Path, ids: Iterable[str]) -> None:
    run("delete", "--index", folder, "--", *ids)


def as_run(results: Results) -> Run:
    return {query: [hit["id"] for hit in hits] for query, hits in results.items()}


def write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


@contextmanager
def service(
    folder: Path, environment: dict[str, str] | None = None, *options: str
) -> Iterator[tuple[httpx.Client, int]]:
    """Serve an index, and give a client for it and the server's process id."""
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
            yield client, server.pid
        finally:
            server.terminate()
