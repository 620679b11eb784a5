"""Digests and vectors for training data, as one checkpoint would make them."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from haystack_fbc.backends.embedding import Embedder
from haystack_fbc.backends.runner import Runtime
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.files.documents import read_documents
from haystack_fbc.files.options import ReadOptions
from haystack_fbc.files.sources import find_sources
from haystack_fbc.hashing import fingerprint
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.tower import Tower
from haystack_fbc.text.digest import DigestSettings, make_digest
from haystack_fbc.text.fields import MetaFields
from haystack_fbc_training.data.mined import Mined, Record
from haystack_fbc_training.progress import track

_EMBEDDING_BATCH = 256


def read_collection(paths: Sequence[Path], encoding: str | None = None) -> list[FileDocument]:
    sources, _ = find_sources(paths)
    by_id = {
        document.id: document
        for source in sources
        for document in read_documents(source, ReadOptions(encoding=encoding))
    }
    return [document for document in by_id.values() if not document.is_empty]


def cut_to_titles(documents: Sequence[FileDocument], share: float) -> list[FileDocument]:
    return [
        replace(each, content="") if "title" in each.meta and zlib.crc32(each.id.encode()) / 2**32 < share else each
        for each in documents
    ]


def digest_all(documents: Sequence[FileDocument], settings: DigestSettings) -> list[Record]:
    fields = MetaFields()
    records = []
    for document in track(documents, "Digesting"):
        plain, date = fields.plain(document.content, document.meta), document.meta.get("date")
        digest, year = make_digest(plain, settings), int(date[:4]) if date else None
        day, references = fields.day(document.meta), tuple(sorted(fields.cited(document.meta)))
        records.append(Record(id=document.id, document=plain, digest=digest, day=day, year=year, references=references))
    return records


def embed_all(records: Sequence[Record], tower: Tower, runtime: Runtime) -> np.ndarray:
    embedder = Embedder(tower, runtime)
    batches = [records[at : at + _EMBEDDING_BATCH] for at in range(0, len(records), _EMBEDDING_BATCH)]
    return np.concatenate(
        [embedder.embed([Segments.of(r.document, r.digest) for r in batch]) for batch in track(batches, "Embedding")]
    )


def with_digests(mined: Mined, settings: DigestSettings) -> Mined:
    """Digest the data again if ``settings`` differ. It keeps its own recogniser, unless they name one."""
    made_with = mined.records[0].digest.settings
    if settings.accepts(made_with):
        return mined
    entities = settings.entities or DigestSettings.from_fingerprint(made_with).entities
    settings = settings.model_copy(update={"entities": entities})
    records = [replace(each, digest=make_digest(each.document, settings)) for each in track(mined.records, "Digesting")]
    return replace(mined, records=records, tower=None)


def with_vectors(mined: Mined, tower: Tower, runtime: Runtime, cache: Path) -> Mined:
    if mined.tower == tower.identity:
        return mined
    sources = [(record.digest.source, record.digest.settings) for record in mined.records]
    file = cache / f"vectors-{fingerprint(tower.identity, sources)}.npy"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(draft := cache / "draft.npy", embed_all(mined.records, tower, runtime))
        draft.replace(file)
    return replace(mined, vectors=np.load(file), tower=tower.identity)
