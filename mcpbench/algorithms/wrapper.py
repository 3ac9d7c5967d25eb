"""Wrappers that change what an estimator is given, and otherwise behave like it."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if

from mcpbench.routing import Forwarder, fit_routed
from mcpbench.task import Task


def tags_for(task: str, tags: Tags) -> Tags:
    """Return the tags as those of a classifier or of a regressor."""
    if task == Task.CLASSIFICATION:
        return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
    return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())


def _if_inner_has(method: str) -> Any:
    """Offer a method only if the fitted `model_`, or else the `estimator`, has it."""
    return available_if(lambda self: hasattr(getattr(self, "model_", self.estimator), method))


class Delegator(BaseEstimator):
    """An estimator that predicts with another one, `model_`, which a subclass's `fit` sets."""

    model_: Any

    def predict(self, X: Any) -> Any:
        return self._call("predict", X)

    @_if_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    @_if_inner_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    def _call(self, method: str, X: Any) -> Any:
        return getattr(self.model_, method)(X)


class Wrapper(Delegator):
    """An estimator with its inner estimator's parameters, unprefixed, so that a search around it needs no change."""

    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        if not deep:
            return super().get_params(deep=False)
        return self.estimator.get_params() if hasattr(self.estimator, "get_params") else {}

    def set_params(self, **params: Any) -> Self:
        if params:
            self.estimator.set_params(**params)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return accuracy or R², as a search that names no metric expects."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def __getattr__(self, name: str) -> Any:
        """Look up fitted attributes, such as `classes_` and `feature_importances_`, on the fitted model."""
        if name.endswith("_") and not name.startswith("_") and "model_" in vars(self):
            return getattr(self.model_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator) if hasattr(self.estimator, "__sklearn_tags__") else super().__sklearn_tags__()


class TakesGroups(Forwarder, Wrapper):
    """A wrapper for an estimator that takes groups but is not a BaseEstimator, so metadata routing would skip it."""

    def fit(self, X: Any, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        self.model_ = clone(self.estimator, safe=False)
        fit_routed(self.model_, X, y, groups, sample_weight)
        return self


class PriorIfEmpty(Forwarder, MetaEstimatorMixin, Delegator):
    """The last step of a `select: true` Pipeline: the estimator, or the prior if no feature was selected."""

    def __init__(self, estimator: Any, task: str) -> None:
        self.estimator = estimator
        self.task = task  # plain text, as model files store it

    def fit(self, X: Any, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        prior = DummyClassifier() if self.task == Task.CLASSIFICATION else DummyRegressor()
        self.model_ = clone(self.estimator, safe=False) if X.shape[1] else prior
        fit_routed(self.model_, X, y, groups, sample_weight)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.model_.classes_)

    def __sklearn_tags__(self) -> Tags:
        return tags_for(self.task, super().__sklearn_tags__())
