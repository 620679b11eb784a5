"""TF-IDF, which every model is measured beside."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from haystack_fbc.query import SHORTLIST
from haystack_fbc.ranking.finds import Find
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.terms import terms
from haystack_fbc_training.data.first_stage import searched_up_to
from haystack_fbc_training.data.mined import Mined, Query


def tfidf_matrix(texts: Sequence[str], languages: Sequence[str | None]) -> csr_array:
    """Return a unit row for each text, with sublinear counts. Its terms are ours, so that it serves any language."""
    # The last document gives the matrix a column even if no text has a term.
    documents = [*map(terms, map(prose, texts), languages), [""]]
    return csr_array(TfidfVectorizer(analyzer=list, sublinear_tf=True).fit_transform(documents))[:-1]


def ranked_labels(mined: Mined, find: Find, queries: Sequence[Query]) -> list[np.ndarray]:
    """Return the labels of each query's nearest documents, among those that our first stage may find."""
    matrix, records, labels = _matrix_of(mined), mined.records, []
    periods = {name: np.array([getattr(record, name) or 0 for record in records]) for name in ("day", "year")}
    ids, is_passage = np.array([record.id for record in records]), np.array([bool(record.draft) for record in records])
    for query in queries:
        record, cosines = records[query.position], matrix @ matrix[[query.position]].toarray().ravel()
        is_eligible = ~is_passage & (ids != record.draft)
        is_eligible[[query.position, *query.doubtful]] = False
        if period := searched_up_to(mined, find, record):
            is_eligible &= periods[period] <= getattr(record, period)
        rows = np.flatnonzero(is_eligible)
        labels.append(np.isin(rows[np.argsort(-cosines[rows], kind="stable")[:SHORTLIST]], query.related))
    return labels


def pair_scores(mined: Mined, pairs: Sequence[Query]) -> np.ndarray:
    """Return the cosines as probabilities. They are calibrated on these very pairs, which flatters TF-IDF a little."""
    matrix, labels = _matrix_of(mined), [bool(pair.related) for pair in pairs]
    first, second = matrix[[pair.position for pair in pairs]], matrix[[pair.candidates[0] for pair in pairs]]
    cosines = np.sqrt((first * second).sum(1))[:, None]
    if len(set(labels)) < 2:
        return np.array(labels, float)
    return LogisticRegression(C=1e4).fit(cosines, labels).predict_proba(cosines)[:, 1]


def _matrix_of(mined: Mined) -> csr_array:
    texts = [f"{record.document.title}\n{record.document.content}" for record in mined.records]
    return tfidf_matrix(texts, [record.digest.language for record in mined.records])
