"""Finding copies, so that none is used as a negative or lands in another split than its original."""

from collections.abc import Iterator, Sequence

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.copies import is_copy
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.term_table import TermTable
from haystack_fbc_training.progress import track

_BLOCK = 256
_NEIGHBOURS = 16


def find_copies(profiles: Sequence[Profile], vectors: np.ndarray, idf: Idf) -> Iterator[tuple[int, int]]:
    """Yield the positions of each pair of copies, among the documents whose vectors are close."""
    count = min(_NEIGHBOURS, len(profiles))
    for start in track(range(0, len(profiles), _BLOCK), "Looking for copies"):
        nearest = np.argpartition(-(vectors[start : start + _BLOCK] @ vectors.T), count - 1)[:, :count]
        for own, others in enumerate(nearest.tolist(), start):
            table = TermTable([profiles[at] for at in (own, *others)], idf)
            for other, cosine in zip(others, table.query_cosines(table.weights), strict=True):
                if other != own and is_copy(profiles[own], profiles[other], cosine):
                    yield own, other
