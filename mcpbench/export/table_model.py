"""The model that is exported."""

import io
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import InputTags, Tags

from mcpbench.algorithms.for_metric.outputs import ClassRule, Exposure, OutputStep, threshold_of
from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.export.bare_booster import booster_in, sort_classes
from mcpbench.portable.inputs import read_rows
from mcpbench.portable.raw_columns import RawColumn
from mcpbench.portable.text import listing

# The modules that earlier model files name, and where the classes that they name are now.
_MOVED = {
    "mcpbench.algorithms.encoders": "mcpbench.portable.encoders",
    "mcpbench.algorithms.selected": "mcpbench.algorithms.wrapper",
    "mcpbench.export.raw_columns": "mcpbench.portable.raw_columns",
    "mcpbench.export.trained_types": "mcpbench.portable.trained_types",
    "mcpbench.metrics.decisions": "mcpbench.portable.rules",
    "mcpbench.sources.csv.value_formats": "mcpbench.portable.text_formats",
}


class TableModel(Wrapper):
    """A fitted algorithm that predicts from raw rows: records, a dict, or a pandas, polars or Arrow table.

    Columns may be in any order and others are ignored. `estimator` is the fitted algorithm with its preprocessing,
    `unused` names the features that its selection dropped, and `labels` maps a class as it was trained on to the
    value that pandas gives it, where the two differ. `output` applies the threshold, the costs or the exposure.
    """

    _is_fitted = True  # False in a clone
    get_params = BaseEstimator.get_params  # its own, which scikit-learn's tools expect, and not the estimator's
    set_params = BaseEstimator.set_params

    def __init__(
        self,
        estimator: Any,
        columns: Sequence[RawColumn],
        unused: Sequence[str],
        labels: Mapping[str, Any],
        output: OutputStep | None = None,
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.unused = unused
        self.labels = labels
        self.output = output

    @property
    def threshold(self) -> float | None:
        """The positive class's score above which `predict` gives it, or None if there is no such threshold."""
        return threshold_of(self.output)

    @property
    def model_(self) -> Any:
        return self.estimator

    @property
    def classes_(self) -> np.ndarray:
        self._check_fitted()
        if is_regressor(self):
            raise AttributeError("A model of a quantity has no classes_.")
        return self._original(self.estimator.classes_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that the rows must have."""
        self._check_fitted()
        return np.array([column.name for column in self.columns if column.name not in self.unused], object)

    @property
    def n_features_in_(self) -> int:
        return len(self.feature_names_in_)

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit the same algorithm afresh, on rows that have every feature. A threshold stays as it is."""
        if isinstance(self.output, ClassRule) and self.labels:
            self.output = replace(self.output, labels=tuple(self.labels[str(label)] for label in self.output.labels))
        self.unused = ()
        self.labels = {}
        self.estimator = clone(self.estimator, safe=False)
        features = read_rows(X, self.columns)
        if isinstance(self.output, Exposure):
            if others := params.keys() - {"sample_weight", "groups"}:
                raise TypeError(f"With an exposure, fit takes sample_weight and groups, but not {listing(others)}.")
            weights = None if params.get("sample_weight") is None else np.asarray(params["sample_weight"])
            self.output.fit(self.estimator, features, np.asarray(y), params.get("groups"), weights)
        else:
            self.estimator.fit(features, np.asarray(y), **params)
        sort_classes(self.estimator)
        self._is_fitted = True
        return self

    def predict(self, X: Any) -> np.ndarray:
        predicted = self.output.predict(self.estimator, self._read(X)) if self.output else super().predict(X)
        return self._original(np.ravel(predicted))

    def features(self, X: Any) -> pd.DataFrame:
        """Return the frame that `estimator` takes. For a booster, the library's own object takes it too."""
        features = self._read(X).drop(columns=[self.output.column] if isinstance(self.output, Exposure) else [])
        booster = booster_in(self.estimator)
        return features if booster is None else booster.library_frame(features)

    def _read(self, X: Any) -> pd.DataFrame:
        self._check_fitted()
        return read_rows(X, self.columns, self.unused)

    def _check_fitted(self) -> None:
        if not self._is_fitted:
            raise NotFittedError("This clone of an exported model has not been fitted. Call its `fit` first.")

    def _call(self, method: str, X: Any) -> Any:
        return super()._call(method, self._read(X))

    def _original(self, labels: Any) -> np.ndarray:
        return np.array([self.labels[label] for label in labels]) if self.labels else np.asarray(labels)

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def __sklearn_clone__(self) -> Self:
        cloned = super().__sklearn_clone__()
        cloned._is_fitted = False
        return cloned

    def __sklearn_tags__(self) -> Tags:
        inputs = InputTags(two_d_array=False, categorical=True, string=True, dict=True, allow_nan=True)
        return replace(super().__sklearn_tags__(), input_tags=inputs)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"TableModel({self.estimator!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle code from a notebook, a script or a lambda by value, so that any other process can load it."""
        return _restore, (cloudpickle.dumps(self.get_params(deep=False)),), {"_is_fitted": self._is_fitted}


class _Unpickler(pickle.Unpickler):
    """An unpickler that also finds the classes of an earlier release's model file."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(module, module), name)


def _restore(content: bytes) -> TableModel:
    return TableModel(**_Unpickler(io.BytesIO(content)).load())
