"""How well ``--by sentence`` suggests the links that writers put in their texts.

Each outlet is scored with anchor weights that were fitted on the others. Those that all the outlets' train splits give
are written to ``anchors.json`` in the work folder, and are the checkpoints' ``anchors``.
"""

import random
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from benchmarks import product
from benchmarks.collection import Collection, Fields, read_lines
from benchmarks.left_out.finds import SPANISH
from benchmarks.left_out.refitting import outlet_of
from benchmarks.running import Row, Table, cached, mean_row
from haystack_fbc.jobs.linking import candidates_for_links, targets_of
from haystack_fbc.jobs.searcher import QueryOptions, Searcher, SearcherSettings, pasted
from haystack_fbc.models.config import AnchorWeights
from haystack_fbc.ranking.anchors import Anchor, Draft, Features, Target, choose_anchors
from haystack_fbc.text.digest import detected_language
from haystack_fbc.text.linkable import linkable_sentences
from haystack_fbc.text.sentences import Span

Choice = tuple[list[Features], list[float]]
"""The alternatives, and how right each is."""

_SETS = ("links-18f", "links-digital-gov", "links-opensuse", "links-rust", "links-spotlight-pa")
_SUGGESTED, _FITTED_ARTICLES, _ASKED_ARTICLES, _PULL = 5, 120, 200, 1e-3
# On the dev splits, this keeps about 57% of the writers' targets.
_THRESHOLD = 0.04


class Written(NamedTuple):
    target: str
    sentence: Span
    anchor: Span


class Article(NamedTuple):
    content: str
    written: list[Written]
    draft: Draft
    candidates: list[Target]
    linked: list[Target]
    """The writer's targets, whether or not they are candidates."""
    titles: dict[str, str]


def figures(options: Namespace) -> Table:
    names, rows = options.sets or _SETS, {}
    training = {name: list(_articles(name, "train", _FITTED_ARTICLES, options)) for name in names}
    for name in names:
        weights = _fitted([articles for other, articles in training.items() if outlet_of(other) != outlet_of(name)])
        articles = list(_articles(name, options.split, _ASKED_ARTICLES, options))
        suggested = [choose_anchors(article.candidates, weights, _SUGGESTED) for article in articles]
        rows[name] = _outlet_figures(articles, suggested)
        _print_sample(articles, suggested, options)
    (options.work / "anchors.json").write_text(_fitted(list(training.values())).model_dump_json(indent=1), "utf-8")
    return rows | {"Mean": mean_row(rows)}


def _articles(name: str, split: str, count: int, options: Namespace) -> Iterator[Article]:
    collection, written = Collection.read(options.data / name, split), defaultdict(list)
    documents = {document["id"]: document for document in collection.documents}
    titles = {id_: document["title"] for id_, document in documents.items()}
    for link in read_lines(options.data / name / "links.jsonl.gz"):
        if link["kind"] == "text" and link["target"] in collection.related.get(link["id"], ()):
            start = documents[link["id"]]["content"].find(link["sentence"])
            within = link["sentence"].find(link["anchor"])
            if min(start, within) >= 0:
                anchor = Span(start + within, start + within + len(link["anchor"]))
                written[link["id"]].append(Written(link["target"], Span(start, start + len(link["sentence"])), anchor))
    ids = random.Random(0).sample(sorted(written), min(count, len(written)))
    preset = "news-multilingual" if name == SPANISH else "news"
    with closing(
        Searcher(
            SearcherSettings(index=str(product.index(collection.documents, options.work / f"{name}-plain", preset)))
        )
    ) as searcher:
        idf = searcher.ranker.checkpoint.idf_in(searcher.index.term_counts())
        file = options.work / f"{name}-{split}-candidates.json"
        scores = cached(file, lambda: {id_: _candidates(searcher, documents[id_]) for id_ in ids})
        for id_ in ids:
            content, language = documents[id_]["content"], detected_language(searcher.document(id_).meta)
            draft = Draft(linkable_sentences(content, language), idf, language)
            if draft.sentences:
                candidates = targets_of(searcher, draft, scores[id_])
                linked = targets_of(searcher, draft, {link.target: 1 for link in written[id_]})
                yield Article(content, written[id_], draft, candidates, linked, titles)


def _candidates(searcher: Searcher, article: Fields) -> dict[str, float]:
    """Paste the article without its links, and ask the rest of the archive."""
    query = pasted(article["content"], article["id"], title=article["title"], date=article["date"])
    options = QueryOptions(top_k=_SUGGESTED, filters={"field": "id", "operator": "!=", "value": article["id"]})
    return {result.id: result.score or 0 for result in candidates_for_links(searcher, query, options).related}


def _fitted(outlets: Sequence[list[Article]]) -> AnchorWeights:
    sentence = _softmax([[choice for article in outlet for choice in _sentence_choices(article)] for outlet in outlets])
    phrase = _softmax([[choice for article in outlet for choice in _phrase_choices(article)] for outlet in outlets])
    weights = AnchorWeights(sentence=sentence, phrase=phrase, link={}, threshold=_THRESHOLD)
    link = _softmax(
        [[choice for article in outlet for choice in _link_choices(article, weights)] for outlet in outlets]
    )
    return weights.model_copy(update={"link": link})


def _placed(article: Article) -> Iterator[tuple[Target, Written, int]]:
    """Yield each of the writer's links with the index of its sentence."""
    targets = {target.id: target for target in article.linked}
    for link in article.written:
        for index, sentence in enumerate(article.draft.sentences):
            if link.target in targets and sentence.span.start <= link.anchor.start < sentence.span.end:
                yield targets[link.target], link, index


def _sentence_choices(article: Article) -> Iterator[Choice]:
    for target, _, own in _placed(article):
        yield target.sentence_features, [float(index == own) for index in range(len(target.sentence_features))]


def _phrase_choices(article: Article) -> Iterator[Choice]:
    for target, link, index in _placed(article):
        phrases = target.phrase_features(index)
        shares = [_shared(phrase.span, link.anchor) for phrase, _ in phrases]
        if max(shares, default=0) > 0.5:
            yield [features for _, features in phrases], [float(share == max(shares)) for share in shares]


def _link_choices(article: Article, weights: AnchorWeights) -> Iterator[Choice]:
    """Each proposal competes with making no link, which has no features."""
    for target in article.candidates:
        for anchor, features in target.proposals(weights):
            is_hers = any(link.target == target.id and _shared(anchor.span, link.sentence) for link in article.written)
            yield [features, {}], [float(is_hers), float(not is_hers)]


def _softmax(outlets: Sequence[list[Choice]]) -> Features:
    """Fit the weights by which the right alternatives are likeliest. Each outlet weighs the same."""
    choices = [choice for outlet in outlets for choice in outlet]
    rows = [row for alternatives, _ in choices for row in alternatives]
    if not (names := sorted(set().union(*rows))):
        return {}
    table = np.array([[row.get(name, 0) for name in names] for row in rows], float)
    wanted = np.concatenate([np.array(right) / sum(right) for _, right in choices])
    lengths = np.array([len(right) for _, right in choices])
    shares = np.repeat([1 / len(outlet) / len(outlets) for outlet in outlets for _ in outlet], lengths)
    starts, pull = np.cumsum(lengths) - lengths, _PULL * (np.array(names) != "bias")

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = table @ weights
        logits -= np.repeat(np.maximum.reduceat(logits, starts), lengths)
        logits -= np.repeat(np.log(np.add.reduceat(np.exp(logits), starts)), lengths)
        slopes = shares * (np.exp(logits) - wanted) @ table
        return -(shares * wanted) @ logits + pull @ weights**2 / 2, slopes + pull * weights

    fitted = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x
    return dict(zip(names, fitted.round(2).tolist(), strict=True))


def _outlet_figures(articles: Sequence[Article], suggested: Sequence[dict[str, Anchor]]) -> Row:
    values = defaultdict(list)
    for article, anchors in zip(articles, suggested, strict=True):
        values["Suggestions for an article"].append(float(len(anchors)))
        for target in {link.target for link in article.written}:
            values["The writer's targets that are suggested, %"].append(100.0 * (target in anchors))
            if anchor := anchors.get(target):
                hers = [link for link in article.written if link.target == target]
                values["In the writer's sentence, %"].append(
                    100.0 * any(_shared(anchor.span, link.sentence) for link in hers)
                )
                values["Overlapping the writer's words, %"].append(
                    100.0 * any(_shared(anchor.span, link.anchor) for link in hers)
                )
    return {title: np.array(column) for title, column in values.items()}


def _print_sample(articles: Sequence[Article], suggested: Sequence[dict[str, Anchor]], options: Namespace) -> None:
    every = [(article, *link) for article, anchors in zip(articles, suggested, strict=True) for link in anchors.items()]
    for article, id_, anchor in random.Random(options.seed).sample(every, min(options.sample, len(every))):
        (start, end), text = anchor.sentence.in_text(anchor.span), anchor.sentence.text
        print(f"{text[:start]}[{text[start:end]}]{text[end:]}\n    -> {article.titles[id_]} ({id_})")


def _shared(one: Span, other: Span) -> float:
    """Return the share of the two spans that they have in common."""
    common = min(one.end, other.end) - max(one.start, other.start)
    return max(common, 0) / (max(one.end, other.end) - min(one.start, other.start))
