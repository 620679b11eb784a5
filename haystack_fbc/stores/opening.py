"""Opening an index, and choosing the checkpoint and settings to use with it. A folder needs no Haystack import."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from haystack_fbc.errors import InputError, ModelError
from haystack_fbc.models.checkpoint import canonical_name, load_checkpoint, load_tower
from haystack_fbc.models.tower import Tower
from haystack_fbc.presets import DEFAULT_PRESET, PRESETS
from haystack_fbc.stores.engines.connection import engine_of, is_url, store_at
from haystack_fbc.stores.engines.engine_index import EngineIndex
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.digest import DigestSettings

if TYPE_CHECKING:
    from haystack.document_stores.types import DocumentStore


def open_index(location: str, index_fields: Mapping[str, str] | None = None) -> Index:
    """Return the index in a folder or at a URL."""
    return EngineIndex(store_at(location), index_fields) if is_url(location) else FolderIndex(location)


def open_store(location: str | os.PathLike[str]) -> "DocumentStore":
    """Return the Haystack store in a folder or at a URL."""
    from haystack_fbc.stores.faiss_store import FaissStore

    return store_at(str(location)) if is_url(location) else FaissStore(location)


def as_index(store: "DocumentStore", index_fields: Mapping[str, str] | None = None) -> Index:
    """Return the index behind a Haystack store."""
    from haystack_fbc.stores.faiss_store import folder_index_of

    if engine_of(store):
        return EngineIndex(store, index_fields)
    if (index := folder_index_of(store)) is None:
        raise InputError(
            "document_store must be a FaissStore, an ElasticsearchDocumentStore or an OpenSearchDocumentStore, "
            f"not {type(store).__name__}. For another store, see the pipeline news-hybrid."
        )
    return index


def checkpoint_of(provenance: Provenance, model: str | None) -> str | None:
    """Return the checkpoint that the user names, or else the one that the index was built with."""
    if model is not None:
        return model
    if provenance.model and Path(provenance.model).is_absolute() and not Path(provenance.model).exists():
        raise ModelError(
            f"The index was built with the checkpoint {provenance.model}, which is gone. "
            "Name its new folder with --model. haystack-fbc index --rebuild --model FOLDER records it in the index."
        )
    return provenance.model


def digest_settings(provenance: Provenance, model: str | None) -> DigestSettings:
    """Return the settings of the index's digests or, if it has none, those of the checkpoint."""
    return provenance.digest_settings or load_checkpoint(model or DEFAULT_PRESET).config.digest


def tower_for(index: Index | None, model: str, token: str | None = None, encoder: str | None = None) -> Tower:
    """Return the tower that makes an index's new vectors. An index keeps its own when a preset gets a new one.

    :param encoder: What the user names in place of the checkpoint's tower.
    """
    own = load_checkpoint(model, token).tower
    provenance = index.provenance() if index else Provenance()
    stored = index.stored_tower() if index and provenance.tower not in (None, own.identity) else None
    if encoder is None:
        is_same_preset = model in PRESETS and provenance.model == model
        return stored if stored and (stored.config.is_chosen or is_same_preset) else own
    # The index has pinned the encoder's revision, which the hub may have left behind.
    if stored and stored.config.is_chosen and stored.config.backbone.name == canonical_name(encoder):
        return stored
    named = load_tower(encoder, token)
    if named.identity == own.identity:
        return own
    return replace(named, config=named.config.model_copy(update={"is_chosen": True}))


def chosen_tower(index: Index) -> Tower | None:
    """Return the index's tower if a user named it as the encoder, and not if it came with a checkpoint."""
    stored = index.stored_tower()
    return stored if stored and stored.config.is_chosen else None
