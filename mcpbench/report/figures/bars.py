"""Place intervals along an axis that the stylesheet draws inside a table."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from matplotlib.ticker import MaxNLocator

from mcpbench.report.numbers import defined


@dataclass(frozen=True)
class Axis:
    """The range of values that a column of bars spans."""

    low: float
    high: float

    @classmethod
    def covering(cls, values: Iterable[float | None]) -> Self:
        known = [value for value in values if value is not None and defined(value)] or [0.0]
        low, high = min(known), max(known)
        pad = (high - low) * 0.04 if high - low > abs(high) * 1e-9 else abs(high) * 0.05 or 0.01
        return cls(low - pad, high + pad)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def at(self, value: float) -> str:
        return f"{100 * min(max((value - self.low) / (self.high - self.low), 0), 1):.1f}%"

    def bar(self, middle: float, low: float | None = None, high: float | None = None) -> str:
        """Return the style attribute of a `.bar`: a dot, on a line if both ends are known."""
        if low is None or high is None:
            low = high = middle
        return f"--l:{self.at(low)};--m:{self.at(middle)};--h:{self.at(high)}"

    def ticks(self, write: Callable[[float], str]) -> list[tuple[str, str]]:
        values = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        rounding = (self.high - self.low) * 1e-9
        return [(self.at(at), write(0.0 if abs(at) < rounding else at)) for at in values if self.holds(at)]
