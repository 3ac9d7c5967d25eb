"""Scores on the folds of one table, and the interval of the gap between two algorithms.

after all K folds:   sqrt((z(a) SE_rows)^2 + (t(K - 1, a) SE_folds)^2)
after r < K of them: sqrt(z(a)^2 v (1/r + 1/K) + t(sets - 1, a)^2 T / r)

SE_folds sees test rows, seeds and unstable fits, but not what the folds' overlapping training rows share; SE_rows, the
error from test rows alone, stands in for that. v is one fold's squared SE_rows, and T the variance of the gap over
disjoint training sets. Where SE_rows rests on few groups, slices or rows, z becomes their t.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from mcpbench.stats.scores import NOISE

ASSUMED_CORRELATION = 0.5  # between the gaps of neighbouring periods


@dataclass(frozen=True)
class RowErrors:
    """How far test rows alone move each pair's gap on one fold, with the models held fixed."""

    names: list[str]
    standard_errors: list[list[float]]  # in the order of `names`, both ways
    df: int  # one less than the rows, groups or slices that they were measured on
    # For each pair, the degrees of freedom of its error. A rare class or a heavy tail leaves it to a few rows.
    effective_df: list[list[float]] | None = None
    weight: float | None = None  # of the whole fold, if rows have weights

    def of(self, a: str, b: str) -> float:
        return self.standard_errors[self.names.index(a)][self.names.index(b)]

    def df_of(self, a: str, b: str) -> float:
        return self.effective_df[self.names.index(a)][self.names.index(b)] if self.effective_df else self.df


def row_errors(deviations: Mapping[str, np.ndarray], weights: np.ndarray | None = None) -> RowErrors:
    """The errors of all pairs, from vectors whose differences have each gap's standard error as their length."""
    matrix = np.array(list(deviations.values()), dtype=float)
    count, units = matrix.shape
    lengths, dfs = np.zeros((count, count)), np.full((count, count), units - 1.0)
    with np.errstate(over="ignore", invalid="ignore"):
        for pair in combinations(range(count), 2):
            squares = (matrix[pair[0]] - matrix[pair[1]]) ** 2
            lengths[pair] = lengths[pair[::-1]] = np.sqrt(total := squares.sum())
            # Satterthwaite's count for a sum of squares, from how much its terms vary.
            if 0 < total < math.inf and (spread := ((squares / total) ** 2).sum() - 1 / units) > 0:
                dfs[pair] = dfs[pair[::-1]] = min(units - 1, 2 / spread)
    return RowErrors(
        list(deviations), lengths.tolist(), units - 1, dfs.tolist(), None if weights is None else float(weights.sum())
    )


class Interval(NamedTuple):
    """How much better one algorithm is than another, on the folds that both played."""

    gap: float
    low: float
    high: float
    folds: int


@dataclass(frozen=True)
class UnseenMistakes:
    """Test rows on which two models hardly differ give an interval of little or no width.

    Yet n rows cannot rule out a difference on ln(1 / alpha) / n of all rows. That bears on the upper end of a lead,
    which is the one that is held against a margin.
    """

    size: float = 0.0  # what one more wrong or misranked row, among all the test rows, would add to the gap
    ranked: bool = False  # a ranking differs on many rows or on none, so only an interval of no width needs this

    def widen(self, lead: Interval, alpha: float) -> Interval:
        """Allow for them in a two-sided interval at this level."""
        if not self.size or (self.ranked and lead.low < lead.high):
            return lead
        return lead._replace(high=lead.gap + math.hypot(lead.high - lead.gap, self.size * math.log(2 / alpha)))


NONE_UNSEEN = UnseenMistakes()


@dataclass(frozen=True)
class FoldScores:
    values: Mapping[str, Sequence[float]]  # each algorithm's scores on the first folds, as many as it has played
    errors: Sequence[RowErrors]  # for each fold, among those that played it
    folds: int
    sign: int  # 1 if higher is better, else -1
    # Mean scores on each of several disjoint, smaller training sets, which bound how much one fit varies.
    on_disjoint_sets: Mapping[str, np.ndarray] = field(default_factory=dict)
    in_time: bool = False  # the folds are periods, so neighbours' gaps are alike

    def mean(self, name: str) -> float:
        return float(np.mean(self.values[name]))

    def interval(self, a: str, b: str, alpha: float, baseline: str | None = None) -> Interval:
        """The lead of a over b, with its two-sided interval at this level.

        A model that blows up on a fold would widen the interval until it seemed that it might be the better one. So
        where one is far worse than the `baseline`, the end that favours it is found with the baseline in its place.
        That only flatters it.
        """
        played = min(len(self.values[a]), len(self.values[b]))
        gap, half = self._gap(a, [b] * played, alpha)
        low, high = gap - half, gap + half
        if baseline is not None and len(self.values.get(baseline, ())) >= played:
            low = max(low, self._least_lead(a, b, baseline, played, alpha))
            high = min(high, -self._least_lead(b, a, baseline, played, alpha))
        return Interval(gap, low, high, played)

    def _least_lead(self, a: str, b: str, baseline: str, played: int, alpha: float) -> float:
        """The low end of a's lead, with the baseline for b wherever b trails it by more than a leads it."""
        first, second, plain = (self.sign * np.array(self.values[name][:played]) for name in (a, b, baseline))
        blown = (first > plain) & (plain - second > first - plain)
        if not blown.any():
            return -math.inf
        gap, half = self._gap(a, [baseline if fold else b for fold in blown], alpha)
        return gap - half

    @np.errstate(over="ignore", invalid="ignore")  # a diverged model's squares overflow; its interval is then endless
    def _gap(self, a: str, rivals: Sequence[str], alpha: float) -> tuple[float, float]:
        """The mean lead of a over its rival on each of the first folds, and the half-width of that."""
        first = np.array(self.values[a][: len(rivals)])
        second = np.array([self.values[rival][fold] for fold, rival in enumerate(rivals)])
        gaps = self.sign * (first - second)
        gaps[np.abs(gaps) <= NOISE * np.maximum(np.abs(first), np.abs(second))] = 0
        half = (
            self._after_all(a, rivals, gaps, alpha) if len(rivals) == self.folds else self._after_some(a, rivals, alpha)
        )
        half += self._pull_of_heavy_folds(gaps)
        return float(gaps.mean()) + 0.0, math.inf if math.isnan(half) else half

    def _pull_of_heavy_folds(self, gaps: np.ndarray) -> float:
        """How far the mean gap would move if each fold counted by its weight.

        Where heavy rows are so rare that some folds have none, the plain mean leans towards the light rows.
        Periods are meant to count alike, whatever they weigh.
        """
        weights = [fold.weight for fold in self.errors[: len(gaps)] if fold.weight]
        if self.in_time or len(weights) < len(gaps):
            return 0.0
        return abs(float(np.average(gaps, weights=weights) - gaps.mean()))

    def _after_all(self, a: str, rivals: Sequence[str], gaps: np.ndarray, alpha: float) -> float:
        spread = float(gaps.std(ddof=1))
        by_folds = spread / math.sqrt(self.folds) * (widening(self.folds) if self.in_time else 1)
        # A fold of one group cannot measure its own error, but the spread over folds then holds it.
        each = [fold.of(a, rival) if fold.df else spread for fold, rival in zip(self.errors, rivals, strict=True)]
        df = max(self._rows_df(a, rivals), self.folds - 1)
        by_rows = math.hypot(*each) / self.folds
        return math.hypot(_t(df, alpha) * by_rows, _t(self.folds - 1, alpha) * by_folds)

    def _after_some(self, a: str, rivals: Sequence[str], alpha: float) -> float:
        played, sets = len(rivals), self.on_disjoint_sets
        errors = self.errors[:played]
        if not {a, *rivals} <= set(sets) or not all(fold.df for fold in errors):
            return math.inf
        one_fold = math.hypot(*(fold.of(a, rival) for fold, rival in zip(errors, rivals, strict=True))) / math.sqrt(
            played
        )
        by_rows = one_fold * math.sqrt(1 / played + 1 / self.folds)
        by_fits = max(float(np.std(sets[a] - sets[rival], ddof=1)) for rival in set(rivals)) / math.sqrt(played)
        return math.hypot(_t(self._rows_df(a, rivals), alpha) * by_rows, _t(len(sets[a]) - 1, alpha) * by_fits)

    def _rows_df(self, a: str, rivals: Sequence[str]) -> float:
        """The degrees of freedom of SE_rows over the first folds, by Satterthwaite's rule."""
        folds = [(fold, rival) for fold, rival in zip(self.errors, rivals, strict=False) if fold.df]
        errors, dfs = np.array([(fold.of(a, rival), fold.df_of(a, rival)) for fold, rival in folds]).reshape(-1, 2).T
        return joint_df(errors, dfs)


def joint_df(errors: np.ndarray, dfs: np.ndarray) -> float:
    """The degrees of freedom of the error of a sum, from those of its independent terms."""
    if not 0 < (total := math.hypot(*errors)) < math.inf:
        return max(1.0, dfs.sum())
    return 1 / float(np.sum((errors / total) ** 4 / dfs))


def widening(periods: int, correlation: float = ASSUMED_CORRELATION) -> float:
    """The factor by which the plain standard error of a mean falls short, in a first-order autoregressive series."""
    lags = np.arange(1, periods)
    inflation = 1 + 2 * float(np.sum((1 - lags / periods) * correlation**lags))
    return math.sqrt(inflation * (periods - 1) / (periods - inflation))


def _t(df: float, alpha: float) -> float:
    return -float(special.stdtrit(df, alpha / 2))
