"""LightGBM, XGBoost and CatBoost, each given a frame in the form that its native categories need."""

import copy
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.config.model import as_text

_THREADS = ("nthread", "nthreads", "num_thread", "num_threads")
_SEEDS = ("seed", "random_seed")


class Booster(Wrapper):
    """Takes any labels and column names, and frames that each list levels of their own. Arrays pass unchanged.

    Columns stay in their order. An ordinal column becomes its rank, and a level that training lacked is missing.
    """

    refused_in_names: ClassVar[str] = r"(?!)"
    __metadata_request__fit: ClassVar = {"sample_weight": True}  # a request on an instance would not outlive a clone

    @classmethod
    def settings(cls, given: Mapping[str, Any], seed: int) -> dict[str, Any]:
        """The parameters to set on top of those given, for one thread, a seed, no output and no files."""
        own = [given[name] for name in _SEEDS if given.get(name) is not None]
        own_seed = {"random_state": own[0]} if own else {}  # or ours, under that name, would overrule it
        return {"n_jobs": 1} | {name: 1 for name in _THREADS if name in given} | own_seed

    @classmethod
    def unfitted_copy(cls, estimator: Any) -> Any:
        return clone(estimator)

    def known_parameters(self) -> Collection[str]:
        """Every name that the library acts on. LightGBM and XGBoost accept any other too, and ignore it."""
        return list(inspect.signature(type(self.estimator)).parameters)

    @property
    def takes_categories(self) -> bool:
        return True

    @property
    def is_the_librarys_own(self) -> bool:
        """Whether the estimator's class is not a user's subclass, which might predict by a rule of its own."""
        return type(self.estimator).__module__.partition(".")[0] in _WRAPPERS

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.unfitted_copy(self.estimator))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.model_ = self.unfitted_copy(self.estimator)
        self.names_: dict[Any, str] | None = None
        if isinstance(X, pd.DataFrame):
            self.names_ = _accepted_names(list(X.columns), self.refused_in_names)
            self.levels_ = {name: column.astype("category").dtype for name, column in X.items() if _is_text(column)}
            self.model_.set_params(**self._column_parameters(self.names_))
        if is_classifier(self) and len(pd.unique(np.ravel(y))) == 1:  # each library fails on it in a way of its own
            self.model_ = DummyClassifier().fit(X, y)
        else:
            self._fit(self._given(X), y, sample_weight)
        return self

    def _fit(self, X: Any, y: Any, weight: Any) -> None:
        self.model_.fit(X, y, **({} if weight is None else {"sample_weight": weight}))

    def _call(self, method: str, X: Any) -> Any:
        if isinstance(self.model_, DummyClassifier):
            return super()._call(method, X)
        return self._predict(method, self._given(X))

    def _predict(self, method: str, X: Any) -> Any:
        return getattr(self.model_, method)(X)

    def _column_parameters(self, names: Mapping[Any, str]) -> dict[str, Any]:
        """The parameters that tell the library about this frame's columns."""
        return {}

    def _given(self, X: Any) -> Any:
        if self.names_ is None:
            return X
        return pd.DataFrame({new: self._column(name, X[name]) for name, new in self.names_.items()}, copy=False)

    def _column(self, name: Any, column: pd.Series) -> Any:
        if name not in self.levels_:
            return column.to_numpy()
        known, column = self.levels_[name], column.astype("category")
        codes = np.append(known.categories.get_indexer(column.cat.categories), -1)[column.cat.codes.to_numpy()]
        if known.ordered or known.categories.empty:
            return np.where(codes < 0, np.nan, codes)
        return pd.Categorical.from_codes(codes, categories=np.arange(len(known.categories)))


class LightGBM(Booster):
    refused_in_names = r'[\s",:\[\]{}]'  # it turns spaces into underscores itself, which can make two names one

    @classmethod
    def settings(cls, given: Mapping[str, Any], seed: int) -> dict[str, Any]:
        quiet = {} if {"verbose", "verbosity"} & set(given) else {"verbose": -1}
        # Left alone, it picks the layout of its histograms by timing both, and their sums can round differently.
        layout = {} if {"force_row_wise", "force_col_wise"} & set(given) else {"force_col_wise": True}
        return super().settings(given, seed) | quiet | layout

    def known_parameters(self) -> Collection[str]:
        from lightgbm.basic import _ConfigAliases

        aliases = _ConfigAliases._get_all_param_aliases()
        return [*super().known_parameters(), *(name for names in aliases.values() for name in names)]


class XGBoost(Booster):
    refused_in_names = r"[\[\]<]"
    _NOT_IN_ITS_SIGNATURE = (
        "class_weight eta min_split_loss lambda alpha updater refresh_leaf process_type sample_type normalize_type "
        "rate_drop one_drop skip_drop feature_selector top_k tweedie_variance_power huber_slope quantile_alpha "
        "expectile_alpha num_class seed seed_per_iteration nthread max_cached_hist_node disable_default_eval_metric"
    )

    def known_parameters(self) -> Collection[str]:
        return [*type(self.estimator)().get_params(), *self._NOT_IN_ITS_SIGNATURE.split()]

    @property
    def takes_categories(self) -> bool:
        given = self.get_params()
        return given.get("booster") != "gblinear" and given.get("tree_method") != "exact"

    def _column_parameters(self, names: Mapping[Any, str]) -> dict[str, Any]:
        given = self.get_params()
        changed: dict[str, Any] = {"enable_categorical": True} if self.levels_ else {}
        if isinstance(signs := given.get("monotone_constraints"), Mapping):
            changed["monotone_constraints"] = {names.get(name, name): sign for name, sign in signs.items()}
        elif isinstance(signs, list):  # YAML has no tuples
            changed["monotone_constraints"] = tuple(signs)
        if isinstance(sets := given.get("interaction_constraints"), list | tuple):
            by_position = dict(enumerate(names.values()))  # with a frame, it takes only names
            changed["interaction_constraints"] = [[(by_position | {**names}).get(c, c) for c in one] for one in sets]
        return changed

    def _fit(self, X: Any, y: Any, weight: Any) -> None:
        if is_classifier(self):
            if (by_class := self.get_params().get("class_weight")) is not None:  # it would ignore this
                weight = compute_sample_weight(by_class, y) * (1 if weight is None else weight)
                self.model_.set_params(class_weight=None)
            self.classes_, y = np.unique(y, return_inverse=True)  # it needs labels from 0 to k - 1
        super()._fit(X, y, weight)

    def _predict(self, method: str, X: Any) -> Any:
        found = super()._predict(method, X)
        return self.classes_[found] if method == "predict" and is_classifier(self) else found


class CatBoost(Booster):
    MISSING = "\x00missing"  # it refuses NaN among levels

    @classmethod
    def settings(cls, given: Mapping[str, Any], seed: int) -> dict[str, Any]:
        # It refuses a setting that is given under two of its names.
        quiet = {} if {"verbose", "silent", "logging_level", "verbose_eval"} & set(given) else {"verbose": False}
        seeded = {} if {"random_seed", "random_state"} & set(given) else {"random_seed": seed}
        return {"thread_count": 1, "allow_writing_files": False} | quiet | seeded

    @classmethod
    def unfitted_copy(cls, estimator: Any) -> Any:
        """Copy by its parameters. `clone` fails on a list among them, since `get_params` returns copies."""
        return type(estimator)(**estimator.get_params())

    def _column_parameters(self, names: Mapping[Any, str]) -> dict[str, Any]:
        given, columns = self.get_params(), list(names)

        def listed(parameter: str) -> list[Any]:
            return [c if isinstance(c, str) else columns[c] for c in given.get(parameter, ())]

        self.texts_ = set(listed("text_features"))
        nominal = {name for name, dtype in self.levels_.items() if not dtype.ordered}
        self.nominal_ = (nominal | set(listed("cat_features"))) - self.texts_
        return {"cat_features": [place for place, name in enumerate(columns) if name in self.nominal_]}

    def _column(self, name: Any, column: pd.Series) -> Any:
        if name not in self.nominal_ and name not in self.texts_:
            return super()._column(name, column)
        codes, levels = pd.factorize(column)
        words = np.array([*map(as_text, levels.tolist()), "" if name in self.texts_ else self.MISSING], object)
        if name in self.texts_:
            return words[codes]
        distinct, levels = pd.factorize(words)
        return pd.Categorical.from_codes(distinct[codes], categories=levels)

    def _predict(self, method: str, X: Any) -> Any:
        predict = getattr(self.model_, method)
        found = predict(X, **({"thread_count": 1} if "thread_count" in inspect.signature(predict).parameters else {}))
        return found.ravel() if method == "predict" and found.shape[1:] == (1,) else found


_WRAPPERS: dict[str, type[Booster]] = {"lightgbm": LightGBM, "xgboost": XGBoost, "catboost": CatBoost}


def wrapper_for(value: Any) -> type[Booster] | None:
    """The class that wraps this object, if it is an estimator of one of the libraries or of a subclass."""
    libraries = (base.__module__.partition(".")[0] for base in type(value).__mro__)
    return next(filter(None, map(_WRAPPERS.get, libraries)), None) if hasattr(value, "fit") else None


def wrap_boosters(value: Any) -> Any:
    """The value with each booster in it wrapped. The original is not changed."""
    return _replaced(value, lambda part: wrapper(part) if (wrapper := wrapper_for(part)) else part)


def unwrap_boosters(value: Any) -> Any:
    """The reverse of `wrap_boosters`."""
    return _replaced(value, lambda part: part.estimator if isinstance(part, Booster) else part)


def _replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A shallow copy of the value, with `replace` applied to each of its innermost parts.

    Only scikit-learn's composites and our selector are opened: the user's may call more than `fit` and `predict`.
    """
    if type(value) in (list, tuple):
        return type(value)(_replaced(item, replace) for item in value)
    if type(value) is dict:
        return {key: _replaced(item, replace) for key, item in value.items()}
    composite = isinstance(value, Pipeline) or type(value).__module__.startswith(("sklearn.", "mcpbench.selection"))
    if not composite or not hasattr(value, "fit") or isinstance(value, FrozenEstimator):
        return replace(value)
    value = copy.copy(value)
    vars(value).update(_replaced(value.get_params(deep=False), replace))
    return value


def _is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column.dtype)


def _accepted_names(columns: list[Any], refused: str) -> dict[Any, str]:
    """A name that the library accepts for each column: its own where possible, and never another column's."""
    taken, names = set(columns), {}
    for column in columns:
        name = re.sub(refused, "_", str(column)) or "_"
        while name != column and name in taken:
            name += "_"
        taken.add(name)
        names[column] = name
    return names
