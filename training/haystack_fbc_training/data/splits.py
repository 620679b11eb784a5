"""Dividing documents into train, dev and test, so that no story lies in two."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from haystack_fbc.errors import InputError
from haystack_fbc.readers.row import FileRow
from haystack_fbc.support.caching import fingerprint
from haystack_fbc_training.data.mined import Split

USUAL_SHARES: dict[Split, float] = {"test": 0.1, "dev": 0.1}
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    "test": "test",
}


def split_of(row: FileRow, value: object) -> Split | None:
    if value is None:
        return None
    if (name := str(value).strip().lower()) not in SPLIT_NAMES:
        raise InputError(f"{row.location}: the split must be train, dev or test, not {value!r}.")
    return SPLIT_NAMES[name]


def is_held_out(story: int, share: float) -> bool:
    return zlib.crc32(str(story).encode()) / 2**32 < share


def connect(count: int, links: Iterable[tuple[int, int]]) -> list[int]:
    """Return a group number for each of ``count`` documents. Documents that ``links`` connect share a number."""
    ends = np.array(list(links), int).reshape(-1, 2).T
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1].tolist()


def divide(
    groups: Sequence[int], shares: Mapping[Split, float], ages: Mapping[int, int] | None = None
) -> dict[int, Split]:
    """Give each group a split, by how often it occurs in ``groups``. What ``shares`` leave over is train.

    The order is random but always the same. With ``ages``, the youngest groups go to the first of ``shares``.
    """
    sizes = Counter(groups)
    order = sorted(sizes, key=lambda group: fingerprint("split", group))
    if ages:
        order.sort(key=ages.__getitem__)
    room = {split: share * len(groups) for split, share in shares.items()}
    splits: dict[int, Split] = {}
    for group in order:
        # A group that is most of the data would leave nothing to train on.
        wanting = [split for split, left in room.items() if left > 0 and 2 * sizes[group] < len(groups)]
        splits[group] = split = wanting[0] if wanting else "train"
        if split in room:
            room[split] -= sizes[group]
    return splits
