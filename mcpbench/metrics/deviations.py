"""Jackknife deviations: how much a model's score changes without each test row, group or slice of rows.

For two models on the same rows, the Euclidean norm of the difference of their deviations is the gap's standard error.
"""

from collections.abc import Callable

import numpy as np

from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in_metric, metric_named
from mcpbench.stats.intervals.sample_size import SampleSize

SLICES = 40
SCORER_SLICES = 10  # fewer, since a user's scorer predicts again for each


def deviations(scoring: Scoring, metric: str, predictions: PredictionArrays, groups: np.ndarray | None) -> np.ndarray:
    """Return a built-in metric's deviations: from its row losses if it has any, or else by leaving out slices."""
    losses = built_in_metric(metric).row_losses(predictions, scoring.class_info)
    if losses is None:
        rows = len(predictions.actual)
        return jackknife(lambda kept: scoring.value(metric, predictions[kept]), rows, groups, SLICES)
    return _of_mean(losses, np.ones(len(losses)) if predictions.weights is None else predictions.weights, groups)


def _of_mean(losses: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return the exact jackknife deviations of a weighted mean, for each row or group that has weight.

    A large group or a heavy row pulls the mean towards itself, so its plain residual would understate its effect.
    """
    shares = weights / weights.sum()
    sums = shares * (losses - shares @ losses)
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
        sums, shares = (np.bincount(units, by_row) for by_row in (sums, shares))
    sums, shares = (by_unit[shares > 0] for by_unit in (sums, shares))
    if len(sums) < 2:
        return np.zeros(1)
    return sums / np.maximum(1 - shares, np.finfo(float).eps) * np.sqrt((len(sums) - 1) / len(sums))


def over_units(
    measure: Callable[[np.ndarray | None], np.ndarray], scoring: Scoring, groups: np.ndarray | None, *, recur: bool
) -> np.ndarray:
    """Call `measure` with each row's group, and return the deviations that it gives.

    Groups that `recur` in other test sets are assigned to the same slice in all of them. A group's effect then adds up
    over the test sets, where it would otherwise seem to average out.
    """
    if groups is None or not recur:
        return measure(groups)
    by_slice = np.zeros(_slice_count(scoring))
    slices = groups % len(by_slice)
    by_slice[np.unique(slices)] = measure(slices)
    return by_slice


def _slice_count(scoring: Scoring) -> int:
    return SCORER_SLICES if scoring.scorer else SLICES


def reference_class(scoring: Scoring, metric: str, actual: np.ndarray) -> int | None:
    """Return the code of the class that the metric compares with the others, or None if it treats all rows alike.

    Without a positive class it is the most frequent, since one rare class among many has little effect on the metric.
    """
    if not metric_named(metric, True).by_class:
        return None
    return int(np.bincount(actual).argmax()) if scoring.positive is None else scoring.classes.index(scoring.positive)


def sample_size(
    scoring: Scoring, metric: str, predictions: PredictionArrays, groups: np.ndarray | None, *, recur: bool = False
) -> SampleSize:
    """Return the effective sample size of these predictions' rows. `recur` is as in `over_units`."""
    rows = len(predictions.actual)
    weights = np.ones(rows) if predictions.weights is None else predictions.weights
    if (code := reference_class(scoring, metric, predictions.actual)) is None:
        strata = [weights]
    else:
        strata = [weights * (predictions.actual == code), weights * (predictions.actual != code)]
    if groups is None:
        return SampleSize.of(rows, np.array(strata))
    count = _slice_count(scoring) if recur else 0
    units = (groups % count).astype(np.intp) if recur else np.unique(groups, return_inverse=True)[1]
    return SampleSize.of(rows, np.array([np.bincount(units, stratum, count) for stratum in strata]), sliced=recur)


def jackknife(score: Callable[[np.ndarray], float], rows: int, groups: np.ndarray | None, most: int) -> np.ndarray:
    """Return the deviations of any score, by leaving out each of at most `most` slices of the rows in turn.

    `score` takes a mask of the rows to keep. All rows of a group go to the same slice.
    """
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    slices = min(most, int(units.max()) + 1)
    if slices < 2:
        return np.zeros(1)
    if slices <= units.max():  # without shuffling, a sorted table would give slices that are far too alike
        units = np.random.default_rng(0).permutation(units.max() + 1)[units]
    member = units % slices
    return centred(np.array([score(member != index) for index in range(slices)]))


def centred(values: np.ndarray) -> np.ndarray:
    """Return the deviations, given the score without each slice. Where that is undefined, the deviation is 0."""
    is_defined = np.isfinite(values)
    if not is_defined.any():
        return np.full(len(values), np.nan)
    return np.where(is_defined, values - values[is_defined].mean(), 0) * np.sqrt((len(values) - 1) / len(values))
