"""Print how news-zh and character TF-IDF do on short pairs, on the halves of long articles, and on running stories."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, precision_recall_curve

from benchmarks import product
from benchmarks.collection import Collection, read_lines, with_interval
from benchmarks.running import arguments, kept, print_table
from benchmarks.thresholds import trust
from haystack_fbc_training.data.pairs import Pair, read_pair_set

_RESAMPLES = 1_000


def main() -> None:
    options = arguments(__doc__).parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    pairs = read_pair_set(sorted((options.data / "pairs-sohu").glob("*.jsonl.gz")), [], None)
    dev, test = (_scored(pairs, split, options.work) for split in ("dev", "test"))
    articles = read_lines(options.data / "news-chinese" / "documents.jsonl.gz")
    print_table(
        {
            "Pairs: F1 at the best threshold": {name: _f1_with_interval(*each) for name, each in test.items()},
            "F1 at dev's threshold": {name: _f1_at(_best(*dev[name])[1], *each) for name, each in test.items()},
            "Second halves whose first half comes first, %": _halves(articles, options.work),
        }
    )
    print_table({"news-stories-zh": _stories(Collection.read(options.data / "news-stories-zh", "test"), options.work)})


def _stories(collection: Collection, work: Path) -> dict[str, str]:
    folder = product.index(collection.documents, work / collection.name, "news-zh")
    results = product.related(folder, list(collection.related), Path(f"{folder}.run"), *product.SAME_STORY)
    return {"nDCG@10": with_interval(collection.ndcg(product.as_run(results)))} | trust(collection, results)


def _scored(pairs: list[Pair], split: str, work: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each system's scores for the pairs of one split, with their labels."""
    texts = [[side.content for side in pair.sides] for pair in pairs if pair.split == split]

    def ours() -> list[float]:
        from haystack import Document

        from haystack_fbc import FBCRanker

        ranker = FBCRanker(model="news-zh")
        return [ranker.run(query=a, documents=[Document(content=b)])["documents"][0].score for a, b in texts]

    vectors = _tfidf([text for both in texts for text in both])
    scores = {
        "haystack-fbc": kept(work / f"pairs-sohu-{split}.json", ours),
        "TF-IDF": vectors[::2].multiply(vectors[1::2]).sum(1),
    }
    labels = np.array([pair.label for pair in pairs if pair.split == split])
    return {name: (np.ravel(each), labels) for name, each in scores.items()}


def _halves(articles: list[dict[str, Any]], work: Path) -> dict[str, str]:
    firsts, seconds = [], []
    for each in articles:
        cut = len(each["content"]) // 2
        firsts.append({"id": each["id"], "title": each["title"], "content": each["content"][:cut]})
        seconds.append({"id": f"{each['id']}-second", "content": each["content"][cut:]})
    folder = product.index(firsts, work / "news-chinese", "news-zh")
    run = product.as_run(product.related(folder, seconds, work / "news-chinese.run", *product.SAME_EVENT))
    vectors = _tfidf([f"{each.get('title', '')} {each['content']}" for each in (*firsts, *seconds)])
    nearest = (vectors[len(firsts) :] @ vectors[: len(firsts)].T).toarray().argmax(1)
    found = {
        "haystack-fbc": [run[second["id"]][0] == first["id"] for first, second in zip(firsts, seconds, strict=True)],
        "TF-IDF": nearest == np.arange(len(firsts)),
    }
    return {name: with_interval(100 * np.array(each)) for name, each in found.items()}


def _tfidf(texts: list[str]) -> Any:
    return TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True).fit_transform(texts)


def _best(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The best F1, and its threshold."""
    precision, recall, thresholds = precision_recall_curve(labels, scores)
    f1 = 200 * precision * recall / (precision + recall).clip(min=1e-9)
    return f1.max(), thresholds[f1.argmax()]


def _f1_at(threshold: float, scores: np.ndarray, labels: np.ndarray) -> str:
    return f"{100 * f1_score(labels, scores >= threshold):.1f} at {threshold:.2f}"


def _f1_with_interval(scores: np.ndarray, labels: np.ndarray) -> str:
    resamples = np.random.default_rng(0).integers(len(labels), size=(_RESAMPLES, len(labels)))
    spread = np.std([_best(scores[places], labels[places])[0] for places in resamples])
    return f"{_best(scores, labels)[0]:.1f} ± {1.96 * spread:.1f}"


if __name__ == "__main__":
    main()
