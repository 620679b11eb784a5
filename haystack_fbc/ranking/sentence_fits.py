"""Comparing each of a query's sentences with the candidates. A writer links from one, which a whole text drowns."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.features import IN_TITLE
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.term_table import BagTable, TermTable

# Each sentence counts as if it had a few more rare words that nothing has, or the shortest would fit best.
_SPARE_WEIGHT, _SPARE_SQUARES = 15, 150


def sentence_fits(query: Profile, terms: TermTable, leads: BagTable, idf: Idf) -> np.ndarray:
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
    keys = query.sentences.keys.astype(np.uint64)
    own = np.unique(keys[:-1] << np.uint64(32) | keys[1:])
    if not len(own):
        return np.zeros(len(candidates))
    theirs = np.concatenate([each.pair_keys for each in candidates])
    rows = np.repeat(np.arange(len(candidates)), [len(each.pair_keys) for each in candidates])
    places = np.searchsorted(own, theirs).clip(max=len(own) - 1)
    shared = places[is_shared := own[places] == theirs]
    return np.bincount(rows[is_shared], 1 / np.bincount(shared)[shared], len(candidates)).astype(float)
