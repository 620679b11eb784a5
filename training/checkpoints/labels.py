"""Derive labels from the data sets, for ``haystack-fbc-train mine``. The Makefile runs this."""

import gzip
import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

app = typer.Typer(help=__doc__)


@app.command()
def stories(data: Path, output: Path) -> None:
    """Give each article of news-politics the story and split of the one that stands for its event in news-stories."""
    labelled = {row["id"]: row for row in _read(data / "news-stories" / "stories.jsonl.gz")}
    labels = []
    for row in _read(data / "news-politics" / "labels.jsonl.gz"):
        if other := next((id_ for id_ in (row["id"], *row["related"]) if id_ in labelled), None):
            labels.append(labelled[other] | {"id": row["id"]})
    _write(output, labels)


@app.command()
def citing_sentences(library: Path, output: Path, most: int = 900, paragraphs: bool = False) -> None:
    """Write a library's citing sentences as passages with labels.

    With --paragraphs, the paragraphs are queries too, and each sentence names its own.
    """
    label_of = {row["id"]: row for row in _read(library / "labels.jsonl.gz")}
    whole = [row for row in _read(library / "passages.jsonl.gz") if row["id"] in label_of]
    citing = [(row, sentence) for row in whole for sentence in row["sentences"] if sentence["cites"]]
    passages, labels = (whole, list(label_of.values())) if paragraphs else ([], [])
    for row, sentence in random.Random(0).sample(citing, min(most, len(citing))):
        id_, text = f"{row['id']}:{sentence['start']}", row["content"][sentence["start"] : sentence["end"]]
        within = {"paragraph": row["id"]} if paragraphs and len(row["sentences"]) > 1 else {}
        passages.append({"id": id_, "draft": row["draft"], "date": row["date"], "content": text} | within)
        labels.append(label_of[row["id"]] | {"id": id_, "related": sentence["cites"]})
    _write(output / "passages.jsonl", ({key: row[key] for key in row if key != "sentences"} for row in passages))
    _write(output / "labels.jsonl", labels)


def _read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def _write(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


if __name__ == "__main__":
    app()
