"""The component that gives a stock retriever a short query for a whole document."""

import math
import os
import re
from functools import cached_property
from itertools import pairwise

from haystack import Document, component
from haystack.utils import Secret

from haystack_fbc.components._common import HUB_TOKEN, Model, at_least_one, resolve_token
from haystack_fbc.conversion import as_document
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.languages import AUTO, detect_language
from haystack_fbc.text.terms import located_terms, word_ends

_READ_CHARACTERS = 200_000
_LONGEST_WORD = 40
_WORD = re.compile(r"[^\W_]+")


@component
class QueryShortener:
    """Turns a whole document into a short keyword query for an ordinary retriever.

    The query is the document's title, followed by its words with the highest TF-IDF.

    ```python
    text = QueryShortener().run(query=article)["text"]
    ```
    """

    def __init__(
        self,
        model: Model = DEFAULT_PRESET,
        *,
        max_words: int = 64,
        meta_fields: dict[str, str] | None = None,
        token: Secret | None = HUB_TOKEN,
    ) -> None:
        """Set up the shortener.

        :param model: The checkpoint whose IDF table picks the words.
        :param max_words: The most words in the query. The title takes up to half of them.
        :param meta_fields: Your name for ``title`` in ``meta``.
        :param token: A Hugging Face token, for private models.
        """
        self.model = os.fspath(model)
        self.max_words = at_least_one("max_words", max_words)
        self.meta_fields = meta_fields
        self.token = token
        self._fields = MetaFields.named(meta_fields)

    @component.output_types(text=str)
    def run(self, query: Document | str) -> dict[str, str]:
        """Return the short query under ``text``. It holds only words, and no search operators.

        :param query: A document, or its text as a string.
        """
        document = as_document(query)
        plain = self._fields.plain(document.content, document.meta)
        title, text = prose(plain.title[:_READ_CHARACTERS]), prose(plain.content[:_READ_CHARACTERS])
        words = (title[start:end] for start, end in pairwise([0, *word_ends(title, 0, len(title))]))
        opening = _WORD.findall(" ".join(words))[: self.max_words // 2 if text else self.max_words]
        language = detect_language(title, text) if self._checkpoint.config.digest.language == AUTO else None
        spellings: dict[str, list[str]] = {}
        for start, end, term in located_terms(text, language):
            spellings.setdefault(term, []).append(text[start:end][:_LONGEST_WORD].replace(":", "."))
        idfs = zip(spellings.items(), self._checkpoint.idf.weights(spellings), strict=True)
        weights = {found[0]: (1 + math.log(len(found))) * idf for (_, found), idf in idfs}
        best = set(sorted(weights, key=weights.__getitem__, reverse=True)[: self.max_words - len(opening)])
        # Retrievers refuse an empty query.
        return {"text": " ".join([*opening, *(word for word in weights if word in best)]).lower() or "the"}

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return load_checkpoint(self.model, resolve_token(self.token))
