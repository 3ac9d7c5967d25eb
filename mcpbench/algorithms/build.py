"""Built-in names, import paths and live objects, made into estimators."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge

from mcpbench import learners
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.imports import resolve

# Boosting would switch early stopping on at 10,000 rows, and so become another algorithm partway along its curve.
BUILT_IN: dict[str, dict[str, Callable[..., Any]]] = {
    "classification": {
        "gain_ratio": learners.GainRatioClassifier,
        "gini": learners.GiniClassifier,
        "chaid": learners.CHAIDClassifier,
        "naive_bayes": learners.NaiveBayesClassifier,
        "adjusted_tree": learners.AdjustedTreeClassifier,
        "linear": partial(LogisticRegression, max_iter=1000),
        "boosting": partial(HistGradientBoostingClassifier, early_stopping=False),
        "forest": RandomForestClassifier,
    },
    "regression": {
        "linear": Ridge,
        "boosting": partial(HistGradientBoostingRegressor, early_stopping=False),
        "forest": partial(RandomForestRegressor, min_samples_leaf=5, max_features=1 / 3),
    },
}


def build(estimator: Any, params: Mapping[str, Any], task: str) -> Any:
    """A fresh, unfitted estimator for the task."""
    made = _make(estimator, params, task)
    if not (hasattr(made, "fit") and hasattr(made, "predict")):
        raise InputError(f"{type(made).__name__} is not an estimator: it needs `fit` and `predict` methods.")
    wrong_kind = is_regressor if task == "classification" else is_classifier
    if hasattr(made, "__sklearn_tags__") and wrong_kind(made):
        raise InputError(f"{type(made).__name__} cannot do {task}. If the task is wrong, set data.task.")
    return made


def _make(estimator: Any, params: Mapping[str, Any], task: str) -> Any:
    maker = _find(estimator, task) if isinstance(estimator, str) else estimator
    arguments = {name: _argument(value, task) for name, value in params.items()}
    try:
        if isinstance(maker, type) or (callable(maker) and not hasattr(maker, "fit")):
            return maker(**arguments)
        made = clone(maker, safe=False)
        return made.set_params(**arguments) if arguments else made
    except Exception as error:  # a constructor is the user's code
        raise InputError(f"{type(error).__name__}: {error}.{_nearest_parameter(maker, params)}") from None


def _find(name: str, task: str) -> Any:
    if name in BUILT_IN[task]:
        return BUILT_IN[task][name]
    if "." in name or ":" in name:
        return resolve(name)
    choices = f"The built-in ones are {listing(BUILT_IN[task])}; any other needs an import path."
    if name in BUILT_IN["classification"]:
        raise InputError(f"{name!r} only classifies, and the task is regression (see data.task). {choices}")
    raise InputError(f"Unknown estimator {name!r}.{suggestion(name, BUILT_IN[task])} {choices}")


def _argument(value: Any, task: str) -> Any:
    """Build the estimators nested in a parameter, written {estimator, params}."""
    if isinstance(value, dict):
        if isinstance(value.get("estimator"), str) and set(value) <= {"estimator", "params"}:
            return _make(value["estimator"], value.get("params") or {}, task)
        return {key: _argument(item, task) for key, item in value.items()}
    if isinstance(value, list):
        items = [_argument(item, task) for item in value]
        is_step = len(items) in (2, 3) and isinstance(items[0], str) and hasattr(items[1], "fit")
        return tuple(items) if is_step else items  # YAML has no tuples, and a Pipeline's steps must be
    return value


def _nearest_parameter(maker: Any, params: Mapping[str, Any]) -> str:
    try:
        known = (maker if hasattr(maker, "fit") and not isinstance(maker, type) else maker()).get_params()
    except Exception:
        return ""
    return next((suggestion(name, known) for name in params if name not in known), "")
