"""Which documents of a collection belong together: by a file of labels, by their own fields, or by halving them."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.ranking.finds import SAME_EVENT, Find
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.documents import read_rows
from haystack_fbc.readers.row import FileRow, column_key
from haystack_fbc.text.cleaning import blank_markup
from haystack_fbc.text.fields import as_id, as_ids
from haystack_fbc.text.sentences import split_sentences
from haystack_fbc_training.data.mined import Kind, Split
from haystack_fbc_training.data.splits import split_of

logger = logging.getLogger(__name__)

# The fields that are taken for labels when none is named, best first.
_USUAL_FIELDS = {
    "related": ("related", "related_ids"),
    "story": ("story", "story_id", "event", "event_id"),
    "references": ("references",),
}


@dataclass(frozen=True, kw_only=True)
class Labels:
    """Which documents belong together. Documents are identified by their positions in the collection."""

    kind: Kind
    related: dict[int, list[int]]
    splits: dict[int, Split] = field(default_factory=dict)
    """The splits that the user's data gives."""
    names: dict[int, str] = field(default_factory=dict)
    """The id of each document's event or story, if the labels give one."""

    def only(self, positions: Sequence[int]) -> "Labels":
        """Return the labels of a collection that has only the documents at these places."""
        new = {position: at for at, position in enumerate(positions)}
        related = {new[at]: [new[to] for to in others if to in new] for at, others in self.related.items() if at in new}
        return Labels(
            kind=self.kind,
            related={at: others for at, others in related.items() if others},
            splits={new[at]: split for at, split in self.splits.items() if at in new},
            names={new[at]: name for at, name in self.names.items() if at in new},
        )


def find_labels(
    documents: Sequence[FileDocument],
    file: Path | None,
    named: dict[str, str],
    encoding: str | None,
    find: Find = SAME_EVENT,
) -> Labels | None:
    """Read the labels from ``file``, or from the documents' own fields.

    :param named: The field that holds ``story``, ``related`` or ``references``, if the user has named one.
    """
    if file:
        rows = [_keyed(row.location, row.fields) for row in read_rows(file, ("id",), encoding)]
    else:
        rows = [_keyed(document.location, document.meta | {"id": document.id}) for document in documents]
    present = {name for row in rows for name, value in row.fields.items() if value not in (None, "", [])}
    usual = ((how, name) for how, names in _USUAL_FIELDS.items() for name in names if name in present)
    how, name = next(iter(named.items()), None) or next(usual, ("", ""))
    if not (name or file):
        return None
    if column_key(name) not in present:
        wanted = repr(name) if name else "related, story, event or references"
        raise InputError(f"No row of {file or 'the collection'} has the field {wanted}.")
    # A link or a citation points one way, whatever its field is called. Nor does likeness pass along a chain.
    how = "references" if how == "related" and (find.follows_references or find.has_partial_labels) else how
    logger.info("Taking the labels from the field %r.", name)
    return _read(rows, how, column_key(name), {document.id: position for position, document in enumerate(documents)})


def _keyed(location: str, fields: dict[str, Any]) -> FileRow:
    return FileRow(location, {column_key(name): value for name, value in fields.items()})


def _read(rows: Sequence[FileRow], how: str, name: str, positions: dict[str, int]) -> Labels:
    related: dict[int, set[int]] = defaultdict(set)
    stories: dict[str, list[int]] = defaultdict(list)
    splits: dict[int, Split] = {}
    unknown = 0
    for row in rows:
        if not (id_ := as_id(row.fields.get("id"))):
            raise InputError(f"{row.location}: a label needs an id.")
        split, values = split_of(row, row.fields.get("split")), _values(row, name, is_list=how != "story")
        if (position := positions.get(id_)) is None:
            unknown += 1
            continue
        if split:
            splits[position] = split
        if how == "story":
            for story in values:
                stories[unicodedata.normalize("NFKC", story)].append(position)
        else:
            unknown += sum(other not in positions for other in values)
            related[position].update(positions[other] for other in values if other in positions)
    _warn_of_spellings(stories)
    for members in stories.values():
        for position in members:
            related[position].update(members)
    if how == "related":
        _mirror(related)
    partners = {
        position: sorted(others - {position}) for position, others in sorted(related.items()) if others - {position}
    }
    if not partners:
        raise InputError(f"The field {name!r} links no two documents that are in the collection.")
    if unknown:
        logger.warning("Warning: the labels name %d ids that are not in the collection. They are left out.", unknown)
    names = {position: story for story, members in stories.items() for position in members}
    return Labels(kind="references" if how == "references" else "stories", related=partners, splits=splits, names=names)


def _values(row: FileRow, name: str, *, is_list: bool) -> list[str]:
    value = row.fields.get(name)
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise InputError(f"{row.location}: {name} must hold ids, not lists or objects.")
    return as_ids(value if is_list else items)


def _warn_of_spellings(stories: Iterable[str]) -> None:
    """Warn of story ids that are spelt almost alike.

    They stay separate, since generated ids can differ in case alone.
    """
    spellings: dict[str, str] = {}
    for story in stories:
        if (first := spellings.setdefault(story.casefold().rstrip("."), story)) != story:
            logger.warning("Warning: %r and %r count as two stories. If they are one, spell them alike.", first, story)
            return


def _mirror(related: dict[int, set[int]]) -> None:
    """Make every link go both ways. An editor links in one direction, but the two belong together in either."""
    for position, others in list(related.items()):
        for other in list(others):
            related[other].add(position)


def halve(documents: Sequence[FileDocument]) -> tuple[list[FileDocument], Labels]:
    """Split each document into two related halves.

    The first half keeps the title. Neither keeps the date, which would give every pair away.
    """
    halves: list[FileDocument] = []
    related: dict[int, list[int]] = {}
    for document in documents:
        title = {key: value for key, value in document.meta.items() if key == "title"}
        sentences = split_sentences(blank_markup(document.content))
        if len(sentences) + len(title) < 2:
            continue
        cut = sentences[len(sentences) // 2].start
        related |= {len(halves): [len(halves) + 1], len(halves) + 1: [len(halves)]}
        halves += [
            replace(document, id=f"{document.id}#1", content=document.content[:cut], meta=title),
            replace(document, id=f"{document.id}#2", content=document.content[cut:], meta={}),
        ]
    if not halves:
        raise InputError("Weak pairs need documents of two sentences or more, or of a title and a text.")
    return halves, Labels(kind="weak", related=related)
