"""Which learning algorithm is really best on your table, which features it needs, and how sure you can be."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts without scikit-learn or numba.
_HOMES = {
    "run": "api",
    "analyze": "api",
    "InputError": "errors",
    "RunError": "errors",
    "GainRatioClassifier": "learners",
    "GiniClassifier": "learners",
    "CHAIDClassifier": "learners",
    "NaiveBayesClassifier": "learners",
    "AdjustedTreeClassifier": "learners",
    "RandomizationSelector": "selection",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mcpbench' has no attribute {name!r}")
    return getattr(import_module(f"mcpbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
