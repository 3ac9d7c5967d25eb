"""Scores on the folds of one table, and the interval of the gap between two algorithms on those that both played.

After all K folds it is that of `over_folds`. After r < K of them its half-width is

    sqrt(z(a)^2 v (1/r + 1/K) + t(sets - 1, a)^2 T / r)

v is one fold's squared error from test rows, and T the variance of the gap over disjoint training sets. Where v rests
on few groups, slices or rows, z becomes their t.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from mcpbench.stats.intervals.folds import (
    Interval,
    Part,
    critical_value,
    joint_df,
    over_folds,
    period_shares,
    rows_critical_value,
)
from mcpbench.stats.intervals.sample_size import SampleSize, pooling_shift


@dataclass(frozen=True)
class RowErrors:
    """How far test rows alone move each pair's gap on one fold, with the models held fixed."""

    names: list[str]
    standard_errors: list[list[float]]  # in the order of `names`, both ways
    df: int  # one less than the rows, groups or slices that they were measured on
    size: SampleSize
    # For each pair, the degrees of freedom of its error. A rare class or a heavy tail leaves it to a few rows.
    effective_df: list[list[float]] | None = None
    # If groups recur from fold to fold: how far each slice of the groups moves each algorithm's score.
    by_slice: dict[str, list[float]] = field(default_factory=dict)

    def of(self, a: str, b: str) -> float:
        return self.standard_errors[self.names.index(a)][self.names.index(b)]

    def df_of(self, a: str, b: str) -> float:
        return self.effective_df[self.names.index(a)][self.names.index(b)] if self.effective_df else self.df

    def part(self, a: str, b: str, scores: tuple[float, float]) -> Part:
        """The pair on this fold, where they have these scores."""
        by_slice = np.subtract(self.by_slice[a], self.by_slice[b]).tolist() if self.by_slice else []
        return Part(self.size, scores, self.of(a, b), self.df_of(a, b), by_slice)


def row_errors(deviations: Mapping[str, np.ndarray], size: SampleSize) -> RowErrors:
    """The errors of all pairs, from vectors whose differences have each gap's standard error as their length."""
    matrix = np.array(list(deviations.values()), dtype=float)
    count, units = len(matrix), matrix.shape[-1]
    lengths, dfs = np.zeros((count, count)), np.full((count, count), units - 1.0)
    with np.errstate(over="ignore", invalid="ignore"):
        for pair in combinations(range(count), 2):
            squares = (matrix[pair[0]] - matrix[pair[1]]) ** 2
            lengths[pair] = lengths[pair[::-1]] = np.sqrt(total := squares.sum())
            # Satterthwaite's count for a sum of squares, from how much its terms vary.
            if 0 < total < math.inf and (spread := ((squares / total) ** 2).sum() - 1 / units) > 0:
                dfs[pair] = dfs[pair[::-1]] = min(units - 1, 2 / spread)
    by_slice = dict(zip(deviations, matrix.tolist(), strict=True)) if size.slice_weights else {}
    return RowErrors(list(deviations), lengths.tolist(), units - 1, size, dfs.tolist(), by_slice)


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

    @cached_property
    def shares(self) -> np.ndarray:
        """How much each fold counts, once all have been played."""
        if self.in_time:
            return period_shares([fold.size.rows for fold in self.errors])
        return np.full(self.folds, 1 / self.folds)

    @cached_property
    def size(self) -> SampleSize:
        """The size of all the test sets so far, together."""
        return SampleSize.pooled([fold.size for fold in self.errors])

    def mean(self, name: str) -> float:
        return float(np.average(self.values[name], weights=self.shares if self.in_time else None))

    def interval(self, a: str, b: str, alpha: float, baseline: str | None = None) -> Interval:
        """The lead of a over b, with its two-sided interval at this level.

        A model that blows up on a fold would widen the interval until it seemed that it might be the better one. So
        where one is far worse than the `baseline`, the end that favours it is found with the baseline in its place.
        That only flatters it.
        """
        played = min(len(self.values[a]), len(self.values[b]))
        gap, low, high, _ = self._lead(a, [b] * played, alpha)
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
        return self._lead(a, [baseline if fold else b for fold in blown], alpha).low

    def _lead(self, a: str, rivals: Sequence[str], alpha: float) -> Interval:
        """The mean lead of a over its rival on each of the first folds."""
        parts = [
            self.errors[fold].part(a, rival, (self.values[a][fold], self.values[rival][fold]))
            for fold, rival in enumerate(rivals)
        ]
        if len(parts) == self.folds:
            return over_folds(parts, self.shares, alpha, in_time=self.in_time).oriented(self.sign)
        return self._after_some(parts, a, set(rivals), alpha).oriented(self.sign)

    @np.errstate(over="ignore", invalid="ignore")  # a diverged model's squares overflow; its interval is then endless
    def _after_some(self, parts: Sequence[Part], a: str, rivals: set[str], alpha: float) -> Interval:
        played, sets = len(parts), self.on_disjoint_sets
        gaps = np.array([part.gap for part in parts])
        gap = float(gaps.mean())
        if not {a, *rivals} <= set(sets) or not all(part.df for part in parts):
            return Interval(gap, -math.inf, math.inf, played)
        errors = np.array([part.error for part in parts])
        sizes = [part.size for part in parts]
        df = joint_df(errors, np.array([part.df for part in parts]))
        by_rows = math.hypot(*errors) / math.sqrt(played) * math.sqrt(1 / played + 1 / self.folds)
        by_fits = max(float(np.std(sets[a] - sets[rival], ddof=1)) for rival in rivals) / math.sqrt(played)
        half = math.hypot(
            rows_critical_value(SampleSize.pooled(sizes), df, alpha) * by_rows,
            critical_value(len(sets[a]) - 1, alpha) * by_fits,
        )
        half += float(pooling_shift(gaps, gap, sizes))
        half = math.inf if math.isnan(half) else half
        return Interval(gap, gap - half, gap + half, played)
