"""The ``stories`` and ``duplicates`` subcommands, which group a whole archive."""

import time
from datetime import UTC, datetime
from pathlib import Path

from haystack_fbc.cli.bulk import for_each, locked
from haystack_fbc.cli.querying import open_searcher
from haystack_fbc.cli.running import print_json, refuse_overwriting, results_to, tell
from haystack_fbc.jobs.duplicates import copies_of, group_copies
from haystack_fbc.jobs.searcher import Searcher, SearcherSettings
from haystack_fbc.jobs.stories import StoryState, by_date, default_stories_file, members_of, story_of
from haystack_fbc.ranking.finds import chosen_find
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.views import records, terminal

_SECONDS_BETWEEN_SAVES = 60


def show_stories(settings: SearcherSettings, file: Path | None, *, as_json: bool) -> None:
    refuse_overwriting(file, "--state", settings.index)
    with open_searcher(settings) as searcher:
        # This raises if the checkpoint cannot find stories.
        chosen_find(searcher.config, "same-story")
        file = file or default_stories_file(settings.index, settings.audience)
        with locked(file, "Another run of stories is using", " Name another file with --state."):
            state = StoryState.resume(file, settings.audience)
            kept = _update_stories(state, file, searcher)
        members = members_of(state.placed)
        for id_, ids in members.items():
            if (as_json or len(ids) > 1) and (documents := searcher.index.fetch(ids)):
                story = story_of(id_, documents, MetaFields())
                if as_json:
                    print_json(records.story_record(story, MetaFields()))
                else:
                    terminal.print_story(story)
    alone = sum(len(ids) == 1 for ids in members.values())
    tell(
        f"Stories: {len(members) - alone:,}. Articles on their own: {alone:,}. "
        f"Placed now: {len(state.placed) - kept:,}. Kept in place: {kept:,}."
    )


def _update_stories(state: StoryState, file: Path, searcher: Searcher) -> int:
    """Place what is new or changed, saving now and then. Return how many articles stayed where they were."""

    def save() -> None:
        with results_to(file) as stream:
            stream.write(state.model_dump_json())

    now, visible = time.time(), searcher.index.ids()
    state.begin(now, set(visible), set(searcher.index.ids(written_since=datetime.fromtimestamp(state.since, UTC))))
    save()
    kept, saved_at = len(state.placed), time.monotonic()
    ids = [id_ for id_ in visible if id_ not in state.placed and id_ not in state.links]
    for links in for_each(ids, searcher, Searcher.story_neighbours, "Linked", "Run it again to go on."):
        state.links |= links
        if time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
            save()
            saved_at = time.monotonic()
    state.finish()
    save()
    return kept


def show_duplicates(settings: SearcherSettings, *, as_json: bool) -> None:
    with open_searcher(settings) as searcher:
        ids = searcher.index.ids()
        copies: dict[str, list[str]] = {}
        for batch in for_each(ids, searcher, copies_of, "Compared", "Run it again."):
            copies |= batch
        groups = group_copies(copies)
        for documents in filter(None, (by_date(searcher.index.fetch(group), MetaFields()) for group in groups)):
            if as_json:
                print_json(records.copies_record(documents))
            else:
                terminal.print_copies(documents)
    tell(f"Groups of copies: {len(groups):,}. They hold {sum(map(len, groups)):,} of {len(ids):,} documents.")
