"""Print what a story query costs beside an event query, and how the time of stories grows with the archive."""

import random
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import product
from benchmarks.collection import Collection
from benchmarks.running import arguments, print_rows
from benchmarks.synthetic import Blender
from benchmarks.timing import seconds_for, take_turns
from haystack_fbc import FaissStore
from haystack_fbc.jobs.requests import Scope, Wanted, pasted
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.readers.columns import FileDocument

_QUERIES = 100
_NEW_ARTICLES = 100


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="*", default=("news-stories", "news-politics"))
    parser.add_argument("--sizes", nargs="*", type=int, default=(5_000, 50_000))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)

    def indexed(name: str) -> tuple[Collection, Path]:
        collection = Collection.read(options.data / name, options.split)
        return collection, product.index(collection.documents, options.work / name, "news")

    print_rows({f"{name}, {kind}": row for name in options.sets for kind, row in _queries(*indexed(name)).items()})
    blender = Blender(FaissStore(indexed("news-politics")[1]).filter_documents(), load_checkpoint("news"))
    print_rows({f"{size:,}": _grouping(blender, options.work / f"stories-{size}", size) for size in options.sizes})


def _queries(collection: Collection, folder: Path) -> dict[str, dict[str, str]]:
    searcher, rows = Searcher(Scope(index=str(folder))), {}
    sample = random.Random(0).sample(collection.documents, _QUERIES + 3)
    finds = {find: partial(searcher.related, wanted=Wanted(find=find)) for find in ("same-event", "same-story")}
    for kind, queries in (("by id", [each["id"] for each in sample]), ("new text", list(map(_as_new, sample)))):
        event, story = (each.median for each in take_turns(finds, queries).values())
        rows[kind] = {
            "Event, ms": f"{1e3 * event:.0f}",
            "Story, ms": f"{1e3 * story:.0f}",
            "Ratio": f"{story / event:.2f}",
        }
    return rows


def _as_new(article: dict[str, str]) -> FileDocument:
    return replace(
        pasted(article["content"], "An article", title=article["title"], date=article.get("date")), id=article["id"]
    )


def _grouping(blender: Blender, folder: Path, size: int) -> dict[str, str]:
    (state := blender.fill(folder, size) / "stories.json").unlink(missing_ok=True)
    first = seconds_for(partial(product.stories, folder, state))
    blender.fill(folder, FaissStore(folder).count_documents() + _NEW_ARTICLES)
    second = seconds_for(partial(product.stories, folder, state))
    return {
        "The first run, s": f"{first:,.0f}",
        "For each article, ms": f"{1e3 * first / size:.1f}",
        f"After {_NEW_ARTICLES} new articles, s": f"{second:,.0f}",
    }


if __name__ == "__main__":
    main()
