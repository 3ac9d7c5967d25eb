"""Wrappers that give LightGBM, XGBoost and CatBoost a frame in the form that their native categories need."""

import copy
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.class_weight import compute_sample_weight

from mcpbench.algorithms import lightgbm_parameters
from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.partition.inner_splits import hold_out
from mcpbench.portable.booster_columns import BoosterColumns, is_text
from mcpbench.utils.threads import allowed_threads

_THREADS = ("nthread", "nthreads", "num_thread", "num_threads")
_SEEDS = ("seed", "random_seed")
_CATBOOST_EARLY_STOPPING = ("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model", "eval_fraction")


class HeldOut(NamedTuple):
    """The rows on which a booster stops early."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None


def usual_held_out_share(rows: int) -> float:
    """Return the share of a training set to stop early on: a tenth, and up to a fifth to have 1,000 rows."""
    return float(np.clip(1000 / rows, 0.1, 0.2))


class Booster(Wrapper, ABC):
    """A wrapper that accepts any labels and column names, and frames whose categories differ. Arrays pass unchanged."""

    refused_in_names: ClassVar[str] = r"(?!)"
    __metadata_request__fit: ClassVar = {"sample_weight": True}  # a request on an instance would not outlive a clone

    @classmethod
    def settings(cls, given: Mapping[str, Any], seed: int) -> dict[str, Any]:
        """Return the parameters to set on top of those given, for one thread, a seed, no output and no files."""
        own = [given[name] for name in _SEEDS if given.get(name) is not None]
        own_seed = {"random_state": own[0]} if own else {}  # otherwise our random_state would override their seed
        return {"n_jobs": 1} | {name: 1 for name in _THREADS if name in given} | own_seed

    @classmethod
    def unfitted_copy(cls, estimator: Any) -> Any:
        return clone(estimator)

    def declared_categories(self) -> list[tuple[str, Any]]:
        """Return a (parameter, column) pair for each column, by name or position, that is declared categorical."""
        return []

    @property
    def takes_categories(self) -> bool:
        return True

    @property
    @abstractmethod
    def stops_early(self) -> bool:
        """Whether its parameters ask for early stopping."""

    @property
    def own_held_out_share(self) -> float | None:
        """The share of the rows that the library itself would hold out to stop early, if it would."""
        return None

    @property
    @abstractmethod
    def best_trees(self) -> int:
        """The number of trees with which the fitted model did best on the held-out rows."""

    @property
    def is_library_class(self) -> bool:
        """Whether the estimator is of the library's own class. A user's subclass might predict differently."""
        return type(self.estimator).__module__.partition(".")[0] in _WRAPPERS

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.unfitted_copy(self.estimator))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit it. If it is to stop early, that is on a random share of the rows, as their groups are not known here."""
        if not self.stops_early or self.own_held_out_share:
            return self.fit_stopping_early(X, y, sample_weight, None)
        y = np.ravel(y)
        keys = np.random.default_rng(0).random(len(y))
        sides = hold_out(keys, y if is_classifier(self) else None, None, None, usual_held_out_share(len(y)))
        weights = [None if sample_weight is None else np.asarray(sample_weight)[side] for side in sides]
        training, held = ((_safe_indexing(X, side), y[side], own) for side, own in zip(sides, weights, strict=True))
        return self.fit_stopping_early(*training, HeldOut(*held))

    def fit_stopping_early(self, X: Any, y: Any, sample_weight: Any, held: HeldOut | None) -> Self:
        """Fit it, with these rows to stop early on if there are any."""
        self.model_ = self.unfitted_copy(self.estimator)
        self.names_: dict[Any, str] | None = None
        if isinstance(X, pd.DataFrame):
            self.names_ = _accepted_names(list(X.columns), self.refused_in_names)
            self.levels_ = {name: column.astype("category").dtype for name, column in X.items() if is_text(column)}
            self._describe_columns(X, self.names_)
        if is_classifier(self) and len(pd.unique(np.ravel(y))) == 1:  # each library fails differently on one class
            self.model_ = DummyClassifier().fit(X, y)
        else:
            self._fit(self.library_frame(X), y, sample_weight, held and held._replace(X=self.library_frame(held.X)))
        return self

    @contextmanager
    def _threaded(self) -> Iterator[None]:
        """Give `model_` the allowed threads for one call. It keeps its own number, which an export then has."""
        if (threads := allowed_threads()) == 1:
            yield
            return
        given = self.model_.get_params()
        own = {name: given[name] for name in ("n_jobs", *_THREADS) if name in given}
        self.model_.set_params(**dict.fromkeys(own, threads))
        try:
            yield
        finally:
            self.model_.set_params(**own)

    def _fit(self, X: Any, y: Any, weight: Any, held: HeldOut | None) -> None:
        given = {} if weight is None else {"sample_weight": weight}
        with self._threaded():
            self.model_.fit(X, y, **given, **(self._validation_arguments(held) if held else {}))

    @abstractmethod
    def _validation_arguments(self, held: HeldOut) -> dict[str, Any]:
        """Return the keywords by which the library's `fit` takes the held-out rows."""

    def _call(self, method: str, X: Any) -> Any:
        if isinstance(self.model_, DummyClassifier):
            return super()._call(method, X)
        return self._predict(method, self.library_frame(X))

    def _predict(self, method: str, X: Any) -> Any:
        with self._threaded():
            return getattr(self.model_, method)(X)

    def _describe_columns(self, X: pd.DataFrame, names: Mapping[Any, str]) -> None:
        """Tell `model_` about the columns of the training frame. `names` are those that it will get them under."""

    @property
    def columns(self) -> BoosterColumns | None:
        """The names and the codes that it was fitted with, or None if it was fitted on an array."""
        return None if self.names_ is None else BoosterColumns(self.names_, self.levels_)

    def library_frame(self, X: Any) -> Any:
        """Return the frame in the form that the library's `model_` takes. A frame in that form stays the same."""
        return X if (columns := self.columns) is None else columns.transform(X)


class LightGBM(Booster):
    refused_in_names = r'[\s",:\[\]{}]'  # it turns spaces into underscores itself, which can make two names one

    @classmethod
    def settings(cls, given: Mapping[str, Any], seed: int) -> dict[str, Any]:
        quiet = {} if {"verbose", "verbosity"} & set(given) else {"verbose": -1}
        # Left alone, it picks the layout of its histograms by timing both, and their sums can round differently.
        layout = {} if {"force_row_wise", "force_col_wise"} & set(given) else {"force_col_wise": True}
        if "deterministic" not in given and lightgbm_parameters.by_main_name(given).get("device_type", "cpu") == "cpu":
            layout |= {"deterministic": True}  # otherwise its sums depend on the number of threads
        return lightgbm_parameters.overruled_defaults(given) | super().settings(given, seed) | quiet | layout

    def declared_categories(self) -> list[tuple[str, Any]]:
        return lightgbm_parameters.declared_categories(self.get_params())

    @property
    def stops_early(self) -> bool:
        return lightgbm_parameters.stops_early(self.get_params())

    @property
    def best_trees(self) -> int:
        return int(self.model_.best_iteration_ or self.model_.n_iter_)

    def _validation_arguments(self, held: HeldOut) -> dict[str, Any]:
        given = {"eval_X": held.X, "eval_y": held.y, "eval_sample_weight": [held.weights]}
        return given | ({"eval_class_weight": [self.model_.class_weight]} if is_classifier(self) else {})

    def _describe_columns(self, X: pd.DataFrame, names: Mapping[Any, str]) -> None:
        """Make the declared columns categories too, since LightGBM ignores the parameter if a frame has any."""
        for _, column in self.declared_categories():
            name = column if isinstance(column, str) else X.columns[column]
            if name in names:  # selection may have dropped it
                self.levels_[name] = X[name].astype("category").cat.as_unordered().dtype
        aliases = lightgbm_parameters.aliases()["categorical_feature"]
        given = self.model_.get_params(deep=False)
        if given.keys() & aliases:
            self.model_ = type(self.model_)(**{name: value for name, value in given.items() if name not in aliases})

    def _fit(self, X: Any, y: Any, weight: Any, held: HeldOut | None) -> None:
        given = self.model_.get_params()
        self.model_.set_params(**lightgbm_parameters.overruled_defaults(given))  # a search may have set an alias
        if is_classifier(self) and lightgbm_parameters.has_output_for_each_class(given):
            self.model_.set_params(num_class=len(np.unique(y)))  # it sets this itself only for three or more
        super()._fit(X, y, weight, held)

    def _predict(self, method: str, X: Any) -> Any:
        output = super()._predict(method, X)
        is_pair = method == "decision_function" and output.shape[1:] == (2,)  # scikit-learn expects one margin for two
        return output[:, 1] - output[:, 0] if is_pair else output


class XGBoost(Booster):
    refused_in_names = r"[\[\]<]"

    @property
    def takes_categories(self) -> bool:
        given = self.get_params()
        return given.get("booster") != "gblinear" and given.get("tree_method") != "exact"

    @property
    def stops_early(self) -> bool:
        given = self.get_params()
        callbacks = [type(callback).__name__ for callback in given.get("callbacks") or ()]
        return bool(given.get("early_stopping_rounds")) or "EarlyStopping" in callbacks

    @property
    def best_trees(self) -> int:
        return int(self.model_.best_iteration) + 1

    def _validation_arguments(self, held: HeldOut) -> dict[str, Any]:
        return {"eval_set": [(held.X, held.y)], "sample_weight_eval_set": [held.weights], "verbose": False}

    def _describe_columns(self, X: pd.DataFrame, names: Mapping[Any, str]) -> None:
        given = self.get_params()
        changed: dict[str, Any] = {"enable_categorical": True} if self.levels_ else {}
        if isinstance(signs := given.get("monotone_constraints"), Mapping):
            changed["monotone_constraints"] = {names.get(name, name): sign for name, sign in signs.items()}
        elif isinstance(signs, list):  # YAML has no tuples
            changed["monotone_constraints"] = tuple(signs)
        if isinstance(sets := given.get("interaction_constraints"), list | tuple):
            renamed = dict(enumerate(names.values())) | dict(names)  # with a frame, it takes only names
            changed["interaction_constraints"] = [[renamed.get(column, column) for column in group] for group in sets]
        self.model_.set_params(**changed)

    def _fit(self, X: Any, y: Any, weight: Any, held: HeldOut | None) -> None:
        if is_classifier(self):
            if (by_class := self.get_params().get("class_weight")) is not None:  # it would ignore this
                weight = _with_class_weights(by_class, y, weight)
                held = held and held._replace(weights=_with_class_weights(by_class, held.y, held.weights))
                self.model_.set_params(class_weight=None)
            self.classes_, y = np.unique(y, return_inverse=True)  # it needs labels from 0 to k - 1
            held = held and held._replace(y=np.searchsorted(self.classes_, held.y))
            if str(self.get_params().get("objective")).startswith("multi:"):
                self.model_.set_params(num_class=len(self.classes_))  # it sets this itself only for three or more
        super()._fit(X, y, weight, held)

    def _predict(self, method: str, X: Any) -> Any:
        output = super()._predict(method, X)
        if method != "predict" or not is_classifier(self):
            return output
        # With multi:softprob and two classes, it marks the predicted class in a column for each.
        return self.classes_[output.argmax(axis=1) if output.ndim == 2 else output]


class CatBoost(Booster):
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

    def declared_categories(self) -> list[tuple[str, Any]]:
        return [("cat_features", column) for column in self.get_params().get("cat_features", ())]

    @property
    def stops_early(self) -> bool:
        return any(map(self.get_params().get, _CATBOOST_EARLY_STOPPING))

    @property
    def own_held_out_share(self) -> float | None:
        return self.get_params().get("eval_fraction") or None

    @property
    def best_trees(self) -> int:
        return int(self.model_.get_best_iteration()) + 1

    @contextmanager
    def _threaded(self) -> Iterator[None]:
        """Set the threads for a fit. A fitted model refuses new parameters, so `_predict` passes its own."""
        if (threads := allowed_threads()) > 1:
            self.model_.set_params(thread_count=threads)
        yield

    def _fit(self, X: Any, y: Any, weight: Any, held: HeldOut | None) -> None:
        if held and self.own_held_out_share:  # it refuses to be given both
            given = {name: value for name, value in self.model_.get_params().items() if name != "eval_fraction"}
            self.model_ = type(self.model_)(**given)
        super()._fit(X, y, weight, held)

    def _validation_arguments(self, held: HeldOut) -> dict[str, Any]:
        from catboost import Pool

        columns = {name: self.model_.get_params().get(name) for name in ("cat_features", "text_features")}
        return {"eval_set": Pool(held.X, held.y, weight=held.weights, thread_count=1, **columns)}

    def _describe_columns(self, X: pd.DataFrame, names: Mapping[Any, str]) -> None:
        columns = list(names)

        def listed(parameter: str) -> list[Any]:
            return [item if isinstance(item, str) else columns[item] for item in self.get_params().get(parameter, ())]

        self.texts_ = set(listed("text_features"))
        nominal = {name for name, dtype in self.levels_.items() if not dtype.ordered}
        self.nominal_ = (nominal | set(listed("cat_features"))) - self.texts_
        self.model_.set_params(cat_features=[index for index, name in enumerate(columns) if name in self.nominal_])

    @property
    def columns(self) -> BoosterColumns | None:
        return None if self.names_ is None else BoosterColumns(self.names_, self.levels_, self.nominal_, self.texts_)

    def _predict(self, method: str, X: Any) -> Any:
        predict = getattr(self.model_, method)
        takes_threads = "thread_count" in inspect.signature(predict).parameters
        output = predict(X, thread_count=allowed_threads()) if takes_threads else predict(X)
        return output.ravel() if method == "predict" and output.shape[1:] == (1,) else output


_WRAPPERS: dict[str, type[Booster]] = {"lightgbm": LightGBM, "xgboost": XGBoost, "catboost": CatBoost}


def wrapper_for(value: Any) -> type[Booster] | None:
    """Return the wrapper class for an estimator of one of the three libraries, or for a subclass. Else None."""
    libraries = (base.__module__.partition(".")[0] for base in type(value).__mro__)
    return next(filter(None, map(_WRAPPERS.get, libraries)), None) if hasattr(value, "fit") else None


def wrap_boosters(value: Any) -> Any:
    """Return the value with each booster in it wrapped. The original is not changed."""
    return _map_parts(value, lambda part: wrapper(part) if (wrapper := wrapper_for(part)) else part)


def unwrap_boosters(value: Any) -> Any:
    """Undo `wrap_boosters`."""
    return _map_parts(value, lambda part: part.estimator if isinstance(part, Booster) else part)


def _map_parts(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Return a shallow copy of the value, with `replace` applied to each of its innermost parts.

    Only scikit-learn's composites and our selector are opened: the user's may call more than `fit` and `predict`.
    """
    if type(value) in (list, tuple):
        return type(value)(_map_parts(item, replace) for item in value)
    if type(value) is dict:
        return {key: _map_parts(item, replace) for key, item in value.items()}
    composite = isinstance(value, Pipeline) or type(value).__module__.startswith(("sklearn.", "mcpbench.selection"))
    if not composite or not hasattr(value, "fit") or isinstance(value, FrozenEstimator):
        return replace(value)
    value = copy.copy(value)
    vars(value).update(_map_parts(value.get_params(deep=False), replace))
    return value


def _with_class_weights(by_class: Any, y: Any, weights: Any) -> np.ndarray:
    return compute_sample_weight(by_class, y) * (1 if weights is None else weights)


def _accepted_names(columns: list[Any], refused: str) -> dict[Any, str]:
    """Map each column to a name that the library accepts: its own where possible, and never another column's."""
    taken = set(columns)
    names = {}
    for column in columns:
        name = re.sub(refused, "_", str(column)) or "_"
        while name != column and name in taken:
            name += "_"
        taken.add(name)
        names[column] = name
    return names
