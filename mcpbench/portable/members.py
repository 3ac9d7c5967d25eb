"""One fitted estimator of a bundle, with the steps that prepare its columns. Only a blend has more than one."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .booster_columns import BoosterColumns
from .inputs import Record, values_in
from .raw_columns import RawColumn
from .single_values import ValueReader
from .text import as_text


class Member:
    """A scikit-learn estimator, or a booster in its library's own class. That object is `native`."""

    def __init__(
        self, entry: Mapping[str, Any], path_of: Callable[[str], Path], classes: Sequence[Any], raw: Sequence[RawColumn]
    ) -> None:
        """Load an entry of model.json's `members`. `path_of` finds a file; `classes` and `raw` are the model's."""
        self.name: str = entry["name"]
        self.weight: float = entry["weight"]
        self.columns: list[str] = entry["columns"]
        self.native = _load_native(entry["format"], path_of(entry["file"]), classifies=bool(classes))
        if "parameters" in entry:
            self.native.set_params(**entry["parameters"])
        self._steps = _load_encoders(path_of(entry["encoders"])) if entry["encoders"] else []
        if entry["booster_columns"]:
            self._steps.append(BoosterColumns.from_json(entry["booster_columns"]))
        # Whether its methods take a list of records, as well as the columns as they were read.
        self.takes_records = entry["format"] == "lightgbm" and not entry["encoders"] and bool(entry["booster_columns"])
        self._raw = {column.name: column for column in raw}
        self._is_booster = entry["format"] != "joblib"
        self._n_classes = len(classes)
        # For each column of the estimator's scores: its own label, and the position of that among the model's classes.
        self._labels = [as_text(label) for label in entry["labels"]]
        self._positions = np.array(entry["positions"], np.intp)
        self._is_in_order = entry["positions"] == list(range(len(classes)))

    def features(self, frame: pd.DataFrame) -> Any:
        """Return the matrix that `native` takes, from the columns as they were read."""
        matrix = frame[self.columns]
        for step in self._steps:
            matrix = step.transform(matrix)
        return matrix

    def has(self, method: str) -> bool:
        return hasattr(self.native, method)

    def values(self, rows: Any) -> np.ndarray:
        """Return the predictions of a quantity."""
        return np.ravel(self.native.predict(self.features(rows)))

    def probabilities(self, rows: Any) -> np.ndarray:
        """Return a column for each of the model's classes."""
        return self._by_class(self.native.predict_proba(self.features(rows)), absent=0.0)

    def margins(self, rows: Any) -> np.ndarray:
        """Return a column of `decision_function` for each of the model's classes."""
        margins = np.asarray(self.native.decision_function(self.features(rows)))
        margins = np.column_stack([-margins, margins]) if margins.shape[1:] in ((), (1,)) else margins
        return self._by_class(margins, absent=margins.min())

    def class_positions(self, rows: Any) -> np.ndarray:
        """Return the position, among the model's classes, of the class that the estimator itself predicts."""
        if self._is_booster:
            return self.probabilities(rows).argmax(axis=1)
        codes, predicted = pd.factorize(np.ravel(self.native.predict(self.features(rows))))
        return self._positions[[self._labels.index(as_text(label)) for label in predicted.tolist()]][codes]

    def _by_class(self, scores: np.ndarray, absent: float) -> np.ndarray:
        if self._is_in_order:
            return scores
        full = np.full((len(scores), self._n_classes), absent)
        full[:, self._positions] = scores
        return full


class LightGBMMember(Member):
    """A LightGBM Booster. It is given an array, which it reads much faster than a frame, or a few records."""

    def has(self, method: str) -> bool:
        return bool(self._n_classes)

    def values(self, rows: pd.DataFrame | Sequence[Record]) -> np.ndarray:
        return self._predict(rows)

    def probabilities(self, rows: pd.DataFrame | Sequence[Record]) -> np.ndarray:
        output = self._predict(rows)
        return self._by_class(np.array([1 - output, output]).T if output.ndim == 1 else output, absent=0.0)

    def margins(self, rows: pd.DataFrame | Sequence[Record]) -> np.ndarray:
        output = self._predict(rows, raw_score=True)
        if output.shape[1:] == (2,):
            output = output[:, 1] - output[:, 0]
        return self._by_class(np.array([-output, output]).T if output.ndim == 1 else output, absent=output.min())

    @cached_property
    def _readers(self) -> list[ValueReader]:
        coding = self._steps[0]
        return [
            ValueReader(self._raw[name], partial(coding.numbers, name), coding.levels.get(name))
            for name in self.columns
        ]

    def _predict(self, rows: pd.DataFrame | Sequence[Record], **options: Any) -> np.ndarray:
        if not isinstance(rows, pd.DataFrame):
            by_row = [zip(self._readers, values_in(record, self.columns), strict=True) for record in rows]
            array = np.array([[read(value) for read, value in row] for row in by_row], float)
            return self.native.predict(array, num_threads=1, **options)
        if not self.takes_records:
            return self.native.predict(self.features(rows), **options)
        array = np.empty((len(rows), len(self.columns)), order="F")
        for position, name in enumerate(self.columns):
            array[:, position] = self._steps[0].numbers(name, rows[name])
        return self.native.predict(array, **options)


def load_member(
    entry: Mapping[str, Any], path_of: Callable[[str], Path], classes: Sequence[Any], raw: Sequence[RawColumn]
) -> Member:
    """Load an entry of model.json's `members`."""
    member_class = LightGBMMember if entry["format"] == "lightgbm" else Member
    return member_class(entry, path_of, classes, raw)


def _load_native(form: str, file: Path, *, classifies: bool) -> Any:
    """Load a model file. Each library is imported here, since a bundle's environment has only its own."""
    if form == "lightgbm":
        import lightgbm

        return lightgbm.Booster(model_str=file.read_text("utf-8"))
    if form == "xgboost":
        import xgboost

        model = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()  # SHAP needs these for categories
        model.load_model(bytearray(file.read_bytes()))
        return model
    if form == "catboost":
        import catboost

        return (catboost.CatBoostClassifier() if classifies else catboost.CatBoostRegressor()).load_model(str(file))
    import joblib

    return joblib.load(file)


def _load_encoders(file: Path) -> list[Any]:
    """Rebuild the encoders from their attributes. They are not pickled whole, since that would name mcpbench."""
    import joblib

    from . import encoders

    steps = []
    for name, attributes in joblib.load(file):
        steps.append(object.__new__(getattr(encoders, name)))
        vars(steps[-1]).update(attributes)
    return steps
