"""Measuring a checkpoint on an index, by the links that its own writers made."""

from contextlib import ExitStack, closing
from datetime import date
from typing import Any

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.jobs.conditions import date_filter
from haystack_fbc.jobs.searcher import QueryOptions, Searcher, SearcherSettings
from haystack_fbc.support.caching import fingerprint
from haystack_fbc_training.console import markdown_table, track
from haystack_fbc_training.evaluation.metrics import DEPTH, ndcg_at_10
from haystack_fbc_training.evaluation.tfidf import tfidf_matrix
from haystack_fbc_training.evaluation.verdict import Contest, Verdict

_MOST_QUERIES, _READ_AT_ONCE, _IN_A_BOX = 500, 500, 5
_COST_OF_A_LOG_DAY = 0.02


def evaluate_index(model: str, index: str, against: str | None = None) -> dict[str, Any]:
    """Ask for each article that has links, among those of its day or earlier. Its own links count in no signal."""
    with ExitStack() as stack:
        searchers = {
            name: stack.enter_context(closing(Searcher(SearcherSettings(index=index, model=name))))
            for name in filter(None, (model, against))
        }
        ids, texts, days, references = _read(searcher := searchers[model])
        positions = {id_: at for at, id_ in enumerate(ids)}
        links = {
            at: earlier
            for at, cited in enumerate(references)
            if (earlier := {to for id_ in cited if (to := positions.get(id_, at)) != at and not days[to] > days[at]})
        }
        if not links:
            problem = f"No article of {index} links to an earlier one, by its stored address or its id."
            if searcher.index.unfiltered.is_outdated():
                problem += " It is of an earlier format: run haystack-fbc index --upgrade."
            raise InputError(problem)
        matrix = tfidf_matrix(texts, [None] * len(texts))
        runs: dict[str, list[tuple[float, float]]] = {}
        for at in track(sorted(links, key=lambda at: fingerprint(ids[at]))[:_MOST_QUERIES], "Asking"):
            # An undated article may be of any day.
            later = None if np.isnan(days[at]) else date_filter(date.fromordinal(int(days[at]) + 1).isoformat(), None)
            wanted = QueryOptions(top_k=DEPTH, filters=later and {"operator": "NOT", "conditions": [later]})
            ours = {
                name: [positions[result.id] for result in own.related(ids[at], wanted).related]
                for name, own in searchers.items()
            }
            cosines = np.where(days > days[at], -np.inf, matrix @ matrix[[at]].toarray().ravel())
            cosines[at] = -np.inf
            dated = cosines - _COST_OF_A_LOG_DAY * np.nan_to_num(np.log1p(np.abs(days - days[at])))
            orders: dict[str, Any] = {
                **ours,
                "TF-IDF": np.argsort(-cosines),
                "TF-IDF with dates": np.argsort(-dated),
            }
            for name, order in orders.items():
                runs.setdefault(name, []).append(_measured(list(order[:DEPTH]), links[at]))
    figures = {"model": model, "index": index, "queries": len(runs[model]), "systems": _summed(runs)}
    if against:
        own, rival = (np.array(runs[name])[:, 0] for name in (model, against))
        verdict = Verdict(model, against, "linking", [Contest(index, False, range(len(own)), own, rival)])
        figures["against"] = verdict.as_json()
    return figures


def as_table(figures: dict[str, Any]) -> str:
    rows = [
        [name, *(f"{100 * figure['value']:.1f} ± {100 * figure['margin']:.1f}" for figure in measures.values())]
        for name, measures in figures["systems"].items()
    ]
    table = markdown_table(["", "nDCG@10", "A writer's link is in the best five, %"], rows)
    heading = f"On {figures['queries']:,} articles that link to earlier ones. ± is half a 95% interval."
    return "\n\n".join([heading, table, *([figures["against"]["verdict"]] if "against" in figures else [])])


def _read(searcher: Searcher) -> tuple[list[str], list[str], np.ndarray, list[frozenset[str]]]:
    listed = searcher.index.ids()
    ids, texts, days, references = [], [], [], []
    for start in range(0, len(listed), _READ_AT_ONCE):
        batch = searcher.index.batch_of(listed[start : start + _READ_AT_ONCE])
        for row, document in enumerate(batch.documents):
            ids.append(batch.ids[row])
            texts.append(f"{batch.title(row)}. {document.record.whole.content or ''}")
            days.append(batch.day(row))
            references.append(frozenset(batch.references[row]))
    return ids, texts, np.array(days, float), references


def _measured(order: list[int], links: set[int]) -> tuple[float, float]:
    hits = np.array([position in links for position in order], bool)
    return ndcg_at_10(hits, len(links)), float(hits[:_IN_A_BOX].any())


def _summed(runs: dict[str, list[tuple[float, float]]]) -> dict[str, dict[str, dict[str, float]]]:
    return {
        name: {
            measure: {"value": float(column.mean()), "margin": float(1.96 * column.std() / np.sqrt(len(column)))}
            for measure, column in zip(("ndcg@10", "link_in_best_5"), np.array(run).T, strict=True)
        }
        for name, run in runs.items()
    }
