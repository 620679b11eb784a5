"""A folder's two searches: for the documents related to a query, and for an editor's words."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.stores.filters import Filters, all_of
from haystack_fbc.stores.folder import documents
from haystack_fbc.stores.folder.database import FULL_TEXT, scalar
from haystack_fbc.stores.folder.snapshot import Snapshot
from haystack_fbc.stores.interface import Clause, Part, SearchQuery, SearchScope, TextQuery

MOST_POSTINGS = 30_000
"""A search for related documents skips a term that more documents than this have."""

_LEAST_TERMS, _LEAST_TERMS_A_SENTENCE = 12, 2
# The ranker has no term for some words, such as "US".
_LEAST_SCORE = 0.1
_TITLE_BOOST, _PHRASE_BOOST = 1, 0.5


class FolderSearch:
    """One query's searches. It reads the postings once, as a matrix of terms by rows. Use it inside one transaction."""

    def __init__(
        self, snapshot: Snapshot, query: SearchQuery, filters: Filters, among: Filters, *, may_use_gpu: bool
    ) -> None:
        self._snapshot, self._filters, self._may_use_gpu = snapshot, filters, may_use_gpu
        counted = snapshot.mask(among)
        query = _without_common_terms(query, int(np.count_nonzero(counted)))
        self._groups = query.groups
        self._vector = None if query.vector is None else np.array(query.vector, np.float32)
        terms = list(dict.fromkeys(chain(query.terms, *query.groups)))
        self._index_of = {term: index for index, term in enumerate(terms)}
        self._postings = snapshot.bm25(terms, counted)
        self._scores = _sum_of_first(self._postings, len(set(query.terms)))

    def by_text(
        self, count: int, filters: Filters = None, *, one_of_each_text: bool = False
    ) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
        snapshot = self._snapshot
        allowed = snapshot.mask(all_of(self._filters, filters))
        if one_of_each_text:
            allowed = snapshot.summaries().first_of_each_text(allowed)
        by_terms = _top_rows(self._scores, allowed, count)
        if self._vector is None:
            return [], by_terms
        by_vector = snapshot.cache.vectors.search(
            snapshot.connection, self._vector, count, snapshot.live, allowed, may_use_gpu=self._may_use_gpu
        )
        return by_vector, by_terms

    def by_sentence(self, count: int) -> Sequence[Hashable]:
        if not self._groups:
            return []
        terms = np.array(list(map(self._index_of.__getitem__, chain(*self._groups))), np.int32)
        starts = np.cumsum([0, *map(len, self._groups)]).astype(np.int32)
        shape = len(self._groups), len(self._index_of)
        by_group = csr_array((np.ones(len(terms), np.float32), terms, starts), shape=shape) @ self._postings
        scores = np.zeros(len(self._scores), np.float32)
        np.maximum.at(scores, by_group.indices, by_group.data)
        return _top_rows(scores, self._snapshot.mask(self._filters), count)


class FullTextSearch:
    """Searches the FTS5 table, within scopes that do not overlap. Use it inside one transaction."""

    def __init__(self, snapshot: Snapshot, scopes: Sequence[SearchScope]) -> None:
        self._snapshot = snapshot
        masked = [(snapshot.mask(filters), parts) for filters, parts in scopes]
        self._scopes = [(allowed, parts) for allowed, parts in masked if allowed.any()]
        self._table = _interim_table(snapshot) if snapshot.lacks_tokens() else "words"

    def rows_having(self, clauses: Sequence[Clause]) -> np.ndarray:
        by_scope = [np.zeros(0, np.int64)]
        for allowed, parts in self._scopes:
            rows = self._matching(clauses, parts)
            by_scope.append(rows[allowed[rows]])
        return np.concatenate(by_scope)

    def ranked(self, query: TextQuery, rows: np.ndarray, among: Filters) -> np.ndarray:
        """Return the rows, best first. FTS5's own ``bm25()`` would count the hidden rows, so the postings score."""
        postings = self._snapshot.bm25(query.terms, self._snapshot.mask(among))
        scores = _sum_of_first(postings, len(query.terms))[rows]
        # Where the text may not be searched, its score would tell how often it has the words.
        scores *= np.any([allowed[rows] for allowed, parts in self._scopes if "text" in parts], axis=0)
        keys = [-rows, -(_LEAST_SCORE + scores) * self._boosts(query, rows)]
        if query.is_newest_first:
            keys.append(-self._snapshot.column("date").in_utc(rows))
        return rows[np.lexsort(keys)]

    def _boosts(self, query: TextQuery, rows: np.ndarray) -> np.ndarray:
        """Return what multiplies each row's score, for having the words in its title, and side by side."""
        factors = np.ones(len(rows))
        for clause in query.clauses:
            factors += _TITLE_BOOST / len(query.clauses) * np.isin(rows, self._matching([clause], ["title"]))
        if len(query.together) > 1:
            together = [Clause("", (query.together,))]
            for matching in (self._matching(together, ["title"]), self.rows_having(together)):
                factors += _PHRASE_BOOST * np.isin(rows, matching)
        return factors

    def _matching(self, clauses: Iterable[Clause], parts: Sequence[Part]) -> np.ndarray:
        """Return the rows that have all of the clauses, in these parts."""
        expression = " AND ".join(f"({_as_fts5(clause, parts)})" for clause in clauses)
        rows = scalar(self._snapshot.connection, f"SELECT group_concat(rowid) FROM {self._table}(?)", expression)
        return np.fromstring(rows or "", np.int64, sep=",")


def _as_fts5(clause: Clause, parts: Sequence[Part]) -> str:
    """Return a clause in FTS5's syntax. No token holds a quotation mark, so none needs escaping."""
    with_forms = " ".join(f"{part}_forms" for part in parts if part != "about")
    phrases = (f'{{{" ".join(parts)}}} : "{" ".join(tokens)}"' for tokens in clause.phrases)
    return " OR ".join([*phrases, *(f'{{{with_forms}}} : "{form}"' for form in clause.forms)])


def _interim_table(snapshot: Snapshot) -> str:
    """Fill a temporary FTS5 table for an index that lacks tokens, since a query never changes an index."""
    connection = snapshot.connection
    connection.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.interim_words USING {FULL_TEXT}")
    connection.execute("CREATE TABLE IF NOT EXISTS temp.interim_rows (row INTEGER PRIMARY KEY)")
    last = scalar(connection, "SELECT coalesce(max(row), 0) FROM interim_rows")
    rows = [row for (row,) in connection.execute("SELECT row FROM documents WHERE row > ? ORDER BY row", (last,))]
    for row, tokens in documents.tokens_of(connection, rows):
        documents.index_tokens(connection, "interim_words", row, tokens)
    connection.executemany("INSERT INTO interim_rows VALUES (?)", zip(rows[-1:]))
    return "interim_words"


def _without_common_terms(query: SearchQuery, document_count: int) -> SearchQuery:
    """Drop the terms that have very many postings, which cost the most and weigh the least. A few always stay."""

    def rare_ones(terms: Sequence[str], least: int) -> list[str]:
        shares = [query.shares.get(term, 0) for term in terms]
        most = max([MOST_POSTINGS / document_count, *sorted(shares)[:least]])
        return [term for term, share in zip(terms, shares, strict=True) if share <= most]

    if document_count <= MOST_POSTINGS:
        return query
    groups = [rare_ones(group, _LEAST_TERMS_A_SENTENCE) for group in query.groups]
    return query._replace(terms=rare_ones(query.terms, _LEAST_TERMS), groups=groups)


def _sum_of_first(postings: csr_array, terms: int) -> np.ndarray:
    """Return each row's score for the first so many terms."""
    scores, end = np.zeros(postings.shape[1], np.float32), postings.indptr[terms]
    np.add.at(scores, postings.indices[:end], postings.data[:end])
    return scores


def _top_rows(scores: np.ndarray, allowed: np.ndarray, count: int) -> list[int]:
    rows = ((scores > 0) & allowed).nonzero()[0]
    if count < len(rows):
        own = scores[rows]
        rows = rows[own >= np.partition(own, -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[:count]].tolist()
