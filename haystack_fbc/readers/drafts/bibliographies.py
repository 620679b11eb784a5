"""Telling a bibliography from prose that merely follows a line such as "References"."""

import re
from collections.abc import Sequence

HEADING = re.compile(
    r"[\dIVX. ]*(references|bibliography|works cited|literature cited|reference list|参考文献)\W*", re.IGNORECASE
)

_NAME = r"[^\W\d_a-z][\w'’-]+"
_LABEL_OR_AUTHORS = re.compile(
    rf"\W*(?:\[\w+\]|\d+[.)] |(?:[a-z]{{2,3}} )*{_NAME},? [A-Z]{{1,3}}\b|(?:[A-Z]\.[ -]?)+{_NAME}"
    rf"|{_NAME}(?: {_NAME}| [A-Z]\.){{0,3}}(?:,? (?:and|&|et al)|, {_NAME}[,. ]|\. |,? \(\d))"
)
_YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)\d\d(?!\d)|\b(?:n\.d\.|in press|forthcoming)")
_LINK = re.compile(r"\bdoi\b|https?://|\barXiv\b", re.IGNORECASE)


def is_entry(text: str) -> bool:
    return bool(_LINK.search(text) or (_YEAR.search(text) and _LABEL_OR_AUTHORS.match(text[:200])))


def leading_entries(paragraphs: Sequence[str]) -> int:
    """Return how many of the paragraphs are a bibliography. It ends where two in a row are no entries."""
    count = 0
    for place, text in enumerate(paragraphs):
        if is_entry(text):
            count = place + 1
        elif place > count:
            break
    return count
