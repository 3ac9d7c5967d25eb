"""Loading a user's own scorer, which is given live, by its import path, or by its name in scikit-learn."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn import metrics
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from mcpbench.errors import InputError
from mcpbench.metrics.catalog import FAMILIES, METRICS
from mcpbench.metrics.metric import Metric
from mcpbench.metrics.names import is_import_path, metric_named
from mcpbench.redaction import is_common_setting, names_a_secret
from mcpbench.routing import takes_weights
from mcpbench.task import Task
from mcpbench.utils.imports import resolve

_BY_CLASS = {"average": "macro", "pos_label": None, "zero_division": 0}
_AVERAGES = ("macro", "micro", "weighted", "samples")
_ABOUT_ONE_CLASS = ("precision", "recall", "f1", "jaccard")
_TASKS = {
    "sklearn.metrics._regression": Task.REGRESSION,
    "sklearn.metrics._classification": Task.CLASSIFICATION,
    "sklearn.metrics._ranking": Task.CLASSIFICATION,
}
# scikit-learn's names for built-in metrics that change how an algorithm is fitted.
FITTED_AS = {
    "balanced_accuracy": "balanced_error",
    "neg_mean_poisson_deviance": "poisson_deviance",
    "neg_mean_gamma_deviance": "gamma_deviance",
}
_FRACTIONS = (
    *(metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.precision_score, metrics.recall_score),
    *(metrics.f1_score, metrics.fbeta_score, metrics.jaccard_score),
    *(metrics.average_precision_score, metrics.roc_auc_score),
)


def as_object(metric: Any) -> Any:
    """Return a live scorer as it is, or else the object that has this import path or this name in scikit-learn."""
    if not isinstance(metric, str):
        return metric
    if metric in _ABOUT_ONE_CLASS:  # the scorers of these names work only with two classes
        return getattr(metrics, f"{metric}_score")
    return resolve(metric) if is_import_path(metric) else get_scorer(metric)


def scorer_metric(given: Any) -> Metric:
    """Return the facts of a user's scorer. Its task and its range are known only if its function is scikit-learn's."""
    higher_is_better = load_scorer(given)[1]
    scorer = as_object(given)
    function = getattr(scorer, "_score_func", scorer)
    metric = metric_named(scorer_name(given), higher_is_better)
    metric = replace(metric, task=_TASKS.get(getattr(function, "__module__", "")))
    if fitted_as := FITTED_AS.get(metric.name) if isinstance(given, str) else None:
        metric = replace(metric, tweedie_power=METRICS[fitted_as].tweedie_power)
    arguments = getattr(scorer, "_kwargs", {})
    if function is metrics.mean_pinball_loss:
        metric = replace(metric, baseline_quantile=arguments.get("alpha", 0.5))
    is_rescaled = arguments.get("adjusted") or not arguments.get("normalize", True)
    is_known = not is_import_path(given) or given.startswith("sklearn.metrics")
    if is_known and function in _FRACTIONS and not is_rescaled:
        return replace(metric, bounds=(0.0, 1.0))
    return metric


def scorer_name(metric: Any) -> str:
    """Name a scorer for the report: by its import path, or else by its function and its plain arguments.

    The arguments are part of the name so that history does not take two different metrics for one.
    """
    if isinstance(metric, str):
        return metric
    function = getattr(metric, "_score_func", metric)
    arguments = getattr(function, "keywords", {}) | getattr(metric, "_kwargs", {})
    function = getattr(function, "func", function)  # of a functools.partial
    name = getattr(function, "__name__", type(function).__name__).replace("<lambda>", "scorer")
    if getattr(metric, "_sign", 1) < 0:
        name = f"neg_{name}"  # as scikit-learn names a loss whose sign it has flipped
    shown = [f"{key}={value}" for key, value in arguments.items() if _is_plain(value) and not names_a_secret(key)]
    if name in FAMILIES:
        name = f"{name}_scorer"
    if shown:
        return f"{name}({', '.join(shown)})"
    return f"{name}_scorer" if name in (*METRICS, "mse") else name


def _is_plain(value: Any) -> bool:
    """Return whether an argument is a number or a word that cannot be a secret."""
    if isinstance(value, str):
        return value in _AVERAGES or is_common_setting(value)
    return isinstance(value, int | float)


def load_scorer(metric: Any, positive: Any = None, *, weighted: bool = False) -> tuple[Callable[..., float], bool]:
    """Return a function of (estimator, X, y), and whether higher is better.

    `positive` is a label as the target holds it. If `weighted`, the function takes `sample_weight` too.
    """
    given = as_object(metric)
    name = scorer_name(metric)
    scorer, higher_is_better = _as_scorer(given, name, positive)
    if weighted and not takes_weights(given):
        raise InputError(
            f"metric {name!r} has no `sample_weight` parameter, so its scores cannot be weighted. "
            "Give it one, choose a built-in metric, or leave the weight out."
        )
    return scorer, higher_is_better


def own_positive(metric: Any) -> tuple[Any, bool]:
    """Return the `pos_label` of a scorer from `make_scorer`, if it has one, and whether it was given or a default."""
    scorer = as_object(metric)
    if not _takes_positive(scorer):
        return None, False
    if scorer._kwargs.get("pos_label") is not None:
        return scorer._kwargs["pos_label"], True
    default = inspect.signature(scorer._score_func).parameters["pos_label"].default
    return None if default is inspect.Parameter.empty else default, False


def _takes_positive(scorer: Any) -> bool:
    """Return whether this is a scorer from `make_scorer` whose value is about the class in its `pos_label`."""
    return (
        hasattr(scorer, "_score_func")
        and "pos_label" in inspect.signature(scorer._score_func).parameters
        and scorer._kwargs.get("average", "binary") == "binary"
    )


def _as_scorer(given: Any, shown: str, positive: Any) -> tuple[Callable[..., float], bool]:
    """Return a scorer or a metric function of scikit-learn as a scorer, and whether higher is better."""
    if positive is not None and _takes_positive(given):
        scorer = copy.copy(given)
        scorer._kwargs = given._kwargs | {"pos_label": positive}
        return scorer, True
    if getattr(given, "__module__", "").startswith("sklearn.metrics") and inspect.isfunction(given):
        name = given.__name__.removesuffix("_score")
        parameters = inspect.signature(given).parameters
        if name in _ABOUT_ONE_CLASS:  # left alone, these take the label 1 for positive
            return make_scorer(given, labels=None if positive is None else [positive], **_BY_CLASS), True
        if name in ("roc_auc", "average_precision", "brier_score_loss"):
            raise InputError(f"metric {shown!r} is built in: use roc_auc, average_precision or brier.")
        if known := {name, given.__name__} & set(get_scorer_names()):
            return get_scorer(known.pop()), True
        if f"neg_{name}" in get_scorer_names():
            negated = get_scorer(f"neg_{name}")
            return lambda *arguments, **weighing: -negated(*arguments, **weighing), False
        needed = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
        ending = given.__name__.rpartition("_")[2]  # scikit-learn's convention for the direction
        if needed in (["y_true", "y_pred"], ["y1", "y2"]) and ending in ("score", "loss", "error"):
            return make_scorer(given), ending == "score"
    try:
        signature = inspect.signature(given)
        signature.bind("estimator", "X", "y")
        is_scorer = not next(iter(signature.parameters)).startswith("y")
    except (TypeError, ValueError):
        is_scorer = False
    if not is_scorer:
        # A bare function of (y_true, y_pred) does not say which way is good, and a guess could pick the worst model.
        raise InputError(
            f"metric {shown!r} is not a scorer of (estimator, X, y), where higher is better. Wrap a plain metric: "
            "scorer = sklearn.metrics.make_scorer(metric, greater_is_better=...)."
        )
    return given, True
