"""Link overrides: the links that editors have pinned to an article, or blocked from it."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from haystack_fbc.errors import InputError, UnknownIdError

if TYPE_CHECKING:
    from haystack_fbc.readers.columns import FileDocument
    from haystack_fbc.stores.interface import Index

Action = Literal["pin", "block", "clear"]

# It keeps the links of one call in the order in which they were given.
_TICK_SECONDS = 1e-6


class LinkOverride(NamedTuple):
    """An editor's last pin, block or clearing of one link. A clearing stays stored, to tell when it happened."""

    id: str
    link: str
    action: Action
    written: float


def links_with(overrides: Iterable[LinkOverride], action: Action) -> list[str]:
    return [override.link for override in overrides if override.action == action]


def override_links(index: "Index", id_: str, links: Sequence[str], action: Action) -> None:
    """Pin, block or clear links. Both documents must exist, so that a slip is noticed, but not to clear a link."""
    if id_ in links:
        raise InputError(f"{id_!r} cannot be linked to itself.")
    known = set(index.rows_of([id_, *links], None))
    if action == "clear":
        known |= {name for override in index.overrides(id_) for name in (override.id, override.link)}
    if unknown := [name for name in (id_, *links) if name not in known]:
        raise UnknownIdError(f"No document has the id {unknown[0]!r}.")
    index.put_overrides(_stamped(id_, dict.fromkeys(links, action)))


def moved_overrides(overrides: Sequence[LinkOverride], new_ids: Mapping[str, str]) -> list[LinkOverride]:
    """Return the overrides that carry pins and blocks over to new ids, and clear them under the former ones."""
    overridden, moved = {(override.id, override.link) for override in overrides}, []
    for override in overrides:
        pair = new_ids.get(override.id, override.id), new_ids.get(override.link, override.link)
        if pair != (override.id, override.link) and override.action != "clear":
            moved.append(override._replace(action="clear", written=time.time()))
            if pair not in overridden:
                moved.append(LinkOverride(*pair, override.action, override.written))
    return moved


def restored_overrides(document: "FileDocument", index: "Index") -> list[LinkOverride]:
    """Return the pins, blocks and clearings in a backup's row that are newer than the index's."""
    actions, times = document.links or {}, document.kept.ruled if document.kept else {}
    if not (actions or times):
        return []
    live = {override.link: override.written for override in index.overrides(document.id)}
    timed = [LinkOverride(document.id, link, actions.get(link, "clear"), written) for link, written in times.items()]
    # An override with no time may be older than any other.
    untimed = {link: action for link, action in actions.items() if link not in times and link not in live}
    newer = [override for override in timed if override.written > live.get(override.link, 0)]
    return newer + _stamped(document.id, untimed)


def _stamped(id_: str, actions: Mapping[str, Action]) -> list[LinkOverride]:
    now = time.time()
    return [
        LinkOverride(id_, link, action, now + at * _TICK_SECONDS) for at, (link, action) in enumerate(actions.items())
    ]
