"""The hybrid pipeline, on stores that are not ours."""

import zlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from haystack import Document, Pipeline, component
from haystack.components.preprocessors import DocumentSplitter
from haystack.dataclasses import SparseEmbedding
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack_integrations.components.retrievers.qdrant import QdrantEmbeddingRetriever, QdrantHybridRetriever
from haystack_integrations.document_stores.qdrant import QdrantDocumentStore

from haystack_fbc import FBCError, FBCRanker, LightEmbedder, LightRanker, QueryPreparer, load_pipeline
from haystack_fbc.models.vector_marks import tower_of

QUERY, PARTNERS = "ferry-fire", {"ferry-rescue", "ferry-inquiry"}


@pytest.fixture(scope="module")
def store(articles):
    store = InMemoryDocumentStore()
    load_pipeline("news-indexing", index=store).run({"documents": list(articles.values())})
    return store


@pytest.fixture(scope="module")
def embedded(store):
    return {each.id: each for each in store.filter_documents()}


@component
class WordCounts:
    """A sparse embedder that needs no model."""

    @component.output_types(sparse_embedding=SparseEmbedding)
    def run(self, text: str):
        counts = Counter(zlib.crc32(word.encode()) for word in text.lower().split())
        return {"sparse_embedding": SparseEmbedding(list(counts), list(map(float, counts.values())))}


def logits(query, documents, **options):
    ranked = LightRanker(top_k=50, scale_score=False).run(query, list(documents), **options)["documents"]
    return {each.id: each.score for each in ranked}


def uses_vectors(documents):
    return all({"meaning", "relative_meaning"} & each.meta["fbc_evidence"]["signals"].keys() for each in documents)


@pytest.mark.parametrize("find", ["same-event", "same-issue", "similar"])
def test_the_shipped_hybrid_pipeline(store, articles, find, logged):
    found = load_pipeline("news-hybrid", index=store).run({"query": articles[QUERY], "find": find})
    assert found.keys() == {"ranker"}
    assert {each.id for each in found["ranker"]["documents"][:3]} > PARTNERS
    assert uses_vectors(found["ranker"]["documents"])
    assert "Warning" not in logged.text


def test_a_dumped_hybrid_pipeline_takes_another_store(store, articles, tmp_path):
    (tmp_path / "mine.yaml").write_text(load_pipeline("news-hybrid").dumps())
    found = load_pipeline(tmp_path / "mine.yaml", index=store).run({"query": articles[QUERY].content})
    assert found["ranker"]["documents"][0].id == QUERY


def test_the_hybrid_pipeline_on_qdrant_scores_as_it_does_in_memory(embedded, articles, logged):
    qdrant = QdrantDocumentStore(":memory:", embedding_dim=384, use_sparse_embeddings=True, progress_bar=False)
    qdrant.write_documents([replace(each, **WordCounts().run(each.content)) for each in embedded.values()])
    pipeline = Pipeline()
    pipeline.add_component("preparer", QueryPreparer())
    pipeline.add_component("words", WordCounts())
    pipeline.add_component("retriever", QdrantHybridRetriever(qdrant, top_k=50, return_embedding=True))
    pipeline.add_component("ranker", FBCRanker())
    pipeline.connect("preparer.text", "words.text")
    pipeline.connect("words.sparse_embedding", "retriever.query_sparse_embedding")
    pipeline.connect("preparer.embedding", "retriever.query_embedding")
    pipeline.connect("retriever.documents", "ranker.documents")
    pipeline.connect("preparer.query", "ranker.query")
    pipeline.connect("preparer.embedding", "ranker.query_embedding")
    output = pipeline.run({"query": articles[QUERY]}, include_outputs_from={"retriever"})
    same_list = [embedded[each.id] for each in output["retriever"]["documents"]]
    expected = FBCRanker().run(embedded[QUERY], same_list)["documents"]
    found = output["ranker"]["documents"]
    assert {each.id for each in found[:2]} == PARTNERS
    assert {each.id: each.score for each in found} == pytest.approx(
        {each.id: each.score for each in expected}, abs=1e-4
    )
    assert "Warning" not in logged.text


def test_vectors_that_qdrant_has_normalised_again_count(articles, embedded, logged):
    qdrant = QdrantDocumentStore(":memory:", embedding_dim=384, progress_bar=False)
    load_pipeline("news-indexing", index=qdrant).run({"documents": list(articles.values())})
    found = QdrantEmbeddingRetriever(qdrant, top_k=50, return_embedding=True).run(embedded[QUERY].embedding)[
        "documents"
    ]
    assert any(np.float32(each.embedding).tolist() != embedded[each.id].embedding for each in found)
    assert logits(embedded[QUERY], found) == pytest.approx(logits(embedded[QUERY], embedded.values()), abs=1e-3)
    assert "Warning" not in logged.text


@pytest.mark.parametrize(
    ("change", "is_ours"),
    [
        (np.float16, True),
        (lambda vector: np.round(vector, 3), True),
        (lambda vector: vector[:256], False),
        (lambda vector: vector[::-1], False),
        (lambda vector: [], False),
    ],
)
def test_a_mark_survives_rounding_and_no_other_change(embedded, change, is_ours):
    assert {bool(tower_of(each.meta["fbc"], change(each.embedding))) for each in embedded.values()} == {is_ours}


def test_a_string_with_its_embedding_scores_as_the_prepared_query_does(embedded, articles, logged):
    text = articles[QUERY].content
    prepared = QueryPreparer().run(text)
    with_vector = logits(text, embedded.values(), query_embedding=prepared["embedding"])
    assert "Warning" not in logged.text
    assert with_vector == pytest.approx(logits(prepared["query"], embedded.values()), abs=1e-4)
    assert with_vector != pytest.approx(logits(text, embedded.values()), abs=0.1)


def test_query_embedding_serves_a_users_own_embedder_and_overrules_the_documents(embedded, articles):
    own = {id_: replace(articles[id_], embedding=each.embedding[:200]) for id_, each in embedded.items()}
    expected = logits(own[QUERY], own.values())
    for query in (articles[QUERY], embedded[QUERY]):
        assert logits(query, own.values(), query_embedding=own[QUERY].embedding) == expected


def test_a_retriever_that_keeps_its_vectors_back_is_told_of_once(store, articles, logged):
    pipeline = load_pipeline("news-hybrid", index=store)
    for _ in range(2):
        pipeline.run({"preparer": {"query": articles[QUERY]}, "by_vector": {"return_embedding": False}})
    assert logged.text.count("Warning") == logged.text.count("return_embedding=True") == 1


def test_the_chunks_vectors_count_for_their_parent(articles, logged):
    some = [articles[id_] for id_ in ("ferry-rescue", "cup-final")]
    chunks = LightEmbedder().run(DocumentSplitter(split_length=60).run(some)["documents"])["documents"]
    query = QueryPreparer().run(articles[QUERY])
    ranked = FBCRanker(group_by="source_id").run(query["query"], chunks, query_embedding=query["embedding"])
    first, second = (each.meta["fbc_evidence"]["signals"]["meaning"] for each in ranked["documents"])
    assert first > second
    assert "Warning" not in logged.text


def test_a_preparer_with_no_store_follows_the_embedder(articles):
    encoder, names = "sentence-transformers/all-MiniLM-L6-v2", {"title": "headline"}
    article = Document(content=articles[QUERY].content, meta={"headline": "Ferry burns"})
    prepared = QueryPreparer(model=encoder, meta_fields=names).run(article)
    assert prepared["embedding"] == LightEmbedder(encoder, meta_fields=names).run([article])["documents"][0].embedding
    assert prepared["text"].startswith("ferry burns ")
    with pytest.raises(FBCError, match="needs a document_store"):
        QueryPreparer().run(query_id=QUERY)
