"""The terms of a text in any language but English and Chinese: its words, less stop words, as stems."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import regex
import Stemmer
import stopwordsiso
from icu4py.breakers import WordBreaker

from haystack_fbc.text.scripts import HAN, HANGUL, KANA, UNSPACED
from haystack_fbc.text.spelling import OPTIONAL_MARKS

# These are compared as pairs of characters, which needs no dictionary and survives endings and compounds.
_PAIRED = HAN + KANA + HANGUL
_WORD = regex.compile(
    rf"(?P<paired>[{_PAIRED}]+)|(?P<number>\d+(?:[.,:\u066b\u066c]\d+)*(?![\p{{Latin}}\d]))|(?P<unspaced>[{UNSPACED}]+)"
    rf"|[[\p{{L}}\p{{M}}\p{{N}}\xad]--[{_PAIRED}{UNSPACED}]]+",
    regex.V1,
)
_THOUSANDS_MARK = regex.compile(r"\D(?=\d{3}(?!\d))")
_NOT_DIGIT = regex.compile(r"\D")
_SPACE = regex.compile(r"\s")
_KEPT_WITHOUT_STEMMER = 6
_LONGEST_WORD, _LONGEST_TERM = 60, 20


def located_terms(text: str, language: str) -> Iterator[tuple[int, int, str]]:
    for match in _WORD.finditer(text):
        start, end = match.span()
        if match["paired"]:
            for at in range(start, max(end - 1, start + 1)):
                yield at, min(at + 2, end), text[at : min(at + 2, end)]
        elif match["number"]:
            yield start, end, _number(match[0][:_LONGEST_TERM])
        else:
            for first, last in WordBreaker(match[0], language).segments() if match["unspaced"] else [(0, end - start)]:
                if term := _term(match[0][first:last][:_LONGEST_WORD], language):
                    yield start + first, start + last, term


@cache
def stop_words(language: str) -> frozenset[str]:
    return frozenset(map(str.casefold, stopwordsiso.stopwords(language)))


def _number(text: str) -> str:
    """Spell a number as English terms do, so that it matches across languages."""
    digits = _NOT_DIGIT.sub(".", _THOUSANDS_MARK.sub("", text))
    return "".join(str(unicodedata.digit(each, each)) for each in digits)


@lru_cache(maxsize=65_536)
def _term(word: str, language: str) -> str:
    # Turkish has a dotless i, whose capital is the one that other languages give to i.
    lower = word.replace("I", "ı").replace("İ", "i") if language in ("tr", "az") else word
    lower = _SPACE.sub("", unicodedata.normalize("NFKC", lower)).replace("\xad", "").casefold()
    if len(lower) < 2 or lower in stop_words(language):
        return ""
    stem = unicodedata.normalize("NFD", stemmer_of(language)(lower))
    return unicodedata.normalize("NFC", OPTIONAL_MARKS.sub("", stem))[:_LONGEST_TERM]


@cache
def stemmer_of(language: str) -> Callable[[str], str]:
    try:
        return Stemmer.Stemmer(language, 0).stemWord
    except KeyError:
        return lambda word: word[:_KEPT_WITHOUT_STEMMER]
