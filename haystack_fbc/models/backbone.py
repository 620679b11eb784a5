"""Loading a pretrained encoder: its download, its hash, its tokenizer, and the weights that training changed."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import safe_open
from tokenizers import Tokenizer

from haystack_fbc.errors import ModelError
from haystack_fbc.models.config import BackboneConfig
from haystack_fbc.presets import SHIPPED_CHECKPOINTS

if TYPE_CHECKING:
    from torch import Tensor, nn
    from transformers import PreTrainedConfig, PreTrainedModel

_WEIGHTS = "model.safetensors"
LOW_RANK_DOWN, LOW_RANK_UP = ":down", ":up"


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
    if (actual := file_hash(weights)) != sha256:
        raise ModelError(
            f"{backbone.name} has weights {actual[:12]}, but the checkpoint was trained on {sha256[:12]}. "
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
    from transformers import AutoModel

    checked_weights(backbone, _WEIGHTS, backbone.sha256, token)
    config_file = fetch(backbone.name, backbone.revision, "config.json", token)
    with quiet_transformers():
        config = _read_architecture(backbone.name, config_file)
        config.num_hidden_layers = min(layers or config.num_hidden_layers, config.num_hidden_layers)
        # Traced for OpenVINO, ModernBERT's fused attention gives NaN for some texts.
        attention = {"attn_implementation": "eager"} if config.model_type == "modernbert" else {}
        encoder, report = AutoModel.from_pretrained(
            config_file.parent,
            config=config,
            use_safetensors=True,
            trust_remote_code=False,
            dtype="float32",
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **attention,
        )
    # Transformers fills these with random numbers. The pooler is never run.
    unfilled = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if missing := sorted(key for key in unfilled if not key.startswith("pooler.")):
        raise _cannot_run(backbone.name, f"lacks weights that a {config.model_type} model needs, such as {missing[0]}")
    # RoBERTa counts its positions from beyond its padding id.
    unusable = getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1
    if max_tokens > (limit := config.max_position_embeddings - unusable):
        raise ModelError(f"max_tokens is {max_tokens}, but {backbone.name} reads at most {limit} tokens.")
    encoder.pooler = None
    return encoder


def _read_architecture(name: str, config_file: Path) -> "PreTrainedConfig":
    """Read ``config.json``, and refuse a model that is no plain text encoder of transformers' own."""
    from transformers import AutoConfig
    from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

    with reading(config_file):
        settings = json.loads(config_file.read_bytes())
        model_type, remote_class = settings.get("model_type"), (settings.get("auto_map") or {}).get("AutoModel")
    # A model may keep its auto_map after transformers has adopted its code.
    if remote_class and remote_class.rpartition(".")[2] != MODEL_MAPPING_NAMES.get(model_type):
        raise _cannot_run(name, f"needs remote code ({remote_class})")
    if model_type not in MODEL_MAPPING_NAMES:
        raise _cannot_run(name, f"has the model_type {model_type}, which the installed transformers does not know")
    with reading(config_file):
        config = AutoConfig.from_pretrained(config_file.parent, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise _cannot_run(name, "has a decoder too")
    if not all(hasattr(config, key) for key in ("vocab_size", "num_hidden_layers", "max_position_embeddings")):
        raise _cannot_run(name, f"is a {model_type} model, which is no plain text encoder")
    return config


def _cannot_run(name: str, problem: str) -> ModelError:
    return ModelError(f"{name} {problem}, so haystack-fbc cannot run it. Choose another encoder.")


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


def apply_changes(network: "nn.Module", changes: "Mapping[str, Tensor]") -> None:
    """Replace each named parameter, or add ``up @ down`` to it where the change is stored as a low-rank pair."""
    import torch

    parameters = dict(network.named_parameters())
    if missing := [name for name in parameters if not name.startswith("encoder.") and name not in changes]:
        raise ModelError(f"The checkpoint's weights lack {', '.join(missing)}.")
    with torch.no_grad():
        # Sorted, so that a replacement comes before a later training's low-rank change to it.
        for key, change in sorted(changes.items()):
            if key.endswith(LOW_RANK_UP):
                continue
            name = key.removesuffix(LOW_RANK_DOWN)
            value = change.float() if name == key else changes[name + LOW_RANK_UP].float() @ change.float()
            if name not in parameters or parameters[name].shape != value.shape:
                raise ModelError(f"The checkpoint's weight {name} does not fit the network that it describes.")
            parameters[name].copy_(value if name == key else parameters[name] + value)


@contextmanager
def downloading(problem: str) -> Iterator[None]:
    try:
        yield
    # The hub's client passes on the errors of its transports, which share no base class.
    except Exception as error:
        raise ModelError(
            f"{problem}: {' '.join(str(error).split()).rstrip('.')}. "
            "Check the name, the connection to the hub and the free disk space, and run again."
        ) from error


@contextmanager
def reading(file: Path) -> Iterator[None]:
    try:
        yield
    # The tokenizers library raises a bare Exception.
    except Exception as error:
        raise ModelError(f"{file} is damaged: {str(error).rstrip('.')}. {how_to_restore(file.parent)}") from error


def check_weights(file: Path) -> None:
    """Refuse a safetensors file that is not as long as its header says."""
    with reading(file):
        safe_open(file, "numpy")


def how_to_restore(folder: Path) -> str:
    # The hub's cache links each snapshot to blobs, so deleting the snapshot alone would bring the damage back.
    if folder.parent.name == "snapshots":
        return f"Delete {folder.parents[1]}, and the next run downloads it again."
    if folder.parent == SHIPPED_CHECKPOINTS.resolve():
        return "Install haystack-fbc again."
    return f"Restore {folder} from where it came from."
