"""The ``index`` subcommand: indexing files or a feed, rebuilding an index, and upgrading one."""

import signal
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import typer

from haystack_fbc.cli.running import import_haystack, progress_bar, tell
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.backup import restore_stories
from haystack_fbc.readers.changes import Change, feed_batches
from haystack_fbc.readers.exports import Export
from haystack_fbc.readers.history import Settings
from haystack_fbc.readers.opening import suffix_of
from haystack_fbc.readers.papers.bibtex import BIBTEX_SUFFIXES
from haystack_fbc.readers.papers.tagged import TAGGED_SUFFIXES
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.stores.changes.indexer import Indexer, clear_abandoned
from haystack_fbc.stores.changes.indexer import rebuild as rebuild_folder
from haystack_fbc.stores.changes.plan import Removals, Tally
from haystack_fbc.stores.engines.connection import is_url
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.opening import open_index
from haystack_fbc.stores.view import is_library
from haystack_fbc.text.cleaning import as_read, prose

_IDS_SHOWN = 20
_CHARACTERS_SHOWN = 300
_LIBRARIES = (*BIBTEX_SUFFIXES, *TAGGED_SUFFIXES)


@dataclass(frozen=True, kw_only=True)
class Target:
    """The index to write to, with the models and the options to read files with."""

    index: str
    model: str | None
    entities: str | None
    encoder: str | None = None
    options: ReadOptions

    def open(self, tally: Tally, if_new: Settings | None = None) -> closing[Indexer]:
        if is_url(self.index):
            import_haystack()
        else:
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
    """Store the documents of some files, and report what changed."""
    tally = Tally()
    with closing(Export(paths, target.options, tally.add, dumps=dumps, exclude=exclude, is_strict=sync)) as export:
        if sync:
            export.require_whole()
        if rebuild:
            rebuild_index(target)
        if_new = export.settings or (Settings(model="citations") if _are_libraries(export) else None)
        with target.open(tally, if_new) as indexer:
            _describe(export, target, indexer.index.provenance().model, dry_run=dry_run)
            if dumps:
                _tell_of_matches(export)
            indexer.refuse_other_sites(export.origins)
            # List the ids before storing, so that a document that a feed adds meanwhile is not deleted.
            removals = Removals.of(export, indexer.index, sync=sync)
            _tell_ids("No longer in the export", removals.lacking)
            _tell_ids("No longer articles, such as pages marked noindex", removals.no_articles)
            _tell_ids("Kept, since a feed or the service stored them after the export was made", removals.spared)
            if not sync:
                stored_before = [document.id for document in indexer.index.fetch(export.excluded)]
                _tell_ids("Excluded, but stored by an earlier run. --sync deletes them", stored_before)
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
    """Store the changes that arrive on standard input, until it ends or the process is told to stop."""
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
                    if not has_warned and (doubt := _misnamed_field(changes, tally, target.options)):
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
    with closing(FolderIndex(target.index)) as store:
        store.require()
        with progress_bar("Rebuilt", store.count_documents()) as advance:
            rebuild_folder(store, target.model, target.entities, advance, target.encoder)
        tell(f"Rebuilt {store.count_documents():,} documents.")


def upgrade_index(target: Target) -> None:
    with target.open(Tally()) as indexer:
        indexer.index.require()
        _upgrade(indexer)
    tell(f"{target.index} is up to date.")


def _upgrade(indexer: Indexer) -> None:
    if indexer.index.is_outdated():
        tell("Upgrading the index to this version's format. It can be searched meanwhile.")
        with progress_bar("Upgraded", indexer.index.count_documents(), in_logs=True) as advance:
            for count in indexer.upgrade():
                advance(count)


def _are_libraries(export: Export) -> bool:
    """Return whether every file is in a reference manager's format, which holds only papers."""
    return all(suffix_of(source.path) in _LIBRARIES for source in export.sources)


def _describe(export: Export, target: Target, stored_model: str | None, *, dry_run: bool) -> None:
    """Say how the files were read, and warn of what is probably a mistake."""
    has_model = bool(target.model or export.settings or stored_model)
    looks_like_papers = export.library.has_dois or any(
        suffix_of(source.path) in _LIBRARIES for source in export.sources
    )
    of_papers = is_library(stored_model, target.model) or looks_like_papers
    # A reference manager's format has no columns to name.
    if dry_run or not _are_libraries(export):
        for line in export.taken.lines(in_full=dry_run):
            tell(line)
    for folder in {source.site.folder for source in export.sources if source.site}:
        tell(f"{folder} is a built site, so only its HTML pages are read.")
    if _are_libraries(export) and not has_model:
        tell("This new index is for papers, with the preset citations.")
    elif looks_like_papers and not has_model:
        tell("Warning: this new index is for news. For papers to cite, add --preset citations, with a new --index.")
    if not export.has_text and export.other_fields and not of_papers:
        tell(
            "Warning: no row has a text, so only titles are matched. If one of the fields "
            f"{', '.join(sorted(export.other_fields)[:12])} holds it, name that one with --body-field."
        )
    if export.titles_alone:
        hint = " Those are found less often. --fill-from adds their abstracts." if of_papers else ""
        tell(f"With a title alone: {export.titles_alone:,} of {len(export):,}.{hint}")
    reasons = export.no_articles | {name: f"matches --exclude {glob}" for name, glob in export.excluded.items()}
    if dry_run:
        for name, reason in sorted(reasons.items()):
            tell(f"Left out {name}: {reason}.")
    elif reasons:
        tell(f"Left out as no article, or excluded: {len(reasons):,}. --dry-run names each, and says why.")


def _tell_ids(heading: str, ids: Sequence[str]) -> None:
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
            tell(f"  {name}: {shown[:_CHARACTERS_SHOWN]}{'…' if len(shown) > _CHARACTERS_SHOWN else ''}")


def _misnamed_field(changes: Sequence[Change], tally: Tally, options: ReadOptions) -> str | None:
    """Return a warning if a field seems to be misnamed. A feed never ends, so this cannot wait for a final report."""
    for change in (change for change in changes if "title" in change.document.meta):
        if "revision" in options.columns and not (change.revision or change.backup):
            return f"Warning: {change.document.location} lacks the field that --revision-field names."
        if not change.document.content and tally.counts["added"] == tally.counts.total():
            return f"Warning: {change.document.location} has a title alone. --body-field names the field with its text."
    return None


def _report(tally: Tally, prefix: str = "", *, with_deleted: bool) -> None:
    """Print the counts, and exit with 1 if any row failed."""
    for warning in tally.warnings():
        tell(warning)
    print(prefix + tally.summary(with_deleted=with_deleted), flush=True)
    for line in tally.access():
        tell(line)
    if tally.has_failures:
        raise typer.Exit(1)
