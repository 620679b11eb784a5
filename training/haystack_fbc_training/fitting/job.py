"""One run of ``fit``, from its arguments to a finished folder."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc_training.data.mined import Mined
from haystack_fbc_training.data.preparing import digest_all, fitted_projection, with_features
from haystack_fbc_training.data.sources import Data
from haystack_fbc_training.fitting.card import CARD_FILE, model_card
from haystack_fbc_training.fitting.fit import Fitted, Fitting, count_by_language, count_terms
from haystack_fbc_training.fitting.start import digest_settings, starting_point
from haystack_fbc_training.recipe import Recipe


def _all_for_weights(mined: Mined, recipe: Recipe) -> Mined:
    """A set that is kept from the networks, and has only a dev split, gives that to the weights."""
    if mined.name not in recipe.sets_for("weights") or mined.of("train"):
        return mined
    return replace(mined, queries=[replace(each, split="train") for each in mined.of("dev")])


def work_folder(output: Path) -> Path:
    return output.resolve().with_name(f"{output.resolve().name}.work")


def fit_into(
    output: Path,
    recipe: Recipe,
    data: Data,
    *,
    background: Sequence[FileDocument] = (),
    minutes: float | None = None,
    runtime: Runtime,
) -> Fitted | None:
    """Train a checkpoint into ``output``.

    The folder's contents are replaced only once the new checkpoint is complete.
    """
    if not data.count("train"):
        raise InputError("The data has no train split.")
    start, work = starting_point(recipe), work_folder(output)
    settings = digest_settings(recipe, start)
    digested = data.digested(settings, ["train", "dev"], in_own_languages=recipe.sets_for("weights"))
    sets = [_all_for_weights(with_features(each, start), recipe) for each in digested]
    if background:
        digests = [record.digest for record in digest_all(background, settings)]
        start = replace(start, idf=count_by_language(digests, recipe.min_term_frequency))
    elif not recipe.start_from:
        start = replace(start, idf=count_terms(sets, recipe.min_term_frequency))
    if (light := start.config.light) and light.token_states and not start.tower.projection:
        projection = fitted_projection(sets, start.tower, light.width, runtime)
        start = replace(start, changes=start.changes | {"projection": projection.file})
    work.mkdir(parents=True, exist_ok=True)
    if fitted := Fitting(recipe=recipe, data=sets, work=work, minutes=minutes, runtime=runtime).run(start):
        draft, replaced = work / "draft", work / "replaced"
        shutil.rmtree(draft, ignore_errors=True)
        fitted.checkpoint.save(draft)
        (draft / CARD_FILE).write_text(model_card(output.resolve().name, recipe, sets, fitted), "utf-8")
        if output.exists():
            shutil.rmtree(replaced, ignore_errors=True)
            output.resolve().rename(replaced)
        draft.rename(output.resolve())
    return fitted
