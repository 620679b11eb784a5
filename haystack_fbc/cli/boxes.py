"""``related --all --boxes``: a static site's data file, with the box of each article."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from haystack_fbc.cli.output import explaining, results_to
from haystack_fbc.cli.precomputing import Job, alone_with, into_file
from haystack_fbc.cli.querying import open_searcher
from haystack_fbc.cli.running import tell
from haystack_fbc.jobs.requests import QueryOptions, Scope
from haystack_fbc.support.hashing import fingerprint

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import Searcher


def write_boxes(scope: Scope, wanted: QueryOptions, file: Path) -> None:
    """The lists are kept with the index, so that the next build makes only those that a change affects."""
    with open_searcher(scope) as searcher:
        from haystack_fbc.jobs.story_state import folder_beside

        lists = folder_beside(scope.index) / f"boxes-{fingerprint(file.name)[:8]}.jsonl"
        noted, now = lists.with_suffix(".json"), time.time()
        made_with = fingerprint(repr(scope), repr(wanted), searcher.config.model_dump(), version("haystack-fbc"))
        for path in (lists, file):
            with explaining(path):
                path.parent.mkdir(parents=True, exist_ok=True)
        with alone_with(lists):
            last = json.loads(noted.read_bytes()).get(made_with) if noted.exists() and lists.exists() else None
            since = datetime.fromtimestamp(last, UTC) if last else None
            job = Job(
                scope=scope, wanted=replace(wanted.for_readers(), explained=0), fields=(), shard=(1, 1), since=since
            )
            made = into_file(job, searcher, lists)
            with results_to(noted) as stream:
                json.dump({made_with: now}, stream)
            boxes = _boxes(lists, searcher)
    with results_to(file) as stream:
        # Jekyll reads JSON as YAML, which has no escaped pairs of surrogates.
        json.dump(boxes, stream, ensure_ascii=False, indent=1, sort_keys=True)
    tell(f"Wrote {file}: {made} {len(boxes):,} articles have a box.")


def _boxes(lists: Path, searcher: "Searcher") -> dict[str, list[dict[str, str]]]:
    from haystack_fbc.views.shown import Shown

    shown, lacking = Shown(), set()
    boxes: dict[str, list[dict[str, str]]] = {}
    with lists.open(encoding="utf-8") as lines:
        for line in map(json.loads, lines):
            found = searcher.index.fetch([each["id"] for each in line["related"]])
            lacking |= {each.id for each in found if not shown.link(each)}
            box = [
                {"title": shown.title(each), "url": address, "date": shown.day(each)}
                for each in found
                if (address := shown.link(each))
            ]
            boxes |= {line["query"]: box} if box else {}
    if lacking:
        tell(f"Warning: left out {len(lacking):,} with no address, such as {min(lacking)!r}. Index the built site.")
    return boxes
