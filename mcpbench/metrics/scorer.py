"""A metric given by import path."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from mcpbench.errors import InputError
from mcpbench.imports import resolve
from mcpbench.routing import takes_weights

_BY_CLASS = {"average": "macro", "pos_label": None, "zero_division": 0}


def load_scorer(path: str, positive: Any = None, *, weighted: bool = False) -> tuple[Callable[..., float], bool]:
    """A function of (estimator, X, y), and whether higher is better. `positive` is a label as estimators see it.

    If `weighted`, the function takes `sample_weight` too.
    """
    found = resolve(path)
    scorer, higher_is_better = _as_scorer(found, path, positive)
    if weighted and not takes_weights(found):
        raise InputError(
            f"metric {path!r} has no `sample_weight` parameter, so its scores cannot be weighted. "
            "Give it one, choose a built-in metric, or leave the weight out."
        )
    return scorer, higher_is_better


def _as_scorer(found: Any, path: str, positive: Any) -> tuple[Callable[..., float], bool]:
    if getattr(found, "__module__", "").startswith("sklearn.metrics") and inspect.isfunction(found):
        name = found.__name__.removesuffix("_score")
        parameters = inspect.signature(found).parameters
        if name in ("precision", "recall", "f1", "jaccard"):  # left alone, these take the label 1 for positive
            return make_scorer(found, labels=None if positive is None else [positive], **_BY_CLASS), True
        if name in ("roc_auc", "average_precision", "brier_score_loss"):
            raise InputError(f"metric {path!r} is built in: use roc_auc, average_precision or brier.")
        if known := {name, found.__name__} & set(get_scorer_names()):
            return get_scorer(known.pop()), True
        if f"neg_{name}" in get_scorer_names():
            negated = get_scorer(f"neg_{name}")
            return lambda *arguments, **weighing: -negated(*arguments, **weighing), False
        needed = [key for key, parameter in parameters.items() if parameter.default is parameter.empty]
        ending = found.__name__.rpartition("_")[2]  # scikit-learn's convention for the direction
        if needed in (["y_true", "y_pred"], ["y1", "y2"]) and ending in ("score", "loss", "error"):
            return make_scorer(found), ending == "score"
    try:
        signature = inspect.signature(found)
        signature.bind("estimator", "X", "y")
        is_scorer = not next(iter(signature.parameters)).startswith("y")
    except (TypeError, ValueError):
        is_scorer = False
    if not is_scorer:
        # A bare function of (y_true, y_pred) does not say which way is good, and a guess could crown the worst.
        raise InputError(
            f"metric {path!r} is not a scorer of (estimator, X, y), where higher is better. Wrap a plain metric: "
            "scorer = sklearn.metrics.make_scorer(metric, greater_is_better=...)."
        )
    return found, True
