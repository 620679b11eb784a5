"""A labelled collection, its drafts, and the measures of a system's results on it."""

import gzip
import json
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.running import Cell
from haystack_fbc_training.evaluation.metrics import THRESHOLD, ndcg_at_10, pair_figures

Fields = dict[str, Any]
"""A line of a data set, such as a document."""
Run = dict[str, list[str]]
"""For each query's id, the ids that were found, best first."""
Results = dict[str, list[Fields]]
"""The same, with each result's ``id`` and ``score``."""


@dataclass(frozen=True, kw_only=True)
class Collection:
    name: str
    split: str
    documents: list[Fields]
    related: dict[str, set[str]]
    """The split's queries, each with its partners."""

    @classmethod
    def read(cls, folder: Path, split: str) -> "Collection":
        labels = read_lines(folder / "labels.jsonl.gz")
        # The command takes the white space off an id.
        queries = (row for row in labels if row["split"] == split and row["related"])
        related = {row["id"].strip(): set(map(str.strip, row["related"])) for row in queries}
        documents = [row | {"id": row["id"].strip()} for row in read_lines(folder / "documents.jsonl.gz")]
        return cls(name=folder.name, split=split, documents=documents, related=related)

    @property
    def is_papers(self) -> bool:
        return self.name.startswith("papers")

    @property
    def ids(self) -> list[str]:
        return [document["id"] for document in self.documents]

    @property
    def texts(self) -> list[str]:
        return [f"{document.get('title', '')}. {document.get('content', '')}" for document in self.documents]

    def ndcg(self, run: Run) -> np.ndarray:
        """Return nDCG@10, in percent, for each query that the run has."""
        return 100 * np.array(
            [
                ndcg_at_10(np.array([id_ in partners for id_ in run[query]]), len(partners))
                for query, partners in self.related.items()
                if query in run
            ]
        )

    def score_figures(self, results: Results) -> dict[str, Cell]:
        """Return how far the scores can be trusted: their calibration, and what ``--min-score 0.5`` lets through."""
        lists = [[(hit["score"], hit["id"] in self.related[query]) for hit in results[query]] for query in results]
        scores, labels = map(np.array, zip(*(hit for hits in lists for hit in hits), strict=True))
        error = pair_figures(scores, labels, [0] * len(labels))["calibration_error"].value / 100
        has_partner = [any(is_partner and score >= THRESHOLD for score, is_partner in hits) for hits in lists]
        return {
            "Calibration error": f"{error:.3f}",
            "Lists with a true partner at 0.5, %": 100.0 * np.array(has_partner),
            "Links at 0.5 that are right, %": 100 * labels[scores >= THRESHOLD].mean(),
        }


@dataclass(frozen=True)
class Draft:
    head: Fields
    """Its id, title, abstract and date."""
    passages: dict[str, Fields]
    """Its labelled paragraphs, by id."""

    @property
    def texts(self) -> dict[str, str]:
        return {id_: " ".join(row["content"].split()) for id_, row in self.passages.items()}

    def as_query(self) -> Fields:
        return self.head | {"content": "\n\n".join(filter(None, [self.head["content"], *self.texts.values()]))}


def read_drafts(folder: Path, split: str) -> tuple[Collection, list[Draft]]:
    """Return a library, and the drafts that its split's passages are in."""
    collection = Collection.read(folder, split)
    heads, drafts = {row["id"]: row for row in read_lines(folder / "drafts.jsonl.gz")}, {}
    for row in read_lines(folder / "passages.jsonl.gz"):
        if row["id"] in collection.related:
            fields = heads.get(row["draft"], {})
            head = {name: " ".join(fields.get(name, "").split()) for name in ("title", "content")}
            draft = drafts.setdefault(row["draft"], Draft(head | {"id": row["draft"], "date": row["date"]}, {}))
            draft.passages[row["id"]] = row
    return collection, list(drafts.values())


def read_lines(path: Path) -> list[Fields]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def as_run(results: Results) -> Run:
    return {query: [hit["id"] for hit in hits] for query, hits in results.items()}


def without(field: str, documents: list[Fields]) -> list[Fields]:
    return [{name: value for name, value in document.items() if name != field} for document in documents]


def day_of(document: Fields) -> int:
    return date.fromisoformat(document["date"][:10]).toordinal()


def b_cubed(groups: list[list[str]], stories: dict[str, str]) -> float:
    """Return the F1 of B-cubed precision and recall, in percent, over the articles that ``stories`` labels."""
    sizes, precision, recall = Counter(stories.values()), 0.0, 0.0
    for group in groups:
        shares = Counter(stories[id_] for id_ in group if id_ in stories)
        precision += sum(count**2 / shares.total() for count in shares.values())
        recall += sum(count**2 / sizes[story] for story, count in shares.items())
    return 200 * precision * recall / (precision + recall) / len(stories)
