"""Finding an archive's groups of near-duplicates."""

from collections.abc import Iterable, Mapping
from itertools import compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.record import Record

# Of a text with more copies than this, each still finds some, and they all join up.
_NEIGHBOURS = 12


def copies_of(searcher: Searcher, document: Record) -> list[str]:
    """Return the ids of the copies among a stored document's nearest neighbours."""
    nearest = searcher.nearest(document, _NEIGHBOURS)
    comparison = searcher.ranker.compared(searcher.ranker.completed([document]) + nearest.candidates, nearest.counts)
    return list(compress(comparison.batch.ids[1:], comparison.duplicates.copies_of_query()))


def group_copies(copies: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Return the connected components of two or more ids, the largest first, given each id's copies."""
    indexes = {id_: index for index, id_ in enumerate(copies)}
    links = [(indexes[id_], indexes[other]) for id_, others in copies.items() for other in others if other in indexes]
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(indexes), len(indexes)))
    groups: dict[int, list[str]] = {}
    for id_, group in zip(indexes, connected_components(graph, directed=False)[1].tolist(), strict=True):
        groups.setdefault(group, []).append(id_)
    return sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)
