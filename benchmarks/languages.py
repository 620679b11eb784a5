"""Print how well news-multilingual does in each language, and what it costs. No document keeps its language field."""

import random
import subprocess
import sys
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import product
from benchmarks.collection import Collection, read_lines, with_interval
from benchmarks.running import arguments, kept, print_rows
from benchmarks.thresholds import trust
from benchmarks.timing import take_turns
from haystack_fbc.jobs.requests import Scope, Wanted, pasted
from haystack_fbc.jobs.searcher import Searcher

PRESET = "news-multilingual"

_SETS = ("news-languages", "news-translated", "news-politics", "news-stories", "news-stories-zh")
_TIMED_QUERIES = 60


def main() -> None:
    parts = {"ranking": _ranking, "pairs": _pairs, "speed": _speed}
    parser = arguments(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", default=_SETS)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        print_rows(parts[part](options))


def indexed(name: str, options: Namespace) -> tuple[Collection, Path]:
    collection = Collection.read(options.data / name, options.split)
    documents = ({key: value for key, value in each.items() if key != "language"} for each in collection.documents)
    return collection, product.index(documents, options.work / f"{name}-multilingual", PRESET)


def _ranking(options: Namespace) -> dict[str, dict[str, str]]:
    rows = {}
    for name in options.sets:
        collection, folder = indexed(name, options)
        find = product.SAME_STORY if "stories" in name else product.SAME_EVENT
        results = product.related(folder, list(collection.related), Path(f"{folder}-{options.split}.run"), *find)
        languages = {each["id"]: each.get("language") for each in collection.documents}
        groups = {name: results} | {
            f"{name}, {language}": {id_: hits for id_, hits in results.items() if languages[id_] == language}
            for language in sorted(set(filter(None, languages.values())))
        }
        for title, some in groups.items():
            rows[title] = {"nDCG@10": with_interval(collection.ndcg(product.as_run(some)))} | trust(collection, some)
    return rows


def _pairs(options: Namespace) -> dict[str, dict[str, str]]:
    from haystack import Document

    from haystack_fbc import FBCRanker

    folder = options.data / "news-languages"
    documents = {
        each["id"]: Document(content=each["content"], meta={"title": each.get("title")})
        for each in read_lines(folder / "documents.jsonl.gz")
    }
    pairs = [each for each in read_lines(folder / "pairs.jsonl.gz") if each["split"] == options.split]

    def score() -> list[float]:
        ranker = FBCRanker(model=PRESET)
        return [ranker.run(documents[each["id_a"]], [documents[each["id_b"]]])["documents"][0].score for each in pairs]

    scores = np.array(kept(options.work / f"news-languages-pairs-{options.split}.json", score))
    # A low grade means alike.
    likeness, languages = -np.array([each["grade"] for each in pairs]), np.array([each["language"] for each in pairs])
    groups = {"All pairs": np.ones(len(pairs), bool)} | {each: languages == each for each in sorted(set(languages))}
    return {name: {"Pearson's r": f"{np.corrcoef(scores[at], likeness[at])[0, 1]:.3f}"} for name, at in groups.items()}


def _speed(options: Namespace) -> dict[str, dict[str, str]]:
    """Each query is a new text. The English preset reads articles of news-politics, and ours those of two sets."""
    politics, in_english = indexed("news-politics", options)
    systems = {
        "news": (politics, product.index(politics.documents, options.work / politics.name, "news")),
        f"{PRESET}, in English": (politics, in_english),
        f"{PRESET}, in German, Spanish and Arabic": indexed("news-languages", options),
    }
    asking = {name: partial(_ask, Searcher(Scope(index=str(folder))), each) for name, (each, folder) in systems.items()}
    timed = take_turns(asking, range(_TIMED_QUERIES + 3))
    return {
        name: each.cells()
        | {"Ratio": f"{each.median / timed['news'].median:.2f}", "Memory, MB": _peak_megabytes(*systems[name])}
        for name, each in timed.items()
    }


def _ask(searcher: Searcher, collection: Collection, seed: int) -> Any:
    article = random.Random(seed).choice(collection.documents)
    query = pasted(article["content"], "An article", title=article.get("title"), date=article.get("date"))
    return searcher.related(replace(query, id=article["id"]), Wanted(find="same-event"))


def _peak_megabytes(collection: Collection, folder: Path) -> str:
    """The peak of a command that answers some new texts, as Linux counts it."""
    texts = ({"title": each.get("title"), "content": each["content"]} for each in collection.documents[:_TIMED_QUERIES])
    command = [product.COMMAND, "related", "--index", folder, "--json", "--file"]
    # A child starts with its parent's peak, so a small process stands between.
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    file = product.write_lines(folder.with_name("texts.jsonl"), texts)
    return subprocess.check_output([sys.executable, "-c", watcher, *command, file], text=True).strip()


if __name__ == "__main__":
    main()
