"""The tokens of keyword search. Documents and searches are tokenised alike, for a folder and for a search engine."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex
from icu4py.breakers import WordBreaker

from haystack_fbc.text.terms import ENGLISH_AND_CHINESE, HAN, HANGUL, KANA, STOP_WORDS, plain_letters, stemmer_of

PAUSE = "_"
"""It stands between two characters of Chinese, Japanese or Korean that are not side by side."""

# Each of these characters is a token, since a dictionary would break one name in several ways.
_BY_CHARACTER = re.compile(f"[{HAN}{KANA}{HANGUL}]")
_CHUNK = re.compile(rf"[{HAN}{KANA}{HANGUL}]|[^\s{HAN}{KANA}{HANGUL}]{{1,200}}")
# ICU counts a character beyond the basic plane twice.
_ASTRAL = re.compile("[\ud800-\udfff\U00010000-\U0010ffff]")
_PART = regex.compile(r"(?:\p{Lu}\.)+\p{Lu}\b|(?:\p{Ll}\.)+\p{Ll}\b|\p{N}+(?:[.,]\p{N}+)*|\p{L}[\p{L}\p{M}\xad]*")
_SIGNS = re.compile(r"\+\+(?![+a-zA-Z])|(?<=\b[A-Za-z])#(?![#a-zA-Z])")
_POSSESSIVE = re.compile(r"['’‘`´ʼ][sS]$")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_JOINING = frozenset(["", *"-‐‑_'’‘`´ʼ."])
_LONGEST_TOKEN = 40
# Most chunks have this form, for which the result is known without ICU: one word, perhaps hyphenated or possessive.
_SIMPLE_WORD = re.compile(
    r"""["'“‘(\[@$]{0,3}((?:[A-Za-z]++|[0-9]++)(?:-(?:[A-Za-z]++|[0-9]++))*+)"""
    r"""(?:(?<![0-9])['’]s)?[.,;:!?"'”’)\]%]{0,4}"""
)
_ACRONYMS = frozenset(word.upper() for word in STOP_WORDS if len(word) > 1)


class Word(NamedTuple):
    """What a reader takes for one word, such as ``COVID-19`` or ``cease-fire``."""

    start: int
    end: int
    tokens: tuple[str, ...]
    is_acronym: bool = False
    """Whether only its capitals tell it from a common word, as with ``US`` and ``WHO``."""


def words_in(text: str) -> Iterator[Word]:
    """Yield a text's words with their offsets and tokens."""
    last_end = None
    for chunk in _CHUNK.finditer(text):
        at, is_single = chunk.start(), bool(_BY_CHARACTER.match(chunk[0]))
        if is_single and last_end not in (None, at):
            yield Word(at, at, (PAUSE,))
        words = _words_of_chunk(chunk[0])
        for word in words:
            yield Word(at + word.start, at + word.end, word.tokens, word.is_acronym)
        if is_single:
            last_end = chunk.end()
        elif words:
            last_end = None


def tokens_and_forms(text: str, language: str | None) -> tuple[str, str]:
    """Return a text's tokens in their order, and the other forms by which it is found."""
    tokens, forms = chunk_tokens(text, language)
    return tokens, " ".join(sorted(forms))


def chunk_tokens(text: str, language: str | None) -> tuple[str, tuple[str, ...]]:
    """Return the tokens of a chunk or a longer text, and its forms in no order."""
    if len(text) <= _LONGEST_TOKEN and (simple := _SIMPLE_WORD.fullmatch(text)):
        written, token = simple[1], simple[1].lower()
        if "-" not in written and written not in _ACRONYMS:
            return token, (stem_of(token, language),)
        if _ACRONYMS.isdisjoint(written.split("-")):
            return token.replace("-", " "), tuple(forms_of(tuple(token.split("-")), False, language))
    tokens: list[str] = []
    forms: set[str] = set()
    for word in words_in(text):
        tokens += word.tokens
        forms |= forms_of(word.tokens, word.is_acronym, language)
    return " ".join(tokens), tuple(forms)


def has_character_tokens(text: str) -> bool:
    """Whether it has Chinese, Japanese or Korean, whose tokens depend on what stands across a space."""
    return not text.isascii() and bool(_BY_CHARACTER.search(text))


@lru_cache(maxsize=65_536)
def forms_of(tokens: tuple[str, ...], is_acronym: bool, language: str | None) -> frozenset[str]:
    """Return the stems of a word's parts, the stem of those written as one, and a mark if it is an acronym."""
    stems = {stem_of(token, language) for token in (*tokens, "".join(tokens)) if not is_by_character(token)}
    return frozenset(stems | ({as_acronym(tokens[0])} if is_acronym else set()))


def stem_of(token: str, language: str | None) -> str:
    is_english = language in ENGLISH_AND_CHINESE
    if not token.isalpha() or (is_english and token in STOP_WORDS):
        return token
    return stemmer_of("en" if is_english else str(language))(token) or token


def as_acronym(token: str) -> str:
    return f"_{token}"


def is_by_character(token: str) -> bool:
    return token == PAUSE or bool(_BY_CHARACTER.match(token))


@lru_cache(maxsize=131_072)
def _words_of_chunk(chunk: str) -> tuple[Word, ...]:
    """Return the words of a text that has no white space."""
    words: list[Word] = []
    narrow = _ASTRAL.sub(lambda match: "a" if match[0].isalpha() else " ", chunk)
    for first, last in WordBreaker(narrow, "en").segments():
        if _POSSESSIVE.search(chunk, first + 1, last):
            last -= len("'s")
        for part in _PART.finditer(chunk, first, last):
            signs = _SIGNS.match(chunk, part.end()) if part[0].isalpha() else None
            end, written = signs.end() if signs else part.end(), _THOUSANDS.sub("", part[0])
            bare = written.replace(",", ".") if written[0].isnumeric() else written.replace(".", "")
            if not (token := _folded(bare) + (signs[0] if signs else "")):
                continue
            is_acronym = len(bare) > 1 and bare.isupper() and token in STOP_WORDS
            # Thai has no spaces, so its words touch without being one.
            gap = chunk[words[-1].end : part.start()] if words else " "
            is_joined = gap in _JOINING and (gap or part.start() > first)
            if is_joined and not (is_acronym or words[-1].is_acronym):
                words[-1] = Word(words[-1].start, end, (*words[-1].tokens, token))
            else:
                words.append(Word(part.start(), end, (token,), is_acronym))
    return tuple(words)


def _folded(part: str) -> str:
    if part.isascii():
        return part.lower()[:_LONGEST_TOKEN]
    plain = plain_letters(unicodedata.normalize("NFKC", part))[:_LONGEST_TOKEN]
    return "".join(letter for letter in plain if letter in ".+#" or not letter.isascii() or letter.isalnum())
