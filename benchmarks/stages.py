"""Print nDCG@10 for the same event or for citations, with the signals alone and with the networks."""

from pathlib import Path

from benchmarks import product
from benchmarks.accuracy import SETS, indexes_of
from benchmarks.collection import Collection, with_interval
from benchmarks.running import arguments, print_rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    rows = {}
    for name in options.sets:
        collection = Collection.read(options.data / name, options.split)
        find = () if collection.is_papers else product.SAME_EVENT
        for label, folder in zip((name, f"{name}, text only"), indexes_of(collection, options.work), strict=True):
            rows[label] = from_networks(collection, folder, *find)
    print_rows(rows)


def from_networks(collection: Collection, folder: Path, *find: str) -> dict[str, str]:
    preset, ids = "citations" if collection.is_papers else "news", list(collection.related)
    model = product.without_networks(preset, folder.with_name(f"{preset}-signals"))
    whole, signals = (
        collection.ndcg(product.as_run(product.related(folder, ids, Path(f"{folder}-{collection.split}{end}"), *flags)))
        for end, flags in ((".run", find), ("-signals.run", (*find, "--model", model)))
    )
    return {"The signals alone": f"{signals.mean():.1f}", "The networks add": with_interval(whole - signals)}


if __name__ == "__main__":
    main()
