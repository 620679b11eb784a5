"""Making one list from the lists of several queries."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from haystack_fbc.jobs.requests import QueryOptions
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields


def merged(lists: Sequence[Sequence[Record]], queries: Sequence[Record], wanted: QueryOptions) -> list[Record]:
    """A result's score is the probability that it belongs with any of the queries."""
    left_out = {query.id for query in queries}
    if wanted.exclude_cited:
        left_out.update(*(MetaFields().cited(query.meta) for query in queries))
    found: dict[str, list[tuple[Record, str]]] = defaultdict(list)
    for query, results in zip(queries, lists, strict=True):
        for result in results:
            found[result.id].append((result, query.id))
    joined = [_joined(each) for id_, each in found.items() if id_ not in left_out]
    joined.sort(key=lambda each: (not _is_pinned(each), -(each.score or 0)))
    return [each for each in joined if _is_pinned(each) or (each.score or 0) >= (wanted.min_score or 0)][: wanted.top_k]


def _is_pinned(result: Record) -> bool:
    return "pinned" in result.meta[EVIDENCE_KEY]


def _joined(results: Sequence[tuple[Record, str]]) -> Record:
    best, query = max(results, key=lambda each: (_is_pinned(each[0]), each[0].score or 0))
    score = 1 - math.prod(1 - (each.score or 0) for each, _ in results)
    return replace(best, score=score, meta=best.meta | {EVIDENCE_KEY: best.meta[EVIDENCE_KEY] | {"closest_to": query}})
