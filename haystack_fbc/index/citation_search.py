"""Adding candidates for a citation query: the papers that its nearest papers cite most."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from haystack_fbc.index.hybrid_search import Scores, best_first, reciprocal
from haystack_fbc.index.interface import Index

VOTERS = 40

_VOTE_WEIGHT = 0.7


def with_most_cited(
    store: Index,
    found: Scores,
    bibliographies: Iterable[Iterable[str]],
    *,
    query_id: str,
    filters: dict[str, Any] | None,
) -> Scores:
    """Merge ``found`` with the stored papers that ``bibliographies`` cite most.

    The nearest bibliography comes first.
    """
    votes: dict[str, float] = defaultdict(float)
    for rank, bibliography in enumerate(islice(bibliographies, VOTERS)):
        for id_ in bibliography:
            votes[id_] += reciprocal(rank)
    votes.pop(query_id, None)
    if not (cited := store.passing(sorted(votes, key=lambda id_: (-votes[id_], id_)), filters)[: len(found)]):
        return found
    scores = defaultdict(float, found)
    for rank, id_ in enumerate(cited):
        scores[id_] += _VOTE_WEIGHT * reciprocal(rank)
    return best_first({id_: score / (1 + _VOTE_WEIGHT) for id_, score in scores.items()})
