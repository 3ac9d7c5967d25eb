"""The feature tests as a scikit-learn selector."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mcpbench.errors import InputError
from mcpbench.selection.base import Arrays, Batches, Settings, Study
from mcpbench.selection.fitted import EstimatorStudy
from mcpbench.selection.study import check_settings, studies
from mcpbench.task import Task

MOST_NUMERIC_CLASSES = 20  # a numeric target with more values is a quantity, unless the estimator is a classifier
KEPT_SCORES = 50_000_000  # permutations times features; past this, batches are computed twice instead of kept


class RandomizationSelector(SelectorMixin, BaseEstimator):
    """Keep the features that pass a randomization test, adjusted for having tried them all.

    The chance of keeping any feature for which the null hypothesis holds is at most `alpha`. X may be an array, a
    sparse matrix, or a DataFrame of mixed types with nulls.

    Parameters
    ----------
    estimator : estimator or None
        A built-in learner scores the features by its own evaluation function, and any other estimator is fitted.
        None scores by chi-square, against the quartiles of a continuous target.
    n_permutations : int
        The smallest p-value is 1 / (n_permutations + 1), or twice that for association with a fitted estimator.
    alpha : float
        The family-wise error rate.
    test : "association" or "reliance"
        Association asks whether a feature, taken alone, is related to the target. Reliance asks whether shuffling
        it hurts the estimator fitted on all the features.
    random_state : int, RandomState or None
        Seeds the permutations, any `random_state` of the estimator that is None, and numpy's global generator while
        the estimator runs.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        Higher is stronger.
    pvalues_ : ndarray of shape (n_features,)
        Adjusted by Westfall and Young's step-down method.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_permutations: int = 9999,
        alpha: float = 0.05,
        test: Literal["association", "reliance"] = "association",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_permutations = n_permutations
        self.alpha = alpha
        self.test = test
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Test every feature. With `groups`, a label for each row, one random row of each group is used."""
        check_settings(self.n_permutations, self.alpha, self.test, fitted=False)
        if self.estimator is not None and (isinstance(self.estimator, type) or not hasattr(self.estimator, "fit")):
            raise InputError(f"estimator must be None or an estimator object, not {self.estimator!r}.")
        X = self._validated(X, reset=True)
        y = _target(y, X.shape[0])
        groups = None if groups is None else _group_ids(groups, X.shape[0])
        settings = Settings(self._task(y), self.test, int(self.n_permutations), self.alpha, self._seed(), None)
        (study,) = studies({"estimator": self.estimator}, settings)
        if isinstance(study, EstimatorStudy):
            study = replace(study, as_array=not isinstance(X, pd.DataFrame))

        prepared = []
        start = 0
        for part in study.parts([str(position) for position in range(X.shape[1])]):
            prepared.append(study.prepare(_columns(X, start, start + len(part)), y, groups))
            start += len(part)
        loaded = study.load(prepared)
        findings = study.conclude(loaded, _batches(study, loaded, *X.shape))["estimator"]
        self.scores_, self.pvalues_, self._selected = findings.score, findings.p, findings.selected
        # As in scikit-learn's selectors, an array must then be finite if the estimator needs it, empty columns aside.
        self._finite = isinstance(X, np.ndarray) and not self._allows_nan() and ~pd.isna(X).all(axis=0)
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns, which may be none. A DataFrame keeps its index and dtypes."""
        kept = self.get_support(indices=True)
        X = self._validated(X, reset=False)
        if isinstance(X, np.ndarray) and np.any(self._finite):
            assert_all_finite(X[:, self._finite], input_name="X")
        return X.iloc[:, kept] if isinstance(X, pd.DataFrame) else X[:, kept]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "pvalues_")
        return self._selected

    def _validated(self, X: Any, reset: bool) -> Any:
        if not isinstance(X, pd.DataFrame):
            if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
                X = np.asarray(X, dtype=object)  # or numbers beside text would become text
            return validate_data(
                self, X, reset=reset, dtype=None, accept_sparse=["csr", "csc"], ensure_all_finite=False
            )
        if reset and 0 in X.shape:
            raise InputError(f"X has {X.shape[0]} rows and {X.shape[1]} columns, and needs at least one of each.")
        if reset and any(map(types.is_complex_dtype, X.dtypes)):
            raise InputError("Complex data not supported.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _task(self, y: np.ndarray) -> Task:
        try:
            kind = get_tags(self.estimator).estimator_type
        except AttributeError:  # None, or an estimator that does not follow scikit-learn's conventions
            kind = None
        if kind is None and hasattr(self.estimator, "predict_proba"):
            kind = "classifier"
        numeric = types.infer_dtype(y) in ("integer", "floating", "mixed-integer-float", "decimal")
        if kind == "regressor" and not numeric and y.dtype != bool:
            raise InputError("The estimator is a regressor, but y does not hold numbers.")
        many = numeric and len(pd.unique(y)) > MOST_NUMERIC_CLASSES
        if kind == "classifier" and many and (y % 1 != 0).any():
            # With a class for each value, every feature would get p = 1 however closely it follows y.
            raise InputError("The estimator is a classifier, but y is continuous. Use a regressor, or estimator=None.")
        return Task.REGRESSION if kind == "regressor" or (kind != "classifier" and many) else Task.CLASSIFICATION

    def _allows_nan(self) -> bool:
        """Return whether the estimator may be given missing values.

        Only a plain scikit-learn estimator's tag is trusted: a Pipeline's says no even if it imputes.
        """
        if not type(self.estimator).__module__.startswith("sklearn."):
            return True
        is_composite = any("__" in name for name in self.estimator.get_params())
        return is_composite or get_tags(self.estimator).input_tags.allow_nan

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self._allows_nan()
        tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _target(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise InputError("RandomizationSelector requires y to be passed, but the target y is None.")
    y = np.asarray(y)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows and y has {len(y):,}.")
    if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise InputError("y holds NaN, infinity or another missing value. Drop those rows first.")
    if (y == y[0]).all():
        warnings.warn("y has only one value, so no feature can be selected.", UserWarning, stacklevel=3)
    return y


def _group_ids(groups: Any, n_rows: int) -> np.ndarray:
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise InputError(f"groups must have one label for each of the {n_rows:,} rows, but has shape {groups.shape}.")
    if pd.isna(groups).any():
        raise InputError("groups has missing labels. Give those rows a group, or drop them.")
    return pd.factorize(groups)[0]


def _columns(X: Any, start: int, stop: int) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, start:stop]
    part = X[:, start:stop].toarray() if sparse.issparse(X) else X[:, start:stop]
    return pd.DataFrame(part, columns=range(start, stop))


def _batches(study: Study, loaded: Any, n_rows: int, n_features: int) -> Batches:
    def computed() -> Any:
        return (study.permute(loaded, start, stop) for start, stop in study.batches(n_rows, n_features))

    if study.settings.permutations * n_features > KEPT_SCORES:
        return computed
    kept: list[Arrays] = list(computed())
    return lambda: kept
