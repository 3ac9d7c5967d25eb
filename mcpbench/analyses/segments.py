"""The gap between two algorithms within each segment, with intervals that hold for all segments at once.

It is the final's rule, with each fold counting by its share of the segment, and alpha shared equally among segments.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from mcpbench.analyses.segment_levels import Levels, ValueCounts, levels_of
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import FinalEvaluation, segment_pair
from mcpbench.evaluation.predictions import FoldPredictions
from mcpbench.evaluation.session import Session
from mcpbench.execution.failure import Failure, blame_algorithm
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.replay import replayed_score
from mcpbench.metrics.subsets import SubsetScorer
from mcpbench.notices import Code, Notice
from mcpbench.stats.intervals.fixed_models import judge_models
from mcpbench.stats.intervals.folds import Interval, Part, over_weighted_folds, weight_shares
from mcpbench.stats.rules import Rules
from mcpbench.summary import Segment
from mcpbench.utils.strict_json import strict

STAGE = "Comparing by segment"
PartsByColumn = dict[str, dict[int, Part]]  # by the column's role, and the index of the segment's label
IntervalRule = Callable[[Sequence[Part], float], Interval]  # from parts that have scores, and alpha: a's score less b's


@dataclass(frozen=True)
class SegmentComparison:
    """The summary's row for each segment, and the warnings."""

    rows: list[Segment] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class SegmentParts(NamedTuple):
    """One segment, with a part for each fold in which it has rows."""

    column: str
    label: str
    parts: Sequence[Part]


def compare_segments(experiment: Experiment, session: Session, final: FinalEvaluation | None) -> SegmentComparison:
    """Compare the challenger or the recommended algorithm with one other, from their stored predictions."""
    pair = segment_pair(experiment, final) if final else None
    if final is None or pair is None:
        return _not_compared("that takes two algorithms with scores at full size.")
    runner = session.runner(STAGE)
    metric = experiment.metric
    columns = final.partition.schema.segments
    predictions = final.predictions.only(pair)
    counts = predictions.map(runner, _count_values, dict[str, ValueCounts], "segment values")
    if isinstance(counts, Failure):
        return _not_compared(f"the work failed ({counts.cause}).")
    levels = {entry.role: levels_of(entry, [fold[entry.role] for fold in counts]) for entry in columns}
    scores = {name: final.values(name, metric.name) for name in pair}
    fixed = len(final.partition.splits) == 1
    measure = partial(_measure_fold, experiment.scoring, metric.name, levels, scores, fixed)
    folds = predictions.map(runner, measure, PartsByColumn, "segments", metric.name, list(map(vars, levels.values())))
    if isinstance(folds, Failure):
        if folds.kind != "algorithm":
            return _not_compared(f"the work failed ({folds.cause}).")
        return _not_compared(
            f"the scorer {metric.name!r} needs more of a model than its stored predictions ({folds.cause}). "
            "Use a built-in metric, or a scorer that only asks for the predictions on the rows that it is given."
        )
    segments = []
    for entry in columns:
        segments += gathered(str(entry.column), levels[entry.role].labels, [fold[entry.role] for fold in folds])
    interval = partial(judge_models if fixed else over_weighted_folds, in_time=bool(final.partition.periods))
    return SegmentComparison(*conclude_segments(segments, pair, experiment.rules, interval, fraction=metric.fraction))


def _not_compared(why: str) -> SegmentComparison:
    return SegmentComparison(notices=[Notice(Code.CHECK_FAILED, f"The segments were not compared: {why}")])


def _count_values(fold: FoldPredictions) -> dict[str, ValueCounts]:
    carried = fold.rows().carried
    return {entry.role: ValueCounts.of(carried[entry.role]) for entry in fold.blocks.schema.segments}


def _measure_fold(
    scoring: Scoring,
    metric: str,
    levels: dict[str, Levels],
    scores: dict[str, list[float]],
    fixed: bool,
    fold: FoldPredictions,
) -> PartsByColumn:
    """Score the pair in each segment, as `fixed` models if each has one fit.

    A user's scorer must first give the fold's `scores` from the predictions.
    """
    rows = fold.rows(with_features=bool(scoring.scorer))
    labels = fold.blocks.class_labels
    predictions = {name: fold.read(name) for name in fold.units}
    for name in predictions if scoring.scorer else ():
        with blame_algorithm():
            replayed = replayed_score(scoring, rows.X, predictions[name], labels)
            if not math.isclose(replayed, original := scores[name][fold.split.place], rel_tol=1e-5, abs_tol=1e-9):
                raise ValueError(f"it gives {replayed:.6g} from them, and gave {original:.6g} from the model")
    compared = SubsetScorer(scoring, metric, predictions, rows.group, fold.split.apart, rows.X, labels, fixed)
    return {
        role: {code: scored.part(*predictions) for code, scored in compared.by_level(own.codes(rows.carried[role]))}
        for role, own in levels.items()
    }


def conclude_segments(
    measured: Sequence[SegmentParts], pair: tuple[str, str], rules: Rules, interval: IntervalRule, *, fraction: bool
) -> tuple[list[Segment], list[Notice]]:
    """Return each segment's row, and a warning for each in which `a` is shown to be worse by more than the margin.

    `fraction` says that the metric runs from 0 to 1.
    """
    scored = [[part for part in segment.parts if part.scores] for segment in measured]
    runs = 1 if rules.challenger is None else rules.runs  # a segment can stop a promotion, in each of the runs
    alpha = rules.alpha / runs / max(1, sum(map(bool, scored)))
    rows = []
    notices = []
    for (column, label, all_parts), parts in zip(measured, scored, strict=True):
        count = sum(part.size.rows for part in all_parts)
        diff = low = high = math.nan
        values = [math.nan, math.nan]
        if parts:
            diff, low, high, _ = interval(parts, alpha).within(rules.widest_gap)
            values = (weight_shares(parts) @ np.array([part.scores for part in parts])).tolist()
        if low == high:  # rows on which the two never differ show only that they seldom do
            reach = math.log(2 / alpha) / count if fraction else math.inf
            _, low, high, _ = Interval(diff, diff - reach, diff + reach, len(parts)).within(rules.widest_gap)
        most = max(rules.sign * low, rules.sign * high)
        warned = most < -(rules.margin or 0)
        row = Segment(
            column=column, segment=label, rows=count, a=pair[0], b=pair[1], value_a=values[0], value_b=values[1],
            diff=diff, low=low, high=high, status=rules.status(low, high), warned=warned,
        )  # fmt: skip
        rows.append(strict(row))
        notices += [_notice(row, -most)] if warned else []
    return rows, notices


def _notice(row: Segment, at_least: float) -> Notice:
    return Notice(
        Code.WORSE_IN_SEGMENT,
        f"Where {row['column']!r} is {row['segment']!r} ({row['rows']:,} rows), {row['a']!r} scores "
        f"{row['value_a']:.4g} and {row['b']!r} {row['value_b']:.4g}, so it is worse there, by at least "
        f"{at_least:.2g}. If those rows matter, find out why before you switch, or keep {row['b']!r} for them.",
    )


def gathered(column: str, labels: Sequence[str], folds: Sequence[Mapping[int, Part]]) -> list[SegmentParts]:
    """Return a column's segments that have rows, from each fold's parts by the index of their label."""
    parts = ([fold[index] for fold in folds if index in fold] for index in range(len(labels)))
    return [SegmentParts(column, label, own) for label, own in zip(labels, parts, strict=True) if own]
