"""Split a loss into what the average model gets wrong and what comes from the choice of training set."""

from typing import Literal

import numpy as np


def decompose(predictions: np.ndarray, y: np.ndarray, loss: Literal["error", "brier", "squared"]) -> dict[str, float]:
    """`predictions` has a row for each training set. Bias includes the noise, and bias + variance = loss.

    Error is half the squared distance between one-hot vectors, which gives Kohavi and Wolpert's (1996) split.
    The variance divides by r - 1, so that neither part depends on how many training sets there are.
    """
    predictions, y = np.asarray(predictions), np.asarray(y)
    r = len(predictions)
    if loss == "error":
        total = np.mean(predictions != y)
        disagreements = sum(np.mean(predictions[i] != predictions[i + 1 :], axis=1).sum() for i in range(r - 1))
        variance = disagreements / max(1, r * (r - 1))
    elif loss == "squared":
        total = np.mean((predictions - y.astype(float)) ** 2)
        variance = predictions.var(axis=0, ddof=min(1, r - 1), dtype=float).mean()
    else:
        classes = predictions.shape[2]
        truth = (y[:, None] == np.arange(classes)).astype(float)
        weight = (0.5 if classes == 2 else 1.0) / len(y)
        mean = predictions.mean(axis=0, dtype=float)
        total = weight * sum(np.sum((model - truth) ** 2) for model in predictions) / r
        variance = weight * sum(np.sum((model - mean) ** 2) for model in predictions) / max(1, r - 1)
    variance = min(variance, total)  # an unbiased estimate can pass the total by chance
    return {"loss": float(total), "bias": float(total - variance), "variance": float(variance)}
