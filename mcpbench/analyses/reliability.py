"""Reliability curves from binned probabilities: whether events happen as often as a model says, beyond noise."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, ndtri

from mcpbench.summary import CalibrationPoint

_TAIL = np.array([step * 10.0**power for power in range(-6, -1) for step in (1, 1.5, 2, 3, 5, 7)])
# Every hundredth, and finer towards both ends, where a rare class's rows are. A bin includes its upper edge.
THRESHOLDS = np.unique(np.concatenate([_TAIL, np.arange(1, 100) / 100, 1 - _TAIL]).round(9))
BINS = len(THRESHOLDS) + 1
_MOST_RANGES = 10
_ROWS_A_RANGE = 30
# The error that is tolerated in one range, in variances of its event. It is about what odds that are off by half give.
_RANGE_TOLERANCE = 0.4
_MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal variable, without its sign
_SIZE_SPREAD = math.sqrt(1 - 2 / math.pi)


@dataclass(frozen=True)
class ProbabilityBins:
    """A histogram of predicted probabilities and outcomes. Those of batches or folds can be added up.

    Each list has an entry for each bin where the event did not happen, and then one for each where it did.
    """

    rows: int
    weights: list[float]
    squares: list[float]  # of the weights, which say how much a weighted share varies
    probabilities: list[float]  # weighted sums

    @classmethod
    def of(
        cls,
        probability: np.ndarray,
        happened: np.ndarray,
        weights: np.ndarray | None = None,
        group_rows: np.ndarray | float | None = None,
    ) -> Self:
        """Bin one batch. `group_rows` is the size of each row's group, whose rows may all share one outcome."""
        cell = np.searchsorted(THRESHOLDS, probability) + BINS * happened

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, values, minlength=2 * BINS).astype(float)

        counts = squares = total(weights)
        if weights is not None or group_rows is not None:
            each = np.ones(len(cell)) if weights is None else weights**2
            squares = total(each if group_rows is None else each * group_rows)
        sums = total(probability if weights is None else probability * weights)
        return cls(len(cell), counts.tolist(), squares.tolist(), sums.tolist())

    def __add__(self, other: Self) -> Self:
        return type(self)(self.rows + other.rows, *(self.array() + other.array()).reshape(3, -1).tolist())

    def array(self) -> np.ndarray:
        """Return the weights, squares and probabilities, shaped (3, outcomes, bins)."""
        return np.array([self.weights, self.squares, self.probabilities]).reshape(3, 2, BINS)

    def confusions(self) -> np.ndarray:
        """Return the confusion matrix of weights at each threshold, shaped (thresholds, 2, 2)."""
        weights = self.array()[0]
        below = weights.cumsum(axis=1)[:, :-1]
        above = weights[:, ::-1].cumsum(axis=1)[:, -2::-1]
        return np.stack([below.T, above.T], axis=2)


class Reliability(NamedTuple):
    """A calibration curve, and its mean distance from the diagonal."""

    points: list[CalibrationPoint]
    error: float
    low: float
    high: float
    least_off: list[float]  # a lower bound on each range's error; the bounds hold for all ranges together

    def status(self, tolerance: float) -> Literal["good", "bad", "undecided"]:
        """Judge the mean error and each range, since many easy rows would hide a range that is far off.

        A range that is shown to be off makes the model bad. One that only seems to be off keeps it from being good.
        """
        is_bad = self.low > tolerance
        is_good = self.high < tolerance
        for point, least_off in zip(self.points, self.least_off, strict=True):
            predicted = point["predicted"]
            allowed = max(tolerance, _RANGE_TOLERANCE * predicted * (1 - predicted))
            is_bad |= least_off > allowed
            is_good &= abs(point["observed"] - predicted) < allowed
        return "bad" if is_bad else "good" if is_good else "undecided"


def reliability(bins: ProbabilityBins, alpha: float) -> Reliability:
    """Return the curve over a few ranges of probability, each with Clopper and Pearson's interval.

    Noise gives even a perfect model an error, of at most the sum of the noise's sizes in the ranges. The error's
    interval allows for that sum. A range's noise is taken from its own interval, which holds for few events.
    """
    weights, squares, sums = _ranges(bins)
    total = weights.sum(axis=0)
    share = total / total.sum()
    predicted = np.clip(sums.sum(axis=0) / total, 0, 1)
    observed = weights[1] / total
    rows = _effective_rows(total, observed, squares)
    low, high = exact_interval(rows, observed, alpha)
    z = -ndtri(alpha / 2)

    def noise(reach: np.ndarray) -> float:
        spread = share * reach / z
        return float(_MEAN_SIZE * spread.sum() + z * _SIZE_SPREAD * np.linalg.norm(spread))

    error = float(share @ np.abs(observed - predicted))
    nearer = noise(np.where(predicted < observed, observed - low, high - observed))
    further = noise(np.maximum(observed - low, high - observed))
    points = [
        CalibrationPoint(predicted=p, observed=o, low=lo, high=hi, share=s)
        for p, o, lo, hi, s in np.column_stack([predicted, observed, low, high, share]).tolist()
    ]
    joint_low, joint_high = exact_interval(rows, observed, alpha / len(points))
    least_off = np.maximum(np.maximum(joint_low - predicted, predicted - joint_high), 0)
    return Reliability(points, error, max(error - nearer, 0.0), min(error + further, 1.0), least_off.tolist())


def exact_interval(rows: np.ndarray, observed: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Return Clopper and Pearson's interval for each observed share."""
    hits = rows * observed
    misses = rows * (1 - observed)
    low = np.where(hits > 0, betaincinv(hits, misses + 1, alpha / 2), 0.0)
    high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - alpha / 2), 1.0)
    return low, high


def _ranges(bins: ProbabilityBins) -> np.ndarray:
    """Return the bins' array with neighbouring bins merged into ranges, none of which is empty.

    Ranges are equal half by rows and half by predicted variance. By rows alone, all the high probabilities of a rare
    class would fall in the last range. Outcomes are not used, so the ranges cannot be fitted to noise.
    """
    array = bins.array()
    array = array[:, :, array[0].sum(axis=0) > 0]
    weight, square, summed = array.sum(axis=1)
    variance = np.maximum(summed * (1 - summed / weight), 0)
    mass = weight / weight.sum() + (variance / variance.sum() if variance.any() else 0)
    count = np.clip(weight.sum() ** 2 / square.sum() // _ROWS_A_RANGE, 2, _MOST_RANGES)
    place = ((mass.cumsum() - mass / 2) / mass.sum() * count).astype(int).clip(max=int(count) - 1)
    return _merge_small_ranges(array, np.unique(place, return_index=True)[1])


def _merge_small_ranges(array: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Sum the bins from each start, joining any range of few rows to its nearer neighbour, as it shows only noise."""
    while True:
        merged = np.add.reduceat(array, starts, axis=2)
        weight, square, summed = merged.sum(axis=1)
        rows = weight**2 / square
        smallest = int(rows.argmin())
        if len(starts) <= 2 or rows[smallest] >= _ROWS_A_RANGE:
            return merged
        steps = np.diff(summed / weight, prepend=-np.inf, append=np.inf)
        starts = np.delete(starts, smallest if steps[smallest] < steps[smallest + 1] else smallest + 1)


def _effective_rows(total: np.ndarray, observed: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Return each range's effective sample size. It is smaller if the rarer outcome has the heavier weights."""
    variance = squares[1] * (1 - observed) ** 2 + squares[0] * observed**2
    each = np.divide(variance, observed * (1 - observed), out=np.zeros_like(variance), where=observed % 1 > 0)
    return total**2 / np.maximum(each, squares.sum(axis=0))
