"""The terms of a whole batch as one sparse matrix, and the products with it that several signals read."""

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.features import IN_LEAD, IN_TITLE
from haystack_fbc.support.arrays import Ragged, distinct
from haystack_fbc.support.caching import lazy

_SUBLINEAR = np.append(0, 1 + np.log(np.arange(1, 1 << 16)))
_BM25_SATURATION, _BM25_LENGTH_WEIGHT = 1.2, 0.75
# Each sentence counts as if it had a few more rare words that nothing has, or the shortest would fit best.
_SPARE_WEIGHT, _SPARE_SQUARES = 15, 150
_DENSE_ROWS = 256


class SparseTable:
    """A sparse matrix of ``n`` rows, with the query's first, and a column for each distinct key.

    Its methods take a weight for each cell, ``(cells,)``.
    """

    def __init__(self, keys: Ragged) -> None:
        self._keys, self._height = keys, len(keys.sizes)
        self.vocabulary, self.columns = _numbered(keys.values)

    def row_sums(self, weights: np.ndarray) -> np.ndarray:
        """Return ``(n,)``."""
        return np.add.reduceat(np.append(weights, 0.0), self._keys.starts[:-1]) * (self._keys.sizes > 0)

    def unit(self, weights: np.ndarray) -> np.ndarray:
        """Scale each row to a length of 1."""
        return weights / np.sqrt(self.row_sums(weights * weights)).clip(min=1e-12).repeat(self._keys.sizes)

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """Scale each row to a sum of 1."""
        return weights / self.row_sums(weights).clip(min=1e-12).repeat(self._keys.sizes)

    def list_idf(self, is_present: np.ndarray) -> np.ndarray:
        """Return each cell's IDF within this list: a word that every candidate has tells none of them apart."""
        frequencies = np.bincount(self.columns, is_present, len(self.vocabulary))
        return np.log((self._height + 1) / frequencies.clip(min=1))[self.columns]

    def query_products(self, of_query: np.ndarray, of_candidates: np.ndarray) -> np.ndarray:
        """Return the dot product of the query's row in one weighting with each other row in another: ``(n - 1,)``."""
        cells, query_cells = self._shared
        return np.bincount(self._keys.rows[cells], of_query[query_cells] * of_candidates[cells], self._height)[1:] * 1.0

    def query_cosines(self, weights: np.ndarray) -> np.ndarray:
        """Return ``(n - 1,)``."""
        lengths = np.sqrt(self.row_sums(weights * weights)).clip(min=1e-12)
        return self.query_products(weights, weights) / lengths[1:] / lengths[0]

    def cosines(self, weights: np.ndarray) -> np.ndarray:
        """Return ``(n, n)``."""
        present = Ragged(np.arange(len(weights)), self._keys.sizes).where(weights > 0)
        columns, weights = self.columns[present.values], weights[present.values]
        lengths = np.sqrt(np.bincount(present.rows, weights * weights, self._height))
        # Most columns have one cell, and so add to no product.
        is_shared = np.bincount(columns, minlength=len(self.vocabulary)) > 1
        shared = Ragged(np.arange(len(columns)), present.sizes).where(is_shared[columns])
        columns, rows = (is_shared.cumsum(dtype=np.int32) - 1)[columns[shared.values]], shared.rows
        values, width = (weights[shared.values] / lengths[rows]).astype(np.float32), int(is_shared.sum())
        matrix = csr_array((values, columns, shared.starts.astype(np.int32)), shape=(self._height, width))
        # Sparse times dense is several times as quick as sparse times sparse, and wakes no BLAS threads.
        cosines = np.empty((self._height, self._height))
        for first in range(0, self._height, _DENSE_ROWS):
            end = min(first + _DENSE_ROWS, self._height)
            dense, cells = np.zeros((width, end - first), np.float32), slice(shared.starts[first], shared.starts[end])
            dense[columns[cells], rows[cells] - first] = values[cells]
            cosines[:, first:end] = matrix @ dense
        np.fill_diagonal(cosines, lengths > 0)
        return cosines

    def in_query_columns(self, weights: np.ndarray) -> np.ndarray:
        """Return the candidates' weights for each of the query's cells: ``(query's cells, n - 1)``."""
        cells, query_cells = self._shared
        table = np.zeros((self._keys.sizes[0], self._height - 1), np.float32)
        table[query_cells, self._keys.rows[cells] - 1] = weights[cells]
        return table

    @lazy
    def query_cells(self) -> np.ndarray:
        """For each cell, the query's cell in the same column, or -1."""
        by_column, size = np.full(len(self.vocabulary), -1, np.int32), self._keys.sizes[0]
        by_column[self.columns[:size]] = np.arange(size)
        return by_column[self.columns]

    @lazy
    def _shared(self) -> tuple[np.ndarray, np.ndarray]:
        """The candidates' cells in the query's columns, and the query's cell for each."""
        size = self._keys.sizes[0]
        cells = (self.query_cells[size:] >= 0).nonzero()[0] + size
        return cells, self.query_cells[cells]


class TermTable(SparseTable):
    """All that depends on a batch's texts and the IDF alone."""

    def __init__(self, batch: Batch, idf: Idf) -> None:
        super().__init__(batch.keys)
        self.batch, self.idf = batch, idf
        self.cell_idf = idf.weights_by_key(self.vocabulary)[self.columns]
        self.tfidf = self.cell_idf * _SUBLINEAR[batch.counts]

    @lazy
    def is_counted(self) -> np.ndarray:
        return self.batch.counts > 0

    def flagged_idf(self, flag: int) -> np.ndarray:
        """Return the IDF of the cells that have a flag, and 0 for the others."""
        return self.cell_idf * (self.batch.flags & flag > 0)

    def in_query(self, weights: np.ndarray) -> np.ndarray:
        """Return how much of each candidate's weights is on terms that the query has: ``(n - 1,)``."""
        return self.query_products(self.is_counted, weights)

    def in_candidates(self, weights: np.ndarray) -> np.ndarray:
        """Return how much of the query's weights is on terms that each candidate has: ``(n - 1,)``."""
        return self.query_products(weights, self.is_counted)

    @lazy
    def query_cosine(self) -> np.ndarray:
        """The cosine of each candidate's TF-IDF with the query's: ``(n - 1,)``."""
        return self.query_cosines(self.tfidf)

    @lazy
    def tfidf_cosine(self) -> np.ndarray:
        """``(n, n)``"""
        return self.cosines(self.tfidf)

    @lazy
    def lead_cosine(self) -> np.ndarray:
        """The cosines of the terms in their titles, keywords and key sentences: ``(n, n)``."""
        return self.cosines(self.flagged_idf(IN_LEAD))

    @lazy
    def title_shares(self) -> np.ndarray:
        """How much of its title each cell is. One rare name must not stand for words that say what happened."""
        return self.shares(self.flagged_idf(IN_TITLE))

    @lazy
    def sentence_fits(self) -> np.ndarray:
        """How well each candidate fits each of the query's sentences, and last its title: ``(sentences + 1, n - 1)``.

        A fit is how much of the sentence the candidate's text has, plus its cosines with that one's title and lead.
        """
        batch, width = self.batch, int(self.batch.keys.sizes[0])
        title = (batch.flags[:width] & IN_TITLE).nonzero()[0]
        sentences = Ragged(np.append(batch.running[0], title), np.append(batch.sentences[0]["size"], len(title)))
        height = len(sentences.sizes)
        if not width:
            return np.zeros((height, len(batch) - 1))
        rows, cells = np.divmod(distinct(sentences.rows * width + sentences.values), width)
        weights = self.cell_idf[cells]
        matrix = csr_array((weights, cells, rows.searchsorted(np.arange(height + 1))), shape=(height, width))
        heads = self.unit(self.flagged_idf(IN_TITLE)) + self.unit(self.flagged_idf(IN_LEAD))
        covered, opened = matrix @ self.in_query_columns(self._saturated()), matrix @ self.in_query_columns(heads)
        sums, squares = (np.bincount(rows, powers, height)[:, None] for powers in (weights, weights * weights))
        return covered / (sums + _SPARE_WEIGHT) + opened / np.sqrt(squares + _SPARE_SQUARES)

    @lazy
    def shared_bigrams(self) -> np.ndarray:
        """How many of the query's pairs of adjacent terms each candidate has: ``(n - 1,)``.

        A pair that several candidates have is divided among them.
        """
        running, width, candidates = self.batch.running, int(self.batch.keys.sizes[0]), len(self.batch) - 1
        if running.sizes[0] < 2:
            return np.zeros(candidates)
        cells = self.query_cells[running.values]
        is_known = cells >= 0
        starts_pair = np.append(is_known[:-1] & is_known[1:], False)
        starts_pair[running.starts[1:] - 1] = False
        first = starts_pair.nonzero()[0]
        pairs, in_query = cells[first].astype(np.int64) * width + cells[first + 1], running.sizes[0] - 1
        own, theirs = distinct(pairs[:in_query]), pairs[in_query:]
        indexes = own.searchsorted(theirs).clip(max=len(own) - 1)
        is_shared = own[indexes] == theirs
        rows = running.starts.searchsorted(first[in_query:][is_shared], "right") - 2
        holders, shared = np.divmod(distinct(rows * len(own) + indexes[is_shared]), len(own))
        return np.bincount(holders, 1 / np.bincount(shared)[shared], candidates) * 1.0

    def _saturated(self) -> np.ndarray:
        """Return BM25's weight for how often each cell's term is used."""
        counts, lengths = self.batch.counts, self.row_sums(self.batch.counts)
        relative = lengths / max(lengths[1:].mean(), 1)
        dampers = _BM25_SATURATION * (1 - _BM25_LENGTH_WEIGHT + _BM25_LENGTH_WEIGHT * relative)
        return counts * (_BM25_SATURATION + 1) / (counts + dampers.repeat(self.batch.keys.sizes))


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what ``np.unique`` does, with its inverse. Sorting each key with its index beside it is much quicker."""
    packed = np.empty((len(keys), 2), "<u4")
    packed[:, 0], packed[:, 1] = np.arange(len(keys)), keys
    packed.view("<u8").ravel().sort()
    indexes, ordered = packed.T
    is_first = np.ones(len(keys), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    columns = np.empty(len(keys), np.intp)
    columns[indexes] = is_first.cumsum() - 1
    return ordered[is_first], columns
