"""Fit and query an estimator that we know nothing about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone

from mcpbench.errors import InputError

# Libraries whose estimators treat all columns alike unless a parameter says otherwise.
KNOWN_LIBRARIES = {"builtins", "numpy", "pandas", "scipy", "sklearn", "mcpbench", "lightgbm", "xgboost", "catboost"}
COLUMN_COUNTS = {"n_components", "n_clusters", "max_features", "n_features_to_select", "min_features_to_select", "k"}
NOT_COLUMNS = {"hidden_layer_sizes", "feature_range", "quantile_range", "ngram_range", "param_grid", "Cs", "alphas"}


def takes_any_columns(estimator: Any, features: Sequence[Any]) -> bool:
    """Whether it is surely safe to hand the estimator fewer columns, or the same ones in another order.

    Not if a parameter holds a column's name, positions or a number of columns, nor if it has the user's own code.
    """
    names = set(features)
    for parameter, value, listed in _contents(estimator):
        if isinstance(value, str):
            refers = listed and value in names
        elif isinstance(value, Integral | np.bool_):
            refers = parameter not in NOT_COLUMNS if listed else parameter in COLUMN_COUNTS and int(value) > 1
        else:
            home = getattr(value, "__module__", None) or type(value).__module__
            refers = isinstance(value, slice) or home.partition(".")[0] not in KNOWN_LIBRARIES
        if refers:
            return False
    return True


def _contents(value: Any, parameter: str = "", listed: bool = False) -> Iterator[tuple[str, Any, bool]]:
    """Everything in an estimator's parameters: (the parameter's name, a value, whether it is inside a collection)."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield parameter, value, False
        for name, inner in value.get_params(deep=False).items():
            if name in ("steps", "transformers", "transformer_list", "estimators") and isinstance(inner, list):
                inner = [step[1:] if isinstance(step, tuple) else step for step in inner]  # without the steps' names
            yield from _contents(inner, name)
    elif isinstance(value, Mapping):
        for name in value:
            if isinstance(name, str):
                yield parameter, name, True
    elif isinstance(value, list | tuple | range | np.ndarray | pd.Index):
        for inner in value:
            yield from _contents(inner, parameter, True)
    else:
        yield parameter, value, listed


def held_constant(X: pd.DataFrame, keep: int, typical: pd.DataFrame) -> pd.DataFrame:
    """The frame with every column but one set to its value in the one row of `typical`."""
    frame = typical.iloc[np.zeros(len(X), np.intp)].reset_index(drop=True)
    frame.isetitem(keep, X.iloc[:, keep].array)
    return frame


def typical_row(X: pd.DataFrame) -> pd.DataFrame:
    """One row with each column's first value that is not missing, in the same dtypes."""
    firsts = [column.iloc[[int(column.notna().argmax())]].reset_index(drop=True) for _, column in X.items()]
    return pd.concat(firsts, axis=1)


@dataclass(frozen=True)
class Model:
    """A fitted copy of the user's estimator."""

    fitted: Any
    classes: pd.Index | None  # the labels in the order of their codes; None for regression
    as_array: bool

    @classmethod
    def fit(
        cls, estimator: Any, X: pd.DataFrame, y: np.ndarray, classes: pd.Index | None, seed: int, as_array: bool
    ) -> "Model":
        copy = clone(estimator, safe=False)
        if hasattr(copy, "get_params"):
            unset = [
                name for name, value in copy.get_params().items() if name.endswith("random_state") and value is None
            ]
            if unset:
                copy.set_params(**dict.fromkeys(unset, seed))
        copy.fit(X.to_numpy() if as_array else X, y)
        return cls(copy, classes, as_array)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """A column of predictions, or a column of probabilities for each class."""
        rows = X.to_numpy() if self.as_array else X
        if self.classes is None:
            predictions = np.asarray(self.fitted.predict(rows), np.float64).reshape(len(X), 1)
        else:
            predictions = self._probabilities(rows, self.classes)
        if not np.isfinite(predictions).all():
            raise InputError("its predictions hold NaN or infinity")
        return predictions

    def _probabilities(self, rows: Any, classes: pd.Index) -> np.ndarray:
        out = np.zeros((len(rows), len(classes)))
        known = getattr(self.fitted, "classes_", None)
        if known is not None and hasattr(self.fitted, "predict_proba"):
            out[:, _positions(known, classes)] = self.fitted.predict_proba(rows)
            return out
        if known is not None and hasattr(self.fitted, "decision_function"):
            # Margins move even when the predicted class does not, so a weak feature still shows.
            margins = np.asarray(self.fitted.decision_function(rows), np.float64).reshape(len(rows), -1)
            if margins.shape[1] == 1:
                margins = np.hstack([-margins, margins])
            if margins.shape[1] == len(known) and getattr(self.fitted, "decision_function_shape", "") != "ovo":
                out[:, _positions(known, classes)] = softmax(margins, axis=1)
                return out
        out[np.arange(len(rows)), _positions(self.fitted.predict(rows), classes)] = 1
        return out


def _positions(labels: Any, classes: pd.Index) -> np.ndarray:
    positions = classes.get_indexer(pd.Index(np.ravel(labels), dtype=object))
    if (positions < 0).any():
        raise InputError("it predicts a label that the target does not have")
    return positions
