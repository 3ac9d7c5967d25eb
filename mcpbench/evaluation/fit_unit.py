"""The work for one algorithm on one split: train a model, then score it on each test set."""

import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mcpbench.algorithms.fitting import FittedModel, train
from mcpbench.algorithms.for_metric.outputs import Exposure, threshold_of
from mcpbench.algorithms.roster import BASELINE, Algorithm, baseline
from mcpbench.errors import InputError
from mcpbench.evaluation.predictions import as_arrays
from mcpbench.evaluation.row_cache import cached
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Arrays, Output
from mcpbench.metrics.arrays import confusion_table
from mcpbench.metrics.deviations import SCORER_SLICES, jackknife, over_units
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.replay import SAMPLE_ROWS, best_class, best_number
from mcpbench.partition.plan.splits import Holdout, Split
from mcpbench.partition.store.load import LARGE_CELLS, Rows, StoredBlocks
from mcpbench.stats.intervals.sample_size import SampleSize
from mcpbench.utils.peak_memory import PeakMemory

Values = dict[str, float]  # by metric; those that are undefined on the rows are left out

_CELLS_A_CALL = 2_000_000  # small test blocks are predicted together, since each call has a fixed cost


@dataclass(frozen=True)
class Extras:
    """The optional outputs of a fit, beside its scores."""

    confusion: bool = False
    halves: bool = False  # scores on each half of a test block, which show how much test rows make a score vary
    predictions: bool = False  # stored, for other units to read
    scorer_deviations: bool = False  # stored too, if the metric is a user's scorer: only the model can give them


@dataclass(frozen=True)
class BlockScore:
    """One model's scores on one test set."""

    place: int
    values: Values
    predict_seconds: float
    confusion: list[tuple[int, int, int]] = field(default_factory=list)  # actual class, predicted class, rows
    halves: tuple[Values, Values] | None = None
    size: SampleSize | None = None  # if the rows have weights


@dataclass(frozen=True)
class FitResult:
    """One candidate's scores and times on one split."""

    train_rows: int
    fit_seconds: float  # of CPU time, as are the predictions'
    elapsed_seconds: float  # of the fit by the wall clock, from which a dry run estimates the wait
    tests: list[BlockScore]
    kept: list[int] | None  # the features that it selected, if it selects
    threshold: float | None = None
    memory: int = 0  # the bytes that the fit took, with its training rows


@dataclass(frozen=True)
class Fit:
    """A call that trains an algorithm on a split and scores it."""

    algorithm: Algorithm
    blocks: StoredBlocks
    scoring: Scoring
    split: Split
    extras: Extras

    def __call__(self) -> Output[FitResult]:
        return self.score(*self._fit())

    def score(self, trained: FittedModel, elapsed: float, memory: int = 0) -> Output[FitResult]:
        """Score a model that took this many seconds to fit, by the wall clock, and this many bytes."""
        tests: list[BlockScore] = []
        arrays: Arrays = {}
        for rows, part, predictions, score in self._test(trained.model):
            tests.append(self._with_extras(score, predictions))
            if self.extras.predictions:
                is_needed = self.extras.scorer_deviations and self.scoring.scorer
                deviations = self._scorer_deviations(trained.model, rows.take(part)) if is_needed else None
                arrays |= as_arrays(score.place, predictions, deviations)
        threshold = threshold_of(trained.output)
        return Output(FitResult(trained.rows, trained.seconds, elapsed, tests, trained.kept, threshold, memory), arrays)

    def _fit(self) -> tuple[FittedModel, float, int]:
        algorithm = self.algorithm
        is_baseline = algorithm.name == BASELINE
        columns = tuple(algorithm.inputs(())) if is_baseline and not self.scoring.scorer else self._columns
        key = (self._key, self.split.train, self.split.rows, columns)
        narrow = self.split.train_rows(self.blocks.sizes) * len(columns) > LARGE_CELLS and algorithm.takes_float32
        rows = cached((*key, narrow), partial(self.blocks.load_train, self.split, columns, narrow=narrow))
        loaded = int(rows.X.memory_usage().sum()) + sum(own.nbytes for own in (rows.y, *rows.carried.values()))
        peak = PeakMemory()
        start = time.perf_counter()
        with blame_algorithm():
            if (algorithm.objective or is_baseline) and self._needs_positive_predictions and not rows.y.any():
                raise InputError(f"its {len(rows.y):,} training rows have no target above 0, so more are needed")
            if is_baseline and self.scoring.scorer:
                algorithm = self._best_constant(rows)
            trained = train(algorithm, rows, self.blocks.seed, self.split.stream)
        return trained, time.perf_counter() - start, loaded + peak.growth()

    @property
    def _needs_positive_predictions(self) -> bool:
        requested = self.scoring.requested
        return requested is not None and built_in_metric(requested).needs_positive_predictions

    def _best_constant(self, rows: Rows) -> Algorithm:
        """Return the baseline that the user's scorer likes best on the training rows."""
        sample = rows.take(np.random.default_rng(0).permutation(len(rows.y))[:SAMPLE_ROWS])
        output = self.algorithm.output
        constant: Any
        if self.scoring.classes:
            labels = self.blocks.class_labels
            code = best_class(self.scoring, sample.X, pd.Index(labels).get_indexer(sample.y), sample.weight, labels)
            constant = None if code is None else labels.tolist()[code]
        else:
            constant = best_number(self.scoring, sample.X, sample.y, sample.weight, sample.exposure)
            constant *= output.unit if isinstance(output, Exposure) else 1
        return replace(baseline(self.algorithm.task, None, constant), output=output)

    def _test(self, model: Any) -> Iterator[tuple[Rows, slice, PredictionArrays, BlockScore]]:
        """For each test set, yield a batch of rows, its slice of them, the model's predictions, and its scores."""
        tests = self.split.tests
        scoring = self.scoring
        columns = self._columns
        width = len(columns) + len(scoring.classes)
        at_once = max(1, _CELLS_A_CALL // (max(map(self._size, tests)) * width))
        for first in range(0, len(tests), at_once):
            batch = tests[first : first + at_once]
            rows = cached(
                (self._key, self.split.untested, batch, columns),
                partial(self.blocks.load_test, replace(self.split, tests=batch), columns),
            )
            with blame_algorithm():
                predictions, seconds = self._predict(model, rows, max(1, LARGE_CELLS // width))
            predictions = replace(predictions, weights=rows.weight)
            stop = 0
            for test in batch:
                size = self._size(test) if len(batch) > 1 else len(rows.y)  # keeping groups apart makes one smaller
                part = slice(stop, stop := stop + size)
                with blame_algorithm():
                    values = scoring.score(model, rows.X.iloc[part], rows.y[part], predictions[part].weights)
                values |= scoring.measure(predictions[part])
                score = BlockScore(test.place, values, seconds * size / len(rows.y))
                yield rows, part, predictions[part], score

    def _predict(self, model: Any, rows: Rows, at_once: int) -> tuple[PredictionArrays, float]:
        """Predict so many rows at a time, since a model's encoding of them may be far larger than they are."""
        predict = partial(self.scoring.predict, model, argmax=self.algorithm.predicts_likeliest)
        if len(rows.y) <= at_once:
            return predict(rows.X, rows.y)
        batches = (rows.take(slice(start, start + at_once)) for start in range(0, len(rows.y), at_once))
        parts, seconds = zip(*(predict(batch.X, batch.y) for batch in batches), strict=True)
        return PredictionArrays.join(parts), sum(seconds)

    def _size(self, test: Holdout) -> int:
        return test.rows or sum(self.blocks.sizes[block] for block in test.blocks)

    @property
    def _columns(self) -> tuple[str, ...]:
        return tuple(self.algorithm.inputs(self.blocks.schema.features))

    @property
    def _key(self) -> Hashable:
        """The part of a cache key that decides the loaded rows, beside their block numbers."""
        return self.blocks.store.folder.url, self.split if self.split.apart else None

    def _scorer_deviations(self, model: Any, rows: Rows) -> np.ndarray:
        def score(kept: np.ndarray) -> float:
            rest = rows.take(kept)
            with suppress(Exception):  # it scored all the rows, so it is only undefined without these
                return next(iter(self.scoring.score(model, rest.X, rest.y, rest.weight).values()), np.nan)
            return np.nan

        measure = partial(jackknife, score, len(rows.y), most=SCORER_SLICES)
        return over_units(measure, self.scoring, rows.group, recur=self.split.apart)

    def _with_extras(self, score: BlockScore, predictions: PredictionArrays) -> BlockScore:
        if (weights := predictions.weights) is not None:
            score = replace(score, size=SampleSize.of(len(weights), weights[None]))
        if self.extras.confusion:
            counts = confusion_table(predictions, len(self.scoring.classes))
            score = replace(score, confusion=[(int(a), int(p), int(counts[a, p])) for a, p in np.argwhere(counts)])
        if self.extras.halves and (middle := len(predictions.actual) // 2):
            first, second = map(self.scoring.measure, (predictions[:middle], predictions[middle:]))
            score = replace(score, halves=(first, second))
        return score
