"""The built-in metrics. Only numpy is imported, so that a config can be checked before anything heavy is loaded.

The formulas equal scikit-learn's, which take longer to validate a small block than to score it.
"""

import math
import re
from typing import Any

import numpy as np

from mcpbench.errors import InputError, listing, suggestion
from mcpbench.metrics.arrays import ClassCounts, PredictionArrays, RankCounts
from mcpbench.metrics.metric import BuiltInMetric, ConfusionMetric, MeanCost, MeanLoss, Metric, RankingMetric, RSquared
from mcpbench.task import Task

METRICS: dict[str, BuiltInMetric] = {}
_SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps the log loss finite for a class that training never saw


def add_metric(metric: BuiltInMetric) -> BuiltInMetric:
    """Make a metric available to every command, and raise if it could not be computed both in memory and streamed."""
    if not isinstance(metric, BuiltInMetric) or (metric.task, metric.needs) not in metric.supports:
        raise TypeError(f"{type(metric).__name__} cannot compute a {metric.task} metric from {metric.needs}.")
    if metric.baseline == "cheapest" and (metric.task, metric.needs) != (Task.CLASSIFICATION, "predictions"):
        raise TypeError("Only a metric of predicted classes has a cheapest class.")
    if not metric.name.isidentifier() or metric.name in METRICS:
        raise ValueError(f"The name {metric.name!r} is taken, or is not one word.")
    METRICS[metric.name] = metric
    return metric


def _balanced_error(counts: ClassCounts) -> float:
    occurs = counts.actual > 0
    return 1 - float(np.mean(counts.correct[occurs] / counts.actual[occurs]))


def _f1(counts: ClassCounts) -> float:
    """Return the positive class's F1 score, or else the mean over the classes that occur or are predicted."""
    totals = counts.actual + counts.predicted
    by_class = 2 * counts.correct / np.where(totals > 0, totals, 1)
    return by_class[totals > 0].mean() if counts.positive is None else by_class[counts.positive]


def _true_class_probability(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[1] == 2:  # several times as fast as indexing
        return probabilities[:, 1] * actual + probabilities[:, 0] * (1 - actual)
    return probabilities[np.arange(len(actual)), actual]


def _log_losses(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    own = _true_class_probability(actual, probabilities)
    return -np.log(np.clip(own, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))


def _brier_losses(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    squared = (probabilities**2).sum(axis=1) - 2 * _true_class_probability(actual, probabilities) + 1
    return squared / 2 if probabilities.shape[1] == 2 else squared


def _roc_auc(counts: RankCounts) -> float:
    positives, negatives, _ = counts
    above = positives.cumsum()
    return (negatives * (above - positives / 2)).sum() / (above[-1] * negatives.sum())


def _average_precision(counts: RankCounts) -> float:
    """Return the average precision. In a bin of different scores, the precision is taken halfway through."""
    positives, negatives, is_range = counts
    above = positives.cumsum()
    rows = positives + negatives
    return (positives * (above - is_range * positives / 2) / (rows.cumsum() - is_range * rows / 2)).sum() / above[-1]


def auc_influences(predictions: PredictionArrays, positive: int | None) -> np.ndarray:
    """Return each row's influence on the ROC AUC, which varies as their mean does: DeLong's placements, rescaled."""
    actual = predictions.actual
    weights = np.ones(len(actual)) if predictions.weights is None else predictions.weights
    codes = np.unique(actual[weights > 0]) if positive is None else [positive]
    total = np.zeros(len(actual))
    for code in codes:
        is_positive = actual == code
        levels = np.unique(np.asarray(predictions.ranking)[:, code], return_inverse=True)[1]  # lowest first
        positives, negatives, _ = RankCounts.of(levels, is_positive, predictions.weights)
        negatives_below = ((negatives.cumsum() - negatives / 2) / negatives.sum())[levels]
        positives_above = 1 - ((positives.cumsum() - positives / 2) / positives.sum())[levels]
        area = (negatives_below * weights)[is_positive].sum() / positives.sum()
        sides = (is_positive, negatives_below, positives.sum()), (~is_positive, positives_above, negatives.sum())
        for side, placements, side_weight in sides:
            # Centring a class on its own mean costs a degree of freedom. A single row is compared with chance instead.
            rows = np.count_nonzero(weights[side])
            centre = area if rows > 1 else 0.5
            correction = np.sqrt(rows / (rows - 1)) if rows > 1 else 1.0
            total[side] += (placements[side] - centre) * correction / side_weight
    return total * weights.sum() / len(codes)


# fmt: off
ERROR = add_metric(MeanLoss(
    "error", "error rate", Task.CLASSIFICATION, higher_is_better=False, loss=np.not_equal,
    fraction=True, percent=True, share_of_rows=True, row_variance=lambda mix: mix.disagreement,
))
add_metric(ConfusionMetric(
    "balanced_error", "balanced error rate", Task.CLASSIFICATION, higher_is_better=False, formula=_balanced_error,
    fraction=True, percent=True, row_variance=lambda mix: 0.1 * mix.imbalance,
))
F1 = add_metric(ConfusionMetric(
    "f1", "F1 score", Task.CLASSIFICATION, higher_is_better=True, formula=_f1,
    fraction=True, baseline="positive", uses_positive="always", row_variance=lambda mix: 0.15 / mix.rarest,
))
COST = add_metric(MeanCost(
    "cost", "cost per row", Task.CLASSIFICATION, higher_is_better=False, needs_costs=True, baseline="cheapest",
    bounds=lambda classes: (float(classes.costs.min()), float(classes.costs.max())),
))
ROC_AUC = add_metric(RankingMetric(
    "roc_auc", "ROC AUC", Task.CLASSIFICATION, higher_is_better=True, formula=_roc_auc, influences=auc_influences,
    fraction=True, uses_positive="beyond two classes", row_variance=lambda mix: 0.02 / mix.rarest,
))
add_metric(RankingMetric(
    "average_precision", "average precision", Task.CLASSIFICATION, higher_is_better=True, formula=_average_precision,
    fraction=True, row_variance=lambda mix: 0.1 / mix.rarest,
))
add_metric(MeanLoss(
    "log_loss", "log loss", Task.CLASSIFICATION, higher_is_better=False, loss=_log_losses, needs="probabilities",
    bounds=(0.0, math.inf), row_variance=lambda mix: 4 * mix.disagreement,
))
BRIER = add_metric(MeanLoss(
    "brier", "Brier score", Task.CLASSIFICATION, higher_is_better=False, loss=_brier_losses, needs="probabilities",
    bounds=lambda classes: (0.0, 1.0 if classes.n_classes == 2 else 2.0), row_variance=lambda mix: mix.disagreement / 4,
))
add_metric(MeanLoss(
    "rmse", "RMSE", Task.REGRESSION, higher_is_better=False, loss=lambda actual, predicted: (predicted - actual) ** 2,
    transform=lambda mean: np.sqrt(max(mean, 0.0)), bounds=(0.0, math.inf),
))
add_metric(MeanLoss(
    "mae", "MAE", Task.REGRESSION, higher_is_better=False, loss=lambda actual, predicted: np.abs(predicted - actual),
    bounds=(0.0, math.inf), baseline_quantile=0.5,
))
add_metric(RSquared(
    "r2", "R²", Task.REGRESSION, higher_is_better=True, bounds=(-math.inf, 1.0), row_variance=lambda mix: 0.3,
))
# fmt: on

# Names that other tools give their score columns.
_HIGHER = {"accuracy", "acc", "balanced_accuracy", "auc", "auroc", "precision", "recall", "f1_score", "mcc", "kappa"}
_LOWER = {"error_rate", "err", "loss", "logloss", "mse", "mape", "mean_squared_error", "mean_absolute_error"}
_OTHER_NAMES = {"accuracy": "error", "balanced_accuracy": "balanced_error", "auc": "roc_auc", "mse": "rmse"}


def is_import_path(value: Any) -> bool:
    """Return whether a setting names an object to import, as opposed to something built in."""
    return isinstance(value, str) and ("." in value or ":" in value)


def is_scorer(metric: Any) -> bool:
    """Return whether the config's `metric` is the user's own scorer, live or by import path."""
    return callable(metric) or is_import_path(metric)


def metric_named(name: str, higher_is_better: bool) -> Metric:
    """Return the built-in metric of that name, or else the facts of a user's scorer with that direction."""
    return METRICS.get(name) or Metric(name, name, None, higher_is_better, needs="model", uses_positive="always")


def direction_of(column: str) -> bool | None:
    """Return whether higher is better for a score column of this name, or None if the name does not say."""
    name = re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
    if name in METRICS:
        return METRICS[name].higher_is_better
    return True if name in _HIGHER else False if name in _LOWER else None


def check_metric(name: Any, margin: float | None, *, has_costs: bool) -> None:
    """Raise if the metric is unknown or lacks its costs, or if the margin is wider than its whole range."""
    if name is None or is_scorer(name):
        return
    if name not in METRICS:
        hint = f" Use {_OTHER_NAMES[name]!r}." if name in _OTHER_NAMES else suggestion(name, METRICS)
        known = listing(METRICS, len(METRICS))
        raise InputError(f"Unknown metric {name!r}.{hint} Known: {known}, or a scorer's import path.")
    if METRICS[name].fraction and margin is not None and margin >= 1:
        raise InputError(
            f"margin is {margin:g}, but {name} runs from 0 to 1, so no gap could ever matter. "
            f"If you mean percentage points, write {margin / 100:g}."
        )
    if METRICS[name].needs_costs and not has_costs:
        raise InputError(f'metric `{name}` needs `costs`, such as costs: {{"yes": {{"no": 5}}}}.')
