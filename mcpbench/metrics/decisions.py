"""Rules that turn a classifier's scores into classes, and the choice of the best threshold."""

from dataclasses import dataclass

import numpy as np

from mcpbench.metrics.arrays import ClassInfo
from mcpbench.metrics.metric import BuiltInMetric, Metric

_CUTS = 128  # candidates among the scores of each class
_RESAMPLES = 200


@dataclass(frozen=True)
class Threshold:
    """Predict the positive class where its score is above `value`, and elsewhere the likeliest of the others."""

    positive: int  # the code of that class
    value: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return the code of each row's class. `scores` has a column for each class."""
        others = np.array(scores, float)
        others[:, self.positive] = -np.inf
        return np.where(scores[:, self.positive] > self.value, self.positive, others.argmax(axis=1))


@dataclass(frozen=True)
class CheapestClass:
    """Predict the class whose expected cost is lowest."""

    costs: tuple[tuple[float, ...], ...]  # by actual class and predicted class

    @classmethod
    def of(cls, classes: ClassInfo) -> "CheapestClass":
        return cls(tuple(map(tuple, classes.costs.tolist())))

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the code of each row's class."""
        return (probabilities @ np.array(self.costs)).argmin(axis=1)


Decision = Threshold | CheapestClass


def has_best_threshold(metric: Metric, classes: ClassInfo) -> bool:
    """Return whether a threshold is to be chosen. With more than two classes, the metric must be about just one."""
    is_about_one = classes.n_classes == 2 or metric.depends_on_positive(classes.n_classes)
    return metric.tunes_threshold and classes.positive is not None and is_about_one


def best_threshold(
    metric: BuiltInMetric, classes: ClassInfo, scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None
) -> float:
    """Return the threshold on the positive class's scores that is best by the metric. Both classes must have rows.

    The best cut of one sample depends on a few rows near it. So the best cuts of many Bayesian bootstrap resamples are
    averaged, which about halves what a chosen threshold loses against the true best one.
    """
    cuts = _candidate_cuts(scores, is_positive)
    cells = np.searchsorted(cuts, scores) + (len(cuts) + 1) * is_positive
    weights = np.ones(len(scores)) if weights is None else weights
    totals, squares = (np.bincount(cells, w, 2 * len(cuts) + 2).reshape(2, 1, -1) for w in (weights, weights**2))
    # A gamma variable has the mean and the variance that resampling gives the weight in a cell.
    scale = np.divide(squares, totals, out=np.ones_like(totals), where=squares > 0)
    resampled = np.random.default_rng(0).gamma(totals / scale, scale, (2, _RESAMPLES, len(cuts) + 1))
    below = resampled.cumsum(axis=2)[:, :, :-1]
    above = resampled[:, :, ::-1].cumsum(axis=2)[:, :, -2::-1]
    values = metric.of_tables(np.stack([below, above], axis=1), classes.positive_against_rest)
    best = np.sort(values.argmax(axis=1) if metric.higher_is_better else values.argmin(axis=1))
    middle_half = best[_RESAMPLES // 4 : -_RESAMPLES // 4]  # a far second optimum must not pull it to a poor cut
    return float(cuts[round(middle_half.mean())])


def _candidate_cuts(scores: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Return ascending cuts, each halfway between two neighbouring scores, with one below and one above them all."""
    distinct = np.unique(scores)
    shares = np.linspace(0, 1, _CUTS)
    levels = [np.quantile(scores[side], shares, method="nearest") for side in (is_positive, ~is_positive)]
    places = np.searchsorted(distinct, np.concatenate(levels))
    # The outer cuts lie far out, as new rows may have scores beyond these. Probabilities still get one from 0 to 1.
    lowest, highest = distinct[0], distinct[-1]
    if lowest >= 0 and highest <= 1:
        ends = (0.0 if lowest > 0 else -1e-9, 1.0)
    else:
        ends = (2 * lowest - highest - 1, 2 * highest - lowest + 1)
    between = distinct[:-1] + np.diff(distinct) / 2
    cuts = np.concatenate([ends[:1], np.where(between < distinct[1:], between, distinct[:-1]), ends[1:]])
    return np.unique(cuts[np.concatenate([places, places + 1])])
