"""Build an unfitted estimator from a built-in name, an import path or a live object, which may be fitted."""

import importlib.util
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from sklearn import ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeCV

from mcpbench import learners
from mcpbench.algorithms.boosters import unwrap_boosters, wrap_boosters, wrapper_for
from mcpbench.algorithms.linear import linear_regressor
from mcpbench.algorithms.names import BOOSTERS
from mcpbench.algorithms.wrapper import TakesGroups
from mcpbench.errors import InputError, suggestion
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.redaction import early_cause, is_ours, private_text, with_details
from mcpbench.routing import fit_takes, parts
from mcpbench.task import Task
from mcpbench.utils.imports import resolve

# Boosting would switch early stopping on at 10,000 rows, and so become another algorithm partway along its curve.
BUILT_IN: dict[Task, dict[str, Callable[..., Any]]] = {
    Task.CLASSIFICATION: {
        "gain_ratio": learners.GainRatioClassifier,
        "gini": learners.GiniClassifier,
        "chaid": learners.CHAIDClassifier,
        "naive_bayes": learners.NaiveBayesClassifier,
        "adjusted_tree": learners.AdjustedTreeClassifier,
        "linear": partial(LogisticRegression, max_iter=1000),
        "boosting": partial(ensemble.HistGradientBoostingClassifier, early_stopping=False),
        "forest": ensemble.RandomForestClassifier,
    },
    Task.REGRESSION: {
        "linear": linear_regressor,
        "boosting": partial(ensemble.HistGradientBoostingRegressor, early_stopping=False),
        "forest": partial(ensemble.RandomForestRegressor, min_samples_leaf=5, max_features=1 / 3),
    },
}


def build(estimator: Any, params: Mapping[str, Any], task: Task) -> Any:
    """Return a new, unfitted estimator for the task, with each booster in it wrapped."""
    given = as_given(estimator, params, task)
    with _as_input_errors():
        built = wrap_boosters(given)
        # Not every class can be cloned, so one that was just created from plain values is left as it is.
        live = _is_instance(_factory(estimator, task)) or any(hasattr(part, "fit") for part in parts(params))
        if live or _holds_fitted(given):
            built = clone(built, safe=False)
    for part in parts(built):  # a stack hides its methods until its final estimator is set, so set the default
        if isinstance(part, ensemble.StackingClassifier | ensemble.StackingRegressor) and part.final_estimator is None:
            part.final_estimator = LogisticRegression() if is_classifier(part) else RidgeCV()
    if not (hasattr(built, "fit") and hasattr(built, "predict")):
        raise InputError(f"{type(given).__name__} is not an estimator: it needs `fit` and `predict` methods.")
    wrong_kind = is_regressor if task == Task.CLASSIFICATION else is_classifier
    if hasattr(built, "__sklearn_tags__") and wrong_kind(built):
        other = Task.REGRESSION if task == Task.CLASSIFICATION else Task.CLASSIFICATION
        advice = f"If the task is wrong, give --task {other} (data.task)."
        raise InputError(f"{type(given).__name__} cannot do {task}. {advice}")
    return TakesGroups(built) if fit_takes(built, "groups") and not hasattr(built, "set_fit_request") else built


def as_given(estimator: Any, params: Mapping[str, Any], task: Task) -> Any:
    """Return the estimator that the entry describes. It may be the user's own object, and may be fitted."""
    factory = _factory(estimator, task)
    arguments = {name: _argument(value, task) for name, value in params.items()}
    with _as_input_errors(lambda: _nearest_parameter(factory, params)):
        if _is_instance(factory):
            return unfitted(factory).set_params(**arguments) if arguments else factory
        nested = {name: value for name, value in arguments.items() if "__" in name}
        built = factory(**{name: value for name, value in arguments.items() if name not in nested})
        return unfitted(built).set_params(**nested) if nested else built


def unfitted(estimator: Any) -> Any:
    """Return an unfitted copy of a live estimator. A frozen one keeps its fit."""
    with _as_input_errors():
        return unwrap_boosters(clone(wrap_boosters(estimator), safe=False))


@contextmanager
def _as_input_errors(hint: Callable[[], str] = str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a constructor is the user's code
        if is_ours(error):
            raise
        raise with_details(InputError(f"{early_cause(error)}.{hint()}"), private_text(error)) from None


def _is_instance(factory: Any) -> bool:
    return not isinstance(factory, type) and (hasattr(factory, "fit") or not callable(factory))


def _factory(name: Any, task: Task) -> Any:
    """Return the class, function or object that an entry's `estimator` refers to."""
    if not isinstance(name, str):
        return name
    if name in BUILT_IN[task]:
        return BUILT_IN[task][name]
    if (library := re.split("[.:]", name)[0]) in BOOSTERS and importlib.util.find_spec(library) is None:
        raise InputError(f"{library} is not installed. Install it with: pip install {library}")
    if name in BOOSTERS:
        return resolve(f"{name}:{BOOSTERS[name][task == Task.REGRESSION]}")
    if "." in name or ":" in name:
        return resolve(name)
    known = [*BUILT_IN[task], *BOOSTERS]
    choices = f"The built-in ones are {listing(known, len(known))}; any other needs an import path."
    if name in BUILT_IN[Task.CLASSIFICATION]:
        raise InputError(f"{name!r} only classifies, and the task is regression (see --task, or data.task). {choices}")
    raise InputError(f"Unknown estimator {name!r}.{suggestion(name, known)} {choices}")


def _argument(value: Any, task: Task) -> Any:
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


def _nearest_parameter(factory: Any, params: Mapping[str, Any]) -> str:
    try:
        known = (factory if _is_instance(factory) else factory()).get_params() or inspect.signature(factory).parameters
    except Exception:
        return ""
    return next((suggestion(name, known) for name in params if name not in known), "")


def _holds_fitted(estimator: Any) -> bool:
    """Return whether the estimator or a part of it has been fitted, and is not frozen."""
    return any(_is_fitted(part) for part in parts(estimator) if hasattr(part, "fit") and not _is_frozen(part))


def pretrained_notices(name: str, given: Any) -> list[Notice]:
    """Return warnings for a fitted model that will be refitted, and for a frozen one. Refuse `prefit`."""
    estimators = [part for part in parts(given) if hasattr(part, "fit")]
    for part in estimators:
        if (isinstance(cv := getattr(part, "cv", None), str) and cv == "prefit") or getattr(part, "prefit", 0) is True:
            raise InputError(
                f"{type(part).__name__} expects a model that is already fitted, but every fit here starts afresh. "
                "To score fitted models on rows that they have not seen, use mcpbench.compare."
            )
    notices = []
    if any(map(_is_frozen, estimators)):
        message = (
            f"{name!r} holds a frozen model, which was fitted before this run. If it was trained on any of this "
            "table's rows, it is tested on rows that it has seen, and its score is too good. Give it unfitted, or "
            "score it on new rows with mcpbench.compare."
        )
        notices.append(Notice(Code.POSSIBLE_LEAK, message))
    if _holds_fitted(given):
        message = (
            f"{name!r} was given already fitted. It was fitted again from its settings, so its scores are not those "
            "of the model that you hold. To score that model as it is, use mcpbench.compare."
        )
        notices.append(Notice(Code.REFITTED, message))
    return notices


def _is_frozen(part: Any) -> bool:
    """Return whether the part keeps its fit when it is cloned."""
    if isinstance(part, FrozenEstimator):
        return True
    own_clone = getattr(getattr(type(part), "__sklearn_clone__", None), "__module__", "sklearn.")
    return not own_clone.startswith(("sklearn.", "mcpbench.")) and bool(_fitted_attributes(clone(part)))


def _is_fitted(part: Any) -> bool:
    if wrapper_for(part):
        return bool(part.is_fitted() if hasattr(part, "is_fitted") else part.__sklearn_is_fitted__())
    if not (attributes := _fitted_attributes(part)) or not hasattr(part, "get_params"):
        return bool(attributes)
    try:
        return bool(attributes - _fitted_attributes(clone(part)))  # some constructors set such attributes too
    except (RuntimeError, TypeError, AttributeError):  # it does not follow scikit-learn's conventions
        return False


def _fitted_attributes(part: Any) -> set[str]:
    """Return the attributes that, by scikit-learn's convention, only `fit` sets."""
    attributes = getattr(part, "__dict__", {})
    return {name for name, value in attributes.items() if name[-1] == "_" and name[0] != "_" and value is not None}
