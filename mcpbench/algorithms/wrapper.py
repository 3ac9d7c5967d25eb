"""Stand-ins that change what an estimator is given, and otherwise pass for it."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from mcpbench.routing import Forwarder, fit_routed


def if_inner_has(method: str) -> Any:
    """Offer a method only if the fitted `model_`, or else the `estimator`, has it."""
    return available_if(lambda self: hasattr(getattr(self, "model_", self.estimator), method))


class Wrapper(BaseEstimator):
    """Has its estimator's parameters under their own names, so that a search around it needs no change.

    A subclass's `fit` sets `model_`.
    """

    model_: Any
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        if not deep:
            return {"estimator": self.estimator}
        return self.estimator.get_params() if hasattr(self.estimator, "get_params") else {}

    def set_params(self, **params: Any) -> Self:
        if params:
            self.estimator.set_params(**params)
        return self

    def predict(self, X: Any) -> Any:
        return self._call("predict", X)

    @if_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    @if_inner_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or R², as a search that names no metric expects."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    def _call(self, method: str, X: Any) -> Any:
        return getattr(self.model_, method)(X)

    def __getattr__(self, name: str) -> Any:
        """What was learnt, such as `classes_` and `feature_importances_`, is the fitted model's."""
        if name.endswith("_") and not name.startswith("_") and "model_" in vars(self):
            return getattr(self.model_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator) if hasattr(self.estimator, "__sklearn_tags__") else super().__sklearn_tags__()


class TakesGroups(Forwarder, Wrapper):
    """For an estimator that asks for groups but is no BaseEstimator, which scikit-learn's routing would pass by."""

    def fit(self, X: Any, y: np.ndarray, groups: Any = None, sample_weight: Any = None) -> Self:
        self.model_ = clone(self.estimator, safe=False)
        fit_routed(self.model_, X, y, groups, sample_weight)
        return self
