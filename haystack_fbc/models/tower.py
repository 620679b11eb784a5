"""The tower: the first stage's sentence encoder, with every setting that affects its vectors."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

from haystack_fbc.errors import ModelError
from haystack_fbc.models.backbone import (
    apply_changes,
    checked_weights,
    fetch,
    file_hash,
    identify,
    load_encoder,
    reading,
    settings_folder,
)
from haystack_fbc.models.config import BackboneConfig, DenseConfig, TowerConfig, TowerPooling
from haystack_fbc.support.hashing import fingerprint

if TYPE_CHECKING:
    from torch import nn

# A title and its key sentences seldom have more.
_MOST_TOKENS = 192
# A unit vector is the same whether the sum is divided by the length or by its root.
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "mean_sqrt_len_tokens": "mean"}


@dataclass(frozen=True)
class Tower:
    config: TowerConfig
    changes: bytes = b""
    """What training changed, as a safetensors file. Empty for an untuned backbone."""

    @cached_property
    def identity(self) -> str:
        """A fingerprint of the tower. Vectors can be compared if their towers have the same one."""
        changes = hashlib.sha256(self.changes).hexdigest()
        reading = self.config.model_dump(
            exclude={"backbone", "max_tokens", "tuned", "is_chosen"}, exclude_defaults=True
        )
        return fingerprint(self.config.backbone.sha256, self.config.max_tokens, changes, *sorted(reading.items()))

    def build(self, token: str | None = None) -> "nn.Module":
        from safetensors.torch import load, load_file

        from haystack_fbc.models.tower_network import Dense, TowerNetwork

        config = self.config
        dense = [
            Dense(load_file(checked_weights(config.backbone, each.file, each.sha256, token)), tanh=each.tanh)
            for each in config.dense
        ]
        network = TowerNetwork(load_encoder(config.backbone, config.max_tokens, token), config.pooling, dense)
        apply_changes(network, load(self.changes) if self.changes else {})
        return network.eval()


def read_encoder(name: str, revision: str | None = None, token: str | None = None) -> TowerConfig:
    """Return the tower that makes the vectors of a hub id or a folder. A bare backbone's states are averaged."""
    backbone = identify(name, revision, token)
    root = settings_folder(backbone.name, backbone.revision, token)

    def settings(*path: str) -> Any:
        if not (file := root.joinpath(*path)).is_file():
            return {}
        with reading(file):
            return json.loads(file.read_bytes())

    pooling, dense = {}, []
    for module in settings("modules.json"):
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        if kind == "Pooling":
            pooling = settings(folder, "config.json")
        elif kind == "Dense":
            dense.append(_dense(backbone, folder, settings(folder, "config.json"), token))
        elif kind not in ("Transformer", "Normalize"):
            raise _unsupported(name, f"a module of the kind {kind}")
    of_text, of_model = settings("sentence_bert_config.json"), settings("config_sentence_transformers.json")
    prompts = of_model.get("prompts") or {}
    usual = prompts.get(of_model.get("default_prompt_name")) or ""
    return TowerConfig(
        backbone=backbone,
        max_tokens=min(of_text.get("max_seq_length") or _longest(settings("tokenizer_config.json")), _MOST_TOKENS),
        pooling=_pooling(name, pooling),
        dense=tuple(dense),
        query_prompt=prompts.get("query") or usual,
        document_prompt=next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), usual),
        pools_prompt=pooling.get("include_prompt", True),
        lower_case=of_text.get("do_lower_case", False),
    )


def _longest(of_tokenizer: dict[str, Any]) -> int:
    return int(of_tokenizer.get("model_max_length") or _MOST_TOKENS)


def _pooling(name: str, settings: dict[str, Any]) -> Any:
    flagged = [key.removeprefix("pooling_mode_") for key in settings if "pooling_mode_" in key and settings[key]]
    stated = settings.get("pooling_mode") or flagged or "mean"
    modes = [_POOLINGS.get(each, each) for each in ([stated] if isinstance(stated, str) else stated)]
    if len(modes) > 1 or modes[0] not in get_args(TowerPooling):
        raise _unsupported(name, f"the pooling {' with '.join(modes)}")
    return modes[0]


def _dense(backbone: BackboneConfig, folder: str, settings: dict[str, Any], token: str | None) -> DenseConfig:
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ("Tanh", "Identity"):
        raise _unsupported(backbone.name, f"the activation {activation}")
    weights = fetch(backbone.name, backbone.revision, file := f"{folder}/model.safetensors", token)
    return DenseConfig(file=file, sha256=file_hash(weights), tanh=activation == "Tanh")


def _unsupported(name: str, what: str) -> ModelError:
    return ModelError(
        f"The encoder {name} has {what}, so haystack-fbc cannot run it. "
        "Embed the documents and the query with another embedder, and the rankers will use those vectors."
    )
