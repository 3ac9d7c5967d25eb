"""A metric given by import path."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names

from mcpbench.errors import InputError
from mcpbench.imports import resolve


def load_scorer(path: str) -> tuple[Callable[[Any, Any, Any], float], bool]:
    """A function of (estimator, X, y), and whether higher is better."""
    found = resolve(path)
    if getattr(found, "__module__", "").startswith("sklearn.metrics") and inspect.isfunction(found):
        name = found.__name__.removesuffix("_score")
        if name in get_scorer_names():
            return get_scorer(name), True
        if f"neg_{name}" in get_scorer_names():
            negated = get_scorer(f"neg_{name}")
            return lambda *arguments: -negated(*arguments), False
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
