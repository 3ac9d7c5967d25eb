"""A small histogram of predicted probabilities and what happened. Batches, folds and workers add up exactly."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_TAIL = np.array([step * 10.0**power for power in range(-6, -1) for step in (1, 1.5, 2, 3, 5, 7)])
# Every hundredth, and finer towards both ends, where a rare class's rows are. A bin includes its upper edge.
THRESHOLDS = np.unique(np.concatenate([_TAIL, np.arange(1, 100) / 100, 1 - _TAIL]).round(9))
BINS = len(THRESHOLDS) + 1


@dataclass(frozen=True)
class ProbabilityBins:
    """Each list has an entry for each bin where the event did not happen, and then one for each where it did."""

    rows: int
    weights: list[float]
    squares: list[float]  # of the weights, which say how much a weighted share varies
    probabilities: list[float]  # weighted sums

    @classmethod
    def of(
        cls,
        probability: np.ndarray,
        happened: np.ndarray,
        weights: np.ndarray | None = None,
        group_rows: np.ndarray | float | None = None,
    ) -> Self:
        """Bin one batch. `group_rows` is the size of each row's group, whose rows may all share one outcome."""
        cell = np.searchsorted(THRESHOLDS, probability) + BINS * happened

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, values, minlength=2 * BINS).astype(float)

        counts = squares = total(weights)
        if weights is not None or group_rows is not None:
            each = np.ones(len(cell)) if weights is None else weights**2
            squares = total(each if group_rows is None else each * group_rows)
        sums = total(probability if weights is None else probability * weights)
        return cls(len(cell), counts.tolist(), squares.tolist(), sums.tolist())

    @classmethod
    def empty(cls) -> Self:
        return cls.of(np.zeros(0), np.zeros(0, bool))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.rows + other.rows, *(self.array() + other.array()).reshape(3, -1).tolist())

    def array(self) -> np.ndarray:
        """The weights, squares and probabilities, shaped (3, outcomes, bins)."""
        return np.array([self.weights, self.squares, self.probabilities]).reshape(3, 2, BINS)

    def confusions(self) -> np.ndarray:
        """The weights by outcome and by whether the probability is above a threshold, shaped (thresholds, 2, 2)."""
        weights = self.array()[0]
        below, above = weights.cumsum(axis=1)[:, :-1], weights[:, ::-1].cumsum(axis=1)[:, -2::-1]
        return np.stack([below.T, above.T], axis=2)
