"""Scoring the models in each period, and in each segment of it: whole if the table fits in memory, else by sums."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mcpbench.analyses.segment_levels import Levels
from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.deviations import SLICES, centred, reference_class
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.subsets import Compared, Scored
from mcpbench.metrics.sums import COARSE_BINS, FINE_BINS, Sums
from mcpbench.sources.schema import CarriedColumn
from mcpbench.stats.intervals.sample_size import SampleSize
from mcpbench.trained.stream import Predicted, Stream
from mcpbench.trained.streamed_units import StreamedUnits
from mcpbench.trained.survey import Periods

Cells = dict[int, Scored]  # those that have rows, by period; or by period * levels + level
MOST_SUMS = 1 << 24  # in memory at once; more cells than that take more passes
_SAMPLE_CELLS = 12_000_000


class Scorer(ABC):
    @property
    @abstractmethod
    def held(self) -> Predicted:
        """The rows that are in memory after `by_period`: all of them, or an even sample."""

    @abstractmethod
    def by_period(self) -> Cells: ...

    @abstractmethod
    def by_segment(self, pair: Sequence[str], entry: CarriedColumn, levels: Levels) -> Cells: ...

    def other_metrics(self, period: int) -> dict[str, dict[str, float]]:
        """Every built-in metric on a period, by model, if they come cheap."""
        return {}


def _recurs(stream: Stream, periods: Periods) -> bool:
    return stream.counts.groups is not None and bool(periods.labels)


@dataclass(frozen=True)
class Whole(Scorer):
    """Scores rows that are all in memory, just as a run scores a fold."""

    rows: Predicted
    stream: Stream
    periods: Periods
    scoring: Scoring
    metric: str
    labels: np.ndarray  # the classes as estimators name them

    @property
    def held(self) -> Predicted:
        return self.rows

    def by_period(self) -> Cells:
        return dict(self._compared(list(self.rows.predictions)).by_level(self.periods.codes(self.rows)))

    def by_segment(self, pair: Sequence[str], entry: CarriedColumn, levels: Levels) -> Cells:
        cells = self.periods.codes(self.rows) * len(levels.labels) + levels.codes(self.rows.carried[entry.role])
        return dict(self._compared(pair).by_level(cells))

    def other_metrics(self, period: int) -> dict[str, dict[str, float]]:
        rows = np.flatnonzero(self.periods.codes(self.rows) == period)
        return {name: self.scoring.measure(found[rows]) for name, found in self.rows.predictions.items()}

    def _compared(self, names: Sequence[str]) -> Compared:
        predictions, X = {name: self.rows.predictions[name] for name in names}, self.rows.X
        groups, recur = self.rows.carried.get("group"), _recurs(self.stream, self.periods)
        X = pd.DataFrame() if X is None else X
        return Compared(self.scoring, self.metric, predictions, groups, recur, X, self.labels, fixed=True)


@dataclass
class BySums(Scorer):
    """Adds each row to one of a few slices of its cell. The errors come from leaving out each slice in turn."""

    stream: Stream
    periods: Periods
    scoring: Scoring
    metric: str
    sample: Predicted  # the first rows; after a pass, rows from all over the table

    @property
    def held(self) -> Predicted:
        return self.sample.completed(self.stream.predictors)

    def by_period(self) -> Cells:
        sums = self._sums(list(self.sample.predictions), FINE_BINS)
        cells = self._cells(self.stream, sums, len(self.periods.starts), self.periods.codes, resample=True)
        better = self._sums(list(sums), FINE_BINS)
        for used, ideal in zip(sums.values(), better.values(), strict=True):
            if not used.is_as_fine_as(ideal):
                return self._cells(self.stream, better, len(self.periods.starts), self.periods.codes)  # it is sorted
        return cells

    def by_segment(self, pair: Sequence[str], entry: CarriedColumn, levels: Levels) -> Cells:
        def codes(rows: Predicted) -> np.ndarray:
            return self.periods.codes(rows) * len(levels.labels) + levels.codes(rows.carried[entry.role])

        # The other columns are read too, since a row that lacks any prediction is left out. A fitted model lacks none.
        needed = [one for one in self.stream.predictors if one.name in pair or one.name in self.stream.lacking.by_model]
        stream = replace(self.stream, predictors=needed, segments=[entry])
        return self._cells(stream, self._sums(pair, COARSE_BINS), len(self.periods.starts) * len(levels.labels), codes)

    def _sums(self, names: Sequence[str], bins: int) -> dict[str, Sums]:
        metric = METRICS[self.metric]
        return {name: metric.sums(self.sample.predictions[name], self.scoring.class_info, bins) for name in names}

    @np.errstate(all="ignore")  # a formula gives NaN or infinity where it is undefined
    def _cells(
        self,
        stream: Stream,
        sums: Mapping[str, Sums],
        count: int,
        codes: Callable[[Predicted], np.ndarray],
        *,
        resample: bool = False,
    ) -> Cells:
        at_once, found = max(1, MOST_SUMS // (SLICES * sum(one.size for one in sums.values()))), {}
        dealt = np.random.default_rng(0).integers(SLICES, size=1 << 20, dtype=np.uint8)  # a slice for each position
        width = sum(
            2 + (0 if one.ranking is None else one.ranking.shape[1]) for one in self.sample.predictions.values()
        )
        every = (stream.counts.rows * width // _SAMPLE_CELLS) | 1  # odd, lest it keep step with the rows
        reference = reference_class(self.scoring, self.metric, next(iter(self.sample.predictions.values())).actual)
        for first in range(0, count, at_once):
            size = min(at_once, count - first) * SLICES
            totals = {name: np.zeros((size, one.size)) for name, one in sums.items()}
            weight_in, sample = np.zeros(size), []
            units = StreamedUnits(size // SLICES, reference, recur=_recurs(stream, self.periods))
            for rows in stream.batches():
                if resample and not first:
                    sample.append(rows.take(np.arange(0, len(rows), every)))
                cells = codes(rows) - first
                if count > at_once:
                    inside = np.flatnonzero((cells >= 0) & (cells < at_once))
                    rows, cells = rows.take(inside), cells[inside]
                group, weights = rows.carried.get("group"), rows.carried.get("weight")
                units.add(cells, rows)
                cells *= SLICES
                cells += dealt[rows.carried["position"] & (len(dealt) - 1)] if group is None else group % SLICES
                weight_in += np.bincount(cells, weights, size)
                for name, one in sums.items():
                    one.add(totals[name], cells, rows.predictions[name])
            self.sample = Predicted.join(sample) if sample else self.sample
            for cell in np.unique(np.flatnonzero(weight_in) // SLICES).tolist():
                own = slice(cell * SLICES, (cell + 1) * SLICES)
                sliced = {name: one[own] for name, one in totals.items()}
                found[first + cell] = self._scored(sums, sliced, units.size(cell), weight_in[own])
        return found

    def _scored(
        self, sums: Mapping[str, Sums], sliced: Mapping[str, np.ndarray], size: SampleSize, weights: np.ndarray
    ) -> Scored:
        weight, filled, recur = float(weights.sum()), np.flatnonzero(weights), _recurs(self.stream, self.periods)
        values, deviations, marks = {}, {}, {}
        for name, one in sums.items():
            total = sliced[name].sum(axis=0)
            values[name] = float(one.value(total, weight))
            moved = np.zeros(SLICES)
            if len(filled) > 1:
                moved[filled] = centred(
                    np.array([one.value(total - sliced[name][i], weight - weights[i]) for i in filled])
                )
            deviations[name] = moved if recur else moved[filled]
            marks[name] = sliced[name] @ np.random.default_rng(0).random(one.size)
        if not np.isfinite(list(values.values())).all():
            return Scored(size)
        return Scored(size, values, deviations, marks)
