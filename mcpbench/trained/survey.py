"""A first pass over the table, for what must be known before scoring: the periods, the segments and the baseline."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mcpbench.analyses.segment_levels import Levels, ValueCounts, levels_of
from mcpbench.config.model import SharedConfig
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
from mcpbench.trained.baseline import BaselineFinder
from mcpbench.trained.predictors import ConstantPredictor
from mcpbench.trained.stream import PredictedRows, segment_values
from mcpbench.trained.threshold_rows import ThresholdRows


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


def lay_out_periods(
    config: SharedConfig, counts: TableCounts, set_aside: ThresholdRows | None
) -> tuple[list[float], list[str]]:
    """Return the start and the label of each period of the rows that are judged."""
    if (time := counts.schema.time) is None:
        return [-np.inf], []
    if set_aside:
        counts = replace(counts, times=set_aside.judged_times(counts.times))
    backtest = Backtest((config.final and config.final.periods) or USUAL_PERIODS, None, None, zone_of(counts))
    backtest.check(time, dated=counts.table.kinds[time] not in NUMBERS)
    starts = backtest.covering(counts.times)
    return starts, [show_span(counts, *ends, backtest.zone) for ends in pairwise([*starts, np.inf])]


def survey_table(
    config: SharedConfig, counts: TableCounts, set_aside: ThresholdRows | None, scoring: Scoring, metric: Metric
) -> Survey:
    """Lay out the periods, and read the target and the segments unless the table's counts say enough."""
    schema = counts.schema
    starts, labels = lay_out_periods(config, counts, set_aside)
    values = {column: ValueCounts() for column in schema.segments}
    finder = BaselineFinder(counts, scoring, metric)
    if values or set_aside or finder.needs_rows:
        columns = {*key_columns(schema), *table_columns(schema.segments), *finder.features}
        for batch in scan(counts.table.pieces, columns):
            keys = read_keys(batch, schema)
            keys = keys.only(set_aside.judges(keys)) if set_aside else keys
            for column, total in values.items():
                total.add(ValueCounts.of(segment_values(batch, column, keys.rows)))
            finder.add(batch, keys)
    segments = {column: levels_of(column, [total]) for column, total in values.items()}
    return Survey(starts, labels, segments, finder.baseline())
