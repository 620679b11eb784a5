"""The haystack-fbc-train command."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from haystack_fbc.cli.running import new_app, run, tell
from haystack_fbc.errors import InputError

app = new_app("Train a haystack-fbc checkpoint.")

Output = Annotated[Path, Option(metavar="DIR", help="A new folder for the result.")]
_RECIPE_HELP = "A shipped recipe's name, or a YAML file."


@app.command()
def mine(
    files: Annotated[list[Path], Argument(help="The collection, in any form that haystack-fbc index reads.")],
    labels: Annotated[Path, Option(metavar="FILE", help="JSONL rows of id, related and split.")],
    output: Output,
    recipe: Annotated[str, Option(help=_RECIPE_HELP)] = "news",
) -> None:
    """Digest a labelled collection, and find each query's candidates with the first stage."""
    _require_new(output)
    from haystack_fbc_training import mining
    from haystack_fbc_training.recipe import load_recipe

    mined = mining.mine(files, labels, load_recipe(recipe), output.resolve().name)
    mined.save(output)
    tell(f"Mined {len(mined.queries):,} queries over {len(mined.records):,} documents into {output}.")


@app.command()
def fit(
    recipe: Annotated[str, Argument(help=_RECIPE_HELP)],
    data: Annotated[list[Path], Option(metavar="DIR", help="What mine wrote. May be repeated.")],
    background: Annotated[
        list[Path], Option(metavar="FILE", help="Unlabelled text for the IDF table. May be repeated.")
    ],
    output: Output,
) -> None:
    """Train the networks and fit the weights. Run it again to go on after an interruption."""
    _require_new(output)
    if not (find_spec("accelerate") and find_spec("peft")):
        raise InputError("Training needs the train extra. In the project's folder, run: pip install '.[train]'")
    from haystack_fbc_training import fitting, mining
    from haystack_fbc_training.mined import load_mined
    from haystack_fbc_training.recipe import load_recipe

    settings, mined = load_recipe(recipe), [load_mined(folder) for folder in data]
    idf = mining.count_terms(background, settings)
    fitting.fit(settings, mined, idf, output.with_name(f"{output.name}.work")).save(output)
    tell(f"Wrote {output}. Use it with: haystack-fbc index FILE --index DIR --model {output}")


@app.command()
def evaluate(
    model: Annotated[str, Argument(help="A shipped checkpoint's name, a folder or a hub id.")],
    data: Annotated[Path, Option(metavar="DIR", help="What mine wrote. The networks' logits are cached there.")],
    split: Literal["dev", "test"] = "dev",
) -> None:
    """Print nDCG@10 after each stage as JSON, with the dates and without."""
    from haystack_fbc.models.checkpoint import load_checkpoint
    from haystack_fbc_training import evaluation
    from haystack_fbc_training.mined import load_mined

    print(json.dumps(evaluation.evaluate(load_checkpoint(model), load_mined(data), split, data), indent=1))


def _require_new(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Name a new folder, or remove this one.")


def main() -> None:
    run(app, "haystack_fbc", "haystack_fbc_training")
