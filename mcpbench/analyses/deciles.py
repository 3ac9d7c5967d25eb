"""Checking a predicted quantity against the actual one, by decile of the prediction. For a quantile, its coverage."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from mcpbench.analyses.reliability import exact_interval
from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.deviations import SLICES
from mcpbench.metrics.metric import Metric
from mcpbench.stats.intervals.folds import critical_value
from mcpbench.summary import ByDecile, DecilePoint, Deciles

DECILES = 10
_FEWEST_ROWS = 30  # a decile with fewer shows only noise, and joins a neighbour
_TIED = 1e-6  # of the mean error: a solver's prediction of 0 is seldom exactly 0
_RANKED_BITS = 40  # of a rate, so that the rounding of a division breaks no tie


class _Terms(NamedTuple):
    """What is summed, for some rows. Each array has an entry for each slice of those rows."""

    rows: np.ndarray
    weight: np.ndarray  # times the exposure, if means are compared
    squares: np.ndarray  # of the weights
    group_squares: np.ndarray  # the same, times the size of each row's group
    predicted: np.ndarray
    actual: np.ndarray  # for a quantile, the weight of the rows that are at or below their prediction
    below: np.ndarray  # the weight of those that are strictly below it
    exposure: np.ndarray
    negative: np.ndarray  # the rows whose actual value is below 0


@dataclass(frozen=True)
class DecileSums:
    """One model's sums by decile and by slice of the rows. Those of folds can be added up.

    A group is always in the same slice, so slices are independent even if a group recurs in several periods.
    """

    terms: list[float]  # shaped (terms, deciles, slices)
    tails: list[float]  # the sums of the squared and cubed errors of rows or groups: those above 0, then those below

    @classmethod
    def of(
        cls, predictions: PredictionArrays, exposure: np.ndarray | None, groups: np.ndarray | None, *, coverage: bool
    ) -> Self:
        """Sum one fold's rows by the deciles of its own predictions, per unit of exposure. Groups are integers."""
        actual, predicted = (np.asarray(column, float) for column in (predictions.actual, predictions.predicted))
        ones = np.ones(len(actual))
        weights = ones if predictions.weights is None else predictions.weights
        exposure = ones if exposure is None else exposure
        mass = weights if coverage else weights * exposure
        decile = _deciles(predicted / exposure, mass)
        error = actual - predicted
        unit_errors = weights * error
        group_rows: np.ndarray
        if groups is None:
            group_rows, slices = ones, np.random.default_rng(0).permutation(len(actual)) % SLICES
        else:
            _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
            group_rows, slices = sizes[group], (groups % SLICES).astype(np.intp)
            unit_errors = np.bincount(group * DECILES + decile, unit_errors)
        tied = _TIED * np.abs(error).mean()
        terms = _Terms(
            rows=weights > 0,
            weight=mass,
            squares=weights**2,
            group_squares=weights**2 * group_rows,
            predicted=weights * predicted,
            actual=weights * (error <= tied if coverage else actual),
            below=weights * (error < -tied),
            exposure=weights * exposure,
            negative=actual < 0,
        )
        sums = [np.bincount(decile * SLICES + slices, term, DECILES * SLICES) for term in terms]
        tails = [float((np.maximum(sign * unit_errors, 0) ** power).sum()) for sign in (1, -1) for power in (2, 3)]
        return cls(np.concatenate(sums).tolist(), tails)

    def __add__(self, other: Self) -> Self:
        return type(self)(np.add(self.terms, other.terms).tolist(), np.add(self.tails, other.tails).tolist())

    @property
    def rows(self) -> int:
        return int(self._all.rows.sum())

    @property
    def has_negative(self) -> bool:
        """Whether some actual value is below 0."""
        return bool(self._all.negative.any())

    def points(self, quantile: float | None, alpha: float) -> tuple[DecilePoint, list[DecilePoint]]:
        """Return the point for all the rows, and one for each decile that has enough rows, the lowest first.

        Each interval has the level alpha. Whether a point is `off` is judged with alpha shared among them all.
        """
        parts = [_Terms(*part) for part in _without_small_deciles(self._array)]
        overall, *points = (self._point(own, quantile, alpha, len(parts) + 1) for own in (self._all, *parts))
        return overall, points

    @cached_property
    def _array(self) -> np.ndarray:
        return np.reshape(self.terms, (len(_Terms._fields), DECILES, SLICES))

    @cached_property
    def _all(self) -> _Terms:
        return _Terms(*self._array.sum(axis=1))

    def _point(self, terms: _Terms, quantile: float | None, alpha: float, tests: int) -> DecilePoint:
        weight = terms.weight.sum()
        point = DecilePoint(
            share=float(weight / self._all.weight.sum()),
            predicted=float(terms.predicted.sum() / terms.exposure.sum()),
            actual=float(terms.actual.sum() / weight),
            low=None,
            high=None,
            off=False,
        )
        if quantile is not None:
            point["actual"] = min(point["actual"], 1.0)
            point["below"] = float(terms.below.sum() / weight)
        if np.count_nonzero(terms.weight) < 2:
            return point
        if quantile is None:
            point["low"], point["high"] = self._mean_interval(terms, alpha)
            low, high = self._mean_interval(terms, alpha / tests)
            rounding = 1e-9 * abs(point["predicted"])
            point["off"] = not low - rounding <= point["predicted"] <= high + rounding
        else:
            point["low"], point["high"] = self._share_interval(terms.actual, terms, alpha)
            least = self._share_interval(terms.below, terms, alpha / tests)[0]
            point["off"] = not least <= quantile <= self._share_interval(terms.actual, terms, alpha / tests)[1]
        return point

    def _mean_interval(self, terms: _Terms, alpha: float) -> tuple[float, float]:
        """Return a score interval for the actual mean, which for counts is close to that of a Poisson rate.

        Rows that happen to lack their large errors also seem to vary little. So at each end the variance includes
        that of the errors which would have to be missing, taken to be of the size that is typical of that tail.
        """
        weight = terms.weight.sum()
        variance, t = _spread(terms.actual - terms.predicted, terms.weight, alpha)
        steps = [cubes / squares if squares else 0.0 for squares, cubes in (self.tails[:2], self.tails[2:])]
        up, down = (t**2 * step / 2 + math.hypot(t * math.sqrt(variance), t**2 * step / 2) for step in steps)
        low, high = (float((terms.actual.sum() + reach) / weight) for reach in (-down, up))
        return low if self.has_negative else max(low, 0.0), high

    def _share_interval(self, hits: np.ndarray, terms: _Terms, alpha: float) -> tuple[float, float]:
        """Return Korn and Graubard's interval for a share: Clopper and Pearson's, on the effective number of rows.

        A few groups may happen to lack the one in which misses cluster. So the variance also has one group's part of
        what it would be if all rows of a group were alike.
        """
        weight = terms.weight.sum()
        share = min(hits.sum() / weight, 1.0)
        variance, t = _spread(hits, terms.weight, alpha)
        squares = terms.group_squares.sum()  # as if they were, which is all that a share of 0 or 1 allows
        if 1e-12 < share < 1 - 1e-12:
            groups = self._all.weight.sum() ** 2 / self._all.group_squares.sum()
            seen = variance / (share * (1 - share)) * (t / ndtri(alpha / 2)) ** 2
            squares = max(seen + squares / groups, terms.squares.sum())
        low, high = exact_interval(np.array(weight**2 / squares), np.array(share), alpha)
        return float(low), float(high)


def _deciles(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Return each row's decile, from 0. Equal values share the decile in which the middle of their mass lies."""
    fraction, exponent = np.frexp(values)
    level = np.unique(np.ldexp(np.round(fraction * 2.0**_RANKED_BITS), exponent - _RANKED_BITS), return_inverse=True)[1]
    masses = np.bincount(level, mass)
    middles = (masses.cumsum() - masses / 2) / (masses.sum() or 1)
    return (middles * DECILES).astype(np.intp).clip(max=DECILES - 1)[level]


def _without_small_deciles(array: np.ndarray) -> list[np.ndarray]:
    """Return each decile's terms, with any decile of few rows added to the smaller of its neighbours."""
    parts = [part for part in array.swapaxes(0, 1) if part[0].any()]
    while len(parts) > 1 and min(rows := [part[0].sum() for part in parts]) < _FEWEST_ROWS:
        small = int(np.argmin(rows))
        neighbour = min((index for index in (small - 1, small + 1) if 0 <= index < len(parts)), key=rows.__getitem__)
        parts[neighbour] = parts[neighbour] + parts[small]
        del parts[small]
    return parts


def _spread(totals: np.ndarray, weights: np.ndarray, alpha: float) -> tuple[float, float]:
    """Return the variance of a sum over slices, by the jackknife, and the t for the slices' effective number."""
    shares = weights / weights.sum()
    residuals = totals - shares * totals.sum()
    effective = 1 / (shares**2).sum()
    variance = (1 - 1 / effective) * ((residuals / np.maximum(1 - shares, 1e-9)) ** 2).sum()
    return float(variance), critical_value(max(effective - 1, 1), alpha)


def nominal_quantile(metric: Metric) -> float | None:
    """Return the quantile that a pinball loss asks for, whether it is built in or a user's scorer."""
    return metric.baseline_quantile if metric.needs == "model" else metric.quantile


def sum_models(
    quantile: float | None,
    names: Iterable[str],
    read: Callable[[str], PredictionArrays],
    carried: Mapping[str, np.ndarray],
) -> dict[str, DecileSums]:
    """Sum each model's predictions by decile. `read` gives them for the rows that have these carried columns."""
    exposure, groups = carried.get("exposure"), carried.get("group")
    with np.errstate(all="ignore"):  # the errors of a model that diverged may overflow
        sums = {name: DecileSums.of(read(name), exposure, groups, coverage=quantile is not None) for name in names}
    return {name: own for name, own in sums.items() if np.isfinite([*own.terms, *own.tails]).all()}


def deciles(quantile: float | None, sums: Mapping[str, DecileSums], alpha: float) -> Deciles | None:
    """Return the summary's section, or None if it would be empty."""
    algorithms = {}
    for name, own in sums.items():
        if own.rows:
            overall, points = own.points(quantile, alpha)
            algorithms[name] = ByDecile(rows=own.rows, overall=overall, points=points)
    if not algorithms:
        return None
    return Deciles(quantile=quantile, signed=any(own.has_negative for own in sums.values()), algorithms=algorithms)
