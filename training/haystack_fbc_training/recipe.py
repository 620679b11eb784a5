"""A recipe: every setting that a checkpoint is made from."""

from importlib.resources import files
from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.files.rows import open_text
from haystack_fbc.models.config import FBCConfig, LightConfig, Settings, describe_errors
from haystack_fbc.text.digest import DigestSettings


class Training(Settings):
    """How one network is trained."""

    epochs: PositiveInt = 1
    max_steps: PositiveInt | None = None
    """Stop after this many steps, if the epochs have not ended before."""
    batch_size: PositiveInt = 8
    """Examples in a step. An example is a labelled pair, or a query with one partner and its negatives."""
    backbone: Literal["full", "low_rank", "frozen"] = "full"
    rank: PositiveInt = 16
    backbone_rate: PositiveFloat = 1e-5
    head_rate: PositiveFloat = 1e-5
    """The learning rate of all that is not the backbone."""
    warmup: float = Field(default=0.1, ge=0, lt=1)
    """The share of the steps over which the rates rise."""
    decay: float = Field(default=0.1, gt=0, le=1)
    """The share of the rates that is left at the last step."""
    encoder_dropout: bool = True
    negatives: PositiveInt = 1
    ranking_loss: float = Field(default=0, ge=0)
    """The weight of a softmax over each partner and its negatives."""
    pair_loss: float = Field(default=1, ge=0)
    """The weight of the cross-entropy of each pair alone."""
    signal_offset: float = Field(default=0, ge=0)
    """How much of the signals' logit is added in the loss, so that the network learns what they miss."""
    title_only: float = Field(default=0, ge=0, le=1)
    """The share of documents that are cut down to their title."""
    untitled: float = Field(default=0, ge=0, le=1)
    """The share of documents whose title is taken away."""


class TowerRecipe(Settings):
    max_tokens: int = Field(default=128, ge=8)


class LightRecipe(Settings):
    network: LightConfig = LightConfig()
    training: Training = Training()


class FBCRecipe(Settings):
    network: FBCConfig = FBCConfig()
    training: Training = Training()


class Recipe(Settings):
    backbone: str
    revision: str | None = None
    seed: int = 0
    symmetric: bool = True
    digest: DigestSettings = DigestSettings()
    min_term_frequency: PositiveInt = 3
    """Terms in fewer documents stay out of the IDF table."""
    held_out: float = Field(default=0.25, gt=0, lt=1)
    """The share of the training stories that the networks never see, and that their weights are fitted on."""
    tower: TowerRecipe = TowerRecipe()
    light: LightRecipe | None = None
    fbc: FBCRecipe | None = None


def load_recipe(name: str) -> Recipe:
    """Load a shipped recipe by name, or a YAML file."""
    shipped = {path.stem: path for path in Path(str(files("haystack_fbc_training.recipes"))).glob("*.yaml")}
    path = shipped.get(name, Path(name))
    with open_text(path) as text:
        try:
            return Recipe.model_validate(yaml.safe_load(text))
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {error}") from error
        except ValidationError as error:
            raise InputError(f"{path}: {describe_errors(error)}") from error
