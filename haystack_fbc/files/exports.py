"""Reading files to their end before anything is stored. That is cheap beside the models, and finds a bad row."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.files.changes import Change, as_change
from haystack_fbc.files.columns import text_columns
from haystack_fbc.files.documents import read_documents
from haystack_fbc.files.opening import open_text, suffix_of
from haystack_fbc.files.options import ReadOptions
from haystack_fbc.files.sources import Source, find_sources
from haystack_fbc.files.tables import ends_within_a_row

# These are read twice. What the other kinds gave is set aside, since a PDF is slow to read.
_QUICK_SUFFIXES = (".jsonl", ".ndjson", ".csv", ".tsv")


class Export:
    def __init__(self, paths: Sequence[Path], options: ReadOptions, skip: Callable[[str, object], None]) -> None:
        """:param skip: Is told the reason and the place of each row or file that will not be stored."""
        self.sources, others = find_sources(paths)
        self.ids: set[str] = set()
        """Of every row, also of those that are skipped."""
        self.other_fields: set[str] = set()
        """Until a row has had a text."""
        self.has_text = False
        self._options = options
        self._kept: dict[str, tuple[int, str, float | None, bool]] = {}
        self._aside = tempfile.TemporaryFile()  # noqa: SIM115
        self._counts_aside: dict[Source, int] = {}
        for number, change in enumerate(self._first_reading()):
            self._note(number, change, skip)
        for path in others:
            skip("unknown", path)
        if not self._kept:
            raise InputError(f"Found no document with a text or a title in {', '.join(map(str, paths))}.")

    def __len__(self) -> int:
        return len(self._kept)

    def __iter__(self) -> Iterator[Change]:
        """Yield the one row of each id that counts."""
        self._aside.seek(0)
        changes = (change for source in self.sources for change in self._second_reading(source))
        for number, change in enumerate(changes):
            if change.document.id not in self.ids:
                raise InputError(f"{change.document.place} has changed while it was being read. Run this again.")
            if self._kept.get(change.document.id, [None])[0] == number:
                yield change

    @property
    def titles_alone(self) -> int:
        return sum(is_title_alone for *_, is_title_alone in self._kept.values())

    def require_whole(self) -> None:
        """The other kinds of file cannot be read at all when they are cut short."""
        for path in (source.path for source in self.sources if suffix_of(source.path) in (".csv", ".tsv")):
            with open_text(path, self._options.encoding) as text:
                if ends_within_a_row(path, text, text_columns(self._options)):
                    raise InputError(f"{path} ends in the middle of a row, so it may have been cut short.")

    def close(self) -> None:
        self._aside.close()

    def _note(self, number: int, change: Change, skip: Callable[[str, object], None]) -> None:
        document, is_deletion = change.document, change.kind == "deletion"
        self.ids.add(document.id)
        self.has_text = self.has_text or bool(document.content)
        if not (self.has_text or is_deletion):
            self.other_fields.update(document.meta.keys() - {"title", "date"})
        earlier = self._kept.get(document.id)
        if document.is_empty and not is_deletion:
            skip("empty", document.place)
        elif earlier and change.is_older_than(earlier[2]):
            skip("older", document.place)
        else:
            if earlier:
                skip("repeated", earlier[1])
            is_title_alone = not (is_deletion or document.content.strip())
            self._kept[document.id] = number, document.place, change.revised, is_title_alone

    def _read(self, source: Source) -> Iterator[Change]:
        return (as_change(document, self._options) for document in read_documents(source, self._options))

    def _first_reading(self) -> Iterator[Change]:
        for source in self.sources:
            count = 0
            for count, change in enumerate(self._read(source), start=1):  # noqa: B007
                if suffix_of(source.path) not in _QUICK_SUFFIXES:
                    self._set_aside(change)
                yield change
            self._counts_aside[source] = count

    def _set_aside(self, change: Change) -> None:
        try:
            pickle.dump(change, self._aside)
            self._aside.flush()
        except OSError as error:
            raise InputError(f"{tempfile.gettempdir()} cannot be written ({error}). Is the disk full?") from error

    def _second_reading(self, source: Source) -> Iterator[Change]:
        if suffix_of(source.path) in _QUICK_SUFFIXES:
            return self._read(source)
        # The file has no name, and holds only what this process put there.
        return (pickle.load(self._aside) for _ in range(self._counts_aside[source]))
