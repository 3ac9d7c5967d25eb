"""The last step of a `select: true` Pipeline."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import Tags

from mcpbench.algorithms.wrapper import Delegator, tags_for
from mcpbench.routing import Forwarder, fit_routed
from mcpbench.task import Task


class PriorIfEmpty(Forwarder, MetaEstimatorMixin, Delegator):
    """The estimator on the selected features, or the prior when none was selected."""

    def __init__(self, estimator: Any, task: str) -> None:
        self.estimator = estimator
        self.task = task  # plain text, as model files store it

    def fit(self, X: pd.DataFrame, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        prior = DummyClassifier() if self.task == Task.CLASSIFICATION else DummyRegressor()
        self.model_ = clone(self.estimator, safe=False) if X.shape[1] else prior
        fit_routed(self.model_, X, y, groups, sample_weight)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.model_.classes_)

    def __sklearn_tags__(self) -> Tags:
        return tags_for(self.task, super().__sklearn_tags__())
