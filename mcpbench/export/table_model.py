"""The model that is exported."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone

from mcpbench.algorithms.for_metric.outputs import ClassRule, Exposure, OutputStep, threshold_of
from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.errors import listing
from mcpbench.export.bare_booster import booster_in, sort_classes
from mcpbench.export.raw_columns import RawColumn


class TableModel(Wrapper):
    """A fitted algorithm that predicts from a DataFrame as pandas reads the table.

    Columns may be in any order and others are ignored. `estimator` is the fitted algorithm with its preprocessing,
    `unused` names the features that its selection dropped, and `labels` maps a class as it was trained on to the
    value that pandas gives it, where the two differ. `output` applies the threshold, the costs or the exposure.
    """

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
        return self._original(self.estimator.classes_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns that a frame must have."""
        return np.array([column.name for column in self.columns if column.name not in self.unused], object)

    def fit(self, X: pd.DataFrame, y: Any, **params: Any) -> Self:
        """Fit the same algorithm afresh, on a frame that has every feature. A threshold stays as it is."""
        if isinstance(self.output, ClassRule) and self.labels:
            self.output = replace(self.output, labels=tuple(self.labels[str(label)] for label in self.output.labels))
        self.unused = ()
        self.labels = {}
        self.estimator = clone(self.estimator, safe=False)
        if isinstance(self.output, Exposure):
            if others := params.keys() - {"sample_weight", "groups"}:
                raise TypeError(f"With an exposure, fit takes sample_weight and groups, but not {listing(others)}.")
            weights = None if params.get("sample_weight") is None else np.asarray(params["sample_weight"])
            self.output.fit(self.estimator, self._read(X), np.asarray(y), params.get("groups"), weights)
        else:
            self.estimator.fit(self._read(X), np.asarray(y), **params)
        sort_classes(self.estimator)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        predicted = self.output.predict(self.estimator, self._read(X)) if self.output else super().predict(X)
        return self._original(np.ravel(predicted))

    def features(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the frame that `estimator` takes. For a booster, the library's own object takes it too."""
        features = self._read(X).drop(columns=[self.output.column] if isinstance(self.output, Exposure) else [])
        booster = booster_in(self.estimator)
        return features if booster is None else booster.library_frame(features)

    def _read(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the features as the run's estimators got them: in the table's order, as floats and categories."""
        if not isinstance(X, pd.DataFrame):
            raise TypeError(
                f"Give a pandas DataFrame with the table's column names, not a {type(X).__module__} object."
            )
        # A text file's names were trimmed, and a DataFrame's were made text. An exact name comes last, and wins.
        positions = {trim(str(name)): index for trim in (str.strip, str) for index, name in enumerate(X.columns)}
        if absent := [name for name in self.feature_names_in_ if name not in positions]:
            raise ValueError(f"The DataFrame lacks {listing(absent)}, which the model was trained on.")
        if repeated := [name for name in X.columns[X.columns.duplicated()] if name in self.feature_names_in_]:
            raise ValueError(f"The DataFrame has more than one column named {listing(repeated)}.")
        missing = pd.Series(np.nan, index=X.index)
        raw = {name: X.iloc[:, positions[name]] for name in self.feature_names_in_}
        return pd.DataFrame({column.name: column.read(raw.get(column.name, missing)) for column in self.columns})

    def _call(self, method: str, X: Any) -> Any:
        return super()._call(method, self._read(X))

    def _original(self, labels: Any) -> np.ndarray:
        return np.array([self.labels[label] for label in labels]) if self.labels else np.asarray(labels)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"TableModel({self.estimator!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle code from a notebook, a script or a lambda by value, so that any other process can load it."""
        return _restore, (cloudpickle.dumps(self.get_params(deep=False)),)


def _restore(content: bytes) -> TableModel:
    return TableModel(**cloudpickle.loads(content))
