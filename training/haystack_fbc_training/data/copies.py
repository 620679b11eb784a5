"""Finding near-duplicates, so that none is used as a negative or lands in another split than its original."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.comparison import COPY_SIMILARITY
from haystack_fbc_training.data.mined import Record
from haystack_fbc_training.progress import track

_BLOCK = 256
_NEIGHBOURS = 32


def find_copies(records: Sequence[Record], vectors: np.ndarray, idf: IdfTable) -> Iterator[tuple[int, int]]:
    """Yield the positions of each pair of near-duplicates: documents with close vectors and nearly the same TF-IDF."""
    terms = _term_vectors(records, idf)
    count = min(_NEIGHBOURS, len(records))
    for start in track(range(0, len(records), _BLOCK), "Looking for copies"):
        nearest = np.argpartition(-(vectors[start : start + _BLOCK] @ vectors.T), count - 1)[:, :count]
        own, others = np.repeat(start + np.arange(len(nearest)), count), nearest.ravel()
        same = terms[own].multiply(terms[others]).sum(1) >= COPY_SIMILARITY
        yield from zip(own[same].tolist(), others[same].tolist(), strict=True)


def _term_vectors(records: Sequence[Record], idf: IdfTable) -> csr_array:
    numbers: dict[str, int] = {}
    columns: list[int] = []
    cells, ends = [], [0]
    for record in records:
        counts = record.digest.term_counts
        weights = np.array(idf.weights(counts)) * (1 + np.log(np.fromiter(counts.values(), float)))
        cells.append(weights / (np.linalg.norm(weights) or 1))
        columns += [numbers.setdefault(term, len(numbers)) for term in counts]
        ends.append(len(columns))
    return csr_array((np.concatenate(cells), columns, ends), shape=(len(records), len(numbers))).sorted_indices()
