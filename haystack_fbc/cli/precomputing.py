"""``related --all``: the list of every stored document, as JSONL or as a static site's file of boxes."""

import glob
import json
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, NamedTuple

from haystack_fbc.cli.bulk import for_each, locked
from haystack_fbc.cli.querying import open_searcher
from haystack_fbc.cli.running import explaining_write_errors, refuse_overwriting, results_to, tell
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.boxes import box_of, may_enter
from haystack_fbc.jobs.searcher import QueryOptions, Searcher, SearcherSettings
from haystack_fbc.jobs.stories import state_folder
from haystack_fbc.query import SHORTLIST
from haystack_fbc.readers.opening import open_text
from haystack_fbc.record import Record
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.views.documents import FULL_VIEW
from haystack_fbc.views.records import answer_record, extra_fields

_FETCHED_AT_ONCE = 500


@dataclass(frozen=True)
class Job:
    """Which lists to make, and what they hold."""

    options: QueryOptions
    fields: Sequence[str] = ()
    shard: tuple[int, int] = (1, 1)
    """This shard's number, counted from 1, and the number of shards."""
    since: datetime | None = None
    """Keep the output's lists, unless a change after this time affects them."""

    def owns(self, id_: str) -> bool:
        return zlib.crc32(id_.encode()) % self.shard[1] == self.shard[0] - 1


class _SavedList(NamedTuple):
    query: str
    results: list[dict[str, Any]]
    named: set[str]
    """The ids of the results, and those in their evidence."""
    line: str


def precompute(settings: SearcherSettings, job: Job, output: Path | None) -> None:
    """Write a line of JSON for each stored document, to ``output`` or else to standard output."""
    refuse_overwriting(output, "--output", settings.index)
    if job.since and not (output and output.is_file()):
        raise InputError(
            "--changed-since brings the lists of an earlier run up to date. Name that run's file with --output."
        )
    if output and (output.is_dir() or not output.parent.is_dir() or output.suffix == ".gz"):
        raise InputError(f"--output must name a plain file in a folder that exists, and {output} does not.")
    with open_searcher(settings) as searcher:
        if output is None:
            _compute(job, searcher, list(filter(job.owns, searcher.index.ids())), sys.stdout)
            return
        with locked(output), explaining_write_errors(output):
            tell(f"Wrote {output}: {_write_lists(job, searcher, output)}")


def write_boxes(settings: SearcherSettings, options: QueryOptions, fields: Sequence[str], file: Path) -> None:
    """Write a static site's data file. The lists stay with the index, so the next build redoes only a few."""
    refuse_overwriting(file, "--boxes", settings.index)
    with open_searcher(settings) as searcher:
        lists = state_folder(settings.index) / f"boxes-{fingerprint(file.name)[:8]}.jsonl"
        times, now = lists.with_suffix(".json"), time.time()
        build = fingerprint(repr(settings), repr(options), searcher.config.model_dump(), version("haystack-fbc"))
        with explaining_write_errors(file):
            file.parent.mkdir(parents=True, exist_ok=True)
        with locked(lists), explaining_write_errors(lists):
            counts = _write_lists(Job(options.for_readers(), since=_last_build(times, lists, build)), searcher, lists)
            with results_to(times) as stream:
                json.dump({build: now}, stream)
            boxes = _boxes(lists, fields, searcher)
        pages = searcher.index.count()
    with results_to(file) as stream:
        # Jekyll reads JSON as YAML, which has no escaped pairs of surrogates.
        json.dump(boxes, stream, ensure_ascii=False, indent=1, sort_keys=True)
    tell(f"Wrote {file}: {counts} {len(boxes):,} of {pages:,} articles have a box.")


def _last_build(times: Path, lists: Path, build: str) -> datetime | None:
    """Return when a build with this fingerprint last made the lists. Files that are damaged count as none."""
    with suppress(OSError, ValueError, LookupError, TypeError, OverflowError):
        for _ in _saved_lists(lists):
            pass
        return datetime.fromtimestamp(json.loads(times.read_bytes())[build], UTC)
    return None


def _boxes(lists: Path, fields: Sequence[str], searcher: Searcher) -> dict[str, list[dict[str, Any]]]:
    """Return each page's links, as they are stored now."""
    targets = {saved.query: [result["id"] for result in saved.results] for saved in _saved_lists(lists)}
    ids, links = sorted(set().union(*targets.values())), {}
    for start in range(0, len(ids), _FETCHED_AT_ONCE):
        for page in searcher.index.fetch(ids[start : start + _FETCHED_AT_ONCE]):
            own = {"title": FULL_VIEW.title(page), "url": FULL_VIEW.link(page), "date": FULL_VIEW.day(page)}
            links[page.id] = extra_fields(page, fields) | ({"id": page.id} if "id" in fields else {}) | own
    if lacking := [id_ for id_, link in links.items() if not link["url"]]:
        tell(f"Warning: left out {len(lacking):,} with no address, such as {lacking[0]!r}. Index the built site.")
    links = {id_: link for id_, link in links.items() if link["url"]}
    boxes = {query: [links[id_] for id_ in box if id_ in links] for query, box in targets.items()}
    return {query: box for query, box in boxes.items() if box}


def _write_lists(job: Job, searcher: Searcher, output: Path) -> str:
    """Write the lists to ``output``, in a way that can be resumed. Say how many were made.

    Finished lists are collected in a file beside the output, whose name has the run's options and start time.
    """
    run = fingerprint(repr(searcher.settings), repr(replace(job, since=None)))[:8]
    note, note_file = f"{version('haystack-fbc')} {run}", output.with_name(f".{output.name}.options")
    if job.since and note_file.exists() and (earlier_note := note_file.read_text(errors="replace")) != note:
        is_same_version = earlier_note.split()[:1] == note.split()[:1]
        if is_same_version and not job.options.is_readers_box:
            raise InputError(f"{output} was made with other options. Give the same ones, or leave out --changed-since.")
        # Another version of this package may have ranked or hidden otherwise.
        job = replace(job, since=None)
    stem = f"{output.name}.{run}"
    stopped = sorted(output.parent.glob(f"{glob.escape(stem)}.*.partial"))
    draft = output.with_name(f"{stem}.{time.time_ns()}.partial")
    queries = list(filter(job.owns, searcher.index.ids()))
    with results_to(draft) as file:
        kept: set[str] = set()
        if stopped:
            begun = datetime.fromtimestamp(int(stopped[-1].suffixes[-2][1:]) / 1e9)
            kept |= _copy_unaffected(stopped[-1], begun, set(queries), job, searcher, file)
        if job.since:
            kept |= _copy_unaffected(output, job.since, set(queries) - kept, job, searcher, file)
    for path in stopped:
        path.unlink()
    with draft.open("a", encoding="utf-8", newline="\n") as file:
        _compute(job, searcher, [id_ for id_ in queries if id_ not in kept], file)
    draft.replace(output)
    note_file.write_text(note)
    return f"{len(queries) - len(kept):,} lists made, {len(kept):,} kept."


def _copy_unaffected(
    path: Path, since: datetime, queries: set[str], job: Job, searcher: Searcher, file: IO[str]
) -> set[str]:
    """Copy the lists of ``queries`` that no change after ``since`` affects, and return the ids of their queries."""
    changed, near = _changed(since, job, searcher)
    unaffected, unchanged = queries - changed - near, set(searcher.index.ids(job.options.filters)) - changed

    @cache
    def fields_of(id_: str) -> list[str]:
        return [fingerprint(json.dumps(extra_fields(stored, job.fields))) for stored in searcher.index.fetch([id_])]

    def is_current(result: dict[str, Any]) -> bool:
        """A field can change though its document does not: ``references`` lose the id of a retracted article."""
        shown = {name: result.get(name) for name in job.fields if name not in ("id", "title")}
        return not shown or fields_of(result["id"]) == [fingerprint(json.dumps(shown))]

    copied = set()
    for query, results, named, line in _saved_lists(path):
        if query in unaffected and query not in copied and named <= unchanged and all(map(is_current, results)):
            copied.add(query)
            file.write(line.rstrip() + "\n")
    return copied


def _changed(since: datetime, job: Job, searcher: Searcher) -> tuple[set[str], set[str]]:
    """Return the ids that are new, corrected or newly visible, and those whose lists they may enter."""
    changed = set(searcher.index.ids(written_since=since))
    for filters in [None, job.options.filters] if job.options.filters else [None]:
        changed.update(set(searcher.index.ids(filters)).difference(searcher.index.ids(filters, as_of=since)))
    if len(changed) > len(visible := searcher.index.ids()) / 2:
        return changed, set(visible)
    overrides = searcher.index.overrides()
    near = {override.id for override in overrides if override.written >= since.timestamp() or override.link in changed}
    return changed, near.union(*(_neighbours(searcher.document(id_), job.options, searcher) for id_ in changed))


def _neighbours(document: Record, options: QueryOptions, searcher: Searcher) -> Sequence[str]:
    """Return the ids whose lists a document may enter."""
    if not options.is_readers_box or searcher.holds_papers:
        return searcher.nearest(document, SHORTLIST, options.find or searcher.default_find).candidates.ids
    ranked = searcher.rank(searcher.prepare(document), QueryOptions(find=options.find, is_readers_box=True))
    return may_enter(ranked, options) if ranked else []


def _saved_lists(path: Path) -> Iterator[_SavedList]:
    """Yield the lists of an earlier run. One that was killed may have left half a line."""
    with open_text(path) as lines:
        for number, line in enumerate(lines, start=1):
            if not (line.endswith("\n") and line.strip()):
                continue
            try:
                record = json.loads(line)
                query, results = record["query"], record["related"]
                named = {result["id"] for result in results}
                named.update(*(result["evidence"]["cited_by"] for result in results if "evidence" in result))
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(f"{path}, line {number}: not a line that related --all wrote.") from error
            yield _SavedList(query, results, named, line)


def _compute(job: Job, searcher: Searcher, ids: list[str], file: IO[str]) -> None:
    """Write the lists of these ids as they are finished."""
    has_bar = file is not sys.stdout or not file.isatty()
    work = partial(_box_line, job.options) if job.options.is_readers_box else partial(_line, job.options, job.fields)
    for lines in for_each(ids, searcher, work, "Listed", "With --output, it goes on where it stopped.", has_bar):
        file.writelines(lines.values())
        file.flush()


def _line(options: QueryOptions, fields: Sequence[str], searcher: Searcher, document: Record) -> str:
    answer = searcher.answer(searcher.prepare(document), options)
    return json.dumps(answer_record(answer, fields, FULL_VIEW)) + "\n"


def _box_line(options: QueryOptions, searcher: Searcher, document: Record) -> str:
    """Return a line with only the ids of a page's box, since readers see no evidence."""
    ranked = searcher.rank(searcher.prepare(document), options)
    ids = box_of(ranked, options).best_ids() if ranked else []
    return json.dumps({"query": document.id, "related": [{"id": id_} for id_ in ids]}) + "\n"
