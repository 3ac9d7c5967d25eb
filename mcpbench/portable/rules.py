"""The steps from an estimator's output to a prediction: a threshold, costs, or an exposure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Threshold:
    """Predict the positive class where its score is above `value`, and elsewhere the likeliest of the others."""

    positive: int  # the code of that class
    value: float

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return the code of each row's class. `scores` has a column for each class."""
        if scores.shape[1] == 2:  # many times as fast
            return ((scores[:, self.positive] > self.value) == bool(self.positive)).astype(np.intp)
        others = np.array(scores, float)
        others[:, self.positive] = -np.inf
        return np.where(scores[:, self.positive] > self.value, self.positive, others.argmax(axis=1))


@dataclass(frozen=True)
class CheapestClass:
    """Predict the class whose expected cost is lowest."""

    costs: tuple[tuple[float, ...], ...]  # by actual class and predicted class

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the code of each row's class."""
        return (probabilities @ np.array(self.costs)).argmin(axis=1)


Decision = Threshold | CheapestClass


def exposure_units(exposure: ArrayLike, column: str, unit: float) -> np.ndarray:
    """Return how many units of exposure each row has. The estimator predicts for one unit."""
    exposure = np.asarray(exposure, float)
    if unusable := np.count_nonzero(~(exposure >= 0)):
        raise ValueError(
            f"The exposure {column!r} is missing, infinite or negative in {unusable:,} of {len(exposure):,} rows. "
            "Set it to 1 to predict a rate."
        )
    return exposure / unit
