"""Finding entities with spaCy, and choosing between spaCy and the built-in rules."""

import re
import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from haystack_fbc.errors import ModelError
from haystack_fbc.text.document import Sentence
from haystack_fbc.text.entity_rules import Entity, find_by_rules
from haystack_fbc.text.languages import LANGUAGES

RULES = "rules"
SPACY_MODELS = {code: language.spacy_model for code, language in LANGUAGES.items()}
# FBC, table 1.
KINDS = frozenset("PERSON GPE DATE TIME ORG WORK_OF_ART FAC EVENT NORP PRODUCT QUANTITY".split())


class Recogniser(Protocol):
    def __call__(self, sentences: Sequence[Sentence], language: str | None = None) -> list[list[Entity]]:
        """Return the entities of each of a document's sentences. ``language`` is given where it was detected."""


@cache
def default_entities(language: str) -> str:
    """Return the language's spaCy model where it is installed, else the built-in rules."""
    return if_installed(SPACY_MODELS.get(language)) or RULES


def if_installed(name: str | None) -> str | None:
    """Return ``name`` if it is the rules, or a spaCy model that this machine has."""
    is_here = name and (name == RULES or Path(name).is_dir() or (name.isidentifier() and find_spec(name)))
    return name if is_here else None


@cache
def load_recogniser(name: str) -> Recogniser:
    return find_by_rules if name == RULES else _SpacyRecogniser(name)


class _SpacyRecogniser:
    # spaCy keeps every string that it meets, and can only let them go by starting afresh.
    _MAX_STRINGS = 500_000

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._load()

    def __call__(self, sentences: Sequence[Sentence], language: str | None = None) -> list[list[Entity]]:
        with self._lock:
            if len(self._nlp.vocab.strings) > self._string_limit:
                self._load()
            return [
                [Entity(span.text, span.label_) for span in parsed.ents if span.label_ in KINDS]
                for parsed in self._nlp.pipe([sentence.text for sentence in sentences], batch_size=64)
            ]

    def _load(self) -> None:
        import spacy

        try:
            nlp = spacy.load(self._name, exclude=["tagger", "parser", "senter", "attribute_ruler", "lemmatizer"])
        # spaCy calls ``load`` on any installed package of that name.
        except (OSError, AttributeError, TypeError) as error:
            # Every published model's name starts with a language code.
            model = self._name if re.match(r"[a-z]{2,3}_\w+$", self._name) else SPACY_MODELS["en"]
            raise ModelError(
                f"{self._name} is not an installed spaCy model. Name {RULES}, or run: python -m spacy download {model}"
            ) from error
        except ImportError as error:
            raise ModelError(f"The spaCy model {self._name} needs a package that is missing: {error}") from error
        # Its files are read by several libraries, each with errors of its own.
        except Exception as error:
            raise ModelError(f"The spaCy model {self._name} is damaged. Install it again. {error}") from error
        if "tok2vec" in nlp.pipe_names and not nlp.get_pipe("tok2vec").listening_components:
            nlp.remove_pipe("tok2vec")
        self._nlp = nlp
        self._string_limit = len(nlp.vocab.strings) + self._MAX_STRINGS
