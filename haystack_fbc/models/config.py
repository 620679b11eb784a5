"""What a checkpoint's ``checkpoint.json`` holds."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from haystack_fbc.presets import FindName
from haystack_fbc.text.digest import DigestSettings

FORMAT = 4

Stage = Literal["signals", "light", "fbc"]
Relation = Literal["story", "citation"]
ScorerName = Literal[FindName, "whole-paper"]
"""A find, or ``to-cite`` with a whole paper as the query."""
Pooling = Literal["mean", "cnn", "bilstm"]
TowerPooling = Literal["mean", "mean_sqrt_len_tokens", "cls", "cls_after_prompt", "max", "lasttoken"]


class Settings(BaseModel):
    """The base of all settings. They are frozen, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class BackboneConfig(Settings):
    name: str
    """A hub id or a folder."""
    revision: str | None = None
    sha256: str
    """The hash of ``model.safetensors``."""


class DenseConfig(Settings):
    """A layer after the pooling, whose weights lie beside the backbone's."""

    file: str
    sha256: str
    tanh: bool
    residual: bool = False
    normalizes_input: bool = False


class TowerConfig(Settings):
    backbone: BackboneConfig
    max_tokens: int = Field(default=128, ge=8)
    tuned: bool = False
    is_chosen: bool = False
    """Whether a user chose it for an index in place of the checkpoint's own. A rebuild then keeps it."""
    # The encoder's own files state the rest.
    pooling: TowerPooling = "mean"
    dense: tuple[DenseConfig, ...] = ()
    truncate_dim: PositiveInt | None = None
    """Keep only this many of the vector's first dimensions."""
    query_prompt: str = ""
    document_prompt: str = ""
    pools_prompt: bool = True
    lower_case: bool = False


class LightConfig(Settings):
    """The light matcher's architecture. The defaults are the paper's."""

    max_tokens: int = Field(default=32, ge=4)
    width: PositiveInt = 384
    dropout: float = Field(default=0.2, ge=0, lt=1)
    layers: int | None = Field(default=None, ge=0)
    """How many of the backbone's layers run. None is all of them; 0 reads its static word embeddings."""
    narrow: bool = False
    """Project the words to ``width`` before the convolutions."""
    rarity: bool = False
    """Tell each token how rare its word is."""
    keywords: bool = False
    """Read the keywords too, between the title and the key sentences."""
    token_states: bool = False
    """Read the tower's token states, which an index stores at ``width``, in place of the backbone's."""
    story_head: bool = False
    """Give a second logit, for the same running story. Training sets this."""


class FBCConfig(Settings):
    """The FBC network's architecture. The defaults are the paper's."""

    max_tokens: int = Field(default=512, ge=16)
    layers: PositiveInt | None = None
    """How many of the backbone's lowest layers run. None is all of them."""
    overlap: bool = False
    """Tell each token how rare its word is, and whether the other document has it."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    pooling: Pooling = "mean"
    story_head: bool = False
    """Give a second logit, for the same running story. Training sets this."""
    # Each of these is a removal of the paper's table 8, when it is false.
    cross_encoder: bool = True
    bi_encoder: bool = True
    cls: bool = True
    mul: bool = True
    sub: bool = True

    @model_validator(mode="after")
    def _has_features(self) -> Self:
        if not (self.bi_encoder or (self.cross_encoder and self.cls)):
            raise ValueError("without bi_encoder, both cross_encoder and cls are needed")
        return self


class Weights(Settings):
    """A logit is ``bias``, plus each weight times how far its signal lies from the neutral value."""

    bias: float
    weights: dict[str, float]


class Reading(Settings):
    """Which candidates a network reads. It never depends on how many results are wanted."""

    depth: PositiveInt
    """This many of the best candidates are reordered. The others stay behind them."""
    most: PositiveInt
    """The network reads at most this many of those. The rest keep their scores."""
    least: PositiveInt
    """The network reads this many whatever they score."""
    min_score: float = Field(default=0, ge=0, le=1)
    """Beyond ``least``, the network skips candidates that score lower than this."""
    average: PositiveFloat | None = None
    """Read the close calls in place of the best. Training sets ``min_doubt`` so that this many are read on average."""
    min_doubt: float = Field(default=0, ge=0)
    """Beyond ``least``, the network skips candidates whose ``scoring.doubts`` are lower than this."""


class Readings(Settings):
    light: Reading = Reading(depth=30, most=30, least=30)
    fbc: Reading = Reading(depth=10, most=10, least=3, min_score=0.01)


class Scorer(Settings):
    """How the signals and the networks' logits become the score for one find.

    A network's stage weighs the signals' sum, under the name ``signals``, against the logits so far.
    """

    reading: Readings = Readings()
    neutral: dict[str, float] = {}
    """The value at which each signal adds nothing. An unknown one counts as that."""
    in_list: dict[Stage, Weights] = {}
    expected: dict[str, Weights] = {}
    """Each logit of a network, as the signals predict it in a list. Only the rest counts there, so a candidate that the
    network has read can be compared with one that it has not.
    """
    alone: dict[Stage, Weights] = {}
    """For candidates that are too few to be judged by one another."""


class AnchorWeights(Settings):
    """How ``ranking.anchors`` suggests links for a draft. Each table weighs features by their names."""

    sentence: dict[str, float]
    phrase: dict[str, float]
    link: dict[str, float]
    threshold: float = Field(ge=0, le=1)
    """The least probability that a writer would make the link, at which it is suggested."""


class CaseScoring(Settings):
    """The weights of formats 1 and 2, which ``ranking.retired`` reads."""

    reading: Readings = Readings()
    centres: dict[str, float] = {}
    stages: dict[Stage, dict[str, Weights]] = {}
    logit_shift: float = 0


class CheckpointConfig(CaseScoring):
    """What it inherits, and ``same_story``, serve only a find that has none of the ``scorers``."""

    format: Literal[1, 2, 3, 4] = 4
    digest: DigestSettings
    recogniser: str | None = None
    """What found the entities in the training data: ``rules`` or a spaCy model. Format 1 did not record it."""
    tower: TowerConfig
    backbone: BackboneConfig
    relation: Relation = "story"
    """What makes two documents belong together by default. ``story`` means that they cover the same event."""
    symmetric: bool = True
    """Whether a pair scores the same either way round."""
    reads_excerpts: bool = False
    """For a link or a citation, its networks read the query's title and the sentence that suits each candidate."""
    embeds_up_to: int = Field(default=0, ge=0)
    """If no more than this many of a list's documents lack the tower's vector, a ranker makes theirs."""
    free_uses: int = Field(default=25, ge=0)
    """An archive's count of a term leaves out this many documents, so that one event cannot make its own words common.

    The default suits weights that were fitted with the shipped table alone.
    """
    earlier_towers: tuple[str, ...] = ()
    """The identities of towers that this one was tuned from. An older index's vectors count too, though less well."""
    light: LightConfig | None = None
    fbc: FBCConfig | None = None
    scorers: dict[ScorerName, Scorer] = {}
    anchors: AnchorWeights | None = None
    """Without them, those of ``news`` serve."""
    same_story: CaseScoring | None = None

    @property
    def aligns_states(self) -> bool:
        return bool(self.light and self.light.token_states)

    def logit_names(self, stage: Stage) -> list[str]:
        """Return the names that a network's logits have among the signals."""
        return [stage, f"{stage}_story"] if getattr(self, stage).story_head else [stage]


def describe_errors(error: ValidationError) -> str:
    """Return what is wrong on one line, naming each key."""
    problems = []
    for problem in error.errors():
        what = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
        problems.append(f"{'.'.join(map(str, problem['loc']))}: {what}" if problem["loc"] else what)
    return "; ".join(problems)
