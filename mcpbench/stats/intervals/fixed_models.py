"""The gap between two trained models. They are fixed, so only the rows that they are judged on make it vary."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from mcpbench.stats.intervals.fold_scores import FoldScores
from mcpbench.stats.intervals.folds import Interval, Part, over_folds, over_weighted_folds, rows_critical_value

_OUTLIER_SHARE = 0.5  # of a model's standard error
# What a chosen threshold adds to a gap's standard error, and the least that it leaves, in units of its expected regret.
# The second allows for a long tail. Both come from simulation; see `thresholds` in benchmarks/compare.py.
_REGRET_ADDS = 0.4
_REGRET_LEAVES = 0.9


def on_rows(parts: Sequence[Part], alpha: float) -> Interval:
    """Return the interval of a's score minus b's, from the one part that holds all the rows."""
    (part,) = parts
    gap = part.gap
    rows = part.size.rows
    if part.differing == 0 and not part.counts_errors:
        return Interval(gap, gap, gap, 1)
    # Where the models differ on few rows or groups, only those say how the gap varies.
    df = part.df if part.counts_errors or part.differing is None else min(part.df, part.differing - 1)
    half = rows_critical_value(part.size, df, alpha) * part.error
    half = math.inf if math.isnan(half) else half
    low, high = gap - half, gap + half
    if part.differing is not None and 2 * 0.5**part.differing > alpha:  # even the sign test could show nothing
        low, high = min(low, -abs(gap)), max(high, abs(gap))
    if part.counts_errors and part.differing is not None:
        exact = _by_signs(round(gap * rows), part.differing, alpha)
        low, high = min(low, exact[0] / rows), max(high, exact[1] / rows)
    return Interval(gap, low, high, 1)


def _by_signs(more: int, differing: int, alpha: float) -> tuple[float, float]:
    """Return bounds on how many `more` rows one model gets wrong. They exclude zero when the exact sign test does.

    That test takes the number of `differing` rows as given, so the far end also allows for there being more of them.
    """
    if more < 0:
        low, high = _by_signs(-more, differing, alpha)
        return -high, -low
    own = (differing + more) // 2
    other = (differing - more) // 2
    if not differing:
        return math.log(alpha / 2), -math.log(alpha / 2)
    least = float(special.betaincinv(own, other + 1, alpha / 2))  # Clopper and Pearson's bound on its share of them
    near = differing * (2 * least - 1)
    far = float(special.gammainccinv(own + 1, alpha / 2)) - other
    return (near, far) if more else (min(near, -far), max(-near, far))


def judge_models(parts: Sequence[Part], alpha: float, *, in_time: bool) -> Interval:
    """Return the interval of a segment's gap. Over periods the gap varies with time too, as in a run's backtest."""
    return over_weighted_folds(parts, alpha, in_time=True) if in_time else on_rows(parts, alpha)


def has_outlier(deviations: np.ndarray) -> bool:
    """Return whether a model's standard error comes mostly from one row, group or slice."""
    return bool(np.abs(deviations).max() > _OUTLIER_SHARE * np.linalg.norm(deviations))


def clipped_name(model: str) -> str:
    """Return the name of a model's clipped copy, which no user's model can have."""
    return f"{model}\0clipped"


@dataclass(frozen=True)
class ModelScores(FoldScores):
    """Scores on one set of rows, or on each of its periods."""

    parts: Callable[[str, str], Sequence[Part]] = field(kw_only=True)  # of a pair, one for each period
    # For a model with wild predictions: the name, in `parts`, of that model clipped to the target's range.
    clipped: Mapping[str, str] = field(kw_only=True, default_factory=dict)
    # For a model whose threshold was chosen on other rows: how much of its score that is expected to have cost.
    regrets: Mapping[str, float] = field(kw_only=True, default_factory=dict)

    def interval(self, a: str, b: str, alpha: float, baseline: str | None = None) -> Interval:
        """Return the lead of a over b.

        One wild prediction would widen the interval until its model seemed that it might be the better. So the end that
        favours that model is also computed with its predictions clipped, which can only favour it.

        A model may also trail only by bad luck in its threshold, which no number of judged rows averages out. So the
        end that favours it allows for that too.
        """
        gap, low, high, folds = self._plain_lead(a, b, alpha)
        if b in self.clipped:
            low = max(low, self._plain_lead(a, self.clipped[b], alpha).low)
        if a in self.clipped:
            high = min(high, self._plain_lead(self.clipped[a], b, alpha).high)
        if b in self.regrets and low < gap:
            low = gap - self._with_regret(gap - low, (a, b), alpha)
        if a in self.regrets and high > gap:
            high = gap + self._with_regret(high - gap, (a, b), alpha)
        return Interval(gap, low, high, folds)

    def _with_regret(self, half_width: float, pair: tuple[str, str], alpha: float) -> float:
        """Widen one side of an interval. The pair's regrets are pooled, since each is only a rough estimate."""
        reach = -special.ndtri(alpha / 2) * np.mean([self.regrets[name] for name in pair if name in self.regrets])
        return max(math.hypot(half_width, _REGRET_ADDS * reach), float(_REGRET_LEAVES * reach))

    def _plain_lead(self, a: str, b: str, alpha: float) -> Interval:
        parts = self.parts(a, b)
        difference = over_folds(parts, self.shares, alpha, in_time=True) if self.in_time else on_rows(parts, alpha)
        return difference.oriented(self.sign)
