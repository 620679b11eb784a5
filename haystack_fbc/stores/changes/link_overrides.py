"""Pinning a link to an article, blocking it, or clearing either."""

import time
from collections.abc import Mapping, Sequence

from haystack_fbc.errors import InputError, UnknownIdError
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.rulings import Action, Ruling

# It keeps the links of one call in the order in which they were given.
_TICK_SECONDS = 1e-6


def override_links(index: Index, id_: str, links: Sequence[str], action: Action) -> None:
    """Pin, block or clear links. Both documents must exist, so that a slip is noticed, but not to clear a link."""
    if id_ in links:
        raise InputError(f"{id_!r} cannot be linked to itself.")
    known = set(index.rows_of([id_, *links], None))
    if action == "clear":
        known |= {name for each in index.rulings(id_) for name in (each.id, each.link)}
    if unknown := [each for each in (id_, *links) if each not in known]:
        raise UnknownIdError(f"No document has the id {unknown[0]!r}.")
    index.rule(_stamped(id_, dict.fromkeys(links, action)))


def moved_overrides(overrides: Sequence[Ruling], new_ids: Mapping[str, str]) -> list[Ruling]:
    """Return the overrides that carry pins and blocks over to new ids, and clear them under the former ones."""
    overridden, moved = {(each.id, each.link) for each in overrides}, []
    for each in overrides:
        pair = new_ids.get(each.id, each.id), new_ids.get(each.link, each.link)
        if pair != (each.id, each.link) and each.action != "clear":
            moved.append(each._replace(action="clear", written=time.time()))
            moved += [] if pair in overridden else [Ruling(*pair, each.action, each.written)]
    return moved


def restored_overrides(document: FileDocument, index: Index) -> list[Ruling]:
    """Return the pins, blocks and clearings in a backup's row that are newer than the index's."""
    actions, times = document.links or {}, document.kept.ruled if document.kept else {}
    if not (actions or times):
        return []
    live = {each.link: each.written for each in index.rulings(document.id)}
    timed = [Ruling(document.id, link, actions.get(link, "clear"), written) for link, written in times.items()]
    # An override with no time may be older than any other.
    untimed = {link: action for link, action in actions.items() if link not in times and link not in live}
    return [each for each in timed if each.written > live.get(each.link, 0)] + _stamped(document.id, untimed)


def _stamped(id_: str, actions: Mapping[str, Action]) -> list[Ruling]:
    now = time.time()
    return [Ruling(id_, link, action, now + at * _TICK_SECONDS) for at, (link, action) in enumerate(actions.items())]
