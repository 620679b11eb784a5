"""Print the accuracy and F1 of a threshold on a cosine, on pairs-aan. The threshold is the most accurate one on dev."""

import numpy as np
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score, roc_curve

from benchmarks.collection import read_lines
from benchmarks.running import arguments, print_rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    documents, pairs = (read_lines(options.data / "pairs-aan" / f"{name}.jsonl.gz") for name in ("documents", "pairs"))
    texts = [document["content"] for document in documents]
    row_of = {document["id"]: row for row, document in enumerate(documents)}
    left, right = ([row_of[pair[side]] for pair in pairs] for side in ("id_a", "id_b"))
    labels, splits = (np.array([pair[key] for pair in pairs]) for key in ("label", "split"))

    tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
    vectors = SentenceTransformer(options.encoder).encode(texts, normalize_embeddings=True)
    cosines = {
        "TF-IDF": np.asarray(tfidf[left].multiply(tfidf[right]).sum(1)).ravel(),
        options.encoder: (vectors[left] * vectors[right]).sum(1),
    }
    rows, dev, scored = {}, splits == "dev", splits == options.split
    for name, cosine in cosines.items():
        predicted = cosine[scored] >= most_accurate_threshold(cosine[dev], labels[dev])
        rows[name] = {
            "Accuracy": f"{100 * accuracy_score(labels[scored], predicted):.1f}",
            "F1": f"{100 * f1_score(labels[scored], predicted):.1f}",
        }
    print_rows(rows)


def most_accurate_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    false_rate, true_rate, thresholds = roc_curve(labels, scores)
    correct = true_rate * labels.sum() + (1 - false_rate) * (1 - labels).sum()
    return float(thresholds[correct.argmax()])


if __name__ == "__main__":
    main()
