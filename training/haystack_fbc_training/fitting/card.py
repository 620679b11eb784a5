"""A checkpoint's model card."""

from collections.abc import Sequence

import yaml

from haystack_fbc.models.config import Scorer
from haystack_fbc_training.data.mined import Mined
from haystack_fbc_training.fitting.fit import Fitted
from haystack_fbc_training.recipe import Recipe
from haystack_fbc_training.tables import markdown_table

CARD_FILE = "README.md"


def model_card(name: str, recipe: Recipe, data: Sequence[Mined], fitted: Fitted) -> str:
    config = fitted.checkpoint.config
    header = {"base_model": config.backbone.name, "language": config.digest.language, "library_name": "haystack-fbc"}
    origin = f"going on from `{recipe.start_from}`" if recipe.start_from else f"on `{config.backbone.name}`"
    sections = [
        f"---\n{yaml.safe_dump(header)}---",
        f"# {name}",
        f"A haystack-fbc checkpoint, trained {origin}. It scores how well two documents belong together. "
        "Give its name or folder to `haystack-fbc index --model` or to `FBCRanker(model=...)`.",
        recipe.notes.strip(),
        "## Data",
        markdown_table(["Set", "Labels", "Size"], [[each.name, each.kind, each.summary()] for each in data]),
        "## Training",
        _training(fitted),
        f"The last weights and the calibration were fitted on {fitted.weighed_on:,} queries or pairs of "
        f"{'train' if recipe.held_out else 'dev'} that this run's networks did not train on.",
        _gains(fitted),
        "## Weights",
        *(f"For `{find}`:\n\n{_weights(scorer)}" for find, scorer in config.scorers.items()),
        "## Recipe",
        f"```yaml\n{yaml.safe_dump(recipe.model_dump(exclude={'notes'}, exclude_unset=True), sort_keys=False)}```",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _training(fitted: Fitted) -> str:
    rows = [
        [name, f"{each.steps:,}", str(each.best_epoch), f"{each.dev['loss']:.3f}" if each.dev else "no dev split"]
        for name, each in fitted.trained.items()
    ]
    return (
        markdown_table(["Network", "Steps", "Epoch kept", "Its loss on dev"], rows)
        if rows
        else "No network was changed."
    )


def _gains(fitted: Fitted) -> str:
    scorers = fitted.checkpoint.config.scorers
    rows = [
        [find, stage, f"{gain:.2f}", "yes" if stage in scorers[find].in_list else "no"]
        for (find, stage), gain in fitted.gains.items()
    ]
    return markdown_table(["Find", "Network", "What it adds to nDCG@10 there", "It reads lists"], rows) if rows else ""


def _weights(scorer: Scorer) -> str:
    columns = {
        f"{case}: {stage}": {"bias": each.bias} | each.weights
        for case, stages in (("In a list", scorer.in_list), ("Alone", scorer.alone))
        for stage, each in stages.items()
    }
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(f"{each[name]:.2f}" if name in each else "" for each in columns.values())] for name in names]
    return markdown_table(["", *columns], rows)
