"""Turning documents into the items that are ranked."""

from dataclasses import replace
from weakref import WeakValueDictionary

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.vector_marks import tower_of
from haystack_fbc.ranking.finds import FINDS
from haystack_fbc.ranking.profile import Item, Profile
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.ranking.recent import Recent
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, make_digest, own_digest
from haystack_fbc.text.fields import MetaFields

# About 80 MB: a thousand articles, or a few books. A profile's own tables weigh as much as this many characters.
_CACHED_CHARACTERS, _CHARACTERS_A_PROFILE = 16_000_000, 12_000

PROFILES: WeakValueDictionary[Checkpoint, Recent[tuple[str, str], Profile]] = WeakValueDictionary()
"""The rankers of one pipeline meet the same documents, so they share what they have read."""


class ItemMaker:
    def __init__(self, checkpoint: Checkpoint, reader: Reader, fields: MetaFields, entities: str | None) -> None:
        """:param entities: Use only digests made with this recogniser. Otherwise any will do."""
        config = checkpoint.config
        self._accepted = config.digest.model_copy(update={"entities": entities})
        self._for_new = config.digest.model_copy(update={"entities": entities or config.recogniser})
        self._tower, self._find = checkpoint.tower.identity, FINDS[config.relation]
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
        digest = own_digest(document.meta, plain)
        vector = None if document.embedding is None else np.asarray(document.embedding, np.float32)
        usable = digest if digest and self._accepted.accepts(digest["settings"]) else None
        key = plain.fingerprint, usable["settings"] if usable else self._for_new.fingerprint
        if (profile := self._profiles.get(key)) is None:
            profile = self._reader.profile(plain, usable or make_digest(plain, self._for_new))
            self._profiles.put(key, profile, len(plain.content) + _CHARACTERS_A_PROFILE)
        period = self._fields.period(document.meta) if self._find.looks_back else None
        return Item(
            id=document.id,
            profile=profile,
            day=self._fields.day(document.meta),
            year=period[0].year if period else None,
            references=self._fields.cited(document.meta),
            vector=vector if tower_of(digest, vector) == self._tower else None,
        )
