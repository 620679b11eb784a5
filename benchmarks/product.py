"""The product, run through its command with the defaults of a plain install."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.collection import Run

Results = dict[str, list[dict[str, Any]]]
"""What ``related --json`` printed, by query."""

COMMAND = Path(sys.executable).with_name("haystack-fbc")


def index(
    documents: Iterable[dict[str, Any]], folder: Path, preset: str, like: Path | None = None, entities: str = "rules"
) -> Path:
    """:param like: An index of the same texts, whose digests and vectors are then not made again."""
    if not (done := folder.with_suffix(".done")).exists():
        if like and not folder.exists():
            shutil.copytree(like, folder)
        file = write_lines(folder.with_suffix(".jsonl"), documents)
        options = ["--index", folder, "--preset", preset, "--entities", entities]
        subprocess.run([COMMAND, "index", file, *options], check=True, stdout=sys.stderr)
        done.touch()
    return folder


def related(folder: Path | str, queries: Sequence[dict[str, Any]] | Sequence[str], output: Path) -> Results:
    """Ask for the ten best for each stored id or new document, unless ``output`` already holds the answer."""
    if not output.exists():
        if isinstance(queries[0], str):
            (file := output.with_suffix(".ids")).write_text("\n".join(queries), "utf-8")
            asking = ["--ids", file]
        else:
            asking = ["--file", write_lines(output.with_suffix(".queries.jsonl"), queries)]
        with (draft := output.with_suffix(".draft")).open("w") as printed:
            subprocess.run([COMMAND, "related", "--index", folder, *asking, "--json"], check=True, stdout=printed)
        draft.replace(output)
    return {row["query"]: row["related"] for row in map(json.loads, output.read_text("utf-8").splitlines())}


def delete(folder: Path, ids: Iterable[str]) -> None:
    subprocess.run([COMMAND, "delete", "--index", folder, "--", *ids], check=True, stdout=sys.stderr)


def as_run(results: Results) -> Run:
    return {query: [hit["id"] for hit in hits] for query, hits in results.items()}


def write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path
