"""The size of one fresh run that would settle a comparison that the blocks left undecided."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from mcpbench import limits
from mcpbench.stats.comparison import BlockComparison, LearningCurve
from mcpbench.stats.intervals.blocks import differences
from mcpbench.stats.power import Noise, noise, smallest_gap
from mcpbench.stats.scores import ignore_overflow
from mcpbench.summary import Advice, Verdict
from mcpbench.utils.strict_json import strict


@ignore_overflow
def advise(
    verdict: Verdict, curve: LearningCurve, test_rows: int | None = None, table_rows: int | None = None
) -> Advice | None:
    """Size a run for the recommended algorithm and its nearest undecided rival, at the design's size if it leads there.

    The run has `test_rows` in each test block, and no more rows in all than `table_rows`.
    """
    codes = {reason["code"] for reason in verdict["reasons"]}
    name = verdict["recommended"]
    if name is None or verdict["basis"] != "blocks" or "undecided" not in codes or "final_failed" in codes:
        return None
    sizes = [curve.design, curve.largest_tested] if curve.design.ranked[0] == name else [curve.largest_tested]
    for size in sizes:
        for rival in size.ranked:
            if rival != name and rival in size.best and size.pair(name, rival)["status"] == "undecided":
                variance = _expected_noise(size, name, rival)
                if variance.train or variance.test or variance.residual:
                    return strict(_size_run(curve, size, name, rival, variance, test_rows, table_rows))
    return None


def _expected_noise(size: BlockComparison, a: str, b: str) -> Noise:
    gaps = differences(size.scores.of(a), size.scores.of(b), crossed=size.scores.crossed)
    if size.scores.crossed:
        # A side that looked steady by chance would be given too few blocks. So plan on what each variance is expected
        # to be, given its estimate: df / (df - 2) times as much.
        by_train, by_test = (max(n - 1, 3) / max(n - 3, 1) for n in gaps.shape)
        gaps = replace(gaps, train=gaps.train * by_train, test=gaps.test * by_test)
    return noise(gaps)[0]


def _size_run(
    curve: LearningCurve,
    size: BlockComparison,
    a: str,
    b: str,
    variance: Noise,
    test_rows: int | None,
    table_rows: int | None,
) -> Advice:
    """Add blocks, on whichever side helps more, until the run would find the gap seen or the margin."""
    rules = curve.design.rules
    train_rows = size.scores.train_rows
    alpha = rules.alpha / len(size.pairs)
    wanted = max(abs(size.pair(a, b)["diff"]), rules.margin or 0.0)

    def total_rows(shape: tuple[int, ...]) -> int | None:
        return shape[0] * train_rows + shape[-1] * test_rows if train_rows and test_rows else None

    def larger_shapes(factor: float) -> list[tuple[int, ...]]:
        return [grown for grown in _grown(shape, factor) if not table_rows or (total_rows(grown) or 0) <= table_rows]

    shape = size.scores.values.shape[1:]
    detectable = smallest_gap(variance, shape, alpha, rules.power)
    while detectable > wanted:
        options = larger_shapes(1.05 if detectable < 2 * wanted else 1.3) or larger_shapes(1.001)
        if not options:
            break
        detectable, shape = min((smallest_gap(variance, option, alpha, rules.power), option) for option in options)
    return Advice(
        a=a,
        b=b,
        gap=max(wanted, detectable),
        settles=detectable <= wanted,
        train_blocks=shape[0],
        test_blocks=shape[-1],
        train_rows=train_rows,
        test_rows=test_rows,
        rows=total_rows(shape),
        short=_noisier_side(curve, size, a, b, variance),
    )


def _grown(shape: tuple[int, ...], factor: float) -> list[tuple[int, ...]]:
    """Return the shape with more blocks on one side, for each side that is under the limit."""
    return [
        (*shape[:side], min(limits.BLOCKS, math.ceil(count * factor)), *shape[side + 1 :])
        for side, count in enumerate(shape)
        if count < limits.BLOCKS
    ]


def _noisier_side(
    curve: LearningCurve, size: BlockComparison, a: str, b: str, variance: Noise
) -> Literal["test_rows", "training_blocks"] | None:
    """Return the side that adds more to the uncertainty, if the scores can tell."""
    if size.scores.crossed:
        train_sets, test_sets = size.scores.values.shape[1:]
        return "test_rows" if variance.test / test_sets > variance.train / train_sets else "training_blocks"
    # Blocked scores alone cannot. But where one model is scored on several sets of test rows, how a gap varies along
    # those is due to test rows alone. A larger size has every test block; half a block has twice the variance.
    larger = curve.sizes[curve.sizes.index(curve.design.scores) + 1 :]
    repeats = [(scores.of(a) - scores.of(b), 1) for scores in larger if scores.crossed and {a, b} <= set(scores.names)]
    if halves := size.scores.halves:
        repeats.append((halves[a] - halves[b], 2))
    for gaps, parts in repeats:
        if np.isfinite(gaps).all():
            from_test_rows = np.var(gaps / variance.scale, axis=1, ddof=1).mean() / parts
            return "test_rows" if from_test_rows > variance.train / 2 else "training_blocks"
    return None
