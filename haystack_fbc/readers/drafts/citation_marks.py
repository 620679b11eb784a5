"""Where a draft cites something, or leaves a gap for a citation.

A reader leaves a marker in a paragraph's text for each, and the draft turns the markers into offsets.
"""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

# Unicode keeps these for a program's own use.
_SURE, _UNSURE, _BETWEEN, _END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"
# A marker takes the space before it, unless that space parts two sentences, as in ". \citet{key}'s work".
_SPACE_BEFORE = rf"(?:(?!(?<=[.!?]).{_SURE}[^{_END}]*+{_END}[,'’])[ ~\xa0])?"
_MARKER = re.compile(rf"{_SPACE_BEFORE}{_SURE}([^{_END}]*+){_END}|{_UNSURE}([^{_END}]*+){_END}")
_OPENERS, _INERT = "@[\\", "\ufdd6\ufdd7\ufdd8"
_TO_INERT, _FROM_INERT = str.maketrans(_OPENERS, _INERT), str.maketrans(_INERT, _OPENERS)
_KEY = re.compile(r"(?<![\w@/])@(\w(?:(?:://|[:.#$%&+?<>~/-])?\w)*+|\{[^{}\s]++\})")
# Quarto writes @fig-depth, and pandoc-crossref @fig:depth.
_CROSS_REFERENCE = re.compile(
    r"(?:fig|tbl|eq|sec|lst)[-:]|(?:thm|lem|cor|prp|cnj|def|exm|exr|sol|rem|alg|tip|nte|wrn|imp|cau)-", re.IGNORECASE
)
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
    """A bare ``@name`` may be a social handle, so it stays in the text, and is not among the references."""


def marker(keys: Iterable[str] = ()) -> str:
    return _SURE + _BETWEEN.join(key for each in keys if (key := each.strip()).strip("?")) + _END


def mark_gaps(text: str) -> str:
    return _GAP.sub(marker(), text)


def inert(text: str) -> str:
    """Return code, or an escaped character, in a form in which ``mark_citations`` finds nothing, and restores it."""
    return text.translate(_TO_INERT)


def mark_citations(text: str, labels: Container[str] = ()) -> str:
    """Put markers in place of Pandoc's ``[@key]``, the LaTeX that it passes on, and the gaps.

    :param labels: Names that the draft gives to its own examples.
    """

    def keys_in(written: str) -> list[str]:
        names = (name.strip("{}") for name in _KEY.findall(written))
        return [name for name in names if name not in labels and not _CROSS_REFERENCE.match(name)]

    def marked(match: re.Match[str]) -> str:
        if not (match["unsure"] or match["pandoc"]):
            return marker((match["latex"] or "").split(","))
        if not (keys := keys_in(match[0])):
            return match[0]
        return marker(keys) if match["pandoc"] else f"{match[0]}{_UNSURE}{keys[0]}{_END}"

    return _CITATION.sub(marked, text).translate(_FROM_INERT)


def cites(text: str) -> bool:
    """Whether a text has a citation or a gap, as written or as a marker."""
    return _SURE in mark_citations(text)


def only_markers(text: str) -> str:
    """Return the markers of a text that is itself left out. A bare ``@name`` stays as unsure as it was."""
    return "".join(match[0].lstrip(" ~\xa0") for match in _MARKER.finditer(text))


def without_markers(text: str) -> tuple[str, tuple[Mark, ...]]:
    pieces, marks, at, length = [], [], 0, 0
    for match in _MARKER.finditer(text):
        piece = text[at : match.start()] if length else text[at : match.start()].lstrip()
        pieces.append(piece)
        at, length = match.end(), length + len(piece)
        keys = tuple(filter(None, (match[1] or match[2] or "").split(_BETWEEN)))
        marks.append(Mark(length, keys, is_sure=match[2] is None))
    return "".join([*pieces, text[at:]]).strip(), tuple(marks)
