"""Scoring several models on any subset of their rows, with the deviations that give each gap's standard error."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.deviations import SCORER_SLICES, deviations, jackknife, over_units, sample_size
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.names import built_in_metric, metric_named
from mcpbench.metrics.replay import replayed_score
from mcpbench.stats.intervals.fold_scores import row_errors
from mcpbench.stats.intervals.folds import Part
from mcpbench.stats.intervals.sample_size import SampleSize


@dataclass(frozen=True)
class SubsetScores:
    """Several models' scores on the same rows. The mappings are by model, and empty if the metric is undefined."""

    size: SampleSize
    values: Mapping[str, float] = field(default_factory=dict)
    deviations: Mapping[str, np.ndarray] = field(default_factory=dict)
    # For trained models: a number for each row, group or slice, which is equal for two models that agree on it.
    fingerprints: Mapping[str, np.ndarray] = field(default_factory=dict)
    counts_errors: bool = False  # as in Part

    @classmethod
    def joined(cls, scores: Sequence["SubsetScores"]) -> "SubsetScores":
        """Join the scores of models that were scored separately on the same rows."""
        return replace(
            scores[0],
            values={name: value for own in scores for name, value in own.values.items()},
            deviations={name: value for own in scores for name, value in own.deviations.items()},
            fingerprints={name: value for own in scores for name, value in own.fingerprints.items()},
        )

    def part(self, a: str, b: str) -> Part:
        """Return what these rows contribute to the gap between two of the models."""
        if not self.values:
            return Part(self.size)
        errors = row_errors({name: self.deviations[name] for name in (a, b)}, self.size)
        part = errors.part(a, b, (self.values[a], self.values[b]))
        differing = int(np.count_nonzero(self.fingerprints[a] != self.fingerprints[b])) if self.fingerprints else None
        df = errors.df if self.counts_errors else part.df  # the sign test already allows for how few rows differ
        return replace(part, df=df, differing=differing, counts_errors=self.counts_errors)


@dataclass(frozen=True)
class SubsetScorer:
    """Several models' predictions for the same rows, and how to score them."""

    scoring: Scoring
    metric: str
    predictions: Mapping[str, PredictionArrays]
    groups: np.ndarray | None
    groups_recur: bool  # in other rows, whose scores will be averaged with these
    X: pd.DataFrame  # for a user's scorer
    labels: np.ndarray  # the classes in the target's own type
    fixed: bool = False  # the trained models are compared, and not the algorithms that made them
    # A user's scorer's value and deviations, if it was called on the model itself. They hold only for all the rows.
    measured: Mapping[str, tuple[float, np.ndarray]] = field(default_factory=dict)

    def by_level(self, codes: np.ndarray) -> Iterator[tuple[int, SubsetScores]]:
        """Yield each code that occurs, with the scores on its rows."""
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        for code, rows in zip(present.tolist(), np.split(order, starts[1:]), strict=False):
            yield code, self.score(rows)

    def score(self, rows: np.ndarray) -> SubsetScores:
        """Score the rows at these indices."""
        first = next(iter(self.predictions.values()))
        groups = None if self.groups is None else self.groups[rows]
        size = sample_size(self.scoring, self.metric, first[rows], groups, recur=self.groups_recur)
        if first.weights is not None:
            rows = rows[first.weights[rows] > 0]
            groups = None if self.groups is None else self.groups[rows]
        names = self.predictions if self._can_score(first.actual[rows]) else ()
        values = {name: self._value(name, rows) for name in names}
        if not values or not np.isfinite(list(values.values())).all():
            return SubsetScores(size)
        by_model = {
            name: over_units(partial(self._deviations, name, rows), self.scoring, groups, recur=self.groups_recur)
            for name in values
        }
        if not self.fixed or size.slice_weights:
            return SubsetScores(size, values, by_model)
        fingerprints = {name: self._fingerprints(self.predictions[name][rows], groups) for name in values}
        counts_errors = metric_named(self.metric, True).share_of_rows and groups is None and first.weights is None
        return SubsetScores(size, values, by_model, fingerprints, counts_errors)

    def _can_score(self, actual: np.ndarray) -> bool:
        """Return whether rows with these targets have the classes that the metric needs."""
        needed = self.scoring.needed_classes(metric_named(self.metric, True))
        if needed is None:
            return len(actual) > 0
        present = {self.scoring.classes[code] for code in np.unique(actual)}
        return len(present) > 1 and present >= set(needed)

    def _value(self, name: str, rows: np.ndarray) -> float:
        if name in self.measured:
            return self.measured[name][0]
        predictions = self.predictions[name][rows]
        if not self.scoring.scorer:
            return self.scoring.value(self.metric, predictions)
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it is undefined on these rows
            return replayed_score(self.scoring, self.X.take(rows).reset_index(drop=True), predictions, self.labels)
        return np.nan

    def _fingerprints(self, predictions: PredictionArrays, groups: np.ndarray | None) -> np.ndarray:
        """Reduce all that the metric reads of each row or group to one number, by a sum with irregular weights."""
        metric = metric_named(self.metric, True)
        by_row = predictions.predicted
        if metric.share_of_rows:
            by_row = np.asarray(built_in_metric(self.metric).row_losses(predictions, self.scoring.class_info))
        elif predictions.ranking is not None and metric.needs != "predictions":
            by_row = by_row + predictions.ranking @ np.sqrt(np.arange(2, 2 + predictions.ranking.shape[1]))
        if groups is None:
            return by_row
        units = np.unique(groups, return_inverse=True)[1]
        return np.bincount(units, by_row * np.random.default_rng(0).random(len(units)))

    def _deviations(self, name: str, rows: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        if name in self.measured:
            return self.measured[name][1]
        if self.scoring.scorer:
            return jackknife(lambda kept: self._value(name, rows[kept]), len(rows), groups, SCORER_SLICES)
        return deviations(self.scoring, self.metric, self.predictions[name][rows], groups)
