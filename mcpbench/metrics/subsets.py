"""Scoring several models' predictions on any subset of their rows, with how far those rows move each score."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mcpbench.metrics.catalog import metric_named
from mcpbench.metrics.deviations import SCORER_SLICES, deviations, jackknife
from mcpbench.metrics.measure import Predictions, Scoring
from mcpbench.metrics.replay import replayed_score
from mcpbench.stats.folds import row_errors
from mcpbench.stats.segments import GROUP_SLICES, Part


@dataclass(frozen=True)
class Scored:
    """Some models on the same rows. The mappings are by model, and empty if the metric is undefined there."""

    rows: int
    weight: float
    values: Mapping[str, float]
    deviations: Mapping[str, np.ndarray]
    sliced: bool  # the deviations are of slices of the groups, which are the same slices in every subset
    # For trained models: a number for each row, group or slice, which two models share where they do not differ.
    marks: Mapping[str, np.ndarray] = field(default_factory=dict)
    counts_errors: bool = False  # as in Part
    rarest: int | None = None  # for a metric that sets classes against each other: the rows or groups of the rarest

    def part(self, a: str, b: str) -> Part:
        if not self.values:
            return Part(self.rows, self.weight)
        errors = row_errors({name: self.deviations[name] for name in (a, b)})
        by_slice = (self.deviations[a] - self.deviations[b]).tolist() if self.sliced else []
        differing = int(np.count_nonzero(self.marks[a] != self.marks[b])) if self.marks else None
        if differing and self.rarest:
            differing = min(differing, self.rarest)
        scores, error, df = (self.values[a], self.values[b]), errors.of(a, b), errors.df_of(a, b)
        df = errors.df if self.counts_errors else df  # the sign test allows for how few rows differ
        return Part(self.rows, self.weight, scores, error, df, by_slice, differing, self.counts_errors)


@dataclass(frozen=True)
class Compared:
    """Some models' predictions for the same rows."""

    scoring: Scoring
    metric: str
    predictions: Mapping[str, Predictions]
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
        count, weights = len(rows), next(iter(self.predictions.values())).weights
        rows = rows if weights is None else rows[weights[rows] > 0]
        weight = float(count if weights is None else weights[rows].sum())
        values = {name: self._value(name, rows) for name in self.predictions} if self._can_score(rows) else {}
        if not values or not np.isfinite(list(values.values())).all():
            return Scored(count, weight, {}, {}, False)
        groups = None if self.groups is None else self.groups[rows]
        if groups is None or not self.groups_recur:
            moved = {name: self._deviations(name, rows, groups) for name in values}
            marks = {name: self._marks(name, rows, groups) for name in values if self.fixed}
            plain = self.fixed and self.metric == "error" and groups is None and weights is None
            return Scored(count, weight, values, moved, False, marks, plain, self._rarest(rows, groups))
        slices = SCORER_SLICES if self.scoring.scorer else GROUP_SLICES
        moved, member = {name: np.zeros(slices) for name in values}, groups % slices
        for name, vector in moved.items():
            vector[np.unique(member)] = self._deviations(name, rows, member)
        return Scored(count, weight, values, moved, True)

    def _can_score(self, rows: np.ndarray) -> bool:
        needed = self.scoring.needed_classes(metric_named(self.metric, True))
        if needed is None:
            return len(rows) > 0
        actual = next(iter(self.predictions.values())).actual[rows]
        present = {self.scoring.classes[code] for code in np.unique(actual)}
        return len(present) > 1 and present >= set(needed)

    def _rarest(self, rows: np.ndarray, groups: np.ndarray | None) -> int | None:
        """Such a metric rests on the rows of each class. Of many classes, a rare one is only a small part of it."""
        if not self.fixed or self.scoring.needed_classes(metric_named(self.metric, True)) is None:
            return None
        actual = next(iter(self.predictions.values())).actual[rows]
        positive = self.scoring.positive
        side = actual == (np.bincount(actual).argmax() if positive is None else self.scoring.classes.index(positive))
        return min(len(np.unique((rows if groups is None else groups)[own])) for own in (side, ~side))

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
        if self.metric == "error":
            marks = found.predicted != found.actual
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
