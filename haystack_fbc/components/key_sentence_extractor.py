"""The component that digests documents."""

from dataclasses import replace

from haystack import Document, component
from pydantic import ValidationError

from haystack_fbc.components._common import FieldCheck
from haystack_fbc.conversion import passed_on, to_record
from haystack_fbc.errors import InputError
from haystack_fbc.models.config import describe_errors
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, DigestSettings, digest_of, own_digest
from haystack_fbc.text.entities import load_recogniser
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.key_sentences import Strategy
from haystack_fbc.text.languages import LanguageCheck


@component
class KeySentenceExtractor:
    """Adds a digest to each document, in ``meta["fbc"]``.

    The digest is the summary that the other components work from: key sentences, keywords, entities and term counts.

    ```python
    documents = KeySentenceExtractor().run(documents=[Document(content=article)])["documents"]
    ```
    """

    def __init__(
        self,
        *,
        language: str = "en",
        entities: str | None = None,
        strategy: Strategy = "lead_entities",
        max_words: int = 110,
        meta_fields: dict[str, str] | None = None,
    ) -> None:
        """Set up the extractor.

        :param language: The documents' language: ``en``, ``zh``, or ``auto`` to detect each one's own.
        :param entities: The entity recogniser: ``rules`` or a spaCy model's name. The default is the language's spaCy
            model if it is installed, and otherwise the built-in rules.
        :param strategy: How key sentences are chosen: ``lead_entities`` (the opening sentences, then those with the
            most entities), ``entities`` (the FBC paper's rule alone), ``textrank``, ``tfidf`` or ``truncate``.
        :param max_words: Key sentences are added until they hold this many words.
        :param meta_fields: Your names for ``title``, ``date`` and ``keywords`` in ``meta``.
        """
        self.language = language
        self.entities = entities
        self.strategy = strategy
        self.max_words = max_words
        self.meta_fields = meta_fields
        self._fields = MetaFields.named(meta_fields)
        self._check_fields = FieldCheck(meta_fields)
        self._language = LanguageCheck(language)
        try:
            self._settings = DigestSettings(
                language=language, entities=entities, strategy=strategy, max_words=max_words
            )
        except ValidationError as error:
            raise InputError(describe_errors(error)) from error

    def warm_up(self) -> None:
        """Load the entity recogniser now, so that the first run does not have to."""
        load_recogniser(str(self._settings.resolved().entities))

    @component.output_types(documents=list[Document])
    def run(self, documents: list[Document]) -> dict[str, list[Document]]:
        """Return copies of the documents with their digests, under ``documents``.

        :param documents: The documents to digest. Their ``content`` is never altered.
        """
        settings, given = self._settings.resolved(), list(map(to_record, documents))
        self._check_fields([document.meta for document in given])
        self._language.check([each.content for each in given])
        return {"documents": [passed_on(self._digested(document, settings)) for document in given]}

    def _digested(self, document: Record, settings: DigestSettings) -> Record:
        plain = self._fields.plain(document.content, document.meta)
        if (digest := own_digest(document.meta, plain)) and settings.accepts(digest["settings"]):
            return document
        return replace(document, meta=document.meta | {DIGEST_KEY: digest_of(plain, settings).to_meta()})
