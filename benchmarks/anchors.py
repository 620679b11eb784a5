"""Print how well ``--by sentence`` places the links that writers put in their texts, with each outlet left out.

It ends with the weights that all the outlets' train splits give, which are those in ``ranking/anchors.py``.
"""

import pickle
import random
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from benchmarks import links
from benchmarks.collection import Collection, read_lines, with_interval
from benchmarks.left_out import fitting_arguments, outlet_of
from benchmarks.running import kept, print_rows
from haystack_fbc.jobs.linking import suggest_links
from haystack_fbc.jobs.requests import QueryOptions, Scope, pasted
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.ranking.anchors import Features, Target, place_links
from haystack_fbc.text.digest import detected_language
from haystack_fbc.text.linkable import LinkableSentence, linkable_sentences
from haystack_fbc.text.sentences import Span

Choice = tuple[list[Features], list[float]]
"""The alternatives, and how right each is."""

_SUGGESTED, _FITTED_ARTICLES, _ASKED_ARTICLES, _PULL = 5, 150, 200, 1e-3


class Written(NamedTuple):
    target: str
    sentence: Span
    anchor: Span


def main() -> None:
    parser = fitting_arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=[*links.SUBJECTS, links.SPANISH])
    options = parser.parse_args()
    choices = {name: _choices(name, options) for name in links.SUBJECTS}
    figures = {}
    for name in options.sets:
        others = [each for other, each in choices.items() if outlet_of(other) != outlet_of(name)]
        figures[name] = _figures(name, _fitted(others), options)
    rows = {
        name: {title: with_interval(np.array(each)) for title, each in row.items()} for name, row in figures.items()
    }
    titles = next(iter(figures.values()))
    print_rows(rows | {"Mean": {at: f"{np.mean([np.mean(row[at]) for row in figures.values()]):.1f}" for at in titles}})
    print(*_fitted(list(choices.values())), sep="\n")


def _articles(name: str, split: str, count: int, options: Namespace) -> Iterator[tuple[dict[str, Any], list[Written]]]:
    collection, written = Collection.read(options.data / name, split), defaultdict(list)
    documents = {each["id"]: each for each in collection.documents}
    for link in read_lines(options.data / name / "links.jsonl.gz"):
        if link["kind"] == "text" and link["target"] in collection.related.get(link["id"], ()):
            start, within = (
                documents[link["id"]]["content"].find(link["sentence"]),
                link["sentence"].find(link["anchor"]),
            )
            if min(start, within) >= 0:
                anchor = Span(start + within, start + within + len(link["anchor"]))
                written[link["id"]].append(Written(link["target"], Span(start, start + len(link["sentence"])), anchor))
    for id_ in random.Random(0).sample(sorted(written), min(count, len(written))):
        yield documents[id_], written[id_]


def _choices(name: str, options: Namespace) -> tuple[list[Choice], list[Choice]]:
    if not (file := options.work / f"{name}.anchors").exists():
        of_sentences, of_phrases = [], []
        with closing(Searcher(Scope(index=str(links.indexed(name, options))))) as searcher:
            idf = searcher.ranker.checkpoint.idf_in(searcher.index.term_counts())
            for article, written in _articles(name, "train", _FITTED_ARTICLES, options):
                sentences = linkable_sentences(article["content"])
                for link in written:
                    if (place := _holding(sentences, link.anchor)) is None:
                        continue
                    target = Target(searcher.ranker.completed([searcher.document(link.target)]), 0, sentences, idf)
                    places = range(len(sentences))
                    of_sentences.append((list(map(target.of_sentence, places)), [float(at == place) for at in places]))
                    phrases = target.of_phrases(place)
                    if any(shares := [_shared(span, link.anchor) ** 2 for span in phrases]):
                        of_phrases.append((list(phrases.values()), shares))
        file.write_bytes(pickle.dumps((of_sentences, of_phrases)))
    return pickle.loads(file.read_bytes())


def _fitted(outlets: Sequence[tuple[list[Choice], list[Choice]]]) -> tuple[Features, Features]:
    return _softmax([each[0] for each in outlets]), _softmax([each[1] for each in outlets])


def _softmax(outlets: Sequence[list[Choice]]) -> Features:
    """Each outlet weighs the same."""
    choices = [(choice, 1 / len(each) / len(outlets)) for each in outlets for choice in each]
    names, lengths = list(choices[0][0][0][0]), np.array([len(rows) for (rows, _), _ in choices])
    table = np.array([list(row.values()) for (rows, _), _ in choices for row in rows], float)
    wanted = np.concatenate([np.array(right) / sum(right) for (_, right), _ in choices])
    shares, starts = np.repeat([share for _, share in choices], lengths), np.cumsum(lengths) - lengths

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = table @ weights
        logits -= np.repeat(np.maximum.reduceat(logits, starts), lengths)
        logits -= np.repeat(np.log(np.add.reduceat(np.exp(logits), starts)), lengths)
        slopes = shares * (np.exp(logits) - wanted) @ table
        return -(shares * wanted) @ logits + _PULL * weights @ weights / 2, slopes + _PULL * weights

    found = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    return dict(zip(names, found.round(2).tolist(), strict=True))


def _figures(name: str, weights: tuple[Features, Features], options: Namespace) -> dict[str, list[float]]:
    articles = list(_articles(name, options.split, _ASKED_ARTICLES, options))
    figures = defaultdict(list)
    with closing(
        Searcher(Scope(index=str(links.indexed(name, options)), model=links.model_for(name, options)))
    ) as searcher:
        idf = searcher.ranker.checkpoint.idf_in(searcher.index.term_counts())
        asking = partial(_targets, searcher, [article for article, _ in articles])
        targets = kept(options.work / f"{name}-{options.split}-targets.json", asking)
        for article, written in articles:
            batch = searcher.ranker.completed(searcher.index.fetch(targets[article["id"]]))
            sentences = linkable_sentences(article["content"], detected_language(searcher.document(article["id"]).meta))
            anchors = place_links(sentences, batch, idf, weights)
            for target in {each.target for each in written}:
                figures["Her targets among the five, %"].append(100.0 * (target in anchors))
                if anchor := anchors.get(target):
                    hers = [each for each in written if each.target == target]
                    for title, part in (("In her sentence, %", "sentence"), ("Overlapping her anchor, %", "anchor")):
                        figures[title].append(100.0 * any(_shared(anchor.span, getattr(each, part)) for each in hers))
                    figures["Words in our anchor"].append(len(article["content"][slice(*anchor.span)].split()))
                    figures["In hers"].append(len(article["content"][slice(*hers[0].anchor)].split()))
    return figures


def _targets(searcher: Searcher, articles: Sequence[dict[str, Any]]) -> dict[str, list[str]]:
    """Each article is pasted without its links, and is answered from the articles up to its day."""
    found = {}
    for each in articles:
        known = [{"field": "meta.day", "operator": "<=", "value": links.day_of(each)}]
        known.append({"field": "id", "operator": "!=", "value": each["id"]})
        query = pasted(each["content"], each["id"], title=each["title"], date=each["date"])
        wanted = QueryOptions(top_k=_SUGGESTED, filters={"operator": "AND", "conditions": known})
        found[each["id"]] = [target.id for target in suggest_links(searcher, query, wanted)[0].related]
    return found


def _holding(sentences: Sequence[LinkableSentence], anchor: Span) -> int | None:
    return next((at for at, each in enumerate(sentences) if _shared(each.span, anchor)), None)


def _shared(one: Span, other: Span) -> float:
    """The share of the two spans that they have in common."""
    common = min(one.end, other.end) - max(one.start, other.start)
    return max(common, 0) / (max(one.end, other.end) - min(one.start, other.start))


if __name__ == "__main__":
    main()
