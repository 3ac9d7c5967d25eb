"""The transformers that turn a frame with text into numbers."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

DENSE_LEVELS = 50
DENSE_COLUMNS = 2000  # of one-hot levels: 160 MB for 10,000 rows
DENSE_CELLS = 250_000_000
FEWEST_LEVELS = 3
SPARSE_SHARE = 0.5  # a matrix with more of its cells filled is kept dense
FITTED_CELLS = 8_000_000  # of numbers at once, since finding medians and scales takes several copies of them
CELLS_AT_ONCE = 1_000_000


class CommonLevels(TransformerMixin, BaseEstimator):
    """An encoder that numbers each nominal column's commonest levels, pools the others, and ranks ordinal columns.

    Unseen levels join the pooled ones. It works on category codes, many times faster than scikit-learn's encoders.
    With `in_all`, each column keeps fewer than `most` levels if one-hot encoding would make more columns than that.
    """

    def __init__(self, most: int = DENSE_LEVELS, in_all: int | None = None) -> None:
        self.most = most
        self.in_all = in_all

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.levels_: dict[Any, pd.Index] = {}
        self.empty_ = {name for name, column in X.items() if column.isna().all()}
        for name, column in X.items():
            if isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered:
                counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
                self.levels_[name] = pd.Index(counts.index[counts > 0][: self.most].to_numpy())
        if self.in_all is not None:
            most = self.most
            sizes = np.array([len(levels) for levels in self.levels_.values()])
            while most > FEWEST_LEVELS and np.minimum(sizes, most).sum() > self.in_all:
                most -= 1
            self.levels_ = {name: levels[:most] for name, levels in self.levels_.items()}
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({name: self._encode(name, column) for name, column in X.items()}, copy=False)

    def _encode(self, name: Any, column: pd.Series) -> Any:
        if name in self.empty_:
            return np.zeros(len(column))
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return column.to_numpy(dtype=float)
        codes = column.cat.codes.to_numpy()
        if name not in self.levels_:
            return np.where(codes < 0, np.nan, codes)
        other = len(self.levels_[name])
        known = self.levels_[name].get_indexer(column.cat.categories)
        recode = np.append(np.where(known < 0, other, known), other + 1)  # missing is code -1, so the last entry
        return pd.Categorical.from_codes(recode[codes], categories=pd.RangeIndex(other + 2))


class OneHot(TransformerMixin, BaseEstimator):
    """An encoder that outputs the numeric columns as `numbers` transforms them, then one-hot nominal columns.

    `numbers` must treat each column by itself, and put any columns that it adds last: on a large table, a copy of it is
    fitted to each batch of columns.
    """

    def __init__(self, numbers: Any, sparse: Literal["always", "if large", "never"]) -> None:
        self.numbers = numbers
        self.sparse = sparse

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        numbers = X.select_dtypes(exclude="category")
        levels = X.select_dtypes("category")
        width = sum(len(dtype.categories) for dtype in levels.dtypes)
        large = width > DENSE_COLUMNS or width * len(X) > DENSE_CELLS
        may_be_sparse = self.sparse == "always" or (self.sparse == "if large" and large)
        for_numbers = FunctionTransformer() if self.numbers == "passthrough" else self.numbers
        at_once = max(1, FITTED_CELLS // len(X))
        batches = [numbers.iloc[:, start : start + at_once] for start in range(0, numbers.shape[1], at_once)]
        self.numbers_ = [(clone(for_numbers).fit(batch), list(batch)) for batch in batches]
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=may_be_sparse)
        self.levels_ = [(encoder.fit(levels), list(levels))] if levels.shape[1] else []
        parts = self._parts(X.iloc[:1])
        filled = sum(part.nnz if sparse.issparse(part) else part.size for part in parts)
        self.sparse_ = any(map(sparse.issparse, parts)) and filled < SPARSE_SHARE * sum(p.shape[1] for p in parts)
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        """Encode some rows at a time, straight into the result: joining whole parts takes four times its memory."""
        step = max(1, CELLS_AT_ONCE // X.shape[1])
        if len(X) <= step:
            return self._joined(X)
        chunks = (self._joined(X.iloc[start : start + step]) for start in range(0, len(X), step))
        return _stacked_sparse(chunks, len(X), 2 * X.size) if self.sparse_ else _stacked_dense(chunks, len(X))

    def _parts(self, X: pd.DataFrame) -> list[Any]:
        batches = [np.hsplit(np.asarray(step.transform(X[columns])), [len(columns)]) for step, columns in self.numbers_]
        numbers = [np.hstack([*(own for own, _ in batches), *(added for _, added in batches)])] if batches else []
        return numbers + [step.transform(X[columns]) for step, columns in self.levels_]

    def _joined(self, X: pd.DataFrame) -> Any:
        if self.sparse_:
            return sparse.hstack([sparse.csr_matrix(part) for part in self._parts(X)], format="csr")
        return np.hstack([part.toarray() if sparse.issparse(part) else part for part in self._parts(X)])


def _stacked_dense(chunks: Iterator[np.ndarray], rows: int) -> np.ndarray:
    first = next(chunks)
    stacked = np.empty((rows, first.shape[1]), first.dtype)
    stop = 0
    for chunk in chain([first], chunks):
        stacked[stop : (stop := stop + len(chunk))] = chunk
    return stacked


def _stacked_sparse(chunks: Iterator[sparse.csr_matrix], rows: int, most_entries: int) -> sparse.csr_matrix:
    """Stack the chunks in arrays sized for the worst case. Pages that are never written take no memory."""
    values = np.empty(most_entries)
    columns = np.empty(most_entries, np.int32)
    starts = [np.zeros(1, np.int64)]
    for chunk in chunks:
        filled = slice(starts[-1][-1], starts[-1][-1] + chunk.nnz)
        values[filled] = chunk.data
        columns[filled] = chunk.indices
        starts.append(filled.start + chunk.indptr[1:])
    for array in (values, columns):
        array.resize(filled.stop, refcheck=False)  # scipy would copy a view that is this much shorter than its array
    return sparse.csr_matrix((values, columns, np.concatenate(starts)), shape=(rows, chunk.shape[1]))
