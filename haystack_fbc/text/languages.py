"""The languages that a digest can be set to, and telling which one a text is in."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.terms import HAN, HAN_CHARACTER

logger = logging.getLogger(__name__)

AUTO = "auto"
"""The setting under which each document's language is detected."""
OTHER = "other"

_SAMPLE_CHARACTERS, _SAMPLE_TEXTS = 2_000, 16
_WORD = re.compile(rf"[{HAN}]|[^\W\d_{HAN}]+")
_KANA = re.compile("[\u3040-\u30ff]")
_ENGLISH = frozenset("the and of to that with for is are was were from this by has have it we he she".split())
# A headline may have none of those words, so a short text tells only that it is Chinese.
_LEAST_CHARACTERS, _LEAST_WORDS = 8, 30
_ENGLISH_SHARE = 0.06
_ANY_LANGUAGE = "Use the preset news-multilingual."
_DETECTED_CHARACTERS = 1_000
# Little news is written in these, and a headline in a larger neighbour is often taken for one of them.
_NOT_DETECTED = frozenset("an eo gl ht jv la lb nn oc qu vo wa".split())


class Language(NamedTuple):
    """A language that has presets and a spaCy model of its own."""

    name: str
    spacy_model: str
    advice: str
    """The advice for a user who gives text in this language to a model for another."""


LANGUAGES = {
    "en": Language(
        name="English", spacy_model="en_core_web_sm", advice="Use the preset news, or citations for papers."
    ),
    "zh": Language(name="Chinese", spacy_model="zh_core_web_sm", advice="Use the preset news-zh."),
}


def detect_language(title: str, text: str) -> str:
    """Return the ISO 639-1 code of a document's language. One with no letters counts as English."""
    sample = f"{title} {' '.join(text[: 20 * _DETECTED_CHARACTERS].split())}"[:_DETECTED_CHARACTERS]
    return _detector().classify(sample)[0] if _WORD.search(sample) else "en"


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE)
    detector.set_languages([code for code in detector.labels if len(code) == 2 and code not in _NOT_DETECTED])
    return detector


def guess_language(text: str) -> str | None:
    """Guess a text's language from its common words: ``en``, ``zh``, ``OTHER``, or ``None`` if it is too short.

    It serves the warning, which must not cost the second that the detector takes to load.
    """
    words = _WORD.findall(prose(text[:_SAMPLE_CHARACTERS]).lower())
    letters = "".join(words)
    han = len(HAN_CHARACTER.findall(letters))
    is_mostly_han = han >= _LEAST_CHARACTERS and 2 * han > len(words)
    # Japanese has many Chinese characters too, but it also has kana.
    if is_mostly_han and 10 * len(_KANA.findall(letters)) <= han:
        return "zh"
    if len(words) < _LEAST_WORDS:
        return OTHER if is_mostly_han else None
    return "en" if sum(word in _ENGLISH for word in words) >= _ENGLISH_SHARE * len(words) else OTHER


def _confirmed_guess(text: str) -> str | None:
    """Guess the language. Technical English has few common words, so the detector must confirm ``OTHER``."""
    guess = guess_language(text)
    return "en" if guess == OTHER and detect_language("", text) == "en" else guess


class LanguageCheck:
    """Warns, once, of texts in another language than the one that was set."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._has_warned = code == AUTO

    def check(self, texts: Sequence[str | None]) -> None:
        if self._has_warned:
            return
        sample = texts[:: len(texts) // _SAMPLE_TEXTS + 1]
        guesses = Counter(filter(None, (_confirmed_guess(text or "") for text in sample)))
        for guess, count in guesses.most_common(1):
            if guess != self._code and 2 * count > guesses.total():
                self._has_warned = True
                guessed = LANGUAGES.get(guess)
                logger.warning(
                    "Warning: this text looks like %s, and the settings are for %s. %s",
                    guessed.name if guessed else "neither English nor Chinese",
                    LANGUAGES[self._code].name,
                    guessed.advice if guessed else _ANY_LANGUAGE,
                )
