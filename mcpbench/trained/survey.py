"""What must be known before any model is scored: the periods, the segments and the baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcpbench.algorithms.roster import BASELINE
from mcpbench.analyses.segment_levels import ValueCounts
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import Scoring
from mcpbench.partition.plan.periods import USUAL_PERIODS, Backtest
from mcpbench.partition.rules.by_time import show_span, zone_of
from mcpbench.partition.rules.keys import key_columns, read_keys
from mcpbench.sources.parquet import NUMBERS
from mcpbench.sources.scan import scan
from mcpbench.table.carried import table_columns
from mcpbench.table.counts import TableCounts
from mcpbench.trained.predictors import Constant
from mcpbench.trained.stream import Predicted, segment_values
from mcpbench.utils.shuffle import uniform

_SAMPLE = 1_000_000  # targets, for the baseline's mean or median


@dataclass(frozen=True)
class Periods:
    """The stretches of time that every row falls in. Without a time column there is one, which has no label."""

    starts: list[float]
    labels: list[str]

    def codes(self, rows: Predicted) -> np.ndarray:
        if not self.labels:
            return np.zeros(len(rows), np.int64)
        return np.searchsorted(self.starts[1:], rows.carried["time"], side="right")


def lay_out_periods(counts: TableCounts, asked: int | str | None) -> Periods:
    """Nothing is trained here, so the periods start with the first row."""
    if (column := counts.schema.time) is None:
        return Periods([-np.inf], [])
    backtest = Backtest(asked or USUAL_PERIODS, None, None, zone_of(counts))
    backtest.check(column, dated=counts.table.kinds[column] not in NUMBERS)
    starts = backtest.covering(counts.times)
    return Periods(starts, [show_span(counts, *ends, backtest.zone) for ends in pairwise([*starts, np.inf])])


@dataclass(frozen=True)
class Survey:
    values: Mapping[str, ValueCounts]  # of each segment column, by its role
    baseline: Constant


def survey(counts: TableCounts, scoring: Scoring, metric: Metric) -> Survey:
    """Read the target and the segments, unless the table's counts say enough."""
    schema, classes = counts.schema, len(scoring.classes)
    found = {entry.role: ValueCounts() for entry in schema.segments}
    mass = np.array([counts.class_counts.get(label, 0) for label in scoring.classes], float)
    targets, weights = [], []
    if found or not classes or schema.weight:
        mass[:] = 0
        for batch in scan(counts.table.pieces, {*key_columns(schema), *table_columns(schema.segments)}):
            keys = read_keys(batch, schema)
            weight = keys.carried.get("weight", np.ones(len(keys.rows)))
            for entry in schema.segments:
                found[entry.role].add(ValueCounts.of(segment_values(batch, entry, keys.rows)))
            if classes:
                mass += np.bincount(keys.target, weight, classes)
            else:
                kept = uniform(keys.position, 0) < _SAMPLE / counts.rows
                targets.append(keys.target[kept])
                weights.append(weight[kept])
    if classes:
        label = scoring.baseline_class(metric, dict(zip(scoring.classes, mass.tolist(), strict=True)))
        code = int(mass.argmax()) if label is None else scoring.classes.index(label)
        return Survey(found, Constant(BASELINE, scoring, code, mass / mass.sum()))
    target, weight = np.concatenate(targets), np.concatenate(weights)
    if metric.baseline_quantile is not None:
        value = np.quantile(target, metric.baseline_quantile, weights=weight, method="inverted_cdf")
    else:
        value = np.average(target, weights=weight)
    return Survey(found, Constant(BASELINE, scoring, float(value), None))
