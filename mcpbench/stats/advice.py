"""After an undecided run: the size of one fresh run that would settle it."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from mcpbench import limits
from mcpbench.stats.comparison import Comparison
from mcpbench.stats.curve import Curve
from mcpbench.stats.decision import Choice
from mcpbench.stats.intervals.blocks import differences
from mcpbench.stats.power import Noise, noise, smallest_gap
from mcpbench.summary import Advice


def advise(curve: Curve, choice: Choice, test_rows: int | None, table_rows: int | None = None) -> Advice | None:
    """Size a run for the recommended algorithm and its nearest undecided rival, at the design's size if it can."""
    if choice.proven:
        return None
    sizes = [curve.design, choice.at] if curve.design.ranked[0] == choice.name else [choice.at]
    for size in sizes:
        for rival in size.ranked:
            if rival != choice.name and rival in size.best:
                row = size.pair(choice.name, rival)
                if row["status"] == "undecided" and (pair := _noise(size, choice.name, rival))[:3] != (0, 0, 0):
                    return _advice(curve, size, choice.name, rival, pair, test_rows, table_rows)
    return None


def _noise(size: Comparison, a: str, b: str) -> Noise:
    d = differences(size.scores.of(a), size.scores.of(b), crossed=size.scores.crossed)
    if size.scores.crossed:
        # A side that looked steady by chance would be given too few blocks. So plan on what each variance is expected
        # to be, given its estimate: df / (df - 2) times as much.
        by_train, by_test = (max(n - 1, 3) / max(n - 3, 1) for n in d.shape)
        d = replace(d, train=d.train * by_train, test=d.test * by_test)
    return noise(d)[0]


def _advice(
    curve: Curve, size: Comparison, a: str, b: str, pair: Noise, test_rows: int | None, table_rows: int | None
) -> Advice:
    rules, scores = curve.design.rules, size.scores
    alpha = rules.alpha / len(size.pairs)
    seen = abs(size.pair(a, b)["diff"])
    wanted = max(seen, rules.margin or 0.0)
    shape = scores.values.shape[1:]
    found = smallest_gap(pair, shape, alpha, rules.power)

    def rows_of(shape: tuple[int, ...]) -> int | None:
        return shape[0] * scores.train_rows + shape[-1] * test_rows if scores.train_rows and test_rows else None

    def options(factor: float) -> list[tuple[int, ...]]:
        return [one for one in _grown(shape, factor) if not table_rows or (rows_of(one) or 0) <= table_rows]

    while found > wanted and (grown := options(1.05 if found < 2 * wanted else 1.3) or options(1.001)):
        found, shape = min((smallest_gap(pair, option, alpha, rules.power), option) for option in grown)
    gap = max(wanted, found)
    r, c = shape[0], shape[-1]
    rows = rows_of(shape)
    short = _short(curve, size, a, b, pair)

    run = f"{r:,} training blocks crossed with {c:,} test blocks" if scores.crossed else f"{r:,} blocks"
    if rows:
        run += f" ({scores.train_rows:,} training and {test_rows:,} test rows a block, {rows:,} rows in all)"
    if found > wanted:
        message = (
            f"{a!r} and {b!r} are too close to settle: even {run} would only find a gap of {gap:.2g} (unscaled). "
            "Set a margin that is at least that large, to show that the gap does not matter."
        )
    else:
        what = "the gap seen here" if seen >= wanted else "the margin"
        lacking = f" {short.replace('_', ' ').capitalize()} are what is short." if short else ""
        message = (
            f"To settle {a!r} against {b!r}, make one fresh run of {run}. It has about {rules.power:.0%} power if the "
            f"true gap is {gap:.2g} (unscaled), {what}.{lacking} "
            "Do not add blocks to this run until it decides: that finds gaps that are not there."
        )
    return Advice(
        a=a, b=b, gap=gap, train_blocks=r, test_blocks=c, test_rows=test_rows, rows=rows, short=short, message=message
    )


def _grown(shape: tuple[int, ...], factor: float) -> list[tuple[int, ...]]:
    """The shape with more blocks on one side, for each side that is under the limit."""
    return [
        (*shape[:side], min(limits.BLOCKS, math.ceil(count * factor)), *shape[side + 1 :])
        for side, count in enumerate(shape)
        if count < limits.BLOCKS
    ]


def _short(
    curve: Curve, size: Comparison, a: str, b: str, pair: Noise
) -> Literal["test_rows", "training_blocks"] | None:
    """Which side adds more to the uncertainty, if the scores can tell."""
    if size.scores.crossed:
        r, c = size.scores.values.shape[1:]
        return "test_rows" if pair.test / c > pair.train / r else "training_blocks"
    # Blocked scores alone cannot. But where one model is scored on several sets of test rows, how a gap varies along
    # those is due to test rows alone. A larger size has every test block; half a block has twice the variance.
    several = [(s.of(a) - s.of(b), 1) for s in curve.larger if s.crossed and a in s.names and b in s.names]
    if halves := size.scores.halves:
        several.append((halves[a] - halves[b], 2))
    for gaps, parts in several:
        if np.isfinite(gaps).all():
            from_test_rows = np.var(gaps / pair.scale, axis=1, ddof=1).mean() / parts
            return "test_rows" if from_test_rows > pair.train / 2 else "training_blocks"
    return None
