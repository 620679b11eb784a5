"""Print how news-zh and character TF-IDF do on short pairs, and at joining the halves of long articles."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import precision_recall_curve

from benchmarks import product
from benchmarks.collection import read_lines, with_interval
from benchmarks.running import arguments, kept, print_table

_RESAMPLES = 1_000


def main() -> None:
    options = arguments(__doc__).parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    pairs = read_lines(options.data / "pairs-sohu" / "test.jsonl.gz")
    articles = read_lines(options.data / "news-chinese" / "documents.jsonl.gz")
    print_table(
        {
            "Pairs: F1 at the best threshold": _pairs(pairs, options.work),
            "Second halves whose first half comes first, %": _halves(articles, options.work),
        }
    )


def _pairs(pairs: list[dict[str, Any]], work: Path) -> dict[str, str]:
    def ours() -> list[float]:
        from haystack import Document

        from haystack_fbc import FBCRanker

        ranker = FBCRanker(model="news-zh")
        results = (ranker.run(query=each["text_a"], documents=[Document(content=each["text_b"])]) for each in pairs)
        return [result["documents"][0].score for result in results]

    vectors = _tfidf([pair[side] for pair in pairs for side in ("text_a", "text_b")])
    scores = {
        "haystack-fbc": kept(work / "pairs-sohu.json", ours),
        "TF-IDF": vectors[::2].multiply(vectors[1::2]).sum(1),
    }
    labels = np.array([pair["label"] for pair in pairs])
    return {name: _f1_with_interval(np.ravel(each), labels) for name, each in scores.items()}


def _halves(articles: list[dict[str, Any]], work: Path) -> dict[str, str]:
    firsts, seconds = [], []
    for each in articles:
        cut = len(each["content"]) // 2
        firsts.append({"id": each["id"], "title": each["title"], "content": each["content"][:cut]})
        seconds.append({"id": f"{each['id']}-second", "content": each["content"][cut:]})
    folder = product.index(firsts, work / "news-chinese", "news-zh")
    run = product.as_run(product.related(folder, seconds, work / "news-chinese.run"))
    vectors = _tfidf([f"{each.get('title', '')} {each['content']}" for each in (*firsts, *seconds)])
    nearest = (vectors[len(firsts) :] @ vectors[: len(firsts)].T).toarray().argmax(1)
    found = {
        "haystack-fbc": [run[second["id"]][0] == first["id"] for first, second in zip(firsts, seconds, strict=True)],
        "TF-IDF": nearest == np.arange(len(firsts)),
    }
    return {name: with_interval(100 * np.array(each)) for name, each in found.items()}


def _tfidf(texts: list[str]) -> Any:
    return TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True).fit_transform(texts)


def _f1_with_interval(scores: np.ndarray, labels: np.ndarray) -> str:
    def best(places: np.ndarray) -> float:
        precision, recall, _ = precision_recall_curve(labels[places], scores[places])
        return 100 * float((2 * precision * recall / (precision + recall).clip(min=1e-9)).max())

    resamples = np.random.default_rng(0).integers(len(labels), size=(_RESAMPLES, len(labels)))
    return f"{best(np.arange(len(labels))):.1f} ± {1.96 * np.std(list(map(best, resamples))):.1f}"


if __name__ == "__main__":
    main()
