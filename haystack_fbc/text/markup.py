"""What a document's source says of its markup. Where it says nothing, ``cleaning`` guesses tag by tag."""

import re
from collections.abc import Mapping
from html.parser import HTMLParser
from itertools import accumulate
from typing import Any, Literal

from haystack_fbc.text.cleaning import BLOCK_TAGS, as_literal, prose

MARKUP_FIELD = "fbc_markup"
"""It is stored only where the guess would read the text otherwise."""

Markup = Literal["html", "none"]

_CLOSING_TAG = re.compile(r"</[a-zA-Z][\w:]*>")


def as_read(text: str | None, meta: Mapping[str, Any]) -> str:
    """Return a document's text at its own length, in a form that ``blank_markup`` reads as the source means it."""
    markup = meta.get(MARKUP_FIELD)
    return _without_tags(text or "") if markup == "html" else as_literal(text or "") if markup == "none" else text or ""


def markup_field(markup: Markup | None, *texts: str) -> dict[str, Markup]:
    """Return what to add to ``meta``, so that these texts are read as their source means them."""
    if not markup:
        return {}
    field = {MARKUP_FIELD: markup}
    doubtful = (text for text in texts if "<" in text or "&" in text)
    return field if any(prose(as_read(text, field)) != prose(text) for text in doubtful) else {}


def markup_of_abstract(text: str) -> Markup | None:
    """An abstract is plain text, though some exports keep its italics and subscripts as tags."""
    return None if _CLOSING_TAG.search(text) or "&amp;" in text else "none"


def _without_tags(html: str) -> str:
    parser = _Pieces(html)
    parser.feed(html)
    parser.close()
    parts = []
    for (start, filling), (end, _) in zip(parser.pieces, [*parser.pieces[1:], (len(html), None)], strict=False):
        own = html[start:end]
        parts.append(as_literal(own, "<") if filling is None else filling[: len(own)].ljust(len(own)))
    return "".join(parts)


class _Pieces(HTMLParser):
    """Notes where each piece of a text begins, and what replaces it if it is markup."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.pieces: list[tuple[int, str | None]] = [(0, "")]
        self._line_starts = [0, *accumulate(len(line) + 1 for line in html.split("\n"))]

    def handle_starttag(self, tag: str, attrs: object = None) -> None:
        self._note("\n\n" if tag in BLOCK_TAGS else "")

    def handle_endtag(self, tag: str) -> None:
        self.handle_starttag(tag)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.handle_starttag(tag)

    def handle_data(self, data: str) -> None:
        self._note("" if self.cdata_elem in ("script", "style") else None)

    def handle_comment(self, data: str) -> None:
        self._note("")

    def handle_decl(self, decl: str) -> None:
        self._note("")

    def handle_pi(self, data: str) -> None:
        self._note("")

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """As in a browser, Word's ``<![if …]>`` is a comment. Some versions of Python raise on it."""
        return self.parse_bogus_comment(i)

    def _note(self, filling: str | None) -> None:
        line, column = self.getpos()
        self.pieces.append((self._line_starts[line - 1] + column, filling))
