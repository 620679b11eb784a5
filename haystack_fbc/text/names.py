"""Which entities are worth showing, and whether a text mentions one."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache, lru_cache
from itertools import accumulate

from icu4py.messageformat import MessageFormat

from haystack_fbc.text.terms import ENGLISH_AND_CHINESE, HAN, HAN_CHARACTER, KANA, stop_words

_LETTER = rf"[^\W{HAN}{KANA}]"
_INSIDE_A_WORD = re.compile(f"(?<={_LETTER}){_LETTER}")
_BARE_NUMBER = re.compile(r"[\d.,:]+|\d{4}年|\d+月")
# This much text on each side is enough to tell where a Chinese word ends.
_CONTEXT = 8
_LONGEST_ACRONYM = 4
MONTH = (
    "(?:January|February|March|April|May|June|July|August|September|October|November|December"
    r"|(?:Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.?)"
)
WEEKDAY = "(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
_ENGLISH_CALENDAR = """
monday tuesday wednesday thursday friday saturday sunday
january february march april may june july august september october november december jan feb aug sep sept oct nov dec
""".split()


@cache
def calendar_words(language: str | None) -> frozenset[str]:
    """Return the words for weekdays and months in lower case, as a date has them and as they stand alone."""
    if language in ENGLISH_AND_CHINESE:
        return frozenset(_ENGLISH_CALENDAR)
    names = MessageFormat("{day, date, EEEE cccc MMMM LLLL}", str(language))
    days = (date(2001, 1, 1) + timedelta(10 * step) for step in range(37))
    return frozenset(word for day in days for word in names.format({"day": day}).casefold().split())


@lru_cache(maxsize=16_384)
def is_informative(name: str, language: str | None) -> bool:
    """Whether a name is worth showing. "Tuesday", "2019" and a capitalised "Despite" are not."""
    lower = name.casefold().rstrip(".")
    is_ordinary = language in (None, "en") and name.istitle() and lower in stop_words("en")
    return not (is_ordinary or lower in calendar_words(language) or _BARE_NUMBER.fullmatch(name))


def contains_name(text: str, name: str) -> bool:
    """Whether the text has the name as whole words, with its own capitals or all in capitals."""
    # A dateline shouts its place. "WHO" is another word than "Who".
    ordinary = name.title() if name.isupper() and len(name) > _LONGEST_ACRONYM else name
    for spelling in {name, name.upper(), ordinary}:
        start = text.find(spelling)
        while start >= 0:
            if _is_whole(text, start, start + len(spelling)):
                return True
            start = text.find(spelling, start + 1)
    return False


def name_spans(text: str, names: Sequence[str]) -> list[tuple[int, int]]:
    """Return where the text has any of the names as whole words, in any letter case."""
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE) if _is_whole(text, *match.span())]


def _is_whole(text: str, start: int, end: int) -> bool:
    if _INSIDE_A_WORD.match(text, start) or _INSIDE_A_WORD.match(text, end):
        return False
    if not HAN_CHARACTER.search(text, start, end):
        return True
    first = max(0, start - _CONTEXT)
    return {start - first, end - first} <= _chinese_word_boundaries(text[first : end + _CONTEXT])


def _chinese_word_boundaries(text: str) -> set[int]:
    import rjieba

    return set(accumulate(map(len, rjieba.cut(encodable(text))), initial=0))


def encodable(text: str) -> str:
    """Return the text without lone surrogates, which jieba refuses. Its length stays the same."""
    return text.encode(errors="replace").decode()
