"""The ``stories``, ``timeline`` and ``duplicates`` subcommands."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from haystack_fbc.cli.bulk import for_each
from haystack_fbc.cli.querying import DisplayOptions, open_searcher
from haystack_fbc.cli.running import progress_bar, results_to, tell
from haystack_fbc.cli.upkeep import refuse_unknown
from haystack_fbc.errors import InputError
from haystack_fbc.jobs.requests import Scope
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.views import records

if TYPE_CHECKING:
    from haystack_fbc.jobs.searcher import Searcher
    from haystack_fbc.jobs.stories import StoryState

_SECONDS_BETWEEN_SAVES = 60


def show_stories(scope: Scope, file: Path | None, *, as_json: bool) -> None:
    with open_searcher(scope) as searcher:
        from haystack_fbc.jobs.stories import StoryState, members_of, story_of, usual_file
        from haystack_fbc.ranking.finds import chosen_find
        from haystack_fbc.views import terminal

        chosen_find(searcher.ranker.checkpoint.config, "same-story")
        with _alone_with(file := file or usual_file(scope)):
            state = StoryState.read(file, scope)
            kept = _bring_up_to_date(state, file, searcher, scope)
        members = members_of(state.placed)
        for id_, ids in members.items():
            if (as_json or len(ids) > 1) and (documents := searcher.index.fetch(ids)):
                story = story_of(id_, documents, MetaFields())
                if as_json:
                    print(json.dumps(records.story_record(story, MetaFields())))
                else:
                    terminal.print_story(story)
    alone = sum(len(ids) == 1 for ids in members.values())
    tell(
        f"Stories: {len(members) - alone:,}. Articles on their own: {alone:,}. "
        f"Placed now: {len(state.placed) - kept:,}. Kept in place: {kept:,}."
    )


@contextmanager
def _alone_with(file: Path) -> Iterator[None]:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(file.with_name(f".{file.name}.lock")).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run of stories is using {file}.") from error
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}. Name another file with --state.") from error
    with lock:
        yield


def _bring_up_to_date(state: "StoryState", file: Path, searcher: "Searcher", scope: Scope) -> int:
    """Place what is new or changed, and return how many articles stayed where they were."""
    from haystack_fbc.jobs.searcher import Searcher

    def save() -> float:
        with results_to(file) as stream:
            stream.write(state.model_dump_json())
        return time.monotonic()

    now, visible = time.time(), searcher.index.ids()
    state.begin(now, set(visible), set(searcher.index.ids(written_since=datetime.fromtimestamp(state.since, UTC))))
    kept, saved = len(state.placed), save()
    ids = [id_ for id_ in visible if id_ not in state.placed and id_ not in state.links]
    with progress_bar("Linked", len(ids), in_logs=True) as advance:
        for links in for_each(ids, searcher, scope, Searcher.story_links, "Run it again to go on."):
            state.links |= links
            advance(len(links))
            if time.monotonic() > saved + _SECONDS_BETWEEN_SAVES:
                saved = save()
    state.finish()
    save()
    return kept


def show_timeline(scope: Scope, id_: str, most: int, display: DisplayOptions) -> None:
    with open_searcher(scope) as searcher:
        from haystack_fbc.jobs.timeline import timeline_of
        from haystack_fbc.views import page, terminal

        refuse_unknown(searcher.unknown([id_]), scope.index)
        timeline = timeline_of(searcher, id_, most)
    if display.form == "html":
        with results_to(display.file) as file:
            file.writelines(page.render_timeline(timeline, display.fields))
    elif display.form == "json":
        print(json.dumps(records.timeline_record(timeline, display.fields)))
    else:
        terminal.print_timeline(timeline, display.fields)


def show_duplicates(scope: Scope, *, as_json: bool) -> None:
    with open_searcher(scope) as searcher:
        from haystack_fbc.jobs.matching import copies_of, groups_of
        from haystack_fbc.jobs.stories import by_date
        from haystack_fbc.views import terminal

        ids = searcher.index.ids()
        copies: dict[str, list[str]] = {}
        with progress_bar("Compared", len(ids), in_logs=True) as advance:
            for batch in for_each(ids, searcher, scope, copies_of, "Run it again."):
                copies |= batch
                advance(len(batch))
        groups = groups_of(copies)
        for documents in filter(None, (by_date(searcher.index.fetch(group), MetaFields()) for group in groups)):
            if as_json:
                print(json.dumps(records.copies_record(documents)))
            else:
                terminal.print_copies(documents)
    tell(f"Groups of copies: {len(groups):,}. They hold {sum(map(len, groups)):,} of {len(ids):,} documents.")
