"""Adapting a fitted model to the target: scikit-learn's methods, and classes that are spelt as the target's."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from mcpbench.algorithms.for_metric.outputs import ClassRule
from mcpbench.errors import InputError
from mcpbench.labels import as_class
from mcpbench.portable.text import as_text, listing
from mcpbench.routing import parts
from mcpbench.sources.schema import Schema
from mcpbench.trained.fitted_features import bundle_description, comes_from, first_estimator

_ZERO_AND_ONE = (("false", "true"), ("-1", "1"))
PredictFunction = Callable[[pd.DataFrame], np.ndarray]


def match_to_target(
    models: Mapping[str, Any], schema: Schema, numbered: Sequence[str] | None
) -> tuple[dict[str, Any], list[str]]:
    """Return each model as an estimator that predicts numbers, or classes that are spelt as in the target.

    `numbered` is the user's `classes`: the labels that 0, 1, ... stand for in models that were trained on numbers.
    Also return the names of the models that it applies to.
    """
    estimators = {name: _as_estimator(model, classifies=bool(schema.classes)) for name, model in models.items()}
    renamed = []
    if numbered is not None:
        renamed = [name for name, model in estimators.items() if _has_numbered_classes(model)]
        if not schema.classes or not renamed:
            raise InputError(
                "`classes` would have no effect: it is for fitted models whose classes are 0, 1 and so on."
            )
        numbered = [as_class(label, schema.classes, merge=schema.merge_labels) for label in numbered]
    if schema.classes:
        for name, model in estimators.items():
            estimators[name] = _relabelled(model, _renaming(name, model, schema, numbered), schema)
    return estimators, renamed


def has_own_rule(model: Any) -> bool:
    """Return whether a model's `predict` applies a threshold or costs that its author chose."""
    if bundle := bundle_description(model):
        return bundle["threshold"] is not None or bundle["costs"] is not None
    with suppress(TypeError):  # its `get_params` need not be scikit-learn's
        for part in parts([model, first_estimator(model)]):
            if isinstance(part, FixedThresholdClassifier | TunedThresholdClassifierCV | ClassRule):
                return True
    return False


def _has_numbered_classes(model: Any) -> bool:
    """Return whether a model's classes are 0, 1 and so on, which may be codes for other labels."""
    own = _own_classes(model)
    return bool(own) and own == [str(code) for code in range(len(own))]


def _own_classes(model: Any) -> list[str]:
    return [str(as_text(label)) for label in np.asarray(getattr(model, "classes_", ())).tolist()]


def _renaming(name: str, model: Any, schema: Schema, numbered: Sequence[str] | None) -> dict[str, str]:
    """Return the label that each of a model's class numbers stands for. It is empty if they stand for themselves."""
    if isinstance(model, BoosterRegressor):
        raise InputError(
            f"The model {name!r} has the objective {model.objective!r}, which gives no probabilities, but the target "
            "was read as classes. If the target is a quantity, give --metric rmse. To judge the model's output as a "
            "score, put it in a column of the table."
        )
    if not _has_numbered_classes(model):
        return {}
    own = _own_classes(model)
    if numbered is not None:
        if len(numbered) != len(own):
            raise InputError(f"`classes` lists {len(numbered)} labels, but the model {name!r} has {len(own)} classes.")
        if list(numbered) != own and not _are_nested(numbered, schema.classes):
            raise InputError(f"`classes` lists {listing(numbered)}, but the target holds {listing(schema.classes)}.")
        return dict(zip(own, numbered, strict=True))
    if len(own) == 2 and schema.classes in _ZERO_AND_ONE:
        return dict(zip(own, schema.classes, strict=True))
    if not _are_nested(own, schema.classes):
        raise InputError(
            f"The model {name!r} numbers its classes from 0 to {own[-1]}, but the target holds "
            f"{listing(schema.classes)}. Give classes=[...] with the label of each number in order, such as a "
            "LabelEncoder's classes_."
        )
    return {}


def _are_nested(some: Sequence[str], others: Sequence[str]) -> bool:
    """Return whether one set of classes contains the other. Either the table or the training rows may lack some."""
    return set(some) <= set(others) or set(others) <= set(some)


def _relabelled(model: Any, renaming: Mapping[str, str], schema: Schema) -> Any:
    """Return an object with the model's methods, whose classes are spelt as the target's."""

    def respell(labels: Any) -> np.ndarray:
        positions, distinct = pd.factorize(np.ravel(labels), use_na_sentinel=False)
        texts = [str(as_text(label)) for label in distinct.tolist()]
        spelt = [renaming.get(text) or as_class(text, schema.classes, merge=schema.merge_labels) for text in texts]
        return np.array(spelt, object)[positions]

    relabelled = SimpleNamespace(predict=lambda X: respell(model.predict(X)))
    if hasattr(model, "classes_"):
        labels = respell(model.classes_)
        relabelled.classes_ = pd.unique(labels)
        if hasattr(model, "predict_proba"):
            # Two spellings of one class add up their probabilities.
            is_same_class = labels[:, None] == relabelled.classes_
            relabelled.predict_proba = lambda X: np.asarray(model.predict_proba(X), float) @ is_same_class
        elif hasattr(model, "decision_function") and len(labels) == len(relabelled.classes_):
            relabelled.decision_function = model.decision_function
    return relabelled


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


def _as_estimator(model: Any, *, classifies: bool) -> Any:
    """Wrap the result of `lightgbm.train`, `xgboost.train` or `catboost.train`, and return any other model as it is.

    A booster's own `predict` gives probabilities, margins or class numbers, depending on the library and the objective.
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
