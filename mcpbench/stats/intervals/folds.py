"""The confidence interval for the gap between two algorithms over folds or periods.

    half-width = sqrt((t_rows SE_rows)^2 + (t_fits SE_fits)^2)

SE_rows is the error from the choice of test rows alone. With all K folds, SE_fits comes from the spread of the gap over
the folds. That spread includes test rows, seeds and unstable fits, but misses the noise that overlapping training sets
share, which SE_rows stands in for. With only the first r folds,

    SE_rows^2 = v (1/r + 1/K)        SE_fits^2 = T / r

where v is one fold's squared error from test rows, and T is the variance of the gap over disjoint training sets.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from mcpbench.stats.intervals.sample_size import TOO_FEW_UNITS, SampleSize, pooling_shift
from mcpbench.stats.rules import NOISE

FEWEST_FOLDS = 1.5  # in effective number: one fold cannot show how fits or periods vary


class Interval(NamedTuple):
    """How much better one algorithm is than another, on the folds that both were scored on."""

    gap: float
    low: float
    high: float
    folds: int

    def oriented(self, sign: int) -> "Interval":
        """Turn a difference of scores into a lead. `sign` is 1 if higher scores are better, and otherwise -1."""
        low, high = sorted((sign * self.low + 0.0, sign * self.high + 0.0))  # adding 0 removes a negative zero
        return Interval(sign * self.gap + 0.0, low, high, self.folds)

    def within(self, widest: float) -> "Interval":
        """Clip finite ends to the widest gap that the metric allows. An infinite end means that none is known."""
        low, high = (end if math.isinf(end) else min(max(end, -widest), widest) for end in (self.low, self.high))
        return self._replace(low=low, high=high)


@dataclass(frozen=True)
class Part:
    """Two models on one test set: a fold, a period, or the rows that a segment has in one of those."""

    size: SampleSize
    scores: tuple[float, float] | None = None  # None if the metric is undefined on these rows
    error: float = 0.0  # the standard error of the gap, from the rows alone
    df: float = 0
    # If groups recur from fold to fold: how far each slice of the groups moves the gap.
    by_slice: list[float] = field(default_factory=list)
    differing: int | None = None  # the rows, groups or slices on which trained models differ
    counts_errors: bool = False  # the scores are plain shares of rows that are wrong, and `differing` counts rows

    @property
    def gap(self) -> float:
        """The first score minus the second, or 0 if they differ only by rounding."""
        assert self.scores is not None
        a, b = self.scores
        return 0.0 if abs(a - b) <= NOISE * max(abs(a), abs(b)) else a - b


@np.errstate(over="ignore", invalid="ignore")  # a diverged model's squares overflow; its interval is then unbounded
def over_folds(parts: Sequence[Part], shares: np.ndarray, alpha: float, *, in_time: bool = False) -> Interval:
    """Return the two-sided interval of the mean gap over all folds, in which each part counts by its share.

    It is unbounded if the effective sample size is too small, or if one part has nearly all of the shares.
    """
    gaps = np.array([part.gap for part in parts])
    gap = float(shares @ gaps)
    folds = effective_folds(shares)
    size = SampleSize.pooled([part.size for part in parts])
    if size.is_too_small or folds < FEWEST_FOLDS or (in_time and too_few_periods(shares)):
        return Interval(gap, -math.inf, math.inf, len(parts))
    by_folds = math.sqrt(float(shares**2 @ (gaps - gap) ** 2) / (1 - 1 / folds))
    if parts[0].by_slice:
        moved = shares @ np.array([part.by_slice for part in parts])
        by_rows = float(np.linalg.norm(moved))
        df = max(np.count_nonzero(moved) - 1.0, 1)
    else:
        # A fold of one group cannot measure its own error, but the spread over folds then holds it.
        errors = np.array([part.error if part.df else by_folds * math.sqrt(folds) for part in parts])
        dfs = np.array([part.df for part in parts])
        # A heavy unit moves the mean over all rows further than the mean over folds, where it has only its own fold.
        by_weight = np.array([part.size.weight / size.weight for part in parts])
        by_rows = max(math.hypot(*(shares * errors)), math.hypot(*(by_weight * errors)))
        df = max(joint_df((shares * errors)[dfs > 0], dfs[dfs > 0]), folds - 1)
    if in_time:
        by_folds *= widening(round(folds), assumed_correlation(gaps))
    return _interval(parts, gap, alpha, by_rows=(by_rows, df), by_fits=(by_folds, folds - 1))


@np.errstate(over="ignore", invalid="ignore")
def over_first_folds(parts: Sequence[Part], folds: float, set_gaps: Sequence[np.ndarray], alpha: float) -> Interval:
    """Return the two-sided interval of the mean gap over all `folds`, from only the first of them.

    Each of `set_gaps` is a gap on several disjoint training sets. The most variable one bounds how much a fit varies.
    """
    gap = float(np.mean([part.gap for part in parts]))
    if not set_gaps or not all(part.df for part in parts):
        return Interval(gap, -math.inf, math.inf, len(parts))
    errors = np.array([part.error for part in parts])
    df = joint_df(errors, np.array([part.df for part in parts]))
    by_rows = math.hypot(*errors) / math.sqrt(len(parts)) * math.sqrt(1 / len(parts) + 1 / folds)
    by_fits = max(float(np.std(gaps, ddof=1)) for gaps in set_gaps) / math.sqrt(len(parts))
    return _interval(parts, gap, alpha, by_rows=(by_rows, df), by_fits=(by_fits, len(set_gaps[0]) - 1))


@np.errstate(over="ignore", invalid="ignore")
def over_disjoint_sets(parts: Sequence[Part], alpha: float) -> Interval:
    """Return the interval of the paired t-test, which is exact here, since the parts share no training or test row.

    It is no narrower than the test rows alone make it, as it would be if a few gaps happened to be equal.
    """
    gaps = np.array([part.gap for part in parts])
    gap = float(gaps.mean())
    by_sets = float(gaps.std(ddof=1)) / math.sqrt(len(parts))
    exact = _interval(parts, gap, alpha, by_rows=(0.0, math.inf), by_fits=(by_sets, len(parts) - 1))
    errors = np.array([part.error for part in parts]) / len(parts)
    df = joint_df(errors, np.array([max(part.df, 1) for part in parts]))
    by_rows = _interval(parts, gap, alpha, by_rows=(math.hypot(*errors), df), by_fits=(0.0, math.inf))
    return max(exact, by_rows, key=lambda interval: interval.high)


def _interval(
    parts: Sequence[Part], gap: float, alpha: float, by_rows: tuple[float, float], by_fits: tuple[float, float]
) -> Interval:
    """Combine the two sources of error, each given as a standard error and its degrees of freedom."""
    sizes = [part.size for part in parts]
    from_rows = by_rows[0] * rows_critical_value(SampleSize.pooled(sizes), by_rows[1], alpha)
    half = math.hypot(from_rows, by_fits[0] * critical_value(by_fits[1], alpha))
    half += float(pooling_shift(np.array([part.gap for part in parts]), gap, sizes))
    half = math.inf if math.isnan(half) else half
    return Interval(gap, gap - half, gap + half, len(parts))


def over_weighted_folds(parts: Sequence[Part], alpha: float, *, in_time: bool = False) -> Interval:
    """Return the interval of a segment's gap, in which each fold counts by its share of the segment's weight."""
    return over_folds(parts, weight_shares(parts), alpha, in_time=in_time)


def weight_shares(parts: Sequence[Part]) -> np.ndarray:
    """Return each part's share of the weight of all their rows."""
    weights = np.array([part.size.weight for part in parts])
    return weights / weights.sum()


def critical_value(df: float, alpha: float) -> float:
    """Return the upper alpha / 2 quantile of Student's t."""
    return -float(special.stdtrit(df, alpha / 2))


def rows_critical_value(size: SampleSize, df: float, alpha: float) -> float:
    """Return the multiplier of SE_rows: the larger of what its own degrees of freedom and the units' weights need."""
    if size.is_too_small or not df > 0:
        return math.inf
    return max(critical_value(df, alpha), critical_value(size.effective_units - 1, alpha) * size.tail_factor)


def joint_df(errors: np.ndarray, dfs: np.ndarray) -> float:
    """Return the degrees of freedom of the error of a sum of independent terms, by Satterthwaite's rule."""
    if not 0 < (total := math.hypot(*errors)) < math.inf:
        return max(1.0, dfs.sum())
    return 1 / float(np.sum((errors / total) ** 4 / dfs))


def effective_folds(shares: np.ndarray) -> float:
    """Return the effective number of folds, given each one's share of the mean."""
    return round(1 / float(shares @ shares), 9)


def period_shares(rows: Sequence[int]) -> np.ndarray:
    """Return how much each period counts in a mean over periods, given the rows of each.

    Periods of about the same size count alike. One that has under half the rows of a typical row's period counts
    in proportion to its rows, so that a few rows cannot outweigh the rest.
    """
    sizes = np.array(rows, float)
    typical = np.average(sizes, weights=sizes)
    counted = np.minimum(sizes, typical / 2)
    return counted / counted.sum()


def too_few_periods(shares: np.ndarray) -> bool:
    """Return whether the rows are in so few of the periods that nothing shows how the gap varies over time."""
    return effective_folds(shares) < max(FEWEST_FOLDS, min(TOO_FEW_UNITS, len(shares) / 2))


@np.errstate(over="ignore", invalid="ignore")
def assumed_correlation(series: np.ndarray) -> float:
    """Return a cautious estimate of the correlation between neighbouring periods' gaps.

    A short series understates its own correlation, and most of all when its mean is furthest out. So the sample
    correlation is corrected for its bias, and 1.3 standard errors are added.
    """
    periods = len(series)
    centred = series - series.mean()
    spread = float(centred @ centred)
    sample = float(centred[1:] @ centred[:-1]) / spread if 0 < spread < math.inf else 0.0
    bias = (1 + 3 * max(sample, 0)) / periods
    return min(max(sample + bias + 1.3 / math.sqrt(periods), 0.3), 0.9)


def widening(periods: int, correlation: float) -> float:
    """Return the factor by which the usual standard error of a mean is too small in an AR(1) series."""
    lags = np.arange(1, periods)
    inflation = 1 + 2 * float(np.sum((1 - lags / periods) * correlation**lags))
    return math.sqrt(inflation * (periods - 1) / (periods - inflation))
