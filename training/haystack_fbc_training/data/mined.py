"""Training data, and its folder as ``mine`` writes it."""

import base64
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Literal

import numpy as np

from haystack_fbc import record as stored
from haystack_fbc.errors import InputError
from haystack_fbc.models.config import Relation
from haystack_fbc.models.token_states import TOKEN_STATES_KEY
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.batch import Batch, LazyDocument, period_ordinals
from haystack_fbc.ranking.features import FEATURES_KEY, features_in, sentence_hash, with_features
from haystack_fbc.ranking.finds import Find, find_named
from haystack_fbc.text.cleaning import squeeze
from haystack_fbc.text.digest import DIGEST_KEY, Digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import MetaFields

Split = Literal["train", "dev", "test"]
Kind = Literal["stories", "references", "weak", "pairs"]

ABOUT_FILE = "mined.json"
FIELDS = MetaFields()

_DOCUMENTS, _VECTORS, _QUERIES = "documents.jsonl", "vectors.npy", "queries.jsonl"


@dataclass(frozen=True, kw_only=True)
class Record:
    id: str
    document: PlainDocument
    digest: Digest
    day: int | None = None
    year: int | None = None
    references: tuple[str, ...] = ()
    draft: str | None = None
    """The id of the draft that it is a passage of. Such a record is only ever a query, and is not in the library."""
    paragraph: str | None = None
    """If it is a sentence, the id of the passage that holds it."""
    features: bytes = b""
    """As a ``Batch`` holds them. ``preparing.with_features`` makes those that are missing."""
    token_states: str = ""
    """As a digest holds them, if the tower keeps any."""

    def meta(self) -> dict[str, Any]:
        day = date.fromordinal(self.day).isoformat() if self.day else self.year and f"{self.year:04}"
        return text_meta(self.document) | {"date": day, "references": list(self.references)}

    def as_stored(self) -> stored.Record:
        """Return it as an index takes it, but for its vector."""
        digest = with_features(self.digest.to_meta(), self.features) | {TOKEN_STATES_KEY: self.token_states}
        meta = self.meta() | {DIGEST_KEY: digest}
        return stored.Record(id=self.id, content=self.document.content, meta=meta)

    def cites(self, horizon: int | None) -> tuple[str, ...]:
        """Return its references, or none if this ``Query.horizon`` hides them."""
        return self.references if horizon is None or (self.year or 0) < horizon else ()


def text_meta(document: PlainDocument) -> dict[str, Any]:
    """Return the fields that features are made from, in the one form that training gives them."""
    return {FIELDS.title: document.title, FIELDS.keywords: list(document.keywords)}


def batch_of(records: Sequence[Record], vectors: np.ndarray | None = None) -> Batch:
    """Return the records as one batch, whose ``rows`` are their positions.

    A batch keeps the arrays that it has unpacked, so read those only from a ``take`` of it.
    """
    metas, documents = [record.meta() for record in records], []
    for record in records:
        documents.append(document := LazyDocument(record.as_stored, FIELDS))
        document.plain = record.document  # Decoding it again would keep a second copy.
    return Batch(
        rows=range(len(records)),
        ids=[record.id for record in records],
        metas=metas,
        documents=documents,
        features=[record.features for record in records],
        periods=[period_ordinals(meta, FIELDS) for meta in metas],
        references=[frozenset(record.references) for record in records],
        restricted=[False] * len(records),
        vectors=[None] * len(records) if vectors is None else list(vectors),
        towers=[None] * len(records),
        fields=FIELDS,
    )


@dataclass(frozen=True, kw_only=True)
class Query:
    """A query with its candidates, identified by their positions. A labelled pair is a query with one candidate."""

    position: int
    split: Split
    story: int
    related: list[int]
    candidates: list[int]
    """What the first stage found, best first."""
    doubtful: list[int] = field(default_factory=list)
    """Other documents that the first stage found, which must not be used as negatives."""
    boilerplate: list[int] = field(default_factory=list)
    """The hashes of the sentences that the first stage found to be boilerplate."""
    horizon: int | None = None
    """Papers of this year or later have their references hidden from the query. At 0, all references are hidden."""


@dataclass(frozen=True, kw_only=True)
class Mined:
    name: str
    kind: Kind = "stories"
    find: FindName | None = None
    """What its labels mean. The default is the usual meaning for the checkpoint's relation."""
    records: list[Record]
    queries: list[Query]
    vectors: np.ndarray | None = None
    tower: str | None = None
    """The identity of the tower that made the vectors."""

    @property
    def has_languages(self) -> bool:
        return any(record.digest.language for record in self.records)

    @property
    def has_whole_queries(self) -> bool:
        """Whether most of its queries have a title, and are no passage of a draft."""
        asking = [self.records[query.position] for query in self.queries]
        return 2 * sum(bool(record.document.title and not record.draft) for record in asking) > len(asking)

    def of(self, split: Split) -> list[Query]:
        return [query for query in self.queries if query.split == split]

    def drafts(self) -> dict[str | None, list[int]]:
        """Return the places of each draft's parts. The record with the draft's own id, if there is one, comes first."""
        positions = {record.id: position for position, record in enumerate(self.records)}
        parts: dict[str | None, list[int]] = {}
        for position, record in enumerate(self.records):
            if record.draft:
                opening = [positions[record.draft]] if record.draft in positions else []
                parts.setdefault(record.draft, opening).extend([position] * (record.id != record.draft))
        return parts

    def find_for(self, relation: Relation) -> Find:
        find = find_named(self.find, relation)
        if find.relation != relation:
            raise InputError(f"{self.name} was mined for {find.name}, which the relation {relation} does not have.")
        return find

    def summary(self) -> str:
        # A query whose references are all hidden is the second list of one that is already counted.
        sizes = (sum(query.horizon != 0 for query in self.of(split)) for split in ("train", "dev", "test"))
        counts = " / ".join(f"{size:,}" for size in sizes)
        what = "pairs" if self.kind == "pairs" else "queries"
        return f"{len(self.records):,} documents; {counts} {what} in train / dev / test"

    def save(self, folder: Path) -> None:
        assert self.vectors is not None
        folder.mkdir(parents=True, exist_ok=True)
        _write_lines(
            folder / _DOCUMENTS,
            (
                {"id": r.id, **asdict(r.document), "day": r.day, "year": r.year, "references": r.references}
                | {"digest": r.digest.to_meta(), "draft": r.draft, "paragraph": r.paragraph}
                | {FEATURES_KEY: base64.b64encode(r.features).decode(), TOKEN_STATES_KEY: r.token_states}
                for r in self.records
            ),
        )
        _write_lines(folder / _QUERIES, map(asdict, self.queries))
        np.save(folder / _VECTORS, self.vectors)
        about = {"name": self.name, "kind": self.kind, "find": self.find, "tower": self.tower}
        _write_lines(folder / ABOUT_FILE, [about])


def load_mined(folder: Path) -> Mined:
    try:
        (about,) = _read_lines(folder / ABOUT_FILE)
        records = [
            Record(
                id=row["id"],
                document=PlainDocument(content=row["content"], title=row["title"], keywords=tuple(row["keywords"])),
                digest=Digest.from_meta(row["digest"]),
                day=row["day"],
                year=row["year"],
                references=tuple(row.get("references", ())),
                draft=row.get("draft"),
                paragraph=row.get("paragraph"),
                features=features_in(row, row["content"]),
                token_states=row.get(TOKEN_STATES_KEY, ""),
            )
            for row in _read_lines(folder / _DOCUMENTS)
        ]
        queries = list(map(_query, _read_lines(folder / _QUERIES)))
        return Mined(records=records, queries=queries, vectors=np.load(folder / _VECTORS), **about)
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is damaged ({error}). Mine it again.") from error


def _query(row: dict[str, Any]) -> Query:
    """Some folders hold the boilerplate as text, and call the position its place."""
    row = {"position" if name == "place" else name: value for name, value in row.items()}
    sentences = row.get("boilerplate", ())
    hashes = {sentence_hash(squeeze(sentence)) if isinstance(sentence, str) else sentence for sentence in sentences}
    return replace(Query(**row), boilerplate=sorted(hashes - {0}))


def _write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _read_lines(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]
