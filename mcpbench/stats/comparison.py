"""The verdict at one training size: each pair's status, and who is unbeaten."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from mcpbench.stats.intervals import all_pairs
from mcpbench.stats.scores import Rules, Scores, ranking
from mcpbench.stats.tukey import tukey

Row = dict[str, Any]


def status(low: float, high: float, rules: Rules) -> str:
    """Of a against b, given the interval of a - b."""
    if rules.margin is not None and -rules.margin < low and high < rules.margin:
        return "equivalent"
    if low > 0 or high < 0:
        return "better" if rules.sign * low > 0 else "worse"
    return "undecided"


@dataclass(frozen=True, eq=False)
class Comparison:
    """`rules.alpha` is the level at this size."""

    scores: Scores
    rules: Rules

    @cached_property
    def pairwise(self) -> list[Row]:
        names = list(combinations(self.scores.names, 2))
        if not names:
            return []
        d = all_pairs(self.scores.values, crossed=self.scores.crossed)
        half, p_raw = d.half_width(self.rules.alpha / len(names)), d.p_raw()
        columns = {"diff": d.mean, "se": d.se, "low": d.mean - half, "high": d.mean + half, "p_raw": p_raw}
        columns["p"] = np.minimum(1, len(names) * p_raw)
        return [
            {"a": a, "b": b} | {key: float(column[i]) for key, column in columns.items()}
            for i, (a, b) in enumerate(names)
        ]

    @cached_property
    def tukey(self) -> list[Row]:
        return tukey(self.scores, self.rules.alpha) if len(self.scores.names) > 1 else []

    @property
    def tukey_is_undefined(self) -> bool:
        return any(math.isnan(row["p"]) for row in self.tukey)

    @cached_property
    def pairs(self) -> list[Row]:
        """The rows that decide. Where Tukey is asked for but undefined, each pair's own interval stands in."""
        rows = self.tukey if self.rules.comparison == "tukey" and not self.tukey_is_undefined else self.pairwise
        return [row | {"status": status(row["low"], row["high"], self.rules)} for row in rows]

    @cached_property
    def ranked(self) -> list[str]:
        return ranking(self.scores, self.rules)

    @cached_property
    def best(self) -> list[str]:
        names = self.scores.names
        return [name for name in names if not any(self.beats(other, name) for other in names if other != name)]

    def has(self, *names: str) -> bool:
        return all(name in self.scores.names for name in names)

    def pair(self, a: str, b: str) -> Row:
        """The pair's row, turned so that it reads a - b."""
        if a < b:
            return self._by_names[a, b]
        row = self._by_names[b, a]
        turned = {"a": a, "b": b, "diff": -row["diff"], "low": -row["high"], "high": -row["low"]}
        return row | turned | {"status": status(turned["low"], turned["high"], self.rules)}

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
    def _by_names(self) -> dict[tuple[str, str], Row]:
        return {(row["a"], row["b"]): row for row in self.pairs}
