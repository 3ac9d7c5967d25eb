"""The preprocessing that `preprocess: auto` puts before an estimator. It is fitted inside each training block."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils import get_tags

from mcpbench.selection import RandomizationSelector

BOOSTING_LEVELS = 250  # its 255 bins must also hold "other" and missing
SPARSE_LEVELS = 10_000
DENSE_LEVELS = 50


class CommonLevels(TransformerMixin, BaseEstimator):
    """Number each nominal column's commonest levels, pool the rest with unseen ones, and rank ordinal columns.

    scikit-learn's encoders look up text row by row. Working on the category codes is many times faster.
    """

    def __init__(self, most: int = DENSE_LEVELS) -> None:
        self.most = most

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.levels_: dict[Any, pd.Index] = {}
        self.empty_ = {name for name, column in X.items() if column.isna().all()}
        for name, column in X.items():
            if isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered:
                counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
                self.levels_[name] = pd.Index(counts.index[counts > 0][: self.most].to_numpy())
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({f"x{i}": self._encode(name, column) for i, (name, column) in enumerate(X.items())})

    def _encode(self, name: Any, column: pd.Series) -> Any:
        if name in self.empty_:
            return np.zeros(len(column))
        if not isinstance(column.dtype, pd.CategoricalDtype):
            return column.to_numpy(dtype=float)
        codes = column.cat.codes.to_numpy()
        if name not in self.levels_:
            return np.where(codes < 0, np.nan, codes)
        other = len(self.levels_[name])
        found = self.levels_[name].get_indexer(column.cat.categories)
        recode = np.append(np.where(found < 0, other, found), other + 1)  # missing is code -1, so the last entry
        return pd.Categorical.from_codes(recode[codes], categories=pd.RangeIndex(other + 2))


def with_encoding(estimator: Any) -> Any:
    """The estimator behind the encoding that suits it, or itself if it reads mixed DataFrames."""
    core = _searched(estimator)
    parts = _parts(core)
    if _reads_frames(core) or any(map(_encodes, parts)):
        return estimator
    if isinstance(core, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        return Pipeline([("levels", CommonLevels(BOOSTING_LEVELS)), ("model", estimator)])
    # Sparse input breaks many estimators, so only those known to take it get every level.
    sparse = isinstance(core, LogisticRegression) or (isinstance(core, Ridge) and core.solver == "auto")
    positive = hasattr(core, "__sklearn_tags__") and get_tags(core).input_tags.positive_only
    imputer = SimpleImputer(strategy="median", add_indicator=True)
    numbers: Any = make_pipeline(imputer, MinMaxScaler(clip=True) if positive else StandardScaler())
    if any(map(_preprocesses, parts)):
        # Its own steps may be the very thing that is compared, so it gets only what it could not run without.
        numbers = "passthrough" if any(type(part).__name__.endswith("Imputer") for part in parts) else imputer
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse)
    columns = ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_exclude="category")),
            ("levels", one_hot, make_column_selector(dtype_include="category")),
        ],
        sparse_threshold=0.5 if sparse else 0,
    )
    levels = CommonLevels(SPARSE_LEVELS if sparse else DENSE_LEVELS)
    return Pipeline([("levels", levels), ("columns", columns), ("model", estimator)])


def _searched(estimator: Any) -> Any:
    """A parameter search hands its input on unchanged, so the estimator inside it decides the encoding."""
    while hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions"):
        estimator = estimator.estimator
    return estimator


def _reads_frames(estimator: Any) -> bool:
    if isinstance(estimator, BaggingClassifier):
        return hasattr(_searched(estimator.estimator), "feature_score")
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if not isinstance(step, RandomizationSelector)]
        return bool(steps) and _reads_frames(_searched(steps[0]))
    return hasattr(estimator, "feature_score")


def _parts(estimator: Any) -> list[Any]:
    return [estimator, *(estimator.get_params(deep=True).values() if hasattr(estimator, "get_params") else ())]


def _encodes(part: Any) -> bool:
    """By name, so as to know other libraries' encoders too."""
    return isinstance(part, ColumnTransformer) or type(part).__name__.endswith(("Encoder", "TableVectorizer"))


def _preprocesses(part: Any) -> bool:
    return isinstance(part, Pipeline) and any(
        not isinstance(step, RandomizationSelector) for _, step in part.steps[:-1]
    )
