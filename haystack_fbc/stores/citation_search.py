"""The first stage's third list: the papers that a query's nearest papers cite most."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from haystack import Document

from haystack_fbc.stores.faiss_store import FaissStore
from haystack_fbc.stores.hybrid_search import reciprocal

VOTERS = 40

_VOTE_WEIGHT = 0.7


def with_most_cited(
    store: FaissStore,
    found: Sequence[Document],
    bibliographies: Iterable[Iterable[str]],
    *,
    query_id: str,
    filters: dict[str, Any] | None,
) -> list[Document]:
    """Join ``found`` with the stored papers that ``bibliographies``, the nearest first, cite most. Best first."""
    votes: dict[str, float] = defaultdict(float)
    for rank, bibliography in enumerate(islice(bibliographies, VOTERS)):
        for id_ in bibliography:
            votes[id_] += reciprocal(rank)
    votes.pop(query_id, None)
    if not (cited := store._look_up(sorted(votes, key=lambda id_: (-votes[id_], id_)), filters, len(found))):
        return list(found)
    scores = defaultdict(float, {document.id: document.score or 0 for document in found})
    for rank, document in enumerate(cited):
        scores[document.id] += _VOTE_WEIGHT * reciprocal(rank)
    documents = {document.id: document for document in (*cited, *found)}
    best = sorted(scores, key=scores.__getitem__, reverse=True)
    return [replace(documents[id_], score=scores[id_] / (1 + _VOTE_WEIGHT)) for id_ in best]
