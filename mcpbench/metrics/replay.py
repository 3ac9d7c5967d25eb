"""Stored predictions in the shape of a model, so that a user's scorer can score any of their rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from mcpbench.metrics.measure import PredictionArrays, Scoring


class Replay(BaseEstimator):
    """Answers for the rows `X` as the model did, and raises if it is asked about any others."""

    def __init__(self, X: pd.DataFrame, predictions: PredictionArrays, labels: np.ndarray) -> None:
        self.X, self.predictions, self.labels = X, predictions, labels
        if len(labels):
            self.classes_ = labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if len(self.labels):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def predict(self, X: Any) -> np.ndarray:
        predicted = self._asked(X).predicted
        return self.labels[predicted] if len(self.labels) else predicted.copy()

    @available_if(lambda self: self.predictions.are_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        return np.array(self._asked(X).ranking)

    @available_if(lambda self: self.predictions.ranking is not None and not self.predictions.are_probabilities)
    def decision_function(self, X: Any) -> np.ndarray:
        margins = np.array(self._asked(X).ranking)
        return margins[:, 1] if margins.shape[1] == 2 else margins

    def _asked(self, X: Any) -> PredictionArrays:
        if not self.X.equals(X):
            raise ValueError("it asked for predictions on other rows than it was given")
        return self.predictions


def replayed_score(scoring: Scoring, X: pd.DataFrame, predictions: PredictionArrays, labels: np.ndarray) -> float:
    """The user's scorer on stored predictions; NaN if it is undefined. `labels` are the classes as models name them."""
    y = labels[predictions.actual] if len(labels) else predictions.actual
    return next(iter(scoring.score(Replay(X, predictions, labels), X, y, predictions.weights).values()), np.nan)
