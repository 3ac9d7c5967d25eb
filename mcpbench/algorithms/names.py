"""The built-in algorithms' names, apart from the libraries that they are slow to load."""

from mcpbench.config.model import Config

PRESETS = ("linear", "boosting", "forest")
LEARNERS = ("gain_ratio", "gini", "chaid", "naive_bayes", "adjusted_tree")
# Each is named after the library that it needs. The classes are for classification and for regression.
BOOSTERS = {
    "lightgbm": ("LGBMClassifier", "LGBMRegressor"),
    "xgboost": ("XGBClassifier", "XGBRegressor"),
    "catboost": ("CatBoostClassifier", "CatBoostRegressor"),
}
DEFAULTS = {
    "classification": ("gain_ratio", "gini", "chaid", "naive_bayes", "linear", "boosting"),
    "regression": PRESETS,
}


def only_built_in(config: Config) -> bool:
    """Whether it is plain, without building them, that no algorithm brings the user's code or an optional library."""
    return all(
        isinstance(estimator := name if entry.estimator is None else entry.estimator, str)
        and estimator in (*LEARNERS, *PRESETS)
        and all(isinstance(value, str | float | int | None) for value in entry.params.values())
        for name, entry in (config.algorithms or {}).items()
    )
