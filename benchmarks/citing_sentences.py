"""Write a library's citing sentences as passages with labels, for ``haystack-fbc-train mine``."""

import random
from pathlib import Path

import typer

from benchmarks.collection import read_lines
from benchmarks.product import write_lines


def main(library: Path, output: Path, most: int = 900, paragraphs: bool = False) -> None:
    """With --paragraphs, the paragraphs are queries too, and each sentence names its own."""
    labels = {row["id"]: row for row in read_lines(library / "labels.jsonl.gz")}
    whole = [row for row in read_lines(library / "passages.jsonl.gz") if row["id"] in labels]
    citing = [(row, each) for row in whole for each in row["sentences"] if each["cites"]]
    passages, wanted = (whole, list(labels.values())) if paragraphs else ([], [])
    for row, sentence in random.Random(0).sample(citing, min(most, len(citing))):
        id_, text = f"{row['id']}:{sentence['start']}", row["content"][sentence["start"] : sentence["end"]]
        within = {"paragraph": row["id"]} if paragraphs and len(row["sentences"]) > 1 else {}
        passages.append({"id": id_, "draft": row["draft"], "date": row["date"], "content": text} | within)
        wanted.append(labels[row["id"]] | {"id": id_, "related": sentence["cites"]})
    output.mkdir(parents=True, exist_ok=True)
    write_lines(output / "passages.jsonl", ({key: row[key] for key in row if key != "sentences"} for row in passages))
    write_lines(output / "labels.jsonl", wanted)


if __name__ == "__main__":
    typer.run(main)
