"""Comparing words as a hurried typist means them."""

import re
import unicodedata

# Unicode does not take these for a plain letter with an accent.
_PLAIN = {"ł": "l", "ø": "o", "đ": "d", "ı": "i"}
_UNSTRUCK = str.maketrans(_PLAIN)
# Writers often leave these out: accents, Hebrew's and Arabic's vowels, and marks that only shape a word.
OPTIONAL_MARKS = re.compile("[\xad\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
_APOSTROPHES = "'’‘`´ʼ"
_ALPHABETS = ("abcdefghijklmnopqrstuvwxyz", "абвгдежзийклмнопрстуфхцчшщъыьэюяіїє", "αβγδεζηθικλμνξοπρστυφχψω")


class _Folding(dict[int, str]):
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


def _alphabet_of(letter: str) -> str:
    return next((alphabet for alphabet in _ALPHABETS if letter in alphabet), "")


def slips_of(word: str) -> set[str]:
    """Return the words that differ from this one by a letter that is dropped, added, changed or swapped."""
    word = folded(word)
    cuts, letters = [(word[:at], word[at:]) for at in range(len(word) + 1)], _alphabet_of(word[0])
    slips = {start + rest[1:] for start, rest in cuts} | {start + rest[1::-1] + rest[2:] for start, rest in cuts}
    return slips | {start + letter + end for start, rest in cuts for letter in letters for end in (rest, rest[1:])}
