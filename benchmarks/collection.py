"""A labelled collection, and the score of a run on it."""

import gzip
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Run = dict[str, list[str]]
"""For each query's id, the ids that were found, best first."""

DEPTH = 10


@dataclass(frozen=True, kw_only=True)
class Collection:
    name: str
    split: str
    documents: list[dict[str, Any]]
    related: dict[str, set[str]]
    """The split's queries."""

    @classmethod
    def read(cls, folder: Path, split: str) -> "Collection":
        labels = read_lines(folder / "labels.jsonl.gz")
        # The command takes the white space off an id.
        asked = (row for row in labels if row["split"] == split and row["related"])
        related = {row["id"].strip(): set(map(str.strip, row["related"])) for row in asked}
        documents = [row | {"id": row["id"].strip()} for row in read_lines(folder / "documents.jsonl.gz")]
        return cls(name=folder.name, split=split, documents=documents, related=related)

    @property
    def is_papers(self) -> bool:
        return self.name.startswith("papers")

    @property
    def texts(self) -> list[str]:
        return [f"{document.get('title', '')}. {document.get('content', '')}" for document in self.documents]

    def ndcg(self, run: Run) -> np.ndarray:
        """Return nDCG@10, in percent, for each query that the run has."""
        discounts = [1 / math.log2(rank + 2) for rank in range(DEPTH)]
        return 100 * np.array(
            [
                sum(gain for gain, id_ in zip(discounts, run[query], strict=False) if id_ in related)
                / sum(discounts[: len(related)])
                for query, related in self.related.items()
                if query in run
            ]
        )


def read_lines(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def with_interval(values: np.ndarray) -> str:
    """The mean, and half the width of its 95% interval."""
    return f"{values.mean():.1f} ± {1.96 * values.std(ddof=1) / math.sqrt(len(values)):.1f}"
