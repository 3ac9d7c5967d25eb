"""Every cheap metric from one set of predictions.

These equal scikit-learn's functions, which spend longer checking a small block than scoring it; a run scores thousands.
`weights`, where given, are their `sample_weight`.
"""

from typing import TypeAlias

import numpy as np

Weights: TypeAlias = np.ndarray | None

_SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps the log loss finite for a class that training never saw


def confusion(actual: np.ndarray, predicted: np.ndarray, classes: int, weights: Weights = None) -> np.ndarray:
    """Counts by actual class (rows) and predicted class (columns), from integer codes."""
    return np.bincount(actual * classes + predicted, weights, minlength=classes * classes).reshape(classes, classes)


def from_confusion(counts: np.ndarray, positive: int | None, costs: np.ndarray | None) -> dict[str, float]:
    values = from_class_totals(np.diag(counts), counts.sum(axis=1), counts.sum(axis=0), positive)
    if costs is not None:
        values["cost"] = (counts * costs).sum() / counts.sum()
    return values


def from_class_totals(
    right: np.ndarray, actual: np.ndarray, predicted: np.ndarray, positive: int | None
) -> dict[str, float]:
    """With no positive class, F1 is averaged over the classes that occur or are predicted."""
    f1 = 2 * right / np.where(actual + predicted > 0, actual + predicted, 1)
    return {
        "error": (actual.sum() - right.sum()) / actual.sum(),
        "balanced_error": 1 - np.mean(right[actual > 0] / actual[actual > 0]),
        "f1": f1[actual + predicted > 0].mean() if positive is None else f1[positive],
    }


def from_probabilities(actual: np.ndarray, probabilities: np.ndarray, weights: Weights) -> dict[str, float]:
    return {
        "log_loss": np.average(log_losses(actual, probabilities), weights=weights),
        "brier": np.average(brier_losses(actual, probabilities), weights=weights),
    }


def from_ranking(actual: np.ndarray, scores: np.ndarray, positive: int | None, weights: Weights) -> dict[str, float]:
    """With no positive class, the mean over the classes that occur, each against the rest."""
    present = np.unique(actual)
    if len(present) < 2 or (positive is not None and positive not in present):
        return {}
    codes = present if positive is None else [positive]
    each = [_areas(actual == code, scores[:, code], weights) for code in codes]
    return dict(zip(("roc_auc", "average_precision"), np.mean(each, axis=0), strict=True))


def _areas(is_positive: np.ndarray, scores: np.ndarray, weights: Weights) -> tuple[float, float]:
    level = np.unique(-scores, return_inverse=True)[1]  # tied scores share a threshold
    return areas(*_by_level(level, is_positive, weights))


def areas(hits: np.ndarray, misses: np.ndarray, is_range: np.ndarray | bool = False) -> tuple[float, float]:
    """ROC AUC and average precision, from the rows at each level of a score, highest first.

    A level that `is_range` of scores, and not one tied score, has its precision taken halfway through.
    """
    found, rows = hits.cumsum(), hits + misses
    roc = (misses * (found - hits / 2)).sum() / (found[-1] * misses.sum())
    return roc, (hits * (found - is_range * hits / 2) / (rows.cumsum() - is_range * rows / 2)).sum() / found[-1]


def _by_level(level: np.ndarray, is_positive: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The positive rows and the negative rows at each level of a score."""
    each = 1.0 if weights is None else weights
    return np.bincount(level, is_positive * each), np.bincount(level, ~is_positive * each)


def from_values(actual: np.ndarray, predicted: np.ndarray, weights: Weights) -> dict[str, float]:
    squared = np.average((predicted - actual) ** 2, weights=weights)
    values = {"rmse": np.sqrt(squared), "mae": np.average(np.abs(predicted - actual), weights=weights)}
    if np.ptp(actual) > 0:
        values["r2"] = 1 - squared / np.average((actual - np.average(actual, weights=weights)) ** 2, weights=weights)
    return values


def _of_own_class(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[1] == 2:  # several times as fast as indexing
        return probabilities[:, 1] * actual + probabilities[:, 0] * (1 - actual)
    return probabilities[np.arange(len(actual)), actual]


def log_losses(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return -np.log(np.clip(_of_own_class(actual, probabilities), _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))


def brier_losses(actual: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    squared = (probabilities**2).sum(axis=1) - 2 * _of_own_class(actual, probabilities) + 1
    return squared / 2 if probabilities.shape[1] == 2 else squared


def auc_influences(actual: np.ndarray, scores: np.ndarray, positive: int | None, weights: Weights) -> np.ndarray:
    """What each row adds to the ROC AUC, which varies as their mean does. These are DeLong's placements, rescaled."""
    each = np.ones(len(actual)) if weights is None else weights
    codes = np.unique(actual[each > 0]) if positive is None else [positive]
    total = np.zeros(len(actual))
    for code in codes:
        is_positive, level = actual == code, np.unique(scores[:, code], return_inverse=True)[1]
        hits, misses = _by_level(level, is_positive, weights)
        beats = ((misses.cumsum() - misses / 2) / misses.sum())[level]
        beaten = 1 - ((hits.cumsum() - hits / 2) / hits.sum())[level]
        area = (beats * each)[is_positive].sum() / hits.sum()
        for side, placements, mass in ((is_positive, beats, hits.sum()), (~is_positive, beaten, misses.sum())):
            # Each class is centred on its own mean, which costs it a row. A lone row is held against chance instead.
            rows = np.count_nonzero(each[side])
            centre, correction = (area, np.sqrt(rows / (rows - 1))) if rows > 1 else (0.5, 1.0)
            total[side] += (placements[side] - centre) * correction / mass
    return total * each.sum() / len(codes)
