"""Whole documents as queries: against the peers, stage by stage, in running stories and in other languages."""

import random
import shutil
from argparse import Namespace
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from haystack import Document
from sklearn.metrics import f1_score

from benchmarks import peers, product
from benchmarks.collection import Collection, Fields, Run, as_run, b_cubed, read_lines, without
from benchmarks.product import SAME_EVENT, SAME_STORY
from benchmarks.running import Cell, Row, Table, cached, transposed
from haystack_fbc import FaissStore, FBCRanker
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc_training.data.pairs import Pair, read_pair_set
from haystack_fbc_training.data.sources import read_data
from haystack_fbc_training.evaluation.evaluate import evaluate_data
from haystack_fbc_training.evaluation.metrics import best_threshold

_PEER_SETS = ("news-politics", "news-local", "papers-ml", "papers-physics")
_EVENT_SETS = ("news-politics", "news-local", "news-events")
_NETWORK_SETS = ("news-politics", "news-stories", "links-boston-sports")
_LANGUAGE_SETS = ("news-languages", "news-translated", "news-politics", "news-stories", "news-stories-zh")
_CROSS_ENCODED_QUERIES = 100
_RESAMPLES = 1_000


def beside_peers(options: Namespace) -> Table:
    """Return nDCG@10 for the product and each peer, with a column for each set."""
    columns = {}
    for name in options.sets or _PEER_SETS:
        collection = Collection.read(options.data / name, options.split)
        runs = _our_runs(collection, options.work) | _peer_runs(collection, options.work, options.dtype)
        columns[name] = {system: collection.ndcg(run) for system, run in runs.items()}
    return transposed(columns)


def _our_runs(collection: Collection, work: Path) -> dict[str, Run]:
    preset, field, find = ("citations", "references", ()) if collection.is_papers else ("news", "date", SAME_EVENT)
    whole = product.index(collection.documents, work / collection.name, preset)
    text_only = product.index_without(field, collection.documents, whole, preset)
    return {
        system: as_run(product.related(folder, list(collection.related), *find))
        for system, folder in (("haystack-fbc", whole), ("haystack-fbc, text only", text_only))
    }


def _peer_runs(collection: Collection, work: Path, dtype: str) -> dict[str, Run]:
    runs = peers.first_stages(collection, work, dtype)
    # The cross-encoder takes seconds a query.
    sample = random.Random(0).sample(sorted(collection.related), min(_CROSS_ENCODED_QUERIES, len(collection.related)))
    hybrid = {query: runs["Usual hybrid"][query] for query in sample}
    file = work / f"{collection.name}-{collection.split}-{dtype}-cross-encoder.json"
    reranked = cached(file, partial(peers.cross_encode, collection, hybrid, dtype))
    return runs | {f"Usual hybrid, on {len(sample)} queries": hybrid, "The same, then the cross-encoder": reranked}


def scores(options: Namespace) -> Table:
    """Return how far the scores for the same event can be trusted."""
    rows = {}
    for name in options.sets or _EVENT_SETS:
        collection = Collection.read(options.data / name, options.split)
        folder = product.index(collection.documents, options.work / name, "news")
        rows[name] = collection.score_figures(product.related(folder, list(collection.related), *SAME_EVENT))
    return transposed(rows)


def networks(options: Namespace) -> Table:
    """Return what each network adds to nDCG@10, as ``haystack-fbc-train evaluate`` measures it on mined sets."""
    rows = {}
    for name in options.sets or _NETWORK_SETS:
        for result in evaluate_data(options.model, read_data([options.mined / name]), options.split, Runtime()):
            signals, light, fbc = (result.ranking[stage]["ndcg@10"] for stage in ("signals", "light", "fbc"))
            rows[f"{result.name}, {result.case}"] = {
                "The signals": signals.value,
                "The light matcher adds": f"{light - signals:+}",
                "FBC adds": f"{fbc - light:+}",
                "Calibration error, %": result.classifying["fbc"]["calibration_error"].value,
            }
    return rows


def same_event_marks(options: Namespace) -> Table:
    """Return the precision and recall of the mark ``same event``, on articles without dates."""
    rows = {}
    for name in options.sets or ["news-politics"]:
        collection = Collection.read(options.data / name, options.split)
        whole = product.index(collection.documents, options.work / name, "news")
        undated = product.index_without("date", collection.documents, whole, "news")
        for title, flags in ((name, ()), (f"{name}, --fast", ("--fast",))):
            hits = [
                (hit["evidence"]["when"] == "same event", hit["id"] in collection.related[query])
                for query, results in product.related(undated, list(collection.related), *flags).items()
                for hit in results
            ]
            is_marked, is_labelled = np.array(hits).T
            rows[title] = {
                "Marked results that are labelled so, %": 100 * is_labelled[is_marked].mean(),
                "Labelled results that are marked, %": 100 * is_marked[is_labelled].mean(),
            }
    return rows


def stories(options: Namespace) -> Table:
    """Return how well running stories are found and grouped."""
    collection = Collection.read(options.data / "news-stories", options.split)
    labels = read_lines(options.data / collection.name / "stories.jsonl.gz")
    story_of = {row["id"]: row["story"] for row in labels if row["split"] == options.split}
    training = {row["id"]: row["story"] for row in labels if row["split"] == "train"}
    columns = story_figures(collection, story_of, training, options.work)
    whole = product.index(collection.documents, options.work / collection.name, "news")
    groups = cached(Path(f"{whole}-in-ten-runs.json"), partial(_grouped_in_ten_runs, whole))
    columns["With dates"]["Our B-cubed F1, in ten runs"] = b_cubed(groups, story_of)
    return transposed(columns)


def story_figures(
    collection: Collection, story_of: dict[str, str], training: dict[str, str], work: Path, *flags: str
) -> dict[str, dict[str, Cell]]:
    """Return the figures of ``--find same-story`` and of ``stories``, with dates and without.

    :param training: The stories on which the peer chooses its threshold for grouping.
    """
    whole = product.index(collection.documents, work / collection.name, "news")
    undated = product.index_without("date", collection.documents, whole, "news")
    peer_runs, columns = peers.first_stages(collection, work, "float32"), {}
    for title, folder, peer in (("With dates", whole, "Tuned peer"), ("Without", undated, "Tuned, text only")):
        results = product.related(folder, list(collection.related), *SAME_STORY, *flags)
        columns[title] = {
            "nDCG@10": collection.ndcg(as_run(results)),
            "The tuned peer": collection.ndcg(peer_runs[peer]),
            **collection.score_figures(results),
            "B-cubed F1": b_cubed(product.stories(folder, *flags), story_of),
        }
    columns["With dates"]["Average linkage on the peer's scores"] = b_cubed(
        peers.grouped(collection, training, work), story_of
    )
    return columns


def _grouped_in_ten_runs(whole: Path) -> list[list[str]]:
    """Group an archive as it grows, with a tenth of the articles at a time, in the order of their dates."""
    growing = Path(f"{whole}-growing", "index")
    shutil.rmtree(growing.parent, ignore_errors=True)
    growing.parent.mkdir()
    with closing(FaissStore(whole)) as store:
        documents = sorted(store.filter_documents(), key=lambda document: document.meta.get("date") or "")
    for tenth in np.array_split(np.arange(len(documents)), 10):
        with closing(FaissStore(growing)) as store:
            store.write_documents([documents[index] for index in tenth])
        groups = product.stories(growing)
    return groups


def languages(options: Namespace) -> Table:
    """Return the figures of ``news-multilingual`` in each language. No document keeps its ``language`` field."""
    rows = {}
    for name in options.sets or _LANGUAGE_SETS:
        collection = Collection.read(options.data / name, options.split)
        documents = without("language", collection.documents)
        folder = product.index(documents, options.work / f"{name}-multilingual", "news-multilingual")
        results = product.related(folder, list(collection.related), *(SAME_STORY if "stories" in name else SAME_EVENT))
        language_of = {document["id"]: document.get("language") for document in collection.documents}
        groups = {name: results}
        for query, hits in results.items():
            if language_of[query]:
                groups.setdefault(f"{name}, {language_of[query]}", {})[query] = hits
        for title, group in sorted(groups.items()):
            rows[title] = {"nDCG@10": collection.ndcg(as_run(group))} | collection.score_figures(group)
    return rows


def chinese(options: Namespace) -> Table:
    """Return the figures of ``news-zh`` and of TF-IDF, on running stories, short pairs and halves of articles."""
    collection = Collection.read(options.data / "news-stories-zh", options.split)
    folder = product.index(collection.documents, options.work / collection.name, "news-zh")
    results = product.related(folder, list(collection.related), *SAME_STORY)
    rows = {
        "news-stories-zh: nDCG@10": {"news-zh": collection.ndcg(as_run(results))},
        "news-stories-zh: calibration error": {"news-zh": collection.score_figures(results)["Calibration error"]},
    }
    articles = read_lines(options.data / "news-chinese" / "documents.jsonl.gz")
    halves = {"news-chinese: second halves whose first half comes first, %": _halves(articles, options.work)}
    return rows | _short_pairs(options) | halves


def _short_pairs(options: Namespace) -> Table:
    pairs = read_pair_set(sorted((options.data / "pairs-sohu").glob("*.jsonl.gz")), [], None)
    dev_labels, dev_scores = _pair_scores(pairs, "dev", options.work)
    labels, test_scores = _pair_scores(pairs, "test", options.work)
    resamples = np.random.default_rng(0).integers(len(labels), size=(_RESAMPLES, len(labels)))
    at_best, at_devs = {}, {}
    for system, scores in test_scores.items():
        spread = np.std([best_threshold(scores[rows], labels[rows])["f1"] for rows in resamples])
        at_best[system] = f"{best_threshold(scores, labels)['f1']:.1f} ± {1.96 * spread:.1f}"
        threshold = best_threshold(dev_scores[system], dev_labels)["threshold"]
        at_devs[system] = f"{100 * f1_score(labels, scores >= threshold):.1f} at {threshold:.2f}"
    return {"pairs-sohu: F1 at the best threshold": at_best, "pairs-sohu: F1 at dev's threshold": at_devs}


def _pair_scores(pairs: list[Pair], split: str, work: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the labels of one split's pairs, and each system's scores."""
    pairs = [pair for pair in pairs if pair.split == split]
    texts = [[side.content for side in pair.sides] for pair in pairs]

    def score() -> list[float]:
        ranker = FBCRanker(model="news-zh")
        return [ranker.run(query=a, documents=[Document(content=b)])["documents"][0].score for a, b in texts]

    matrix = peers.tfidf(chinese=True).fit_transform([text for both in texts for text in both])
    return np.array([pair.label for pair in pairs]), {
        "news-zh": np.array(cached(work / f"pairs-sohu-{split}.json", score)),
        "TF-IDF": np.ravel(matrix[::2].multiply(matrix[1::2]).sum(1)),
    }


def _halves(articles: list[Fields], work: Path) -> Row:
    firsts, seconds = [], []
    for article in articles:
        cut = len(article["content"]) // 2
        firsts.append({"id": article["id"], "title": article["title"], "content": article["content"][:cut]})
        seconds.append({"id": f"{article['id']}-second", "content": article["content"][cut:]})
    run = as_run(product.related(product.index(firsts, work / "news-chinese", "news-zh"), seconds, *SAME_EVENT))
    texts = [f"{half.get('title', '')} {half['content']}" for half in (*firsts, *seconds)]
    matrix = peers.tfidf(chinese=True).fit_transform(texts)
    nearest = (matrix[len(firsts) :] @ matrix[: len(firsts)].T).toarray().argmax(1)
    return {
        "news-zh": 100.0 * np.array([run[f"{first['id']}-second"][0] == first["id"] for first in firsts]),
        "TF-IDF": 100.0 * (nearest == np.arange(len(firsts))),
    }
