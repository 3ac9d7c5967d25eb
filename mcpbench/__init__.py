"""Which learning algorithm is really best on your table, which features it needs, and how sure you can be."""

from importlib import import_module
from typing import TYPE_CHECKING

from mcpbench.errors import InputError, RunError

if TYPE_CHECKING:
    from mcpbench.api import analyze, compare, run
    from mcpbench.learners import (
        AdjustedTreeClassifier,
        CHAIDClassifier,
        GainRatioClassifier,
        GiniClassifier,
        NaiveBayesClassifier,
    )
    from mcpbench.selection import RandomizationSelector

__version__ = "0.2.0"
__all__ = [
    "AdjustedTreeClassifier",
    "CHAIDClassifier",
    "GainRatioClassifier",
    "GiniClassifier",
    "InputError",
    "NaiveBayesClassifier",
    "RandomizationSelector",
    "RunError",
    "analyze",
    "compare",
    "run",
]


def _load(name: str) -> object:
    """Import a public name on first use, so that the command line starts without scikit-learn or numba."""
    if name not in __all__:
        raise AttributeError(f"module 'mcpbench' has no attribute {name!r}")
    home = "learners" if name.endswith("Classifier") else "selection" if name.endswith("Selector") else "api"
    return getattr(import_module(f"mcpbench.{home}"), name)


if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
