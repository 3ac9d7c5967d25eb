"""Every algorithm's scores on the folds of one table, with the errors that the intervals of their gaps need."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from mcpbench.stats.intervals.folds import (
    Interval,
    Part,
    over_disjoint_sets,
    over_first_folds,
    over_folds,
    period_shares,
)
from mcpbench.stats.intervals.sample_size import SampleSize


@dataclass(frozen=True)
class RowErrors:
    """The standard error of each pair's gap on one fold from the test rows alone, with the models held fixed."""

    names: list[str]
    standard_errors: list[list[float]]  # in the order of `names`, both ways
    df: int  # one less than the rows, groups or slices that they were measured on
    size: SampleSize
    # For each pair, the degrees of freedom of its error. A rare class or a heavy tail makes a few rows decide it.
    effective_df: list[list[float]] | None = None
    # If groups recur from fold to fold: how far each slice of the groups moves each algorithm's score.
    by_slice: dict[str, list[float]] = field(default_factory=dict)

    def of(self, a: str, b: str) -> float:
        return self.standard_errors[self.names.index(a)][self.names.index(b)]

    def df_of(self, a: str, b: str) -> float:
        return self.effective_df[self.names.index(a)][self.names.index(b)] if self.effective_df else self.df

    def part(self, a: str, b: str, scores: tuple[float, float]) -> Part:
        """Return the pair on this fold, where they have these scores."""
        by_slice = np.subtract(self.by_slice[a], self.by_slice[b]).tolist() if self.by_slice else []
        return Part(self.size, scores, self.of(a, b), self.df_of(a, b), by_slice)


def row_errors(deviations: Mapping[str, np.ndarray], size: SampleSize) -> RowErrors:
    """Return the errors of all pairs, from vectors whose differences have each gap's standard error as their length."""
    matrix = np.array(list(deviations.values()), dtype=float)
    count = len(matrix)
    units = matrix.shape[-1]
    lengths = np.zeros((count, count))
    dfs = np.full((count, count), units - 1.0)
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
    """An allowance for mistakes that are too rare to occur in the test rows.

    Two models that hardly differ on n rows give an interval of little or no width, yet they could differ on
    ln(1 / alpha) / n of all rows. Only the upper end of a lead is widened, as that is compared with the margin.
    """

    size: float = 0.0  # what one more wrong or misranked row, among all the test rows, would add to the gap
    ranked: bool = False  # a ranking differs on many rows or on none, so only an interval of no width needs this

    def widen(self, lead: Interval, alpha: float) -> Interval:
        """Add the allowance to a two-sided interval at this level."""
        if not self.size or (self.ranked and lead.low < lead.high):
            return lead
        return lead._replace(high=lead.gap + math.hypot(lead.high - lead.gap, self.size * math.log(2 / alpha)))


NONE_UNSEEN = UnseenMistakes()


@dataclass(frozen=True)
class FoldScores:
    """Scores by algorithm and fold. An algorithm that stopped early has only the first folds."""

    values: Mapping[str, Sequence[float]]
    errors: Sequence[RowErrors]  # for each fold, among the algorithms that were scored on it
    folds: int
    sign: int  # 1 if higher is better, else -1
    # Mean scores on each of several disjoint, smaller training sets, which bound how much one fit varies.
    on_disjoint_sets: Mapping[str, np.ndarray] = field(default_factory=dict)
    in_time: bool = False  # the folds are periods, so neighbours' gaps are alike
    disjoint: bool = False  # the folds share no training rows, so their gaps are independent

    @cached_property
    def shares(self) -> np.ndarray:
        """How much each fold counts, once all have been scored."""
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
        """Return the lead of a over b, with its two-sided interval at this level.

        A model that diverges on one fold would widen the interval until it seemed that it might be the better one. So
        where it is far worse than the `baseline`, the end that favours it is computed with the baseline's score in its
        place. That can only favour it.
        """
        shared = min(len(self.values[a]), len(self.values[b]))
        gap, low, high, _ = self._lead(a, [b] * shared, alpha)
        if baseline is not None and len(self.values.get(baseline, ())) >= shared:
            low = max(low, self._least_lead(a, b, baseline, shared, alpha))
            high = min(high, -self._least_lead(b, a, baseline, shared, alpha))
        return Interval(gap, low, high, shared)

    def _least_lead(self, a: str, b: str, baseline: str, shared: int, alpha: float) -> float:
        """Return the low end of a's lead, with the baseline replacing b where b trails it by more than a leads it."""
        first, second, plain = (self.sign * np.array(self.values[name][:shared]) for name in (a, b, baseline))
        diverged = (first > plain) & (plain - second > first - plain)
        if not diverged.any():
            return -math.inf
        return self._lead(a, [baseline if fold else b for fold in diverged], alpha).low

    def _lead(self, a: str, rivals: Sequence[str], alpha: float) -> Interval:
        """Return the mean lead of a over its rival on each of the first folds."""
        parts = [
            self.errors[fold].part(a, rival, (self.values[a][fold], self.values[rival][fold]))
            for fold, rival in enumerate(rivals)
        ]
        if self.disjoint and len(parts) == self.folds:
            return over_disjoint_sets(parts, alpha).oriented(self.sign)
        if len(parts) == self.folds > 1:
            return over_folds(parts, self.shares, alpha, in_time=self.in_time).oriented(self.sign)
        sets = self.on_disjoint_sets
        set_gaps = [sets[a] - sets[rival] for rival in set(rivals)] if {a, *rivals} <= set(sets) else []
        folds = self.folds if self.folds > 1 else math.inf  # one test set stands for all rows like it
        return over_first_folds(parts, folds, set_gaps, alpha).oriented(self.sign)
