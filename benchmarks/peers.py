"""What a user would get instead. Each peer reads the title and the whole text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import bm25s
import numpy as np
from haystack import Document
from haystack_integrations.components.rankers.sentence_transformers import SentenceTransformersSimilarityRanker
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.stats import zscore
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from Stemmer import Stemmer

from benchmarks.collection import Collection, Fields, Run, b_cubed, day_of
from benchmarks.running import cached
from haystack_fbc.support.caching import fingerprint

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GRANITE = "ibm-granite/granite-embedding-small-english-r2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CANDIDATES = 20
PASSAGE_TOKENS = 192
RANK_OFFSET = 60
"""The constant of reciprocal rank fusion."""

_VOTERS = 20
_UNKNOWN_GAP_DAYS = 7


def tfidf(*, chinese: bool = False) -> TfidfVectorizer:
    if chinese:
        return TfidfVectorizer(sublinear_tf=True, analyzer="char", ngram_range=(1, 2))
    return TfidfVectorizer(sublinear_tf=True, stop_words="english")


def embed(
    texts: Sequence[str], encoder: str, work: Path, *, dtype: str = "float32", tokens: int | None = None
) -> np.ndarray:
    """Return a unit vector for each text. They are kept for the next run."""
    if not (file := work / f"vectors-{fingerprint(encoder, dtype, tokens, list(texts))}.npy").exists():
        model = SentenceTransformer(encoder, model_kwargs={"dtype": dtype})
        model.max_seq_length = tokens or model.max_seq_length
        vectors = np.asarray(model.encode(list(texts), batch_size=8), np.float32)
        np.save(file, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    return np.load(file)


def first_stages(collection: Collection, work: Path, dtype: str) -> dict[str, Run]:
    """Return the runs of BM25, TF-IDF, MiniLM, their usual hybrid, and their tuned blend."""

    def search() -> dict[str, Run]:
        scorer = _FirstStages(collection, embed(collection.texts, MINILM, work, dtype=dtype))
        ids, runs = collection.ids, {}
        for row in _query_rows(collection):
            for peer, scores in scorer.scores(row).items():
                runs.setdefault(peer, {})[ids[row]] = _best(ids, scores)
        return runs

    return cached(work / f"{collection.name}-{collection.split}-{dtype}-peers.json", search)


def grouped(collection: Collection, known_stories: dict[str, str], work: Path) -> list[list[str]]:
    """Group by average linkage on the tuned peer's scores, at the threshold that is best for ``known_stories``."""
    ids, scorer = np.array(collection.ids), _FirstStages(collection, embed(collection.texts, MINILM, work))
    scores = np.array([scorer.scores(row)["Tuned peer"] for row in range(len(ids))])
    tree = linkage(squareform(2 - scores, checks=False), "average")

    def groups_at(threshold: float) -> list[list[str]]:
        numbers = fcluster(tree, 2 - threshold, "distance")
        return [ids[numbers == number].tolist() for number in np.unique(numbers)]

    return max(map(groups_at, np.arange(0.02, 0.5, 0.01)), key=lambda groups: b_cubed(groups, known_stories))


def by_words_and_days(collection: Collection) -> Run:
    """Rank by TF-IDF, less a cost for the days apart. A linked archive is searched only up to the query's day."""
    matrix = tfidf(chinese=collection.name.endswith("-zh")).fit_transform(collection.texts)
    ids, days, run = collection.ids, _days(collection), {}
    for row in _query_rows(collection):
        scores = (matrix @ matrix[row].T).toarray().ravel() - 0.02 * _log_gaps(days, row)
        scores[row] = -np.inf
        if collection.name.startswith("links"):
            scores[days > days[row]] = -np.inf
        run[ids[row]] = _best(ids, scores)
    return run


def by_words_and_meaning(collection: Collection, encoder: str, work: Path, *, earlier_only: bool) -> dict[str, Run]:
    """Rank by stemmed TF-IDF, by an encoder, and by their sum once each is standardised over the collection."""
    words, stemmer = tfidf().build_analyzer(), Stemmer("english")
    stemmed = TfidfVectorizer(sublinear_tf=True, analyzer=lambda text: stemmer.stemWords(words(text)))
    matrix, vectors = stemmed.fit_transform(collection.texts), embed(collection.texts, encoder, work, tokens=128)
    ids, runs = np.array(collection.ids, object), {}
    for row in _query_rows(collection):
        others = np.arange(row) if earlier_only else np.delete(np.arange(len(ids)), row)
        tfidf_cosines = (matrix @ matrix[row].T).toarray().ravel()[others]
        vector_cosines = (vectors @ vectors[row])[others]
        both = np.nansum([zscore(tfidf_cosines), zscore(vector_cosines)], axis=0)
        for peer, scores in {"TF-IDF": tfidf_cosines, "The encoder": vector_cosines, "Both": both}.items():
            runs.setdefault(peer, {})[ids[row]] = _best(ids[others], scores)
    return runs


def for_passages(library: Collection, passages: dict[str, str], encoder: str, work: Path) -> Run:
    """Rank by TF-IDF's cosine plus twice the encoder's, each standardised over the library."""
    ids, papers, queries = library.ids, library.texts, list(passages.values())
    vectorizer = tfidf().fit(papers)
    tfidf_cosines = (vectorizer.transform(queries) @ vectorizer.transform(papers).T).toarray()
    query_vectors, paper_vectors = (embed(texts, encoder, work, tokens=PASSAGE_TOKENS) for texts in (queries, papers))
    vector_cosines = query_vectors @ paper_vectors.T
    by_words, by_meaning = (cosines / cosines.std(1)[:, None].clip(1e-9) for cosines in (tfidf_cosines, vector_cosines))
    return {name: _best(ids, scores) for name, scores in zip(passages, by_words + 2 * by_meaning, strict=True)}


def cross_encode(collection: Collection, candidates: Run, dtype: str) -> Run:
    """Reorder each query's candidates with Haystack's stock ranker."""
    texts = dict(zip(collection.ids, collection.texts, strict=True))
    ranker = SentenceTransformersSimilarityRanker(model=CROSS_ENCODER, model_kwargs={"dtype": dtype}, scale_score=False)
    ranker.warm_up()
    run = {}
    for query, ids in candidates.items():
        ranked = ranker.run(query=texts[query], documents=[Document(id=id_, content=texts[id_]) for id_ in ids])
        run[query] = [document.id for document in ranked["documents"]]
    return run


def raw_lists(collection: Collection, queries: Sequence[Fields]) -> list[tuple[Fields, list[Fields]]]:
    """Give each query its best candidates by TF-IDF. No document comes twice, so a ranker has met none before."""
    documents, matrix, lists = collection.documents, tfidf().fit_transform(collection.texts), []
    rows = list(map(documents.index, queries))
    unused = np.setdiff1d(np.arange(len(documents)), rows)
    count = min(CANDIDATES, len(unused) // len(queries))
    for row in rows:
        unused = unused[np.argsort(-(matrix @ matrix[row].T).toarray().ravel()[unused], kind="stable")]
        lists.append((documents[row], [documents[other] for other in unused[:count]]))
        unused = unused[count:]
    return lists


class _FirstStages:
    def __init__(self, collection: Collection, vectors: np.ndarray) -> None:
        documents, texts = collection.documents, collection.texts
        row_of = {id_: row for row, id_ in enumerate(collection.ids)}
        self._is_papers = collection.is_papers
        self._cost_of_days = 0.02 if collection.name == "news-stories" else 0.04
        self._vectors = vectors
        self._tfidf = tfidf().fit_transform(texts)
        self._tokens = bm25s.tokenize(texts, stopwords="en", return_ids=False, show_progress=False)
        self._bm25 = bm25s.BM25()
        self._bm25.index(self._tokens, show_progress=False)
        self._times = _years(collection) if collection.is_papers else _days(collection)
        self._references = [[row_of[id_] for id_ in row.get("references", []) if id_ in row_of] for row in documents]
        self._can_vote = np.array(list(map(bool, self._references)))

    def scores(self, row: int) -> dict[str, np.ndarray]:
        """Return each peer's score for every document. The query itself and later papers get minus infinity."""
        barred = np.where(self._is_papers & (self._times > self._times[row]), -np.inf, 0)
        barred[row] = -np.inf
        bm25 = self._bm25.get_scores(self._tokens[row]) + barred
        words = self._tfidf @ self._tfidf[row].toarray().ravel() + barred
        minilm = self._vectors @ self._vectors[row] + barred
        ranks = (np.argsort(np.argsort(-scores, kind="stable")) + 1 for scores in (bm25, minilm))
        text = words + (1 if self._is_papers else 0.4) * minilm
        beyond_text = self._votes(text) if self._is_papers else -self._cost_of_days * _log_gaps(self._times, row)
        return {
            "Tuned peer": text + beyond_text,
            "Tuned, text only": text,
            "Usual hybrid": sum(1 / (RANK_OFFSET + rank) for rank in ranks) + barred,
            "TF-IDF": words,
            "BM25": bm25,
            "MiniLM": minilm,
        }

    def _votes(self, text_scores: np.ndarray) -> np.ndarray:
        voters = np.argsort(-np.where(self._can_vote, text_scores, -np.inf))[:_VOTERS]
        votes = np.zeros(len(text_scores))
        for cited, count in Counter(cited for voter in voters for cited in self._references[voter]).items():
            votes[cited] = count
        return 0.1 * np.log1p(votes)


def _query_rows(collection: Collection) -> list[int]:
    return [row for row, id_ in enumerate(collection.ids) if id_ in collection.related]


def _best(ids: Sequence[str], scores: np.ndarray) -> list[str]:
    return [ids[row] for row in np.argsort(-scores, kind="stable")[:CANDIDATES] if scores[row] > -np.inf]


def _days(collection: Collection) -> np.ndarray:
    return np.array([day_of(document) if document.get("date") else np.nan for document in collection.documents])


def _years(collection: Collection) -> np.ndarray:
    return np.array([int(paper["date"][:4]) if paper.get("date") else np.nan for paper in collection.documents])


def _log_gaps(days: np.ndarray, row: int) -> np.ndarray:
    return np.nan_to_num(np.log1p(np.abs(days - days[row])), nan=np.log1p(_UNKNOWN_GAP_DAYS))
