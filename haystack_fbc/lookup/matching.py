"""Scoring one document against one other."""

import logging
from dataclasses import replace

from haystack import Document, Pipeline

from haystack_fbc.components._common import digested
from haystack_fbc.lookup.searcher import Answer, ranker_of
from haystack_fbc.text.fields import MetaFields

logger = logging.getLogger(__name__)


def match(pipeline: Pipeline, first: Document, second: Document) -> Answer:
    """Both come back with their digests, so that a view can mark their key sentences."""
    ranker = ranker_of(pipeline)
    settings = ranker._load().settings
    # The two may share an id, and a ranker leaves out a candidate with the query's.
    query, candidate = (
        replace(digested(each, MetaFields().plain(each.content, each.meta), settings), id=side)
        for each, side in zip((first, second), "AB", strict=True)
    )
    if not (results := ranker.run(query, [candidate])["documents"]):
        logger.warning("Warning: B is dated after A, which could not have cited it. The score is of the texts alone.")
        results = ranker.run(replace(query, meta=query.meta | {"date": None}), [candidate])["documents"]
    return Answer(first.id, replace(query, id=first.id), [replace(results[0], id=second.id)])
