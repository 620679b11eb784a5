"""A draft: a file that is one document, divided into passages. The reader for each kind of file fills one in."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

BIBLIOGRAPHY = re.compile(
    r"[\dIVX. ]*(references|bibliography|works cited|literature cited|reference list|参考文献)\W*", re.IGNORECASE
)

_KEY = r"(?<![\w@])@(\w(?:[:.#$%&+?<>~/-]?\w)*+|\{[^{}]++\})"
_BRACKETED = re.compile(r"\s?\[[^\[\]@]{0,200}+(?<!\w)@[^\[\]]{1,2000}+\](?!\()")
_CITE = re.compile(r"[ ~]?\\[a-z]{0,9}cite[a-z]{0,9}(?:\[[^\[\]]{0,200}+\]){0,2}\{([^{}]{1,2000}+)\}")
_DEEPEST_HEADING = 9


@dataclass(frozen=True, kw_only=True)
class Passage:
    text: str
    place: str
    """Where the passage begins in the file."""
    references: tuple[str, ...] = ()
    is_heading: bool = False


@dataclass
class Draft:
    fields: dict[str, Any] = field(default_factory=dict)
    """The title, date and other fields, as a table's row would hold them."""
    passages: list[Passage] = field(default_factory=list)
    _bibliography_level: int | None = None

    def add(self, text: str, place: str, references: Iterable[str] = (), *, is_cell: bool = False) -> None:
        text, keys = text.strip(), tuple(dict.fromkeys(references))
        if not is_cell and BIBLIOGRAPHY.fullmatch(text[:100]):
            # Authors also make a heading by putting a line in bold.
            self.add_heading(text, place, _DEEPEST_HEADING)
        elif (text or keys) and self._bibliography_level is None:
            self.passages.append(Passage(text=text, place=place, references=keys))

    def add_heading(self, text: str, place: str, level: int) -> None:
        """Add a heading.

        A bibliography heading starts a section that lasts until the next heading of its level or above.
        """
        text = " ".join(text.split())
        if self._bibliography_level is not None and level > self._bibliography_level:
            return
        self._bibliography_level = level if BIBLIOGRAPHY.fullmatch(text[:100]) else None
        if level <= 1 and self._bibliography_level is None and not self.passages and not self.has_title:
            self.fields["title"] = text
        elif text and self._bibliography_level is None:
            self.passages.append(Passage(text=text, place=place, is_heading=True))

    @property
    def has_title(self) -> bool:
        return any(name.lower() == "title" and value for name, value in self.fields.items())

    @property
    def row(self) -> dict[str, Any]:
        keys = list(dict.fromkeys(key for passage in self.passages for key in passage.references))
        content = "\n\n".join(passage.text for passage in self.passages if passage.text)
        return self.fields | {"content": content} | ({"references": keys} if keys else {})


Reader = Callable[[Path, str | None], Draft]
"""A function that reads a draft, given the file and its encoding."""


def without_citations(text: str) -> tuple[str, list[str]]:
    """Take Pandoc's ``[@key]``, and the LaTeX that it passes on, out of a text, and return the keys."""
    keys = [key.strip("{}") for citation in _BRACKETED.findall(text) for key in re.findall(_KEY, citation)]
    keys += [key.strip() for citation in _CITE.findall(text) for key in citation.split(",") if key.strip()]
    return _CITE.sub("", _BRACKETED.sub("", text)), keys
