"""Training a list of variants under one budget, and comparing each with the first."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import Field, StringConstraints, ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.config import Settings, describe_errors
from haystack_fbc.support.caching import fingerprint
from haystack_fbc_training.console import Deadline, markdown_table
from haystack_fbc_training.data.mined import Split
from haystack_fbc_training.data.sources import Data
from haystack_fbc_training.evaluation.evaluate import FIRST_STAGE, choose_split, evaluate
from haystack_fbc_training.evaluation.metrics import Estimate
from haystack_fbc_training.evaluation.report import MEASURES
from haystack_fbc_training.fitting.job import fit_into
from haystack_fbc_training.recipe import Recipe, Tree, beside, load_recipe, read_yaml

logger = logging.getLogger(__name__)

# Rounding to int8 would add noise of its own to the differences.
_RUNTIME = Runtime(backend="torch")


class Variants(Settings):
    recipe: str
    set: Tree = Field(default_factory=dict)
    """Changes to the recipe that all variants share."""
    variants: dict[Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$")], Tree] = Field(min_length=1)


def load_variants(name: str, changes: Sequence[Tree]) -> dict[str, Recipe]:
    path, tree = read_yaml(name, "ablations")
    try:
        listed = Variants.model_validate(tree)
    except ValidationError as error:
        raise InputError(f"{path}: {describe_errors(error)}") from error
    return {
        name: load_recipe(beside(path, listed.recipe), [listed.set, own, *changes])
        for name, own in listed.variants.items()
    }


def run(recipes: dict[str, Recipe], data: Data, split: Split | None, minutes: float | None, folder: Path) -> str:
    """Train and measure the variants, and return the tables. Several processes on one folder share the work."""
    split = choose_split(data, split)
    folder.mkdir(parents=True, exist_ok=True)
    # A variant's files are reused only with the settings and data that made them.
    runs = {
        name: folder / f"{name}-{fingerprint(recipe.model_dump(), minutes, split, data.identity())[:8]}"
        for name, recipe in recipes.items()
    }
    # The first round skips variants that another process has taken, and the second waits for them.
    for wait in (False, True):
        for name, output in runs.items():
            try:
                with FileLock(output.with_suffix(".lock"), timeout=-1 if wait else 0):
                    if not output.with_suffix(".json").exists():
                        logger.info("Variant %s", name)
                        _run_variant(recipes[name], data, split, minutes, output)
            except Timeout:
                continue
    outcomes = {name: json.loads(output.with_suffix(".json").read_text("utf-8")) for name, output in runs.items()}
    text = "\n\n".join(_table(title, outcomes) for title in next(iter(outcomes.values()))["sets"])
    (folder / "table.md").write_text(text + "\n", "utf-8")
    return text


def _run_variant(recipe: Recipe, data: Data, split: Split, minutes: float | None, output: Path) -> None:
    if not (
        outcome := fit_into(output, recipe, data, deadline=Deadline.after(minutes), runtime=_RUNTIME, judges=False)
    ):
        return
    fitted, _ = outcome
    sets: dict[str, Any] = {}
    for mined in data.digested(fitted.checkpoint.config.digest, [split]):
        if mined.of(split):
            # All variants reorder the mined candidates, unless one has a first stage of its own.
            result = evaluate(
                fitted.checkpoint, mined, split, _RUNTIME, search="tower" in recipe.trainings, all_cases=False
            )[0]
            stages = result.ranking or result.classifying
            ends = {"handed": stages.get(FIRST_STAGE, {}), "figures": list(stages.values())[-1]}
            sets[f"{mined.name}, {split}: {len(result.queries):,} {'queries' if result.ranking else 'pairs'}"] = {
                end: {
                    name: [estimate.value, *estimate.resampled.tolist()] for name, estimate in list(figures.items())[:2]
                }
                for end, figures in ends.items()
            }
    draft = output.with_suffix(".draft")
    draft.write_text(
        json.dumps({"steps": sum(trained.steps for trained in fitted.trained.values()), "sets": sets}), "utf-8"
    )
    draft.replace(output.with_suffix(".json"))


def _table(title: str, outcomes: dict[str, Any]) -> str:
    def estimates(outcome: dict[str, Any], end: str) -> list[Estimate]:
        return [Estimate(value, np.array(resampled)) for value, *resampled in outcome["sets"][title][end].values()]

    base_name, base = next(iter(outcomes.items()))
    lines = [(name, f"{outcome['steps']:,}", estimates(outcome, "figures")) for name, outcome in outcomes.items()]
    if handed := estimates(base, "handed"):
        lines.append((f"({FIRST_STAGE} alone)", "", handed))
    rows = []
    for name, steps, figures in lines:
        difference = figures[0] - lines[0][2][0]
        low, high = difference.interval
        verdict = ["", ""] if name == base_name else [f"{difference:+}", "yes" if low <= 0 <= high else "no"]
        rows.append([name, steps, *map(format, figures), *verdict])
    measures = [MEASURES[name] for name in base["sets"][title]["figures"]]
    header = ["Variant", "Steps", *measures, f"{measures[0]} against {base_name}", "Within noise"]
    return f"{title}\n\n{markdown_table(header, rows)}"
