"""``related --all``: the list of every stored document, as JSONL or as a static site's file of boxes."""

import glob
import json
import sys
import time
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock, Timeout

from haystack_fbc.cli.bulk import for_each
from haystack_fbc.cli.querying import open_searcher
from haystack_fbc.cli.running import explaining, progress_bar, results_to, tell
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.requests import QueryOptions, Scope
from haystack_fbc.readers.opening import open_text
from haystack_fbc.record import Record
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.views.records import answer_record, extra_fields

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import Searcher

_FETCHED_AT_ONCE = 500


@dataclass(frozen=True, kw_only=True)
class Job:
    scope: Scope
    wanted: QueryOptions
    fields: Sequence[str] = ()
    shard: tuple[int, int] = (1, 1)
    """This shard's number, counted from 1, and the number of shards."""
    since: datetime | None = None

    def owns(self, id_: str) -> bool:
        return zlib.crc32(id_.encode()) % self.shard[1] == self.shard[0] - 1


class _SavedList(NamedTuple):
    query: str
    results: list[dict[str, Any]]
    named: set[str]
    """The ids of the results, and those in their evidence."""
    line: str


def precompute(job: Job, output: Path | None) -> None:
    if job.since and not (output and output.is_file()):
        raise InputError(
            "--changed-since brings the lists of an earlier run up to date. Name that run's file with --output."
        )
    if output and (output.is_dir() or not output.parent.is_dir() or output.suffix == ".gz"):
        raise InputError(f"--output must name a plain file in a folder that exists, and {output} does not.")
    with open_searcher(job.scope) as searcher:
        if output is None:
            _compute(job, searcher, list(filter(job.owns, searcher.index.ids())), sys.stdout)
            return
        with _locked(output):
            tell(f"Wrote {output}: {_write_lists(job, searcher, output)}")


def write_boxes(scope: Scope, options: QueryOptions, fields: Sequence[str], file: Path) -> None:
    """Write a static site's data file. The lists stay with the index, so the next build redoes only a few."""
    with open_searcher(scope) as searcher:
        from haystack_fbc.jobs.stories import folder_beside

        lists = folder_beside(scope.index) / f"boxes-{fingerprint(file.name)[:8]}.jsonl"
        notes, now = lists.with_suffix(".json"), time.time()
        settings = fingerprint(repr(scope), repr(options), searcher.config.model_dump(), version("haystack-fbc"))
        for path in (lists, file):
            with explaining(path):
                path.parent.mkdir(parents=True, exist_ok=True)
        with _locked(lists):
            job = Job(scope=scope, wanted=options.for_readers(), since=_last_build(notes, lists, settings))
            counts = _write_lists(job, searcher, lists)
            with results_to(notes) as stream:
                json.dump({settings: now}, stream)
            boxes = _boxes(lists, fields, searcher)
        pages = searcher.size()
    with results_to(file) as stream:
        # Jekyll reads JSON as YAML, which has no escaped pairs of surrogates.
        json.dump(boxes, stream, ensure_ascii=False, indent=1, sort_keys=True)
    tell(f"Wrote {file}: {counts} {len(boxes):,} of {pages:,} articles have a box.")


def _last_build(notes: Path, lists: Path, settings: str) -> datetime | None:
    """Return when the lists were last made with these settings. Files that are damaged count as none."""
    with suppress(OSError, ValueError, LookupError, TypeError, OverflowError):
        deque(_saved_lists(lists), maxlen=0)
        return datetime.fromtimestamp(json.loads(notes.read_bytes())[settings], UTC)
    return None


def _boxes(lists: Path, fields: Sequence[str], searcher: "Searcher") -> dict[str, list[dict[str, Any]]]:
    """Return each page's links, as they are stored now."""
    from haystack_fbc.views.shown import Shown

    targets = {saved.query: [result["id"] for result in saved.results] for saved in _saved_lists(lists)}
    ids, shown, links = sorted(set().union(*targets.values())), Shown(), {}
    for start in range(0, len(ids), _FETCHED_AT_ONCE):
        for page in searcher.index.fetch(ids[start : start + _FETCHED_AT_ONCE]):
            own = {"title": shown.title(page), "url": shown.link(page), "date": shown.day(page)}
            links[page.id] = extra_fields(page, fields) | ({"id": page.id} if "id" in fields else {}) | own
    if lacking := [id_ for id_, link in links.items() if not link["url"]]:
        tell(f"Warning: left out {len(lacking):,} with no address, such as {lacking[0]!r}. Index the built site.")
    links = {id_: link for id_, link in links.items() if link["url"]}
    boxes = {query: [links[id_] for id_ in box if id_ in links] for query, box in targets.items()}
    return {query: box for query, box in boxes.items() if box}


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    with explaining(output):
        try:
            with FileLock(output.with_name(f".{output.name}.lock"), timeout=0):
                yield
        except Timeout as error:
            raise InputError(f"Another run is writing {output}.") from error


def _write_lists(job: Job, searcher: "Searcher", output: Path) -> str:
    """Write the lists to ``output``, in a way that can be resumed. Say how many were made.

    Finished lists are collected in a file beside the output, whose name has the run's options and start time.
    """
    options, noted = fingerprint(repr(replace(job, since=None)))[:8], output.with_name(f".{output.name}.options")
    note = f"{version('haystack-fbc')} {options}"
    if job.since and noted.exists() and (earlier_note := noted.read_text(errors="replace")) != note:
        if earlier_note.split()[:1] == note.split()[:1] and not job.wanted.is_readers_box:
            raise InputError(f"{output} was made with other options. Give the same ones, or leave out --changed-since.")
        # Another version of this package may have ranked or hidden otherwise.
        job = replace(job, since=None)
    stem = f"{output.name}.{options}"
    stopped = sorted(output.parent.glob(f"{glob.escape(stem)}.*.partial"))
    draft, queries = output.with_name(f"{stem}.{time.time_ns()}.partial"), list(filter(job.owns, searcher.index.ids()))
    with results_to(draft) as file:
        kept: set[str] = set()
        for path in stopped[-1:]:
            begun = datetime.fromtimestamp(int(path.suffixes[-2][1:]) / 1e9)
            kept |= _copy_unaffected(path, begun, set(queries), job, searcher, file)
        if job.since:
            kept |= _copy_unaffected(output, job.since, set(queries) - kept, job, searcher, file)
    for path in stopped:
        path.unlink()
    with draft.open("a", encoding="utf-8", newline="\n") as file:
        _compute(job, searcher, [id_ for id_ in queries if id_ not in kept], file)
    draft.replace(output)
    noted.write_text(note)
    return f"{len(queries) - len(kept):,} lists made, {len(kept):,} kept."


def _copy_unaffected(
    path: Path, since: datetime, queries: set[str], job: Job, searcher: "Searcher", file: IO[str]
) -> set[str]:
    """Copy the lists of ``queries`` that no change after ``since`` affects, and return the ids of their queries."""
    changed, near = _changed(since, job, searcher)
    unaffected, unchanged = queries - changed - near, set(searcher.index.ids(job.wanted.filters)) - changed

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


def _changed(since: datetime, job: Job, searcher: "Searcher") -> tuple[set[str], set[str]]:
    """Return the ids that are new, corrected or newly visible, and those whose lists they may enter."""
    changed = set(searcher.index.ids(written_since=since))
    for filters in (None, *filter(None, [job.wanted.filters])):
        changed.update(set(searcher.index.ids(filters)).difference(searcher.index.ids(filters, as_of=since)))
    if len(changed) > len(visible := searcher.index.ids()) / 2:
        return changed, set(visible)
    overrides = searcher.index.overrides()
    near = {override.id for override in overrides if override.written >= since.timestamp() or override.link in changed}
    return changed, near.union(*(_neighbours(searcher.document(id_), job.wanted, searcher) for id_ in changed))


def _neighbours(document: Record, options: QueryOptions, searcher: "Searcher") -> Sequence[str]:
    """Return the ids whose lists a document may enter."""
    from haystack_fbc.jobs.boxes import may_enter
    from haystack_fbc.query import SHORTLIST

    if not options.is_readers_box or searcher.holds_papers:
        return searcher.nearest(document, SHORTLIST, searcher.find_for(options)).candidates.ids
    ranked = searcher.ranked(searcher.prepared(document), QueryOptions(find=options.find, is_readers_box=True))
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


def _compute(job: Job, searcher: "Searcher", ids: list[str], file: IO[str]) -> None:
    is_aside = file is not sys.stdout or not file.isatty()
    work = partial(_box_line, job.wanted) if job.wanted.is_readers_box else partial(_line, job.wanted, job.fields)
    with progress_bar("Listed", len(ids), shown=is_aside, in_logs=True) as advance:
        for lines in for_each(ids, searcher, job.scope, work, "With --output, it goes on where it stopped."):
            file.writelines(lines.values())
            file.flush()
            advance(len(lines))


def _line(options: QueryOptions, fields: Sequence[str], searcher: "Searcher", document: Record) -> str:
    return json.dumps(answer_record(searcher.answer(searcher.prepared(document), options), fields)) + "\n"


def _box_line(options: QueryOptions, searcher: "Searcher", document: Record) -> str:
    """Return a line with only the ids of a page's box, since readers see no evidence."""
    from haystack_fbc.jobs.boxes import box_of

    ranked = searcher.ranked(searcher.prepared(document), options)
    ids = box_of(ranked, options).best_ids() if ranked else []
    return json.dumps({"query": document.id, "related": [{"id": id_} for id_ in ids]}) + "\n"
