"""Turning documents into the items that are ranked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.vector_marks import FOREIGN_TOWER, tower_of
from haystack_fbc.ranking.features import Packed, checksum
from haystack_fbc.ranking.finds import USUAL_FINDS
from haystack_fbc.ranking.profile import Item, Profile
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.record import Record
from haystack_fbc.support.recent import Recent
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta, digest_of, own_digest
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.entities import if_installed
from haystack_fbc.text.fields import MetaFields

# About 80 MB: a thousand articles, or a few books. A profile's own tables weigh as much as this many characters.
_CACHED_CHARACTERS, _CHARACTERS_A_PROFILE = 16_000_000, 12_000

PROFILES: WeakValueDictionary[Checkpoint, Recent[tuple[str, str], Profile]] = WeakValueDictionary()
"""The rankers of one pipeline meet the same documents, so they share what they have read."""


class ItemMaker:
    """Uses the digest, features and vector that a document brings, if they are its own. It makes what is missing."""

    def __init__(self, checkpoint: Checkpoint, reader: Reader, fields: MetaFields, entities: str | None) -> None:
        """:param entities: Use only digests made with this recogniser. Otherwise any will do."""
        config = checkpoint.config
        self._accepted = config.digest.model_copy(update={"entities": entities})
        self._for_new = config.digest.model_copy(update={"entities": entities or if_installed(config.recogniser)})
        self._find = USUAL_FINDS[config.relation]
        self._reader, self._fields = reader, fields
        self._profiles = PROFILES.setdefault(checkpoint, Recent(_CACHED_CHARACTERS))

    def digested(self, document: Record) -> Record:
        """Return the document with the digest that it would be ranked by."""
        profile = self(document).profile
        if own_digest(document.meta, profile.document).get("settings") == profile.digest.settings:
            return document
        return replace(document, meta=document.meta | {DIGEST_KEY: profile.digest.to_meta()})

    def __call__(self, document: Record) -> Item:
        plain = self._fields.plain(document.content, document.meta)
        digest = digest_meta(document.meta)
        packed = Packed.in_digest(digest)
        if not (packed and packed.checksum == checksum(plain)):
            digest, packed = own_digest(document.meta, plain), None
        vector, tower = _brought(document.embedding, digest)
        period = self._fields.period(document.meta) if self._find.looks_back else None
        return Item(
            id=document.id,
            profile=self._profile(plain, digest, packed),
            day=self._fields.day(document.meta),
            year=period[0].year if period else None,
            references=self._fields.cited(document.meta),
            vector=vector,
            tower=tower,
        )

    def _profile(self, plain: PlainDocument, digest: dict[str, Any], packed: Packed | None) -> Profile:
        is_usable = bool(digest) and self._accepted.accepts(digest["settings"])
        key = (digest["source"], digest["settings"]) if is_usable else (plain.fingerprint, self._for_new.fingerprint)
        if (profile := self._profiles.get(key)) is None:
            if is_usable:
                profile = self._reader.profile(plain, digest, packed)
            else:
                profile = self._reader.profile(plain, digest_of(plain, self._for_new))
            self._profiles.put(key, profile, len(plain.content) + _CHARACTERS_A_PROFILE)
        return profile


def _brought(embedding: Sequence[float] | None, digest: dict[str, Any]) -> tuple[np.ndarray | None, str | None]:
    """Return a document's unit vector, and what made it."""
    vector = np.asarray([] if embedding is None else embedding, np.float32)
    if tower := tower_of(digest, vector):
        return vector, tower
    if not 0 < (length := float(np.linalg.norm(vector))) < np.inf:
        return None, None
    return vector / length, f"{FOREIGN_TOWER}, {len(vector)} wide"
