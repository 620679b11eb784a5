"""The part of benchmarks.languages that fits news-multilingual again without a language, and scores that language."""

from argparse import Namespace
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from benchmarks import collection, product
from benchmarks.collection import read_lines, with_interval
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc_training.data.mined import Mined
from haystack_fbc_training.data.sources import read_data
from haystack_fbc_training.fitting.job import fit_into
from haystack_fbc_training.recipe import load_recipe

_EVENT_SETS = ("news-languages", "news-translated", "news-politics", "news-local", "news-events")
# The last turn has the languages that only news-translated has.
_TURNS = (("de",), ("es",), ("ar",), ("fr", "id", "it", "pl", "pt", "ru", "tr", "zh"))


def left_out_in_turn(
    indexed: Callable[[str], tuple[collection.Collection, Path]], options: Namespace
) -> dict[str, dict[str, str]]:
    rows = {}
    for languages in _TURNS:
        model, label = _fitted_without(languages, options), "-".join(languages)
        for labelled, folder in map(indexed, _EVENT_SETS[:2]):
            ids = [each["id"] for each in labelled.documents if each["language"] in languages]
            if queries := [id_ for id_ in ids if id_ in labelled.related]:
                output = Path(f"{folder}-no-{label}.run")
                found = product.related(folder, queries, output, "--model", model, *product.SAME_EVENT)
                rows[f"{labelled.name}, {label}"] = {"Left out": with_interval(labelled.ndcg(product.as_run(found)))}
    return rows


def _fitted_without(languages: Collection[str], options: Namespace) -> Path:
    """The weights for events, and the term counts, see no document in these languages."""
    if not (output := options.work / f"without-{'-'.join(languages)}").exists():
        files = [options.data / name / "documents.jsonl.gz" for name in _EVENT_SETS[:2]]
        hidden = {each["id"] for file in files for each in read_lines(file) if each["language"] in languages}
        data = read_data([options.mined / name for name in _EVENT_SETS])
        data = replace(data, collections=[_without(each, hidden) for each in data.collections])
        fit_into(output, load_recipe("news-multilingual", []), data, runtime=Runtime())
    return output


def _without(mined: Mined, hidden: set[str]) -> Mined:
    def shown(places: list[int]) -> list[int]:
        return [place for place in places if mined.records[place].id not in hidden]

    queries = [
        replace(each, related=shown(each.related), candidates=shown(each.candidates))
        for each in mined.of("train")
        if shown([each.place])
    ]
    return replace(mined, queries=queries)
