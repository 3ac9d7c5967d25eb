"""The tests of every pair of algorithms on the blocks, at one training size and along the learning curve."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from mcpbench.errors import InputError
from mcpbench.stats.classical.tukey import tukey
from mcpbench.stats.intervals.blocks import differences, pair_differences
from mcpbench.stats.results import Pair, PairTest
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import TESTABLE_SETS, TINY, Scores, ignore_overflow


@dataclass(frozen=True, eq=False)
class BlockComparison:
    """Every pair of algorithms, tested at one training size. `rules.alpha` is the level at this size."""

    scores: Scores
    rules: Rules

    @cached_property
    @ignore_overflow
    def pairwise(self) -> list[PairTest]:
        """Each pair's test on its own variance, with Bonferroni's correction."""
        names = list(combinations(self.scores.names, 2))
        if not names:
            return []
        gaps = pair_differences(self.scores)
        half = gaps.half_width(self.rules.alpha / len(names))
        p_raw = gaps.p_raw()
        columns = [gaps.mean, gaps.se, gaps.mean - half, gaps.mean + half, p_raw, np.minimum(1, len(names) * p_raw)]
        return self._within_range(
            PairTest(a=a, b=b, diff=diff, se=se, low=low, high=high, p_raw=raw, p=p)
            for (a, b), (diff, se, low, high, raw, p) in zip(names, np.transpose(columns).tolist(), strict=True)
        )

    @cached_property
    @ignore_overflow
    def tukey(self) -> list[PairTest]:
        """Each pair's test by Tukey's method, which pools the variance of all pairs."""
        return self._within_range(tukey(self.scores, self.rules.alpha)) if len(self.scores.names) > 1 else []

    @property
    def tukey_is_undefined(self) -> bool:
        return any(math.isnan(row["p"]) for row in self.tukey)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The tests that decide. Where Tukey's is asked for but undefined, each pair's own interval is used."""
        rows = self.tukey if self.rules.comparison == "tukey" and not self.tukey_is_undefined else self.pairwise
        return [Pair(**row, status=self.rules.status(row["low"], row["high"])) for row in rows]

    @cached_property
    @ignore_overflow
    def ranked(self) -> list[str]:
        """The algorithms by mean, best first, and then by spread, so that names decide only between equal scores."""
        flat = self.scores.values.reshape(len(self.scores.names), -1)
        scale = np.abs(flat).max(axis=1, keepdims=True) + TINY
        spreads = (flat / scale).std(axis=1) * scale[:, 0]
        keys = {
            name: (float(f"{-self.rules.sign * mean:.11e}"), float(f"{spread:.8e}"), name)
            for name, mean, spread in zip(self.scores.names, flat.mean(axis=1), spreads, strict=True)
        }
        return sorted(keys, key=keys.__getitem__)

    @cached_property
    def best(self) -> list[str]:
        """The algorithms that no other is shown to beat."""
        return [name for name in self.scores.names if not self.winners_over(name)]

    def winners_over(self, name: str) -> list[str]:
        """Return the algorithms that are shown to beat this one, best first."""
        return [other for other in self.ranked if other != name and self.pair(other, name)["status"] == "better"]

    def has(self, *names: str) -> bool:
        """Return whether all these algorithms have scores at this size."""
        return all(name in self.scores.names for name in names)

    def pair(self, a: str, b: str) -> Pair:
        """Return the pair's test as a - b, in whichever order the names are given."""
        if a < b:
            return self._by_names[a, b]
        row = self._by_names[b, a]
        low, high = -row["high"], -row["low"]
        status = self.rules.status(low, high)
        return {**row, "a": a, "b": b, "diff": -row["diff"], "low": low, "high": high, "status": status}

    @cached_property
    def _by_names(self) -> dict[tuple[str, str], Pair]:
        return {(row["a"], row["b"]): row for row in self.pairs}

    def _within_range(self, rows: Iterable[PairTest]) -> list[PairTest]:
        """Clip each interval to the widest gap that the metric allows."""
        widest = self.rules.widest_gap
        return [{**row, "low": max(row["low"], -widest), "high": min(row["high"], widest)} for row in rows]


class LearningCurve:
    """The scores at the design's training size and at any others.

    Of the others, those with enough training sets are tested, and share alpha. The design's size keeps its own.
    `baseline` has the scores of predicting without features, in the shape of one algorithm's at the design's size.
    """

    def __init__(
        self, scores: Scores, rules: Rules, others: Sequence[Scores] = (), baseline: np.ndarray | None = None
    ) -> None:
        scores = scores.checked()
        if min(scores.values.shape[1:]) < 2:
            shape = " by ".join(map(str, scores.values.shape[1:]))
            needed = "2 training sets by 2 test sets" if scores.crossed else "2 blocks"
            raise InputError(f"It takes at least {needed} to measure how much scores vary, and these have {shape}.")
        self.baseline = baseline if baseline is not None and np.isfinite(baseline).all() else None
        self.design = BlockComparison(scores, rules)

        self.failed_sizes = [size.train_rows for size in others if not size.names]  # where every algorithm failed
        others = [size.checked() for size in others if size.names]
        testable = [size for size in others if size.values.shape[1] >= TESTABLE_SETS]
        shared = replace(rules, alpha=rules.alpha / max(1, len(testable)))
        self.tests = {size: BlockComparison(size, shared) for size in testable} | {scores: self.design}
        self.sizes = sorted([scores, *others], key=lambda size: size.train_rows or 0)
        self.tested = [self.tests[size] for size in self.sizes if size in self.tests]

    @property
    def largest_tested(self) -> BlockComparison:
        """The size that decides when there is no final."""
        return self.tested[-1]

    @ignore_overflow
    def beats_baseline(self, name: str) -> bool:
        """Return whether an algorithm is shown to beat the baseline at the largest tested size.

        The design's size has more training sets and so more power. A lead that is shown there counts too, if the mean
        is still ahead at the largest. Alpha is divided among the algorithms, since this one was chosen for its score.
        """
        assert self.baseline is not None
        rules = self.design.rules
        design = self.design.scores
        largest = self.largest_tested.scores
        is_still_ahead = rules.sign * (largest.means[name] - self.baseline.mean()) > 0
        trials = [(design, self.baseline)] if is_still_ahead and name in design.names else []
        if largest is not design and largest.values.shape[-1] == self.baseline.shape[-1]:
            # The baseline hardly depends on the training size, and every size is scored on the same test blocks.
            by_test_block = self.baseline.mean(axis=0) if design.crossed else self.baseline
            trials.append((largest, np.broadcast_to(by_test_block, largest.values.shape[1:])))
        for scores, baseline in trials:
            gap = differences(scores.of(name), baseline, crossed=scores.crossed)
            lead = rules.sign * gap.mean
            if lead > gap.half_width(rules.alpha / len(design.names)) or (gap.constant and lead > 0):
                return True
        return False
