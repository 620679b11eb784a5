"""Results as text, as JSON and as a page."""

import base64
import io
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

from haystack_fbc.text.cleaning import printable
from haystack_fbc_training.console import markdown_table
from haystack_fbc_training.evaluation.evaluate import Figures, Result
from haystack_fbc_training.evaluation.metrics import THRESHOLD
from haystack_fbc_training.evaluation.verdict import Verdict

MEASURES = {
    "ndcg@10": "nDCG@10",
    "p@1": "P@1",
    "map": "MAP",
    "recall@10": "Recall@10",
    "recall_handed_on": "Recall handed on",
    "accuracy": "Accuracy",
    "f1": "F1",
    "acc_pos": "Acc_pos",
    "acc_neg": "Acc_neg",
    "calibration_error": "Calibration error",
}

_MISTAKES = 8


def as_json(model: str, results: Sequence[Result], verdict: Verdict | None) -> dict[str, Any]:
    def plain(figures: Figures) -> dict[str, Any]:
        return {stage: {name: own.as_json() for name, own in measures.items()} for stage, measures in figures.items()}

    return {
        "model": model,
        **({"against": verdict.as_json()} if verdict else {}),
        "results": [
            {
                **{name: getattr(result, name) for name in ("name", "split", "case", "warnings")},
                "queries": len(result.queries),
                "ranking": plain(result.ranking),
                "pairs": plain(result.classifying),
                "best_threshold": result.best_threshold,
            }
            for result in results
        ],
    }


def as_text(results: Sequence[Result], verdict: Verdict | None) -> str:
    blocks = [
        f"{_heading(result)}\n\n{markdown_table(*_table(result.ranking or result.classifying))}" for result in results
    ]
    return printable("\n\n".join([*blocks, "In percent, with 95% intervals.", *([str(verdict)] if verdict else [])]))


def write(model: str, results: Sequence[Result], verdict: Verdict | None, folder: Path) -> None:
    sections = [
        {
            "heading": _heading(result),
            "result": result,
            "ranking": result.ranking and _table(result.ranking),
            "classifying": _table(result.classifying),
            "precision_recall": precision_recall_plot(result.scores, result.labels),
            "calibration": calibration_plot(result.scores, result.labels),
            "mistakes": {
                "Scored high, but labelled unrelated": _mistakes(result, related=False),
                "Scored low, but labelled related": _mistakes(result, related=True),
            },
        }
        for result in results
    ]
    template = Template((files(__package__) / "report.html").read_text("utf-8"), autoescape=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_text(json.dumps(as_json(model, results, verdict), indent=1) + "\n", "utf-8")
    (folder / "report.html").write_text(
        template.render(model=model, verdict=verdict, sections=sections), "utf-8", "replace"
    )


def _heading(result: Result) -> str:
    unit = "queries" if result.ranking else "pairs"
    return f"{result.name}, {result.split}, {result.case}: {len(result.queries):,} {unit}"


def _table(figures: Figures) -> tuple[list[str], list[list[str]]]:
    header = ["", *(MEASURES[name] for name in next(iter(figures.values())))]
    return header, [[stage, *map(format, measures.values())] for stage, measures in figures.items()]


def _mistakes(result: Result, *, related: bool) -> list[dict[str, Any]]:
    wrong = np.flatnonzero((result.labels == related) & ((result.scores >= THRESHOLD) != related))
    mistakes: dict[frozenset[str], dict[str, Any]] = {}
    for at in wrong[np.argsort(-np.abs(result.scores[wrong] - related))]:
        # In a collection, each of a pair is the other's candidate.
        source, candidate = result.pairs[at]
        batch = source.select(np.array([candidate])).batch()
        pair = frozenset(batch.headers["source"].tolist())
        mistakes.setdefault(pair, {"score": result.scores[at], "sides": [batch.segments(0), batch.segments(1)]})
        if len(mistakes) == _MISTAKES:
            break
    return list(mistakes.values())


_LIMITS = (-0.02, 1.02)


def precision_recall_plot(scores: np.ndarray, labels: np.ndarray) -> str:
    precision, recall, _ = precision_recall_curve(labels, scores)
    figure = Figure(figsize=(4.2, 3.8), layout="constrained")
    axes = figure.add_subplot(title="Precision and recall", xlabel="Recall", ylabel="Precision")
    axes.step(recall, precision, where="post", label="Model")
    axes.axhline(labels.mean(), color="grey", linestyle="--", label="Chance")
    return _data_url(figure)


def calibration_plot(scores: np.ndarray, labels: np.ndarray) -> str:
    related, said = calibration_curve(labels, scores, n_bins=10)
    figure = Figure(figsize=(4.2, 3.8), layout="constrained")
    axes = figure.add_subplot(title="Calibration", xlabel="Score", ylabel="Share that is related")
    axes.plot(said, related, marker="o", label="Model")
    axes.plot([0, 1], [0, 1], color="grey", linestyle="--", label="Perfect")
    return _data_url(figure)


def _data_url(figure: Figure) -> str:
    (axes,) = figure.axes
    axes.set(xlim=_LIMITS, ylim=_LIMITS)
    axes.legend()
    figure.savefig(image := io.BytesIO(), format="png", dpi=160)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
