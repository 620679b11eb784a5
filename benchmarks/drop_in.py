"""Print what FBCRanker() adds behind Haystack's stock BM25 retriever, on news-politics without its dates."""

import random
from dataclasses import replace
from functools import partial

from benchmarks.collection import Collection, Run, with_interval
from benchmarks.peers import CANDIDATES
from benchmarks.running import arguments, kept, print_table

_KINDS = {"article": "The article as the query", "headline": "Its headline", "chunks": "A store of chunks"}
_CHUNKS = {"split_by": "word", "split_length": 200, "split_overlap": 20}
_CHUNKS_FOUND = 60


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--queries", type=int, help="Take a sample. The stock retriever needs seconds for each.")
    options = parser.parse_args()
    collection = Collection.read(options.data / "news-politics", options.split)
    if options.queries:
        collection = replace(
            collection, related=dict(random.Random(0).sample(sorted(collection.related.items()), options.queries))
        )
    columns = {}
    for kind, title in _KINDS.items():
        file = options.work / f"drop-in-{kind}-{options.split}-{len(collection.related)}.json"
        work = partial(_run_on_chunks, collection) if kind == "chunks" else partial(_run, collection, kind)
        before, after = map(collection.ndcg, kept(file, work))
        figures = {"BM25": before, "Then FBCRanker": after, "Gain": after - before}
        columns[title] = {name: with_interval(each) for name, each in figures.items()}
    print_table(columns)


def _run(collection: Collection, kind: str) -> tuple[Run, Run]:
    from haystack import Document
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    from haystack_fbc import FBCRanker

    # The retriever reads only ``content``, so the title goes there too.
    documents = {
        each["id"]: Document(
            id=each["id"], content=f"{each['title']}\n\n{each['content']}", meta={"title": each["title"]}
        )
        for each in collection.documents
    }
    store = InMemoryDocumentStore()
    store.write_documents(list(documents.values()))
    retriever, ranker = InMemoryBM25Retriever(store, top_k=CANDIDATES + 1), FBCRanker()
    before, after = {}, {}
    for id_ in collection.related:
        text = documents[id_].content if kind == "article" else documents[id_].meta["title"]
        found = [each for each in retriever.run(query=text)["documents"] if each.id != id_][:CANDIDATES]
        before[id_] = [each.id for each in found]
        after[id_] = [each.id for each in ranker.run(query=text, documents=found)["documents"]]
    return before, after


def _run_on_chunks(collection: Collection) -> tuple[Run, Run]:
    """Before the ranker, each parent stands where its best chunk does."""
    from haystack import Document
    from haystack.components.preprocessors import DocumentSplitter
    from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    from haystack_fbc import FBCRanker, QueryShortener

    documents = {
        each["id"]: Document(id=each["id"], content=each["content"], meta={"title": each["title"]})
        for each in collection.documents
    }
    store = InMemoryDocumentStore()
    store.write_documents(DocumentSplitter(**_CHUNKS).run(list(documents.values()))["documents"])
    retriever = InMemoryBM25Retriever(store, top_k=_CHUNKS_FOUND)
    shortener, ranker = QueryShortener(), FBCRanker(group_by="source_id")
    before, after = {}, {}
    for id_ in collection.related:
        found = retriever.run(query=shortener.run(documents[id_])["text"])["documents"]
        before[id_] = [parent for parent in dict.fromkeys(each.meta["source_id"] for each in found) if parent != id_]
        after[id_] = [each.id for each in ranker.run(query=documents[id_], documents=found)["documents"]]
    return before, after


if __name__ == "__main__":
    main()
