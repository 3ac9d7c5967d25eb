"""The gap between two algorithms within each segment, with intervals that hold for all segments at once.

It is the final's rule, with each fold counting by its share of the segment, and alpha shared equally among segments.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from mcpbench.notices import Code, Notice
from mcpbench.stats.final import Verdict
from mcpbench.stats.folds import Interval, joint_df, widening
from mcpbench.stats.scores import NOISE, Rules
from mcpbench.strict_json import strict
from mcpbench.summary import Segment, Status

GROUP_SLICES = 40


@dataclass(frozen=True)
class Part:
    """Two models on the rows that one segment has in one fold."""

    rows: int
    weight: float  # of those rows together
    scores: tuple[float, float] | None = None  # None if the metric is undefined on them
    error: float = 0.0  # of the gap, from the rows alone
    df: float = 0
    # If groups recur from fold to fold: how far each slice of the groups moves the gap.
    by_slice: list[float] = field(default_factory=list)
    differing: int | None = None  # the rows, groups or slices on which trained models differ
    counts_errors: bool = False  # the scores are plain shares of rows that are wrong, and `differing` counts rows


class Measured(NamedTuple):
    """One segment, with a part for each fold in which it has rows."""

    column: str
    label: str
    parts: Sequence[Part]


Judge = Callable[[Sequence[Part], float], Interval]  # from parts that have scores, and alpha: a's score less b's


def pair_to_compare(verdict: Verdict, champion: str | None) -> tuple[str, str] | None:
    """The recommended algorithm, and the champion or else the best of the others."""
    others = [name for name in (verdict.race.leader, *verdict.rivals) if name != verdict.recommended]
    return (verdict.recommended, champion if champion in others else others[0]) if others else None


@np.errstate(over="ignore", invalid="ignore")
def over_folds(parts: Sequence[Part], alpha: float, *, in_time: bool = False) -> Interval:
    """The interval of a gap. It is endless if one fold holds the whole segment, since nothing shows how fits vary."""
    shares, gaps = _shares(parts), np.array([difference(part) for part in parts])
    gap, folds = float(shares @ gaps), 1 / float(shares @ shares)  # as many equal folds would be as precise
    if folds < 1.5:
        return Interval(gap, -math.inf, math.inf, len(parts))
    by_folds = math.sqrt(float(shares**2 @ (gaps - gap) ** 2) / (1 - 1 / folds))
    if parts[0].by_slice:
        moved = shares @ np.array([part.by_slice for part in parts])
        by_rows, df = float(np.linalg.norm(moved)), float(np.count_nonzero(moved) - 1)
    else:
        dfs = np.array([part.df for part in parts])
        each = shares * [part.error if part.df else by_folds * math.sqrt(folds) for part in parts]
        by_rows, df = math.hypot(*each), joint_df(each[dfs > 0], dfs[dfs > 0])
    by_folds *= widening(round(folds)) if in_time else 1
    t_rows, t_folds = -special.stdtrit([max(df, 1 if parts[0].by_slice else folds - 1), folds - 1], alpha / 2)
    half = math.hypot(t_rows * by_rows, t_folds * by_folds)
    half = math.inf if math.isnan(half) else half
    return Interval(gap, gap - half, gap + half, len(parts))


def difference(part: Part) -> float:
    """a's score less b's, and nothing if that is only rounding."""
    assert part.scores is not None
    a, b = part.scores
    return 0.0 if abs(a - b) <= NOISE * max(abs(a), abs(b)) else a - b


def _shares(parts: Sequence[Part]) -> np.ndarray:
    weights = np.array([part.weight for part in parts])
    return weights / weights.sum()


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
        count = sum(part.rows for part in everything)
        diff, low, high, values = math.nan, math.nan, math.nan, [math.nan, math.nan]
        if parts:
            diff, low, high, _ = judge(parts, alpha)
            values = (_shares(parts) @ np.array([part.scores for part in parts])).tolist()
        if low == high:  # rows on which the two never differ show only that they seldom do
            reach = math.log(2 / alpha) / count if fraction else math.inf
            low, high = diff - reach, diff + reach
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
