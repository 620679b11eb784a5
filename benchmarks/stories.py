"""Print how well running stories are found and grouped, on news-stories. Run it again to go on."""

import random
import shutil
from argparse import Namespace
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import product
from benchmarks.collection import Collection, read_lines, with_interval
from benchmarks.running import arguments, kept, print_rows, print_table
from benchmarks.thresholds import trust
from haystack_fbc import FaissStore, FBCRanker

_SMALL_ARCHIVE = 30
_STORY_SIZES = {"Stories of 2 or 3 articles": range(1, 3), "Of 4 to 9": range(3, 9), "Of 10 or more": range(9, 999)}


def main() -> None:
    parts = {"ranking": _ranking, "sizes": _sizes, "grouping": _grouping}
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    collection = Collection.read(options.data / "news-stories", options.split)
    whole = product.index(collection.documents, options.work / collection.name, "news")
    for part in options.parts:
        parts[part](collection, whole, options)


def _ask(collection: Collection, folder: Path) -> product.Results:
    output = Path(f"{folder}-{collection.split}.run")
    return product.related(folder, list(collection.related), output, *product.SAME_STORY)


def without_dates(collection: Collection, whole: Path) -> Path:
    bare = ({name: value for name, value in each.items() if name != "date"} for each in collection.documents)
    return product.index(bare, Path(f"{whole}-bare"), "news", whole)


def _ranking(collection: Collection, whole: Path, options: Namespace) -> None:
    columns = {}
    for title, folder in (("With dates", whole), ("Without", without_dates(collection, whole))):
        results = _ask(collection, folder)
        ndcg = {"nDCG@10": with_interval(collection.ndcg(product.as_run(results)))}
        columns[title] = ndcg | trust(collection, results)
    print_table(columns)


def _sizes(collection: Collection, whole: Path, options: Namespace) -> None:
    results, rows = _ask(collection, whole), {}
    for title, partners in _STORY_SIZES.items():
        some = {query: hits for query, hits in results.items() if len(collection.related[query]) in partners}
        if some:
            rows[title] = trust(collection, some)
    small = kept(Path(f"{whole}-small-{options.split}.json"), partial(_in_small_archives, collection, whole))
    rows[f"Archives of {_SMALL_ARCHIVE}"] = trust(collection, small)
    print_rows(rows)


def _in_small_archives(collection: Collection, whole: Path) -> product.Results:
    """Each holds a query, up to two of its partners, and random others. In so small a one, all are candidates."""
    documents = {each.id: each for each in FaissStore(whole).filter_documents()}
    ranker, draw, results = FBCRanker(find="same-story"), random.Random(0), {}
    for query, partners in collection.related.items():
        ids = draw.sample(sorted(partners), min(2, len(partners)))
        ids += draw.sample(sorted(documents.keys() - partners - {query}), _SMALL_ARCHIVE - 1 - len(ids))
        ranked = ranker.run(query=documents[query], documents=[documents[id_] for id_ in ids])["documents"]
        results[query] = [{"id": each.id, "score": each.score} for each in ranked]
    return results


def _grouping(collection: Collection, whole: Path, options: Namespace) -> None:
    labels = read_lines(options.data / collection.name / "stories.jsonl.gz")
    truth = {row["id"]: row["story"] for row in labels if row["split"] == options.split}
    folders = {"With dates": whole, "Without": without_dates(collection, whole)}
    groupings = {title: product.stories(folder, Path(f"{folder}.stories")) for title, folder in folders.items()}
    groupings["With dates, in ten runs"] = kept(Path(f"{whole}-in-parts.json"), partial(_in_parts, collection, whole))
    print_rows({title: {"B-cubed F1": f"{b_cubed(groups, truth):.1f}"} for title, groups in groupings.items()})


def _in_parts(collection: Collection, whole: Path) -> list[list[str]]:
    """Group an archive as it grows, with a tenth of the articles at a time, in the order of their dates."""
    shutil.rmtree(folder := Path(f"{whole}-growing"), ignore_errors=True)
    documents = sorted(FaissStore(whole).filter_documents(), key=lambda each: each.meta.get("date") or "")
    for part in np.array_split(np.arange(len(documents)), 10):
        FaissStore(folder).write_documents([documents[at] for at in part])
        groups = product.stories(folder, folder / "stories.json")
    return groups


def b_cubed(groups: list[list[str]], truth: dict[str, str]) -> float:
    """Return the F1 of B-cubed precision and recall, in percent, over the articles in ``truth``."""
    sizes, precision, recall = Counter(truth.values()), 0.0, 0.0
    for group in groups:
        shares = Counter(truth[id_] for id_ in group if id_ in truth)
        precision += sum(count**2 / shares.total() for count in shares.values())
        recall += sum(count**2 / sizes[story] for story, count in shares.items())
    return 200 * precision * recall / (precision + recall) / len(truth)


if __name__ == "__main__":
    main()
