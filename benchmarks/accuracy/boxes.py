"""How full the readers' boxes are on the evergreen sites, and how often their links are right.

Each page gets a box of five. Pages of sites on other subjects are asked too, and should get none.
"""

import random
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peers, product
from benchmarks.collection import Collection
from benchmarks.running import Table, cached, mean_row
from haystack_fbc.jobs import boxes
from haystack_fbc.jobs.searcher import QueryOptions, Searcher, SearcherSettings
from haystack_fbc.record import Record

Box = dict[str, Any]
"""The ids of a page's ``links``, and the ``closeness`` of its three closest candidates."""

SUBJECTS = {
    "tags-based-cooking": "food",
    "tags-gnufmuffin": "food",
    "tags-chan-books": "books",
    "tags-dargo": "software",
    "tags-ploeh": "software",
    "seealso-wcag": "software",
    "seealso-suttas": "Buddhism",
}
_OPTIONS = QueryOptions(top_k=5).for_readers()
_FULL, _FOREIGN_PAGES = 3, 200
_THRESHOLDS = np.arange(0, 0.5, 0.01)
# The rule takes the lowest threshold at which at most this percentage of foreign pages get a link, on every site.
_FOREIGN_WITH_LINKS = 5


def figures(options: Namespace) -> Table:
    sites = [Collection.read(options.data / name, options.split) for name in options.sets or SUBJECTS]
    for site in sites:
        product.index(site.documents, options.work / site.name, "news")
    own, foreign = {}, {}
    for site in sites:
        own[site.name], foreign[site.name] = cached(
            options.work / f"{site.name}-boxes.json", lambda site=site: _boxes_on(site, sites, options)
        )
    rows = {}
    for site in sites:
        threshold = _chosen([pages for name, pages in foreign.items() if name != site.name])
        rows[site.name] = _site_figures(site, own[site.name], foreign[site.name]) | {
            "The threshold chosen without it": f"{threshold:.2f}",
            "There: three links, %": _percent_with(own[site.name], _FULL, threshold),
            "There: foreign pages, %": _percent_with(foreign[site.name], 1, threshold),
        }
    together = f"{_chosen(list(foreign.values())):.2f} on all the sites; ours is {boxes.MIN_CLOSENESS}"
    return rows | {"Mean": mean_row(rows) | {"The threshold chosen without it": together}}


def _boxes_on(site: Collection, sites: list[Collection], options: Namespace) -> list[dict[str, Box]]:
    """Return the boxes of a site's own pages, and those that foreign pages would get on it."""
    others = [other for other in sites if SUBJECTS[other.name] != SUBJECTS[site.name]]
    draw, foreign = random.Random(0), {}
    with _searcher(options.work / site.name) as searcher:
        own = {id_: _box(searcher, searcher.document(id_)) for id_ in searcher.index.ids()}
        for other in others:
            with _searcher(options.work / other.name) as source:
                ids = source.index.ids()
                for page in source.index.fetch(draw.sample(ids, min(_FOREIGN_PAGES // len(others), len(ids)))):
                    foreign[f"{other.name}/{page.id}"] = _box(searcher, replace(page, id=""))
    return [own, foreign]


def _searcher(folder: Path) -> closing[Searcher]:
    return closing(Searcher(SearcherSettings(index=str(folder))))


def _box(searcher: Searcher, page: Record) -> Box:
    """Make a box by the calls of ``--boxes``, which itself asks only for stored pages that have an address."""
    if not (ranked := searcher.rank(searcher.prepare(page), _OPTIONS)):
        return {"links": [], "closeness": []}
    closest = sorted(boxes.closeness(ranked)[ranked.ranking.candidates].tolist(), reverse=True)[:_FULL]
    return {"links": boxes.box_of(ranked, _OPTIONS).best_ids(), "closeness": closest}


def _site_figures(site: Collection, own: dict[str, Box], foreign: dict[str, Box]) -> dict[str, float]:
    def right(lists: dict[str, list[str]]) -> float:
        shown = [id_ in related for query, related in site.related.items() for id_ in lists[query][: _OPTIONS.top_k]]
        return 100 * np.mean(shown)

    return {
        "Pages with three links or more, %": 100 * np.mean([len(box["links"]) >= _FULL for box in own.values()]),
        "Links that are right, %": right({id_: box["links"] for id_, box in own.items()}),
        "Of TF-IDF's best five, %": right(peers.by_words_and_days(_undated(site))),
        "Foreign pages with any link, %": 100 * np.mean([bool(box["links"]) for box in foreign.values()]),
    }


def _undated(site: Collection) -> Collection:
    return replace(site, documents=[document | {"date": None} for document in site.documents])


def _percent_with(pages: dict[str, Box], links: int, threshold: float) -> float:
    """Return how many boxes would have so many links at another threshold."""
    closest = [box["closeness"] for box in pages.values()]
    return 100 * np.mean(
        [len(own) >= links and own[0] >= threshold and own[links - 1] >= threshold / 2 for own in closest]
    )


def _chosen(foreign: list[dict[str, Box]]) -> float:
    passing = (
        threshold
        for threshold in _THRESHOLDS
        if max(_percent_with(pages, 1, threshold) for pages in foreign) <= _FOREIGN_WITH_LINKS
    )
    return float(next(passing, _THRESHOLDS[-1]))
