"""Giving documents what an index stores beside their text: a digest, features and a vector."""

from collections.abc import Sequence
from dataclasses import replace

from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.token_states import TOKEN_STATES_KEY
from haystack_fbc.models.tower import Tower
from haystack_fbc.models.vector_marks import Vector, mark, tower_of
from haystack_fbc.ranking.analysis import Analyser
from haystack_fbc.record import Record
from haystack_fbc.stores.interface import search_entries
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, detected_language, own_digest
from haystack_fbc.text.fields import MetaFields

_AS_QUERY = "as_query"


def analysed_for_index(analyser: Analyser, document: Record, settings: DigestSettings) -> Record:
    """Return the document with its digest, its features and its search entries, all from one pass over its text."""
    analysed, text = analyser.analysed(document, settings)
    return replace(analysed, entries=search_entries(analysed, text)) if text else analysed


class Preparer:
    """Adds a digest, features and a vector to documents. Any that a document already has are not made again."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        runtime: Runtime,
        fields: MetaFields,
        token: str | None = None,
        tower: Tower | None = None,
    ) -> None:
        """:param tower: It makes the vectors in place of the checkpoint's own."""
        self.tower, self.analyser = tower or checkpoint.tower, Analyser(checkpoint.config.backbone, fields, token)
        self._fields, self._embedder = fields, Embedder(self.tower, runtime, token)

    def prepare(
        self,
        documents: Sequence[Record],
        settings: DigestSettings,
        *,
        any_digest: bool = False,
        as_queries: bool = False,
    ) -> list[Record]:
        """Return the documents with their digests, features and vectors.

        :param any_digest: Keep an existing digest of the document's text, whatever settings it was made with.
        :param as_queries: Embed them with the encoder's prompt for queries.
        """
        as_queries &= self.tower.config.query_prompt != self.tower.config.document_prompt
        results, waiting = [], {}
        for place, given in enumerate(documents):
            document = self.analyser.analysed(given, (any_digest and self._own_settings(given)) or settings)[0]
            digest = document.meta[DIGEST_KEY]
            is_embedded = tower_of(digest, document.embedding) == self.tower.identity
            if not is_embedded or self.tower.misses_states(digest) or as_queries != (_AS_QUERY in digest):
                waiting[place] = Segments.of(
                    self._fields.plain(document.content, document.meta), Digest.from_meta(digest)
                )
            results.append(document)
        languages = [detected_language(results[place].meta) for place in waiting]
        embedded = self._embedder.embed_for_index(list(waiting.values()), languages, as_queries=as_queries)
        for place, (vector, states) in zip(waiting, embedded, strict=True):
            document, added = results[place], {_AS_QUERY: as_queries, TOKEN_STATES_KEY: states}
            digest = {name: value for name, value in document.meta[DIGEST_KEY].items() if name not in added}
            digest |= mark(self.tower.identity, vector) | {name: value for name, value in added.items() if value}
            results[place] = replace(
                document, embedding=Vector(vector.tolist()), meta=document.meta | {DIGEST_KEY: digest}
            )
        return results

    def with_features(self, document: Record) -> Record:
        """Add only the features. A document whose digest is missing, or is not of its text, stays as it is."""
        settings = self._own_settings(document)
        return analysed_for_index(self.analyser, document, settings) if settings else document

    def _own_settings(self, document: Record) -> DigestSettings | None:
        digest = own_digest(document.meta, self._fields.plain(document.content, document.meta))
        return DigestSettings.from_fingerprint(digest["settings"]) if digest else None
