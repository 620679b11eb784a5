"""Telling which entities are worth showing, and where a text spells them."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from haystack_fbc.text.calendar import calendar_words
from haystack_fbc.text.chinese_names import word_boundaries
from haystack_fbc.text.scripts import HAN, KANA

_HAN = re.compile(f"[{HAN}]")
_LETTER = rf"[^\W{HAN}{KANA}]"
_INSIDE_A_WORD = re.compile(f"(?<={_LETTER}){_LETTER}")
_BARE_NUMBER = re.compile(r"[\d.,:]+|\d{4}年|\d+月")
# This much text on each side is enough to tell where a Chinese word ends.
_CONTEXT = 8
_LONGEST_ACRONYM = 4


@lru_cache(maxsize=16_384)
def is_telling(name: str, language: str | None) -> bool:
    """Neither "Tuesday" nor "2019" tells anything, and "Despite" has a capital only where it opens a clause."""
    lower = name.casefold().rstrip(".")
    is_ordinary = language in (None, "en") and name.istitle() and lower in _ordinary_words()
    return not (is_ordinary or lower in calendar_words(language) or _BARE_NUMBER.fullmatch(name))


def spells(text: str, name: str) -> bool:
    """Whether the text has the name as whole words, with its own capitals or all in capitals."""
    # A dateline shouts its place. "WHO" is another word than "Who".
    ordinary = name.title() if name.isupper() and len(name) > _LONGEST_ACRONYM else name
    return any(_has_whole(text, each) for each in {name, name.upper(), ordinary} if each in text)


def name_spans(text: str, names: Sequence[str]) -> list[tuple[int, int]]:
    """Return where the text has any of the names as whole words, in any letter case."""
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE) if _is_whole(text, *match.span())]


def _has_whole(text: str, name: str) -> bool:
    start = -1
    while (start := text.find(name, start + 1)) >= 0:
        if _is_whole(text, start, start + len(name)):
            return True
    return False


def _is_whole(text: str, start: int, end: int) -> bool:
    if any(_INSIDE_A_WORD.match(text, at) for at in (start, end)):
        return False
    if not _HAN.search(text, start, end):
        return True
    first = max(0, start - _CONTEXT)
    return {start - first, end - first} <= word_boundaries(text[first : end + _CONTEXT])


@cache
def _ordinary_words() -> set[str]:
    import stopwordsiso

    return stopwordsiso.stopwords("en")
