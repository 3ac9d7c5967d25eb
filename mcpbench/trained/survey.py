"""A first pass over the table, for what must be known before scoring: the periods, the segments and the baseline."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from mcpbench.algorithms.roster import BASELINE
from mcpbench.analyses.segment_levels import Levels, ValueCounts, levels_of
from mcpbench.config.model import SharedConfig
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.replay import SAMPLE_ROWS, best_class, best_number
from mcpbench.partition.plan.periods import USUAL_PERIODS, Backtest
from mcpbench.partition.rules.by_time import show_span, zone_of
from mcpbench.partition.store.load import class_labels
from mcpbench.sources.parquet import NUMBERS
from mcpbench.sources.schema import CarriedColumn
from mcpbench.table.counts import TableCounts
from mcpbench.trained.predictors import ConstantPredictor, without_unseen
from mcpbench.trained.stream import PredictedRows, Stream
from mcpbench.trained.threshold_rows import ThresholdRows
from mcpbench.utils.shuffle import uniform

_QUANTILE_ROWS = 1_000_000  # from which the baseline's quantile is estimated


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
    finder = _BaselineFinder(counts, scoring, metric)
    if values or set_aside or finder.needs_rows:
        features = list(schema.features) if scoring.scorer else None
        for rows in Stream(counts, [], schema.segments, features, set_aside.judges if set_aside else None).batches():
            for column, total in values.items():
                total.add(ValueCounts.of(rows.carried[column.role]))
            finder.add(rows)
    segments = {column: levels_of(column, [total]) for column, total in values.items()}
    return Survey(starts, labels, segments, finder.baseline())


class _BaselineFinder:
    """Finds the constant, or the constant rate, that is best on the rows it is given, or else by the class counts."""

    def __init__(self, counts: TableCounts, scoring: Scoring, metric: Metric) -> None:
        self._counts = counts
        self._scoring = scoring
        self._metric = metric
        self._class_weights = np.zeros(len(scoring.classes))
        self._rate_sums = np.zeros(2)  # of the weighted rates, and of their weights
        self._sample: list[np.ndarray] = []  # of targets, weights and exposures
        self._frames: list[pd.DataFrame] = []

    @property
    def needs_rows(self) -> bool:
        return not self._scoring.classes or bool(self._scoring.scorer or self._counts.weights)

    def add(self, rows: PredictedRows) -> None:
        ones = np.ones(len(rows))
        weights = rows.carried.get("weight", ones)
        exposure = rows.carried.get("exposure", ones)
        if self._scoring.scorer or self._metric.baseline_quantile is not None:
            most = SAMPLE_ROWS if self._scoring.scorer else _QUANTILE_ROWS
            sampled = uniform(rows.carried["position"], 0) < most / self._counts.rows
            self._sample.append(np.stack([rows.actual, weights, exposure])[:, sampled])
            self._frames += [] if rows.X is None else [rows.X.loc[sampled]]
        if self._scoring.classes:
            self._class_weights += np.bincount(rows.actual, weights, len(self._class_weights))
        else:
            weights = weights * exposure**self._metric.exposure_power
            self._rate_sums += (weights @ (rows.actual / exposure), weights.sum())

    def baseline(self) -> ConstantPredictor:
        if not self._scoring.classes:
            return ConstantPredictor(BASELINE, [], self._best_rate(), None, self._counts.schema.exposure)
        totals = self._class_weights
        if not totals.any():
            totals = np.array([self._counts.class_counts.get(label, 0) for label in self._scoring.classes], float)
        code = self._best_class(totals)
        return ConstantPredictor(BASELINE, [], int(totals.argmax()) if code is None else code, totals / totals.sum())

    def _best_class(self, totals: np.ndarray) -> int | None:
        if not self._scoring.scorer:
            return self._metric.baseline_class(without_unseen(self._scoring), totals)
        X, codes, weights, _ = self._scorer_sample()
        return best_class(self._scoring, X, codes.astype(np.int64), weights, class_labels(self._counts.schema))

    def _best_rate(self) -> float:
        if self._scoring.scorer:
            return best_number(self._scoring, *self._scorer_sample())
        if (quantile := self._metric.baseline_quantile) is None:
            return float(self._rate_sums[0] / self._rate_sums[1])
        targets, weights, exposure = np.hstack(self._sample)
        weights = weights * exposure**self._metric.exposure_power
        return float(np.quantile(targets / exposure, quantile, weights=weights, method="inverted_cdf"))

    def _scorer_sample(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None, np.ndarray]:
        """Return the features, targets, weights and exposures. A scorer need not take weights if there are none."""
        targets, weights, exposure = np.hstack(self._sample)
        return pd.concat(self._frames, ignore_index=True), targets, weights if self._counts.weights else None, exposure
