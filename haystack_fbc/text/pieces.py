"""Cutting a text into the pieces that are compared to find boilerplate: roughly, its sentences and lines.

Every candidate of every query is cut, so this is much quicker and rougher than splitting it into sentences.
"""

import re
from collections.abc import Collection

from haystack_fbc.text.cleaning import blank_markup

# A stop within three letters of a capital may end an abbreviation, and a name would then be a piece.
_END = re.compile(r"""[.!?。！？؟।\n](?:(?<![.!?])|(?<=[^.A-Z]{3}.)["”’']?(?!\S))""")
_SHORTEST = 8


def pieces_of(content: str) -> frozenset[str]:
    return frozenset(piece for piece in map(str.strip, _END.split(_plain(content))) if len(piece) >= _SHORTEST)


def blank_pieces(content: str, pieces: Collection[str]) -> str:
    """Return the content with spaces in place of these pieces, so that all the rest keeps its offsets."""
    text, kept, start = _plain(content), [], 0
    for stop, end in [*(match.span() for match in _END.finditer(text)), (len(text), len(text))]:
        kept.append(" " * (end - start) if text[start:stop].strip() in pieces else content[start:end])
        start = end
    return "".join(kept)


def _plain(content: str) -> str:
    return blank_markup(content) if "<" in content else content
