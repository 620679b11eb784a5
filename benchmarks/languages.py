"""Print how well news-multilingual does in each language. No document keeps its language field."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks import product
from benchmarks.collection import Collection, read_lines, with_interval
from benchmarks.running import arguments, kept, print_rows
from benchmarks.thresholds import trust

PRESET = "news-multilingual"

_SETS = ("news-languages", "news-translated", "news-politics", "news-stories", "news-stories-zh")


def main() -> None:
    parts = {"ranking": _ranking, "pairs": _pairs}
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


if __name__ == "__main__":
    main()
