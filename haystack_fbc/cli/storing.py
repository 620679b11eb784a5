"""Running the indexing pipeline over a stream of documents, doing only the work that is new."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from haystack import Document, Pipeline

from haystack_fbc.cli.digesting import digested_ahead
from haystack_fbc.cli.progress import progress_bar
from haystack_fbc.files.columns import FileDocument
from haystack_fbc.loading import load_pipeline
from haystack_fbc.models.checkpoint import canonical_name
from haystack_fbc.presets import preset_for
from haystack_fbc.stores.faiss_store import FaissStore
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.digest import DIGEST_KEY, DigestSettings

_BATCH_DOCUMENTS = 128
_BATCH_CHARACTERS = 4_000_000


def store_documents(
    documents: Iterable[FileDocument], total: int, folder: Path, *, model: str | None, entities: str | None
) -> Counter[str]:
    """Return how many were added, updated and unchanged."""
    counts: Counter[str] = Counter()
    shown = 0
    with closing(FaissStore(folder)) as store, progress_bar("Indexing", total) as advance:
        _refuse_other_settings(store, folder, model, entities)
        pipeline = _indexing_pipeline(store, model, entities)
        batches = _batches(Document(id=each.id, content=each.content, meta=each.meta) for each in documents)
        for batch in digested_ahead((_changed(store, each, counts) for each in batches), _settings(pipeline)):
            if batch:
                pipeline.run({"documents": batch})
            advance(counts.total() - shown)
            shown = counts.total()
    return counts


def _changed(store: FaissStore, batch: list[Document], counts: Counter[str]) -> list[Document]:
    stored = {each.id: each for each in store._fetch([each.id for each in batch])}
    changed = []
    for document in batch:
        old = stored.get(document.id)
        if old and DIGEST_KEY in old.meta:
            # The pipeline keeps the digest and the vector if the text is the same.
            meta = document.meta | {DIGEST_KEY: old.meta[DIGEST_KEY]}
            document = replace(document, meta=meta, embedding=old.embedding)
        is_same = old and old.embedding and (old.content, old.meta) == (document.content, document.meta)
        counts["unchanged" if is_same else "updated" if old else "added"] += 1
        changed += [] if is_same else [document]
    return changed


def rebuild_index(folder: Path, *, model: str | None, entities: str | None) -> int:
    """Index all that is stored afresh, beside the index, and then swap the result in."""
    with (
        closing(FaissStore(folder)) as store,
        tempfile.TemporaryDirectory(prefix=".rebuild-", dir=folder.expanduser()) as scratch,
        closing(FaissStore(scratch)) as draft,
    ):
        revision, total, built = store._revision(), store.count_documents(), store._provenance()
        entities = entities or (built.digest and DigestSettings.from_fingerprint(built.digest).entities)
        pipeline = _indexing_pipeline(draft, model or built.model, entities)
        with progress_bar("Rebuilding", total) as advance:
            for batch in digested_ahead(_batches(store._stream()), _settings(pipeline)):
                pipeline.run({"documents": batch})
                advance(len(batch))
        store._become(draft, revision)
    return total


def _indexing_pipeline(store: FaissStore, model: str | None, entities: str | None) -> Pipeline:
    preset = preset_for(model or store._provenance().model)
    return load_pipeline(f"{preset}-indexing", index=store, model=model, entities=entities)


def _settings(pipeline: Pipeline) -> DigestSettings:
    extractor = pipeline.get_component("extractor")
    return DigestSettings(**{name: getattr(extractor, name) for name in DigestSettings.model_fields}).resolved()


def _refuse_other_settings(store: FaissStore, folder: Path, model: str | None, entities: str | None) -> None:
    """The store refuses them too, but only once there is something to write."""
    built = store._provenance()
    digest = None
    if built.digest and entities:
        digest = DigestSettings.from_fingerprint(built.digest).model_copy(update={"entities": entities}).fingerprint
    built.admit(Provenance(model=model and canonical_name(model), digest=digest), str(folder))


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    characters = 0
    for document in documents:
        batch.append(document)
        characters += len(document.content or "")
        if len(batch) == _BATCH_DOCUMENTS or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
