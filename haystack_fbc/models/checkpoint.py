"""A checkpoint: a folder of JSON and safetensors that holds what training changed."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from haystack_fbc.errors import ModelError
from haystack_fbc.models.backbone import (
    apply_changes,
    check_weights,
    downloading,
    load_encoder,
    reading,
    settings_folder,
)
from haystack_fbc.models.config import FORMAT, CaseScoring, CheckpointConfig, Stage, describe_errors
from haystack_fbc.models.idf import Idf, IdfTable, TermCounts
from haystack_fbc.models.token_states import Projection
from haystack_fbc.models.tower import Tower, read_encoder
from haystack_fbc.presets import PRESETS, SHIPPED_CHECKPOINTS
from haystack_fbc.support.caching import fingerprint

if TYPE_CHECKING:
    from torch import nn

CONFIG_FILE = "checkpoint.json"

_IDF_FILE = "idf.json"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    config: CheckpointConfig
    idf: IdfTable
    changes: dict[str, bytes] = field(default_factory=dict)
    """The safetensors file of each trained network: ``tower``, ``light``, ``fbc``, and the states' ``projection``."""

    @cached_property
    def tower(self) -> Tower:
        projection = Projection(self.changes["projection"]) if "projection" in self.changes else None
        return Tower(self.config.tower, self.changes.get("tower", b""), projection)

    @property
    def networks(self) -> list[Stage]:
        """The matching networks that it has, in the order in which they run."""
        stages: tuple[Stage, ...] = ("light", "fbc")
        return [stage for stage in stages if getattr(self.config, stage)]

    @cached_property
    def identity(self) -> str:
        return fingerprint(self.config.model_dump(), [self.network_identity(stage) for stage in self.networks])

    def network_identity(self, stage: Stage) -> str:
        architecture = self.config.model_dump(include={"backbone", "symmetric", stage})
        return fingerprint(architecture, hashlib.sha256(self.changes[stage]).hexdigest())

    def idf_in(self, archive: TermCounts | None) -> Idf:
        return self.idf.joined(archive, self.config.free_uses)

    def build(self, stage: Stage, token: str | None = None) -> "nn.Module":
        """Return a matching network, with this checkpoint's changes if it has any yet."""
        from safetensors.torch import load

        from haystack_fbc.models.fbc_network import BiEncoderNetwork, FBCNetwork
        from haystack_fbc.models.light_network import LightNetwork, StateAligner

        settings = getattr(self.config, stage)
        network: nn.Module
        encoder = partial(load_encoder, self.config.backbone, settings.max_tokens, token, settings.layers)
        if stage == "fbc":
            network = (FBCNetwork if settings.cross_encoder else BiEncoderNetwork)(encoder(), settings)
        elif settings.token_states:
            network = StateAligner(settings, symmetric=self.config.symmetric)
        else:
            network = LightNetwork(encoder(), settings, symmetric=self.config.symmetric)
        if stage in self.changes:
            apply_changes(network, load(self.changes[stage]))
        return network.eval()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.idf.save(folder / _IDF_FILE)
        for name, changes in self.changes.items():
            (folder / f"{name}.safetensors").write_bytes(changes)
        unused = set() if self.config.stages or self.config.same_story else {*CaseScoring.model_fields, "same_story"}
        (folder / CONFIG_FILE).write_text(self.config.model_dump_json(indent=1, exclude=unused) + "\n", "utf-8")


def load_checkpoint(model: str, token: str | None = None) -> Checkpoint:
    """Load a shipped checkpoint by name, a folder, or a hub id."""
    folder = _locate(model, token)
    if not (folder / CONFIG_FILE).is_file():
        raise ModelError(
            f"{model} is not a haystack-fbc checkpoint: it has no {CONFIG_FILE}. "
            "A sentence encoder goes in LightEmbedder(model=...) or in index --encoder."
        )
    return _read(folder.resolve(), (folder / CONFIG_FILE).stat().st_mtime_ns)


def load_tower(model: str, token: str | None = None) -> Tower:
    """Load a checkpoint's tower, or any sentence encoder."""
    if is_checkpoint(model, token):
        return load_checkpoint(model, token).tower
    return Tower(read_encoder(canonical_name(model), None, token))


def is_checkpoint(model: str, token: str | None = None) -> bool:
    return model in PRESETS or (settings_folder(canonical_name(model), None, token) / CONFIG_FILE).is_file()


def canonical_name(model: str | os.PathLike[str]) -> str:
    """Return a name that means the same checkpoint from any working directory."""
    is_folder = model not in PRESETS and Path(model).expanduser().is_dir()
    return str(Path(model).expanduser().resolve()) if is_folder else os.fspath(model)


def _locate(model: str, token: str | None) -> Path:
    if model in PRESETS:
        return SHIPPED_CHECKPOINTS / model
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    problem = f"{model} is no shipped checkpoint ({', '.join(PRESETS)}), and no folder"
    if model.count("/") != 1 or model.startswith((".", "/")):
        raise ModelError(f"{problem}.")
    from huggingface_hub import snapshot_download

    wanted = [CONFIG_FILE, _IDF_FILE, *(f"{name}.safetensors" for name in ("tower", "projection", "light", "fbc"))]
    with downloading(f"{problem}, and the hub did not serve it"):
        return Path(snapshot_download(model, allow_patterns=wanted, token=token))


@lru_cache(maxsize=4)
def _read(folder: Path, modified: int) -> Checkpoint:
    config = _read_config(folder)
    trained = {"tower": config.tower.tuned, "light": config.light, "fbc": config.fbc}
    trained["projection"] = config.aligns_states
    files = {name: folder / f"{name}.safetensors" for name in trained if trained[name]}
    for file in files.values():
        check_weights(file)
    with reading(folder / _IDF_FILE):
        idf = IdfTable.load(folder / _IDF_FILE)
    return Checkpoint(config, idf, {name: file.read_bytes() for name, file in files.items()})


def _read_config(folder: Path) -> CheckpointConfig:
    with reading(folder / CONFIG_FILE):
        raw = json.loads((folder / CONFIG_FILE).read_bytes())
        is_newer = raw.get("format", FORMAT) > FORMAT
    if is_newer:
        raise ModelError(
            f"{folder} has format {raw['format']}, and this version reads up to {FORMAT}. Upgrade haystack-fbc."
        )
    try:
        return CheckpointConfig.model_validate(raw)
    except ValidationError as error:
        raise ModelError(f"{folder / CONFIG_FILE}: {describe_errors(error)}") from error
