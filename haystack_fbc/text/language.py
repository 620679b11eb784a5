"""Telling English from Chinese, and both from the rest."""

import re
from typing import Literal

from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.terms import HAN

Guess = Literal["en", "zh", "other"]

_SAMPLE = 2_000
_WORD = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+")
_HAN = re.compile(f"[{HAN}]")
_KANA = re.compile("[\u3040-\u30ff]")
_ENGLISH = frozenset("the and of to that with for is are was were from this by has have it we he she".split())
# A headline may have none of those words, so a short text tells only that it is Chinese.
_LEAST_CHARACTERS, _LEAST_WORDS = 8, 30
_ENGLISH_SHARE = 0.06


def guess_language(text: str) -> Guess | None:
    """``None`` if the text is too short to tell."""
    words = _WORD.findall(prose(text[:_SAMPLE]).lower())
    han = sum(bool(_HAN.match(word)) for word in words)
    if han >= _LEAST_CHARACTERS and 2 * han > len(words):
        return "other" if 10 * len(_KANA.findall(text[:_SAMPLE])) > han else "zh"
    if len(words) < _LEAST_WORDS:
        return None
    return "en" if sum(word in _ENGLISH for word in words) >= _ENGLISH_SHARE * len(words) else "other"
