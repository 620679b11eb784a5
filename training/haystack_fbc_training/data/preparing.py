"""Digests, features and vectors for training data, as one checkpoint would make them."""

import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from haystack_fbc import record as stored
from haystack_fbc.jobs.searcher import as_record
from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.token_states import TOKEN_STATES_KEY, Projection
from haystack_fbc.models.tower import Tower
from haystack_fbc.ranking.analysis import Analyser
from haystack_fbc.ranking.features import features_in
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.documents import find_sources, read_documents
from haystack_fbc.readers.row import ReadOptions, bare_name
from haystack_fbc.stores.folder.database import FILE_NAME
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, digest_of
from haystack_fbc.text.fields import ADDRESS_FIELDS, MetaFields
from haystack_fbc_training.console import track
from haystack_fbc_training.data.mined import FIELDS, Mined, Record, batch_of, text_meta

_EMBEDDING_BATCH = 256
_VECTOR = "fbc_vector"
_PROJECTED_DOCUMENTS = 1_000


def read_collection(paths: Sequence[Path], encoding: str | None = None) -> list[FileDocument]:
    """Read files, or the folder of an index."""
    indexes = [path for path in paths if (path / FILE_NAME).is_file()]
    sources, _ = find_sources([path for path in paths if path not in indexes])
    by_id = {
        document.id: document
        for source in sources
        for document in read_documents(source, ReadOptions(encoding=encoding))
    }
    by_id |= {document.id: document for path in indexes for document in _stored_in(path)}
    return [document for document in by_id.values() if not document.is_empty]


def with_links(documents: Sequence[FileDocument]) -> list[FileDocument]:
    """Add the articles that each one's text links to, to its references."""
    index = FolderIndex(None)
    index.apply(stored.Record(id=document.id, meta=_addresses(document)) for document in documents)
    linked = IndexView(index, Audience(unpublished=True)).with_links(list(map(as_record, documents)))
    return [replace(document, meta=other.meta) for document, other in zip(documents, linked, strict=True)]


def _addresses(document: FileDocument) -> dict[str, object]:
    return {name: value for name, value in document.meta.items() if bare_name(name) in ADDRESS_FIELDS}


def _stored_in(folder: Path) -> list[FileDocument]:
    with closing(FolderIndex(folder)) as index:
        return [
            FileDocument(
                id=record.id,
                content=record.content or "",
                meta=record.meta | {_VECTOR: record.embedding},
                location=repr(record.id),
            )
            for record in index.stream()
        ]


def prepared(
    documents: Sequence[FileDocument], settings: DigestSettings, checkpoint: Checkpoint, runtime: Runtime
) -> tuple[list[Record], np.ndarray]:
    """Return the records and their vectors, as indexing makes them. Those that an index has made are used again."""
    preparer, settings = Preparer(checkpoint, runtime, MetaFields()), settings.resolved()
    records, vectors = [], []
    for at in track(range(0, len(documents), _EMBEDDING_BATCH), "Digesting and embedding"):
        batch = documents[at : at + _EMBEDDING_BATCH]
        for document in preparer.prepare(list(map(_with_plain_text, batch)), settings):
            digest = document.meta[DIGEST_KEY]
            record = replace(
                _record(document, Digest.from_meta(digest)), features=features_in(digest, document.content)
            )
            records.append(replace(record, token_states=digest.get(TOKEN_STATES_KEY, "")))
            vectors.append(np.array(document.embedding, np.float32))
    return records, np.array(vectors)


def _with_plain_text(document: FileDocument) -> stored.Record:
    """Give it the text and fields of ``Record.as_stored``, so that its features are of that."""
    record = as_record(document)
    plain = FIELDS.plain(record.content, record.meta)
    kept = {name: record.meta[name] for name in (FIELDS.date, FIELDS.references, DIGEST_KEY) if name in record.meta}
    return replace(record, content=plain.content, meta=kept | text_meta(plain), embedding=document.meta.get(_VECTOR))


def cut_to_titles(documents: Sequence[FileDocument], share: float) -> list[FileDocument]:
    return [
        replace(document, content="")
        if "title" in document.meta and zlib.crc32(document.id.encode()) / 2**32 < share
        else document
        for document in documents
    ]


def digest_all(documents: Sequence[FileDocument], settings: DigestSettings) -> list[Record]:
    plain = MetaFields().plain
    return [
        _record(as_record(document), digest_of(plain(document.content, document.meta), settings))
        for document in track(documents, "Digesting")
    ]


def _record(document: stored.Record, digest: Digest) -> Record:
    fields, meta = MetaFields(), document.meta
    return Record(
        id=document.id,
        document=fields.plain(document.content, meta),
        digest=digest,
        day=fields.day(meta),
        year=period[0].year if (period := fields.period(meta)) else None,
        references=tuple(sorted(fields.cited(meta))),
    )


def fitted_projection(data: Sequence[Mined], tower: Tower, width: int, runtime: Runtime) -> Projection:
    """Fit the projection of the tower's token states, on a sample of each set's documents."""
    by_hash = (sorted(mined.records, key=lambda record: fingerprint(record.id)) for mined in data)
    sample = [record for records in by_hash for record in records[: _PROJECTED_DOCUMENTS // len(data)]]
    embedded = Embedder(tower, runtime, with_states=True).embed_words(*_tower_inputs(sample))
    return Projection.fitted([words.states for _, words in embedded], width)


def _tower_inputs(records: Sequence[Record]) -> tuple[list[Segments], list[str | None]]:
    segments = [Segments.of(record.document, record.digest) for record in records]
    return segments, [record.digest.language for record in records]


def with_digests(mined: Mined, settings: DigestSettings) -> Mined:
    """Digest the data again if ``settings`` differ. It keeps its own recogniser, unless they name one."""
    made_with = mined.records[0].digest.settings
    if settings.accepts(made_with):
        return mined
    entities = settings.entities or DigestSettings.from_fingerprint(made_with).entities
    settings = settings.model_copy(update={"entities": entities})
    records = [
        replace(record, digest=digest_of(record.document, settings), features=b"")
        for record in track(mined.records, "Digesting")
    ]
    return replace(mined, records=records, tower=None)


def with_features(mined: Mined, checkpoint: Checkpoint) -> Mined:
    """Make the features that are missing, or are of another tokenizer than the checkpoint's."""
    settings = DigestSettings.from_fingerprint(mined.records[0].digest.settings)
    batch = Analyser(checkpoint.config.backbone, FIELDS).completed(batch_of(mined.records), settings)
    pairs = zip(mined.records, batch.features, strict=True)
    return replace(mined, records=[replace(record, features=features) for record, features in pairs])


def with_vectors(mined: Mined, tower: Tower, runtime: Runtime, cache: Path) -> Mined:
    """Embed the data again, unless it has this tower's vectors and any token states that it keeps."""
    if mined.tower == tower.identity and not tower.misses_states({TOKEN_STATES_KEY: mined.records[0].token_states}):
        return mined
    sources = [(record.digest.source, record.digest.settings) for record in mined.records]
    projection = tower.projection and zlib.crc32(tower.projection.file)
    if not (file := cache / f"vectors-{fingerprint(tower.identity, projection, sources)}.npz").exists():
        embedder, embedded = Embedder(tower, runtime), []
        for at in track(range(0, len(mined.records), _EMBEDDING_BATCH), "Embedding"):
            embedded += embedder.embed_for_index(*_tower_inputs(mined.records[at : at + _EMBEDDING_BATCH]))
        vectors, states = zip(*embedded, strict=True)
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(draft := cache / "draft.npz", vectors=np.array(vectors), states=np.array(states, bytes))
        draft.replace(file)
    with np.load(file) as saved:
        pairs = zip(mined.records, saved["states"].tolist(), strict=True)
        records = [replace(record, token_states=states.decode()) for record, states in pairs]
        return replace(mined, records=records, vectors=saved["vectors"], tower=tower.identity)
