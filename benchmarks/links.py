"""Print how well the product finds the links that writers chose, with each outlet left out of the fit.

Each article is asked by its id, among those of its day or earlier. Run it again to go on.
"""

import random
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from haystack import Document

from benchmarks import peers, product
from benchmarks.collection import Collection, read_lines, with_interval
from benchmarks.left_out import fitted_without_outlet, fitting_arguments
from benchmarks.running import kept, print_rows
from benchmarks.thresholds import THRESHOLD
from haystack_fbc import load_pipeline

Asked = dict[str, str | Document]
"""A pipeline's ``query`` or ``query_id``."""

SUBJECTS = {
    "links-18f": "technology",
    "links-digital-gov": "technology",
    "links-opensuse": "technology",
    "links-rust": "technology",
    "links-spotlight-pa": "a state's politics",
    "links-boston-sports": "sport",
}
# The shipped multilingual checkpoint was not fitted on it.
SPANISH = "links-datanalytics"
_NEW_TO_THE_NETWORKS = ("links-spotlight-pa", "links-boston-sports")
_IN_A_BOX, _OUT_OF_DOMAIN = 5, 100


def main() -> None:
    parser = fitting_arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=[*SUBJECTS, SPANISH])
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    figures = {name: _figures(Collection.read(options.data / name, options.split), options) for name in options.sets}
    rows = {name: {title: _cell(values) for title, values in row.items()} for name, row in figures.items()}
    if english := [row for name, row in figures.items() if name in SUBJECTS]:
        means = {title: [row[title].mean() for row in english if len(row[title])] for title in english[0]}
        rows["Mean in English"] = {title: f"{np.mean(row):.1f}" if row else "" for title, row in means.items()}
    print_rows(rows)


def _cell(values: np.ndarray) -> str:
    return with_interval(values) if len(values) > 1 else ""


def indexed(name: str, options: Namespace) -> Path:
    documents = _with_days(Collection.read(options.data / name, options.split))
    return product.index(documents.values(), options.work / name, _preset(name))


def model_for(name: str, options: Namespace) -> str:
    """Return a checkpoint whose weights were fitted without this outlet."""
    return str(fitted_without_outlet(name, options)) if name in SUBJECTS else _preset(name)


def _preset(name: str) -> str:
    return "news" if name in SUBJECTS else "news-multilingual"


def _with_days(collection: Collection) -> dict[str, dict[str, Any]]:
    """Add each document's day, which the filter needs even where the ranker is given no date."""
    return {document["id"]: document | {"day": day_of(document)} for document in collection.documents}


def _figures(collection: Collection, options: Namespace) -> dict[str, np.ndarray]:
    is_english, preset, documents = collection.name in SUBJECTS, _preset(collection.name), _with_days(collection)
    whole, model = indexed(collection.name, options), model_for(collection.name, options)
    queries = {id_: ({"query_id": id_}, documents[id_]["day"]) for id_ in collection.related}

    def ask(folder: Path, asked: dict[str, tuple[Asked, int]], name: str = "", model: str = model) -> product.Results:
        return kept(Path(f"{folder}-{collection.split}{name}.json"), lambda: _answers(folder, model, asked))

    def without(field: str) -> np.ndarray:
        less = ({name: value for name, value in document.items() if name != field} for document in documents.values())
        folder = product.index(less, Path(f"{whole}-no-{field}"), preset, whole)
        return collection.ndcg(product.as_run(ask(folder, queries)))

    def from_networks() -> np.ndarray:
        if collection.name not in _NEW_TO_THE_NETWORKS:
            return np.zeros(0)
        models = {"-shipped": preset, "-signals": str(product.without_networks(preset, options.work / "news-signals"))}
        shipped, signals = (
            collection.ndcg(product.as_run(ask(whole, queries, name, model))) for name, model in models.items()
        )
        return shipped - signals

    results = ask(whole, queries)
    boxes = {id_: [hit["id"] for hit in hits[:_IN_A_BOX] if hit["score"] >= THRESHOLD] for id_, hits in results.items()}
    foreign = _out_of_domain(collection, [day for _, day in queries.values()], options.data) if is_english else {}
    answered = [bool(hits) and hits[0]["score"] >= THRESHOLD for hits in ask(whole, foreign, "-out-of-domain").values()]
    return {
        "nDCG@10": collection.ndcg(product.as_run(results)),
        "The peer": collection.ndcg(peers.by_words_and_days(collection)),
        "The networks add": from_networks(),
        "Without dates": without("date"),
        "Without references": without("references"),
        "Links in lists": _of_lists(collection, options.data).ndcg(product.as_run(results)),
        "A writer's link in the top five, at 0.5 or more, %": 100.0
        * np.array([not collection.related[id_].isdisjoint(box) for id_, box in boxes.items()]),
        "Articles on other subjects with any result, %": 100.0 * np.array(answered),
    }


def _answers(folder: Path, model: str, queries: dict[str, tuple[Asked, int]]) -> product.Results:
    """Ask the pipeline, since the command has one filter for all its queries."""
    results = {}
    with closing(load_pipeline("news", index=folder, model=model)) as pipeline:
        for name, (asked, day) in queries.items():
            until = {"field": "meta.day", "operator": "<=", "value": day}
            ranked = pipeline.run(asked | {"find": "same-subject", "filters": until})["ranker"]["documents"]
            results[name] = [{"id": result.id, "score": result.score} for result in ranked]
    return results


def _out_of_domain(own: Collection, days: list[int], data: Path) -> dict[str, tuple[Asked, int]]:
    """Return articles of outlets on other subjects. Each is given the day of one of the archive's own."""
    draw, others = random.Random(0), [name for name, subject in SUBJECTS.items() if subject != SUBJECTS[own.name]]
    foreign = {}
    for other in (Collection.read(data / name, own.split) for name in others):
        for article in draw.sample(list(_asked(other)), min(_OUT_OF_DOMAIN // len(others), len(other.related))):
            day = date.fromordinal(draw.choice(days))
            query = Document(content=article["content"], meta={"title": article["title"], "date": day.isoformat()})
            foreign[f"{other.name}/{article['id']}"] = {"query": query}, day.toordinal()
    return foreign


def _asked(collection: Collection) -> Iterable[dict[str, Any]]:
    return (document for document in collection.documents if document["id"] in collection.related)


def _of_lists(collection: Collection, data: Path) -> Collection:
    """Keep as labels only the links of "Related" boxes, to which no sentence points."""
    listed = defaultdict(set)
    for link in read_lines(data / collection.name / "links.jsonl.gz"):
        if link["kind"] == "list" and link["target"] in collection.related.get(link["id"], ()):
            listed[link["id"]].add(link["target"])
    return replace(collection, related=listed)


def day_of(document: dict[str, Any]) -> int:
    return date.fromisoformat(document["date"][:10]).toordinal()


if __name__ == "__main__":
    main()
