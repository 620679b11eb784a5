"""Print how well later stories are found and grouped by weights that were fitted on earlier ones alone.

The networks have seen the later stories, so they have no say. The queries are of all splits.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from benchmarks import peers, product
from benchmarks.collection import Collection, read_lines, with_interval
from benchmarks.left_out import LATER, STORIES, fitted_on_earlier_stories, fitting_arguments
from benchmarks.running import kept, print_table
from benchmarks.stories import b_cubed, without_dates
from benchmarks.story_labels import years_of_stories
from benchmarks.thresholds import trust

_PEERS_THRESHOLDS = np.arange(0.02, 0.5, 0.01)


def main() -> None:
    options = fitting_arguments(__doc__).parse_args()
    folder, model = options.data / STORIES, fitted_on_earlier_stories(options)
    start, end = (each.year for each in LATER[options.split])
    years = years_of_stories(options.data)
    stories = {row["id"]: row["story"] for row in read_lines(folder / "stories.jsonl.gz")}
    later = {id_: story for id_, story in stories.items() if start <= min(years[story], default=0) < end}
    earlier = {id_: story for id_, story in stories.items() if max(years[story], default=start) < start}
    labels = (row for row in read_lines(folder / "labels.jsonl.gz") if row["related"] and row["id"] in later)
    related = {row["id"]: set(row["related"]) for row in labels}
    collection = replace(Collection.read(folder, "test"), split=f"later-{options.split}", related=related)
    whole = product.index(collection.documents, options.work / STORIES, "news")
    theirs = kept(Path(f"{whole}-{collection.split}.peers"), partial(peers.search, collection, options.work, "float32"))
    columns = {}
    for title, index, peer in (
        ("With dates", whole, "Tuned peer"),
        ("Without", without_dates(collection, whole), "Tuned, text only"),
    ):
        output = Path(f"{index}-{collection.split}.run")
        results = product.related(index, list(related), output, *product.SAME_STORY, "--model", model)
        figures = {"nDCG@10": product.as_run(results), "The tuned peer": theirs[peer]}
        columns[title] = {name: with_interval(collection.ndcg(run)) for name, run in figures.items()}
        columns[title] |= trust(collection, results)
    ours = product.stories(whole, Path(f"{whole}-{collection.split}.stories"), "--model", model)
    groupings = {"B-cubed F1": ours, "Average linkage on the peer's scores": _linked(collection, earlier, options.work)}
    columns["With dates"] |= {name: f"{b_cubed(groups, later):.1f}" for name, groups in groupings.items()}
    print(f"{len(related)} queries")
    print_table(columns)


def _linked(collection: Collection, earlier: dict[str, str], work: Path) -> list[list[str]]:
    """Group by the peer's scores, at the threshold that is best for the ``earlier`` stories."""
    ids = np.array([each["id"] for each in collection.documents])
    tree = linkage(squareform(2 - peers.likeness(collection, work), checks=False), "average")

    def groups_at(threshold: float) -> list[list[str]]:
        numbers = fcluster(tree, 2 - threshold, "distance")
        return [ids[numbers == number].tolist() for number in np.unique(numbers)]

    return max(map(groups_at, _PEERS_THRESHOLDS), key=lambda groups: b_cubed(groups, earlier))


if __name__ == "__main__":
    main()
