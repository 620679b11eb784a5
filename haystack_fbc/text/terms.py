"""Turning text into the terms that are counted, searched and compared, and folding their spelling."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import count
from operator import add

import numpy as np
import regex
import Stemmer
from icu4py.breakers import WordBreaker

# Unicode does not take these for a plain letter with an accent.
_PLAIN = {"ł": "l", "ø": "o", "đ": "d", "ı": "i"}
_UNSTRUCK = str.maketrans(_PLAIN)
# Writers often leave these out: accents, Hebrew's and Arabic's vowels, and marks that only shape a word.
OPTIONAL_MARKS = re.compile("[\xad\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
_APOSTROPHES = "'’‘`´ʼ"
_ALPHABETS = ("abcdefghijklmnopqrstuvwxyz", "абвгдежзийклмнопрстуфхцчшщъыьэюяіїє", "αβγδεζηθικλμνξοπρστυφχψω")


class _Folding(dict[int, str]):
    """The table by which ``folded`` translates. It works a character out when it first meets it."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        base = unicodedata.normalize("NFKD", letter)[0].lower()[0]
        is_latin_or_near = base < "\u0590"
        self[code] = "'" if letter in _APOSTROPHES else _PLAIN.get(base, base) if is_latin_or_near else letter
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """Return the text in lower case, without accents, and with one kind of apostrophe. Its length stays the same."""
    return text.lower() if text.isascii() and "`" not in text else text.translate(_FOLDING)


def plain_letters(word: str) -> str:
    """Return a word in lower case, without the accents and marks that are optional."""
    bare = OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_UNSTRUCK)


def single_edits(word: str) -> set[str]:
    """Return the words that differ from this one by a letter that is dropped, added, changed or swapped."""
    word = folded(word)
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    letters = next((alphabet for alphabet in _ALPHABETS if word[0] in alphabet), "")
    edits = {start + rest[1:] for start, rest in cuts} | {start + rest[1::-1] + rest[2:] for start, rest in cuts}
    return edits | {start + letter + end for start, rest in cuts for letter in letters for end in (rest, rest[1:])}


# The scripts that need more than spaces to find their words, as ranges for a character class.
HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
KATAKANA = "\u30a1-\u30fa\u30fc"
KANA = f"\u3041-\u3096{KATAKANA}"
HANGUL = "\uac00-\ud7a3"
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""Thai, Lao, Burmese and Khmer, whose words only a dictionary can tell apart."""

STOP_WORDS = frozenset(
    """
    a about above according after again against all along already also although am among an and another any are aren
    around as at back be because been before being below between both but by can cannot could couldn did didn do does
    doesn doing don down during each either even ever every few for from further get got had hadn has hasn have haven
    having he her here hers herself him himself his how however i if in including into is isn it its itself just last
    least less like ll made make many me meanwhile might more most mr mrs ms much must my myself near neither never next
    no nor not now of off on once one only onto or other others our ours ourselves out over own per re said same say
    says she should shouldn since so some still such than that the their theirs them themselves then there these they
    this those though through thus to told too toward under until up upon us ve very via was wasn we well were weren
    what when where whether which while who whom whose why will with within without would wouldn yet you your yours
    """.split()
)

_WORD = re.compile(rf"([{HAN}]+)|\d+(?:[.,:]\d+)+|(?:[^\W_{HAN}]|[\u0300-\u036f])+")
# The same, and much quicker, for a text with no Chinese and no combining marks.
_PLAIN_WORD = re.compile(r"\d++(?:[.,:]\d++)++|[^\W_]++")
_HAN_OR_MARK = re.compile(f"[{HAN}\u0300-\u036f]")
HAN_CHARACTER = re.compile(f"[{HAN}]")
# A longer run of characters counts as several words.
_LONGEST_UNIT = 24
_LENGTH_UNIT = re.compile(rf"[{HAN}{KANA}]{{1,2}}|[{UNSPACED}]{{1,5}}|[^\s{HAN}{KANA}{UNSPACED}]{{1,{_LONGEST_UNIT}}}")
_WITHOUT_SPACES = re.compile(f"[{HAN}{KANA}{UNSPACED}]")
# One set of rules serves both, and any text whose language was not detected.
ENGLISH_AND_CHINESE = (None, "en", "zh")
_NOT_TERM = re.compile(r"[^\w.]|_")
# Keeps a digest's term list under the 32,766 bytes that search engines allow one value.
_MAX_TERM_LENGTH = 20
_STEMMER = Stemmer.Stemmer("english", 0)

# These are compared as pairs of characters, which needs no dictionary and survives endings and compounds.
_PAIRED = HAN + KANA + HANGUL
_FOREIGN_WORD = regex.compile(
    rf"(?P<paired>[{_PAIRED}]+)|(?P<number>\d+(?:[.,:\u066b\u066c]\d+)*(?![\p{{Latin}}\d]))|(?P<unspaced>[{UNSPACED}]+)"
    rf"|[[\p{{L}}\p{{M}}\p{{N}}\xad]--[{_PAIRED}{UNSPACED}]]+",
    regex.V1,
)
_THOUSANDS_MARK = regex.compile(r"\D(?=\d{3}(?!\d))")
_NOT_DIGIT = regex.compile(r"\D")
_SPACE = regex.compile(r"\s")
_KEPT_WITHOUT_STEMMER = 6
_LONGEST_WORD = 60


def located_terms(text: str, language: str | None = None) -> Iterator[tuple[int, int, str]]:
    """Yield ``(start, end, term)``: the stems of content words, and every pair of adjacent Chinese characters."""
    if language and language not in ENGLISH_AND_CHINESE:
        yield from _foreign_terms(text, language)
        return
    for match in _WORD.finditer(text):
        start, end = match.span()
        if match[1]:
            yield from _pairs(match[0], start)
        elif term := english_term(match[0]):
            yield start, end, term


def _pairs(run: str, start: int) -> Iterable[tuple[int, int, str]]:
    """Return each pair of adjacent characters with its offsets. A character that stands alone is a term too."""
    if len(run) == 1:
        return [(start, start + 1, run)]
    return zip(count(start), count(start + 2), map(add, run, run[1:]), strict=False)


def terms(text: str, language: str | None = None) -> list[str]:
    """Return a text's terms in their order, as ``located_terms`` finds them."""
    if language in ENGLISH_AND_CHINESE and (text.isascii() or not _HAN_OR_MARK.search(text)):
        return list(filter(None, map(english_term, _PLAIN_WORD.findall(text))))
    return [term for _, _, term in located_terms(text, language)]


def term_key(term: str) -> int:
    """Return a term's 32-bit hash. Arrays of these stand for terms wherever documents are compared."""
    return zlib.crc32(term.encode())


def term_keys(terms: Iterable[str]) -> np.ndarray:
    """Return the ``term_key`` of every term. ``map`` over built-ins spares a Python call for each."""
    return np.fromiter(map(zlib.crc32, map(str.encode, terms)), np.uint32)


def characters_of(term: str) -> str:
    """Return a term's Chinese characters.

    They are compared singly, since an abbreviation keeps only some of a name's.
    """
    return term if HAN_CHARACTER.match(term) else ""


def count_words(text: str) -> int:
    """Count a text's words, as ``word_ends`` finds them in scripts that have no spaces."""
    chunks = text.split()
    if is_spaced(text) and max(map(len, chunks), default=0) <= _LONGEST_UNIT:
        return len(chunks)
    return len(_LENGTH_UNIT.findall(text))


def is_spaced(text: str) -> bool:
    """Whether it has none of the scripts that are written without spaces."""
    return text.isascii() or not _WITHOUT_SPACES.search(text)


def word_ends(text: str, start: int, end: int) -> list[int]:
    """Return where each word of ``text[start:end]`` ends. Two Chinese characters count as one word."""
    return [match.end() for match in _LENGTH_UNIT.finditer(text, start, end)]


def english_term(word: str) -> str:
    """Return the stem of a word or number, or an empty string for a stop word."""
    return _stem(word[: 2 * _MAX_TERM_LENGTH])


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    if word.isascii() and word.isalnum():
        plain = word.lower()
    else:
        # Decomposing drops accents with the other marks, so that "café" meets "cafe".
        plain = _NOT_TERM.sub("", unicodedata.normalize("NFKD", word).casefold().replace(":", "."))
    if plain in STOP_WORDS or (len(plain) == 1 and not plain.isdigit()):
        return ""
    return str(_STEMMER.stemWord(plain))[:_MAX_TERM_LENGTH]


def _foreign_terms(text: str, language: str) -> Iterator[tuple[int, int, str]]:
    """Yield the terms of any language but English and Chinese: its words, less stop words, as stems."""
    for match in _FOREIGN_WORD.finditer(text):
        start, end = match.span()
        if match["paired"]:
            yield from _pairs(match[0], start)
        elif match["number"]:
            yield start, end, _number_term(match[0][:_MAX_TERM_LENGTH])
        else:
            for first, last in WordBreaker(match[0], language).segments() if match["unspaced"] else [(0, end - start)]:
                if term := _foreign_stem(match[0][first:last][:_LONGEST_WORD], language):
                    yield start + first, start + last, term


@cache
def stop_words(language: str) -> frozenset[str]:
    import stopwordsiso

    return frozenset(map(str.casefold, stopwordsiso.stopwords(language)))


def _number_term(text: str) -> str:
    """Spell a number as English terms do, so that it matches across languages."""
    digits = _NOT_DIGIT.sub(".", _THOUSANDS_MARK.sub("", text))
    return "".join(str(unicodedata.digit(digit, digit)) for digit in digits)


@lru_cache(maxsize=65_536)
def _foreign_stem(word: str, language: str) -> str:
    # Turkish has a dotless i, whose capital is the one that other languages give to i.
    lower = word.replace("I", "ı").replace("İ", "i") if language in ("tr", "az") else word
    lower = _SPACE.sub("", unicodedata.normalize("NFKC", lower)).replace("\xad", "").casefold()
    if len(lower) < 2 or lower in stop_words(language):
        return ""
    stem = unicodedata.normalize("NFD", stemmer_of(language)(lower))
    return unicodedata.normalize("NFC", OPTIONAL_MARKS.sub("", stem))[:_MAX_TERM_LENGTH]


@cache
def stemmer_of(language: str) -> Callable[[str], str]:
    """Return a language's Snowball stemmer. For a language that has none, a word's first letters are its stem."""
    try:
        return Stemmer.Stemmer(language, 0).stemWord
    except KeyError:
        return lambda word: word[:_KEPT_WITHOUT_STEMMER]
