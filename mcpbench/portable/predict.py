"""A trained model that predicts from raw rows. Install requirements.txt, and then:

    from predict import load

    model = load()
    model.predict({"column": value, ...})

Rows may be a dict, a list of dicts, or a pandas, polars or Arrow table. model.json lists the columns that they need.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .inputs import as_records, read_rows, values_in
from .loading import read_bundle
from .members import load_member
from .raw_columns import RawColumn
from .rules import CheapestClass, Decision, Threshold, exposure_units
from .single_values import ValueReader

FEW_RECORDS = 10  # up to this many are read one value at a time, and more as a table


def load(folder: str | Path = Path(__file__).parent) -> "Model":
    """Load the model that is stored beside this file."""
    return Model(*read_bundle(Path(folder)))


class Model:
    """The model. `description` is the content of model.json, and `members` has each estimator of a blend."""

    def __init__(self, description: dict[str, Any], path_of: Callable[[str], Path]) -> None:
        self.description = description
        self.columns = [RawColumn.from_json(column) for column in description["columns"]]
        self.feature_names_in_ = np.array([column.name for column in self.columns], object)
        self.threshold: float | None = description["threshold"]
        classes = description["classes"] or []
        self.members = [load_member(entry, path_of, classes, self.columns) for entry in description["members"]]
        self._rule: Decision | None = None
        if self.threshold is not None:
            self._rule = Threshold(classes.index(description["positive"]), self.threshold)
        elif description["costs"]:
            self._rule = CheapestClass(description["costs"])
        self._takes_records = all(member.takes_records for member in self.members)
        if description["exposure"]:
            self._exposure = ValueReader(self.columns[-1])  # it comes after the features
        if classes:  # a model has only the methods that its estimator has
            self.classes_ = np.array(classes, object if isinstance(classes[0], str) else None)
            if self.members[0].has("predict_proba"):
                self.predict_proba = self._predict_proba
            if len(self.members) == 1 and self.members[0].has("decision_function"):
                self.decision_function = self._decision_function

    def predict(self, rows: Any) -> np.ndarray:
        """Return a class for each row, by the threshold or the costs if there are any, or else a quantity."""
        rows = self._read(rows)
        if not hasattr(self, "classes_"):
            return self._average([member.values(rows) for member in self.members]) * self._units(rows)
        if self._rule:
            scores = self._probabilities(rows) if hasattr(self, "predict_proba") else self.members[0].margins(rows)
            return self.classes_[self._rule(scores)]
        if len(self.members) > 1:
            return self.classes_[self._probabilities(rows).argmax(axis=1)]
        return self.classes_[self.members[0].class_positions(rows)]

    @property
    def native(self) -> Any:
        """The booster or the scikit-learn estimator itself. A blend has one for each of its `members`."""
        return self._member(None).native

    def features(self, rows: Any, member: str | None = None) -> Any:
        """Return the matrix that `native` takes, or that the member of this name does."""
        return self._member(member).features(read_rows(rows, self.columns))

    def _member(self, name: str | None) -> Any:
        names = [member.name for member in self.members]
        if name not in names and (name is not None or len(names) > 1):
            raise AttributeError(f"Choose one of this model's `members`, which are {names}.")
        return self.members[0 if name is None else names.index(name)]

    def _read(self, rows: Any) -> Any:
        records = as_records(rows) if self._takes_records else None
        read = records if records and len(records) <= FEW_RECORDS else read_rows(rows, self.columns)
        if not len(read):
            raise ValueError("There are no rows to predict.")
        return read

    def _probabilities(self, rows: Any) -> np.ndarray:
        average = self._average([member.probabilities(rows) for member in self.members])
        return average if len(self.members) == 1 else average / average.sum(axis=1, keepdims=True)

    def _predict_proba(self, rows: Any) -> np.ndarray:
        """Return the probability of each of `classes_`, for each row."""
        return self._probabilities(self._read(rows))

    def _decision_function(self, rows: Any) -> np.ndarray:
        margins = self.members[0].margins(self._read(rows))
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def _average(self, outputs: list[np.ndarray]) -> np.ndarray:
        return outputs[0] if len(outputs) == 1 else np.average(outputs, 0, [member.weight for member in self.members])

    def _units(self, rows: Any) -> np.ndarray | int:
        """Return what to multiply the estimator's output by. With an exposure, it predicts for one unit of that."""
        if (exposure := self.description["exposure"]) is None:
            return 1
        name = exposure["column"]
        given = (
            rows[name]
            if isinstance(rows, pd.DataFrame)
            else [self._exposure(values_in(row, [name])[0]) for row in rows]
        )
        return exposure_units(given, **exposure)
