"""Writing and restoring what an index holds beside its documents: its settings, histories, pins, blocks and stories."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from haystack_fbc.jobs.stories import StoryState, file_of_view, states_of
from haystack_fbc.readers.changes import exported_row
from haystack_fbc.readers.columns import HISTORY_COLUMN, LINKS_COLUMN
from haystack_fbc.readers.history import KEPT_COLUMN, BackupExtras, History, Settings
from haystack_fbc.readers.row import DEFAULT_OPTIONS
from haystack_fbc.stores.changes.plan import history_in
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.opening import chosen_tower

Row = dict[str, Any]


def backup_rows(index: Index, location: str) -> Iterator[Row]:
    """Yield a row for each document, and then one for each id of which only something is remembered."""
    notes, kept, links = index.notes(), _kept(index, location), defaultdict[str, dict[str, str]](dict)
    for override in index.overrides():
        kept[override.id].ruled[override.link] = override.written
        if override.action != "clear":
            links[override.id][override.link] = override.action
    provenance, tower = index.provenance(), chosen_tower(index)
    encoder = tower.config.backbone.name if tower else None
    settings = Settings(model=provenance.model, digest=provenance.digest, encoder=encoder) if provenance.model else None

    def completed(row: Row, history: History, *, is_stored: bool) -> Row:
        nonlocal settings
        own = (
            kept.pop(row["id"], BackupExtras())
            .model_copy(update={"settings": settings})
            .model_dump(exclude_defaults=True)
        )
        # Only the first row carries the settings.
        settings = None
        columns = {LINKS_COLUMN: links.pop(row["id"], None), KEPT_COLUMN: own}
        row = row | {HISTORY_COLUMN: history.as_json(is_stored=is_stored)}
        return row | {name: value for name, value in columns.items() if value}

    for document in index.stream():
        history = history_in(notes.pop(document.id, None), document, DEFAULT_OPTIONS)
        yield completed(exported_row(document.id, document.content, document.meta), history, is_stored=True)
    for id_ in dict.fromkeys([*notes, *(id_ for id_, extras in kept.items() if extras.ruled)]):
        yield completed(
            {"id": id_, "deleted": True}, history_in(notes.get(id_), None, DEFAULT_OPTIONS), is_stored=False
        )


def restore_stories(kept: Mapping[str, BackupExtras], location: str) -> None:
    """Write the backup's stories. Those that the index already has are newer, and stay."""
    states: dict[str, StoryState] = {}
    for id_, extras in kept.items():
        for view, story in (extras.stories | extras.former_stories).items():
            state = states.setdefault(view, StoryState(format=1, view=view, since=time.time()))
            (state.placed if view in extras.stories else state.former)[id_] = story
    for view, state in states.items():
        if not (file := file_of_view(location, view)).exists():
            state.write(file)


def _kept(index: Index, location: str) -> defaultdict[str, BackupExtras]:
    kept = defaultdict[str, BackupExtras](BackupExtras)
    for state in states_of(location):
        changed = set(index.ids(written_since=state.since))
        for id_, story in (state.former | state.placed).items():
            is_settled = id_ in state.placed and id_ not in changed
            (kept[id_].stories if is_settled else kept[id_].former_stories)[state.view] = story
    return kept
