"""A trial: one setting, fitted and scored within some search rows. Each is a unit, so none is run twice."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mcpbench import seeds
from mcpbench.algorithms.early_stopping import best_trees
from mcpbench.algorithms.fitting import train
from mcpbench.algorithms.roster import Algorithm
from mcpbench.errors import InputError
from mcpbench.evaluation.search_rows import SearchRows
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Arrays, Output, Unit
from mcpbench.metrics.search_loss import SearchLoss
from mcpbench.partition.store.load import Rows
from mcpbench.storage.folder import Folder
from mcpbench.tuning.built_in_spaces import PATIENCE
from mcpbench.utils.shuffle import uniform


@dataclass(frozen=True)
class TrialResult:
    """A trial's loss, size and times. All but `seconds` are means over its inner splits."""

    loss: float | None  # None if it failed
    splits: int = 0
    train_rows: int = 0
    scored_rows: int = 0
    fit_seconds: float = 0.0  # by the wall clock, as are the others
    predict_seconds: float = 0.0
    seconds: float = 0.0
    trees: int | None = None  # with which it did best, if it stops early
    trees_grown: int = 0  # by the time that it stopped
    has_stopped: bool = True  # before it reached its limit on trees
    trees_needed: float = 1  # `trees`, or twice as many on a split where it was still improving at its limit
    cause: str | None = None  # of its failure

    @staticmethod
    def combined(results: Sequence["TrialResult"]) -> "TrialResult":
        """Return the result of one setting over the inner splits of all these trials."""
        if failed := [result for result in results if result.loss is None]:
            return failed[0]
        splits = [result.splits for result in results]

        def mean(field: str) -> float:
            return float(np.average([getattr(result, field) for result in results], weights=splits))

        return TrialResult(
            mean("loss"), sum(splits), round(mean("train_rows")), round(mean("scored_rows")), mean("fit_seconds"),
            mean("predict_seconds"), sum(result.seconds for result in results),
            None if results[0].trees is None else round(mean("trees")), round(mean("trees_grown")),
            all(result.has_stopped for result in results), mean("trees_needed"),
        )  # fmt: skip


TOO_SLOW = TrialResult(None, cause="too slow for the budget")


@dataclass(frozen=True)
class Trial:
    """A call that scores an algorithm, with the setting to be tried, on some inner splits of the search rows."""

    folder: Folder
    key: str  # the experiment's
    rows: SearchRows
    algorithm: Algorithm
    loss: SearchLoss
    splits: tuple[int, ...]
    most_rows: int | None  # on each side of a split
    most_trees: int | None  # if it is a booster that stops early on the scored rows
    stores_predictions: bool  # for a blend's weights

    @cached_property
    def unit(self) -> Unit[TrialResult]:
        scoring = (self.loss.scoring.key, self.loss.metric.name, self.stores_predictions)
        fits = (self.algorithm.key, self.algorithm.timeout, self.splits, self.most_rows)
        name = seeds.digest(self.key, self.rows.name, fits, scoring)
        return Unit(self.folder, name, TrialResult, replace(self))  # a copy, which does not hold this unit

    def __call__(self) -> Output[TrialResult]:
        self.algorithm.estimator(0, 0)  # so that importing its library is not timed
        rows, masks = self.rows.load(self.algorithm.inputs(self.rows.stored.schema.features))
        results = []
        arrays: Arrays = {}
        for split in self.splits:
            result, predictions = self._score(*(self._sample(rows, side) for side in masks[:, split]))
            results.append(result)
            if self.stores_predictions and predictions is not None:
                arrays[str(split)] = predictions.astype(np.float32 if predictions.ndim == 2 else float)
        return Output(TrialResult.combined(results), arrays)

    def _sample(self, rows: Rows, side: np.ndarray) -> Rows:
        indices = np.flatnonzero(side)
        draws = uniform(rows.position[indices], seeds.key(self.rows.stored.seed, "trial rows"))
        return rows.take(np.sort(indices[np.argsort(draws)[: self.most_rows]]))

    def _score(self, training: Rows, scored: Rows) -> tuple[TrialResult, np.ndarray | None]:
        """Return the result on one inner split, and the predicted numbers or the probabilities if there are any."""
        scoring = self.loss.scoring
        stop_on = scored.copy() if self.most_trees else None
        start = time.perf_counter()
        with blame_algorithm():
            fitted = train(self.algorithm, training, self.rows.stored.seed, self.rows.source.stream, stop_on)
            fitted_at = time.perf_counter()
            arrays, _ = scoring.predict(fitted.model, scored.X, scored.y, argmax=self.algorithm.predicts_likeliest)
            if scoring.scorer:
                loss = self.loss.by_scorer(fitted.model, scored.X, scored.y, scored.weight)
            else:
                loss = self.loss.of_predictions(replace(arrays, weights=scored.weight))
            if not np.isfinite(loss):
                raise InputError(f"{self.loss.metric.name} is undefined on {len(scored.y):,} of the search rows")
        end = time.perf_counter()
        result = TrialResult(loss, 1, fitted.rows, len(scored.y), fitted_at - start, end - fitted_at, end - start)
        if self.most_trees:
            trees = best_trees(fitted.estimator)
            grown = min(trees + PATIENCE, self.most_trees)
            has_stopped = grown < self.most_trees
            needed = trees if has_stopped else 2 * trees
            result = replace(result, trees=trees, trees_grown=grown, has_stopped=has_stopped, trees_needed=needed)
        probabilities = arrays.ranking if arrays.are_probabilities else None
        return result, probabilities if scoring.classes else arrays.predicted
