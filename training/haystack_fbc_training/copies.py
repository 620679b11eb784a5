"""Finding the copies of documents, so that none is taken for a negative."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.models.signals import COPY_SIMILARITY
from haystack_fbc_training.mined import Record


class Copies:
    """Two documents are copies if their TF-IDF vectors are nearly the same. Documents are named by their places."""

    def __init__(self, records: Sequence[Record], idf: IdfTable) -> None:
        numbers: dict[str, int] = {}
        columns: list[int] = []
        cells, ends = [], [0]
        for record in records:
            counts = record.digest.term_counts
            weights = np.array(idf.weights(counts)) * (1 + np.log(np.fromiter(counts.values(), float)))
            cells.append(weights / (np.linalg.norm(weights) or 1))
            columns += [numbers.setdefault(term, len(numbers)) for term in counts]
            ends.append(len(columns))
        self._vectors = csr_array((np.concatenate(cells), columns, ends), shape=(len(records), len(numbers)))

    def among(self, candidates: Sequence[int], originals: Sequence[int]) -> set[int]:
        """Return the candidates that are copies of any of ``originals``."""
        cosines = (self._vectors[list(candidates)] @ self._vectors[list(originals)].T).toarray()
        return {place for place, row in zip(candidates, cosines, strict=True) if row.max() >= COPY_SIMILARITY}
