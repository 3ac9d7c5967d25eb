"""Every cheap metric from one set of predictions.

These equal scikit-learn's functions, which spend longer checking a small block than scoring it; a run scores thousands.
"""

import numpy as np

_SMALLEST_PROBABILITY = np.finfo(float).eps  # keeps the log loss finite for a class that training never saw


def confusion(actual: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts by actual class (rows) and predicted class (columns), from integer codes."""
    return np.bincount(actual * classes + predicted, minlength=classes * classes).reshape(classes, classes)


def from_confusion(counts: np.ndarray, positive: int | None, costs: np.ndarray | None) -> dict[str, float]:
    """With no positive class, F1 is averaged over the classes that occur or are predicted."""
    right, actual, predicted = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    f1 = 2 * right / np.maximum(actual + predicted, 1)
    values = {
        "error": (actual.sum() - right.sum()) / actual.sum(),
        "balanced_error": 1 - np.mean(right[actual > 0] / actual[actual > 0]),
        "f1": f1[actual + predicted > 0].mean() if positive is None else f1[positive],
    }
    if costs is not None:
        values["cost"] = (counts * costs).sum() / actual.sum()
    return values


def from_probabilities(actual: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    given = probabilities[np.arange(len(actual)), actual]
    squared = np.mean((probabilities**2).sum(axis=1) - 2 * given + 1)
    return {
        "log_loss": -np.log(np.clip(given, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)).mean(),
        "brier": squared / 2 if probabilities.shape[1] == 2 else squared,
    }


def from_ranking(actual: np.ndarray, scores: np.ndarray, positive: int | None) -> dict[str, float]:
    """With no positive class, the mean over the classes that occur, each against the rest."""
    present = np.unique(actual)
    if len(present) < 2 or (positive is not None and positive not in present):
        return {}
    areas = [_areas(actual == code, scores[:, code]) for code in (present if positive is None else [positive])]
    return dict(zip(("roc_auc", "average_precision"), np.mean(areas, axis=0), strict=True))


def _areas(is_positive: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    level = np.unique(-scores, return_inverse=True)[1]  # tied scores share a threshold
    hits, rows = np.bincount(level, weights=is_positive), np.bincount(level)
    found, misses = hits.cumsum(), rows - hits
    roc = (misses * (found - hits / 2)).sum() / (found[-1] * misses.sum())
    return roc, (hits * found / rows.cumsum()).sum() / found[-1]


def from_values(actual: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    squared = np.mean((predicted - actual) ** 2)
    values = {"rmse": np.sqrt(squared), "mae": np.mean(np.abs(predicted - actual))}
    if np.ptp(actual) > 0:
        values["r2"] = 1 - squared / actual.var()
    return values
