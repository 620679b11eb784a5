"""One run of ``fit``, from its arguments to a finished folder with its model card, and a verdict."""

import random
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import CONFIG_FILE, Checkpoint, load_checkpoint
from haystack_fbc.ranking.finds import SAME_SUBJECT, scoring_in
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc_training.console import NO_DEADLINE, Deadline, markdown_table
from haystack_fbc_training.data.mined import Mined
from haystack_fbc_training.data.preparing import digest_all, fitted_projection, with_features
from haystack_fbc_training.data.sources import Data
from haystack_fbc_training.evaluation.verdict import Contest, Verdict, contest
from haystack_fbc_training.fitting.fit import Fitted, TrainingRun, count_by_language, count_terms
from haystack_fbc_training.fitting.start import digest_settings, starting_point
from haystack_fbc_training.recipe import Recipe

_LEAST_LINKING = 50
_FEW_DEV_QUERIES, _MOST_CROSS_VALIDATED, _FOLDS = 50, 500, 4
_MOST_JUDGED = {False: 400, True: 2_000}
"""How many dev queries of a set, or how many pairs, a verdict rests on."""
# Of the time that is left, for the new checkpoint. The earlier one is then asked the same queries.
_JUDGING_SHARE = 0.4


def _all_for_weights(mined: Mined, recipe: Recipe) -> Mined:
    """A set that is kept from the networks, and has only a dev split, gives that to the weights."""
    if mined.name not in recipe.sets_for("weights") or mined.of("train"):
        return mined
    return replace(mined, queries=[replace(query, split="train") for query in mined.of("dev")])


def fit_into(
    output: Path,
    recipe: Recipe,
    data: Data,
    *,
    background: Sequence[FileDocument] = (),
    deadline: Deadline = NO_DEADLINE,
    runtime: Runtime,
    judges: bool = True,
) -> tuple[Fitted, Verdict | None] | None:
    """Train a checkpoint into ``output``, and compare it with the one that it started from.

    A checkpoint there is replaced only by one that is complete and of use. Until then, the work lies beside it.
    Of several processes, only the first returns the result.
    """
    if not data.count("train"):
        raise InputError("The data has no train split.")
    start, folder = starting_point(recipe), output.resolve()
    settings, work = digest_settings(recipe, start), folder.with_name(f"{folder.name}.work")
    digested = data.digested(settings, ["train", "dev"], in_own_languages=recipe.sets_for("weights"))
    sets = [_all_for_weights(with_features(mined, start), recipe) for mined in digested]
    _require_enough_links(sets)
    if background:
        digests = [record.digest for record in digest_all(background, settings)]
        start = replace(start, idf=count_by_language(digests, recipe.min_term_frequency))
    elif not recipe.start_from:
        start = replace(start, idf=count_terms(sets, recipe.min_term_frequency))
    if (light := start.config.light) and light.token_states and not start.tower.projection:
        projection = fitted_projection(sets, start.tower, light.width, runtime)
        start = replace(start, changes=start.changes | {"projection": projection.file})
    work.mkdir(parents=True, exist_ok=True)
    fitting = TrainingRun(recipe=recipe, data=sets, work=work, deadline=deadline, runtime=runtime)
    if not (fitted := fitting.run(start)):
        return None
    verdict = _verdict(str(output), fitting, start, fitted.checkpoint) if judges else None
    if verdict and verdict.is_useless and (folder / CONFIG_FILE).exists():
        shutil.rmtree(work)
        raise InputError(f"{verdict} The checkpoint that was in {output} is still there.")
    _publish(folder, work, fitted.checkpoint, model_card(folder.name, recipe, sets, fitted))
    return fitted, verdict


def _publish(folder: Path, work: Path, checkpoint: Checkpoint, card: str) -> None:
    """Put the checkpoint in ``folder`` with its card and its curves, and delete the work files."""
    draft, replaced = work / "draft", work / "replaced"
    shutil.rmtree(draft, ignore_errors=True)
    checkpoint.save(draft)
    (draft / CARD_FILE).write_text(card, "utf-8")
    if folder.exists():
        shutil.rmtree(replaced, ignore_errors=True)
        folder.rename(replaced)
    draft.rename(folder)
    for curves in work.glob("*/events.*"):
        (folder / "curves" / curves.parent.name).mkdir(parents=True, exist_ok=True)
        curves.rename(folder / "curves" / curves.parent.name / curves.name)
    shutil.rmtree(work)


def _require_enough_links(data: Sequence[Mined]) -> None:
    links = [len(mined.of("train")) for mined in data if mined.find == SAME_SUBJECT.name]
    if any(links) and sum(links) < _LEAST_LINKING:
        raise InputError(
            f"The train split has {sum(links)} articles with links, and needs {_LEAST_LINKING}. "
            "Fewer would make the weights worse."
        )


def _verdict(name: str, run: TrainingRun, start: Checkpoint, fitted: Checkpoint) -> Verdict | None:
    """Judge on dev. If only weights were fitted and the queries are few, judge on all of them by cross-validation."""
    recipe = run.recipe
    rival = load_checkpoint(recipe.start_from) if recipe.start_from else None
    sets = [mined for mined in run.data if recipe.roles.get(mined.name, "weights") == "weights"]
    if rival and not all(scoring_in(rival.config, mined.find_for(rival.config.relation)) for mined in sets):
        rival = None
    rival_name = recipe.start_from if rival else None
    dev, train = (sum(len(mined.of(split)) for mined in sets) for split in ("dev", "train"))
    is_few = dev < _FEW_DEV_QUERIES and dev + train <= _MOST_CROSS_VALIDATED
    if is_few and recipe.held_out and not recipe.trainings and len(sets) == len(run.data):
        # A fold may have nothing to learn from.
        with suppress(InputError):
            return Verdict(name, rival_name, "cross-validated", list(_cross_validated(run, start, rival)))
    contests = list(_on_dev(replace(run, data=sets), fitted, rival))
    return Verdict(name, rival_name, "dev", contests) if contests else None


def _cross_validated(run: TrainingRun, start: Checkpoint, rival: Checkpoint | None) -> Iterator[Contest]:
    for fold in range(_FOLDS):
        data = [_with_fold_as_dev(mined, fold) for mined in run.data]
        again = replace(run, data=data, deadline=run.deadline.share(1 / (_FOLDS - fold)))
        if fitted := again.run(start):
            yield from _on_dev(again, fitted.checkpoint, rival)


def _on_dev(run: TrainingRun, checkpoint: Checkpoint, rival: Checkpoint | None) -> Iterator[Contest]:
    samples = [mined for mined in map(_with_dev_sample, run.data) if any(query.related for query in mined.queries)]
    for done, sample in enumerate(samples):
        deadline = run.deadline.share(_JUDGING_SHARE / (len(samples) - done))
        yield contest(checkpoint, rival, sample, run.runtime, run.work, deadline)


def _with_dev_sample(mined: Mined) -> Mined:
    """Return the set with only the dev queries that it is judged on, in no order."""
    queries = mined.of("dev")
    return replace(
        mined, queries=random.Random(0).sample(queries, min(len(queries), _MOST_JUDGED[mined.kind == "pairs"]))
    )


def _with_fold_as_dev(mined: Mined, fold: int) -> Mined:
    queries = [*mined.of("train"), *mined.of("dev")]
    folds = {story: turn % _FOLDS for turn, story in enumerate(sorted({query.story for query in queries}))}
    return replace(
        mined, queries=[replace(query, split="dev" if folds[query.story] == fold else "train") for query in queries]
    )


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
        markdown_table(["Set", "Labels", "Size"], [[mined.name, mined.kind, mined.summary()] for mined in data]),
        "## Training",
        _training(fitted),
        f"The last weights and the calibration were fitted on {fitted.weighed_on:,} queries or pairs of "
        f"{'train' if recipe.held_out else 'dev'} that this run's networks did not train on.",
        _gains(fitted),
        "## Recipe",
        f"```yaml\n{yaml.safe_dump(recipe.model_dump(exclude={'notes'}, exclude_unset=True), sort_keys=False)}```",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _training(fitted: Fitted) -> str:
    rows = [
        [
            name,
            f"{network.steps:,}",
            str(network.best_epoch),
            f"{network.dev['loss']:.3f}" if network.dev else "no dev split",
        ]
        for name, network in fitted.trained.items()
    ]
    return (
        markdown_table(["Network", "Steps", "Epoch kept", "Its loss on dev"], rows)
        if rows
        else "No network was changed."
    )


def _gains(fitted: Fitted) -> str:
    rows = [[find, stage, f"{gain:.2f}"] for (find, stage), gain in fitted.gains.items()]
    return markdown_table(["Find", "Network", "What it adds to nDCG@10 there"], rows) if rows else ""
