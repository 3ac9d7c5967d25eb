"""How much each test row, group or slice moves a model's score.

Two models' deviations are on the same rows, and the length of their difference is the standard error of the gap.
"""

from collections.abc import Callable

import numpy as np

from mcpbench.metrics.catalog import METRICS, metric_named
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.stats.intervals.sample_size import SampleSize

SLICES = 40
SCORER_SLICES = 10  # a user's scorer predicts anew for each


def deviations(scoring: Scoring, metric: str, predictions: PredictionArrays, groups: np.ndarray | None) -> np.ndarray:
    """A built-in metric's deviations: from each row's loss if it has one, and else by the jackknife."""
    losses = METRICS[metric].row_losses(predictions, scoring.class_info)
    if losses is None:
        rows = len(predictions.actual)
        return jackknife(lambda kept: scoring.value(metric, predictions[kept]), rows, groups, SLICES)
    return _of_mean(losses, np.ones(len(losses)) if predictions.weights is None else predictions.weights, groups)


def _of_mean(losses: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """How far a weighted mean moves without each row or group that has weight. This is its exact jackknife.

    A large group or a heavy row draws the mean to itself, so its distance from the mean of all would understate that.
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


def over_units(
    measure: Callable[[np.ndarray | None], np.ndarray], scoring: Scoring, groups: np.ndarray | None, *, recur: bool
) -> np.ndarray:
    """The deviations that `measure` gives when it is told each row's unit.

    Groups that `recur` in other test sets are put in slices that are the same in all of them. A group's effect then
    adds up over the test sets, where it would otherwise seem to average out.
    """
    if groups is None or not recur:
        return measure(groups)
    moved, slices = np.zeros(_slice_count(scoring)), groups % _slice_count(scoring)
    moved[np.unique(slices)] = measure(slices)
    return moved


def _slice_count(scoring: Scoring) -> int:
    return SCORER_SLICES if scoring.scorer else SLICES


def reference_class(scoring: Scoring, metric: str, actual: np.ndarray) -> int | None:
    """The code of the class that the metric sets against the others, or None if it treats all rows alike.

    Without a positive class it is the commonest, since a rare one among many is only a small part of such a metric.
    """
    if not metric_named(metric, True).by_class:
        return None
    return int(np.bincount(actual).argmax()) if scoring.positive is None else scoring.classes.index(scoring.positive)


def sample_size(
    scoring: Scoring, metric: str, predictions: PredictionArrays, groups: np.ndarray | None, *, recur: bool = False
) -> SampleSize:
    """The effective size of the rows of these predictions. `recur` is as in `over_units`."""
    rows = len(predictions.actual)
    weights = np.ones(rows) if predictions.weights is None else predictions.weights
    if (code := reference_class(scoring, metric, predictions.actual)) is None:
        strata = [weights]
    else:
        strata = [weights * (predictions.actual == code), weights * (predictions.actual != code)]
    if groups is None:
        return SampleSize.of(rows, np.array(strata))
    if recur:
        units, count = (groups % _slice_count(scoring)).astype(np.intp), _slice_count(scoring)
    else:
        units, count = np.unique(groups, return_inverse=True)[1], 0
    return SampleSize.of(rows, np.array([np.bincount(units, stratum, count) for stratum in strata]), sliced=recur)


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
