"""Print how far scores for the same event can be trusted: their calibration, and what --min-score 0.5 lets through."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks import product
from benchmarks.collection import Collection, with_interval
from benchmarks.running import arguments, print_table

THRESHOLD = 0.5

_BINS = 10


def main() -> None:
    options, columns = arguments(__doc__).parse_args(), {}
    (work := options.work).mkdir(parents=True, exist_ok=True)
    for name in ("news-politics", "news-local", "news-events"):
        collection = Collection.read(options.data / name, options.split)
        whole = product.index(collection.documents, work / name, "news")
        output = work / f"{name}-{options.split}.run"
        results = product.related(whole, list(collection.related), output, *product.SAME_EVENT)
        silent = [some[0]["score"] < THRESHOLD for some in _without_partners(collection, whole, work).values()]
        lonely = {"Lists that are empty at 0.5 once the partners are removed, %": with_interval(100 * np.array(silent))}
        columns[name] = trust(collection, results) | lonely
    print_table(columns)


def trust(collection: Collection, results: product.Results) -> dict[str, str]:
    hits = [[(hit["score"], hit["id"] in collection.related[query]) for hit in results[query]] for query in results]
    scores, labels = np.array([hit for some in hits for hit in some]).T
    error = np.abs(np.bincount(np.minimum(scores * _BINS, _BINS - 1).astype(int), scores - labels)).sum() / len(scores)
    found = [any(is_partner and score >= THRESHOLD for score, is_partner in some) for some in hits]
    return {
        "Calibration error": f"{error:.3f}",
        "Lists with a true partner at 0.5, %": with_interval(100 * np.array(found)),
        "Links at 0.5 that are right, %": f"{100 * labels[scores >= THRESHOLD].mean():.1f}",
    }


def _without_partners(collection: Collection, whole: Path, work: Path) -> product.Results:
    """Keep one query of each event, and remove the rest of the event."""
    queries: list[str] = []
    removed: set[str] = set()
    for query, partners in collection.related.items():
        if query not in removed and partners.isdisjoint(queries):
            queries.append(query)
            removed |= partners
    folder = work / f"{collection.name}-lonely-{collection.split}"
    if not (output := folder.with_suffix(".run")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(whole, folder)
        product.delete(folder, removed)
    return product.related(folder, queries, output, *product.SAME_EVENT)


if __name__ == "__main__":
    main()
