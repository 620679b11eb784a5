"""Training data on disk, as ``mine`` writes it and ``fit`` reads it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.text.digest import Digest
from haystack_fbc.text.document import PlainDocument

Split = Literal["train", "dev", "test"]

_DOCUMENTS, _VECTORS, _QUERIES, _ABOUT = "documents.jsonl", "vectors.npy", "queries.jsonl", "mined.json"


@dataclass(frozen=True, kw_only=True)
class Record:
    id: str
    document: PlainDocument
    digest: Digest
    day: int | None = None


@dataclass(frozen=True, kw_only=True)
class Query:
    """Documents are named by their places in the collection."""

    place: int
    split: Split
    story: int
    related: list[int]
    candidates: list[int]
    """What the first stage found, best first."""


@dataclass(frozen=True, kw_only=True)
class Mined:
    name: str
    records: list[Record]
    queries: list[Query]
    vectors: np.ndarray
    tower: str
    """The identity of the tower that made the vectors."""

    def require_tower(self, identity: str) -> None:
        if identity != self.tower:
            raise InputError(f"{self.name} was mined with another tower. Mine it again, with this checkpoint's recipe.")

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        _write_lines(
            folder / _DOCUMENTS,
            ({"id": r.id, **asdict(r.document), "day": r.day, "digest": r.digest.to_meta()} for r in self.records),
        )
        _write_lines(folder / _QUERIES, map(asdict, self.queries))
        np.save(folder / _VECTORS, self.vectors)
        _write_lines(folder / _ABOUT, [{"name": self.name, "tower": self.tower}])


def load_mined(folder: Path) -> Mined:
    if not (folder / _ABOUT).is_file():
        raise InputError(f"{folder} is not training data. Make some with: haystack-fbc-train mine")
    (about,) = _read_lines(folder / _ABOUT)
    records = [
        Record(
            id=row["id"],
            document=PlainDocument(content=row["content"], title=row["title"], keywords=tuple(row["keywords"])),
            digest=Digest.from_meta(row["digest"]),
            day=row["day"],
        )
        for row in _read_lines(folder / _DOCUMENTS)
    ]
    queries = [Query(**row) for row in _read_lines(folder / _QUERIES)]
    return Mined(records=records, queries=queries, vectors=np.load(folder / _VECTORS), **about)


def _write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _read_lines(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
