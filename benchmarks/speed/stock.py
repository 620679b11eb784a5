"""Timing the product beside the stock pipeline: MiniLM, hybrid retrieval, and a cross-encoder over the best 20."""

import random
import tempfile
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import bm25s
import faiss
import numpy as np
import torch
from haystack import Document, Pipeline, component
from haystack.components.joiners import DocumentJoiner
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack_integrations.components.embedders.sentence_transformers import (
    SentenceTransformersDocumentEmbedder,
    SentenceTransformersTextEmbedder,
)
from haystack_integrations.components.rankers.sentence_transformers import SentenceTransformersSimilarityRanker
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from benchmarks import peers, product
from benchmarks.collection import Collection
from benchmarks.peers import CANDIDATES, CROSS_ENCODER, MINILM, RANK_OFFSET
from benchmarks.running import Table, Timed, seconds_for, take_turns
from haystack_fbc import FBCRanker, load_pipeline
from haystack_fbc.models.backends.runner import NetworkSource, Runner, Runtime
from haystack_fbc.models.tower_network import TowerNetwork

_WARM_UP = 3


def pipelines(options: Namespace) -> Table:
    """Time one whole article as a new text, and draw ``speed.png`` in the work folder."""
    collection, ids = _sample(options)
    ours, theirs = _our_documents(collection), _their_documents(collection)
    vectors = peers.embed(collection.texts, MINILM, options.work).tolist()
    embedded = [replace(document, embedding=vector) for document, vector in zip(theirs.values(), vectors, strict=True)]
    store, samples = InMemoryDocumentStore(), collection.texts[:12]
    store.write_documents(embedded)
    floor = Floor(embedded, samples)
    folder = product.index(collection.documents, options.work / collection.name, "news")

    def ask_theirs(pipeline: Pipeline, id_: str) -> list[Document]:
        return _ask_stock(pipeline, theirs[id_])

    def ask_ours(pipeline: Pipeline, id_: str) -> list[Document]:
        return pipeline.run({"query": ours[id_]})["ranker"]["documents"]

    systems = {
        "Stock pipeline": partial(ask_theirs, _stock_pipeline(store)),
        "Stock pipeline, OpenVINO int8": partial(ask_theirs, _stock_pipeline(store, int8_samples=samples)),
        "Stock, with no reranker": partial(ask_theirs, _stock_pipeline(store, reranks=False)),
        "bm25s with FAISS": lambda id_: floor(theirs[id_]),
        "haystack-fbc": partial(ask_ours, load_pipeline("news", index=folder)),
        "haystack-fbc --fast": partial(ask_ours, load_pipeline("news", index=folder, fast=True)),
    }
    timed, ndcg = take_turns(systems, ids, _WARM_UP), {}
    for name, result in timed.items():
        lists = ([document.id for document in answer] for answer in result.answers)
        ndcg[name] = collection.ndcg(dict(zip(ids[_WARM_UP:], lists, strict=True))).mean()
    _plot(timed, ndcg, options.work / "speed.png")
    return {name: row | {"nDCG@10": ndcg[name]} for name, row in _latencies(timed).items()}


def rankers(options: Namespace) -> Table:
    """Time a ranker alone, on 20 candidates that carry no digests."""
    collection, ids = _sample(options)
    ours, theirs = _our_documents(collection), _their_documents(collection)
    pairs = peers.raw_lists(collection, [row for row in collection.documents if row["id"] in ids])
    lists = {query["id"]: [row["id"] for row in candidates] for query, candidates in pairs}
    our_ranker, their_ranker = FBCRanker(entities="rules"), _stock_ranker()
    their_ranker.warm_up()
    systems = {
        "Stock ranker": lambda id_: their_ranker.run(
            query=theirs[id_].content, documents=[theirs[other] for other in lists[id_]]
        ),
        "FBCRanker": lambda id_: our_ranker.run(ours[id_], [ours[other] for other in lists[id_]]),
    }
    return _latencies(take_turns(systems, ids, _WARM_UP))


def indexing(options: Namespace) -> Table:
    """Time the command ``index`` beside the stock embedder alone."""
    collection, count = Collection.read(options.data / "news-politics", options.split), options.articles
    embedder = SentenceTransformersDocumentEmbedder(model=MINILM, progress_bar=False)
    embedder.warm_up()
    theirs = seconds_for(partial(embedder.run, list(_their_documents(collection).values())[:count]))
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        # The first run may convert the encoder. The second takes the command's start out of the time.
        seconds = []
        for number, size in enumerate((1, 1, count + 1)):
            file = product.write_lines(Path(folder, "rows.jsonl"), collection.documents[:size])
            command = ("index", file, "--index", Path(folder, str(number)), "--entities", "rules")
            seconds.append(seconds_for(partial(product.run, *command)))
    systems = {"Stock embedder alone": theirs, "haystack-fbc index": seconds[2] - seconds[1]}
    return {name: {"Articles a second": count / time, "Ratio": theirs / time} for name, time in systems.items()}


def _sample(options: Namespace) -> tuple[Collection, list[str]]:
    collection = Collection.read(options.data / "news-politics", options.split)
    return collection, random.Random(0).sample(sorted(collection.related), options.queries + _WARM_UP)


def _our_documents(collection: Collection) -> dict[str, Document]:
    return {row["id"]: Document.from_dict(row) for row in collection.documents}


def _their_documents(collection: Collection) -> dict[str, Document]:
    """The stock components read only ``content``, so the title goes there too."""
    return {id_: Document(id=id_, content=text) for id_, text in zip(collection.ids, collection.texts, strict=True)}


def _latencies(timed: dict[str, Timed]) -> Table:
    first = next(iter(timed.values())).median
    return {
        name: {
            "Median, ms": f"{1e3 * result.median:,.0f}",
            "95th, ms": f"{1e3 * np.percentile(result.seconds, 95):,.0f}",
            "Ratio": first / result.median,
        }
        for name, result in timed.items()
    }


def _plot(timed: dict[str, Timed], quality: dict[str, float], file: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for (name, result), marker in zip(timed.items(), "os^XDvp", strict=False):
        colour = "tab:blue" if name.startswith("haystack-fbc") else "tab:gray"
        axes.scatter(result.median, quality[name], s=60, c=colour, marker=marker, label=name)
    axes.set(xscale="log", xlabel="Seconds for one article, median", ylabel="nDCG@10")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3, which="both")
    axes.legend(loc="center right")
    figure.savefig(file, dpi=120)


def _stock_pipeline(
    store: InMemoryDocumentStore, *, reranks: bool = True, int8_samples: Sequence[str] = ()
) -> Pipeline:
    """:param int8_samples: Run both networks in OpenVINO int8, with ranges from these texts."""
    embedder = (
        Int8Embedder(int8_samples)
        if int8_samples
        else SentenceTransformersTextEmbedder(model=MINILM, progress_bar=False)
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
        stock.add_component("ranker", Int8Ranker(int8_samples) if int8_samples else _stock_ranker())
        stock.connect("joiner", "ranker")
    return stock


def _stock_ranker() -> SentenceTransformersSimilarityRanker:
    return SentenceTransformersSimilarityRanker(model=CROSS_ENCODER, scale_score=False)


def _ask_stock(stock: Pipeline, query: Document) -> list[Document]:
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
        return np.array(self._runner.run(list(map(self._row, inputs))))

    def _row(self, texts: tuple[str, ...]) -> dict[str, np.ndarray]:
        found = self._tokenizer(*texts, truncation=True, max_length=self._max_tokens, return_token_type_ids=True)
        row = {"ids": np.array(found["input_ids"]), "mask": np.array(found["attention_mask"])}
        return row | ({"sides": np.array(found["token_type_ids"])} if len(texts) > 1 else {})


@component
class Int8Embedder:
    def __init__(self, samples: Sequence[str]) -> None:
        self._network = _Int8(
            MINILM, 256, lambda: TowerNetwork(AutoModel.from_pretrained(MINILM)).eval(), list(zip(samples))
        )

    @component.output_types(embedding=list[float])
    def run(self, text: str) -> dict[str, list[float]]:
        return {"embedding": self._network([(text,)])[0].tolist()}


class Floor:
    """The quickest hybrid search that we know: bm25s, and FAISS with the int8 encoder. It has no pipeline."""

    def __init__(self, documents: Sequence[Document], samples: Sequence[str]) -> None:
        self._documents, self._embedder, self._by_terms = documents, Int8Embedder(samples), bm25s.BM25()
        self._by_terms.index(
            bm25s.tokenize([document.content for document in documents], show_progress=False), show_progress=False
        )
        self._by_vector = faiss.IndexFlatIP(len(documents[0].embedding))
        self._by_vector.add(np.array([document.embedding for document in documents], np.float32))

    def __call__(self, query: Document) -> list[Document]:
        tokens = bm25s.tokenize(query.content, show_progress=False)
        (by_terms,), _ = self._by_terms.retrieve(tokens, k=CANDIDATES + 1, show_progress=False)
        vector = np.array([self._embedder.run(query.content)["embedding"]], np.float32)
        _, (by_vector,) = self._by_vector.search(vector, CANDIDATES + 1)
        scores = Counter[int]()
        for rows in (by_terms, by_vector):
            scores.update({row: 1 / (RANK_OFFSET + rank) for rank, row in enumerate(rows.tolist())})
        return [self._documents[row] for row, _ in scores.most_common() if self._documents[row].id != query.id]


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
        scores = self._network([(query, document.content) for document in documents])
        return {"documents": [replace(documents[at], score=float(scores[at])) for at in np.argsort(-scores)]}
