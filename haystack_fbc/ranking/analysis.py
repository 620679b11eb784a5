"""Giving a document its digest and its features, in one pass over its text.

Indexing, a new query and another retriever's candidates all come through here.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from haystack_fbc.models.config import BackboneConfig
from haystack_fbc.models.inputs import segment_tokenizer
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.features import content_checksum, fields_checksums, pack, short_settings, with_features
from haystack_fbc.record import Record
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, make_digest, own_digest, split_text
from haystack_fbc.text.document import PlainDocument, SplitText
from haystack_fbc.text.fields import MetaFields

_CACHED_BYTES = 20_000_000

ANALYSED: LRUCache[tuple[str, str, int], tuple[dict[str, Any], bytes]] = LRUCache(_CACHED_BYTES)
"""The digests and features of documents that brought none. The rankers of one pipeline meet the same documents."""


class Analyser:
    """Makes the digest and the features that a document lacks. Any that it brings are used, if they are its own."""

    def __init__(self, backbone: BackboneConfig, fields: MetaFields, token: str | None = None) -> None:
        self.fields, self._tokenizer = fields, segment_tokenizer(backbone, token)

    def analysed(self, document: Record, settings: DigestSettings) -> tuple[Record, SplitText | None]:
        """Return the document with both in its ``meta``, and its split text if that had to be read.

        Anyone may read ``meta``, so neither is ever made from a text that is withheld.
        """
        brought = Batch.of([replace(document, embedding=None, withheld=None)], self.fields)
        if not len(self._lacking(brought, settings)):
            return document, None
        plain = brought.documents[0].plain
        text, digest, features = self._analyse(document, plain, _usable_digest(document, plain, settings), settings)
        return replace(document, meta=document.meta | {DIGEST_KEY: with_features(digest, features)}), text

    def completed(self, batch: Batch, accepted: DigestSettings, for_new: DigestSettings | None = None) -> Batch:
        """Return the batch with features in every row.

        :param accepted: A digest with other settings is made again.
        :param for_new: The settings that it is made with, if they are narrower.
        """
        if not len(lacking := self._lacking(batch, accepted)):
            return batch
        documents, features, for_new = list(batch.documents), list(batch.features), for_new or accepted
        for row in lacking.tolist():
            whole, plain = documents[row].record.whole, documents[row].plain
            brought = _usable_digest(whole, plain, accepted)
            key = plain.fingerprint, brought.get("settings") or for_new.resolved().fingerprint, self._tokenizer.identity
            if (made := ANALYSED.get(key)) is None:
                made = self._analyse(whole, plain, brought, for_new)[1:]
                ANALYSED.put(key, made, 2 * len(made[1]))
            documents[row], features[row] = documents[row].with_digest(made[0]), made[1]
        return replace(batch, documents=documents, features=features)

    def _lacking(self, batch: Batch, settings: DigestSettings) -> np.ndarray:
        """Return the rows with no features of these settings and this tokenizer."""
        made_with = batch.headers["settings"]
        if settings.entities:
            is_accepted = made_with == short_settings(settings.fingerprint)
        else:
            is_accepted = np.strings.startswith(made_with, settings.fingerprint.removesuffix("None").encode())
        return np.flatnonzero(~is_accepted | (batch.headers["tokenizer"] != self._tokenizer.identity))

    def _analyse(
        self, document: Record, plain: PlainDocument, brought: dict[str, Any], settings: DigestSettings
    ) -> tuple[SplitText, dict[str, Any], bytes]:
        if brought:
            digest = Digest.from_meta(brought)
            text = SplitText(plain, digest.language)
        else:
            text = split_text(plain, settings)
            digest = make_digest(text, settings)
        checksums = content_checksum(document.content), fields_checksums([document.meta], self.fields)[0]
        return text, brought or digest.to_meta(), pack(text, digest, self._tokenizer, checksums)


def _usable_digest(document: Record, plain: PlainDocument, settings: DigestSettings) -> dict[str, Any]:
    digest = own_digest(document.meta, plain)
    return digest if digest and settings.accepts(digest["settings"]) else {}
