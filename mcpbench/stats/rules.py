"""The settings by which scores are judged."""

import math
from dataclasses import dataclass
from typing import Literal

from mcpbench.stats.results import Status

NOISE = 1e-11  # a difference below this share of the scores' size is rounding error


@dataclass(frozen=True)
class Rules:
    """The direction of the metric, the confidence level, and what else the user asked of the comparison."""

    higher_is_better: bool
    alpha: float = 0.05
    margin: float | None = None  # a gap smaller than this does not matter
    comparison: str = "pairwise"  # or "tukey"
    power: float = 0.8
    score_range: tuple[float, float] = (-math.inf, math.inf)  # the least and the most that the metric can be
    champion: str | None = None  # the algorithm in production, which the gate tests
    challenger: str | None = None  # the one that the gate is to promote
    require: Literal["better", "no-worse"] = "better"  # of the challenger
    runs: int = 1  # that share the gate's alpha
    blend: str | None = None  # the name of an average of others, which is more work to run than its time shows

    @property
    def widest_gap(self) -> float:
        """The largest difference that two scores can have."""
        return self.score_range[1] - self.score_range[0]

    @property
    def sign(self) -> int:
        """The factor that turns a difference of scores into a lead, which is positive when it is better."""
        return 1 if self.higher_is_better else -1

    def status(self, low: float, high: float) -> Status:
        """Return the status of a against b, given the interval of a - b."""
        if self.margin is not None and -self.margin < low and high < self.margin:
            return "equivalent"
        if low > 0 or high < 0:
            return "better" if self.sign * low > 0 else "worse"
        return "undecided"
