"""The record of what an index was built with. Queries use the same settings, and writes with others are refused."""

from dataclasses import dataclass, replace
from typing import Self

from haystack_fbc.errors import StoreError
from haystack_fbc.models.vector_marks import FOREIGN_TOWER, tower_of
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DigestSettings, digest_meta

_NAMES = {
    "model": "the checkpoint",
    "digest": "digests made with the settings",
    "tower": "vectors from the tower",
    "width": "vectors of width",
}


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The models and settings that an index was built with. Each field is ``None`` until a write sets it."""

    model: str | None = None
    """A preset's name, a checkpoint's folder or a hub id."""
    digest: str | None = None
    """The digest settings' fingerprint."""
    tower: str | None = None
    """The tower's identity."""
    width: int | None = None

    @property
    def digest_settings(self) -> DigestSettings | None:
        return DigestSettings.from_fingerprint(self.digest) if self.digest else None

    def merged_with(self, incoming: "Provenance", index: str) -> Self:
        """Return what the index is built with once ``incoming`` is written, or raise if the two disagree."""
        settled = {name: value for name in _NAMES if (value := getattr(incoming, name)) is not None}
        for name, new in settled.items():
            if (stored := getattr(self, name)) not in (None, new):
                raise StoreError(
                    f"{index} was built with {_NAMES[name]} {stored}, not {new}. "
                    "Index into a new folder, or move this one over: give haystack-fbc index the new settings "
                    "together with --rebuild."
                )
        return replace(self, **settled)


def provenance_of(document: Record) -> Provenance:
    digest = digest_meta(document.meta)
    if document.embedding is None:
        return Provenance(digest=digest.get("settings"))
    tower = tower_of(digest, document.embedding) or FOREIGN_TOWER
    return Provenance(digest=digest.get("settings"), tower=tower, width=len(document.embedding))


def newer_format(index: str, stored: int, supported: int) -> StoreError:
    return StoreError(f"{index} has format {stored}, and this version reads up to {supported}. Upgrade haystack-fbc.")
