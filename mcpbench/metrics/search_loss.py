"""The loss by which a search compares its candidates. Lower is better."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.metrics.catalog import BRIER
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric


@dataclass(frozen=True)
class SearchLoss:
    """The deciding metric, or the Brier score in place of a metric of labels, which is too coarse to order by."""

    scoring: Scoring
    deciding: Metric
    may_use_brier: bool = True  # the candidates give probabilities, and their classes follow from them

    @property
    def uses_brier(self) -> bool:
        """Whether the Brier score stands in. It treats all classes alike, so not if the metric favours some of many."""
        scoring = self.scoring
        classes_alike = len(scoring.classes) == 2 or not (scoring.positive or scoring.costs)
        return self.may_use_brier and self.deciding.needs == "predictions" and bool(scoring.classes) and classes_alike

    @property
    def metric(self) -> Metric:
        return BRIER if self.uses_brier else self.deciding

    def of_predictions(self, predictions: PredictionArrays) -> float:
        """Return the loss by a built-in metric, or NaN if it is undefined on these rows."""
        loss = self if predictions.are_probabilities else replace(self, may_use_brier=False)
        return loss.signed(self.scoring.value(loss.metric.name, predictions))

    def by_scorer(self, model: Any, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None) -> float:
        """Return the loss by the user's scorer, or NaN if it is undefined on these rows."""
        return self.signed(next(iter(self.scoring.score(model, X, y, weights).values()), np.nan))

    def signed(self, value: float) -> float:
        """Turn a value of the metric into a loss, or a loss back into a value."""
        return -value if self.metric.higher_is_better else value
