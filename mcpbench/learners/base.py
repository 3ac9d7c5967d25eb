"""What the classifiers share: checking arguments, and turning X and y into codes."""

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
from mcpbench.learners import encoding, weights
from mcpbench.learners.counting import Sample

_CELLS_AT_ONCE = 1_000_000
_MOST_COPIES = 2_000_000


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
            given = weights.checked(sample_weight, len(X))
            origin = np.flatnonzero(given)
            X, counts = X.take(origin, axis=0), weights.as_rows(given[origin])
            present, positions = np.unique(labels[origin], return_inverse=True)
            classes, labels = classes[present], positions.astype(np.int32)
        names = X.columns if isinstance(X, pd.DataFrame) else [f"x{i}" for i in range(X.shape[1])]
        codes = np.empty(X.shape[::-1], np.uint16)
        self._columns: list[encoding.Column] = []
        for i, values in enumerate(_series(X)):
            column, codes[i] = encoding.learn(values, str(names[i]), counts)
            self._columns.append(column)
        self.classes_ = classes
        if counts is not None and self._draws_rows() and weights.are_whole(counts) and counts.sum() <= _MOST_COPIES:
            copies = counts.astype(np.intp)
            codes, labels, counts, origin = codes.repeat(copies, axis=1), labels.repeat(copies), None, None
        self._learn(Sample(codes, self._nominal(), labels, len(classes), counts), origin)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """A row of probabilities for each row of X, in the order of `classes_`. None is zero."""
        codes = self._encode(X)
        probabilities = np.empty((codes.shape[1], len(self.classes_)))
        for rows, batch in self._batches(codes):
            probabilities[rows] = batch
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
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
    def _learn(self, sample: Sample, origin: np.ndarray | None) -> None:
        """`origin` has each row's position in X, if they may differ."""

    @abstractmethod
    def _probabilities(self, codes: np.ndarray) -> np.ndarray: ...

    def _draws_rows(self) -> bool:
        """Whether it deals rows out at random, so that a row's copies must be able to part."""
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
        """Probabilities a few rows at a time, so that `predict` never holds rows times classes."""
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


def _series(X: pd.DataFrame | np.ndarray) -> Iterator[pd.Series]:
    if isinstance(X, pd.DataFrame):
        return (values for _, values in X.items())
    return (pd.Series(values, copy=False) for values in X.T)


def _encode_target(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes and each row's position among them. Hashing is far quicker than sorting text."""
    if y is None:
        raise InputError("This classifier requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series):
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(y):,}.")
    positions, found = pd.factorize(y)
    distinct = np.asarray(found)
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
