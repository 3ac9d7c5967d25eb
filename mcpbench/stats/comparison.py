"""The verdict at one training size: each pair's status, and who is unbeaten."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from mcpbench.stats.classical.tukey import tukey
from mcpbench.stats.intervals.blocks import PairTest, pair_differences
from mcpbench.stats.scores import Rules, Scores, ranking
from mcpbench.summary import Pair, Status


def status(low: float, high: float, rules: Rules) -> Status:
    """The status of a against b, given the interval of a - b."""
    if rules.margin is not None and -rules.margin < low and high < rules.margin:
        return "equivalent"
    if low > 0 or high < 0:
        return "better" if rules.sign * low > 0 else "worse"
    return "undecided"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every pair of algorithms, judged at one size. `rules.alpha` is the level at this size."""

    scores: Scores
    rules: Rules

    @cached_property
    def pairwise(self) -> list[PairTest]:
        names = list(combinations(self.scores.names, 2))
        if not names:
            return []
        d = pair_differences(self.scores)
        half, p_raw = d.half_width(self.rules.alpha / len(names)), d.p_raw()
        columns = [d.mean, d.se, d.mean - half, d.mean + half, p_raw, np.minimum(1, len(names) * p_raw)]
        return self._within_range(
            PairTest(a=a, b=b, diff=diff, se=se, low=low, high=high, p_raw=raw, p=p)
            for (a, b), (diff, se, low, high, raw, p) in zip(names, np.transpose(columns).tolist(), strict=True)
        )

    @cached_property
    def tukey(self) -> list[PairTest]:
        return self._within_range(tukey(self.scores, self.rules.alpha)) if len(self.scores.names) > 1 else []

    @property
    def tukey_is_undefined(self) -> bool:
        return any(math.isnan(row["p"]) for row in self.tukey)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The rows that decide. Where Tukey is asked for but undefined, each pair's own interval stands in."""
        rows = self.tukey if self.rules.comparison == "tukey" and not self.tukey_is_undefined else self.pairwise
        return [Pair(**row, status=status(row["low"], row["high"], self.rules)) for row in rows]

    def _within_range(self, rows: Iterable[PairTest]) -> list[PairTest]:
        """Cut each interval back to the widest gap that the metric allows."""
        widest = self.rules.widest_gap
        return [{**row, "low": max(row["low"], -widest), "high": min(row["high"], widest)} for row in rows]

    @cached_property
    def ranked(self) -> list[str]:
        return ranking(self.scores, self.rules)

    @cached_property
    def best(self) -> list[str]:
        names = self.scores.names
        return [name for name in names if not any(self.beats(other, name) for other in names if other != name)]

    def has(self, *names: str) -> bool:
        return all(name in self.scores.names for name in names)

    def pair(self, a: str, b: str) -> Pair:
        """The pair's row, turned so that it reads a - b."""
        if a < b:
            return self._by_names[a, b]
        row = self._by_names[b, a]
        low, high = -row["high"], -row["low"]
        turned = status(low, high, self.rules)
        return {**row, "a": a, "b": b, "diff": -row["diff"], "low": low, "high": high, "status": turned}

    def beats(self, a: str, b: str) -> bool:
        return self.pair(a, b)["status"] == "better"

    def lead(self, a: str, b: str) -> float:
        """How much better a's mean is than b's."""
        return self.rules.sign * self.pair(a, b)["diff"]

    def least_lead(self, a: str, b: str) -> float:
        """The end of the interval that is worst for a."""
        row = self.pair(a, b)
        return row["low"] if self.rules.higher_is_better else -row["high"]

    @cached_property
    def _by_names(self) -> dict[tuple[str, str], Pair]:
        return {(row["a"], row["b"]): row for row in self.pairs}
