"""A draft: one document, divided into passages, with its citations and where each stands in its source.

The reader for each format fills one in. It leaves a marker in a paragraph's text for each citation, and the draft turns
the markers into offsets.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.text.cleaning import as_literal, prose
from haystack_fbc.text.links import HREFS_FIELD

_DEEPEST_HEADING = 9
# Aligning takes more than linear time, and no real paragraph is this long.
_MOST_ALIGNED_WORDS = 20_000
_WORD = re.compile(r"[^\W_]+")

# Unicode keeps these for a program's own use.
_SURE, _UNSURE, _BETWEEN, _END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_OPENERS, _STAND_INS = "@[\\", "\ufdd6\ufdd7\ufdd8"
_PROTECT, _UNPROTECT = str.maketrans(_OPENERS, _STAND_INS), str.maketrans(_STAND_INS, _OPENERS)
# A marker takes the space before it, unless that space parts two sentences, as in ". \citet{key}'s work".
_SPACE_BEFORE = rf"(?:(?!(?<=[.!?]).{_SURE}[^{_END}]*+{_END}[,'’])[ ~\xa0])?"
_MARKER = re.compile(rf"{_SPACE_BEFORE}{_SURE}([^{_END}]*+){_END}|{_UNSURE}([^{_END}]*+){_END}")

_KEY = re.compile(r"(?<![\w@/])@(\w(?:(?:://|[:.#$%&+?<>~/-])?\w)*+|\{[^{}\s]++\})")
# Quarto writes @fig-depth, and pandoc-crossref @fig:depth.
_CROSS_REFERENCE = re.compile(
    r"(?:fig|tbl|eq|sec|lst)[-:]|(?:thm|lem|cor|prp|cnj|def|exm|exr|sol|rem|alg|tip|nte|wrn|imp|cau)-", re.IGNORECASE
)
# Pandoc allows any words before a key, but "[via @coastguard on X]" is no citation.
_PREFIX = r"(?:(?i:see|also|e\.g\.|i\.e\.|cf\.|but|for example|for instance|inter alia),? ){0,3}"
_GAP = re.compile(r"\[(?i:cite|citation needed|@\?*)\]")
_CITATION = re.compile(
    f"{_GAP.pattern}"
    rf"|(?P<pandoc>\[{_PREFIX}-?@[^\[\]]{{1,2000}}+\](?!\())"
    r"|\\(?P<command>(?i:[a-z]{0,9}cite[a-z]{0,9}))\*?(?:\[[^\[\]]{0,200}+\]){0,2}\{(?P<latex>[^{}\\]{0,2000}+)\}"
    rf"|(?P<unsure>{_KEY.pattern})"
)
CITING_COMMAND = re.compile(
    r"(?!At[A-Z]|Declare|(?:re)?newcites|[sS]et|def|mk|\w*style|cite(?:text|setup|reset|index)\b)[a-zA-Z]*[cC]ite[a-zA-Z]*"
)
"""The names of LaTeX's commands that take keys. The others with "cite" in their name set up how citations look."""

BIBLIOGRAPHY_HEADING = re.compile(
    r"[\dIVX. ]*(references|bibliography|works cited|literature cited|reference list|参考文献)\W*", re.IGNORECASE
)
_NAME = r"[^\W\d_a-z][\w'’-]+"
_LABEL_OR_AUTHORS = re.compile(
    rf"\W*(?:\[\w+\]|\d+[.)] |(?:[a-z]{{2,3}} )*{_NAME},? [A-Z]{{1,3}}\b|(?:[A-Z]\.[ -]?)+{_NAME}"
    rf"|{_NAME}(?: {_NAME}| [A-Z]\.){{0,3}}(?:,? (?:and|&|et al)|, {_NAME}[,. ]|\. |,? \(\d))"
)
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)|\b(?:n\.d\.|in press|forthcoming)")
_LINK = re.compile(r"\bdoi\b|https?://|\barXiv\b", re.IGNORECASE)


class Position(NamedTuple):
    """Where something stands in a source. Lines and columns count from 1."""

    line: int
    column: int = 1
    file: Path | None = None
    """Set only in LaTeX, where a draft has several files."""
    name: str = ""
    """That file's path inside its project."""

    @property
    def place(self) -> str:
        return f"{self.name}, line {self.line}" if self.name else f"line {self.line}"


class Excerpt(NamedTuple):
    """A piece of a source, with its markup."""

    start: Position
    text: str


class Work(NamedTuple):
    """What a draft itself says of a work that it cites, in a bibliography or a reference manager's field."""

    doi: str = ""
    title: str = ""
    needs_key: bool = False
    """Whether the library should have it all the same."""


class Mark(NamedTuple):
    """A citation, or a gap for one."""

    at: int
    """Its offset in the passage's text."""
    keys: tuple[str, ...]
    """A gap has none."""
    is_sure: bool = True
    """A bare ``@name`` may be a social handle, so it stays in the text, and is not among the references."""


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A paragraph, a heading or a sentence of a draft, with its citations."""

    text: str
    place: str
    """Where the passage begins in the file, for a person to read."""
    marks: tuple[Mark, ...] = ()
    works: Mapping[str, Work] = field(default_factory=dict, hash=False)
    """By key, those of its citations that the draft itself describes."""
    source: tuple[Excerpt, ...] = ()
    """What it was read from, in a format that has lines."""
    positions: Mapping[str, Position] = field(default_factory=dict, hash=False)
    """For a sentence, where each of its keys was written. Under the empty key is where it begins."""
    is_heading: bool = False
    is_prose: bool = True
    """Whether a parser has taken its markup out, so that whatever still looks like a tag is words."""
    is_markdown: bool = False

    def shown(self, start: int = 0, end: int | None = None) -> str:
        """Return the text, or a part of it, on one line and without markup."""
        return prose(as_literal(self.text[start:end]) if self.is_prose else self.text[start:end])

    @property
    def keys(self) -> tuple[str, ...]:
        """Every key that it may cite, with each bare ``@name``."""
        return tuple(dict.fromkeys(key for mark in self.marks for key in mark.keys))

    @property
    def references(self) -> tuple[str, ...]:
        """The keys that it cites for certain."""
        return tuple(dict.fromkeys(key for mark in self.marks if mark.is_sure for key in mark.keys))

    @property
    def needed_keys(self) -> tuple[str, ...]:
        """The keys that the library must have. In Markdown, Pandoc takes every ``@name`` for one."""
        keys = self.keys if self.is_markdown else self.references
        return tuple(key for key in keys if key not in self.works or self.works[key].needs_key)


class SourceMap:
    """Finds a passage's words and keys in its source, by aligning the two word by word.

    Neither Markdown's parser nor a macro's expansion says where each word came from.
    """

    def __init__(self, passage: Passage) -> None:
        words = [(word.start(), "", word[0]) for word in _WORD.finditer(passage.text)]
        for mark in passage.marks:
            if mark.is_sure:
                words += [(mark.at, key, word) for key in mark.keys for word in _WORD.findall(key)]
        words.sort(key=lambda word: (word[0], not word[1]))
        written = [word for excerpt in passage.source for word in _words_in(excerpt)]

        self._start = written[0][1] if written else None
        self._offsets: list[int] = []
        self._positions: list[Position] = []
        self._keys: dict[tuple[int, str], Position] = {}
        if len(written) > _MOST_ALIGNED_WORDS:
            return
        matcher = SequenceMatcher(None, [word for *_, word in words], [word for word, _ in written])
        for in_text, in_source, size in matcher.get_matching_blocks():
            for step in range(size):
                (offset, key, _), position = words[in_text + step], written[in_source + step][1]
                if key:
                    self._keys.setdefault((offset, key), position)
                else:
                    self._offsets.append(offset)
                    self._positions.append(position)

    def of_text(self, offset: int) -> Position | None:
        """Return where the first word from this offset on was written."""
        if not self._positions:
            return self._start
        return self._positions[min(bisect_left(self._offsets, offset), len(self._offsets) - 1)]

    def of_key(self, mark: Mark, key: str) -> Position | None:
        # A bare @name stays in the text, and its mark follows it.
        start = mark.at if mark.is_sure else mark.at - len(key) - 1
        return self._keys.get((mark.at, key)) or self.of_text(start)


def _words_in(excerpt: Excerpt) -> Iterator[tuple[str, Position]]:
    line, column, file, name = excerpt.start
    for number, text in enumerate(excerpt.text.split("\n")):
        for word in _WORD.finditer(text):
            yield word[0], Position(line + number, word.start() + (1 if number else column), file, name)


@dataclass
class Draft:
    """A document that a reader fills in, passage by passage."""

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
    _bibliography: tuple[int, int] | None = None
    """The index and the level of a heading that may have opened a bibliography."""

    def add(self, text: str, place: str, source: Sequence[Excerpt] = (), *, is_cell: bool = False) -> None:
        """Add a paragraph. Its text may hold markers."""
        text, marks = without_markers(text)
        if not is_cell and BIBLIOGRAPHY_HEADING.fullmatch(text[:100]):
            # Authors also make a heading by putting a line in bold.
            self.add_heading(text, place, _DEEPEST_HEADING)
        elif text or marks:
            self._append(Passage(text=text, place=place, marks=marks, is_prose=self.is_prose), source)

    def add_heading(self, text: str, place: str, level: int, source: Sequence[Excerpt] = ()) -> None:
        """Add a heading. One of level 1 that opens the draft is its title."""
        markers = only_markers(text)
        text, marks = without_markers(" ".join(text.split()))
        if self._bibliography and level <= self._bibliography[1]:
            self.close()
        if not self._bibliography and BIBLIOGRAPHY_HEADING.fullmatch(text[:100]):
            self._bibliography = len(self.passages), level
        elif level <= 1 and not self.passages and not self.has_title:
            self.fields["title"] = text
            self.add(markers, place, source)
            return
        if text or marks:
            self._append(Passage(text=text, place=place, marks=marks, is_heading=True), source)

    def describe(self, works: Mapping[str, Work]) -> None:
        """Give each passage what the draft says of the works that it cites."""
        for index, passage in enumerate(self.passages):
            if own := {key: works[key] for key in passage.keys if key in works}:
                self.passages[index] = replace(passage, works=own)

    def close(self) -> "Draft":
        """End the last section. If it is a bibliography, its heading and entries are taken out."""
        if self._bibliography:
            start, self._bibliography = self._bibliography[0], None
            paragraphs = [index for index in range(start, len(self.passages)) if not self.passages[index].is_heading]
            if count := _bibliography_length([self.passages[index].text for index in paragraphs]):
                self.left_out.append(self.passages[start].place)
                entries = slice(start, paragraphs[count - 1] + 1)
                # A note may follow the heading, and cite.
                self.passages[entries] = [passage for passage in self.passages[entries] if passage.references]
            elif not paragraphs:
                del self.passages[start:]
        return self

    @property
    def has_title(self) -> bool:
        return any(name.lower() == "title" and value for name, value in self.fields.items())

    @property
    def row(self) -> dict[str, Any]:
        """The draft as a table's row, with its passages joined as the text."""
        keys = list(dict.fromkeys(key for passage in self.close().passages for key in passage.references))
        content = "\n\n".join(passage.text for passage in self.passages if passage.text)
        lists = {"references": keys, HREFS_FIELD: list(dict.fromkeys(self.hrefs))}
        return self.fields | {"content": content} | {name: values for name, values in lists.items() if values}

    def _append(self, passage: Passage, source: Sequence[Excerpt]) -> None:
        self.passages.append(replace(passage, source=tuple(source), is_markdown=self.is_markdown))


Reader = Callable[[Path, str | None], Draft]
"""A function that reads a draft, given the file and its encoding."""


def is_bibliography_entry(text: str) -> bool:
    """Whether a paragraph has a DOI or an address, or has a year and begins with a label or authors."""
    return bool(_LINK.search(text) or (_YEAR.search(text) and _LABEL_OR_AUTHORS.match(text[:200])))


def _bibliography_length(paragraphs: Sequence[str]) -> int:
    """Count the paragraphs that are a bibliography. It ends where two in a row are no entries."""
    count = 0
    for index, text in enumerate(paragraphs):
        if is_bibliography_entry(text):
            count = index + 1
        elif index > count:
            break
    return count


# Markers, which stand for citations in a paragraph's text until it is added to a draft


def marker(keys: Iterable[str] = ()) -> str:
    """Return the marker of a citation or, with no keys, of a gap."""
    return _SURE + _BETWEEN.join(key for key in map(str.strip, keys) if key.strip("?")) + _END


def mark_gaps(text: str) -> str:
    return _GAP.sub(marker(), text)


def protect(text: str) -> str:
    """Hide code, or an escaped character, from ``mark_citations``, which restores it."""
    return text.translate(_PROTECT)


def mark_citations(text: str, labels: Container[str] = ()) -> str:
    """Put markers in place of Pandoc's ``[@key]``, the LaTeX that it passes on, and the gaps.

    :param labels: Names that the draft gives to its own examples.
    """

    def keys_in(written: str) -> list[str]:
        names = (name.strip("{}") for name in _KEY.findall(written))
        return [name for name in names if name not in labels and not _CROSS_REFERENCE.match(name)]

    def marked(match: re.Match[str]) -> str:
        if match["command"] and not CITING_COMMAND.fullmatch(match["command"]):
            return match[0]
        if match["latex"] == "*":
            return ""
        if not (match["unsure"] or match["pandoc"]):
            return marker((match["latex"] or "").split(","))
        if not (keys := keys_in(match[0])):
            return match[0]
        return marker(keys) if match["pandoc"] else f"{match[0]}{_UNSURE}{keys[0]}{_END}"

    return _CITATION.sub(marked, text).translate(_UNPROTECT)


def cites(text: str) -> bool:
    """Whether a text has a citation or a gap, as written or as a marker."""
    return _SURE in mark_citations(text)


def only_markers(text: str) -> str:
    """Return the markers of a text that is itself left out. A bare ``@name`` stays as unsure as it was."""
    return "".join(match[0].lstrip(" ~\xa0") for match in _MARKER.finditer(text))


def without_markers(text: str) -> tuple[str, tuple[Mark, ...]]:
    """Return a text without its markers, and a ``Mark`` for each."""
    pieces, marks, done, length = [], [], 0, 0
    for match in _MARKER.finditer(text):
        piece = text[done : match.start()] if length else text[done : match.start()].lstrip()
        pieces.append(piece)
        done, length = match.end(), length + len(piece)
        keys = tuple(filter(None, (match[1] or match[2] or "").split(_BETWEEN)))
        marks.append(Mark(length, keys, is_sure=match[2] is None))
    return "".join([*pieces, text[done:]]).strip(), tuple(marks)
