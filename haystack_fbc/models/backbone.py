"""Fetching a pretrained encoder and its tokenizer, and checking its weights against the recorded hash."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tokenizers import Tokenizer

from haystack_fbc.errors import ModelError
from haystack_fbc.models.config import BackboneConfig
from haystack_fbc.models.damage import check_weights, downloading, how_to_restore, reading

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_WEIGHTS = "model.safetensors"


def identify(name: str, revision: str | None = None, token: str | None = None) -> BackboneConfig:
    """Return a config that pins a hub id or folder to the weights that it has now."""
    weights = fetch(name, revision, _WEIGHTS, token)
    check_weights(weights)
    if Path(name).is_dir():
        return BackboneConfig(name=str(Path(name).resolve()), sha256=file_hash(weights))
    return BackboneConfig(name=name, revision=weights.parent.name, sha256=file_hash(weights))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=4)
def load_tokenizer(backbone: BackboneConfig, token: str | None = None) -> Tokenizer:
    """Load the backbone's tokenizer. The result is shared, so do not change its settings."""
    file = fetch(backbone.name, backbone.revision, "tokenizer.json", token)
    with reading(file):
        tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A user's text may contain "[SEP]", which must not become the special token.
    tokenizer.encode_special_tokens = True
    return tokenizer


def checked_weights(backbone: BackboneConfig, file: str, sha256: str, token: str | None) -> Path:
    weights = fetch(backbone.name, backbone.revision, file, token)
    check_weights(weights)
    if (found := file_hash(weights)) != sha256:
        raise ModelError(
            f"{backbone.name} has weights {found[:12]}, but the checkpoint was trained on {sha256[:12]}. "
            f"{how_to_restore(weights.parent)} If the weights were changed on purpose, train the checkpoint again."
        )
    return weights


def settings_folder(name: str, revision: str | None, token: str | None) -> Path:
    """Return a folder with all of a model's JSON files."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    with downloading(f"{name} is no preset and no folder, and the hub did not serve it"):
        return Path(snapshot_download(name, revision=revision, allow_patterns=["*.json"], token=token))


def load_encoder(
    backbone: BackboneConfig, max_tokens: int, token: str | None = None, layers: int | None = None
) -> "PreTrainedModel":
    """Load the backbone's encoder.

    :param layers: Keep only this many of the lowest layers.
    """
    from transformers import AutoConfig, AutoModel

    checked_weights(backbone, _WEIGHTS, backbone.sha256, token)
    config_file = fetch(backbone.name, backbone.revision, "config.json", token)
    with reading(config_file):
        json.loads(config_file.read_bytes())
    folder = config_file.parent
    with quiet_transformers():
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise ModelError(f"{backbone.name} has a decoder too, and haystack-fbc runs only plain encoders.")
        config.num_hidden_layers = min(layers or config.num_hidden_layers, config.num_hidden_layers)
        # Traced for OpenVINO, ModernBERT's fused attention gives NaN for some texts.
        attention = {"attn_implementation": "eager"} if config.model_type == "modernbert" else {}
        encoder = AutoModel.from_pretrained(
            folder, config=config, use_safetensors=True, trust_remote_code=False, dtype="float32", **attention
        )
    # RoBERTa counts its positions from beyond its padding id.
    unusable = getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1
    if max_tokens > (limit := config.max_position_embeddings - unusable):
        raise ModelError(f"max_tokens is {max_tokens}, but {backbone.name} reads at most {limit} tokens.")
    encoder.pooler = None
    return encoder


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers. Its progress bars and warnings are about heads and losses that we never use."""
    from transformers.utils import logging

    had_bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def fetch(name: str, revision: str | None, file: str, token: str | None) -> Path:
    if Path(name).is_dir():
        if not (path := Path(name, file)).is_file():
            raise ModelError(f"The backbone {name} has no {file}.")
        return path
    from huggingface_hub import hf_hub_download

    with downloading(f"Could not get {file} of the backbone {name}"):
        return Path(hf_hub_download(name, file, revision=revision, token=token))
