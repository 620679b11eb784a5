"""Print nDCG@10 after each stage, on the indexes and runs that benchmarks.accuracy has left."""

from functools import partial
from pathlib import Path

from benchmarks import product
from benchmarks.accuracy import SETS
from benchmarks.collection import DEPTH, Collection, Run, with_interval
from benchmarks.running import arguments, kept, print_rows
from haystack_fbc import load_pipeline
from haystack_fbc.components._ranking import Ranker
from haystack_fbc.lookup.searcher import ranker_of

_PLAIN = {"top_k": DEPTH, "score_threshold": None, "scale_score": True, "distinct": False, "exclude_cited": False}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    rows = {}
    for name in options.sets:
        collection = Collection.read(options.data / name, options.split)
        for ending, label in (("", ""), ("-bare", ", text only")):
            folder, stem = options.work / f"{name}{ending}", options.work / f"{name}{ending}-{options.split}"
            runs = kept(stem.with_suffix(".stages"), partial(_before_fbc, collection, folder))
            runs["FBC"] = product.as_run(product.related(folder, list(collection.related), stem.with_suffix(".run")))
            scores = {stage: collection.ndcg(run) for stage, run in runs.items()}
            rows[name + label] = {
                "First stage": f"{scores['first'].mean():.1f}",
                "Signals": f"{scores['signals'].mean():.1f}",
                "The light matcher adds": with_interval(scores["light"] - scores["signals"]),
                "FBC adds": with_interval(scores["FBC"] - scores["light"]),
            }
    print_rows(rows)


def _before_fbc(collection: Collection, folder: Path) -> dict[str, Run]:
    pipeline = load_pipeline("citations" if collection.is_papers else "news", index=folder, fast=True)
    preparer, retriever = map(pipeline.get_component, ("preparer", "retriever"))
    light = ranker_of(pipeline)._load()
    light.keep_more()
    signals = Ranker(light._matcher, "signals", light._fields, None)
    runs: dict[str, Run] = {"first": {}, "signals": {}, "light": {}}
    for id_ in collection.related:
        query = preparer.run(query_id=id_)["query"]
        found = retriever.run(query)["documents"]
        orders = found[:DEPTH], signals.rank(query, found, **_PLAIN), light.rank(query, found, **_PLAIN)
        for run, order in zip(runs.values(), orders, strict=True):
            run[id_] = [each.id for each in order]
    return runs


if __name__ == "__main__":
    main()
