"""The drafts of a set of passages, and asking the product about them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import product
from benchmarks.collection import Collection, Run, read_lines


@dataclass(frozen=True)
class Draft:
    head: dict[str, Any]
    """Its id, title, abstract and date."""
    passages: dict[str, dict[str, Any]]
    """The rows of its labelled paragraphs, by id."""

    @property
    def texts(self) -> dict[str, str]:
        return {id_: " ".join(row["content"].split()) for id_, row in self.passages.items()}

    def as_query(self) -> dict[str, Any]:
        return self.head | {"content": "\n\n".join(filter(None, [self.head["content"], *self.texts.values()]))}


def read_drafts(folder: Path, split: str) -> tuple[Collection, list[Draft]]:
    """Return a set, and the drafts that its split's passages are in."""
    collection = Collection.read(folder, split)
    heads, drafts = {row["id"]: row for row in read_lines(folder / "drafts.jsonl.gz")}, {}
    for row in read_lines(folder / "passages.jsonl.gz"):
        if row["id"] in collection.related:
            given = heads.get(row["draft"], {})
            head = {name: " ".join(given.get(name, "").split()) for name in ("title", "content")}
            draft = drafts.setdefault(row["draft"], Draft(head | {"id": row["draft"], "date": row["date"]}, {}))
            draft.passages[row["id"]] = row
    return collection, list(drafts.values())


def by_paragraph(drafts: list[Draft], folder: Path, output: Path, *flags: str) -> Run:
    """A passage that gets no answer has an empty list."""
    product.related(folder, [each.as_query() for each in drafts], output, "--by", "paragraph", *flags)
    rows = map(json.loads, output.read_text("utf-8").splitlines())
    found = {(row["query"], opening(row["text"])): [hit["id"] for hit in row["related"]] for row in rows}
    return {
        id_: found.get((draft.head["id"], opening(text)), []) for draft in drafts for id_, text in draft.texts.items()
    }


def letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def opening(text: str) -> str:
    return letters(text)[:60]
