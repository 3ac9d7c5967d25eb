"""Scoring several models' predictions on any subset of their rows, with how far those rows move each score."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from mcpbench.metrics.catalog import METRICS, metric_named
from mcpbench.metrics.deviations import SCORER_SLICES, deviations, jackknife, over_units, sample_size
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.replay import replayed_score
from mcpbench.stats.intervals.fold_scores import row_errors
from mcpbench.stats.intervals.folds import Part
from mcpbench.stats.intervals.sample_size import SampleSize


@dataclass(frozen=True)
class Scored:
    """Some models on the same rows. The mappings are by model, and empty if the metric is undefined there."""

    size: SampleSize
    values: Mapping[str, float] = field(default_factory=dict)
    deviations: Mapping[str, np.ndarray] = field(default_factory=dict)
    # For trained models: a number for each row, group or slice, which two models share where they do not differ.
    marks: Mapping[str, np.ndarray] = field(default_factory=dict)
    counts_errors: bool = False  # as in Part

    @property
    def rows(self) -> int:
        return self.size.rows

    def part(self, a: str, b: str) -> Part:
        if not self.values:
            return Part(self.size)
        errors = row_errors({name: self.deviations[name] for name in (a, b)}, self.size)
        part = errors.part(a, b, (self.values[a], self.values[b]))
        return replace(
            part,
            df=errors.df if self.counts_errors else part.df,  # the sign test allows for how few rows differ
            differing=int(np.count_nonzero(self.marks[a] != self.marks[b])) if self.marks else None,
            counts_errors=self.counts_errors,
        )


@dataclass(frozen=True)
class Compared:
    """Some models' predictions for the same rows."""

    scoring: Scoring
    metric: str
    predictions: Mapping[str, PredictionArrays]
    groups: np.ndarray | None
    groups_recur: bool  # in other rows, whose scores will be averaged with these
    X: pd.DataFrame  # for a user's scorer
    labels: np.ndarray  # the classes as estimators name them
    fixed: bool = False  # the models are judged themselves, and not the algorithms that made them

    def by_level(self, codes: np.ndarray) -> Iterator[tuple[int, Scored]]:
        """Score the rows of each code that occurs."""
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        for code, rows in zip(present.tolist(), np.split(order, starts[1:]), strict=False):
            yield code, self.score(rows)

    def score(self, rows: np.ndarray) -> Scored:
        """Score the rows at these indices."""
        first = next(iter(self.predictions.values()))
        groups = None if self.groups is None else self.groups[rows]
        size = sample_size(self.scoring, self.metric, first[rows], groups, recur=self.groups_recur)
        if first.weights is not None:
            rows = rows[first.weights[rows] > 0]
            groups = None if self.groups is None else self.groups[rows]
        values = {name: self._value(name, rows) for name in self.predictions} if self._can_score(rows) else {}
        if not values or not np.isfinite(list(values.values())).all():
            return Scored(size)
        moved = {
            name: over_units(partial(self._deviations, name, rows), self.scoring, groups, recur=self.groups_recur)
            for name in values
        }
        if not self.fixed or size.slice_weights:
            return Scored(size, values, moved)
        marks = {name: self._marks(name, rows, groups) for name in values}
        counts_errors = metric_named(self.metric, True).share_of_rows and groups is None and first.weights is None
        return Scored(size, values, moved, marks, counts_errors)

    def _can_score(self, rows: np.ndarray) -> bool:
        needed = self.scoring.needed_classes(metric_named(self.metric, True))
        if needed is None:
            return len(rows) > 0
        actual = next(iter(self.predictions.values())).actual[rows]
        present = {self.scoring.classes[code] for code in np.unique(actual)}
        return len(present) > 1 and present >= set(needed)

    def _value(self, name: str, rows: np.ndarray) -> float:
        predictions = self.predictions[name][rows]
        if not self.scoring.scorer:
            return self.scoring.value(self.metric, predictions)
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it is undefined on these rows
            return replayed_score(self.scoring, self.X.take(rows).reset_index(drop=True), predictions, self.labels)
        return np.nan

    def _marks(self, name: str, rows: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        found = self.predictions[name][rows]
        marks = found.predicted
        if metric_named(self.metric, True).share_of_rows:
            marks = np.asarray(METRICS[self.metric].row_losses(found, self.scoring.class_info))
        elif found.ranking is not None and metric_named(self.metric, True).needs != "predictions":
            marks = marks + found.ranking @ np.sqrt(np.arange(2, 2 + found.ranking.shape[1]))
        if groups is None:
            return marks
        return np.bincount(
            np.unique(groups, return_inverse=True)[1], marks * np.random.default_rng(0).random(len(rows))
        )

    def _deviations(self, name: str, rows: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        if self.scoring.scorer:
            return jackknife(lambda kept: self._value(name, rows[kept]), len(rows), groups, SCORER_SLICES)
        return deviations(self.scoring, self.metric, self.predictions[name][rows], groups)
