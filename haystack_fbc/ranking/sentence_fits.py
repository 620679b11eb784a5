"""Comparing each of a query's sentences with the candidates. A writer links from one, which a whole text drowns."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.features import IN_TITLE, distinct
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.term_table import RarityTable, TermTable

# Each sentence counts as if it had a few more rare words that nothing has, or the shortest would fit best.
_SPARE_WEIGHT, _SPARE_SQUARES = 15, 150
_TABLE_SIZE = 1 << 16


def sentence_fits(query: Profile, terms: TermTable, leads: RarityTable, idf: Idf) -> np.ndarray:
    """Return how much of each sentence a candidate's text has, plus its cosines with that one's title and lead."""
    title = query.terms.keys[query.terms.entries & IN_TITLE > 0]
    lengths = np.append(query.sentences.lengths, len(title)).astype(int)
    keys, columns = np.unique(np.append(query.sentences.keys, title), return_inverse=True)
    if not len(keys):
        return np.zeros((len(lengths), terms.candidates))
    rows = np.repeat(np.arange(len(lengths)), lengths)
    sentences = csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(lengths), len(keys)))
    sentences.data = idf.weights_by_key(keys)[sentences.indices]
    covered = sentences @ terms.spread(terms.saturated, keys)
    heads = terms.spread(terms.unit(terms.title_weights), keys) + leads.spread(leads.unit(leads.weights), keys)
    sums, squares = sentences.sum(1)[:, None], sentences.power(2).sum(1)[:, None]
    return covered / (sums + _SPARE_WEIGHT) + sentences @ heads / np.sqrt(squares + _SPARE_SQUARES)


def shared_pairs(query: Profile, candidates: Sequence[Profile]) -> np.ndarray:
    if not len(own := distinct(pairs_in(query.sentences.keys))):
        return np.zeros(len(candidates))
    texts = [each.running_keys for each in candidates]
    theirs, rows = pairs_in(np.concatenate(texts)), np.repeat(np.arange(len(texts)), list(map(len, texts)))
    # Few of their pairs are the query's, and a table of hashes rules most out more quickly than a search.
    is_possible = np.zeros(_TABLE_SIZE, bool)
    is_possible[_hashes(own)] = True
    at = np.flatnonzero(is_possible[_hashes(theirs)] & (rows[:-1] == rows[1:]))
    places = np.searchsorted(own, theirs[at]).clip(max=len(own) - 1)
    is_shared = own[places] == theirs[at]
    holders, shared = np.divmod(distinct(rows[at][is_shared] * len(own) + places[is_shared]), len(own))
    return np.bincount(holders, 1 / np.bincount(shared)[shared], len(candidates)).astype(float)


def pairs_in(keys: np.ndarray) -> np.ndarray:
    """Return a key for each two adjacent terms."""
    wide = keys.astype(np.uint64)
    return wide[:-1] << np.uint64(32) | wide[1:]


def _hashes(pairs: np.ndarray) -> np.ndarray:
    return (pairs ^ pairs >> np.uint64(33)).astype(np.uint16)
