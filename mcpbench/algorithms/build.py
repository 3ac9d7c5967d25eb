"""Built-in names, import paths and live objects, made into estimators."""

import importlib.util
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    StackingClassifier,
    StackingRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from mcpbench import learners
from mcpbench.algorithms.boosters import unwrap_boosters, wrap_boosters
from mcpbench.algorithms.names import BOOSTERS
from mcpbench.algorithms.pretrained import holds_fitted
from mcpbench.algorithms.wrapper import TakesGroups
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.redaction import early_cause, is_ours, private_text, with_details
from mcpbench.routing import asks_for_groups, parts
from mcpbench.utils.imports import resolve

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
    """A fresh, unfitted estimator for the task, with each booster in it wrapped."""
    given = as_given(estimator, params, task)
    with _blaming_the_entry():
        made = wrap_boosters(given)
        # Not every class can be cloned, so one that was just made from plain values is left as it is.
        live = _is_instance(_maker(estimator, task)) or any(hasattr(part, "fit") for part in parts(params))
        if live or holds_fitted(given):
            made = clone(made, safe=False)
    for part in parts(made):  # a stack hides its methods until it knows its last estimator, so name the default
        if isinstance(part, StackingClassifier | StackingRegressor) and part.final_estimator is None:
            part.final_estimator = LogisticRegression() if is_classifier(part) else RidgeCV()
    if not (hasattr(made, "fit") and hasattr(made, "predict")):
        raise InputError(f"{type(given).__name__} is not an estimator: it needs `fit` and `predict` methods.")
    wrong_kind = is_regressor if task == "classification" else is_classifier
    if hasattr(made, "__sklearn_tags__") and wrong_kind(made):
        raise InputError(f"{type(given).__name__} cannot do {task}. If the task is wrong, set data.task.")
    return TakesGroups(made) if asks_for_groups(made) and not hasattr(made, "set_fit_request") else made


def as_given(estimator: Any, params: Mapping[str, Any], task: str) -> Any:
    """The estimator that the entry describes. It may be the user's own object, and may be fitted."""
    maker = _maker(estimator, task)
    arguments = {name: _argument(value, task) for name, value in params.items()}
    with _blaming_the_entry(lambda: _nearest_parameter(maker, params)):
        if _is_instance(maker):
            return unfitted(maker).set_params(**arguments) if arguments else maker
        of_parts = {name: value for name, value in arguments.items() if "__" in name}
        made = maker(**{name: value for name, value in arguments.items() if name not in of_parts})
        return unfitted(made).set_params(**of_parts) if of_parts else made


def unfitted(estimator: Any) -> Any:
    """A copy of a live estimator without what it has learnt, unless it is frozen."""
    with _blaming_the_entry():
        return unwrap_boosters(clone(wrap_boosters(estimator), safe=False))


@contextmanager
def _blaming_the_entry(hint: Callable[[], str] = str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a constructor is the user's code
        if is_ours(error):
            raise
        raise with_details(InputError(f"{early_cause(error)}.{hint()}"), private_text(error)) from None


def _is_instance(maker: Any) -> bool:
    return not isinstance(maker, type) and (hasattr(maker, "fit") or not callable(maker))


def _maker(estimator: Any, task: str) -> Any:
    """The class, function or object that an entry's `estimator` stands for."""
    if not isinstance(estimator, str):
        return estimator
    name = estimator
    if name in BUILT_IN[task]:
        return BUILT_IN[task][name]
    if (library := re.split("[.:]", name)[0]) in BOOSTERS and importlib.util.find_spec(library) is None:
        raise InputError(f"{library} is not installed. Install it with: pip install {library}")
    if name in BOOSTERS:
        return resolve(f"{name}:{BOOSTERS[name][task == 'regression']}")
    if "." in name or ":" in name:
        return resolve(name)
    known = [*BUILT_IN[task], *BOOSTERS]
    choices = f"The built-in ones are {listing(known, len(known))}; any other needs an import path."
    if name in BUILT_IN["classification"]:
        raise InputError(f"{name!r} only classifies, and the task is regression (see data.task). {choices}")
    raise InputError(f"Unknown estimator {name!r}.{suggestion(name, known)} {choices}")


def _argument(value: Any, task: str) -> Any:
    """Build the estimators nested in a parameter, written {estimator, params}."""
    if isinstance(value, dict):
        if isinstance(value.get("estimator"), str) and set(value) <= {"estimator", "params"}:
            return as_given(value["estimator"], value.get("params") or {}, task)
        return {key: _argument(item, task) for key, item in value.items()}
    if isinstance(value, list):
        items = [_argument(item, task) for item in value]
        is_step = len(items) in (2, 3) and isinstance(items[0], str) and hasattr(items[1], "fit")
        return tuple(items) if is_step else items  # YAML has no tuples, and a Pipeline's steps must be
    return value


def _nearest_parameter(maker: Any, params: Mapping[str, Any]) -> str:
    try:
        known = (maker if _is_instance(maker) else maker()).get_params() or inspect.signature(maker).parameters
    except Exception:
        return ""
    return next((suggestion(name, known) for name in params if name not in known), "")
