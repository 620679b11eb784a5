"""A draft: a file that is one document, divided into passages. The reader for each kind of file fills one in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haystack_fbc.readers.drafts import bibliographies
from haystack_fbc.readers.drafts.citation_marks import Mark, only_markers, without_markers
from haystack_fbc.text.cleaning import as_literal, prose
from haystack_fbc.text.links import HREFS_FIELD

_DEEPEST_HEADING = 9


@dataclass(frozen=True, kw_only=True)
class Passage:
    text: str
    place: str
    """Where the passage begins in the file."""
    marks: tuple[Mark, ...] = ()
    is_heading: bool = False
    is_prose: bool = True
    """Whether a parser has taken its markup out, so that whatever still looks like a tag is words."""
    is_markdown: bool = False

    def shown(self, start: int = 0, end: int | None = None) -> str:
        return prose(as_literal(self.text[start:end]) if self.is_prose else self.text[start:end])

    @property
    def references(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for mark in self.marks if mark.is_sure for key in mark.keys))

    @property
    def needed_keys(self) -> tuple[str, ...]:
        """The keys that the library must have. In Markdown, Pandoc takes every ``@name`` for one."""
        marks = (mark for mark in self.marks if mark.is_sure or self.is_markdown)
        return tuple(dict.fromkeys(key for mark in marks for key in mark.keys))


@dataclass
class Draft:
    fields: dict[str, Any] = field(default_factory=dict)
    """The title, date and other fields, as a table's row would hold them."""
    passages: list[Passage] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Where each bibliography that was left out begins."""
    hrefs: list[str] = field(default_factory=list)
    """The targets of its links, which its passages no longer show."""
    is_prose: bool = True
    """As for a ``Passage``. A text file may hold markup."""
    is_markdown: bool = False
    _references: tuple[int, int] | None = None
    """The place and the level of a heading that may have opened a bibliography."""

    def add(self, text: str, place: str, *, is_cell: bool = False) -> None:
        """:param text: It may hold the markers of ``citation_marks``."""
        text, marks = without_markers(text)
        if not is_cell and bibliographies.HEADING.fullmatch(text[:100]):
            # Authors also make a heading by putting a line in bold.
            self.add_heading(text, place, _DEEPEST_HEADING)
        elif text or marks:
            self.passages.append(
                Passage(text=text, place=place, marks=marks, is_prose=self.is_prose, is_markdown=self.is_markdown)
            )

    def add_heading(self, text: str, place: str, level: int) -> None:
        markers = only_markers(text)
        text, marks = without_markers(" ".join(text.split()))
        if self._references and level <= self._references[1]:
            self.close()
        if not self._references and bibliographies.HEADING.fullmatch(text[:100]):
            self._references = len(self.passages), level
        elif level <= 1 and not self.passages and not self.has_title:
            self.fields["title"] = text
            self.add(markers, place)
            return
        if text or marks:
            self.passages.append(
                Passage(text=text, place=place, marks=marks, is_heading=True, is_markdown=self.is_markdown)
            )

    def close(self) -> "Draft":
        """End the last section. If it is a bibliography, its heading and entries are taken out."""
        if self._references:
            start, self._references = self._references[0], None
            prose = [at for at in range(start, len(self.passages)) if not self.passages[at].is_heading]
            if count := bibliographies.leading_entries([self.passages[at].text for at in prose]):
                self.left_out.append(self.passages[start].place)
                entries = slice(start, prose[count - 1] + 1)
                # A note may follow the heading, and cite.
                self.passages[entries] = [each for each in self.passages[entries] if each.references]
            elif not prose:
                del self.passages[start:]
        return self

    @property
    def has_title(self) -> bool:
        return any(name.lower() == "title" and value for name, value in self.fields.items())

    @property
    def row(self) -> dict[str, Any]:
        keys = list(dict.fromkeys(key for passage in self.close().passages for key in passage.references))
        content = "\n\n".join(passage.text for passage in self.passages if passage.text)
        lists = {"references": keys, HREFS_FIELD: list(dict.fromkeys(self.hrefs))}
        return self.fields | {"content": content} | {name: some for name, some in lists.items() if some}


Reader = Callable[[Path, str | None], Draft]
"""A function that reads a draft, given the file and its encoding."""
