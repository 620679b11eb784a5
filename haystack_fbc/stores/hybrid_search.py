"""The first stage: the nearest vectors, joined with the best whole-text terms."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from haystack import Document

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.stores.faiss_store import FaissStore
from haystack_fbc.text.digest import Digest

_QUERY_TERMS = 48
_RANK_OFFSET = 10
_VECTOR_WEIGHT = 0.5


def reciprocal(rank: int) -> float:
    return _RANK_OFFSET / (_RANK_OFFSET + rank)


def hybrid_search(
    store: FaissStore,
    *,
    query_id: str,
    digest: Digest,
    vector: Sequence[float] | None,
    idf: IdfTable,
    top_k: int,
    filters: dict[str, Any] | None = None,
) -> list[Document]:
    """Return the best ``top_k`` other documents, scored from 0 to 1 by weighted reciprocal rank."""
    counts = digest.term_counts
    weights = {term: (1 + math.log(counts[term])) * idf for term, idf in zip(counts, idf.weights(counts), strict=True)}
    terms = sorted(weights, key=weights.__getitem__, reverse=True)[:_QUERY_TERMS]
    by_vector, by_terms = store._search(vector, terms, top_k + 1, filters)
    scores: dict[str, float] = defaultdict(float)
    for weight, found in ((1.0, by_terms), (_VECTOR_WEIGHT, by_vector)):
        for rank, document in enumerate(document for document in found if document.id != query_id):
            scores[document.id] += weight * reciprocal(rank) / (1 + _VECTOR_WEIGHT)
    documents = {document.id: document for document in (*by_vector, *by_terms)}
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:top_k]
    return [replace(documents[id_], score=scores[id_]) for id_ in best]
