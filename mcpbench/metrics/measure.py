"""Asking a fitted model for its predictions once, and measuring them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mcpbench.config.model import Config, as_text
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.metrics import formulas
from mcpbench.metrics.catalog import METRICS, Metric, check_margin, is_import_path
from mcpbench.metrics.scorer import load_scorer


@dataclass(frozen=True)
class Predictions:
    """Classes are integer codes. `ranking` is the probabilities, or failing those the decision function."""

    actual: np.ndarray
    predicted: np.ndarray
    ranking: np.ndarray | None = None
    are_probabilities: bool = False

    def __getitem__(self, rows: Any) -> "Predictions":
        ranking = None if self.ranking is None else self.ranking[rows]
        return Predictions(self.actual[rows], self.predicted[rows], ranking, self.are_probabilities)

    @staticmethod
    def join(parts: "list[Predictions]") -> "Predictions":
        rankings = [part.ranking for part in parts if part.ranking is not None]
        return Predictions(
            np.concatenate([part.actual for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            np.concatenate(rankings) if rankings else None,
            parts[0].are_probabilities,
        )


@dataclass(frozen=True)
class Yardstick:
    """All that decides a fit's scores. The choice of primary metric is not here, so changing it refits nothing."""

    classes: tuple[str, ...]  # empty for regression
    positive: str | None = None
    costs: Mapping[str, Mapping[str, float]] | None = None
    scorer: str | None = None
    scorer_positive: Any = None  # the positive label as estimators see it
    scorer_key: str | None = None  # a digest of its source

    def predict(self, model: Any, X: pd.DataFrame, y: np.ndarray, *, argmax: bool) -> tuple[Predictions, float]:
        """The predictions and the seconds of one call. `argmax` says that the likeliest class is the prediction."""
        start = time.perf_counter()
        if self.classes and argmax:
            probabilities = self._by_class(model, model.predict_proba(X), len(y), 0.0)
            seconds = time.perf_counter() - start
            return Predictions(self._codes(y), probabilities.argmax(axis=1), probabilities, True), seconds
        predicted = np.asarray(model.predict(X))
        seconds = time.perf_counter() - start
        if predicted.size != len(y):
            raise ValueError(f"predict returned shape {predicted.shape} for {len(y):,} rows")
        if not self.classes:
            return Predictions(y, _finite(predicted.reshape(-1).astype(float), "predict")), seconds
        actual, codes = self._codes(y), self._codes(predicted.reshape(-1))
        if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
            probabilities = self._by_class(model, model.predict_proba(X), len(y), 0.0)
            if probabilities.min() < -1e-6 or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
                raise ValueError("predict_proba returned rows that are not probabilities summing to 1")
            return Predictions(actual, codes, probabilities, True), seconds
        if hasattr(model, "decision_function") and hasattr(model, "classes_"):
            margins = np.asarray(model.decision_function(X))
            margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
            if margins.shape[1] == len(model.classes_):  # not one column for each pair of classes
                return Predictions(actual, codes, self._by_class(model, margins, len(y), margins.min())), seconds
        return Predictions(actual, codes), seconds

    def measure(self, predictions: Predictions) -> dict[str, float]:
        """Every built-in metric that is defined on these rows."""
        if not self.classes:
            values = formulas.from_values(predictions.actual, predictions.predicted)
        else:
            positive = None if self.positive is None else self.classes.index(self.positive)
            costs = self.cost_matrix() if self.costs else None
            values = formulas.from_confusion(self.confusion(predictions), positive, costs)
            if predictions.ranking is not None:
                values |= formulas.from_ranking(predictions.actual, predictions.ranking, positive)
                if predictions.are_probabilities:
                    values |= formulas.from_probabilities(predictions.actual, predictions.ranking)
        return {name: float(value) for name, value in values.items() if np.isfinite(value)}

    def score(self, model: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
        """The user's scorer, if there is one and it is defined on these rows."""
        if self.scorer is None:
            return {}
        value = float(load_scorer(self.scorer, self.scorer_positive)[0](model, X, y))
        return {self.scorer: value} if np.isfinite(value) else {}

    def confusion(self, predictions: Predictions) -> np.ndarray:
        return formulas.confusion(predictions.actual, predictions.predicted, len(self.classes))

    def cost_matrix(self) -> np.ndarray:
        matrix = 1 - np.eye(len(self.classes))
        for actual, row in (self.costs or {}).items():
            for predicted, cost in row.items():
                matrix[self.classes.index(actual), self.classes.index(predicted)] = cost
        return matrix

    def _codes(self, labels: np.ndarray) -> np.ndarray:
        positions, distinct = pd.factorize(labels, use_na_sentinel=False)
        texts = [as_text(label) for label in distinct.tolist()]
        if self.classes == ("false", "true"):  # some estimators hand booleans back as numbers
            texts = [{"0": "false", "1": "true"}.get(text, text) for text in texts]
        if unknown := [text for text in texts if text not in self.classes]:
            raise ValueError(f"predicted {listing(unknown, 3)}, but the classes are {listing(self.classes)}")
        return np.array([self.classes.index(text) for text in texts])[positions]

    def _by_class(self, model: Any, columns: Any, rows: int, absent: float) -> np.ndarray:
        """One column for each class of the table, though a training block may lack some."""
        full = np.full((rows, len(self.classes)), absent)
        full[:, self._codes(np.asarray(model.classes_))] = _finite(np.asarray(columns, dtype=float), "the model")
        return full


def _finite(values: np.ndarray, source: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(f"{source} returned NaN or infinity")
    return values


def choose(
    config: Config, task: str, class_counts: Mapping[str, int], classes: tuple[str, ...]
) -> tuple[Metric, Yardstick]:
    """The primary metric and the yardstick, checked against the table's task and classes."""
    name = config.metric or ("cost" if config.costs else "error" if task == "classification" else "rmse")
    metric = Metric(name, None, load_scorer(name)[1], "model") if is_import_path(name) else METRICS[name]
    if metric.task not in (None, task):
        fitting = listing(other.name for other in METRICS.values() if other.task == task)
        raise InputError(
            f"metric {name!r} is for {metric.task}, but the task is {task}. Set data.task, or use {fitting}."
        )
    check_margin(name, config.margin)
    costs = config.costs or {}
    labels: dict[str, list[Any]] = {
        "data.positive": [config.data.positive],
        "costs": [*costs, *(to for row in costs.values() for to in row)],
    }
    for key, given in labels.items():
        for label in filter(lambda label: label is not None and label not in classes, given):
            known = f"Its classes are {listing(classes)}." if classes else "The task is regression; see data.task."
            raise InputError(f"{key}: {label!r} is not a class of the target.{suggestion(str(label), classes)} {known}")
    positive = config.data.positive
    if positive is None and len(classes) == 2:
        positive = min(reversed(classes), key=class_counts.__getitem__)
    return metric, Yardstick(classes, positive, config.costs, name if metric.task is None else None)


def best_constant(metric: Metric, yardstick: Yardstick, class_counts: Mapping[str, int]) -> str | None:
    """The class that scores best when always predicted, for the metrics under which that is not the majority."""
    if metric.name == "cost":
        counts = np.array([class_counts[label] for label in yardstick.classes])
        return yardstick.classes[int(np.argmin(counts @ yardstick.cost_matrix()))]
    return yardstick.positive if metric.name == "f1" else None
