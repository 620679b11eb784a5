"""Where a draft cites something, or leaves a gap for a citation.

A reader leaves a marker in a paragraph's text for each, and the draft turns the markers into offsets.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Unicode keeps these for a program's own use.
_SURE, _UNSURE, _BETWEEN, _END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
_MARKER = re.compile(rf"[ ~\xa0]?{_SURE}([^{_END}]*+){_END}|{_UNSURE}([^{_END}]*+){_END}")
_KEY = re.compile(r"(?<![\w@/])@(\w(?:[:.#$%&+?<>~/-]?\w)*+|\{[^{}]++\})")
# Pandoc allows any words before a key, but "[via @coastguard on X]" is no citation.
_OPENING = r"(?:(?i:see|also|e\.g\.|i\.e\.|cf\.|but|for example|for instance|inter alia),? ){0,3}"
_GAP = re.compile(r"\[(?i:cite|citation needed|@\?*)\]")
_CITATION = re.compile(
    f"{_GAP.pattern}"
    rf"|(?P<pandoc>\[{_OPENING}-?@[^\[\]]{{1,2000}}+\](?!\())"
    r"|\\[a-z]{0,9}cite[a-z]{0,9}(?:\[[^\[\]]{0,200}+\]){0,2}\{(?P<latex>[^{}]{0,2000}+)\}"
    rf"|(?P<unsure>{_KEY.pattern})"
)


class Mark(NamedTuple):
    at: int
    """Its offset in the passage's text."""
    keys: tuple[str, ...]
    """A gap has none."""
    is_sure: bool = True
    """A bare ``@name`` may be a social handle. It stays in the text, and is a key only if the library has it."""


def marker(keys: Iterable[str] = ()) -> str:
    return _SURE + _BETWEEN.join(key for each in keys if (key := each.strip()).strip("?")) + _END


def mark_gaps(text: str) -> str:
    return _GAP.sub(marker(), text)


def mark_citations(text: str) -> str:
    """Put markers in place of Pandoc's ``[@key]``, the LaTeX that it passes on, and the gaps."""

    def marked(match: re.Match[str]) -> str:
        if match["unsure"]:
            return f"{match[0]}{_UNSURE}{match[0][1:].strip('{}')}{_END}"
        if match["pandoc"]:
            return marker(key.strip("{}") for key in _KEY.findall(match[0]))
        return marker((match["latex"] or "").split(","))

    return _CITATION.sub(marked, text)


def without_markers(text: str) -> tuple[str, tuple[Mark, ...]]:
    pieces, marks, at, length = [], [], 0, 0
    for match in _MARKER.finditer(text):
        piece = text[at : match.start()] if length else text[at : match.start()].lstrip()
        pieces.append(piece)
        at, length = match.end(), length + len(piece)
        keys = tuple(filter(None, (match[1] or match[2] or "").split(_BETWEEN)))
        marks.append(Mark(length, keys, is_sure=match[2] is None))
    return "".join([*pieces, text[at:]]).strip(), tuple(marks)
