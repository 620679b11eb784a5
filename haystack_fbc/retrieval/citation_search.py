"""Adding candidates for a citation query: what its nearest papers cite most, and the authors that it names."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from haystack_fbc.retrieval.hybrid_search import Scores, best_first, reciprocal
from haystack_fbc.stores.view import IndexView
from haystack_fbc.text.mentions import author_mentions

VOTERS = 40

_VOTE_WEIGHT = 0.7
_MOST_NAMES, _FROM_AN_AUTHOR = 4, 10


def with_most_cited(
    store: IndexView,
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


def with_named_authors(
    store: IndexView, found: Scores, text: str, count: int, filters: dict[str, Any] | None
) -> Scores:
    """Return the best ``count``, with the worst replaced by papers of the authors that a sentence names."""
    surnames = list(dict.fromkeys(mention.first for mention in author_mentions(text)))[:_MOST_NAMES]
    named = dict.fromkeys(id_ for name in surnames for id_ in store.authored(name, _FROM_AN_AUTHOR, filters))
    best = dict(islice(found.items(), count))
    added = [id_ for id_ in named if id_ not in best][: count // 2]
    return dict(islice(best.items(), count - len(added))) | dict.fromkeys(added, min(best.values(), default=0))
