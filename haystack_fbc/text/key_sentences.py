"""Choosing the few sentences that stand for a document."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from haystack_fbc.text.document import Sentence
from haystack_fbc.text.entities import Entity

Strategy = Literal["lead_entities", "entities", "textrank", "tfidf", "truncate"]

_COUNT_WEIGHT, _KIND_WEIGHT, _POSITION_WEIGHT = 0.6, 0.3, 0.1
_LEAD_SHARE = 0.5
_TEXTRANK_DAMPING = 0.85
_TEXTRANK_ROUNDS = 30


def key_scores(entities: Sequence[Sequence[Entity]]) -> list[float]:
    """Score each sentence from its entities and its position (FBC, eq. 1 to 4).

    ``0.6 * num(s) / num(d) + 0.3 * type(s) / type(d) + 0.1 * max(i, n - i + 1) / n``, with ``i`` from 1.
    """
    sentences = len(entities)
    mentions = sum(map(len, entities)) or 1
    kinds = len({entity.kind for own in entities for entity in own}) or 1
    return [
        _COUNT_WEIGHT * len(own) / mentions
        + _KIND_WEIGHT * len({entity.kind for entity in own}) / kinds
        + _POSITION_WEIGHT * max(position, sentences - position + 1) / sentences
        for position, own in enumerate(entities, start=1)
    ]


def choose_key_sentences(
    sentences: Sequence[Sentence], entities: Sequence[Sequence[Entity]], strategy: Strategy, max_words: int
) -> list[int]:
    """Return the indexes of the key sentences, in document order. The last one taken may pass ``max_words``."""
    order = list(range(len(sentences)))
    if sentences and strategy != "truncate":
        lead = _within_budget(sentences, order, _LEAD_SHARE * max_words) if strategy == "lead_entities" else []
        scores = _score(sentences, entities, strategy)
        order = lead + sorted(order[len(lead) :], key=lambda index: -scores[index])
    return sorted(_within_budget(sentences, order, max_words))


def _within_budget(sentences: Sequence[Sentence], order: list[int], budget: float) -> list[int]:
    """Return the first sentences of ``order``, up to the one with which their words reach ``budget``."""
    taken = []
    for index in order:
        if budget <= 0:
            break
        taken.append(index)
        budget -= sentences[index].word_count
    return taken


def _score(sentences: Sequence[Sentence], entities: Sequence[Sequence[Entity]], strategy: Strategy) -> list[float]:
    if strategy == "textrank":
        return _textrank(sentences)
    if strategy == "tfidf":
        return _tfidf(sentences)
    return key_scores(entities)


def _tfidf(sentences: Sequence[Sentence]) -> list[float]:
    """The mean TF-IDF of a sentence's terms, with the document's sentences as the collection."""
    counts = Counter(term for sentence in sentences for term in sentence.terms)
    spread = Counter(term for sentence in sentences for term in set(sentence.terms))
    weights = {term: count * math.log(1 + len(sentences) / spread[term]) for term, count in counts.items()}
    return [sum(weights[term] for term in sentence.terms) / (1 + len(sentence.terms)) for sentence in sentences]


def _textrank(sentences: Sequence[Sentence]) -> list[float]:
    """PageRank over sentences, linked by the cosine of their term sets."""
    from scipy.sparse import csr_array

    columns: dict[str, int] = {}
    cells = [
        (row, columns.setdefault(term, len(columns)))
        for row, sentence in enumerate(sentences)
        for term in dict.fromkeys(sentence.terms)
    ]
    if not cells:
        return [0.0] * len(sentences)
    rows, cols = np.array(cells).T
    sizes = np.bincount(rows, minlength=len(sentences))
    matrix = csr_array((1 / np.sqrt(sizes[rows]), (rows, cols)), shape=(len(sentences), len(columns)))

    def spread(mass: np.ndarray) -> np.ndarray:
        # The links are never built, since their number grows with the square of the length.
        return matrix @ (matrix.T @ mass) - mass * (sizes > 0)

    degree = spread(np.ones(len(sentences)))
    share = np.divide(1, degree, out=np.zeros_like(degree), where=degree > 1e-9)
    rank = np.ones(len(sentences))
    for _ in range(_TEXTRANK_ROUNDS):
        rank = 1 - _TEXTRANK_DAMPING + _TEXTRANK_DAMPING * spread(rank * share)
    return [float(value) for value in rank.round(9)]
