"""The names of the built-in algorithms, in a module that imports no slow library."""

from importlib.util import find_spec

from mcpbench.config.model import AlgorithmConfig, Config
from mcpbench.task import Task

PRESETS = ("linear", "boosting", "forest")
LEARNERS = ("gain_ratio", "gini", "chaid", "naive_bayes", "adjusted_tree")
# Each is named after the library that it needs. The classes are for classification and for regression.
BOOSTERS = {
    "lightgbm": ("LGBMClassifier", "LGBMRegressor"),
    "xgboost": ("XGBClassifier", "XGBRegressor"),
    "catboost": ("CatBoostClassifier", "CatBoostRegressor"),
}
DEFAULTS = {
    Task.CLASSIFICATION: ("gain_ratio", "gini", "chaid", "naive_bayes", "linear", "boosting"),
    Task.REGRESSION: PRESETS,
}


def entries(config: Config, task: Task) -> dict[str, AlgorithmConfig]:
    """Return the config's algorithms, or else the default ones, which with a budget are those that can be tuned."""
    names: tuple[str, ...] = DEFAULTS[task]
    if config.budget is not None:
        names = ("linear", "forest", *([name for name in BOOSTERS if find_spec(name)] or ["boosting"]))
    return config.algorithms or {name: AlgorithmConfig() for name in names}


def only_built_in(config: Config) -> bool:
    """Return whether the config alone shows that no algorithm uses the user's code or an optional library."""
    return all(
        isinstance(estimator := name if entry.estimator is None else entry.estimator, str)
        and estimator in (*LEARNERS, *PRESETS)
        and all(isinstance(value, str | float | int | None) for value in entry.params.values())
        for name, entry in entries(config, Task.CLASSIFICATION).items()
    )
