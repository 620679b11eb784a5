"""Comparing words as a hurried typist means them."""

import re
import unicodedata
from itertools import product

from haystack_fbc.text.scripts import HAN, KANA, UNSPACED

# Unicode does not take these for a plain letter with an accent.
_STRUCK = {"l": "ł", "o": "ø", "d": "đ", "i": "ı"}
_PLAIN = {struck: plain for plain, struck in _STRUCK.items()}
_APOSTROPHES = "'’‘`´ʼ"
_UNSPACED = f"[{HAN}{KANA}{UNSPACED}]"
_ALPHABETS = ("abcdefghijklmnopqrstuvwxyz", "абвгдежзийклмнопрстуфхцчшщъыьэюяіїє", "αβγδεζηθικλμνξοπρστυφχψω")
_MOST_STRUCK_LETTERS = 6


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


def phrase_pattern(phrase: str) -> re.Pattern[str]:
    """Return a pattern for a phrase in ``folded`` text, whatever its punctuation and apostrophes."""
    words = re.findall(
        r"[^\W_](?:[^\W_]|[\u0300-\u036f\u0900-\u0eff])*", re.sub("[\u0300-\u036f']", "", folded(phrase))
    )
    spelt = r"[\W_]*".join("['\u0300-\u036f]?".join(map(re.escape, word)) for word in words)
    before, after = ("" if re.match(_UNSPACED, end) else r"\b" for end in (phrase.strip()[:1], phrase.strip()[-1:]))
    return re.compile(before + spelt + after)


def is_unspaced(word: str) -> bool:
    return bool(re.search(_UNSPACED, word))


def with_struck_letters(word: str) -> list[str]:
    """Return the word with each of its spellings, as "łodz" is one of "lodz"."""
    plain = "".join(_PLAIN.get(letter, letter) for letter in word.lower())
    choices = [(letter, *_STRUCK.get(letter, "")) for letter in plain]
    if sum(len(each) > 1 for each in choices) > _MOST_STRUCK_LETTERS:
        return [word, plain]
    return [word, *map("".join, product(*choices))]


def _alphabet_of(letter: str) -> str:
    return next((alphabet for alphabet in _ALPHABETS if letter in alphabet), "")


def slips_of(word: str) -> set[str]:
    """Return the words that differ from this one by a letter that is dropped, added, changed or swapped."""
    word = folded(word)
    cuts, letters = [(word[:at], word[at:]) for at in range(len(word) + 1)], _alphabet_of(word[0])
    slips = {start + rest[1:] for start, rest in cuts} | {start + rest[1::-1] + rest[2:] for start, rest in cuts}
    return slips | {start + letter + end for start, rest in cuts for letter in letters for end in (rest, rest[1:])}
