"""What the classifiers share: checking arguments and weights, and turning X and y into codes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.learners import encoding
from mcpbench.learners.contingency import CodedRows

_CELLS_AT_ONCE = 1_000_000
_MOST_COPIES = 2_000_000
_LARGEST_COUNT = 2.0**40
_WEIGHT_STEP = 2.0**-20


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that learns from codes."""

    feature_score: ClassVar[str]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a DataFrame or array, which may hold text, categories, dates and missing values.

        A whole `sample_weight` is so many copies of its row. Other weights are relative, and their scale is ignored.
        """
        self._check_parameters()
        X = self._checked(X, reset=True)
        classes, labels = _encode_target(y, len(X))
        counts = origin = None
        if sample_weight is not None:
            given = _checked_weights(sample_weight, len(X))
            origin = np.flatnonzero(given)
            X = X.take(origin, axis=0)
            counts = _weights_as_rows(given[origin])
            present, positions = np.unique(labels[origin], return_inverse=True)
            classes, labels = classes[present], positions.astype(np.int32)
        names = X.columns if isinstance(X, pd.DataFrame) else [f"x{i}" for i in range(X.shape[1])]
        codes = np.empty(X.shape[::-1], np.uint16)
        self._columns: list[encoding.Column] = []
        for i, values in enumerate(_series(X)):
            column, codes[i] = encoding.learn(values, str(names[i]), counts)
            self._columns.append(column)
        self.classes_ = classes
        if counts is not None and self._samples_rows() and _are_whole(counts) and counts.sum() <= _MOST_COPIES:
            copies = counts.astype(np.intp)
            codes = codes.repeat(copies, axis=1)
            labels = labels.repeat(copies)
            counts = origin = None
        self._learn(CodedRows(codes, self._nominal(), labels, len(classes), counts), origin)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return a row of probabilities for each row of X, in the order of `classes_`. No probability is zero."""
        codes = self._encode(X)
        probabilities = np.empty((codes.shape[1], len(self.classes_)))
        for rows, batch in self._batches(codes):
            probabilities[rows] = batch
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        codes = self._encode(X)
        return self.classes_[np.concatenate([batch.argmax(axis=1) for _, batch in self._batches(codes)])]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _learn(self, sample: CodedRows, origin: np.ndarray | None) -> None:
        """Fit the model. `origin` has each row's position in X, if rows of zero weight may have been dropped."""

    @abstractmethod
    def _probabilities(self, codes: np.ndarray) -> np.ndarray: ...

    def _samples_rows(self) -> bool:
        """Return whether the fit samples rows, so that a whole weight must become separate copies of its row."""
        return False

    def _nominal(self) -> np.ndarray:
        return np.array([isinstance(column, encoding.Nominal) for column in self._columns], dtype=bool)

    def _checked(self, X: Any, *, reset: bool) -> pd.DataFrame | np.ndarray:
        if isinstance(X, pd.DataFrame):
            if not len(X):
                raise InputError("X has no rows.")
        else:
            # Left to numpy, a list that mixes text and numbers would become all text.
            dtype = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _encode(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        codes = np.empty(X.shape[::-1], np.uint16)
        for i, (column, values) in enumerate(zip(self._columns, _series(X), strict=True)):
            codes[i] = column.encode(values)
        return codes

    def _batches(self, codes: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield probabilities a few rows at a time, so that `predict` never holds rows times classes."""
        step = _CELLS_AT_ONCE // len(self.classes_)
        for start in range(0, codes.shape[1], step):
            rows = slice(start, start + step)
            yield rows, self._probabilities(np.ascontiguousarray(codes[:, rows]))


def check_count(name: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: Any, most: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= most:
        raise InputError(f"{name} must be a number above 0 and at most {most:,}, not {value!r}.")


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"X has {n_rows:,} rows but sample_weight has shape {weights.shape}.")
    if weights.min() < 0:
        raise InputError("sample_weight holds a negative number.")
    if not weights.any():
        raise InputError("sample_weight is zero for every row.")
    return weights


def _are_whole(weights: np.ndarray) -> bool:
    return bool((weights == np.floor(weights)).all())


def _weights_as_rows(weights: np.ndarray) -> np.ndarray:
    """Return the number of rows that each positive weight stands for, since the learners' tests and limits count rows.

    Whole numbers are counts. Other weights are relative, so they are scaled to add up to Kish's effective sample size.
    They are rounded to binary fractions whose sums are exact: a count that should be zero then is, and ties stay ties.
    """
    if _are_whole(weights) and weights.max() <= _LARGEST_COUNT and weights.sum() <= _LARGEST_COUNT:
        return weights
    weights = weights / weights.max()
    return np.maximum(np.round(weights * (weights.sum() / (weights @ weights)) / _WEIGHT_STEP), 1) * _WEIGHT_STEP


def _series(X: pd.DataFrame | np.ndarray) -> Iterator[pd.Series]:
    if isinstance(X, pd.DataFrame):
        return (values for _, values in X.items())
    return (pd.Series(values, copy=False) for values in X.T)


def _encode_target(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each row's position among them. Hashing is far quicker than sorting text."""
    if y is None:
        raise InputError("This classifier requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series):
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(y):,}.")
    positions, uniques = pd.factorize(y)
    distinct = np.asarray(uniques)
    if positions.min() < 0:
        raise InputError("y contains NaN or another missing value. Drop the rows that have no class.")
    if distinct.dtype.kind == "f" and np.isinf(distinct).any():
        raise InputError("y contains infinity, which is not a class.")
    if any(isinstance(label, float | np.floating) and not label.is_integer() for label in distinct):
        raise InputError("Unknown label type: continuous. A classifier needs classes, but y holds fractions.")
    if len(distinct) > limits.CLASSES:
        raise InputError(f"y has {len(distinct):,} classes; the limit is {limits.CLASSES:,}.")
    try:
        classes, ranks = np.unique(distinct, return_inverse=True)
    except TypeError:
        raise InputError("y mixes labels that cannot be sorted together, such as text and numbers.") from None
    return classes, ranks.astype(np.int32)[positions]
