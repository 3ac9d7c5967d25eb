"""A model's predictions as arrays, and the counts from which classification metrics are computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class PredictionArrays:
    """One model's predictions for some rows, with the true values. Classes are integer codes."""

    actual: np.ndarray
    predicted: np.ndarray
    ranking: np.ndarray | None = None  # a column for each class: probabilities, or else the decision function
    are_probabilities: bool = False
    weights: np.ndarray | None = None  # None if all rows count alike

    def __getitem__(self, rows: Any) -> "PredictionArrays":
        ranking = None if self.ranking is None else self.ranking[rows]
        weights = None if self.weights is None else self.weights[rows]
        return PredictionArrays(self.actual[rows], self.predicted[rows], ranking, self.are_probabilities, weights)

    @staticmethod
    def join(parts: "Sequence[PredictionArrays]") -> "PredictionArrays":
        """Concatenate one model's predictions for several sets of rows."""
        rankings = [part.ranking for part in parts if part.ranking is not None]
        weights = [part.weights for part in parts if part.weights is not None]
        return PredictionArrays(
            np.concatenate([part.actual for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            np.concatenate(rankings) if rankings else None,
            parts[0].are_probabilities,
            np.concatenate(weights) if weights else None,
        )


class ClassInfo(NamedTuple):
    """What a metric needs to know about the target's classes."""

    n_classes: int  # 0 for regression
    positive: int | None = None  # the code of the positive class
    costs: np.ndarray = np.empty((0, 0))  # by actual class (rows) and predicted class (columns), if there are any

    @property
    def ranked(self) -> list[int]:
        """The classes that a ranking metric scores one-vs-rest: the positive class, or all if there is none."""
        return list(range(self.n_classes)) if self.positive is None else [self.positive]

    @property
    def positive_against_rest(self) -> "ClassInfo":
        """The same for two classes, of which the second is the positive one. Costs are kept if there were two."""
        order = [0, 1] if self.positive else [1, 0]
        return ClassInfo(2, 1, self.costs[np.ix_(order, order)] if len(self.costs) == 2 else np.empty((0, 0)))


class ClassCounts(NamedTuple):
    """The diagonal and the totals of a confusion table, by class. With weights, each count is a sum of weights."""

    correct: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
    positive: int | None  # the code of the positive class


class RankCounts(NamedTuple):
    """The positive and the negative rows at each level of a score, from the highest score to the lowest."""

    positives: np.ndarray
    negatives: np.ndarray
    is_range: np.ndarray | bool = False  # the level is a bin of different scores, and not one tied score

    @classmethod
    def of(cls, levels: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None) -> "RankCounts":
        """Count the rows at each level. `levels` holds each row's level as an index."""
        weight = 1.0 if weights is None else weights
        return cls(np.bincount(levels, is_positive * weight), np.bincount(levels, ~is_positive * weight))


def confusion_table(predictions: PredictionArrays, n_classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Count the rows by actual class (rows) and predicted class (columns)."""
    cells = predictions.actual * n_classes + predictions.predicted
    return np.bincount(cells, weights, minlength=n_classes**2).reshape(n_classes, n_classes)


@dataclass(frozen=True)
class MetricInput:
    """Predictions to be scored, with the counts that several metrics share. No row may have zero weight."""

    predictions: PredictionArrays
    classes: ClassInfo

    @cached_property
    def confusion(self) -> np.ndarray:
        """The weighted confusion table."""
        return confusion_table(self.predictions, self.classes.n_classes, self.predictions.weights)

    @cached_property
    def rank_counts(self) -> list[RankCounts]:
        """The counts for each ranked class that occurs, unless it is the only class that does."""
        counts = []
        for code in self.classes.ranked:
            is_positive = self.predictions.actual == code
            if is_positive.any() and not is_positive.all():
                levels = np.unique(-np.asarray(self.predictions.ranking)[:, code], return_inverse=True)[1]
                counts.append(RankCounts.of(levels, is_positive, self.predictions.weights))
        return counts
