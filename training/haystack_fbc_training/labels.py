"""Which documents of a collection belong together, and which split each lies in."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from haystack_fbc.errors import InputError
from haystack_fbc.files.rows import read_rows
from haystack_fbc_training.mined import Split

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labels:
    """Documents are named by their places in the collection."""

    related: dict[int, list[int]]
    splits: dict[int, Split]


def read_labels(path: Path, ids: Sequence[str]) -> Labels:
    """Read rows of ``id``, ``related`` and ``split``."""
    places = {id_: place for place, id_ in enumerate(ids)}
    related: dict[int, list[int]] = {}
    splits: dict[int, Split] = {}
    unknown = 0
    for row in read_rows(path, ("id", "related")):
        id_, partners, split = (row.fields.get(name) for name in ("id", "related", "split"))
        if id_ is None or not isinstance(partners, list) or split not in get_args(Split):
            raise InputError(
                f"{row.place}: a label needs an id, a list named related, and a split of train, dev or test."
            )
        unknown += sum(str(each) not in places for each in (id_, *partners))
        if (place := places.get(str(id_))) is not None:
            related[place] = [places[str(each)] for each in partners if str(each) in places]
            splits[place] = cast(Split, split)
    if not any(related.values()):
        raise InputError(f"{path} names no two documents that are in the collection.")
    if unknown:
        logger.warning("%s names %d ids that are not in the collection. They are left out.", path, unknown)
    return Labels(related, splits)


def connect(count: int, links: Iterable[tuple[int, int]]) -> list[int]:
    """Number the groups that ``links`` join ``count`` documents into."""
    ends = np.array(list(links), int).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1].tolist()
