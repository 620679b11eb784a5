"""Print nDCG@10 after each stage, on the indexes and runs that benchmarks.accuracy has left."""

from functools import partial
from pathlib import Path

from benchmarks import product
from benchmarks.accuracy import SETS
from benchmarks.collection import DEPTH, Collection, Run, with_interval
from benchmarks.running import arguments, kept, print_rows
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.asking import Asked
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.ranker import Ranker
from haystack_fbc.retrieval.first_stage import SHORTLIST, FirstStage
from haystack_fbc.stores.opening import open_index
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.text.fields import MetaFields


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    rows = {}
    for name in options.sets:
        collection = Collection.read(options.data / name, options.split)
        for ending, label in (("", ""), ("-bare", ", text only")):
            folder, stem = options.work / f"{name}{ending}", options.work / f"{name}{ending}-{options.split}"
            runs = kept(stem.with_suffix(".stages"), partial(before_fbc, collection, folder))
            find = () if collection.is_papers else product.SAME_EVENT
            results = product.related(folder, list(collection.related), stem.with_suffix(".run"), *find)
            runs["FBC"] = product.as_run(results)
            scores = {stage: collection.ndcg(run) for stage, run in runs.items()}
            rows[name + label] = {
                "First stage": f"{scores['first'].mean():.1f}",
                "Signals": f"{scores['signals'].mean():.1f}",
                "The light matcher adds": with_interval(scores["light"] - scores["signals"]),
                "FBC adds": with_interval(scores["FBC"] - scores["light"]),
            }
    print_rows(rows)


def before_fbc(collection: Collection, folder: Path, find: FindName | None = None) -> dict[str, Run]:
    index, preset = IndexView(open_index(str(folder)), Audience()), "citations" if collection.is_papers else "news"
    first, matcher = FirstStage(index, preset, MetaFields(), Runtime()), Matcher(load_checkpoint(preset), Runtime())
    rankers = Ranker(matcher, "signals"), Ranker(matcher, "light")
    runs: dict[str, Run] = {"first": {}, "signals": {}, "light": {}}
    for id_ in collection.related:
        query = first.prepare(index.fetch([id_])[0])
        found = first.search(query, SHORTLIST, None, find)
        orders = found.documents[:DEPTH], *(each.rank(query, found, Asked(top_k=DEPTH, find=find)) for each in rankers)
        for run, order in zip(runs.values(), orders, strict=True):
            run[id_] = [each.id for each in order]
    return runs


if __name__ == "__main__":
    main()
