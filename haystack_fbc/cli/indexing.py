"""The ``index`` subcommand: indexing files or a feed, rebuilding an index, and upgrading one."""

import signal
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from haystack_fbc.cli.running import import_quickly, progress_bar, tell
from haystack_fbc.errors import InputError
from haystack_fbc.readers.changes import Change, feed_batches
from haystack_fbc.readers.exports import Export
from haystack_fbc.readers.history import Settings
from haystack_fbc.readers.opening import suffix_of
from haystack_fbc.readers.papers.bibtex import BIBTEX_SUFFIXES
from haystack_fbc.readers.papers.tagged import TAGGED_SUFFIXES
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.stores.changes.plan import Tally
from haystack_fbc.stores.engines.connection import is_url
from haystack_fbc.text.cleaning import as_read, prose

if TYPE_CHECKING:
    from haystack_fbc.stores.changes.indexer import Indexer

_IDS_SHOWN = 20
_CHARACTERS_SHOWN = 300
_LIBRARIES = (*BIBTEX_SUFFIXES, *TAGGED_SUFFIXES)


@dataclass(frozen=True, kw_only=True)
class Target:
    index: str
    model: str | None
    entities: str | None
    encoder: str | None = None
    options: ReadOptions

    def open(self, tally: Tally, if_new: Settings | None = None) -> "closing[Indexer]":
        import_quickly("haystack_fbc.stores.changes.indexer", self.index)
        from haystack_fbc.stores.changes.indexer import Indexer, clear_abandoned
        from haystack_fbc.stores.opening import open_index

        if not is_url(self.index):
            clear_abandoned(Path(self.index).expanduser())
        index = open_index(self.index)
        return closing(
            Indexer(
                index,
                tally,
                model=self.model,
                entities=self.entities,
                encoder=self.encoder,
                options=self.options,
                if_new=if_new,
            )
        )


def index_files(
    paths: Sequence[Path],
    target: Target,
    *,
    rebuild: bool,
    sync: bool,
    dry_run: bool,
    dumps: Sequence[Path] = (),
    exclude: Sequence[str] = (),
    most_deleted: int | None = None,
) -> None:
    tally = Tally()
    with closing(Export(paths, target.options, tally.add, dumps=dumps, exclude=exclude, is_strict=sync)) as export:
        if sync:
            export.require_whole()
        if rebuild:
            rebuild_index(target)
        with target.open(tally, export.settings or _settings_by_kind(export)) as indexer:
            from haystack_fbc.jobs.backup import restore_stories
            from haystack_fbc.stores.changes.plan import Removals
            from haystack_fbc.stores.view import is_library

            stored = indexer.index.provenance().model
            is_chosen = bool(target.model or export.settings or stored)
            # A reference manager's format has no columns to name.
            if dry_run or not _settings_by_kind(export):
                for line in export.taken.lines(in_full=dry_run):
                    tell(line)
            _describe(export, is_chosen=is_chosen, of_papers=is_library(stored, target.model))
            _tell_of_left_out(export, in_full=dry_run)
            if dumps:
                _tell_of_matches(export)
            indexer.refuse_other_sites(export.origins)
            # List the ids before storing, so that a document that a feed adds meanwhile is not deleted.
            removals = Removals.of(export, indexer.index, sync=sync)
            _name("No longer in the export", removals.lacking)
            _name("No longer articles, such as pages marked noindex", removals.no_articles)
            _name("Kept, since a feed or the service stored them after the export was made", removals.spared)
            if not sync:
                stored_before = [document.id for document in indexer.index.fetch(export.excluded)]
                _name("Excluded, but stored by an earlier run. --sync deletes them", stored_before)
            if dry_run:
                _show_first(export)
            else:
                removals.check(most_deleted)
                _upgrade(indexer)
            with progress_bar("Stored", len(export), shown=not dry_run, in_logs=True) as advance:
                for count in indexer.store(export, dry_run=dry_run):
                    advance(count)
            for _ in indexer.store(removals.changes(export), dry_run=dry_run):
                pass
            if not dry_run:
                restore_stories(export.backed_up, target.index)
    _report(tally, "Dry run: " if dry_run else "", with_deleted=sync)


def index_feed(target: Target) -> None:
    tally = Tally()
    with target.open(tally) as indexer:
        _upgrade(indexer)
        indexer.warm_up()
        tell("Reading changes from standard input.")
        # Open a separate reader, since Python cannot close standard input while a thread waits on it.
        stream = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        before, has_warned = signal.signal(signal.SIGTERM, signal.default_int_handler), False
        try:
            for batch in feed_batches(stream, target.options):
                for error in (line for line in batch if isinstance(line, InputError)):
                    tell(f"Warning: {error}")
                    tally.add("bad", str(error).partition(":")[0])
                if changes := [line for line in batch if not isinstance(line, InputError)]:
                    indexer.store_now(changes)
                    if not has_warned and (doubt := _doubt(changes, tally, target.options)):
                        has_warned = True
                        tell(doubt)
                    tell(f"Stored up to {changes[-1].document.location}: {tally.summary(with_deleted=True)}")
        except KeyboardInterrupt:
            tell("Stopped. What was not reported as stored must be sent again.")
        finally:
            signal.signal(signal.SIGTERM, before)
    _report(tally, with_deleted=True)


def rebuild_index(target: Target) -> None:
    """Index every stored document again, beside the index, and then swap the result in."""
    if is_url(target.index):
        raise InputError("--rebuild is for a folder. On a server: export the index, and index that under a new name.")
    from haystack_fbc.stores.changes.indexer import rebuild
    from haystack_fbc.stores.folder.folder_index import FolderIndex

    with closing(FolderIndex(target.index)) as store:
        store.require()
        with progress_bar("Rebuilt", store.count_documents()) as advance:
            rebuild(store, target.model, target.entities, advance, target.encoder)
        tell(f"Rebuilt {store.count_documents():,} documents.")


def upgrade_index(target: Target) -> None:
    with target.open(Tally()) as indexer:
        indexer.index.require()
        _upgrade(indexer)
    tell(f"{target.index} is up to date.")


def _upgrade(indexer: "Indexer") -> None:
    if indexer.index.is_outdated():
        tell("Upgrading the index to this version's format. It can be searched meanwhile.")
        with progress_bar("Upgraded", indexer.index.count_documents(), in_logs=True) as advance:
            for count in indexer.upgrade():
                advance(count)


def _settings_by_kind(export: Export) -> Settings | None:
    """Return the settings for papers, if every file is of a kind that holds only those."""
    return (
        Settings(model="citations") if all(suffix_of(source.path) in _LIBRARIES for source in export.sources) else None
    )


def _describe(export: Export, *, is_chosen: bool, of_papers: bool) -> None:
    looks_like_papers = export.library.has_dois or any(
        suffix_of(source.path) in _LIBRARIES for source in export.sources
    )
    for folder in {source.site.folder for source in export.sources if source.site}:
        tell(f"{folder} is a built site, so only its HTML pages are read.")
    if _settings_by_kind(export) and not is_chosen:
        tell("This new index is for papers, with the preset citations.")
    elif looks_like_papers and not is_chosen:
        tell("Warning: this new index is for news. For papers to cite, add --preset citations, with a new --index.")
    if not export.has_text and export.other_fields and not (looks_like_papers or of_papers):
        tell(
            "Warning: no row has a text, so only titles are matched. If one of the fields "
            f"{', '.join(sorted(export.other_fields)[:12])} holds it, name that one with --body-field."
        )
    if export.titles_alone:
        hint = (
            " Those are found less often. --fill-from adds their abstracts." if looks_like_papers or of_papers else ""
        )
        tell(f"With a title alone: {export.titles_alone:,} of {len(export):,}.{hint}")


def _tell_of_left_out(export: Export, *, in_full: bool) -> None:
    reasons = export.no_articles | {name: f"matches --exclude {glob}" for name, glob in export.excluded.items()}
    if in_full:
        for name, reason in sorted(reasons.items()):
            tell(f"Left out {name}: {reason}.")
    elif reasons:
        tell(f"Left out {len(reasons):,} that are no articles, or are excluded. --dry-run names each, and says why.")


def _name(heading: str, ids: Sequence[str]) -> None:
    if ids:
        more = f" and {len(ids) - _IDS_SHOWN:,} more" if len(ids) > _IDS_SHOWN else ""
        tell(f"{heading}: {', '.join(map(repr, ids[:_IDS_SHOWN]))}{more}.")


def _tell_of_matches(export: Export) -> None:
    ways = Counter(export.library.matched.values())
    how = f"{ways['DOI']:,} by DOI, and {ways['title']:,} by title and year"
    tell(f"Matched {ways.total():,} of {len(export):,} in the dump: {how}.")


def _show_first(export: Export) -> None:
    if first := next((change.document for change in export if change.kind == "whole"), None):
        tell(f"The first document, from {first.location}:")
        text = prose(as_read(first.content[: 20 * _CHARACTERS_SHOWN], first.meta))
        known = {"id": first.id, "title": None, "date": None, "text": text}
        for name, value in (known | {name: value for name, value in first.meta.items() if value is not None}).items():
            shown = "(none)" if value in (None, "") else " ".join(str(value).split())
            tell(f"  {name}: {shown[:_CHARACTERS_SHOWN]}{'…' * (len(shown) > _CHARACTERS_SHOWN)}")


def _doubt(changes: Sequence[Change], tally: Tally, options: ReadOptions) -> str | None:
    """Return a warning if a field seems to be misnamed. A feed never ends, so this cannot wait for a final report."""
    for change in (change for change in changes if "title" in change.document.meta):
        if "revision" in options.columns and not (change.revision or change.backup):
            return f"Warning: {change.document.location} lacks the field that --revision-field names."
        if not change.document.content and tally.counts["added"] == tally.counts.total():
            return f"Warning: {change.document.location} has a title alone. --body-field names the field with its text."
    return None


def _report(tally: Tally, prefix: str = "", *, with_deleted: bool) -> None:
    for warning in tally.warnings():
        tell(warning)
    print(prefix + tally.summary(with_deleted=with_deleted), flush=True)
    for line in tally.access():
        tell(line)
    if tally.has_failures:
        raise typer.Exit(1)
