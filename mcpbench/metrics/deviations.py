"""How much each test row, group or slice moves a model's score.

Two models' deviations are on the same rows, and the length of their difference is the standard error of the gap.
"""

from collections.abc import Callable

import numpy as np

from mcpbench.metrics.measure import Predictions, Scoring

SLICES = 40
SCORER_SLICES = 10  # a user's scorer predicts anew for each


def deviations(scoring: Scoring, metric: str, predictions: Predictions, groups: np.ndarray | None) -> np.ndarray:
    """A built-in metric's deviations: from each row's loss if it has one, and else by the jackknife."""
    losses = scoring.row_losses(metric, predictions)
    if losses is None:
        rows = len(predictions.actual)
        return jackknife(lambda kept: scoring.value(metric, predictions[kept]), rows, groups, SLICES)
    if predictions.weights is not None:
        return _of_weighted_mean(losses, predictions.weights, groups)
    sums = (losses - losses.mean()) / len(losses)
    if groups is not None:
        sums = np.bincount(np.unique(groups, return_inverse=True)[1], sums)
    return sums * np.sqrt(len(sums) / max(1, len(sums) - 1))


def _of_weighted_mean(losses: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """How far the mean moves without each row or group that has weight.

    A heavy row draws the mean to itself, so its distance from the mean of all would understate that.
    """
    shares = weights / weights.sum()
    sums = shares * (losses - shares @ losses)
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
        sums, shares = np.bincount(units, sums), np.bincount(units, shares)
    sums, shares = sums[shares > 0], shares[shares > 0]
    if len(sums) < 2:
        return np.zeros(1)
    return sums / np.maximum(1 - shares, np.finfo(float).eps) * np.sqrt((len(sums) - 1) / len(sums))


def jackknife(score: Callable[[np.ndarray], float], rows: int, groups: np.ndarray | None, most: int) -> np.ndarray:
    """The deviations of any score, from leaving out each slice of the rows in turn. A group is in one slice.

    `score` takes a mask of the rows to keep. A slice without which it is undefined counts as not moving it.
    """
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    slices = min(most, int(units.max()) + 1)
    if slices < 2:
        return np.zeros(1)
    if slices <= units.max():  # dealt in turn, a sorted table would give slices that are far too alike
        units = np.random.default_rng(0).permutation(units.max() + 1)[units]
    member = units % slices
    return centred(np.array([score(member != index) for index in range(slices)]))


def centred(values: np.ndarray) -> np.ndarray:
    """The jackknife's deviations, from the score without each slice."""
    known, slices = np.isfinite(values), len(values)
    moved = np.where(known, values - values[known].mean(), 0) if known.any() else np.full(slices, np.nan)
    return moved * np.sqrt((slices - 1) / slices)
