"""Learning curves: which sizes can be tested, and whether the leader changes as training data grows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mcpbench.errors import Notice
from mcpbench.stats.comparison import Comparison
from mcpbench.stats.intervals import mean_intervals
from mcpbench.stats.scores import NOISE, Scores, ranking

TESTABLE_SETS = 5  # fewer training sets hide how much a fit varies


class Curve:
    """The design's size and the others. Those that can be tested share alpha; the design's keeps its own."""

    def __init__(self, design: Comparison, others: Sequence[Scores]) -> None:
        self.design = design
        others = [scores.checked() for scores in others if scores.names]
        testable = [scores for scores in others if scores.values.shape[1] >= TESTABLE_SETS]
        shared = replace(design.rules, alpha=design.rules.alpha / max(1, len(testable)))
        self.tests = {scores: Comparison(scores, shared) for scores in testable} | {design.scores: design}
        self.sizes = sorted([design.scores, *others], key=lambda scores: scores.train_rows or 0)
        self.larger = self.sizes[self.sizes.index(design.scores) + 1 :]

    @property
    def deciding(self) -> list[Comparison]:
        """The design's size and every larger tested one, ascending."""
        return [self.design, *(self.tests[scores] for scores in self.larger if scores in self.tests)]

    def points(self) -> list[dict[str, Any]]:
        return [self._point(scores) for scores in self.sizes] if len(self.sizes) > 1 else []

    def _point(self, scores: Scores) -> dict[str, Any]:
        test, sets = self.tests.get(scores), scores.values.shape[1]
        low = high = None
        if sets > 1:
            bounds = mean_intervals(scores.values, self.design.rules.alpha)
            low, high = (dict(zip(scores.names, bound.tolist(), strict=True)) for bound in bounds)
        return {
            "train_rows": scores.train_rows,
            "sets": sets,
            "tested": test is not None,
            "alpha": test.rules.alpha if test else None,
            "means": scores.means,
            "low": low,
            "high": high,
            "best": test.best if test else None,
            "pairs": test.pairs if test else None,
            "seconds": dict(scores.seconds or {}),
        }

    def size_change(self) -> dict[str, Any] | None:
        """The largest size at which the design's leader is shown to be beaten; failing that, a hint of it."""
        leader = self.design.ranked[0]
        for test in reversed(self.deciding[1:]):
            rivals = [name for name in test.ranked if name != leader] if test.has(leader) else []
            if winner := next((name for name in rivals if test.beats(name, leader)), None):
                row = test.pair(winner, leader)
                found = {"shown": True, "train_rows": test.scores.train_rows, "winner": winner, "loser": leader}
                return found | {key: row[key] for key in ("diff", "low", "high")}
        return self._hint(leader)

    def _hint(self, leader: str) -> dict[str, Any] | None:
        untested = [scores for scores in self.larger if scores not in self.tests and leader in scores.names]
        if not untested:
            return None
        scores, rules = untested[-1], self.design.rules
        winner, means = ranking(scores, rules)[0], scores.means
        diff = means[winner] - means[leader]
        if rules.sign * diff <= max(rules.margin or 0, NOISE * abs(means[leader])):
            return None
        found = {"shown": False, "train_rows": scores.train_rows, "winner": winner, "loser": leader}
        return found | {"diff": diff, "low": None, "high": None}


def size_notices(design: Comparison, change: dict[str, Any] | None) -> list[Notice]:
    if not change or not change["shown"]:
        return []
    winner, loser = change["winner"], change["loser"]
    small = f"At {design.scores.train_rows:,} training rows {loser!r}"
    if design.has(winner) and design.beats(loser, winner):
        lead = f"{small} beats {winner!r}"
    else:
        lead = f"{small} has the best mean, though it is not shown to beat {winner!r}"
    message = (
        f"{lead}. At {change['train_rows']:,} rows {winner!r} is shown to beat it. "
        "Choose by the size that you will train on, or set design.train_rows nearer to it."
    )
    return [Notice("ranking_changes_with_size", message)]
