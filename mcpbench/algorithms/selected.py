"""The last step of a `select: true` Pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from mcpbench.algorithms.wrapper import if_inner_has
from mcpbench.routing import Forwarder, fit_routed


class PriorIfEmpty(Forwarder, MetaEstimatorMixin, BaseEstimator):
    """The estimator on the selected features, or the prior when none was selected."""

    def __init__(self, estimator: Any, task: str) -> None:
        self.estimator = estimator
        self.task = task

    def fit(self, X: pd.DataFrame, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        prior = DummyClassifier() if self.task == "classification" else DummyRegressor()
        self.model_ = clone(self.estimator, safe=False) if X.shape[1] else prior
        fit_routed(self.model_, X, y, groups, sample_weight)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.model_.classes_)

    def predict(self, X: pd.DataFrame) -> Any:
        return self.model_.predict(X)

    @if_inner_has("predict_proba")
    def predict_proba(self, X: pd.DataFrame) -> Any:
        return self.model_.predict_proba(X)

    @if_inner_has("decision_function")
    def decision_function(self, X: pd.DataFrame) -> Any:
        return self.model_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags
