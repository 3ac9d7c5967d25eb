"""The last step of a `select: true` Pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if


def _has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "model_", self.estimator), method))


class PriorIfEmpty(MetaEstimatorMixin, BaseEstimator):
    """The estimator on the selected features, or the prior when none was selected."""

    def __init__(self, estimator: Any, task: str) -> None:
        self.estimator = estimator
        self.task = task

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        prior = DummyClassifier() if self.task == "classification" else DummyRegressor()
        self.model_ = clone(self.estimator, safe=False) if X.shape[1] else prior
        self.model_.fit(X, y)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.model_.classes_)

    def predict(self, X: pd.DataFrame) -> Any:
        return self.model_.predict(X)

    @_has("predict_proba")
    def predict_proba(self, X: pd.DataFrame) -> Any:
        return self.model_.predict_proba(X)

    @_has("decision_function")
    def decision_function(self, X: pd.DataFrame) -> Any:
        return self.model_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
