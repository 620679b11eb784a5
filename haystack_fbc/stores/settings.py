"""Choosing the checkpoint and the digest settings to use with an index."""

from pathlib import Path

from haystack_fbc.errors import ModelError
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.tower import Tower
from haystack_fbc.presets import DEFAULT_PRESET, PRESETS
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.digest import DigestSettings


def checkpoint_of(built: Provenance, model: str | None) -> str | None:
    """Return the checkpoint that the user names, or else the one that the index was built with."""
    if model is None and built.model and Path(built.model).is_absolute() and not Path(built.model).exists():
        raise ModelError(
            f"The index was built with the checkpoint {built.model}, which is gone. Name its new folder with --model. "
            "haystack-fbc index --rebuild --model FOLDER records it in the index."
        )
    return built.model if model is None else model


def digest_settings(built: Provenance, model: str | None) -> DigestSettings:
    if built.digest:
        return DigestSettings.from_fingerprint(built.digest)
    return load_checkpoint(model or DEFAULT_PRESET).config.digest


def tower_for(index: Index | None, model: str, token: str | None = None) -> Tower:
    """Return the tower that makes an index's new vectors. An index keeps its own when a preset gets a new one."""
    own, built = load_checkpoint(model, token).tower, index.provenance() if index else Provenance()
    if index and model in PRESETS and built.model == model and built.tower != own.identity:
        return index.kept_tower() or own
    return own
