"""Decompose a loss into bias, the error of the average model, and variance, which is due to the training set."""

from typing import Literal

import numpy as np


def decompose(
    predictions: np.ndarray,
    y: np.ndarray,
    loss: Literal["error", "brier", "squared"],
    weights: np.ndarray | None = None,
) -> dict[str, float]:
    """Return the loss, and the bias (with the noise) and variance that sum to it.

    `predictions` has a row for each of r training sets. Error is half the squared distance between one-hot vectors,
    which gives Kohavi and Wolpert's (1996) split. The variance divides by r - 1, so that neither part depends on r.
    """
    predictions, y = np.asarray(predictions), np.asarray(y)
    r = len(predictions)
    if loss == "error":
        losses = np.mean(predictions != y, axis=0)
        variances = _disagreeing_pairs(predictions) / max(1, r * (r - 1))
    elif loss == "squared":
        losses = np.mean((predictions - y.astype(float)) ** 2, axis=0)
        variances = predictions.var(axis=0, ddof=min(1, r - 1), dtype=float)
    else:
        classes = predictions.shape[2]
        truth = (y[:, None] == np.arange(classes)).astype(float)
        scale = 0.5 if classes == 2 else 1.0
        mean = predictions.mean(axis=0, dtype=float)
        losses = scale * sum(np.sum((model - truth) ** 2, axis=1) for model in predictions) / r
        variances = scale * sum(np.sum((model - mean) ** 2, axis=1) for model in predictions) / max(1, r - 1)
    total, variance = np.average(losses, weights=weights), np.average(variances, weights=weights)
    variance = min(variance, total)  # an unbiased estimate can pass the total by chance
    return {"loss": float(total), "bias": float(total - variance), "variance": float(variance)}


def _disagreeing_pairs(predictions: np.ndarray) -> np.ndarray:
    """Count, for each row, the pairs of models that predict different classes, without visiting the pairs.

    Once a row's votes are sorted, each differs from as many earlier ones as come before the first of its own class.
    """
    votes = np.sort(predictions.T, axis=1, kind="stable")  # a radix sort, for small integers
    firsts = np.where(votes[:, 1:] != votes[:, :-1], np.arange(1, len(predictions)), 0)
    return np.maximum.accumulate(firsts, axis=1).sum(axis=1)
