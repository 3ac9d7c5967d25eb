"""Wrapping the result of `lightgbm.train`, `xgboost.train` or `catboost.train` in scikit-learn's methods.

Their own `predict` gives probabilities, margins or class numbers, depending on the library and the objective.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from mcpbench.trained.fitted_features import comes_from

PredictFunction = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class BoosterRegressor:
    """A booster that predicts a quantity."""

    predict: PredictFunction
    objective: str


@dataclass(frozen=True)
class BoosterClassifier:
    """A booster whose `output` is the second class's probability, or one for each class."""

    output: PredictFunction
    classes_: np.ndarray

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        output = np.asarray(self.output(X), float)
        if output.ndim == 1:
            return np.column_stack([1 - output, output])
        return output / output.sum(axis=1, keepdims=True)  # the probabilities of one-vs-all objectives do not sum to 1

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def as_estimator(model: Any, *, classifies: bool) -> Any:
    """Wrap a native booster, and return any other model as it is.

    `classifies` says that the target has classes. Otherwise a logistic objective is taken to predict a fraction.
    """
    if comes_from(model, "lightgbm") and hasattr(model, "dump_model"):
        return _lightgbm(model, classifies)
    if comes_from(model, "xgboost") and hasattr(model, "save_config"):
        return _xgboost(model, classifies)
    if comes_from(model, "catboost") and type(model).__name__ == "CatBoost" and model.is_fitted():
        return _catboost(model, classifies)
    return model


def _lightgbm(booster: Any, classifies: bool) -> BoosterRegressor | BoosterClassifier:
    objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    if classifies and objective in ("binary", "cross_entropy", "multiclass", "multiclassova"):
        return BoosterClassifier(booster.predict, np.arange(max(2, booster.num_model_per_iteration())))
    return BoosterRegressor(booster.predict, objective)


def _xgboost(booster: Any, classifies: bool) -> BoosterRegressor | BoosterClassifier:
    import xgboost

    learner = json.loads(booster.save_config())["learner"]
    objective = learner["objective"]["name"]

    def output(X: pd.DataFrame, *, margin: bool = False) -> np.ndarray:
        return booster.predict(xgboost.DMatrix(X, enable_categorical=True), output_margin=margin)

    if classifies and objective.startswith("multi:"):
        classes = np.arange(int(learner["learner_model_param"]["num_class"]))
        return BoosterClassifier(lambda X: softmax(output(X, margin=True), axis=1), classes)
    if classifies and objective == "binary:logitraw":
        return BoosterClassifier(lambda X: expit(output(X)), np.arange(2))
    if classifies and objective in ("binary:logistic", "binary:hinge", "reg:logistic"):
        return BoosterClassifier(output, np.arange(2))
    return BoosterRegressor(output, objective)


def _catboost(model: Any, classifies: bool) -> BoosterRegressor | BoosterClassifier:
    objective = model.get_all_params()["loss_function"].partition(":")[0]

    def output(kind: str) -> PredictFunction:
        return lambda X: model.predict(X, prediction_type=kind)

    if classifies and objective in ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll"):
        return BoosterClassifier(output("Probability"), np.asarray(model.classes_))
    if objective in ("Logloss", "CrossEntropy"):
        return BoosterRegressor(lambda X: output("Probability")(X)[:, 1], objective)
    # Its own default is the logarithm for these two, where CatBoostRegressor's is the value.
    return BoosterRegressor(output("Exponent" if objective in ("Poisson", "Tweedie") else "RawFormulaVal"), objective)
