"""Learning curves: which sizes can be tested, and whether the leader changes as training data grows."""

from collections.abc import Sequence
from dataclasses import replace

from mcpbench.notices import Code, Notice
from mcpbench.stats.comparison import Comparison
from mcpbench.stats.intervals.blocks import mean_intervals
from mcpbench.stats.scores import NOISE, TESTABLE_SETS, Scores, ranking
from mcpbench.summary import CurvePoint, Pair, SizeChange, Status

_TURNED: dict[Status, Status] = {"better": "worse", "worse": "better"}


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

    def points(self) -> list[CurvePoint]:
        return [self._point(scores) for scores in self.sizes]

    def _point(self, scores: Scores) -> CurvePoint:
        test, sets = self.tests.get(scores), scores.values.shape[1]
        low = high = None
        if sets > 1:
            bounds = mean_intervals(scores, self.design.rules)
            low, high = (dict(zip(scores.names, bound.tolist(), strict=True)) for bound in bounds)
        return {
            "train_rows": scores.train_rows or 0,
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

    def size_change(self) -> SizeChange | None:
        """The largest size at which the design's leader is shown to be beaten; failing that, a hint of it."""
        leader = self.design.ranked[0]
        for test in reversed(self.deciding[1:]):
            rivals = [name for name in test.ranked if name != leader] if test.has(leader) else []
            if winner := next((name for name in rivals if test.beats(name, leader)), None):
                row = test.pair(winner, leader)
                return SizeChange(
                    shown=True,
                    train_rows=test.scores.train_rows,
                    winner=winner,
                    loser=leader,
                    diff=row["diff"],
                    low=row["low"],
                    high=row["high"],
                )
        return self._hint(leader)

    def _hint(self, leader: str) -> SizeChange | None:
        untested = [scores for scores in self.larger if scores not in self.tests and leader in scores.names]
        if not untested:
            return None
        scores, rules = untested[-1], self.design.rules
        winner, means = ranking(scores, rules)[0], scores.means
        diff = means[winner] - means[leader]
        if rules.sign * diff <= max(rules.margin or 0, NOISE * abs(means[leader])):
            return None
        return SizeChange(
            shown=False, train_rows=scores.train_rows, winner=winner, loser=leader, diff=diff, low=None, high=None
        )


def pair_at(point: CurvePoint, a: str, b: str) -> Pair | None:
    """A pair's row at a tested size, turned so that it reads a - b. None unless both have scores there."""
    for row in point["pairs"] or ():
        if (row["a"], row["b"]) == (a, b):
            return row
        if (row["a"], row["b"]) == (b, a):
            status = _TURNED.get(row["status"], row["status"])
            return {
                **row,
                "a": a,
                "b": b,
                "diff": -row["diff"],
                "low": -row["high"],
                "high": -row["low"],
                "status": status,
            }
    return None


def size_notices(design: Comparison, change: SizeChange | None) -> list[Notice]:
    if not change or not change["shown"]:
        return []
    beats = design.has(change["winner"]) and design.beats(change["loser"], change["winner"])
    remedy = "Choose by the size that you will train on, or set design.train_rows nearer to it."
    return [reversal_notice(change, design.scores.train_rows or 0, beats, remedy)]


def reversal_notice(change: SizeChange, design_rows: int, beats: bool, remedy: str) -> Notice:
    """The warning that the design's leader loses at a larger size. `beats` says that it had been shown to win."""
    winner = change["winner"]
    lead = f"beats {winner!r}" if beats else f"has the best mean, though it is not shown to beat {winner!r}"
    message = (
        f"At {design_rows:,} training rows {change['loser']!r} {lead}. At {change['train_rows']:,} rows {winner!r} is "
        f"shown to beat it. {remedy}"
    )
    return Notice(Code.RANKING_CHANGES_WITH_SIZE, message)
