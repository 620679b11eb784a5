"""Writing and restoring what an index holds beside its documents: its settings, histories, pins, blocks and stories."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from haystack_fbc.jobs.stories import StoryState, saved_states, stories_file
from haystack_fbc.readers.changes import exported_row
from haystack_fbc.readers.columns import HISTORY_COLUMN, LINKS_COLUMN
from haystack_fbc.readers.history import KEPT_COLUMN, BackupExtras, Settings
from haystack_fbc.readers.row import DEFAULT_OPTIONS
from haystack_fbc.record import Record
from haystack_fbc.stores.changes.plan import history_in
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.opening import chosen_tower

Row = dict[str, Any]


def backup_rows(index: Index, location: str) -> Iterator[Row]:
    """Yield a row for each document, and then one for each id of which only something is remembered."""
    notes, extras, links = index.notes(), _stories_by_id(index, location), defaultdict[str, dict[str, str]](dict)
    for override in index.overrides():
        extras[override.id].ruled[override.link] = override.written
        if override.action != "clear":
            links[override.id][override.link] = override.action

    def with_history(row: Row, document: Record | None, settings: Settings | None) -> Row:
        id_ = row["id"]
        history = history_in(notes.pop(id_, None), document, DEFAULT_OPTIONS).as_json(is_stored=document is not None)
        kept = extras.pop(id_, BackupExtras()).model_copy(update={"settings": settings})
        optional = {LINKS_COLUMN: links.pop(id_, None), KEPT_COLUMN: kept.model_dump(exclude_defaults=True)}
        return row | {HISTORY_COLUMN: history} | {name: value for name, value in optional.items() if value}

    # Only the first row carries the settings.
    settings = _settings_of(index)
    for document in index.stream():
        yield with_history(exported_row(document.id, document.content, document.meta), document, settings)
        settings = None
    for id_ in dict.fromkeys([*notes, *(id_ for id_, kept in extras.items() if kept.ruled)]):
        yield with_history({"id": id_, "deleted": True}, None, settings)
        settings = None


def restore_stories(kept: Mapping[str, BackupExtras], location: str) -> None:
    """Write the backup's stories. Those that the index already has are newer, and stay."""
    states: dict[str, StoryState] = {}
    for id_, extras in kept.items():
        for view, story in (extras.stories | extras.former_stories).items():
            state = states.setdefault(view, StoryState(format=1, view=view, since=time.time()))
            (state.placed if view in extras.stories else state.former)[id_] = story
    for view, state in states.items():
        if not (file := stories_file(location, view)).exists():
            state.write(file)


def _settings_of(index: Index) -> Settings | None:
    provenance, tower = index.provenance(), chosen_tower(index)
    encoder = tower.config.backbone.name if tower else None
    return Settings(model=provenance.model, digest=provenance.digest, encoder=encoder) if provenance.model else None


def _stories_by_id(index: Index, location: str) -> defaultdict[str, BackupExtras]:
    """Return each article's story for each audience. For one that has changed since, it is a former story."""
    kept = defaultdict[str, BackupExtras](BackupExtras)
    for state in saved_states(location):
        changed = set(index.ids(written_since=state.since))
        for id_, story in (state.former | state.placed).items():
            is_settled = id_ in state.placed and id_ not in changed
            (kept[id_].stories if is_settled else kept[id_].former_stories)[state.view] = story
    return kept
