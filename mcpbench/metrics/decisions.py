"""The choice of the rule that turns a classifier's scores into classes: by the costs, or by the best threshold."""

from typing import NamedTuple

import numpy as np

from mcpbench.metrics.arrays import ClassInfo
from mcpbench.metrics.metric import BuiltInMetric, Metric
from mcpbench.portable.rules import CheapestClass

_CUTS = 128  # candidates among the scores of each class
_RESAMPLES = 200
_SLIGHT = 0.002  # as a share of the metric
_SLICES = 200  # of the rows or groups, which are resampled in their place


def cheapest_class(classes: ClassInfo) -> CheapestClass:
    """Return the rule that predicts by these classes' costs."""
    return CheapestClass(tuple(map(tuple, classes.costs.tolist())))


def has_best_threshold(metric: Metric, classes: ClassInfo) -> bool:
    """Return whether a threshold is to be chosen. With more than two classes, the metric must be about just one."""
    is_about_one = classes.n_classes == 2 or metric.depends_on_positive(classes.n_classes)
    return metric.tunes_threshold and classes.positive is not None and is_about_one


class ThresholdChoice(NamedTuple):
    """A threshold that was chosen on a sample."""

    value: float
    regret: float  # by how much the metric is expected to be worse than at the best threshold, in its own units


def choose_threshold(
    metric: BuiltInMetric, classes: ClassInfo, scores: np.ndarray, is_positive: np.ndarray, *,
    are_probabilities: bool, weights: np.ndarray | None = None, groups: np.ndarray | None = None,
    preferred: float | None = None,
) -> ThresholdChoice:  # fmt: skip
    """Return the threshold on the positive class's scores that is best by the metric. Both classes must have rows.

    The best cut of one sample depends on a few rows near it, so the best cuts of many Bayesian bootstrap resamples are
    found. If the cut that would be best for calibrated probabilities is well within their range, the rows give no
    reason to leave it. Otherwise their middle half is averaged. A `preferred` threshold is kept unless that one is
    clearly better.
    """
    cuts = np.union1d(_candidate_cuts(scores, is_positive), [] if preferred is None else [preferred])
    n_bins = len(cuts) + 1
    bins = np.searchsorted(cuts, scores)
    weights = np.ones(len(scores)) if weights is None else weights

    def losses_by_cut(totals: np.ndarray) -> np.ndarray:
        """Take weights shaped (2 classes, samples, bins), and return each sample's loss at each cut."""
        below = totals.cumsum(axis=2)[:, :, :-1]
        above = totals[:, :, ::-1].cumsum(axis=2)[:, :, -2::-1]
        values = metric.of_tables(np.stack([below, above], axis=1), classes.positive_against_rest)
        return -values if metric.higher_is_better else values

    rng = np.random.default_rng(0)
    units = np.arange(len(scores)) if groups is None else np.unique(groups, return_inverse=True)[1]
    slices = (rng.permutation(units.max() + 1) % _SLICES)[units]
    by_slice = np.bincount((is_positive * _SLICES + slices) * n_bins + bins, weights, 2 * _SLICES * n_bins)
    losses = losses_by_cut(rng.exponential(size=(_RESAMPLES, _SLICES)) @ by_slice.reshape(2, _SLICES, n_bins))
    best = np.sort(losses.argmin(axis=1))
    chosen = round(best[_RESAMPLES // 4 : -_RESAMPLES // 4].mean())
    if are_probabilities:
        expected = np.array([np.bincount(bins, weights * share, n_bins) for share in (1 - scores, scores)])
        calibrated = losses_by_cut(expected[:, None]).argmin()
        if best[_RESAMPLES // 10] <= calibrated <= best[-_RESAMPLES // 10]:
            chosen = calibrated
    if preferred is not None:
        kept = np.searchsorted(cuts, preferred)
        if np.quantile(losses[:, kept] - losses[:, chosen], 0.1) <= _SLIGHT * abs(losses[:, chosen].mean()):
            chosen = kept
    return ThresholdChoice(float(cuts[chosen]), float((losses[:, chosen] - losses.min(axis=1)).mean()))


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
