"""What a user would get instead. Each peer reads the title and the whole text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.collection import Collection, Run

Row = dict[str, Any]

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
GRANITE = "ibm-granite/granite-embedding-small-english-r2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CANDIDATES = 20

_BATCH = 128
_RANK_OFFSET = 60
_VOTERS = 20
_STRONG_PEER_TOKENS = 128
_UNKNOWN_GAP_DAYS, _COST_OF_A_LOG_DAY = 7, 0.02


def search(collection: Collection, cache: Path, dtype: str) -> dict[str, Run]:
    """Return each first-stage peer's best ``CANDIDATES`` for each query."""
    ids = [document["id"] for document in collection.documents]
    runs: dict[str, Run] = {}
    for place, scores in _Scorer(collection, minilm_vectors(collection, cache, dtype)).scores():
        for name, row in scores.items():
            best = np.argsort(-row, kind="stable")[:CANDIDATES]
            runs.setdefault(name, {})[ids[place]] = [ids[at] for at in best if row[at] > -np.inf]
    return runs


def likeness(collection: Collection, cache: Path) -> np.ndarray:
    """Return the tuned peer's score for each document with each."""
    every = replace(collection, related={document["id"]: set() for document in collection.documents})
    scores = _Scorer(every, minilm_vectors(collection, cache, "float32")).scores()
    return np.array([row["Tuned peer"] for _, row in scores])


def by_words_and_days(collection: Collection) -> Run:
    """TF-IDF, less a cost for the days apart. A linked archive is searched only up to the query's day."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    ids, is_chinese = [each["id"] for each in collection.documents], collection.name.endswith("-zh")
    options = {"analyzer": "char", "ngram_range": (1, 2)} if is_chinese else {"stop_words": "english"}
    matrix = TfidfVectorizer(sublinear_tf=True, **options).fit_transform(collection.texts)
    dates = (each.get("date") for each in collection.documents)
    days = np.array([date.fromisoformat(each[:10]).toordinal() if each else np.nan for each in dates])
    run = {}
    for place in (at for at, id_ in enumerate(ids) if id_ in collection.related):
        gaps = np.nan_to_num(np.log1p(np.abs(days - days[place])), nan=np.log1p(_UNKNOWN_GAP_DAYS))
        scores = (matrix @ matrix[place].T).toarray().ravel() - _COST_OF_A_LOG_DAY * gaps
        scores[(days > days[place]) & collection.name.startswith("links")] = scores[place] = -np.inf
        run[ids[place]] = [ids[at] for at in np.argsort(-scores, kind="stable")[:CANDIDATES]]
    return run


def raw_lists(collection: Collection, queries: Sequence[Row]) -> list[tuple[Row, list[Row]]]:
    """Give each query its best candidates by TF-IDF. No document comes twice, so a ranker has met none before."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    documents, lists = collection.documents, []
    matrix = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(collection.texts)
    places = list(map(documents.index, queries))
    unused = np.setdiff1d(np.arange(len(documents)), places)
    count = min(CANDIDATES, len(unused) // len(queries))
    for place in places:
        unused = unused[np.argsort(-(matrix @ matrix[place].T).toarray().ravel()[unused], kind="stable")]
        lists.append((documents[place], [documents[at] for at in unused[:count]]))
        unused = unused[count:]
    return lists


def by_words_and_meaning(collection: Collection, encoder: str, cache: Path, *, earlier_only: bool) -> dict[str, Run]:
    """The cosine of stemmed TF-IDF, an encoder's, and their sum once each is standardised over the collection."""
    from scipy.stats import zscore
    from sklearn.feature_extraction.text import TfidfVectorizer
    from Stemmer import Stemmer

    ids, words = [each["id"] for each in collection.documents], TfidfVectorizer(stop_words="english").build_analyzer()
    stemmer = Stemmer("english")
    matrix = TfidfVectorizer(sublinear_tf=True, analyzer=lambda text: stemmer.stemWords(words(text))).fit_transform(
        collection.texts
    )
    vectors = _vectors(collection, cache, encoder, "float32", _STRONG_PEER_TOKENS)
    runs: dict[str, Run] = {}
    for place in (at for at, id_ in enumerate(ids) if id_ in collection.related):
        others = np.arange(place) if earlier_only else np.delete(np.arange(len(ids)), place)
        tfidf, meaning = (matrix @ matrix[place].T).toarray().ravel()[others], (vectors @ vectors[place])[others]
        both = np.nansum([zscore(tfidf), zscore(meaning)], axis=0)
        for name, scores in {"TF-IDF": tfidf, "The encoder": meaning, "Both": both}.items():
            best = others[np.argsort(-scores, kind="stable")[:CANDIDATES]]
            runs.setdefault(name, {})[ids[place]] = [ids[at] for at in best]
    return runs


def cross_encode(collection: Collection, candidates: Run, dtype: str) -> Run:
    """Reorder each query's candidates with Haystack's stock ranker."""
    from haystack import Document
    from haystack_integrations.components.rankers.sentence_transformers import SentenceTransformersSimilarityRanker

    texts = dict(zip((document["id"] for document in collection.documents), collection.texts, strict=True))
    ranker = SentenceTransformersSimilarityRanker(model=CROSS_ENCODER, model_kwargs={"dtype": dtype}, scale_score=False)
    ranker.warm_up()
    run = {}
    for query, ids in candidates.items():
        ranked = ranker.run(query=texts[query], documents=[Document(id=id_, content=texts[id_]) for id_ in ids])
        run[query] = [document.id for document in ranked["documents"]]
    return run


def minilm_vectors(collection: Collection, cache: Path, dtype: str) -> np.ndarray:
    return _vectors(collection, cache, EMBEDDER, dtype)


def _vectors(collection: Collection, cache: Path, encoder: str, dtype: str, tokens: int | None = None) -> np.ndarray:
    if not (file := cache / f"{collection.name}-{Path(encoder).name}-{dtype}-{tokens or 'usual'}.npy").exists():
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(encoder, model_kwargs={"dtype": dtype})
        model.max_seq_length = tokens or model.max_seq_length
        vectors = np.asarray(model.encode(collection.texts), np.float32)
        np.save(file, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    return np.load(file)


class _Scorer:
    def __init__(self, collection: Collection, vectors: np.ndarray) -> None:
        import bm25s
        from sklearn.feature_extraction.text import TfidfVectorizer

        documents, texts = collection.documents, collection.texts
        places = {document["id"]: place for place, document in enumerate(documents)}
        self._queries = [places[id_] for id_ in collection.related]
        self._is_papers = collection.is_papers
        self._cost_of_days = 0.02 if collection.name == "news-stories" else 0.04
        self._vectors = vectors
        self._tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
        self._tokens = bm25s.tokenize(texts, stopwords="en", return_ids=False, show_progress=False)
        self._bm25 = bm25s.BM25()
        self._bm25.index(self._tokens, show_progress=False)
        self._times = np.array([self._time(document.get("date")) for document in documents])
        self._references = [[places[id_] for id_ in each.get("references", []) if id_ in places] for each in documents]
        self._can_vote = np.array(list(map(bool, self._references)))

    def scores(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        """Yield each query's place, with each peer's score for every document."""
        for at in range(0, len(self._queries), _BATCH):
            batch = self._queries[at : at + _BATCH]
            rows = (self._tfidf[batch] @ self._tfidf.T).toarray(), self._vectors[batch] @ self._vectors.T
            for place, tfidf, minilm in zip(batch, *rows, strict=True):
                yield place, self._scores(place, tfidf, minilm)

    def _scores(self, place: int, tfidf: np.ndarray, minilm: np.ndarray) -> dict[str, np.ndarray]:
        barred = np.where(self._is_papers & (self._times > self._times[place]), -np.inf, 0)
        barred[place] = -np.inf
        bm25 = self._bm25.get_scores(self._tokens[place]) + barred
        text = tfidf + (1 if self._is_papers else 0.4) * minilm + barred
        ranks = (np.argsort(np.argsort(-row, kind="stable")) + 1 for row in (bm25, minilm + barred))
        return {
            "BM25": bm25,
            "TF-IDF": tfidf + barred,
            "MiniLM": minilm + barred,
            "Usual hybrid": sum(1 / (_RANK_OFFSET + rank) for rank in ranks) + barred,
            "Tuned, text only": text,
            "Tuned peer": text + (self._votes(text) if self._is_papers else self._recency(place)),
        }

    def _votes(self, text: np.ndarray) -> np.ndarray:
        voters = np.argsort(-np.where(self._can_vote, text, -np.inf))[:_VOTERS]
        votes = np.zeros(len(text))
        for cited, count in Counter(cited for voter in voters for cited in self._references[voter]).items():
            votes[cited] = count
        return 0.1 * np.log1p(votes)

    def _recency(self, place: int) -> np.ndarray:
        gaps = np.log1p(np.abs(self._times - self._times[place]))
        return -self._cost_of_days * np.nan_to_num(gaps, nan=np.log1p(_UNKNOWN_GAP_DAYS))

    def _time(self, text: str | None) -> float:
        """A paper's year, or an article's day."""
        return np.nan if not text else int(text[:4]) if self._is_papers else date.fromisoformat(text[:10]).toordinal()
