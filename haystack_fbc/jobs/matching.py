"""Comparing documents pair by pair: the score of one pair, and an archive's groups of copies."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from haystack_fbc.jobs.searcher import Answer, Searcher
from haystack_fbc.presets import FindName
from haystack_fbc.query import Ranker, Shortlist
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta

logger = logging.getLogger(__name__)

# Of a text with more copies than this, each still finds some, and they all join up.
_NEIGHBOURS = 12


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


def copies_of(searcher: Searcher, document: Record) -> list[str]:
    """Return the ids of the copies among a stored document's nearest neighbours."""
    nearest = searcher.nearest(document, _NEIGHBOURS)
    comparison = searcher.ranker.compared(searcher.ranker.completed([document]) + nearest.candidates, nearest.counts)
    return list(compress(comparison.batch.ids[1:], comparison.duplicates.copies_of_query()))


def groups_of(copies: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Join each id with its copies. Return the groups of two or more, the largest first."""
    indexes = {id_: index for index, id_ in enumerate(copies)}
    links = [(indexes[id_], indexes[other]) for id_, others in copies.items() for other in others if other in indexes]
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(indexes), len(indexes)))
    groups: dict[int, list[str]] = {}
    for id_, group in zip(indexes, connected_components(graph, directed=False)[1].tolist(), strict=True):
        groups.setdefault(group, []).append(id_)
    return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)
