"""Giving documents what an index stores beside their text: a digest, features and a vector."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.tower import Tower
from haystack_fbc.models.vector_marks import Vector, mark, tower_of
from haystack_fbc.ranking.features import FEATURES_KEY, Packed
from haystack_fbc.ranking.profile import Profile
from haystack_fbc.ranking.tokenizing import SegmentTokenizer
from haystack_fbc.record import Record
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import DIGEST_KEY, DigestSettings, digest_of, own_digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.links import with_link_keys
from haystack_fbc.text.terms import terms

_AS_QUERY = "as_query"


def digested(document: Record, plain: PlainDocument, settings: DigestSettings) -> Record:
    """Return the document with a digest that has these settings."""
    if (digest := own_digest(document.meta, plain)) and settings.accepts(digest["settings"]):
        return replace(document, meta=dict(document.meta))
    return replace(document, meta=document.meta | {DIGEST_KEY: digest_of(plain, settings).to_meta()})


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
        self.tower = tower or checkpoint.tower
        self._fields = fields
        self._embedder = Embedder(self.tower, runtime, token)
        self._tokenizer = SegmentTokenizer(checkpoint.config.backbone, token)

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
            plain = self._fields.plain(given.content, given.meta)
            document = given if any_digest and own_digest(given.meta, plain) else digested(given, plain, settings)
            profile = self._profile(plain, document.meta[DIGEST_KEY])
            digest = document.meta[DIGEST_KEY]
            if tower_of(digest, document.embedding) != self.tower.identity or as_queries != (_AS_QUERY in digest):
                waiting[place] = profile.segments
            results.append(_featured(document, profile))
        vectors = self._embedder.embed(list(waiting.values()), as_queries=as_queries)
        for place, vector in zip(waiting, vectors, strict=True):
            document = results[place]
            digest = {name: value for name, value in document.meta[DIGEST_KEY].items() if name != _AS_QUERY}
            digest |= mark(self.tower.identity, vector) | ({_AS_QUERY: True} if as_queries else {})
            meta = document.meta | {DIGEST_KEY: digest}
            results[place] = replace(document, embedding=Vector(vector.tolist()), meta=meta)
        return results

    def with_features(self, document: Record) -> Record:
        """Add only the features. A document whose digest is missing, or is not of its text, stays as it is."""
        plain = self._fields.plain(document.content, document.meta)
        digest = own_digest(document.meta, plain)
        return _featured(document, self._profile(plain, digest)) if digest else document

    def _profile(self, plain: PlainDocument, digest: dict[str, Any]) -> Profile:
        return Profile(plain, digest, self._tokenizer, Packed.in_digest(digest))


def _featured(document: Record, profile: Profile) -> Record:
    document = replace(document, meta=with_link_keys(document.content, document.meta))
    if profile.has_features:
        return document
    found = terms(prose(profile.document.content), profile.language)
    digest = document.meta[DIGEST_KEY] | {FEATURES_KEY: profile.features(found)}
    return replace(document, meta=document.meta | {DIGEST_KEY: digest}, text_terms=found)
