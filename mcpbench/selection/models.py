"""Fitting an arbitrary estimator, and getting its predictions in one form."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_selector

from mcpbench.errors import InputError
from mcpbench.routing import fit_routed

# Libraries whose estimators treat all columns alike unless a parameter says otherwise.
KNOWN_LIBRARIES = {"builtins", "numpy", "pandas", "scipy", "sklearn", "mcpbench", "lightgbm", "xgboost", "catboost"}
COLUMN_COUNTS = {"n_components", "n_clusters", "max_features", "n_features_to_select", "min_features_to_select", "k"}
STEPS = {"steps", "transformers", "transformer_list", "estimators"}
GRIDS = {"param_grid", "param_distributions"}
UNRELATED_TO_COLUMNS = {"class_weight", "hidden_layer_sizes", "feature_range", "quantile_range", "Cs", "alphas", "cv"}


def takes_any_columns(value: Any, parameter: str = "") -> bool:
    """Return whether it is surely safe to give an estimator fewer columns, or the same ones in another order.

    It is not if it has the user's own code, or a parameter that counts columns or could list their names or positions.
    """
    if parameter in UNRELATED_TO_COLUMNS:
        return True
    if isinstance(value, list | tuple) and parameter in STEPS:  # (name, estimator) or (name, estimator, columns)
        return all(takes_any_columns(step[1]) and all(map(_selects_by_type, step[2:])) for step in value)
    if isinstance(value, list) and parameter in GRIDS:
        return all(takes_any_columns(grid, parameter) for grid in value)
    if isinstance(value, Mapping) and parameter in GRIDS:
        grid = {name.rpartition("__")[2]: choices for name, choices in value.items()}
        return all(
            takes_any_columns(choice, name)
            for name, choices in grid.items()
            for choice in (choices if isinstance(choices, Iterable) else [choices])
        )
    if isinstance(value, Integral):
        return parameter not in COLUMN_COUNTS or int(value) <= 1
    if isinstance(value, list | tuple | set | range | Mapping | np.ndarray | pd.Index):
        return len(value) == 0
    home = getattr(value, "__module__", None) or type(value).__module__
    if home.partition(".")[0] not in KNOWN_LIBRARIES:
        return False
    parameters = value.get_params(deep=False) if hasattr(value, "get_params") and not isinstance(value, type) else {}
    return all(takes_any_columns(inner, name) for name, inner in parameters.items())


def _selects_by_type(columns: Any) -> bool:
    return isinstance(columns, make_column_selector) and columns.pattern is None


def held_constant(X: pd.DataFrame, keep: int, typical: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with every column but one set to its value in the one row of `typical`."""
    frame = typical.iloc[np.zeros(len(X), np.intp)].reset_index(drop=True)
    frame.isetitem(keep, X.iloc[:, keep].array)
    return frame


def typical_row(X: pd.DataFrame) -> pd.DataFrame:
    """Return one row with each column's first value that is not missing, in the same dtypes."""
    firsts = [column.iloc[[int(column.notna().argmax())]].reset_index(drop=True) for _, column in X.items()]
    return pd.concat(firsts, axis=1)


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed numpy's global generator, then restore it. It seeds what no `random_state` reaches, such as a splitter."""
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)


def fit_clone(estimator: Any, X: Any, y: np.ndarray, groups: np.ndarray | None, seed: int) -> Any:
    """Fit a clone of the estimator, with `seed` for each `random_state` that is None."""
    copy = clone(estimator, safe=False)
    parameters = copy.get_params() if hasattr(copy, "get_params") else {}
    if unset := [name for name, value in parameters.items() if name.endswith("random_state") and value is None]:
        copy.set_params(**dict.fromkeys(unset, seed))
    fit_routed(copy, X, y, groups)
    return copy


@dataclass(frozen=True)
class FittedClone:
    """A fitted copy of the user's estimator."""

    fitted: Any
    classes: dict[Any, int] | None  # from label to code; None for regression
    as_array: bool

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return a column of predictions, or a column of probabilities for each class."""
        rows = own_copy(X, self.as_array)
        if self.classes is None:
            predictions = np.asarray(self.fitted.predict(rows), np.float64).reshape(len(X), 1)
        else:
            predictions = self._probabilities(rows, self.classes)
        if not np.isfinite(predictions).all():
            raise InputError("its predictions hold NaN or infinity")
        return predictions

    def _probabilities(self, rows: Any, classes: dict[Any, int]) -> np.ndarray:
        out = np.zeros((len(rows), len(classes)))
        known = getattr(self.fitted, "classes_", None)
        if known is not None and hasattr(self.fitted, "predict_proba"):
            probabilities = np.asarray(self.fitted.predict_proba(rows))
            if probabilities.shape != (len(rows), len(known)):
                raise InputError(f"predict_proba returned shape {probabilities.shape} for {len(known)} classes")
            out[:, _positions(known, classes)] = probabilities
            return out
        if known is not None and hasattr(self.fitted, "decision_function"):
            # Margins move even when the predicted class does not, so a weak feature still shows.
            margins = np.asarray(self.fitted.decision_function(rows.copy()), np.float64).reshape(len(rows), -1)
            if margins.shape[1] == 1:
                margins = np.hstack([-margins, margins])
            if margins.shape[1] == len(known) and (len(known) == 2 or not _has_pairwise_margins(self.fitted)):
                out[:, _positions(known, classes)] = softmax(margins, axis=1)
                return out
        out[np.arange(len(rows)), _positions(self.fitted.predict(rows), classes)] = 1
        return out


def own_copy(X: pd.DataFrame, as_array: bool) -> Any:
    """Return a copy of the rows for one call, since an estimator may write to its input."""
    return X.to_numpy(copy=True) if as_array else X.copy()


def _has_pairwise_margins(fitted: Any) -> bool:
    """Return whether `decision_function` has a column per pair of classes. With three, its shape cannot tell."""
    fitted = getattr(fitted, "best_estimator_", fitted)  # the SVM may be inside a search or a Pipeline
    parameters = fitted.get_params() if hasattr(fitted, "get_params") else {}
    return any(name.endswith("decision_function_shape") and value == "ovo" for name, value in parameters.items())


def _positions(labels: Any, classes: dict[Any, int]) -> np.ndarray:
    try:
        return np.array([classes[label] for label in np.ravel(labels)])
    except KeyError as error:
        raise InputError("it predicts a label that the target does not have") from error
