"""Print nDCG@10 for similar and same-issue, with each collection left out of the fit. Run it again to go on.

Each document is asked by its id. A report is searched for only among those that stand before it.
"""

from argparse import Namespace
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks import peers, product
from benchmarks.collection import Collection, with_interval
from benchmarks.left_out import fitted_without_collection, fitting_arguments
from benchmarks.running import kept, print_rows
from haystack_fbc import load_pipeline
from haystack_fbc.ranking.finds import SAME_ISSUE, SIMILAR, Find
from haystack_fbc_training.evaluation.metrics import pair_figures

SITES = [
    *(f"tags-{name}" for name in ("based-cooking", "gnufmuffin", "chan-books", "dargo", "ploeh")),
    *(f"seealso-{name}" for name in ("wcag", "suttas")),
]
TRACKERS = [f"duplicates-{name}" for name in ("xamarin", "titanium", "english", "cooking")]


def main() -> None:
    parser = fitting_arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=[*SITES, *TRACKERS])
    parser.add_argument("--encoder", help="Index with this in place of the checkpoint's tower.")
    parser.add_argument("--without-dates", action="store_true")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for find in (SIMILAR, SAME_ISSUE):
        names = [name for name in options.sets if name.startswith("duplicates") == (find is SAME_ISSUE)]
        if figures := {
            name: _figures(Collection.read(options.data / name, options.split), find, options) for name in names
        }:
            rows = {name: {title: _cell(values) for title, values in each.items()} for name, each in figures.items()}
            titles = figures[names[0]]
            means = {title: np.mean([each[title].mean() for each in figures.values()]) for title in titles}
            print_rows(rows | {"Mean": {title: f"{mean:.1f}" for title, mean in means.items()}})


def _cell(values: np.ndarray) -> str:
    return with_interval(values) if len(values) > 1 else f"{values[0]:.1f}"


def _figures(collection: Collection, find: Find, options: Namespace) -> dict[str, np.ndarray]:
    name = f"{collection.name}-{options.model}-{Path(options.encoder or 'own').name}"
    name, undated = (f"{name}-undated", {"date": None}) if options.without_dates else (name, {})
    numbered = (each | undated | {"number": number} for number, each in enumerate(collection.documents))
    folder = product.index(numbered, options.work / name, options.model, encoder=options.encoder)
    model = fitted_without_collection(collection.name, find, options)

    def ask(asked: str) -> product.Results:
        file = Path(f"{folder}-{collection.split}-{asked}.json")
        return kept(file, lambda: _answers(collection, folder, model, asked, earlier_only=find is SAME_ISSUE))

    results = ask(find.name)
    figures = {
        find.name: collection.ndcg(product.as_run(results)),
        "same-subject": collection.ndcg(product.as_run(ask("same-subject"))),
    }
    encoder = (options.encoder or peers.EMBEDDER) if find is SAME_ISSUE else peers.GRANITE
    runs = peers.by_words_and_meaning(collection, encoder, options.work, earlier_only=find is SAME_ISSUE)
    figures |= {title: collection.ndcg(run) for title, run in runs.items()}
    if find is SIMILAR:
        return figures
    hits = [(hit["score"], hit["id"] in collection.related[id_]) for id_, found in results.items() for hit in found]
    scores, labels = map(np.array, zip(*hits, strict=True))
    error = pair_figures(scores, labels, [0] * len(hits))["calibration_error"].value
    better = max(figures["Both"], figures["The encoder"], key=np.mean)
    return figures | {"The better of those two": better, "Calibration error, %": np.array([error])}


def _answers(collection: Collection, folder: Path, model: Path, find: str, *, earlier_only: bool) -> product.Results:
    """The command has one filter for all its queries, so the pipeline is asked."""
    results = {}
    with closing(load_pipeline("news", index=folder, model=model)) as pipeline:
        for number, document in enumerate(collection.documents):
            if document["id"] in collection.related:
                earlier = {"field": "meta.number", "operator": "<", "value": number} if earlier_only else None
                found = pipeline.run({"query_id": document["id"], "find": find, "filters": earlier})["ranker"]
                results[document["id"]] = [{"id": each.id, "score": each.score} for each in found["documents"]]
    return results


if __name__ == "__main__":
    main()
