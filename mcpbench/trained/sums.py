"""Each built-in metric as sums over rows, which add up from batch to batch."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mcpbench.metrics import formulas
from mcpbench.metrics.measure import PredictionArrays, Scoring


class Sums(ABC):
    """How one model's rows are added into cells, each a vector of `size` numbers from which the metric follows."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def add(self, totals: np.ndarray, cells: np.ndarray, found: PredictionArrays) -> None:
        """Add each row to its cell, which is a row of `totals`."""

    @abstractmethod
    def value(self, sums: np.ndarray, weight: float) -> float:
        """The metric of the rows that have these sums and this weight together; NaN if it is undefined."""


def _add(totals: np.ndarray, cells: np.ndarray, amounts: np.ndarray, weights: np.ndarray | None) -> None:
    totals += np.bincount(cells, amounts if weights is None else amounts * weights, len(totals))


@dataclass(frozen=True)
class MeanLoss(Sums):
    scoring: Scoring
    metric: str
    size = 1

    def add(self, totals: np.ndarray, cells: np.ndarray, found: PredictionArrays) -> None:
        losses = self.scoring.row_losses(self.metric, found)
        assert losses is not None
        _add(totals[:, 0], cells, losses, found.weights)

    def value(self, sums: np.ndarray, weight: float) -> float:
        return sums[0] / weight


@dataclass(frozen=True)
class SquaredError(Sums):
    """RMSE, or R² if there is a `centre`: a typical target, about which squares lose no precision."""

    centre: float | None
    size = 3

    def add(self, totals: np.ndarray, cells: np.ndarray, found: PredictionArrays) -> None:
        _add(totals[:, 0], cells, (found.predicted - found.actual) ** 2, found.weights)
        if self.centre is not None:
            _add(totals[:, 1], cells, off := found.actual - self.centre, found.weights)
            _add(totals[:, 2], cells, off**2, found.weights)

    def value(self, sums: np.ndarray, weight: float) -> float:
        if self.centre is None:
            return np.sqrt(max(0.0, sums[0]) / weight)
        spread = sums[2] - sums[1] ** 2 / weight
        return 1 - sums[0] / spread if spread > 1e-12 * sums[2] else np.nan


@dataclass(frozen=True)
class ByClass(Sums):
    """For each class: the rows that have it and are wrong, that have it and are right, and that are predicted so."""

    metric: str
    classes: int
    positive: int | None

    @property
    def size(self) -> int:
        return 3 * self.classes

    def add(self, totals: np.ndarray, cells: np.ndarray, found: PredictionArrays) -> None:
        first, each = cells * self.size, 1.0 if found.weights is None else found.weights
        np.add.at(totals.reshape(-1), first + found.actual + self.classes * (found.actual == found.predicted), each)
        np.add.at(totals.reshape(-1), first + 2 * self.classes + found.predicted, each)

    def value(self, sums: np.ndarray, weight: float) -> float:
        wrong, right, predicted = sums.reshape(3, -1)
        return formulas.from_class_totals(right, wrong + right, predicted, self.positive)[self.metric]
