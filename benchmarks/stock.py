"""The stock Haystack pipeline: MiniLM, hybrid retrieval, and a cross-encoder over the best 20."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bm25s
import faiss
import numpy as np
import torch
from haystack import Document, Pipeline, component
from haystack.components.joiners import DocumentJoiner
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack_integrations.components.embedders.sentence_transformers import SentenceTransformersTextEmbedder
from haystack_integrations.components.rankers.sentence_transformers import SentenceTransformersSimilarityRanker
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.peers import CANDIDATES, CROSS_ENCODER, EMBEDDER
from haystack_fbc.models.backends.runner import NetworkSource, Runner, Runtime
from haystack_fbc.models.tower_network import TowerNetwork

_RANK_OFFSET = 60


def pipeline(store: InMemoryDocumentStore, *, reranks: bool = True, int8_samples: Sequence[str] = ()) -> Pipeline:
    """:param int8_samples: Run both networks in OpenVINO int8, with ranges from these texts."""
    embedder = (
        Int8Embedder(int8_samples)
        if int8_samples
        else SentenceTransformersTextEmbedder(model=EMBEDDER, progress_bar=False)
    )
    stock = Pipeline()
    stock.add_component("embedder", embedder)
    stock.add_component("by_vector", InMemoryEmbeddingRetriever(store, top_k=CANDIDATES))
    stock.add_component("by_terms", InMemoryBM25Retriever(store, top_k=CANDIDATES))
    stock.add_component("joiner", DocumentJoiner("reciprocal_rank_fusion", top_k=CANDIDATES))
    stock.connect("embedder.embedding", "by_vector.query_embedding")
    stock.connect("by_vector", "joiner")
    stock.connect("by_terms", "joiner")
    if reranks:
        stock.add_component("ranker", Int8Ranker(int8_samples) if int8_samples else ranker())
        stock.connect("joiner", "ranker")
    return stock


def ranker() -> SentenceTransformersSimilarityRanker:
    return SentenceTransformersSimilarityRanker(model=CROSS_ENCODER, scale_score=False)


def ask(stock: Pipeline, query: Document) -> list[Document]:
    others = {"field": "id", "operator": "!=", "value": query.id}
    (output,) = stock.run({"text": query.content, "query": query.content, "filters": others}).values()
    return output["documents"]


class _Int8:
    """The stock networks on the fastest backend that we know, converted as ours are."""

    def __init__(self, model: str, max_tokens: int, build: Any, samples: Sequence[tuple[str, ...]]) -> None:
        self._tokenizer, self._max_tokens = AutoTokenizer.from_pretrained(model), max_tokens
        batches = [{name: array[None] for name, array in self._row(texts).items()} for texts in samples]
        self._runner = Runner(
            NetworkSource(identity=model, build=build, samples=lambda: batches), Runtime(backend="openvino")
        )

    def __call__(self, inputs: Sequence[tuple[str, ...]]) -> np.ndarray:
        return self._runner.run(list(map(self._row, inputs)))

    def _row(self, texts: tuple[str, ...]) -> dict[str, np.ndarray]:
        found = self._tokenizer(*texts, truncation=True, max_length=self._max_tokens, return_token_type_ids=True)
        row = {"ids": np.array(found["input_ids"]), "mask": np.array(found["attention_mask"])}
        return row | ({"sides": np.array(found["token_type_ids"])} if len(texts) > 1 else {})


@component
class Int8Embedder:
    def __init__(self, samples: Sequence[str]) -> None:
        self._network = _Int8(
            EMBEDDER, 256, lambda: TowerNetwork(AutoModel.from_pretrained(EMBEDDER)).eval(), list(zip(samples))
        )

    @component.output_types(embedding=list[float])
    def run(self, text: str) -> dict[str, list[float]]:
        return {"embedding": self._network([(text,)])[0].tolist()}


class Floor:
    """The quickest hybrid search that we know: bm25s, and FAISS with the int8 encoder. It has no pipeline."""

    def __init__(self, documents: Sequence[Document], samples: Sequence[str]) -> None:
        self._documents, self._embedder, self._by_terms = documents, Int8Embedder(samples), bm25s.BM25()
        self._by_terms.index(
            bm25s.tokenize([each.content for each in documents], show_progress=False), show_progress=False
        )
        self._by_vector = faiss.IndexFlatIP(len(documents[0].embedding))
        self._by_vector.add(np.array([each.embedding for each in documents], np.float32))

    def __call__(self, query: Document) -> list[Document]:
        tokens = bm25s.tokenize(query.content, show_progress=False)
        (by_terms,), _ = self._by_terms.retrieve(tokens, k=CANDIDATES + 1, show_progress=False)
        vector = np.array([self._embedder.run(query.content)["embedding"]], np.float32)
        _, (by_vector,) = self._by_vector.search(vector, CANDIDATES + 1)
        scores = Counter[int]()
        for places in (by_terms, by_vector):
            scores.update({place: 1 / (_RANK_OFFSET + rank) for rank, place in enumerate(places.tolist())})
        return [self._documents[place] for place, _ in scores.most_common() if self._documents[place].id != query.id]


class _CrossEncoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForSequenceClassification.from_pretrained(CROSS_ENCODER)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, attention_mask=mask, token_type_ids=sides).logits[:, 0]


@component
class Int8Ranker:
    def __init__(self, samples: Sequence[str]) -> None:
        self._network = _Int8(
            CROSS_ENCODER, 512, lambda: _CrossEncoder().eval(), list(zip(samples, samples[::-1], strict=True))
        )

    @component.output_types(documents=list[Document])
    def run(self, query: str, documents: list[Document]) -> dict[str, list[Document]]:
        scores = self._network([(query, each.content) for each in documents])
        return {"documents": [replace(documents[at], score=float(scores[at])) for at in np.argsort(-scores)]}
