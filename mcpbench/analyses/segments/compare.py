"""The gap between two algorithms within each segment, with intervals that hold for all segments at once.

It is the final's rule, with each fold counting by its share of the segment, and alpha shared equally among segments.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mcpbench.notices import Code, Notice
from mcpbench.stats.intervals.folds import Interval, Part, weight_shares
from mcpbench.stats.scores import Rules
from mcpbench.summary import Segment, Status
from mcpbench.utils.strict_json import strict


class Measured(NamedTuple):
    """One segment, with a part for each fold in which it has rows."""

    column: str
    label: str
    parts: Sequence[Part]


Judge = Callable[[Sequence[Part], float], Interval]  # from parts that have scores, and alpha: a's score less b's


def conclude_segments(
    measured: Sequence[Measured], pair: tuple[str, str], rules: Rules, judge: Judge, *, fraction: bool
) -> tuple[list[Segment], list[Notice]]:
    """Each segment's row, and a warning for each in which `a` is shown to be worse by more than the margin.

    `fraction` says that the metric runs from 0 to 1.
    """
    scored = [[part for part in one.parts if part.scores] for one in measured]
    alpha = rules.alpha / max(1, sum(map(bool, scored)))
    rows, notices = [], []
    for (column, label, everything), parts in zip(measured, scored, strict=True):
        count = sum(part.size.rows for part in everything)
        diff, low, high, values = math.nan, math.nan, math.nan, [math.nan, math.nan]
        if parts:
            diff, low, high, _ = judge(parts, alpha).within(rules.widest_gap)
            values = (weight_shares(parts) @ np.array([part.scores for part in parts])).tolist()
        if low == high:  # rows on which the two never differ show only that they seldom do
            reach = math.log(2 / alpha) / count if fraction else math.inf
            _, low, high, _ = Interval(diff, diff - reach, diff + reach, len(parts)).within(rules.widest_gap)
        least, most = sorted((rules.sign * low, rules.sign * high))
        warned = most < -(rules.margin or 0)
        row = Segment(
            column=column, segment=label, rows=count, a=pair[0], b=pair[1], value_a=values[0], value_b=values[1],
            diff=diff, low=low, high=high, status=_status(least, most, rules.margin), warned=warned,
        )  # fmt: skip
        rows.append(strict(row))
        notices += [_notice(row, -most)] if warned else []
    return rows, notices


def _status(least: float, most: float, margin: float | None) -> Status:
    if margin and -margin < least and most < margin:
        return "equivalent"
    return "better" if least > 0 else "worse" if most < 0 else "undecided"


def _notice(row: Segment, at_least: float) -> Notice:
    return Notice(
        Code.WORSE_IN_SEGMENT,
        f"Where {row['column']!r} is {row['segment']!r} ({row['rows']:,} rows), {row['a']!r} scores "
        f"{row['value_a']:.4g} and {row['b']!r} {row['value_b']:.4g}, so the pick is worse there, by at least "
        f"{at_least:.2g}. If those rows matter, find out why before you switch, or keep {row['b']!r} for them.",
    )


def gathered(column: str, labels: Sequence[str], folds: Sequence[Mapping[int, Part]]) -> list[Measured]:
    """A column's segments that have rows, from each fold's parts by the index of their label."""
    parts = ([fold[index] for fold in folds if index in fold] for index in range(len(labels)))
    return [Measured(column, label, own) for label, own in zip(labels, parts, strict=True) if own]
