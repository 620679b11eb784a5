"""The first stage's hybrid search, which fuses a vector search with a term search over the whole texts."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from haystack_fbc.models.idf import Idf
from haystack_fbc.stores.view import IndexView
from haystack_fbc.text.digest import Digest

Scores = dict[str, float]
"""Ids with their scores from 0 to 1, best first."""

_QUERY_TERMS = 48
_RANK_OFFSET = 10
_VECTOR_WEIGHT = 0.5


def reciprocal(rank: int) -> float:
    return _RANK_OFFSET / (_RANK_OFFSET + rank)


def best_first(scores: Scores) -> Scores:
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def hybrid_search(
    store: IndexView,
    *,
    query_id: str,
    digest: Digest,
    vector: Sequence[float] | None,
    idf: Idf,
    top_k: int,
    filters: dict[str, Any] | None = None,
    text: str = "",
) -> Scores:
    """Return the best ``top_k`` other documents, by weighted reciprocal rank."""
    counts = digest.term_counts
    weights = {term: (1 + math.log(counts[term])) * idf for term, idf in zip(counts, idf.weights(counts), strict=True)}
    terms = sorted(weights, key=weights.__getitem__, reverse=True)[:_QUERY_TERMS]
    by_vector, by_terms = store.search(vector, terms, top_k + 1, filters, text)
    scores: Scores = defaultdict(float)
    for weight, found in ((1.0, by_terms), (_VECTOR_WEIGHT, by_vector)):
        for rank, id_ in enumerate(id_ for id_ in found if id_ != query_id):
            scores[id_] += weight * reciprocal(rank) / (1 + _VECTOR_WEIGHT)
    return dict(list(best_first(scores).items())[:top_k])
