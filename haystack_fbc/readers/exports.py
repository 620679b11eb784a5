"""Reading all the files of a run before anything is stored, which finds bad rows early and costs little."""

import logging
import pickle
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.changes import Change, Origin, Revision, file_changes, history_from, refuse_another_site
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.documents import READERS, ROW_SUFFIXES, Source, find_sources, read_documents
from haystack_fbc.readers.history import BackupExtras, Settings, check_comparable
from haystack_fbc.readers.opening import open_text, suffix_of
from haystack_fbc.readers.papers.filling import Library
from haystack_fbc.readers.row import ReadOptions

_FIELDS = {"id": "id", "title": "title", "body": "text", "date": "date"}
_MOST_NAMED = 4

logger = logging.getLogger(__name__)

# These kinds are read twice. The rows of other kinds are saved from the first pass, since a PDF is slow to read.
_QUICK_SUFFIXES = (".jsonl", ".ndjson", ".csv", ".tsv")
# A file of rows is held whole until it is known to be sound. A larger one is an export, and must not be passed over.
_LARGEST_SKIPPED = 1_000_000
_IGNORED = "ignored by its site's settings"

Skip = Callable[[str, object], None]
"""It is called with the reason and the location of each row or file that will not be stored."""


class TakenFields:
    """Counts the columns that a run took for the ids, titles, texts and dates."""

    def __init__(self) -> None:
        self._rows = 0
        self._columns: dict[str, Counter[str]] = {field: Counter() for field in _FIELDS}

    def add(self, document: FileDocument) -> None:
        self._rows += 1
        filled = {**document.meta, "id": document.has_own_id, "body": document.content.strip()}
        for field, columns in self._columns.items():
            if filled.get(field):
                columns[repr(document.taken[field]) if document.taken and field in document.taken else "the file"] += 1

    def lines(self, *, in_full: bool) -> list[str]:
        """Say which columns were taken, where some rows lack one. ``in_full`` also names those that all have."""
        lines = []
        for field, columns in self._columns.items():
            names = " and ".join(name for name, _ in columns.most_common(_MOST_NAMED))
            if not columns:
                lines.append(f"Found no {_FIELDS[field]} in any of {self._rows:,}. --{field}-field names its column.")
            elif missing := self._rows - columns.total():
                lines.append(f"Took the {_FIELDS[field]} from {names}. It is missing in {missing:,} of {self._rows:,}.")
            elif in_full:
                lines.append(f"Took the {_FIELDS[field]} from {names}.")
        return lines if self._rows else []


class _TwoPasses:
    """Gives the changes in some files twice, in the same order, without holding them in memory."""

    def __init__(self, sources: Sequence[Source], options: ReadOptions, skip: Skip, *, is_strict: bool) -> None:
        self._sources, self._options, self._skip, self._is_strict = sources, options, skip, is_strict
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self.counts: dict[Source, int] = {}
        """How many changes the first pass found in each file."""
        self.unreadable: set[Source] = set()

    def first(self) -> Iterator[Change]:
        for source in self._sources:
            self.counts[source] = 0
            for change in self._read_or_skipped(source):
                self.counts[source] += 1
                if not _is_read_twice(source):
                    self._save(change)
                yield change

    def second(self) -> Iterator[Change]:
        self._spool.seek(0)
        for source in self._sources:
            if _is_read_twice(source):
                yield from self._read(source)
            else:
                # The file has no name, and holds only what this process put there.
                yield from (pickle.load(self._spool) for _ in range(self.counts[source]))

    def close(self) -> None:
        self._spool.close()

    def _read(self, source: Source) -> Iterator[Change]:
        return file_changes(read_documents(source, self._options), self._options, source.saved)

    def _read_or_skipped(self, source: Source) -> Iterable[Change]:
        if self._is_strict or not _is_skippable(source):
            return self._read(source)
        try:
            return list(self._read(source))
        except InputError as error:
            logger.warning("Warning: %s", error)
            self.unreadable.add(source)
            self._skip("unreadable", source.path)
            return []

    def _save(self, change: Change) -> None:
        try:
            pickle.dump(change, self._spool)
            self._spool.flush()
        except OSError as error:
            raise InputError(f"{tempfile.gettempdir()} cannot be written ({error}). Is the disk full?") from error


def _is_skippable(source: Source) -> bool:
    """Whether a run may go on without this file, if it cannot be read."""
    path = source.path
    return source.is_in_folder and (
        suffix_of(path) in READERS or not path.exists() or path.stat().st_size < _LARGEST_SKIPPED
    )


def _is_read_twice(source: Source) -> bool:
    return suffix_of(source.path) in _QUICK_SUFFIXES and not _is_skippable(source)


class _NewestRow(NamedTuple):
    """The newest whole row or deletion of one id so far, with its number among all rows."""

    number: int
    location: str
    revision: Revision | None
    saved: float
    is_deletion: bool


class Export:
    """All the files of one ``index`` run, as the changes that they make.

    The constructor reads them once, to check them and to choose the newest row of each id. Iterating reads them again.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        skip: Skip,
        *,
        dumps: Sequence[Path] = (),
        exclude: Sequence[str] = (),
        is_strict: bool = False,
    ) -> None:
        """
        :param dumps: Files of papers, from which to fill in the missing abstracts and references.
        :param exclude: Globs for the ids of files that are not to be read.
        :param is_strict: Stop at a file in a folder that cannot be read. Otherwise it is skipped.
        """
        self.taken, self.library = TakenFields(), Library()
        self._skip, self._encoding, self._has_dumps = skip, options.encoding, bool(dumps)
        sources, self._unknown_files = find_sources(paths)
        self.excluded = _excluded(sources, exclude)
        """The ids of the files that are not read, each with the glob that it matches."""
        self.sources = [source for source in sources if source.name not in self.excluded]
        self.ids: set[str] = set()
        """The ids of all rows, including the skipped ones."""
        self.other_fields: set[str] = set()
        """The rows' other field names. They are collected only until a row has a text."""
        self.has_text = False
        self.origins: dict[str, tuple[str, Origin]] = {}
        """The location and the origin of each id whose row has an address."""
        self.backed_up: dict[str, BackupExtras] = {}
        self._newest_time: float | None = None
        self._newest_rows: dict[str, _NewestRow] = {}
        self._passed_on: set[int] = set()
        """The numbers of the rows that only the index can weigh against their id's newest."""
        self._titles_alone: set[str] = set()
        self._passes = _TwoPasses(self.sources, options, skip, is_strict=is_strict)
        for number, change in enumerate(self._passes.first()):
            self._gather(change)
            if change.document.is_empty and change.kind == "whole":
                skip("empty", change.document.location)
            else:
                self._choose(number, change)
        for path in self._unknown_files:
            skip("unknown", path)
        if not len(self):
            raise InputError(f"Found no document with a text or a title in {', '.join(map(str, paths))}.")
        for dump in find_sources(dumps)[0]:
            self.library.fill_from(read_documents(dump, ReadOptions(encoding=options.encoding)))

    def __len__(self) -> int:
        return len(self._newest_rows) + len(self._passed_on)

    def __iter__(self) -> Iterator[Change]:
        """Yield the changes to apply: each id's newest row, and the rows that the index must weigh."""
        for number, change in enumerate(self._passes.second()):
            if change.document.id not in self.ids:
                raise InputError(f"{change.document.location} has changed while it was being read. Run this again.")
            newest = self._newest_rows.get(change.document.id)
            if (newest and newest.number == number) or number in self._passed_on:
                is_whole = change.kind == "whole" and not change.document.is_as_stored
                yield replace(change, document=self.library.completed(change.document)) if is_whole else change

    @property
    def titles_alone(self) -> int:
        """How many documents have a title but no text, even with the dumps."""
        return sum(not self.library.has_abstract_for(id_) for id_ in self._titles_alone)

    @property
    def no_articles(self) -> dict[str, str]:
        """The ids of a site's files that could be read and are no articles, each with the reason."""
        files = (
            source for source, count in self._passes.counts.items() if not count and suffix_of(source.path) in READERS
        )
        return {
            source.name: source.site.left_out.get(source.path, _IGNORED) if source.site else _IGNORED
            for source in files
            if source not in self._passes.unreadable and source.name not in self.ids
        }

    @property
    def made(self) -> float:
        """The time up to which it holds every change: its newest revision or, with none, when its files were saved."""
        return self._newest_time or max(source.saved for source in self.sources)

    @property
    def settings(self) -> Settings | None:
        """What the index was built with, if this is a backup."""
        return next((kept.settings for kept in self.backed_up.values() if kept.settings), None)

    def require_whole(self) -> None:
        """Raise an error if a file may have been cut short.

        Most kinds need no check, since a cut makes them unreadable.
        """
        for source, count in self._passes.counts.items():
            if not (count or (suffix_of(source.path) in READERS and source.path.stat().st_size)):
                raise InputError(f"{source.path} holds no rows, so it may have been cut short.")
            if source.path.suffix.lower() in (".csv", ".tsv"):
                with open_text(source.path, self._encoding) as text:
                    if not deque(text, maxlen=1)[0].endswith(("\n", "\r")):
                        raise InputError(f"{source.path} may have been cut short. If it is whole, end its last line.")
        for path in self._unknown_files:
            if not set(ROW_SUFFIXES).isdisjoint(path.suffixes):
                raise InputError(f"{path} looks like an unfinished part of the export.")

    def close(self) -> None:
        self._passes.close()

    def _gather(self, change: Change) -> None:
        """Add a row to what is known of the run as a whole."""
        document, is_deletion = change.document, change.kind == "deletion"
        self.ids.update(filter(None, (document.id, document.former_id)))
        if origin := Origin.of(document.content, document.meta):
            first = self.origins.setdefault(document.id, (document.location, origin))[1]
            refuse_another_site(document.id, document.location, first, origin)
        if document.kept:
            self.backed_up[document.id] = document.kept
        if change.clock == "time":
            self._newest_time = max(
                self._newest_time or 0, (change.backup or history_from(change.revision)).latest or 0
            )
        if change.kind == "whole":
            self.taken.add(document)
            self.library.learn(document, with_title=self._has_dumps)
        self.has_text = self.has_text or bool(document.content)
        if not (self.has_text or is_deletion):
            self.other_fields.update(document.meta.keys() - {"title", "date"})

    def _choose(self, number: int, change: Change) -> None:
        """Keep one whole row or deletion for each id, and every row that only the index can weigh against that one."""
        document, revision, saved = change.document, change.revision, change.saved or 0
        earlier, is_older = self._newest_rows.get(document.id), False
        if earlier and earlier.revision and revision:
            check_comparable(earlier.revision.clock, revision.clock, document.location)
            is_older = revision < earlier.revision or (revision == earlier.revision and earlier.is_deletion)
        is_title_alone = change.kind == "whole" and not document.content.strip()
        if is_title_alone and not earlier:
            self._titles_alone.add(document.id)
        elif change.kind != "correction" and not (is_title_alone or is_older):
            self._titles_alone.discard(document.id)

        may_correct = change.lacks_text and (revision or document.id not in self._titles_alone)
        if change.kind == "correction" or may_correct or change.backup:
            self._passed_on.add(number)
        elif is_older:
            self._skip("older", document.location)
        elif earlier and saved < earlier.saved:
            self._passed_on.add(number)
        else:
            if earlier:
                self._skip("repeated", earlier.location)
            self._newest_rows[document.id] = _NewestRow(
                number, document.location, revision, saved, change.kind == "deletion"
            )


def _excluded(sources: Sequence[Source], globs: Sequence[str]) -> dict[str, str]:
    excluded: dict[str, str] = {}
    for glob in globs:
        if not (matching := [source.name for source in sources if source.matches(glob)]):
            logger.warning("Warning: --exclude %s matches no file. It takes a path inside the folder.", glob)
        excluded |= dict.fromkeys(matching, glob)
    return excluded
