"""What an index is asked when an editor searches for words, and what it answers."""

from typing import NamedTuple


class Spellings(NamedTuple):
    """One word of a search."""

    word: str
    terms: tuple[str, ...]
    """A document has the word if it has any of these."""


class Hit(NamedTuple):
    id: str
    score: float
    date: str
    """Empty if it has none."""
