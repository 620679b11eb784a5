"""A recipe: every setting that a checkpoint is made from."""

from collections.abc import Sequence
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from haystack_fbc.errors import InputError
from haystack_fbc.models.config import FBCConfig, LightConfig, Readings, Relation, Settings, describe_errors
from haystack_fbc.readers.opening import open_text
from haystack_fbc.text.digest import DigestSettings

Tree = dict[str, Any]
Role = Literal["weights", "networks", "calibration"]
"""Only the weights learn from the set; only the networks do; or the scores of lists are calibrated on its dev split
last, and no network then reads a list.
"""


class Training(Settings):
    """How one network is trained."""

    epochs: PositiveInt = 1
    max_steps: PositiveInt | None = None
    """Stop after this many steps, if the epochs have not ended before."""
    batch_size: PositiveInt = 8
    """Examples in a step. An example is a labelled pair, or a query with one partner and its negatives."""
    backbone: Literal["full", "low_rank", "frozen"] = "full"
    rank: PositiveInt = 16
    frozen_layers: int = Field(default=0, ge=0)
    """How many of the backbone's lowest layers stay as they are. They run once for both of R-Drop's passes."""
    backbone_rate: PositiveFloat = 1e-5
    head_rate: PositiveFloat = 1e-5
    """The learning rate of every parameter outside the backbone."""
    warmup: float = Field(default=0.1, ge=0, lt=1)
    """The fraction of the steps during which the learning rates rise."""
    decay: float = Field(default=0.1, gt=0, le=1)
    """The fraction of each learning rate that is left at the last step."""
    encoder_dropout: bool = True
    r_drop: float = Field(default=0, ge=0)
    """R-Drop's alpha. At 0, each pair goes through the network once."""
    negatives: PositiveInt = 1
    draw_from: PositiveInt | None = None
    """Draw partners and negatives evenly from this many of the signals' best. By default, hard ones are favoured."""
    ranking_loss: float = Field(default=0, ge=0)
    """The weight of a softmax over each partner and its negatives."""
    pair_loss: float = Field(default=1, ge=0)
    """The weight of the cross-entropy of each pair alone."""
    signal_offset: float = Field(default=0, ge=0)
    """How much of the signals' logit is added in the loss, so that the network learns what they miss."""
    teacher_loss: float = Field(default=0, ge=0)
    """The weight of the mean squared difference from the logits that this network gives in ``teacher``."""
    easy_pairs: float = Field(default=1, ge=0, le=1)
    """The fraction of easy negatives that training keeps. These are labelled pairs that the signals alone reject."""
    title_only: float = Field(default=0, ge=0, le=1)
    """The fraction of documents that are cut down to their title."""
    untitled: float = Field(default=0, ge=0, le=1)
    """The fraction of documents whose title is removed."""
    choose_by: Literal["accuracy", "loss"] | None = "accuracy"
    """The measure on dev that picks the best epoch. With none, the last epoch is kept."""
    kept_share: float = Field(default=1, gt=0, le=1)
    """How much of each weight's change is kept. With less, a network stays sounder on texts unlike its data."""
    dev_examples: PositiveInt | None = None
    """Choose the epoch on a sample of this many."""


class TowerRecipe(Settings):
    encoder: str | None = None
    """The sentence encoder. The default is the backbone, or the tower of ``start_from``."""
    revision: str | None = None
    max_tokens: int = Field(default=128, ge=8)
    training: Training | None = None


class LightRecipe(Settings):
    network: LightConfig = LightConfig()
    training: Training = Training()


class FBCRecipe(Settings):
    network: FBCConfig = FBCConfig()
    training: Training = Training()


class Recipe(Settings):
    backbone: str | None = None
    revision: str | None = None
    start_from: str | None = None
    """A checkpoint to continue from. It supplies the backbone, the digest settings and the networks."""
    teacher: str | None = None
    """The checkpoint whose logits ``teacher_loss`` copies. The default is ``start_from``."""
    seed: int = 0
    relation: Relation = "story"
    symmetric: bool = True
    signals: bool = False
    digest: DigestSettings = DigestSettings()
    min_term_frequency: PositiveInt = 3
    """Terms in fewer documents stay out of the IDF table."""
    held_out: float = Field(default=0, ge=0, le=1)
    """The fraction of training stories that is kept from the networks to fit the weights. At 0, dev is used."""
    roles: dict[str, Role] = Field(default_factory=dict)
    """What some of the data sets are for, by name. The others teach both the networks and the weights."""
    held_out_queries: int | None = Field(default=None, ge=0)
    """Fit the networks' weights on this many of each set. At 0, they read only candidates that make no list."""
    signal_queries: int = Field(default=600, ge=0)
    """Fit the signals' weights on this many of each set. At 0, those of ``start_from`` stay."""
    whole_papers: bool = False
    """Give a whole paper as the query weights of its own. They start as those for ``to-cite`` in ``start_from``."""
    free_uses: int | None = Field(default=None, ge=0)
    """An archive's count of a term leaves out this many documents. The default is ``start_from``'s, or else 25."""
    embeds_up_to: int | None = Field(default=None, ge=0)
    """A ranker makes up to this many missing vectors. With ``start_from``, the default is its own, and otherwise 0."""
    reading: Readings = Readings()
    """Which candidates each network reads when the checkpoint ranks. With ``start_from``, the default is its own."""
    tower: TowerRecipe = TowerRecipe()
    light: LightRecipe | None = None
    fbc: FBCRecipe | None = None
    notes: str = ""
    """Markdown for the model card: credit, uses and weaknesses."""

    @property
    def trainings(self) -> dict[str, Training]:
        """How each network that is to change is trained, in the order of training."""
        parts = {"light": self.light, "fbc": self.fbc, "tower": self.tower}
        return {name: part.training for name, part in parts.items() if part and part.training}

    def sets_for(self, role: Role) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if bool(self.backbone) == bool(self.start_from):
            raise ValueError("give either backbone or start_from. The recipes news and fbc start from a backbone")
        if not (self.signals or self.light or self.fbc or self.start_from):
            raise ValueError("nothing would score a pair: give signals, light or fbc")
        if not (self.teacher or self.start_from) and any(training.teacher_loss for training in self.trainings.values()):
            raise ValueError("teacher_loss needs start_from or teacher, which names the teacher")
        if self.whole_papers and not self.start_from:
            raise ValueError("whole_papers needs start_from, whose weights then serve the passages")
        if self.trainings and self.held_out == 1:
            raise ValueError("held_out is 1, which leaves the networks nothing to train on")
        if self.tower.training and self.tower.training.backbone == "frozen":
            raise ValueError("the tower is all backbone, and cannot be trained frozen")
        return self


def load_recipe(name: str, changes: Sequence[Tree] = ()) -> Recipe:
    """Load a shipped recipe by name, or a YAML file, with ``changes`` laid over it."""
    try:
        return Recipe.model_validate(reduce(_merged, changes, _with_ancestors(name, ())))
    except ValidationError as error:
        raise InputError(f"The recipe {name}: {describe_errors(error)}") from error


def parse_change(setting: str) -> Tree:
    """Turn ``fbc.training.epochs=2`` into a piece of a recipe."""
    key, equals, text = setting.partition("=")
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"--set {setting}: the value is not valid YAML.") from error
    if not equals:
        raise InputError(f"--set {setting}: write KEY=VALUE, such as fbc.training.epochs=2.")
    return reduce(lambda inner, name: {name: inner}, reversed(key.strip().split(".")), value)


def read_yaml(name: str, kind: Literal["recipes", "ablations"]) -> tuple[Path, Tree]:
    shipped = {path.stem: path for path in Path(str(files(f"haystack_fbc_training.{kind}"))).glob("*.yaml")}
    if not (path := shipped.get(name, Path(name))).is_file():
        raise InputError(f"{name} is no file, and none of the shipped {kind} ({', '.join(sorted(shipped))}).")
    with open_text(path) as text:
        try:
            tree = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(tree, dict):
        raise InputError(f"{path} must hold keys and their values.")
    return path, tree


def beside(path: Path, name: str) -> str:
    """Return the path of a file that a YAML file names, looking first in the YAML file's folder."""
    return str(path.parent / name) if (path.parent / name).is_file() else name


def _with_ancestors(name: str, children: tuple[Path, ...]) -> Tree:
    path, tree = read_yaml(name, "recipes")
    if path.resolve() in children:
        raise InputError(f"{path} extends itself.")
    if (parent := tree.pop("extends", None)) is None:
        return tree
    inherited = _with_ancestors(beside(path, str(parent)), (*children, path.resolve()))
    # What a model card says of one checkpoint is not true of the next.
    inherited.pop("notes", None)
    return _merged(inherited, tree)


def _merged(tree: Tree, change: Tree) -> Tree:
    # A revision pins one backbone only.
    merged = {key: value for key, value in tree.items() if key != "revision" or "backbone" not in change}
    for key, value in change.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both else value
    return merged
