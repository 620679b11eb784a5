"""Each find, asked of the product with a checkpoint whose weights never saw the collection."""

import random
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
from haystack import Document

from benchmarks import peers, product
from benchmarks.accuracy.news import story_figures
from benchmarks.collection import Collection, Fields, as_run, day_of, read_lines
from benchmarks.left_out import refitting
from benchmarks.left_out.refitting import LATER, STORIES
from benchmarks.running import Row, Table, mean_row, transposed
from haystack_fbc_training.evaluation.metrics import THRESHOLD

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

_SITES = [
    *(f"tags-{name}" for name in ("based-cooking", "gnufmuffin", "chan-books", "dargo", "ploeh")),
    *(f"seealso-{name}" for name in ("wcag", "suttas")),
]
_TRACKERS = [f"duplicates-{name}" for name in ("xamarin", "titanium", "english", "cooking")]
_NEW_TO_THE_NETWORKS = ("links-spotlight-pa", "links-boston-sports")
_IN_A_BOX, _OUT_OF_DOMAIN = 5, 100


def links(options: Namespace) -> Table:
    """Return how well the links that writers chose are found. An article is asked among those up to its day."""
    names = options.sets or [*SUBJECTS, SPANISH]
    rows = {name: _links(Collection.read(options.data / name, options.split), options) for name in names}
    return rows | {"Mean in English": mean_row({name: row for name, row in rows.items() if name in SUBJECTS})}


def _links(archive: Collection, options: Namespace) -> Row:
    is_english = archive.name in SUBJECTS
    preset = "news" if is_english else "news-multilingual"
    model = refitting.without_outlet(archive.name, options) if is_english else preset
    # The filter needs each article's day, even where the ranker is given no date.
    documents = [document | {"day": day_of(document)} for document in archive.documents]
    whole = product.index(documents, options.work / archive.name, preset)
    day_by_id = {document["id"]: document["day"] for document in documents}
    requests = {id_: {"query_id": id_} | _up_to(day_by_id[id_]) for id_ in archive.related}

    def ndcg(folder: Path, model: Path | str) -> np.ndarray:
        return archive.ndcg(as_run(product.ask_pipeline(folder, model, requests)))

    results = product.ask_pipeline(whole, model, requests)
    boxes = {id_: [hit["id"] for hit in hits[:_IN_A_BOX] if hit["score"] >= THRESHOLD] for id_, hits in results.items()}
    holds_a_link = [not archive.related[id_].isdisjoint(box) for id_, box in boxes.items()]
    row = {
        "nDCG@10": archive.ndcg(as_run(results)),
        "The peer": archive.ndcg(peers.by_words_and_days(archive)),
        "Without dates": ndcg(product.index_without("date", documents, whole, preset), model),
        "Without references": ndcg(product.index_without("references", documents, whole, preset), model),
        "Links in lists": _labelled_by_lists(archive, options.data).ndcg(as_run(results)),
        "A writer's link in the top five, at 0.5 or more, %": 100.0 * np.array(holds_a_link),
    }
    if is_english:
        foreign = _out_of_domain_requests(archive, [day_by_id[id_] for id_ in requests], options.data)
        lists = product.ask_pipeline(whole, model, foreign).values()
        is_answered = [bool(hits) and hits[0]["score"] >= THRESHOLD for hits in lists]
        row["Articles on other subjects with any result, %"] = 100.0 * np.array(is_answered)
    if archive.name in _NEW_TO_THE_NETWORKS:
        signals_only = product.without_networks(preset, options.work / "news-signals")
        row["The networks add"] = ndcg(whole, preset) - ndcg(whole, signals_only)
    return row


def _up_to(day: int) -> Fields:
    return {"find": "same-subject", "filters": {"field": "meta.day", "operator": "<=", "value": day}}


def _out_of_domain_requests(archive: Collection, days: list[int], data: Path) -> dict[str, Fields]:
    """Return articles of outlets on other subjects. Each is given the day of one of the archive's own."""
    others = [name for name, subject in SUBJECTS.items() if subject != SUBJECTS[archive.name]]
    draw, requests = random.Random(0), {}
    for other in (Collection.read(data / name, archive.split) for name in others):
        articles = [document for document in other.documents if document["id"] in other.related]
        for article in draw.sample(articles, min(_OUT_OF_DOMAIN // len(others), len(other.related))):
            day = date.fromordinal(draw.choice(days))
            query = Document(content=article["content"], meta={"title": article["title"], "date": day.isoformat()})
            requests[f"{other.name}/{article['id']}"] = {"query": query} | _up_to(day.toordinal())
    return requests


def _labelled_by_lists(archive: Collection, data: Path) -> Collection:
    """Keep as labels only the links of "Related" boxes, to which no sentence points."""
    listed = defaultdict(set)
    for link in read_lines(data / archive.name / "links.jsonl.gz"):
        if link["kind"] == "list" and link["target"] in archive.related.get(link["id"], ()):
            listed[link["id"]].add(link["target"])
    return replace(archive, related=listed)


def similar(options: Namespace) -> Table:
    """Return nDCG@10 for the pages that each site's author tagged alike, or listed."""
    rows = {name: _site_or_tracker(name, "similar", options) for name in options.sets or _SITES}
    return rows | {"Mean": mean_row(rows)}


def same_issue(options: Namespace) -> Table:
    """Return nDCG@10 for the duplicates that users marked. A report is searched for among those before it."""
    rows = {name: _site_or_tracker(name, "same-issue", options) for name in options.sets or _TRACKERS}
    return rows | {"Mean": mean_row(rows)}


def _site_or_tracker(name: str, find: str, options: Namespace) -> Row:
    collection, is_tracker = Collection.read(options.data / name, options.split), find == "same-issue"
    documents = [document | {"number": number} for number, document in enumerate(collection.documents)]
    folder = options.work / f"{name}-{options.model}-{Path(options.encoder or 'own').name}"
    if options.without_dates:
        documents, folder = [document | {"date": None} for document in documents], Path(f"{folder}-undated")
    product.index(documents, folder, options.model, encoder=options.encoder)
    model = refitting.without_collection(name, find, options)
    results, by_subject = (
        product.ask_pipeline(folder, model, product.requests_by_id(collection, asked, earlier_only=is_tracker))
        for asked in (find, "same-subject")
    )
    encoder = (options.encoder or peers.MINILM) if is_tracker else peers.GRANITE
    runs = {find: as_run(results), "same-subject": as_run(by_subject)}
    runs |= peers.by_words_and_meaning(collection, encoder, options.work, earlier_only=is_tracker)
    row = {system: collection.ndcg(run) for system, run in runs.items()}
    if is_tracker:
        row["The better of those two"] = max(row["Both"], row["The encoder"], key=np.mean)
        row["Calibration error"] = collection.score_figures(results)["Calibration error"]
    return row


def later_stories(options: Namespace) -> Table:
    """Return the figures on later stories, of weights that were fitted on earlier ones. The queries are of all splits.

    The networks have seen the later stories, so they have no say.
    """
    folder = options.data / STORIES
    collection = Collection.read(folder, "test")
    story_of = {row["id"]: row["story"] for row in read_lines(folder / "stories.jsonl.gz")}
    years = defaultdict(set)
    for document in collection.documents:
        if document.get("date") and document["id"] in story_of:
            years[story_of[document["id"]]].add(int(document["date"][:4]))
    start, end = (day.year for day in LATER[options.split])
    later = {id_: story for id_, story in story_of.items() if start <= min(years[story], default=0) < end}
    earlier = {id_: story for id_, story in story_of.items() if max(years[story], default=start) < start}
    labels = (row for row in read_lines(folder / "labels.jsonl.gz") if row["related"] and row["id"] in later)
    related = {row["id"]: set(row["related"]) for row in labels}
    collection = replace(collection, split=f"later-{options.split}", related=related)
    model = refitting.on_earlier_stories(options)
    columns = story_figures(collection, later, earlier, options.work, "--model", str(model))
    return transposed({title: {"Queries": str(len(related))} | column for title, column in columns.items()})
