"""Scoring one document against one other."""

import logging
from dataclasses import replace

from haystack_fbc.jobs.searcher import Answer
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.asking import Asked
from haystack_fbc.ranking.ranker import Ranker
from haystack_fbc.ranking.shortlist import Shortlist
from haystack_fbc.record import Record

logger = logging.getLogger(__name__)


def match(ranker: Ranker, first: Record, second: Record, find: FindName | None = None) -> Answer:
    """Score ``second`` against ``first``. Both come back with digests, so that a view can mark their key sentences."""
    # The two may share an id, and a ranker leaves out a candidate with the query's.
    query, candidate = (
        replace(ranker.items.digested(each), id=side) for each, side in zip((first, second), "AB", strict=True)
    )
    if not (results := ranker.rank(query, Shortlist([candidate]), Asked(find=find))):
        logger.warning("Warning: B is dated after A, which could not have cited it. The score is of the texts alone.")
        results = ranker.rank(
            replace(query, meta=query.meta | {"date": None}), Shortlist([candidate]), Asked(find=find)
        )
    of_papers = ranker.checkpoint.config.relation == "citation"
    return Answer(first.id, replace(query, id=first.id), [replace(results[0], id=second.id)], of_papers=of_papers)
