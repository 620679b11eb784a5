"""The tower: the first stage's sentence encoder, with every setting that affects its vectors."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast, get_args

import numpy as np

from haystack_fbc.errors import ModelError
from haystack_fbc.models.backbone import (
    apply_changes,
    checked_weights,
    fetch,
    file_hash,
    identify,
    load_encoder,
    load_tokenizer,
    reading,
    settings_folder,
)
from haystack_fbc.models.config import BackboneConfig, DenseConfig, TowerConfig, TowerPooling
from haystack_fbc.models.token_states import TOKEN_STATES_KEY, Projection
from haystack_fbc.support.caching import fingerprint

if TYPE_CHECKING:
    from torch import nn

# A title and its key sentences seldom have more.
_MOST_TOKENS = 192
_OLD_POOLING_NAMES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
# For each kind of Sentence Transformers' modules, the settings that the tower follows or that change no vector.
_KNOWN_SETTINGS = {
    "Transformer": {"max_seq_length", "query_length", "document_length", "do_lower_case", "unpad_inputs"},
    "Pooling": {"embedding_dimension", "word_embedding_dimension", "include_prompt"},
    "Dense": {"in_features", "out_features", "bias", "activation_function", "use_residual"},
    "Normalize": set[str](),
}
# Any other setting must be empty, or have this value.
_ON_THE_POOLED_VECTOR = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}
_DEFAULT_SETTINGS: dict[str, dict[str, Any]] = {
    "Transformer": {
        "transformer_task": "feature-extraction",
        "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
        "module_output_name": "token_embeddings",
    },
    "Dense": _ON_THE_POOLED_VECTOR,
    "Normalize": _ON_THE_POOLED_VECTOR,
}


@dataclass(frozen=True)
class Tower:
    config: TowerConfig
    changes: bytes = b""
    """What training changed, as a safetensors file. Empty for an untuned backbone."""
    projection: Projection | None = None
    """Set if its token states are kept too, for the light matcher. The vectors are the same."""

    @cached_property
    def identity(self) -> str:
        """A fingerprint of the tower. Vectors can be compared if their towers have the same one."""
        changes = hashlib.sha256(self.changes).hexdigest()
        settings = self.config.model_dump(
            exclude={"backbone", "max_tokens", "tuned", "is_chosen"}, exclude_defaults=True
        )
        return fingerprint(self.config.backbone.sha256, self.config.max_tokens, changes, *sorted(settings.items()))

    def states_in(self, digest: Mapping[str, Any]) -> np.ndarray | None:
        """Return the token states that a digest holds, if they are this tower's."""
        return self.projection.unpacked(digest.get(TOKEN_STATES_KEY), self.identity) if self.projection else None

    def misses_states(self, digest: Mapping[str, Any]) -> bool:
        return self.projection is not None and self.states_in(digest) is None

    def build(self, token: str | None = None, *, with_states: bool = False) -> "nn.Module":
        from safetensors.torch import load, load_file

        from haystack_fbc.models.tower_network import Dense, TowerNetwork

        config = self.config
        dense = [
            Dense(load_file(checked_weights(config.backbone, layer.file, layer.sha256, token)), layer)
            for layer in config.dense
        ]
        encoder = load_encoder(config.backbone, config.max_tokens, token)
        network = TowerNetwork(encoder, config.pooling, dense, config.truncate_dim, with_states=with_states)
        apply_changes(network, load(self.changes) if self.changes else {})
        return network.eval()


def read_encoder(name: str, revision: str | None = None, token: str | None = None) -> TowerConfig:
    """Return the tower that makes the same vectors as Sentence Transformers does with a hub id or a folder.

    :raises ModelError: If the encoder has a module or a setting that the tower lacks.
    """
    backbone = identify(name, revision, token)
    root = settings_folder(backbone.name, backbone.revision, token)
    architecture, tokenizer = _read_json(root / "config.json"), _read_json(root / "tokenizer_config.json")
    model = _read_json(root / "config_sentence_transformers.json")
    modules = _read_modules(name, root)
    transformer, pooling = (module.settings for module in modules[:2]) if modules else _default_modules(architecture)
    if tokenizer.get("truncation_side") == "left":
        raise _unsupported(name, "a tokenizer that cuts off the start of a long text")
    dense = tuple(
        _dense(backbone, module, token, normalizes_input=before.kind == "Normalize")
        for before, module in pairwise(modules)
        if module.kind == "Dense"
    )
    prompts = model.get("prompts") or {}
    default_prompt = prompts.get(model.get("default_prompt_name")) or ""
    query_prompt = prompts.get("query") or default_prompt
    document_prompt = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default_prompt)
    pools_prompt = pooling.get("include_prompt", True)
    skips_prompt = bool(query_prompt or document_prompt) and not pools_prompt
    if skips_prompt and not load_tokenizer(backbone, token).encode("a").special_tokens_mask[-1]:
        raise _unsupported(name, "include_prompt=False and a tokenizer with no closing token")
    limits = (tokenizer.get("model_max_length"), architecture.get("max_position_embeddings"), _MOST_TOKENS)
    return TowerConfig(
        backbone=backbone,
        max_tokens=_max_tokens(name, transformer, int(min(filter(None, limits)))),
        pooling=_pooling(name, pooling, skips_prompt=skips_prompt, has_dense=bool(dense)),
        dense=dense,
        truncate_dim=model.get("truncate_dim"),
        query_prompt=query_prompt,
        document_prompt=document_prompt,
        pools_prompt=pools_prompt,
        lower_case=transformer.get("do_lower_case", False),
    )


class _Module(NamedTuple):
    """An entry of an encoder's ``modules.json``."""

    kind: str
    folder: str
    settings: dict[str, Any]


def _read_modules(name: str, root: Path) -> list[_Module]:
    """Return a Transformer, a Pooling, and any Dense and Normalize modules. A bare backbone has none."""
    modules: list[_Module] = []
    for entry in _read_json(root / "modules.json"):
        kind, folder = entry["type"].rpartition(".")[2], root / entry["path"]
        if kind not in _KNOWN_SETTINGS or not entry["type"].startswith("sentence_transformers."):
            raise _unsupported(name, f"a module of the kind {entry['type']}")
        # Early versions named the Transformer's file after the architecture, as in sentence_roberta_config.json.
        files = sorted(folder.glob("sentence_*_config.json" if kind == "Transformer" else "config.json"))
        settings = _read_json(files[0]) if files else {}
        for key, value in settings.items():
            is_known = key in _KNOWN_SETTINGS[kind] or key.startswith("pooling_mode")
            if value and not is_known and value != _DEFAULT_SETTINGS.get(kind, {}).get(key):
                raise _unsupported(name, f"the setting {key}={value} in its {kind} module")
        modules.append(_Module(kind, entry["path"], settings))
    kinds = [module.kind for module in modules]
    if kinds and (kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}):
        raise _unsupported(name, f"its modules in the order {', '.join(kinds)}")
    return modules


def _default_modules(architecture: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the Transformer's and the Pooling's settings that Sentence Transformers gives a bare backbone."""
    class_names = architecture.get("architectures") or [""]
    is_causal = class_names[0].endswith("ForCausalLM") and architecture.get("is_causal", True)
    return {}, {"pooling_mode": "lasttoken" if is_causal else "mean"}


def _read_json(file: Path) -> Any:
    if not file.is_file():
        return {}
    with reading(file):
        return json.loads(file.read_bytes())


def _max_tokens(name: str, transformer: dict[str, Any], default: int) -> int:
    default = transformer.get("max_seq_length") or default
    query, document = (
        min(transformer.get(f"{side}_length") or default, _MOST_TOKENS) for side in ("query", "document")
    )
    if query != document:
        raise _unsupported(name, "a query_length that differs from its document_length")
    return document


def _pooling(name: str, settings: dict[str, Any], *, skips_prompt: bool, has_dense: bool) -> TowerPooling:
    flagged = [key.removeprefix("pooling_mode_") for key in settings if "pooling_mode_" in key and settings[key]]
    stated = settings.get("pooling_mode") or flagged or "mean"
    modes = [_OLD_POOLING_NAMES.get(mode, mode) for mode in ([stated] if isinstance(stated, str) else stated)]
    if len(modes) > 1 or modes[0] not in get_args(TowerPooling):
        raise _unsupported(name, f"the pooling {' with '.join(modes)}")
    if modes == ["cls"] and skips_prompt:
        return "cls_after_prompt"
    # The unit vector is the same whether the sum is divided by the length or by its root.
    if modes == ["mean_sqrt_len_tokens"] and not has_dense:
        return "mean"
    return cast(TowerPooling, modes[0])


def _dense(backbone: BackboneConfig, module: _Module, token: str | None, *, normalizes_input: bool) -> DenseConfig:
    path = module.settings.get("activation_function", "torch.nn.Tanh")
    activation = path.rpartition(".")[2]
    if activation not in ("Tanh", "Identity") or not path.startswith("torch."):
        raise _unsupported(backbone.name, f"the activation {path}")
    file = f"{module.folder}/model.safetensors"
    return DenseConfig(
        file=file,
        sha256=file_hash(fetch(backbone.name, backbone.revision, file, token)),
        tanh=activation == "Tanh",
        residual=module.settings.get("use_residual", False),
        normalizes_input=normalizes_input,
    )


def _unsupported(name: str, what: str) -> ModelError:
    return ModelError(
        f"The encoder {name} has {what}, so haystack-fbc cannot run it. "
        "Embed the documents and the query with another embedder, and the rankers will use those vectors."
    )
