"""The types that describe a query and its options. This module does not import Haystack."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from haystack_fbc.errors import InputError
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.documents import draft_of, from_draft
from haystack_fbc.stores.filters import Filters
from haystack_fbc.text.formats import PasteFormat

Query = str | FileDocument
"""A stored document's id, or a document."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The settings that all queries of one run or service share."""

    index: str
    """A folder or a URL."""
    model: str | None = None
    fast: bool = False
    index_fields: Mapping[str, str] = field(default_factory=dict)
    standing: Filters = None
    unpublished: bool = False


@dataclass(frozen=True, kw_only=True)
class QueryOptions(RankOptions):
    filters: Filters = None
    is_readers_box: bool = False

    def for_readers(self) -> Self:
        """Ask for the box that readers see, as ``boxes`` makes it."""
        return replace(self, as_box=True, is_readers_box=True)


def pasted(text: str, name: str, format_: PasteFormat = "text", **fields: object) -> FileDocument:
    """Turn pasted text into a document, as if it were a file. A first line that looks like a title may become it."""
    draft = draft_of(text.replace("\r\n", "\n"), format_, name, has_title=bool(fields.get("title")))
    draft.fields |= {field: value for field, value in fields.items() if value}
    if (document := from_draft(draft, name, "")).is_empty:
        raise InputError(f"{name} is empty.")
    return replace(document, id="", source=text)
