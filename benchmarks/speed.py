"""Time the product beside the stock pipeline, on news-politics. Nothing else should be running."""

import random
import tempfile
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from haystack import Document, Pipeline
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack_integrations.components.embedders.sentence_transformers import SentenceTransformersDocumentEmbedder

from benchmarks import peers, product, stock
from benchmarks.collection import DEPTH, Collection
from benchmarks.running import arguments, print_rows
from benchmarks.timing import Timed, seconds_for, take_turns
from haystack_fbc import FBCRanker, load_pipeline

_PARTS = ("queries", "ranker", "indexing")
_STOCK = "Stock pipeline"
_RECOGNISERS = {"": "rules"} | ({", spaCy": "en_core_web_sm"} if find_spec("en_core_web_sm") else {})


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
        """Each orders 20 candidates that carry no digests."""
        theirs = stock.ranker()
        theirs.warm_up()
        found = peers.raw_lists(self._collection, [row for row in self._collection.documents if row["id"] in self._ids])
        lists = {query["id"]: [row["id"] for row in candidates] for query, candidates in found}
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
                # The first run may convert the encoder. The second takes the command's start out of the time.
                times = []
                for number, size in enumerate((1, 1, count + 1)):
                    file = product.write_lines(Path(folder, "rows.jsonl"), self._collection.documents[:size])
                    command = ("index", file, "--index", Path(folder, str(number)), "--entities", entities)
                    times.append(seconds_for(partial(product.run, *command)))
                seconds[f"haystack-fbc index{name}"] = times[2] - times[1]
        first = next(iter(seconds.values()))
        return {
            name: {"Articles a second": f"{count / s:.1f}", "Ratio": f"{first / s:.1f}"} for name, s in seconds.items()
        }

    def _ask(self, pipeline: Pipeline, id_: str) -> list[Document]:
        return pipeline.run({"query": self._ours[id_]})["ranker"]["documents"]

    def _pipeline(self, entities: str = "rules", *, fast: bool = False) -> Pipeline:
        return load_pipeline("news", index=self._folder(entities), fast=fast)

    def _folder(self, entities: str) -> Path:
        name = self._collection.name if entities == "rules" else f"{self._collection.name}-{entities}"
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
