"""Scoring one document against one other."""

import logging
from dataclasses import replace

from haystack_fbc.jobs.searcher import Answer
from haystack_fbc.presets import FindName
from haystack_fbc.query import Ranker, Shortlist
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta

logger = logging.getLogger(__name__)


def match(ranker: Ranker, first: Record, second: Record, find: FindName | None = None) -> Answer:
    """Score ``second`` against ``first``. Both come back with digests, so that a view can mark their key sentences."""
    # The two may share an id, and a ranker leaves out a candidate with the query's.
    query, candidate = _digested(ranker, first, "A"), _digested(ranker, second, "B")
    shortlist, options = Shortlist(candidates=ranker.completed([candidate])), RankOptions(find=find)
    if not (ranked := ranker.rank(query, shortlist, options)):
        logger.warning("Warning: B is dated after A, which could not have cited it. The score is of the texts alone.")
        ranked = ranker.rank(replace(query, meta=query.meta | {"date": None}), shortlist, options)
    assert ranked
    of_papers = ranker.checkpoint.config.relation == "citation"
    return Answer(
        first.id, replace(query, id=first.id), [replace(ranked.results()[0], id=second.id)], of_papers=of_papers
    )


def _digested(ranker: Ranker, document: Record, id_: str) -> Record:
    if document.withheld:
        return replace(document, id=id_)
    digest, brought = ranker.completed([document]).documents[0].digest, digest_meta(document.meta)
    is_brought = all(brought.get(key) == digest[key] for key in ("source", "settings"))
    return replace(document, id=id_, meta=document.meta if is_brought else document.meta | {DIGEST_KEY: digest})
