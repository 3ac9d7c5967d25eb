"""Scoring the models in each period and segment: in memory if the table fits, and otherwise by streamed sums."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mcpbench.errors import InputError
from mcpbench.metrics.deviations import SLICES, centred, reference_class
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.replay import replayed_score
from mcpbench.metrics.subsets import SubsetScorer, SubsetScores
from mcpbench.metrics.sums import COARSE_BINS, FINE_BINS, Sums
from mcpbench.partition.store.load import class_labels
from mcpbench.redaction import one_line
from mcpbench.sources.schema import CarriedColumn
from mcpbench.stats.intervals.sample_size import SampleSize, UnitWeights
from mcpbench.trained.stream import PredictedRows, Stream
from mcpbench.trained.survey import Survey

WHOLE_ROWS = 500_000  # a longer table is streamed
WHOLE_CELLS = 20_000_000  # rows, times models, times the numbers that a prediction takes
MOST_SUMS = 1 << 24  # in memory at once; more take further passes
_MOST_UNIT_WEIGHTS = 1 << 22
_FIRST_ROWS = 200_000
_SAMPLE_CELLS = 12_000_000

CellScores = dict[int, SubsetScores]  # for each of `Survey.cells` that has rows


@dataclass
class ModelScorer(ABC):
    """The scorer of the rows that every model in a stream has a prediction for."""

    stream: Stream
    survey: Survey
    scoring: Scoring
    metric: Metric
    rows: PredictedRows  # all of them; or if streamed, the first ones, and after `by_period` an even sample

    @abstractmethod
    def by_period(self) -> CellScores:
        """Score every model in each period."""

    @abstractmethod
    def by_segment(self, pair: Sequence[str], column: CarriedColumn) -> CellScores:
        """Score two models in each segment of each period."""

    @property
    def groups_recur(self) -> bool:
        return self.stream.counts.groups is not None and bool(self.survey.period_labels)


def open_scorer(stream: Stream, survey: Survey, scoring: Scoring, metric: Metric) -> ModelScorer:
    """Read all the rows if they fit in memory, or else the first of them, and return the scorer that suits."""
    counts = stream.counts
    limit = WHOLE_CELLS // (len(stream.predictors) * (3 + len(scoring.classes)))
    limit = limit if scoring.scorer else min(WHOLE_ROWS, limit)
    if fits := counts.rows <= limit:
        features = list(counts.schema.features) if scoring.scorer else None
        stream = replace(stream, segments=counts.schema.segments, features=features)
    elif scoring.scorer:
        raise InputError(
            f"The scorer {metric.name!r} needs all the rows in memory, and {counts.rows:,} is over the limit of "
            f"{limit:,} for these models. Use a built-in metric, which streams, or a sample of the table."
        )
    parts: list[PredictedRows] = []
    with closing(stream.batches()) as batches:
        for batch in batches:
            parts.append(batch)
            if not fits and sum(map(len, parts)) >= min(_FIRST_ROWS, limit):
                break
    if sum(map(len, parts)) < 2:
        raise InputError(
            f"Fewer than two of the {counts.rows:,} rows have a prediction from every model: {stream.missing}."
        )
    rows = PredictedRows.join(parts)
    parts.clear()
    return (InMemoryScorer if fits else StreamingScorer)(stream, survey, scoring, metric, rows)


class InMemoryScorer(ModelScorer):
    """A scorer that holds all the rows, and scores them as a run scores a fold."""

    def by_period(self) -> CellScores:
        self.rows = self.rows.completed(self.stream.predictors)
        scorer = self._scorer(list(self.rows.predictions))
        for name, predictions in self.rows.predictions.items() if self.scoring.scorer else ():
            if predictions.predicted.max() >= len(scorer.labels) > 0:
                raise InputError("A model predicts a class that no row has, which only a built-in metric can score.")
            try:
                replayed_score(self.scoring, scorer.X, predictions, scorer.labels)
            except Exception as error:
                raise InputError(
                    f"The scorer {self.metric.name!r} failed on the predictions of {name or 'the baseline'!r} "
                    f"({one_line(error)}). It gets only those, not the model itself."
                ) from error
        return dict(scorer.by_level(self.survey.cells(self.rows)))

    def by_segment(self, pair: Sequence[str], column: CarriedColumn) -> CellScores:
        return dict(self._scorer(pair).by_level(self.survey.cells(self.rows, column)))

    def _scorer(self, names: Sequence[str]) -> SubsetScorer:
        predictions = {name: self.rows.predictions[name] for name in names}
        groups = self.rows.carried.get("group")
        X = pd.DataFrame() if self.rows.X is None else self.rows.X
        labels = class_labels(self.stream.counts.schema)
        return SubsetScorer(
            self.scoring, self.metric.name, predictions, groups, self.groups_recur, X, labels, fixed=True
        )


class StreamingScorer(ModelScorer):
    """A scorer that adds each row to one of a few slices of its cell, and takes the jackknife over the slices."""

    def by_period(self) -> CellScores:
        sums = self._sums(list(self.rows.predictions), FINE_BINS)
        scores = self._score(self.stream, sums, None, resample=True)
        # In a sorted table the first rows give poor bins, so it is read again with those of the even sample.
        better = self._sums(list(sums), FINE_BINS)
        if not all(sums[name].is_as_fine_as(better[name]) for name in sums):
            scores = self._score(self.stream, better, None)
        self.rows = self.rows.completed(self.stream.predictors)
        return scores

    def by_segment(self, pair: Sequence[str], column: CarriedColumn) -> CellScores:
        # Models with missing predictions are read too, since a row that lacks any prediction is left out.
        names = {*pair, *self.stream.missing.by_model}
        predictors = [predictor for predictor in self.stream.predictors if predictor.name in names]
        stream = replace(self.stream, predictors=predictors, segments=[column])
        return self._score(stream, self._sums(pair, COARSE_BINS), column)

    def _sums(self, names: Sequence[str], bins: int) -> dict[str, Sums]:
        metric = built_in_metric(self.metric.name)
        return {name: metric.sums(self.rows.predictions[name], self.scoring.class_info, bins) for name in names}

    @np.errstate(all="ignore")  # a formula gives NaN or infinity where it is undefined
    def _score(
        self, stream: Stream, sums: Mapping[str, Sums], column: CarriedColumn | None, *, resample: bool = False
    ) -> CellScores:
        """Score every cell, in as many passes as memory demands. `resample` replaces `rows` with an even sample."""
        n_cells = len(self.survey.period_starts) * self.survey.n_levels(column)
        per_pass = max(1, MOST_SUMS // (SLICES * sum(own.size for own in sums.values())))
        slice_of_position = np.random.default_rng(0).integers(SLICES, size=1 << 20, dtype=np.uint8)
        width = sum(2 + (0 if own.ranking is None else own.ranking.shape[1]) for own in self.rows.predictions.values())
        sample_step = (stream.counts.rows * width // _SAMPLE_CELLS) | 1  # odd, to avoid a period in the rows
        reference = reference_class(self.scoring, self.metric.name, self.rows.actual)
        scores = {}
        for first in range(0, n_cells, per_pass):
            count = min(per_pass, n_cells - first)
            totals = {name: np.zeros((count, SLICES, own.size)) for name, own in sums.items()}
            weights = np.zeros((count, SLICES))
            sizes = _SampleSizes(count, reference, recur=self.groups_recur)
            sample = []
            for rows in stream.batches():
                if resample and not first:
                    sample.append(rows.take(np.arange(0, len(rows), sample_step)))
                cells = self.survey.cells(rows, column) - first
                if n_cells > per_pass:
                    inside = np.flatnonzero((cells >= 0) & (cells < per_pass))
                    rows = rows.take(inside)
                    cells = cells[inside]
                sizes.add(cells, rows)
                cells *= SLICES
                if "group" in rows.carried:
                    cells += rows.carried["group"] % SLICES
                else:
                    cells += slice_of_position[rows.carried["position"] & (len(slice_of_position) - 1)]
                weights += np.bincount(cells, rows.carried.get("weight"), weights.size).reshape(weights.shape)
                for name, own in sums.items():
                    own.add(totals[name].reshape(-1, own.size), cells, rows.predictions[name])
            self.rows = PredictedRows.join(sample) if sample else self.rows
            for cell in np.flatnonzero(weights.any(axis=1)).tolist():
                by_slice = {name: total[cell] for name, total in totals.items()}
                scores[first + cell] = self._jackknife(sums, by_slice, weights[cell], sizes.of(cell))
        return scores

    def _jackknife(
        self, sums: Mapping[str, Sums], by_slice: Mapping[str, np.ndarray], weights: np.ndarray, size: SampleSize
    ) -> SubsetScores:
        """Score one cell, from each model's sums and the weight in each of its slices."""
        weight = float(weights.sum())
        filled = np.flatnonzero(weights)
        values = {}
        deviations = {}
        fingerprints = {}
        for name, own in sums.items():
            total = by_slice[name].sum(axis=0)
            values[name] = float(own.value(total, weight))
            all_slices = np.zeros(SLICES)
            if len(filled) > 1:
                without = [own.value(total - by_slice[name][index], weight - weights[index]) for index in filled]
                all_slices[filled] = centred(np.array(without))
            deviations[name] = all_slices if self.groups_recur else all_slices[filled]
            fingerprints[name] = by_slice[name] @ np.random.default_rng(0).random(own.size)
        if not np.isfinite(list(values.values())).all():
            return SubsetScores(size)
        return SubsetScores(size, values, deviations, fingerprints)


class _SampleSizes:
    """The effective sample size of each cell, added up batch by batch in bounded memory.

    Groups or rows share a bucket once there are too many for one each. That hides only those that are too light to
    matter, and never overstates their effective number.
    """

    def __init__(self, n_cells: int, reference_class: int | None, *, recur: bool) -> None:
        n_strata = 1 if reference_class is None else 2
        self._reference_class = reference_class
        self._recur = recur
        self._buckets = SLICES if recur else max(SLICES, _MOST_UNIT_WEIGHTS // (n_cells * n_strata))
        self._rows = np.zeros((n_cells, n_strata), np.int64)
        self._weights: np.ndarray | None = None  # by cell, stratum and bucket; not needed while all rows weigh 1

    def add(self, cells: np.ndarray, rows: PredictedRows) -> None:
        strata = cells if self._reference_class is None else 2 * cells + (rows.actual != self._reference_class)
        self._rows += np.bincount(strata, minlength=self._rows.size).reshape(self._rows.shape)
        if "group" in rows.carried or "weight" in rows.carried:
            if self._weights is None:
                self._weights = np.zeros((*self._rows.shape, self._buckets))
            buckets = (rows.carried.get("group", rows.carried["position"]) % self._buckets).astype(np.intp)
            np.add.at(self._weights.reshape(-1), strata * self._buckets + buckets, rows.carried.get("weight", 1.0))

    def of(self, cell: int) -> SampleSize:
        rows = self._rows[cell].tolist()
        if self._weights is None:
            return SampleSize(sum(rows), [UnitWeights(count, count, count, min(count, 1)) for count in rows])
        return SampleSize.of(sum(rows), self._weights[cell], sliced=self._recur)
