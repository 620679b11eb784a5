"""Adding the candidates that a writer would link to: those for one sentence, and those of the same weeks."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.retrieval.hybrid_search import Scores, best_first, reciprocal
from haystack_fbc.retrieval.story_search import bound
from haystack_fbc.stores.filters import Filters, all_of
from haystack_fbc.text.terms import term_keys

SENTENCE_WEIGHT, NEARBY_WEIGHT = 0.7, 0.5

_NEARBY_DAYS = 30
# OpenSearch takes 1,024 terms in a query.
_MOST_SENTENCES, _TERMS_A_SENTENCE = 80, 8


def sentence_terms(query: Profile, idf: Idf) -> list[list[str]]:
    """Return the rarest terms of each of the query's weightiest sentences."""
    known = dict(zip(term_keys(query.digest.term_counts).tolist(), query.digest.term_counts, strict=True))
    sentences = query.sentences
    weights = dict(zip(sentences.keys.tolist(), idf.weights_by_key(sentences.keys).tolist(), strict=True))
    rarest = [
        sorted(known.keys() & keys.tolist(), key=lambda key: (-weights[key], key))[:_TERMS_A_SENTENCE]
        for keys in np.split(sentences.keys, np.cumsum(sentences.lengths, dtype=int))
    ]
    rarest.sort(key=lambda keys: -sum(map(weights.__getitem__, keys)))
    return [[known[key] for key in keys] for keys in rarest[:_MOST_SENTENCES] if keys]


def nearby(date_field: str, day: int) -> Filters:
    return all_of(bound(date_field, ">=", day - _NEARBY_DAYS), bound(date_field, "<", day + _NEARBY_DAYS + 1))


def fused(found: Scores, others: Sequence[str], weight: float, count: int) -> Scores:
    """Return the best ``count``, once another list has joined these by reciprocal rank."""
    scores = dict(found)
    for rank, id_ in enumerate(others):
        scores[id_] = scores.get(id_, 0) + weight * reciprocal(rank)
    return {id_: score / (1 + weight) for id_, score in islice(best_first(scores).items(), count)}
