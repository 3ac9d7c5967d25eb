"""Running sums from which a metric follows, so that a table can be scored batch by batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcpbench.metrics.arrays import ClassCounts, ClassInfo, PredictionArrays

FINE_BINS = 2048  # for a ranking metric's scores
COARSE_BINS = 256  # where many segments or classes need bins of their own


class Sums(ABC):
    """A rule for adding one model's rows into cells, each a vector of `size` numbers."""

    size: int

    @abstractmethod
    def add(self, totals: np.ndarray, cells: np.ndarray, predictions: PredictionArrays) -> None:
        """Add each row to its cell, which is an index into the rows of `totals`."""

    @abstractmethod
    def value(self, sums: np.ndarray, weight: float) -> float:
        """Return the metric of rows that have these sums and this total weight, or NaN if it is undefined."""

    def is_as_fine_as(self, other: "Sums") -> bool:
        """Return whether these sums lose little more than those of the same metric that suit another sample."""
        return True


@dataclass
class RowSums(Sums):
    """Weighted sums of a few numbers that are computed for each row."""

    size: int
    terms: Callable[[PredictionArrays], list[np.ndarray]]  # `size` arrays, each with a number for every row
    formula: Callable[[np.ndarray, float], float]  # of the sums and the total weight

    def add(self, totals: np.ndarray, cells: np.ndarray, predictions: PredictionArrays) -> None:
        weights = predictions.weights
        for column, term in enumerate(self.terms(predictions)):
            totals[:, column] += np.bincount(cells, term if weights is None else term * weights, len(totals))

    def value(self, sums: np.ndarray, weight: float) -> float:
        return self.formula(sums, weight)


class ClassSums(Sums):
    """For each class, the rows of it that are misclassified, those that are correct, and those predicted as it."""

    def __init__(self, formula: Callable[[ClassCounts], float], classes: ClassInfo) -> None:
        self.formula = formula
        self.classes = classes
        self.size = 3 * classes.n_classes

    def add(self, totals: np.ndarray, cells: np.ndarray, predictions: PredictionArrays) -> None:
        starts = cells * self.size
        n_classes = self.classes.n_classes
        weights = 1.0 if predictions.weights is None else predictions.weights
        is_correct = predictions.actual == predictions.predicted
        np.add.at(totals.reshape(-1), starts + predictions.actual + n_classes * is_correct, weights)
        np.add.at(totals.reshape(-1), starts + 2 * n_classes + predictions.predicted, weights)

    def value(self, sums: np.ndarray, weight: float) -> float:
        wrong, correct, predicted = sums.reshape(3, -1)
        return self.formula(ClassCounts(correct, wrong + correct, predicted, self.classes.positive))
