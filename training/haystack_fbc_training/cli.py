"""The haystack-fbc-train command. Each subcommand imports its work when it runs, so that help is quick."""

import json
import logging
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from haystack_fbc.cli.parameters import Encoding, Json
from haystack_fbc.cli.running import new_app, run, tell
from haystack_fbc.errors import InputError
from haystack_fbc.presets import FindName
from haystack_fbc_training.console import Deadline

app = new_app("Train a haystack-fbc checkpoint on your own data, and measure it.")

_EXTRA = ("accelerate", "jinja2", "matplotlib", "peft", "sklearn", "tensorboard")
# Converting a new network for OpenVINO would take most of a shorter run.
_MINUTES_WORTH_CONVERTING = 10
_RECIPE_HELP = "A shipped recipe's name, or a YAML file."

Output = Annotated[Path, Option(metavar="DIR", help="The folder for the result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result in --output.")]
_DATA_HELP = "What mine wrote, or a file or folder of pairs. May be repeated."
Data = Annotated[list[Path], Option(metavar="PATH", help=_DATA_HELP)]
Documents = Annotated[list[Path] | None, Option(metavar="FILE", help="The collection, for pairs that name ids.")]
Changes = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")]
Minutes = Annotated[float | None, Option(min=0.001, metavar="N", help="The time that a run may take.")]
Backend = Annotated[Literal["openvino", "torch"] | None, Option(help="What runs the trained networks.")]
Measured = Annotated[Literal["dev", "test"] | None, Option(help="By default dev, or test if there is no dev.")]


@app.command()
def mine(
    files: Annotated[
        list[Path], Argument(help="The collection, in any form that haystack-fbc index reads, or an index.")
    ],
    output: Output,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Labels by id, if the documents lack them.")] = None,
    story: Annotated[str | None, Option(metavar="FIELD", help="The field with a story's or event's id.")] = None,
    related: Annotated[str | None, Option(metavar="FIELD", help="The field with a list of related ids.")] = None,
    references: Annotated[str | None, Option(metavar="FIELD", help="The field with a list of cited ids.")] = None,
    passages: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Queries that are not in the collection. Each names its paper in the field draft."),
    ] = None,
    find: Annotated[
        FindName | None, Option(help="What the labels mean. For news, the default is the same event.")
    ] = None,
    weak: Annotated[bool, Option("--weak", help="Use no labels, and pair each document's halves.")] = False,
    recipe: Annotated[str, Option(help=f"Whose first stage searches. {_RECIPE_HELP}")] = "weights",
    changes: Changes = None,
    max_queries: Annotated[int | None, Option(min=1, metavar="N", help="Sample so many of each split.")] = None,
    title_only: Annotated[
        float, Option(min=0, max=1, metavar="SHARE", help="Cut this share of the documents down to their titles.")
    ] = 0,
    encoding: Encoding = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a collection into training data. Fields named related, story, event or references are found unaided."""
    named = {how: name for how, name in {"story": story, "related": related, "references": references}.items() if name}
    if len(named) + weak > 1 or (weak and labels):
        raise typer.BadParameter("Give one of --story, --related, --references and --weak.")
    _check_output(output, "mined.json", overwrite)
    from haystack_fbc.models.backends.runner import Runtime
    from haystack_fbc.ranking.finds import SAME_SUBJECT, find_named
    from haystack_fbc_training.data.labels import find_labels, halve
    from haystack_fbc_training.data.mining import mine as mine_collection
    from haystack_fbc_training.data.preparing import cut_to_titles, read_collection, with_links
    from haystack_fbc_training.fitting.start import digest_settings, starting_point
    from haystack_fbc_training.recipe import load_recipe, parse_change

    settings = load_recipe(recipe, list(map(parse_change, changes or [])))
    documents = read_collection(files, encoding)
    asking = read_collection(passages or [], encoding)
    documents, start = cut_to_titles(documents, title_only) + asking, starting_point(settings)
    meant = find_named(find, start.config.relation)
    documents = with_links(documents) if meant is SAME_SUBJECT else documents
    if weak or not (labelled := find_labels(documents, labels, named, encoding, meant)):
        if meant.spans_events or meant.has_partial_labels:
            raise InputError(f"--find {find} needs labels. Name their field with --story or --related.")
        tell("With no labels, the two halves of each document make a weak pair.")
        documents, labelled = halve(documents)
    mined = mine_collection(
        documents,
        labelled,
        digest_settings(settings, start),
        start,
        Runtime(),
        output.resolve().name,
        find=find,
        max_queries=max_queries,
        drafts={passage.id: str(passage.meta.get("draft") or passage.id) for passage in asking},
    )
    mined.save(output)
    tell(f"Wrote {output}: {mined.summary()}.")


@app.command()
def fit(
    recipe: Annotated[str, Argument(help=_RECIPE_HELP)],
    data: Data,
    output: Output,
    changes: Changes = None,
    minutes: Minutes = None,
    background: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Unlabelled text to count the IDF table on.")
    ] = None,
    documents: Documents = None,
    encoding: Encoding = None,
    backend: Backend = None,
    overwrite: Overwrite = False,
) -> None:
    """Train what a recipe names, fit the weights, and say whether the result is better. A second run resumes."""
    _check_output(output, "checkpoint.json", overwrite)
    deadline = Deadline.after(minutes)
    from haystack_fbc.models.backends.runner import Runtime
    from haystack_fbc_training.data.preparing import read_collection
    from haystack_fbc_training.data.sources import read_data
    from haystack_fbc_training.recipe import load_recipe, parse_change

    settings = load_recipe(recipe, list(map(parse_change, changes or [])))
    labelled, text = read_data(data, documents or [], encoding), read_collection(background or [], encoding)
    from haystack_fbc_training.fitting.job import fit_into

    if settings.trainings and minutes and minutes < _MINUTES_WORTH_CONVERTING:
        backend = backend or "torch"
    if not (
        outcome := fit_into(
            output, settings, labelled, background=text, deadline=deadline, runtime=Runtime(backend=backend)
        )
    ):
        return
    tell(f"Wrote {output}.")
    if not (verdict := outcome[1]):
        tell("The data has no dev split, so nothing shows whether it is better. Measure it with evaluate --against.")
    elif verdict.is_useless:
        raise InputError(f"{verdict} Train it for longer, or on more labels.")
    elif verdict.is_better:
        tell(f"{verdict} Index with: haystack-fbc index FILE --index DIR --model {output}")
    else:
        tell(str(verdict))


@app.command()
def evaluate(
    model: Annotated[str, Argument(help="A shipped checkpoint's name, a folder or a hub id.")],
    data: Annotated[list[Path] | None, Option(metavar="PATH", help=_DATA_HELP)] = None,
    against: Annotated[
        str | None, Option(metavar="OTHER", help="Another checkpoint. Say which of the two to use.")
    ] = None,
    index: Annotated[
        str | None, Option(metavar="DIR", help="An index. Its articles' own links are the labels, and TF-IDF the peer.")
    ] = None,
    output: Annotated[Path | None, Option(metavar="DIR", help="Write report.json and report.html here.")] = None,
    split: Measured = None,
    documents: Documents = None,
    encoding: Encoding = None,
    backend: Backend = None,
    as_json: Json = False,
) -> None:
    """Measure a checkpoint after each stage, beside TF-IDF, with 95% intervals."""
    if bool(data) == bool(index) or (index and (output or split or documents)):
        raise typer.BadParameter("Give either --data or --index. --output, --split and --documents go with --data.")
    if index:
        from haystack_fbc_training.evaluation.own_links import as_table, evaluate_index

        figures = evaluate_index(model, index, against)
        print(json.dumps(figures) if as_json else as_table(figures))
        return
    if output:
        _check_output(output, "report.json", overwrite=True)
    from haystack_fbc.models.backends.runner import Runtime
    from haystack_fbc_training.data.sources import read_data
    from haystack_fbc_training.evaluation import report
    from haystack_fbc_training.evaluation.evaluate import evaluate_data
    from haystack_fbc_training.evaluation.verdict import Contest, Verdict

    labelled, runtime, verdict = read_data(data or [], documents or [], encoding), Runtime(backend=backend), None
    results = evaluate_data(model, labelled, split, runtime)
    if against:
        rivals = evaluate_data(against, labelled, split, runtime, all_cases=False)
        firsts = [result for result in results if result.has_everything]
        verdict = Verdict(model, against, results[0].split, list(map(Contest.of, firsts, rivals)))
    print(json.dumps(report.as_json(model, results, verdict)) if as_json else report.as_text(results, verdict))
    if output:
        report.write(model, results, verdict, output)
        tell(f"Wrote {output / 'report.json'} and {output / 'report.html'}.")


@app.command()
def ablate(
    variants: Annotated[str, Argument(help="A shipped list of variants, or a YAML file.")],
    data: Data,
    output: Output,
    changes: Changes = None,
    minutes: Minutes = None,
    split: Measured = None,
    documents: Documents = None,
    encoding: Encoding = None,
) -> None:
    """Train and measure each variant under one budget, and print the table. Run it again to go on."""
    from haystack_fbc_training.data.sources import read_data
    from haystack_fbc_training.evaluation import ablation
    from haystack_fbc_training.recipe import parse_change

    recipes = ablation.load_variants(variants, list(map(parse_change, changes or [])))
    print(ablation.run(recipes, read_data(data, documents or [], encoding), split, minutes, output))


@app.callback()
def _prepare() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise InputError("Training needs the train extra. In the project's folder, run: pip install '.[train]'")
    # Of several processes, only the first speaks.
    if os.environ.get("RANK", "0") != "0":
        logging.getLogger("haystack_fbc_training").setLevel(logging.ERROR)


def _check_output(folder: Path, marker: str, overwrite: bool) -> None:
    """Only a folder that holds ``marker`` is ever replaced."""
    if (folder / marker).is_file():
        if not overwrite:
            raise InputError(f"{folder} already exists. Name a new folder, or replace it with --overwrite.")
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and holds something else. Name a new folder.")


def main() -> None:
    run(app, "haystack_fbc", "haystack_fbc_training")
