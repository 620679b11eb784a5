"""What a checkpoint's ``checkpoint.json`` holds."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from haystack_fbc.text.digest import DigestSettings

FORMAT = 1

Stage = Literal["signals", "light", "fbc"]


class Settings(BaseModel):
    """Frozen, and refuses keys that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class BackboneConfig(Settings):
    name: str
    """A hub id or a folder."""
    revision: str | None = None
    sha256: str
    """Of ``model.safetensors``."""


class TowerConfig(Settings):
    backbone: BackboneConfig
    max_tokens: int = Field(default=128, ge=8)
    tuned: bool = False


class LightConfig(Settings):
    max_tokens: int = Field(default=64, ge=4)
    width: PositiveInt = 64
    dropout: float = Field(default=0.2, ge=0, lt=1)


class FBCConfig(Settings):
    max_tokens: int = Field(default=192, ge=16)
    overlap: bool = False
    """Tell each token how rare its word is, and whether the other document has it."""
    dropout: float = Field(default=0.1, ge=0, lt=1)


class LinearWeights(Settings):
    """A logit is ``bias + sum(weights[name] * (value - centre))``."""

    bias: float
    weights: dict[str, float]


class CheckpointConfig(Settings):
    format: Literal[1] = 1
    digest: DigestSettings
    tower: TowerConfig
    backbone: BackboneConfig
    symmetric: bool = True
    """Whether a pair scores the same either way round."""
    light: LightConfig | None = None
    fbc: FBCConfig | None = None
    centres: dict[str, float] = {}
    """Each signal's mean over the training candidates."""
    stages: dict[Stage, dict[str, LinearWeights]] = {}
    """For each stage, the weights for each case of what is known about a pair (``scoring.case_name``)."""


def describe_errors(error: ValidationError) -> str:
    """Return what is wrong on one line, naming each key."""
    return "; ".join(
        f"{'.'.join(map(str, each['loc']))}: {'unknown key' if each['type'] == 'extra_forbidden' else each['msg']}"
        for each in error.errors()
    )
