"""The report's plots."""

import base64
import io

import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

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
