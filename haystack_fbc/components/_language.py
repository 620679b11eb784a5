"""Warning of documents in a language that a component was not set up for."""

import logging
from collections import Counter
from collections.abc import Sequence

from haystack import Document

from haystack_fbc.text.language import guess_language

logger = logging.getLogger(__name__)

_SAMPLE = 16
_NAMES = {"en": "English", "zh": "Chinese", "other": "neither English nor Chinese"}
_ADVICE = {"en": "Use the preset news, or citations for papers.", "zh": "Use the preset news-zh."}
_NO_PRESET = "No preset serves it. Train a checkpoint on a multilingual backbone, with haystack-fbc-train."


class LanguageCheck:
    """Warns once."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._has_warned = False

    def check(self, documents: Sequence[Document]) -> None:
        if self._has_warned:
            return
        sample = documents[:: len(documents) // _SAMPLE + 1]
        guesses = Counter(filter(None, (guess_language(document.content or "") for document in sample)))
        for guess, count in guesses.most_common(1):
            if guess != self._language and 2 * count > guesses.total():
                self._has_warned = True
                logger.warning(
                    "Warning: this text looks like %s, and the settings are for %s. %s",
                    *(_NAMES[guess], _NAMES[self._language], _ADVICE.get(guess, _NO_PRESET)),
                )
