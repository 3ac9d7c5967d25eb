"""The ranges that `tune: true` searches for each kind of estimator, and the settings that it tries first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from mcpbench.algorithms.boosters import CatBoost, LightGBM, XGBoost
from mcpbench.algorithms.early_stopping import HistogramBoosting
from mcpbench.algorithms.lightgbm_parameters import by_main_name
from mcpbench.algorithms.linear import DualQuantileRegressor, LogLinearRegressor

Values = Mapping[str, Any]  # for each parameter, a list of choices or a range, as `tune` gives them
# What a parameter does, for the finalists to change it. The first three set the size of a tree. A penalty restrains a
# tree less when it is lower, and `one-hot` is the most levels at which a column is split on one level at a time.
Role = Literal["leaves", "levels", "rows in a leaf", "penalty", "one-hot", "column share"]
LARGE_TREES_FROM = 5_000  # training rows; with fewer, the settings with large trees are not tried first
PATIENCE = 25  # the trees that a trial adds after its best, before it stops
_ANY_LEVELS = 10_000  # a limit under which every nominal column is split on one level at a time


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


def _even(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": False}


@dataclass(frozen=True)
class Boosting:
    """The name of a booster's learning rate, and the parameters and the rate with which it is tried."""

    rate: str
    stopping: Mapping[str, Any]
    quick_rate: float = 0.1
    not_stopping: Mapping[str, Any] = field(default_factory=dict)  # where it would stop early by default


@dataclass(frozen=True)
class BuiltInSpace:
    """One kind of estimator's ranges. Each of `first` lists a value for every parameter, in the order of `values`."""

    values: Values
    first: Sequence[Sequence[Any]]
    large: Sequence[int] = ()  # the positions in `first` of settings with large trees
    for_categories: Sequence[str] = ()  # parameters that matter only if a feature is nominal
    needs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # without which a parameter has no effect
    trees: str | None = None
    roles: Mapping[str, Role] = field(default_factory=dict)
    default_trees: int = 100
    boosting: Boosting | None = None
    trials: int = 30


_LIGHTGBM = BuiltInSpace(
    {
        "num_leaves": _log(4, 1024), "min_child_samples": _log(2, 200), "colsample_bytree": _even(0.3, 1.0),
        "subsample": _even(0.6, 1.0), "reg_lambda": _log(0.01, 100.0), "reg_alpha": _log(0.001, 10.0),
        "max_bin": [255, 1023], "extra_trees": [False, True], "max_cat_to_onehot": [4, 32, _ANY_LEVELS],
        "cat_smooth": _log(1.0, 300.0), "cat_l2": _log(1.0, 100.0), "min_data_per_group": _log(5, 200),
    },
    [
        (24, 10, 0.5, 1.0, 5.0, 0.001, 1023, False, _ANY_LEVELS, 10.0, 10.0, 100),
        (255, 5, 0.8, 0.9, 0.1, 0.001, 1023, False, 4, 100.0, 50.0, 100),
        (8, 20, 0.6, 0.8, 1.0, 0.001, 255, False, 4, 30.0, 10.0, 50),
        (128, 5, 0.7, 0.9, 1.0, 0.001, 1023, False, _ANY_LEVELS, 10.0, 10.0, 100),
        (50, 40, 0.9, 0.8, 1.0, 0.001, 1023, False, 4, 10.0, 10.0, 20),
        (31, 5, 0.7, 0.8, 1.0, 0.001, 255, True, 32, 30.0, 10.0, 20),
    ],
    large=(1, 3),
    for_categories=("max_cat_to_onehot", "cat_smooth", "cat_l2", "min_data_per_group"),
    needs={"subsample": {"subsample_freq": 1}},
    trees="n_estimators",
    roles={
        "num_leaves": "leaves", "min_child_samples": "penalty", "reg_lambda": "penalty", "reg_alpha": "penalty",
        "max_cat_to_onehot": "one-hot", "colsample_bytree": "column share",
    },
    boosting=Boosting("learning_rate", {"early_stopping_rounds": PATIENCE}),
)  # fmt: skip
_XGBOOST = BuiltInSpace(
    {
        "max_depth": _even(2, 14), "min_child_weight": _log(0.1, 50.0), "colsample_bytree": _even(0.4, 1.0),
        "colsample_bynode": _even(0.3, 1.0), "subsample": _even(0.6, 1.0), "reg_lambda": _log(0.1, 100.0),
        "reg_alpha": _log(0.001, 10.0), "max_bin": [256, 1024], "max_cat_to_onehot": [4, 32, _ANY_LEVELS],
        "max_cat_threshold": _log(2, 64),
    },
    [
        (5, 1.0, 0.7, 0.8, 0.9, 3.0, 0.001, 1024, _ANY_LEVELS, 64),
        (10, 1.0, 0.9, 0.7, 0.9, 3.0, 0.001, 256, 32, 8),
        (3, 3.0, 0.6, 1.0, 0.8, 1.0, 0.001, 256, 4, 8),
        (7, 5.0, 0.8, 0.5, 0.8, 10.0, 0.001, 1024, 4, 32),
    ],
    large=(1,),
    for_categories=("max_cat_to_onehot", "max_cat_threshold"),
    trees="n_estimators",
    roles={
        "max_depth": "levels", "min_child_weight": "penalty", "reg_lambda": "penalty", "reg_alpha": "penalty",
        "max_cat_to_onehot": "one-hot", "colsample_bytree": "column share",
    },
    boosting=Boosting("learning_rate", {"early_stopping_rounds": PATIENCE}),
)  # fmt: skip
_CATBOOST = BuiltInSpace(
    {
        "depth": _even(3, 10), "l2_leaf_reg": _log(0.5, 30.0), "random_strength": _log(0.05, 3.0),
        "rsm": _even(0.4, 1.0), "border_count": [254, 1023], "one_hot_max_size": [2, 16, 64],
        "max_ctr_complexity": [1, 2],
    },
    [
        (6, 3.0, 0.5, 1.0, 254, 64, 1),
        (8, 3.0, 0.5, 0.8, 254, 16, 2),
        (4, 5.0, 1.0, 0.7, 1023, 16, 1),
    ],
    large=(1,),
    for_categories=("one_hot_max_size", "max_ctr_complexity"),
    trees="iterations",
    default_trees=1000,
    roles={"depth": "levels", "l2_leaf_reg": "penalty", "random_strength": "penalty"},
    boosting=Boosting("learning_rate", {"early_stopping_rounds": PATIENCE}, quick_rate=0.15),
)  # fmt: skip
_HISTOGRAM_BOOSTING = BuiltInSpace(
    {
        "max_leaf_nodes": _log(4, 1024), "min_samples_leaf": _log(2, 200), "max_features": _even(0.2, 1.0),
        "l2_regularization": _log(0.01, 100.0),
    },
    [(24, 10, 0.5, 5.0), (255, 5, 0.6, 0.1), (8, 20, 0.6, 1.0), (50, 40, 1.0, 1.0)],
    large=(1,),
    trees="max_iter",
    roles={"max_leaf_nodes": "leaves", "min_samples_leaf": "penalty", "l2_regularization": "penalty"},
    boosting=Boosting(
        "learning_rate", {"early_stopping": True, "n_iter_no_change": PATIENCE}, not_stopping={"early_stopping": False}
    ),
)  # fmt: skip
_FOREST = BuiltInSpace(
    {"min_samples_leaf": _log(1, 100), "max_features": _log(0.05, 1.0)},
    [(10, 0.2), (2, 0.4), (30, 0.4)],
    trees="n_estimators",
    roles={"min_samples_leaf": "rows in a leaf"},
    trials=12,
)
_LOGISTIC = BuiltInSpace({"C": _log(0.0001, 1000.0)}, [(1.0,), (0.1,), (0.01,), (10.0,)], trials=8)
_RIDGE = BuiltInSpace({"alpha": _log(0.001, 100_000.0)}, [(1.0,), (30.0,), (1000.0,), (0.03,)], trials=8)
_QUANTILE = BuiltInSpace({"alpha": _log(1e-06, 1.0)}, [(0.0001,), (0.001,), (0.01,)], trials=4)


def built_in_space(estimator: Any) -> BuiltInSpace | None:
    """Return the space for an estimator without its preprocessing, or None if there is none."""
    if isinstance(estimator, LightGBM):
        given = by_main_name(estimator.get_params())
        return _LIGHTGBM if given["boosting"] in ("gbdt", "gbrt") and "data_sample_strategy" not in given else None
    if isinstance(estimator, XGBoost):
        has_trees = estimator.get_params()["booster"] in (None, "gbtree")
        return _XGBOOST if has_trees and estimator.takes_categories else None
    if isinstance(estimator, RandomForestClassifier | RandomForestRegressor):
        return _FOREST if estimator.bootstrap else None
    by_class: list[tuple[Any, BuiltInSpace]] = [
        (CatBoost, _CATBOOST),
        (HistogramBoosting, _HISTOGRAM_BOOSTING),
        (LogisticRegression, _LOGISTIC),
        (Ridge | LogLinearRegressor, _RIDGE),
        (DualQuantileRegressor, _QUANTILE),
    ]
    is_own_search = type(estimator).__name__.endswith("CV")
    return next((space for kind, space in by_class if isinstance(estimator, kind) and not is_own_search), None)
