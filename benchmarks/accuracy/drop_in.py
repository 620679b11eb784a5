"""nDCG@10 behind Haystack's own retrievers: the hybrid pipeline against our index, and FBCRanker on BM25.

The stores get their digests and vectors from an index of ours, so nothing is embedded twice.
"""

import random
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from haystack import Document
from haystack.components.joiners import DocumentJoiner
from haystack.components.preprocessors import DocumentSplitter
from haystack.document_stores.in_memory import InMemoryDocumentStore

from benchmarks import product
from benchmarks.collection import Collection, as_run
from benchmarks.peers import CANDIDATES
from benchmarks.running import Row, Table, cached, transposed
from haystack_fbc import FaissStore, FBCRanker, QueryShortener, load_pipeline

_FINDS = {"duplicates-titanium": "same-issue", "tags-dargo": "similar", "news-politics": "same-event"}
_CHUNKS = {"split_by": "word", "split_length": 200, "split_overlap": 20}
_CHUNKS_FOUND = 60


def hybrid(options: Namespace) -> Table:
    """Return nDCG@10 for the hybrid pipeline on Haystack's in-memory store, beside our own index."""
    return {
        name: _beside_our_index(_sampled(name, options), options.work, options.model) for name in options.sets or _FINDS
    }


def behind_bm25(options: Namespace) -> Table:
    """Return what FBCRanker adds to BM25, for an article, for its headline, and on a store of chunks."""
    news = _sampled("news-politics", options)
    return transposed({kind: _behind_bm25(news, kind, options.work, options.model) for kind in _BEHIND_BM25})


def _sampled(name: str, options: Namespace) -> Collection:
    collection = Collection.read(options.data / name, options.split)
    queries = sorted(collection.related.items())
    count = min(options.queries or len(queries), len(queries))
    return replace(collection, related=dict(random.Random(0).sample(queries, count)))


def _beside_our_index(collection: Collection, work: Path, model: str) -> Row:
    """Ask both for each stored document. A ticket is searched for among those before it."""
    numbered = (document | {"number": number} for number, document in enumerate(collection.documents))
    folder, find = product.index(numbered, work / f"drop-in-{collection.name}", "news"), _FINDS[collection.name]
    with closing(FaissStore(folder)) as index:
        documents = {document.id: document for document in index.filter_documents()}
    stock = InMemoryDocumentStore(shared=False)
    pipeline = load_pipeline("news-hybrid", index=stock, model=model)
    preparer, by_words, by_vector, ranker = map(pipeline.get_component, ("preparer", "by_words", "by_vector", "ranker"))
    requests = product.requests_by_id(collection, find, earlier_only=find == "same-issue")

    def retrieve() -> dict[str, list[list[str]]]:
        """The stock retrievers are slow, so their lists are kept for the next run."""
        stock.write_documents(list(documents.values()))
        lists = {}
        for id_ in collection.related:
            query, filters = preparer.run(documents[id_]), requests[id_]["filters"]
            found = by_words.run(query["text"], filters), by_vector.run(query["embedding"], filters)
            lists[id_] = [_ids(output["documents"]) for output in found]
        return lists

    runs = {"ours": as_run(product.ask_pipeline(folder, model, requests)), "joined": {}, "hybrid": {}, "vectors": {}}
    for id_, lists in cached(_file(work, collection, "hybrid"), retrieve).items():
        word_hits, vector_hits = ([documents[other] for other in ids] for ids in lists)
        joined = DocumentJoiner("reciprocal_rank_fusion").run([word_hits, vector_hits])["documents"]
        rank = partial(ranker.run, documents[id_], find=find, query_embedding=documents[id_].embedding)
        runs["joined"][id_] = [other for other in _ids(joined) if other != id_]
        runs["hybrid"][id_] = _ids(rank(joined)["documents"])
        runs["vectors"][id_] = _ids(rank(vector_hits)["documents"])
    ndcg = {name: collection.ndcg(run) for name, run in runs.items()}
    return {
        "Queries": str(len(collection.related)),
        "Our index": ndcg["ours"],
        "The two retrievers": ndcg["joined"],
        "Then FBCRanker": ndcg["hybrid"],
        "Against our index": ndcg["hybrid"] - ndcg["ours"],
        "The same, with no BM25": ndcg["vectors"] - ndcg["ours"],
    }


def _behind_bm25(collection: Collection, kind: str, work: Path, model: str) -> Row:
    """The documents have no dates, digests or vectors. Before the ranker, a parent stands where its best chunk does."""
    query_of, documents, count = _BEHIND_BM25[kind](collection)

    def retrieve() -> dict[str, list[str]]:
        store, shortener = InMemoryDocumentStore(shared=False), QueryShortener()
        store.write_documents(list(documents.values()))
        queries = {id_: query_of(id_) for id_ in collection.related}
        texts = {
            id_: query if isinstance(query, str) else shortener.run(query)["text"] for id_, query in queries.items()
        }
        return {id_: _ids(store.bm25_retrieval(text, top_k=count + 1)) for id_, text in texts.items()}

    rank, before, after = FBCRanker(model, group_by="source_id" if kind == "chunks" else None).run, {}, {}
    for id_, ids in cached(_file(work, collection, kind), retrieve).items():
        found = [documents[other] for other in ids if other != id_][:count]
        parents = dict.fromkeys(document.meta.get("source_id", document.id) for document in found)
        before[id_] = [parent for parent in parents if parent != id_]
        after[id_] = _ids(rank(query_of(id_), found)["documents"])
    alone, ranked = collection.ndcg(before), collection.ndcg(after)
    return {"BM25": alone, "Then FBCRanker": ranked, "Gain": ranked - alone}


def _whole(collection: Collection, *, by_headline: bool) -> tuple[Callable[[str], str], dict[str, Document], int]:
    """The retriever reads only ``content``, so the title goes there too."""
    documents = {
        row["id"]: Document(id=row["id"], content=f"{row['title']}\n\n{row['content']}", meta={"title": row["title"]})
        for row in collection.documents
    }
    return (lambda id_: documents[id_].meta["title"] if by_headline else documents[id_].content), documents, CANDIDATES


def _chunked(collection: Collection) -> tuple[Callable[[str], Document], dict[str, Document], int]:
    parents = {
        row["id"]: Document(id=row["id"], content=row["content"], meta={"title": row["title"]})
        for row in collection.documents
    }
    chunks = DocumentSplitter(**_CHUNKS).run(list(parents.values()))["documents"]
    return parents.__getitem__, {chunk.id: chunk for chunk in chunks}, _CHUNKS_FOUND


_BEHIND_BM25 = {
    "article": partial(_whole, by_headline=False),
    "headline": partial(_whole, by_headline=True),
    "chunks": _chunked,
}
"""Each gives the query for an id, the store's documents by id, and how many of them the ranker gets."""


def _file(work: Path, collection: Collection, kind: str) -> Path:
    return work / f"drop-in-{collection.name}-{kind}-{collection.split}-{len(collection.related)}.json"


def _ids(documents: Iterable[Document]) -> list[str]:
    return [document.id for document in documents]
