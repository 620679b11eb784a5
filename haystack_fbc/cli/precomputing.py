"""``related --all``: the list of every stored document, as JSONL."""

import json
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING

from filelock import FileLock, Timeout

from haystack_fbc.cli.output import explaining, results_to
from haystack_fbc.cli.progress import progress_bar
from haystack_fbc.cli.querying import open_searcher
from haystack_fbc.cli.running import tell
from haystack_fbc.errors import InputError
from haystack_fbc.files.opening import open_text
from haystack_fbc.hashing import fingerprint
from haystack_fbc.lookup.requests import Scope, Wanted

if TYPE_CHECKING:
    from haystack_fbc.lookup.searcher import Searcher


@dataclass(frozen=True, kw_only=True)
class Job:
    scope: Scope
    wanted: Wanted
    fields: Sequence[str]
    shard: tuple[int, int]
    """Which one, from 1, and of how many."""
    since: datetime | None

    def owns(self, id_: str) -> bool:
        return zlib.crc32(id_.encode()) % self.shard[1] == self.shard[0] - 1


def precompute(job: Job, output: Path | None) -> None:
    if job.since and not (output and output.is_file()):
        raise InputError(
            "--changed-since brings the lists of an earlier run up to date. Name that run's file with --output."
        )
    with open_searcher(job.scope) as searcher:
        visible = searcher.ids()
        if output is None:
            _compute(job, searcher, list(filter(job.owns, visible)), sys.stdout)
            return
        with explaining(output):
            _into_file(job, searcher, visible, output)


def _into_file(job: Job, searcher: "Searcher", visible: list[str], output: Path) -> None:
    """Finished lists gather beside the output, in a file that only the same command takes up again."""
    partial = output.with_name(f"{output.name}.{fingerprint(repr(job))[:8]}.partial")
    lock, known = FileLock(output.with_name(f".{output.name}.lock")), set(visible)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"--output must name a file in a folder that exists, and {output} does not.")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is writing {output}.") from error
    try:
        listable = set(searcher.ids(job.wanted.filters)) if job.wanted.filters else known
        done: set[str] = set()
        if partial.exists():
            # A run may have been stopped days ago.
            sound = listable.difference(searcher.ids(written_since=datetime.fromtimestamp(partial.stat().st_mtime)))
            with results_to(partial) as file:
                done = _copy(_lists(partial), known - (listable - sound), sound, file)
            tell(f"Going on after {len(done):,} lists.")
        with partial.open("a", encoding="utf-8") as file:
            kept: set[str] = set()
            if job.since:
                changed, near = _changed(job.since, job, searcher)
                unaffected = set(filter(job.owns, known - changed - near - done))
                kept = _copy(_lists(output), unaffected, listable - changed, file)
            ids = [id_ for id_ in visible if job.owns(id_) and id_ not in done and id_ not in kept]
            _compute(job, searcher, ids, file)
        partial.replace(output)
    finally:
        lock.release()
    tell(f"Wrote {output}: {len(ids):,} lists made, {len(done) + len(kept):,} kept.")


def _changed(since: datetime, job: Job, searcher: "Searcher") -> tuple[set[str], set[str]]:
    """Return the ids that are new, corrected or newly visible, and those whose lists they may enter."""
    changed = set(searcher.ids(written_since=since))
    for filters in (None, *filter(None, [job.wanted.filters])):
        changed.update(set(searcher.ids(filters)).difference(searcher.ids(filters, as_of=since)))
    return changed, {other for id_ in changed for other in searcher.neighbours(id_)}


def _lists(path: Path) -> Iterator[tuple[str, set[str], str]]:
    """Yield each line, after its query and the ids that it names. A killed run may have left half a line."""
    with open_text(path) as lines:
        for number, line in enumerate(lines, start=1):
            if line.endswith("\n") and line.strip():
                try:
                    record = json.loads(line)
                    query, related = record["query"], record["related"]
                    named = {id_ for each in related for id_ in (each["id"], *each["evidence"]["cited_by"])}
                except (ValueError, KeyError, TypeError) as error:
                    raise InputError(f"{path}, line {number}: not a line that related --all wrote.") from error
                yield query, named, line


def _copy(lists: Iterable[tuple[str, set[str], str]], queries: set[str], sound: set[str], file: IO[str]) -> set[str]:
    """Copy the lists of ``queries`` that name only ``sound`` ids, and return whose they were."""
    copied = set()
    for query, named, line in lists:
        if query in queries and query not in copied and named <= sound:
            copied.add(query)
            file.write(line)
    return copied


def _compute(job: Job, searcher: "Searcher", ids: list[str], file: IO[str]) -> None:
    from haystack_fbc.cli.bulk import lists_of

    is_aside = file is not sys.stdout or not file.isatty()
    with progress_bar("Listed", len(ids), shown=is_aside, in_logs=True) as advance:
        for lines in lists_of(ids, searcher, job.scope, job.wanted, job.fields):
            file.writelines(lines)
            file.flush()
            advance(len(lines))
