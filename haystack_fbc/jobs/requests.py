"""The types that describe a query and its options. This module does not import Haystack."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from haystack_fbc.errors import InputError
from haystack_fbc.presets import LIKELY
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.documents import from_draft
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.drafts.latex import draft_of_latex
from haystack_fbc.readers.drafts.markdown import draft_of_markdown
from haystack_fbc.readers.drafts.plain_text import draft_of_text
from haystack_fbc.stores.filters import Filters

Query = str | FileDocument
"""A stored document's id, or a document."""

_LATEX = re.compile(
    r"\\(?:documentclass|begin\{(?:document|abstract)\}|(?:(?:sub)*section|paragraph|chapter|emph|text(?:bf|it)|\w*ref|label)\*?\{)|~\\cite|^%.*\\cite",
    re.MULTILINE,
)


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

    def for_readers(self) -> Self:
        """Readers see a box as it is, so it leaves out what is probably unrelated, too."""
        return replace(self, as_box=True, min_score=LIKELY if self.min_score is None else self.min_score)


def pasted(text: str, name: str, **fields: object) -> FileDocument:
    """Turn pasted text into a document, as if it were a text file.

    A first line that looks like a title may become it.
    """
    draft = draft_of_text(text.replace("\r\n", "\n"), has_title=bool(fields.get("title")))
    return replace(_as_query(draft, name, fields), source=text)


def pasted_source(text: str, name: str, **fields: object) -> FileDocument:
    """Turn a paper's pasted source into a document. What is not LaTeX is read as Markdown."""
    draft = draft_of_latex(text) if _LATEX.search(text) else draft_of_markdown(text, Path(name))
    return _as_query(draft, name, fields)


def _as_query(draft: Draft, name: str, fields: Mapping[str, object]) -> FileDocument:
    draft.fields |= {field: value for field, value in fields.items() if value}
    if (document := from_draft(draft, name, "")).is_empty:
        raise InputError(f"{name} is empty.")
    return replace(document, id="")
