"""Turning a collection into queries, each with the candidates that our own first stage finds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haystack_fbc.backends.embedding import Embedder
from haystack_fbc.backends.runner import Runtime
from haystack_fbc.files.documents import FileDocument, find_sources, read_documents
from haystack_fbc.models.backbone import identify
from haystack_fbc.models.config import TowerConfig
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.tower import Tower
from haystack_fbc.text.digest import DigestSettings, make_digest
from haystack_fbc.text.fields import MetaFields
from haystack_fbc_training.copies import Copies
from haystack_fbc_training.first_stage import FirstStage
from haystack_fbc_training.labels import Labels, connect, read_labels
from haystack_fbc_training.mined import Mined, Query, Record
from haystack_fbc_training.progress import track
from haystack_fbc_training.recipe import Recipe

_EMBEDDING_BATCH = 256


def mine(paths: Sequence[Path], labels_file: Path, recipe: Recipe, name: str) -> Mined:
    documents = read_collection(paths)
    labels = read_labels(labels_file, [document.id for document in documents])
    records = digest_all(documents, recipe.digest)
    tower = Tower(TowerConfig(backbone=identify(recipe.backbone, recipe.revision), max_tokens=recipe.tower.max_tokens))
    vectors = embed_all(records, tower)
    idf = IdfTable.count((record.digest.term_counts for record in records), 1)
    queries = _find_candidates(records, vectors, labels, idf)
    return Mined(name=name, records=records, queries=queries, vectors=vectors, tower=tower.identity)


def count_terms(paths: Sequence[Path], recipe: Recipe) -> IdfTable:
    records = digest_all(read_collection(paths), recipe.digest)
    return IdfTable.count((record.digest.term_counts for record in records), recipe.min_term_frequency)


def read_collection(paths: Sequence[Path]) -> list[FileDocument]:
    sources, _ = find_sources(paths)
    by_id = {document.id: document for source in sources for document in read_documents(source)}
    return [document for document in by_id.values() if not document.is_empty]


def digest_all(documents: Sequence[FileDocument], settings: DigestSettings) -> list[Record]:
    fields = MetaFields()
    records = []
    for document in track(documents, "Digesting"):
        plain = fields.plain(document.content, document.meta)
        digest = make_digest(plain, settings)
        records.append(Record(id=document.id, document=plain, digest=digest, day=fields.day(document.meta)))
    return records


def embed_all(records: Sequence[Record], tower: Tower) -> np.ndarray:
    embedder = Embedder(tower, Runtime())
    batches = [records[at : at + _EMBEDDING_BATCH] for at in range(0, len(records), _EMBEDDING_BATCH)]
    return np.concatenate(
        [embedder.embed([Segments.of(r.document, r.digest) for r in batch]) for batch in track(batches, "Embedding")]
    )


def _find_candidates(records: Sequence[Record], vectors: np.ndarray, labels: Labels, idf: IdfTable) -> list[Query]:
    reserved = {place for place, split in labels.splits.items() if split != "train"}
    first_stage = FirstStage(records, vectors, idf, reserved)
    stories = connect(len(records), ((place, other) for place, others in labels.related.items() for other in others))
    copies = Copies(records, idf)
    queries = []
    for place in track([place for place, others in labels.related.items() if others], "Searching"):
        related = labels.related[place]
        found = first_stage.candidates(place, for_training=place not in reserved)
        doubtful = copies.among(found, [place, *related]) | {each for each in found if stories[each] == stories[place]}
        candidates = [each for each in found if each in related or each not in doubtful]
        queries.append(
            Query(place=place, split=labels.splits[place], story=stories[place], related=related, candidates=candidates)
        )
    return queries
