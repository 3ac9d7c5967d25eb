"""A first pass over the table, for what must be known before scoring: the periods, the segments and the baseline."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcpbench.algorithms.roster import BASELINE
from mcpbench.analyses.segment_levels import Levels, ValueCounts, levels_of
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.partition.plan.periods import USUAL_PERIODS, Backtest
from mcpbench.partition.rules.by_time import show_span, zone_of
from mcpbench.partition.rules.keys import key_columns, read_keys
from mcpbench.sources.parquet import NUMBERS
from mcpbench.sources.scan import scan
from mcpbench.sources.schema import CarriedColumn
from mcpbench.table.carried import table_columns
from mcpbench.table.counts import TableCounts
from mcpbench.trained.predictors import ConstantPredictor
from mcpbench.trained.stream import PredictedRows, segment_values
from mcpbench.utils.shuffle import uniform

_SAMPLE = 1_000_000  # targets, for the baseline's mean or quantile


@dataclass(frozen=True)
class Survey:
    """The table's periods, segments and baseline. Without a time column there is one period, which has no label."""

    period_starts: list[float]
    period_labels: list[str]
    segments: dict[CarriedColumn, Levels]
    baseline: ConstantPredictor

    def n_levels(self, column: CarriedColumn | None) -> int:
        return 1 if column is None else len(self.segments[column].labels)

    def cells(self, rows: PredictedRows, column: CarriedColumn | None = None) -> np.ndarray:
        """Return each row's cell: its period, or with a segment column, `period * n_levels + level`."""
        periods = np.zeros(len(rows), np.int64)
        if self.period_labels:
            periods = np.searchsorted(self.period_starts[1:], rows.carried["time"], side="right")
        if column is None:
            return periods
        return periods * self.n_levels(column) + self.segments[column].codes(rows.carried[column.role])


def survey_table(counts: TableCounts, periods: int | str | None, scoring: Scoring, metric: Metric) -> Survey:
    """Lay out the periods, and read the target and the segments unless the table's counts say enough."""
    schema = counts.schema
    starts = [-np.inf]
    labels = []
    if schema.time is not None:
        backtest = Backtest(periods or USUAL_PERIODS, None, None, zone_of(counts))
        backtest.check(schema.time, dated=counts.table.kinds[schema.time] not in NUMBERS)
        starts = backtest.covering(counts.times)
        labels = [show_span(counts, *ends, backtest.zone) for ends in pairwise([*starts, np.inf])]

    values = {column: ValueCounts() for column in schema.segments}
    class_weights = np.array([counts.class_counts.get(label, 0) for label in scoring.classes], float)
    sample = []  # of targets and their weights
    if values or not scoring.classes or schema.weight:
        class_weights[:] = 0
        for batch in scan(counts.table.pieces, {*key_columns(schema), *table_columns(schema.segments)}):
            keys = read_keys(batch, schema)
            weights = keys.carried.get("weight", np.ones(len(keys.rows)))
            for column, total in values.items():
                total.add(ValueCounts.of(segment_values(batch, column, keys.rows)))
            if scoring.classes:
                class_weights += np.bincount(keys.target, weights, len(scoring.classes))
            else:
                sample.append(np.stack([keys.target, weights])[:, uniform(keys.position, 0) < _SAMPLE / counts.rows])

    if scoring.classes:
        code = metric.baseline_class(scoring.class_info, class_weights)
        value: float = class_weights.argmax().item() if code is None else code
    else:
        targets, weights = np.hstack(sample)
        value = float(np.average(targets, weights=weights))
        if metric.baseline_quantile is not None:
            value = float(np.quantile(targets, metric.baseline_quantile, weights=weights, method="inverted_cdf"))
    baseline = ConstantPredictor(BASELINE, [], value, class_weights / class_weights.sum() if scoring.classes else None)
    return Survey(starts, labels, {column: levels_of(column, [total]) for column, total in values.items()}, baseline)
