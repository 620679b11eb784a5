"""Time the product beside the stock pipeline, on news-politics. Nothing else should be running."""

import random
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from haystack import Document, Pipeline
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack_integrations.components.embedders.sentence_transformers import SentenceTransformersDocumentEmbedder

from benchmarks import peers, product, stock
from benchmarks.collection import DEPTH, Collection
from benchmarks.running import arguments, print_rows
from benchmarks.timing import Timed, forget_documents, seconds_for, stopwatches, take_turns
from haystack_fbc import FBCRanker, load_pipeline
from haystack_fbc.cli.indexing import Target, index_files
from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.ranking.finds import Find
from haystack_fbc.ranking.items import ItemMaker
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.ranker import Ranker
from haystack_fbc.readers.options import USUAL
from haystack_fbc.retrieval.first_stage import FirstStage
from haystack_fbc.stores import preparing
from haystack_fbc.text.entities import RULES, SPACY_MODELS

_PARTS = ("queries", "ranker", "indexing", "serving")
_STOCK = "Stock pipeline"
_RECOGNISERS = {"": RULES} | ({", spaCy": SPACY_MODELS["en"]} if find_spec(SPACY_MODELS["en"]) else {})


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--articles", type=int, default=2_000, help="How many are indexed against the clock.")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    race = Race(Collection.read(options.data / "news-politics", options.split), options.work, options.queries)
    for part in options.parts:
        print_rows(race.indexing(options.articles) if part == "indexing" else getattr(race, part)())


class Race:
    def __init__(self, collection: Collection, work: Path, count: int) -> None:
        self._collection, self._work = collection, work
        self._ours = {each["id"]: Document.from_dict(each) for each in collection.documents}
        self._theirs = {
            id_: Document(id=id_, content=text) for id_, text in zip(self._ours, collection.texts, strict=True)
        }
        self._ids = random.Random(0).sample(sorted(collection.related), count + 3)

    def queries(self) -> dict[str, dict[str, str]]:
        store, samples = self._stock_store(), self._collection.texts[:12]
        theirs = {
            _STOCK: stock.pipeline(store),
            "Stock pipeline, OpenVINO int8": stock.pipeline(store, int8_samples=samples),
            "Stock, with no reranker": stock.pipeline(store, reranks=False),
        }
        ours = {f"haystack-fbc{name}": self._pipeline(entities) for name, entities in _RECOGNISERS.items()}
        ours["haystack-fbc --fast"] = self._pipeline(fast=True)
        systems = {name: lambda id_, each=each: stock.ask(each, self._theirs[id_]) for name, each in theirs.items()}
        floor = stock.Floor(store.filter_documents(), samples)
        systems["bm25s with FAISS"] = lambda id_: floor(self._theirs[id_])[:DEPTH]
        timed = take_turns(systems | {name: partial(self._ask, each) for name, each in ours.items()}, self._ids)
        runs = {name: [[each.id for each in found] for found in result.answers] for name, result in timed.items()}
        quality = {
            name: self._collection.ndcg(dict(zip(self._ids[3:], run, strict=True))).mean() for name, run in runs.items()
        }
        _plot(timed, quality, self._work / "speed.png")
        return {name: row | {"nDCG@10": f"{quality[name]:.1f}"} for name, row in _ratios(timed).items()}

    def ranker(self) -> dict[str, dict[str, str]]:
        """Each orders the stock BM25 retriever's best 20, which carry no digests."""
        store, theirs = self._stock_store(), stock.ranker()
        theirs.warm_up()
        found = {id_: store.bm25_retrieval(self._theirs[id_].content, top_k=peers.CANDIDATES + 1) for id_ in self._ids}
        lists = {id_: [each.id for each in some if each.id != id_][: peers.CANDIDATES] for id_, some in found.items()}
        systems = {
            "Stock ranker": lambda id_: theirs.run(
                query=self._theirs[id_].content, documents=[self._theirs[each] for each in lists[id_]]
            )
        }
        for name, entities in _RECOGNISERS.items():
            ours = FBCRanker(entities=entities)
            systems[f"FBCRanker{name}"] = lambda id_, ours=ours: ours.run(
                self._ours[id_], [self._ours[each] for each in lists[id_]]
            )
        return _ratios(take_turns(systems, self._ids))

    def indexing(self, count: int) -> dict[str, dict[str, str]]:
        embedder = SentenceTransformersDocumentEmbedder(model=peers.EMBEDDER, progress_bar=False)
        embedder.warm_up()
        seconds = {"Stock embedder alone": seconds_for(lambda: embedder.run(list(self._theirs.values())[:count]))}
        for name, entities in _RECOGNISERS.items():
            with tempfile.TemporaryDirectory(dir=self._work) as folder:
                # A first, short run takes the imports out of the time, as the peer's warm-up does.
                for size in (1, count):
                    file = product.write_lines(Path(folder, "rows.jsonl"), self._collection.documents[:size])
                    target = Target(index=f"{folder}/{size}", model=None, entities=entities, options=USUAL)
                    work = partial(index_files, [file], target, rebuild=False, sync=False, dry_run=False)
                    seconds[f"haystack-fbc index{name}"] = seconds_for(work)
        first = next(iter(seconds.values()))
        return {
            name: {"Articles a second": f"{count / s:.1f}", "Ratio": f"{first / s:.1f}"} for name, s in seconds.items()
        }

    def serving(self) -> dict[str, dict[str, str]]:
        """A cold start, eight threads, and what one query's time is spent on."""
        pipeline, count = self._pipeline(), len(self._ids)
        ask, answers = partial(self._ask, pipeline), {}
        for id_ in self._ids[:3]:
            ask(id_)
        parts = {
            "The query's digest": (preparing, "digest_of"),
            "The tower": (Embedder, "embed"),
            "The first stage, with reading its documents": (FirstStage, "search"),
            "Unpacking the candidates": (ItemMaker, "__call__"),
            "The signals": (Find, "measure"),
            "The network {1}": (Matcher, "logits"),
            "Evidence, and finding copies": (Ranker, "_evidence"),
        }
        with stopwatches(parts) as spent:
            serial = seconds_for(lambda: answers.update(serial=list(map(ask, self._ids))))
        with ThreadPoolExecutor(8) as pool:
            threaded = seconds_for(lambda: answers.update(threaded=list(pool.map(ask, self._ids))))
        command = [
            product.COMMAND,
            "related",
            "--index",
            self._folder(RULES),
            "--text",
            self._theirs[self._ids[0]].content,
        ]
        cold = [seconds_for(partial(subprocess.run, command, check=True, capture_output=True)) for _ in range(5)]
        figures = {name: f"{seconds / serial:.0%}" for name, seconds in spent.items()} | {
            "Haystack's copies, and the rest": f"{1 - spent.total() / serial:.0%}",
            "Eight threads' throughput, against one's": f"{serial / threaded:.2f}",
            "Their results are the same": str(answers["serial"] == answers["threaded"]),
            "Queries a second, on one thread": f"{count / serial:.1f}",
            "A cold command, median seconds": f"{np.median(cold):.1f}",
        }
        return {name: {"One query": figure} for name, figure in figures.items()}

    def _ask(self, pipeline: Pipeline, id_: str) -> list[Document]:
        forget_documents()
        return pipeline.run({"query": self._ours[id_]})["ranker"]["documents"]

    def _pipeline(self, entities: str = RULES, *, fast: bool = False) -> Pipeline:
        return load_pipeline("news", index=self._folder(entities), fast=fast)

    def _folder(self, entities: str) -> Path:
        name = self._collection.name if entities == RULES else f"{self._collection.name}-{entities}"
        return product.index(self._collection.documents, self._work / name, "news", entities=entities)

    def _stock_store(self) -> InMemoryDocumentStore:
        store, vectors = InMemoryDocumentStore(), peers.minilm_vectors(self._collection, self._work, "float32")
        documents = zip(self._theirs.values(), vectors.tolist(), strict=True)
        store.write_documents([replace(document, embedding=vector) for document, vector in documents])
        return store


def _ratios(timed: dict[str, Timed]) -> dict[str, dict[str, str]]:
    first = next(iter(timed.values())).median
    return {name: each.cells() | {"Ratio": f"{first / each.median:.1f}"} for name, each in timed.items()}


def _plot(timed: dict[str, Timed], quality: dict[str, float], file: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for (name, each), marker in zip(timed.items(), "os^XDvp", strict=False):
        colour = "tab:blue" if name.startswith("haystack-fbc") else "tab:gray"
        axes.scatter(each.median, quality[name], s=60, c=colour, marker=marker, label=name)
    axes.set(xscale="log", xlabel="Seconds for one article, median", ylabel="nDCG@10")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3, which="both")
    axes.legend(loc="center right")
    figure.savefig(file, dpi=120)


if __name__ == "__main__":
    main()
