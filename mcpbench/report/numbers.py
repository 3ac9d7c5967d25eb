"""Format scores, gaps, times and p-values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Self

from mcpbench.metrics.metric import Metric
from mcpbench.metrics.names import built_in
from mcpbench.report.sentences import clean
from mcpbench.summary import Summary

MISSING = "–"
# Bias and variance are parts of the squared error, which is no metric that a user can choose.
_MSE = Metric("mse", "mean squared error", None, False)


def _known(metric: str) -> Metric | None:
    return _MSE if metric == _MSE.name else built_in(metric)


def is_percent(metric: str) -> bool:
    """Return whether mcpbench's own scores for this metric are shown in percent."""
    return (known := _known(metric)) is not None and known.percent


def defined(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


@dataclass(frozen=True)
class Scale:
    """The format of a metric's scores and gaps. A whole report uses one number of decimals, so its columns line up."""

    label: str
    percent: bool
    decimals: int

    @classmethod
    def of(cls, summary: Summary) -> Self:
        """Return the scale of a summary's own metric. Scores made elsewhere are never rescaled or renamed."""
        ends = [(row["low"], row["high"]) for row in summary["verdict"]["leaderboard"]]
        widths = [high - low for low, high in ends if low is not None and high is not None and defined(high - low)]
        return cls.fitted(
            summary["metric"],
            summary["means"].values(),
            ours=summary["details"]["data"] is not None,
            precision=median(widths or [0.0]) / 2,
        )

    @classmethod
    def fitted(cls, metric: str, values: Iterable[float | None], *, ours: bool = True, precision: float = 0.0) -> Self:
        """Return a scale with four significant digits of a typical value, or more if `precision` needs them."""
        percent = ours and is_percent(metric)
        typical = median([abs(value) for value in values if value and defined(value)] or [0.1])
        decimals = 2 if percent else 3 - math.floor(math.log10(typical))
        if precision > 0:
            needed = -math.floor(math.log10(precision * (100 if percent else 1)))
            decimals = min(max(decimals, needed), decimals + 4)
        label = known.label if ours and (known := _known(metric)) else clean(metric)
        return cls(label, percent, max(decimals, 0))

    def bare(self, value: float | None, *, signed: bool = False) -> str:
        """Format the number without its unit. A nonzero value is never rounded to zero."""
        if value is None or not defined(value):
            return MISSING
        scaled = value * 100 if self.percent else value
        size = abs(scaled)
        if size < 10.0 ** -(self.decimals + 8):  # an exact zero, apart from rounding error
            return f"{0:.{min(self.decimals, 8)}f}"
        if size >= 10.0 ** (12 - self.decimals) or self.decimals > 8:
            digits = f"{size:.4g}"
        elif round(size, self.decimals) == 0:
            digits = f"{size:.{-math.floor(math.log10(size))}f}" if size >= 1e-6 else f"{size:.1g}"
        else:
            digits = f"{size:,.{self.decimals}f}"
        return ("−" if scaled < 0 else "+" if signed else "") + digits

    def score(self, value: float | None) -> str:
        return self.bare(value) + ("%" if self.percent and defined(value) else "")

    def gap(self, value: float | None) -> str:
        return self.bare(value) + (" points" if self.percent and defined(value) else "")

    def span(self, low: float | None, high: float | None) -> str:
        return f"{self.bare(low)} to {self.bare(high)}" if defined(low) and defined(high) else MISSING

    def margin(self, value: float) -> str:
        """Format the margin as the user wrote it, not padded or rounded."""
        if not self.percent:
            return f"{value:,.10g}"
        points = f"{value * 100:.10g}"
        return f"{points} point{'' if points == '1' else 's'}"

    def tick(self, value: float, *, gap: bool = False) -> str:
        digits = f"{value * (100 if self.percent else 1) + 0.0:,.8g}".replace("-", "−")
        return digits + ("%" if self.percent and not gap else "")


def p_value(p: float | None) -> str:
    """Write a p-value. The far tails are not computed accurately, so they are given as a bound, never as 0."""
    if p is None or not defined(p):
        return MISSING
    return "< 0.0001" if p < 0.0001 else f"{p:.3g}"


def statistic(value: float | None, digits: int = 4) -> str:
    if value is None or not defined(value):
        return MISSING
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def effect(value: float | None) -> str:
    """Write an effect size with fixed decimals, so that a column can be read down. Most are between 0 and 1."""
    if value is None or not defined(value):
        return MISSING
    return f"{value + 0.0:.3f}".replace("-", "−") if value == 0 or 0.0005 <= abs(value) < 1000 else statistic(value, 1)


def duration(seconds: float | None) -> str:
    if seconds is None or not defined(seconds):
        return MISSING
    if seconds < 0.9995:
        return f"{seconds * 1000:.{2 if seconds < 0.01 else 3}g} ms"
    return f"{seconds:.3g} s" if seconds < 600 else f"{seconds / 60:,.0f} min"


def chance(value: float, digits: int = 2) -> str:
    """Format a probability in percent, with that many digits of its distance from the nearer of 0 and 1."""
    distance = 100 * min(value, 1 - value)
    decimals = digits - 1 - math.floor(math.log10(distance)) if distance >= 1e-4 else 0
    return f"{round(100 * value, decimals):.10g}%"


def mean_rank(value: float | None) -> str:
    return MISSING if value is None else f"{value:.2f}"


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):.6g}%"
