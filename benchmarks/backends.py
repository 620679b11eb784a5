"""Print nDCG@10 on news-politics in int8 on OpenVINO, and in torch, each with an index of its own."""

from functools import partial
from pathlib import Path
from unittest.mock import patch

from haystack import Document

from benchmarks import product
from benchmarks.collection import Collection, Run, with_interval
from benchmarks.running import arguments, kept, print_table
from haystack_fbc import load_pipeline
from haystack_fbc.models.backends.runner import Runtime, TorchBackend


def main() -> None:
    options = arguments(__doc__).parse_args()
    collection, work = Collection.read(options.data / "news-politics", options.split), options.work
    work.mkdir(parents=True, exist_ok=True)
    folder = product.index(collection.documents, work / collection.name, "news")
    results = product.related(folder, list(collection.related), work / f"{folder.name}-{options.split}.run")
    in_torch = partial(_in_torch, collection, work / f"{folder.name}-torch")
    int8, torch = map(collection.ndcg, (product.as_run(results), kept(work / f"torch-{options.split}.json", in_torch)))
    figures = {"OpenVINO int8": int8, "torch": torch, "Difference": int8 - torch}
    print_table({"nDCG@10": {name: with_interval(each) for name, each in figures.items()}})


def _in_torch(collection: Collection, folder: Path) -> Run:
    with patch.object(Runtime, "load", lambda _, source: TorchBackend(source, "cpu")):
        indexing = load_pipeline("news-indexing", index=folder, entities="rules")
        indexing.run({"documents": [Document.from_dict(each) for each in collection.documents]})
        pipeline = load_pipeline("news", index=folder)
        return {
            id_: [each.id for each in pipeline.run({"query_id": id_})["ranker"]["documents"]]
            for id_ in collection.related
        }


if __name__ == "__main__":
    main()
