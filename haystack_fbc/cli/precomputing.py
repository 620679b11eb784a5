"""``related --all``: the list of every stored document, as JSONL or as a static site's file of boxes."""

import glob
import json
import sys
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from haystack_fbc.cli.bulk import for_each
from haystack_fbc.cli.output import explaining, results_to
from haystack_fbc.cli.progress import progress_bar
from haystack_fbc.cli.querying import open_searcher
from haystack_fbc.cli.running import tell
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.requests import QueryOptions, Scope
from haystack_fbc.readers.opening import open_text
from haystack_fbc.record import Record
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.views.records import answer_record, extra_fields

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import Searcher

_NEAR_A_THRESHOLD = 0.1


@dataclass(frozen=True, kw_only=True)
class Job:
    scope: Scope
    wanted: QueryOptions
    fields: Sequence[str]
    shard: tuple[int, int]
    """This shard's number, counted from 1, and the number of shards."""
    since: datetime | None

    def owns(self, id_: str) -> bool:
        return zlib.crc32(id_.encode()) % self.shard[1] == self.shard[0] - 1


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
        with alone_with(output):
            tell(f"Wrote {output}: {into_file(job, searcher, output)}")


@contextmanager
def alone_with(output: Path) -> Iterator[None]:
    with explaining(output):
        try:
            with FileLock(output.with_name(f".{output.name}.lock"), timeout=0):
                yield
        except Timeout as error:
            raise InputError(f"Another run is writing {output}.") from error


def into_file(job: Job, searcher: "Searcher", output: Path) -> str:
    """Write the lists to ``output``, in a way that can be resumed. Say how many were made.

    Finished lists are collected in a file beside the output, which also records the run's options and start time.
    """
    options, noted = fingerprint(repr(replace(job, since=None)))[:8], output.with_name(f".{output.name}.options")
    note = f"{version('haystack-fbc')} {options}"
    if job.since and noted.exists() and (earlier_note := noted.read_text()) != note:
        if earlier_note.split()[:1] == note.split()[:1]:
            raise InputError(f"{output} was made with other options. Give the same ones, or leave out --changed-since.")
        # Another version of this package may have ranked or hidden otherwise.
        job = replace(job, since=None)
    stem = f"{output.name}.{options}"
    earlier = sorted(output.parent.glob(f"{glob.escape(stem)}.*.partial"))
    draft, visible = output.with_name(f"{stem}.{time.time_ns()}.partial"), searcher.index.ids()
    with results_to(draft) as file:
        kept: set[str] = set()
        for path in earlier[-1:]:
            begun = datetime.fromtimestamp(int(path.suffixes[-2][1:]) / 1e9)
            kept |= _copy_unaffected(path, begun, set(filter(job.owns, visible)), job, searcher, file)
        if job.since:
            kept |= _copy_unaffected(output, job.since, set(filter(job.owns, visible)) - kept, job, searcher, file)
    for path in earlier:
        path.unlink()
    ids = [id_ for id_ in visible if job.owns(id_) and id_ not in kept]
    with draft.open("a", encoding="utf-8", newline="\n") as file:
        _compute(job, searcher, ids, file)
    draft.replace(output)
    noted.write_text(note)
    return f"{len(ids):,} lists made, {len(kept):,} kept."


def _copy_unaffected(
    path: Path, since: datetime, queries: set[str], job: Job, searcher: "Searcher", file: IO[str]
) -> set[str]:
    """Copy the lists of ``queries`` that no change after ``since`` affects, and return the ids of their queries."""
    changed, near = _changed(since, job, searcher)
    wanted, sound, copied = queries - changed - near, set(searcher.index.ids(job.wanted.filters)) - changed, set()

    @cache
    def fields_of(id_: str) -> list[str]:
        return [_digest(extra_fields(each, job.fields)) for each in searcher.index.fetch([id_])]

    def is_current(result: dict[str, Any]) -> bool:
        """A field can change though its document does not: ``references`` lose the id of a retracted article."""
        shown = {name: result.get(name) for name in job.fields if name not in ("id", "title")}
        return not shown or fields_of(result["id"]) == [_digest(shown)]

    for query, results, named, line in _lists(path):
        if query in wanted and query not in copied and named <= sound and all(map(is_current, results)):
            copied.add(query)
            file.write(line.rstrip() + "\n")
    return copied


def _digest(fields: dict[str, Any]) -> str:
    return fingerprint(json.dumps(fields))


def _changed(since: datetime, job: Job, searcher: "Searcher") -> tuple[set[str], set[str]]:
    """Return the ids that are new, corrected or newly visible, and those whose lists they may enter."""
    from haystack_fbc.query import SHORTLIST

    changed = set(searcher.index.ids(written_since=since))
    for filters in (None, *filter(None, [job.wanted.filters])):
        changed.update(set(searcher.index.ids(filters)).difference(searcher.index.ids(filters, as_of=since)))
    if len(changed) > len(visible := searcher.index.ids()) / 2:
        return changed, set(visible)
    lists: Iterator[Sequence[str]]
    if job.wanted.as_box and job.wanted.min_score:
        # A pair scores much the same either way round, so a box gains only what scores near its threshold.
        wanted = QueryOptions(
            top_k=SHORTLIST // 2, min_score=job.wanted.min_score * _NEAR_A_THRESHOLD, find=job.wanted.find, explained=0
        )
        lists = ([result.id for result in searcher.related(id_, wanted).related] for id_ in changed)
    else:
        find = searcher.find_for(job.wanted)
        lists = (searcher.nearest(searcher.document(id_), SHORTLIST, find).candidates.ids for id_ in changed)
    ruled = {
        each.id for each in searcher.index.overrides() if each.written >= since.timestamp() or each.link in changed
    }
    return changed, ruled.union(*lists)


def _lists(path: Path) -> Iterator[tuple[str, list[dict[str, Any]], set[str], str]]:
    """Yield each line's query, its results, the ids that they name, and the line itself.

    A killed run may have left half a line.
    """
    with open_text(path) as lines:
        for number, line in enumerate(lines, start=1):
            if line.endswith("\n") and line.strip():
                try:
                    record = json.loads(line)
                    query, related = record["query"], record["related"]
                    named = {id_ for each in related for id_ in (each["id"], *each["evidence"]["cited_by"])}
                except (ValueError, KeyError, TypeError) as error:
                    raise InputError(f"{path}, line {number}: not a line that related --all wrote.") from error
                yield query, related, named, line


def _compute(job: Job, searcher: "Searcher", ids: list[str], file: IO[str]) -> None:
    is_aside, work = file is not sys.stdout or not file.isatty(), partial(_line, job.wanted, job.fields)
    with progress_bar("Listed", len(ids), shown=is_aside, in_logs=True) as advance:
        for lines in for_each(ids, searcher, job.scope, work, "With --output, it goes on where it stopped."):
            file.writelines(lines.values())
            file.flush()
            advance(len(lines))


def _line(wanted: QueryOptions, fields: Sequence[str], searcher: "Searcher", document: Record) -> str:
    return json.dumps(answer_record(searcher.answer(searcher.prepared(document), wanted), fields)) + "\n"


def write_boxes(scope: Scope, wanted: QueryOptions, file: Path) -> None:
    """The lists are kept with the index, so that the next build makes only those that a change affects."""
    with open_searcher(scope) as searcher:
        from haystack_fbc.jobs.stories import folder_beside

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
