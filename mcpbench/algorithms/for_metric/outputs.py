"""The step between a fitted estimator and its predictions: a rule for choosing the class, or an exposure.

Exported models name these classes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from mcpbench.algorithms.wrapper import Wrapper
from mcpbench.errors import InputError
from mcpbench.metrics.arrays import ClassInfo
from mcpbench.metrics.measure import Scoring
from mcpbench.portable.rules import Decision, Threshold, exposure_units
from mcpbench.portable.text import as_text
from mcpbench.routing import fit_routed
from mcpbench.selection import RandomizationSelector

Labels = tuple[bool | int | float | str, ...]  # the table's classes as estimators get them, in the order of their codes
_ROWS_A_BIN = 200
_MOST_BINS = 50


@dataclass(frozen=True)
class Exposure:
    """Makes predictions proportional to a column. The estimator does not get it, and learns the target per `unit`."""

    column: str
    unit: float  # a power of ten near the mean exposure, so that its units shift no penalty or limit on leaves
    power: float  # of the exposure, which weights each row in the fit

    def fit(self, model: Any, X: pd.DataFrame, y: np.ndarray, groups: Any, weights: np.ndarray | None) -> None:
        """Fit the model in place on weighted rates. With a log link, that equals an offset."""
        units = self._units(X)
        X, rates, weights = self.as_rates(X, y, weights)
        if isinstance(model, Pipeline) and len(model) == 2 and isinstance(selector := model[0], RandomizationSelector):
            fit_routed(selector, X, standardised_rates(y, units), groups)  # a Pipeline gives all its steps one target
            X = selector.transform(X)
            model = model[1]
        fit_routed(model, X, rates, groups, weights)

    def as_rates(self, X: pd.DataFrame, y: np.ndarray, weights: Any) -> tuple[pd.DataFrame, np.ndarray, Any]:
        """Return the features, the target and the weights that the estimator is to get for these training rows."""
        units = self._units(X)
        if not units.all():
            raise ValueError(f"The exposure {self.column!r} must be above 0 in every training row.")
        if self.power:
            weights = units**self.power * (1 if weights is None else weights)
        return X.drop(columns=self.column), y / units, weights

    def predict(self, model: Any, X: pd.DataFrame) -> np.ndarray:
        units = self._units(X)
        return np.ravel(model.predict(X.drop(columns=self.column))) * units

    def _units(self, X: pd.DataFrame) -> np.ndarray:
        return exposure_units(X[self.column], self.column, self.unit)


def standardised_rates(y: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Return the target for feature tests: the rate, standardised among rows of about the same exposure, and above 0.

    A rate varies more where the exposure is small, so a feature that only goes with the exposure would seem to matter.
    """
    rates = y / exposure
    n_bins = int(np.clip(len(y) // _ROWS_A_BIN, 1, _MOST_BINS))
    bins = np.searchsorted(np.quantile(exposure, np.arange(1, n_bins) / n_bins), exposure)
    rows = np.maximum(np.bincount(bins), 1)
    centred = rates - (np.bincount(bins, rates) / rows)[bins]
    spread = np.sqrt(np.bincount(bins, centred**2) / rows)[bins]
    standardised = np.divide(centred, spread, out=np.zeros_like(centred), where=spread > 1e-12 * np.abs(rates).max())
    return standardised - standardised.min() + 1


@dataclass(frozen=True)
class ClassRule:
    """Predicts classes from an estimator's scores, in place of its own `predict`."""

    labels: Labels
    decision: Decision

    def predict(self, model: Any, X: pd.DataFrame) -> np.ndarray:
        scores = class_scores(model, X, self.labels)[0]
        if scores is None:
            raise InputError("it gives no score for each class, so no threshold or costs can be applied")
        return np.array(self.labels, object if isinstance(self.labels[0], str) else None)[self.decision(scores)]


@dataclass(frozen=True)
class ThresholdSearch:
    """Asks each fit to choose a `ClassRule` with the best threshold, from its own training rows."""

    labels: Labels
    metric: str
    positive: int  # the code of that class
    costs: tuple[tuple[float, ...], ...]
    preferred: float | None = None  # a threshold to keep, unless another is clearly better

    @property
    def classes(self) -> ClassInfo:
        return ClassInfo(len(self.labels), self.positive, np.array(self.costs))

    def at(self, threshold: float) -> ClassRule:
        return ClassRule(self.labels, Threshold(self.positive, threshold))


OutputStep = Exposure | ClassRule


def threshold_of(output: object) -> float | None:
    """Return the threshold of an output step, or None if it has none."""
    return output.decision.value if isinstance(output, ClassRule) and isinstance(output.decision, Threshold) else None


def class_scores(model: Any, X: pd.DataFrame, labels: Labels) -> tuple[np.ndarray | None, bool]:
    """Return the model's scores with a column for each of these labels, and whether they are probabilities."""
    return Scoring(tuple(map(as_text, labels))).class_scores(model, X)


class WithOutputStep(Wrapper):
    """A fitted estimator whose `predict` goes through an output step."""

    def __init__(self, estimator: Any, output: OutputStep) -> None:
        self.estimator = self.model_ = estimator
        self.output = output

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.output.predict(self.model_, X)
