"""The interval of the gap between two algorithms, over several folds or periods.

    half-width = sqrt((t(a) SE_rows)^2 + (t(K - 1, a) SE_folds)^2)

SE_folds sees test rows, seeds and unstable fits, but not what the folds' overlapping training rows share. SE_rows, the
error from test rows alone, stands in for that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from mcpbench.stats.intervals.sample_size import TOO_FEW_UNITS, SampleSize, pooling_shift
from mcpbench.stats.scores import NOISE

FEWEST_FOLDS = 1.5  # in effective number: one fold cannot show how fits or periods vary


class Interval(NamedTuple):
    """How much better one algorithm is than another, on the folds that both played."""

    gap: float
    low: float
    high: float
    folds: int

    def oriented(self, sign: int) -> "Interval":
        """Turn a difference of scores into a lead. `sign` is 1 if higher scores are better, and otherwise -1."""
        low, high = sorted((sign * self.low + 0.0, sign * self.high + 0.0))  # adding 0 removes a negative zero
        return Interval(sign * self.gap + 0.0, low, high, self.folds)

    def within(self, widest: float) -> "Interval":
        """Cut finite ends back to the widest gap that the metric allows. An infinite end means that none is known."""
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
        """The first score less the second, or 0 if they differ only by rounding."""
        assert self.scores is not None
        a, b = self.scores
        return 0.0 if abs(a - b) <= NOISE * max(abs(a), abs(b)) else a - b


@np.errstate(over="ignore", invalid="ignore")  # a diverged model's squares overflow; its interval is then endless
def over_folds(parts: Sequence[Part], shares: np.ndarray, alpha: float, *, in_time: bool = False) -> Interval:
    """The two-sided interval of the mean gap, in which each part counts by its share.

    It is endless if the rows are worth too few independent units, or if one part has nearly all of the shares.
    """
    gaps = np.array([part.gap for part in parts])
    gap = float(shares @ gaps)
    folds = effective_folds(shares)
    sizes = [part.size for part in parts]
    size = SampleSize.pooled(sizes)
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
        by_weight = np.array([one.weight / size.weight for one in sizes])
        by_rows = max(math.hypot(*(shares * errors)), math.hypot(*(by_weight * errors)))
        df = max(joint_df((shares * errors)[dfs > 0], dfs[dfs > 0]), folds - 1)
    if in_time:
        by_folds *= widening(round(folds), assumed_correlation(gaps))
    half = math.hypot(rows_critical_value(size, df, alpha) * by_rows, critical_value(folds - 1, alpha) * by_folds)
    half += float(pooling_shift(gaps, gap, sizes))
    half = math.inf if math.isnan(half) else half
    return Interval(gap, gap - half, gap + half, len(parts))


def over_weighted_folds(parts: Sequence[Part], alpha: float, *, in_time: bool = False) -> Interval:
    """The interval of a segment's gap, in which each fold counts by its share of the segment's weight."""
    return over_folds(parts, weight_shares(parts), alpha, in_time=in_time)


def weight_shares(parts: Sequence[Part]) -> np.ndarray:
    """Return each part's share of the weight of all their rows."""
    weights = np.array([part.size.weight for part in parts])
    return weights / weights.sum()


def critical_value(df: float, alpha: float) -> float:
    """The upper alpha / 2 quantile of Student's t."""
    return -float(special.stdtrit(df, alpha / 2))


def rows_critical_value(size: SampleSize, df: float, alpha: float) -> float:
    """The multiplier of SE_rows: the larger of what its own degrees of freedom and the units' weights call for."""
    if size.is_too_small or not df > 0:
        return math.inf
    return max(critical_value(df, alpha), critical_value(size.effective_units - 1, alpha) * size.tail_factor)


def joint_df(errors: np.ndarray, dfs: np.ndarray) -> float:
    """The degrees of freedom of the error of a sum of independent terms, by Satterthwaite's rule."""
    if not 0 < (total := math.hypot(*errors)) < math.inf:
        return max(1.0, dfs.sum())
    return 1 / float(np.sum((errors / total) ** 4 / dfs))


def effective_folds(shares: np.ndarray) -> float:
    """The number of folds of equal share that would give as precise a mean."""
    return round(1 / float(shares @ shares), 9)


def period_shares(rows: Sequence[int]) -> np.ndarray:
    """How much each period counts in a mean over periods, given the rows of each.

    Periods of about the same size count alike. One that has under half the rows of a typical row's period counts
    in proportion to its rows, so that a few rows cannot outvote the rest.
    """
    sizes = np.array(rows, float)
    typical = np.average(sizes, weights=sizes)
    counted = np.minimum(sizes, typical / 2)
    return counted / counted.sum()


def too_few_periods(shares: np.ndarray) -> bool:
    """Whether so few of the periods hold so many of the rows that nothing shows how the gap varies over time."""
    return effective_folds(shares) < max(FEWEST_FOLDS, min(TOO_FEW_UNITS, len(shares) / 2))


@np.errstate(over="ignore", invalid="ignore")
def assumed_correlation(series: np.ndarray) -> float:
    """A cautious estimate of the correlation between neighbouring periods' gaps.

    A short series understates its own correlation, and most of all when its mean is furthest out. So the sample
    correlation is corrected for its bias, and 1.3 standard errors are added.
    """
    periods, centred = len(series), series - series.mean()
    spread = float(centred @ centred)
    sample = float(centred[1:] @ centred[:-1]) / spread if 0 < spread < math.inf else 0.0
    bias = (1 + 3 * max(sample, 0)) / periods
    return min(max(sample + bias + 1.3 / math.sqrt(periods), 0.3), 0.9)


def widening(periods: int, correlation: float) -> float:
    """The factor by which the plain standard error of a mean falls short, in a first-order autoregressive series."""
    lags = np.arange(1, periods)
    inflation = 1 + 2 * float(np.sum((1 - lags / periods) * correlation**lags))
    return math.sqrt(inflation * (periods - 1) / (periods - inflation))
