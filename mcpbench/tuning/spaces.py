"""What is searched for one algorithm: its `tune` mapping, or a built-in space without what the user has set."""

import inspect
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from mcpbench.algorithms import lightgbm_parameters
from mcpbench.algorithms.booster_checks import XGBOOST_ALIASES, check_boosters, user_parameters
from mcpbench.algorithms.boosters import Booster, CatBoost, LightGBM, XGBoost
from mcpbench.algorithms.build import build
from mcpbench.algorithms.roster import Algorithm, naming
from mcpbench.config.model import Config
from mcpbench.errors import InputError
from mcpbench.tuning.built_in_spaces import LARGE_TREES_FROM, Boosting, BuiltInSpace, Role, Values, built_in_space

USUAL_TRIALS = 30
_CHECKED_SETTINGS = 30
_RATES = {"low": 0.02, "high": 0.4, "log": True}  # searched where the user has fixed the number of trees
_CATBOOST_ALIASES = (
    ("iterations", "n_estimators", "num_boost_round", "num_trees"),
    ("learning_rate", "eta"),
    ("depth", "max_depth"),
    ("l2_leaf_reg", "reg_lambda"),
    ("rsm", "colsample_bylevel"),
    ("border_count", "max_bin"),
)


@dataclass(frozen=True)
class Space:
    """The settings to search, by the names that `params` would give them. With none, there is nothing to tune."""

    values: Values = field(default_factory=dict)
    first: Sequence[Mapping[str, Any]] = ()  # the settings to try first
    fixed: Mapping[str, Any] = field(default_factory=dict)  # set in every trial
    trials: int = 1  # unless the config or a budget says otherwise
    is_built_in: bool = False
    trees: str | None = None  # the parameter for the number of trees, unless the user has fixed that
    default_trees: int = 100
    roles: Mapping[str, Role] = field(default_factory=dict)  # of the searched parameters that have one
    boosting: Boosting | None = None  # if those trees are boosted, and so their number is found by early stopping
    has_own_rate: bool = False  # the user set the learning rate, which is then the `quick_rate`

    @property
    def is_searched(self) -> bool:
        return bool(self.values or self.trees)

    @property
    def tree_size(self) -> str | None:
        """The searched parameter that sets the size of a tree, if there is one."""
        return next((name for name, role in self.roles.items() if role in ("leaves", "levels", "rows in a leaf")), None)

    @property
    def has_finalists(self) -> bool:
        """Whether a larger training set may want larger trees, or more of them, than the search rows do."""
        return bool(self.tree_size or self.boosting)

    @property
    def size(self) -> float:
        """The number of different settings, which a range makes infinite."""
        return math.prod(len(values) if isinstance(values, list) else math.inf for values in self.values.values())


def is_tuned(algorithm: Algorithm, config: Config) -> bool:
    """Return whether to tune it, if it has a space. A budget leaves the champion and a grid's settings as they are."""
    entry = algorithm.entry
    if entry.tune is not None or entry.trials:
        return entry.asks_for_tuning
    is_champion = config.gate is not None and config.gate.champion == algorithm.name
    return config.budget is not None and entry.point is None and not is_champion


def space_for(algorithm: Algorithm, config: Config, rows: int, has_categories: bool) -> Space:
    """Return the space for a table that trains on this many rows. Refuse a `tune` that cannot be searched."""
    entry = algorithm.entry
    if not is_tuned(algorithm, config):
        return Space()
    with naming(algorithm.name):
        estimator = build(entry.estimator, {**algorithm.objective, **entry.params}, algorithm.task)
        if entry.tuned_values:
            space = Space(_typed(entry.tuned_values, estimator), trials=USUAL_TRIALS)
            _check(space, algorithm)
        else:
            space = _built_in(estimator, algorithm, rows, has_categories)
        if entry.asks_for_tuning and not space.is_searched:
            raise InputError(
                "there is no built-in space for it, or its params leave nothing to tune. Give `tune` a mapping, "
                "such as {C: {low: 0.01, high: 100, log: true}, kernel: [rbf, linear]}."
            )
    return replace(space, trials=int(min(entry.trials or space.trials, space.size)))


def _typed(values: Values, estimator: Any) -> Values:
    """Return the values with floats at the ends of each range, unless its parameter takes whole numbers."""
    defaults = estimator.get_params() if hasattr(estimator, "get_params") else {}
    typed = dict(values)
    for name, given in values.items():
        if isinstance(given, dict):
            ends = (given["low"], given["high"])
            is_whole = all(isinstance(end, int) for end in ends) and ends != (0, 1)
            if not is_whole or isinstance(defaults.get(name), float):
                typed[name] = given | {"low": float(ends[0]), "high": float(ends[1])}
    return typed


def _check(space: Space, algorithm: Algorithm) -> None:
    """Refuse a space in which no sampled setting can be built, as with a misspelt parameter."""
    entry = algorithm.entry
    rng = np.random.default_rng(0)
    choices = {name: own if isinstance(own, list) else [own["low"], own["high"]] for name, own in space.values.items()}
    for attempt in range(_CHECKED_SETTINGS):
        params = entry.params | {name: own[rng.integers(len(own))] for name, own in choices.items()}
        try:
            estimator = build(entry.estimator, {**algorithm.objective, **params}, algorithm.task)
            return check_boosters(estimator, params, None)
        except InputError:
            if attempt + 1 == _CHECKED_SETTINGS:
                raise


def _built_in(estimator: Any, algorithm: Algorithm, rows: int, has_categories: bool) -> Space:
    prefix = ""
    while isinstance(estimator, Pipeline):
        step, estimator = estimator.steps[-1]
        prefix += f"{step}__"
    if (kind := built_in_space(estimator)) is None:
        return Space()
    own = _set_by_user(estimator, algorithm, prefix)
    values = dict(kind.values)
    first = [
        dict(zip(values, setting, strict=True))
        for place, setting in enumerate(kind.first)
        if rows >= LARGE_TREES_FROM or place not in kind.large
    ]
    sets_trees = kind.trees not in own and not _stops_early(estimator, own, kind)
    if kind.boosting and not sets_trees:
        values[kind.boosting.rate] = _RATES
        first = [setting | {kind.boosting.rate: kind.boosting.quick_rate} for setting in first]
    left_out = {*own, *(() if has_categories else kind.for_categories)}
    names = [name for name in values if name not in left_out]
    fixed = {key: value for name in names for key, value in kind.needs.get(name, {}).items() if key not in own}

    def prefixed(params: Mapping[str, Any], kept: Collection[str]) -> dict[str, Any]:
        return {prefix + name: value for name, value in params.items() if name in kept}

    space = Space(
        values=prefixed(values, names),
        first=[prefixed(setting, names) for setting in first],
        fixed=prefixed(fixed, fixed),
        trials=kind.trials,
        is_built_in=True,
        trees=f"{prefix}{kind.trees}" if kind.trees and sets_trees else None,
        default_trees=kind.default_trees,
        roles=prefixed(kind.roles, names),
    )
    if not (boosting := kind.boosting) or not sets_trees:
        return space
    stopping = prefixed(boosting.stopping, boosting.stopping)
    rate = own.get(boosting.rate) or boosting.quick_rate
    boosting = Boosting(prefix + boosting.rate, stopping, rate)
    fixed = {**space.fixed, **prefixed(kind.boosting.not_stopping, kind.boosting.not_stopping.keys() - own.keys())}
    return replace(space, fixed=fixed, boosting=boosting, has_own_rate=kind.boosting.rate in own)


def _stops_early(estimator: Any, own: Mapping[str, Any], kind: BuiltInSpace) -> bool:
    """Return whether the user asked for early stopping, which then decides the number of trees in every fit."""
    if isinstance(estimator, Booster):
        return estimator.stops_early
    return kind.boosting is not None and own.get("early_stopping") is True


def _set_by_user(estimator: Any, algorithm: Algorithm, prefix: str) -> dict[str, Any]:
    """Return the parameters that the user set, in `params` or on a live estimator, under each of their names."""
    params = algorithm.entry.params
    own = {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}
    if isinstance(estimator, Booster):
        own = user_parameters(estimator.estimator, own)
    elif not algorithm.is_built_in:
        defaults = inspect.signature(type(estimator)).parameters
        given = estimator.get_params(deep=False).items()
        own |= {
            name: value for name, value in given if name in defaults and repr(value) != repr(defaults[name].default)
        }
    aliases: Collection[Sequence[str]] = ()
    if isinstance(estimator, LightGBM):
        aliases = lightgbm_parameters.aliases().values()
    elif isinstance(estimator, XGBoost | CatBoost):
        aliases = XGBOOST_ALIASES if isinstance(estimator, XGBoost) else _CATBOOST_ALIASES
    return own | {alias: own[name] for names in aliases for name in names if name in own for alias in names}
