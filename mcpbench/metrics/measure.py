"""Getting a fitted model's predictions, and scoring them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.errors import InputError
from mcpbench.metrics.arrays import ClassInfo, MetricInput, PredictionArrays
from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.metric import BuiltInMetric, Metric
from mcpbench.metrics.names import built_in_metric
from mcpbench.metrics.scorer import load_scorer
from mcpbench.portable.text import as_text, listing
from mcpbench.stats.intervals.fold_scores import UnseenMistakes
from mcpbench.task import Task
from mcpbench.utils.cpu_time import cpu_seconds


@dataclass(frozen=True)
class Scoring:
    """The settings that a fit's scores depend on. Most metrics are always measured, so the choice is not one."""

    classes: tuple[str, ...]  # empty for regression
    positive: str | None = None
    costs: Mapping[str, Mapping[str, float]] | None = None
    scorer: str | None = None  # the name of the user's scorer, which is its import path unless it is live
    scorer_positive: Any = None  # the positive label in the type that the target has
    scorer_key: str | None = None  # a digest of its code and arguments
    live_scorer: Any = None  # travels to the workers with each unit, as a live estimator does
    requested: str | None = None  # the deciding metric, if it is a built-in one that is measured only on request

    @property
    def key(self) -> str:
        """A digest of all these settings, for the names of units. A live scorer counts by its `scorer_key`."""
        return seeds.digest(vars(self) | {"live_scorer": None})

    @property
    def class_info(self) -> ClassInfo:
        """The classes, the positive class and the costs, by integer code. A mistake that is not listed costs 1."""
        positive = None if self.positive is None else self.classes.index(self.positive)
        costs = 1 - np.eye(len(self.classes) if self.costs else 0)
        for actual, row in (self.costs or {}).items():
            for predicted, cost in row.items():
                costs[self.classes.index(actual), self.classes.index(predicted)] = cost
        return ClassInfo(len(self.classes), positive, costs)

    def load_scorer(self, *, weighted: bool = False) -> Callable[..., float]:
        """Return the user's scorer as a function of (estimator, X, y) that scores the positive class."""
        return load_scorer(self._given_scorer, self.scorer_positive, weighted=weighted)[0]

    @property
    def scorer_prefers_higher(self) -> bool:
        return load_scorer(self._given_scorer)[1]

    @property
    def _given_scorer(self) -> Any:
        return self.scorer if self.live_scorer is None else self.live_scorer

    def predict(self, model: Any, X: pd.DataFrame, y: np.ndarray, *, argmax: bool) -> tuple[PredictionArrays, float]:
        """Return a model's predictions, and the CPU seconds of one call to it.

        `argmax` says that the model predicts its most probable class, which saves a second call. That is known only of
        some estimators. Any other may also modify its input, so each call gets a copy.
        """
        given = X if argmax else X.copy()
        start = cpu_seconds()
        if self.classes and argmax:
            output = model.predict_proba(X)
            seconds = cpu_seconds() - start
            probabilities = self._probabilities(model, output, len(y))
            return PredictionArrays(self._codes(y), probabilities.argmax(axis=1), probabilities, True), seconds
        predicted = np.asarray(model.predict(given))
        seconds = cpu_seconds() - start
        if predicted.size != len(y):
            raise InputError(f"predict returned shape {predicted.shape} for {len(y):,} rows")
        if not self.classes:
            return PredictionArrays(y, _finite(predicted.reshape(-1).astype(float), "predict")), seconds
        codes = self._codes(predicted.reshape(-1))
        return PredictionArrays(self._codes(y), codes, *self.class_scores(model, X)), seconds

    def class_scores(self, model: Any, X: pd.DataFrame) -> tuple[np.ndarray | None, bool]:
        """Return a model's score for each row and class, if it gives any, and whether they are probabilities."""
        if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
            return self._probabilities(model, model.predict_proba(X.copy()), len(X)), True
        if hasattr(model, "decision_function") and hasattr(model, "classes_"):
            margins = np.asarray(model.decision_function(X.copy()))
            margins = np.column_stack([-margins, margins]) if margins.shape[1:] in ((), (1,)) else margins
            if margins.shape[1] == len(model.classes_):  # not one column for each pair of classes
                return self._by_class(model, margins, len(X), margins.min()), False
        return None, False

    def measure(self, predictions: PredictionArrays) -> dict[str, float]:
        """Return the usual built-in metrics and the requested one, as far as they are defined on these rows."""
        task = Task.CLASSIFICATION if self.classes else Task.REGRESSION
        metrics = [metric for metric in METRICS.values() if metric.task is task and not metric.on_request]
        metrics += [built_in_metric(self.requested)] if self.requested else []
        return self._values([metric for metric in metrics if self.costs or not metric.needs_costs], predictions)

    def value(self, metric: str, predictions: PredictionArrays) -> float:
        """Return one built-in metric, or NaN if it is undefined on these rows."""
        return next(iter(self._values([built_in_metric(metric)], predictions).values()), np.nan)

    def value_of_table(self, metric: str, counts: np.ndarray) -> float | None:
        """Return a metric of predicted classes from a 2×2 confusion table whose second class is the positive one."""
        with np.errstate(all="ignore"):
            value = float(built_in_metric(metric).of_tables(counts, self.class_info.positive_against_rest))
        return value if math.isfinite(value) else None

    def _values(self, metrics: list[BuiltInMetric], predictions: PredictionArrays) -> dict[str, float]:
        if predictions.weights is not None and not predictions.weights.all():
            if not predictions.weights.any():
                return {}
            predictions = predictions[predictions.weights > 0]  # so that a class without weight does not occur
        given = MetricInput(predictions, self.class_info)
        with np.errstate(all="ignore"):  # a formula gives NaN or infinity where it is undefined
            values = {metric.name: float(metric.value(given)) for metric in metrics if metric.can_score(predictions)}
        return {name: value for name, value in values.items() if math.isfinite(value)}

    def baseline_class(self, metric: Metric, class_weights: Mapping[str, float]) -> str | None:
        """Return the class that the baseline always predicts, or None if that is the majority class."""
        code = metric.baseline_class(self.class_info, np.array([class_weights[label] for label in self.classes]))
        return None if code is None else self.classes[code]

    def needed_classes(self, metric: Metric) -> list[str] | None:
        """Return the classes that test rows must include, or None if the metric can also score rows of one class.

        scikit-learn gives balanced accuracy and F1 a value there, but never predicting the absent class costs nothing.
        """
        if not metric.by_class:
            return None
        return [] if self.positive is None or metric.uses_positive == "never" else [self.positive]

    def unseen_mistakes(self, metric: Metric, class_counts: Mapping[str, int], rows: float) -> UnseenMistakes:
        """Estimate the most that one mistake in that many rows moves a metric of labels or ranks. For others, 0."""
        if not self.classes or metric.needs not in ("predictions", "ranking"):
            return UnseenMistakes()
        if (needed := self.needed_classes(metric)) is None:
            return UnseenMistakes(float(np.ptp(metric.loss_matrix(self.class_info), axis=1).max()) / rows)
        if metric.top_share:
            return UnseenMistakes(1 / (rows * metric.top_share))
        if ranked := metric.needs == "ranking":
            needed = []  # a row of either class can be misranked
        rarest = min(class_counts[label] for label in needed or class_counts) / sum(class_counts.values())
        return UnseenMistakes(1 / (rows * rarest * (1 if ranked else 2 if needed else len(class_counts))), ranked)

    def score(self, model: Any, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
        """Return the value of the user's scorer by its name, if there is one and it is defined on these rows."""
        if self.scorer is None or (weights is not None and not weights.any()):
            return {}
        scorer = self.load_scorer(weighted=weights is not None)
        weighing = {} if weights is None else {"sample_weight": weights.copy()}
        value = float(scorer(model, X.copy(), y.copy(), **weighing))
        return {self.scorer: value} if np.isfinite(value) else {}

    def _codes(self, labels: np.ndarray) -> np.ndarray:
        """Return the code of each label, and raise if one is not a class."""
        positions, distinct = pd.factorize(labels, use_na_sentinel=False)
        texts = [as_text(label) for label in distinct.tolist()]
        if self.classes == ("false", "true"):  # some estimators hand booleans back as numbers
            texts = [{"0": "false", "1": "true"}.get(text, text) for text in texts]
        if not set(texts) <= set(self.classes):
            raise InputError(f"predicted something that is not a class; the classes are {listing(self.classes)}")
        return np.array([self.classes.index(text) for text in texts])[positions]

    def _probabilities(self, model: Any, columns: Any, rows: int) -> np.ndarray:
        probabilities = self._by_class(model, columns, rows, 0.0)
        if probabilities.min() < -1e-6 or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
            raise InputError("predict_proba returned rows that are not probabilities summing to 1")
        return probabilities

    def _by_class(self, model: Any, columns: Any, rows: int, absent: float) -> np.ndarray:
        """Return one column for each class of the table, with `absent` for those that the model never saw."""
        if np.shape(columns) != (rows, len(model.classes_)):
            raise InputError(f"returned shape {np.shape(columns)} for {rows:,} rows and {len(model.classes_)} classes")
        full = np.full((rows, len(self.classes)), absent)
        full[:, self._codes(np.asarray(model.classes_))] = _finite(np.asarray(columns, dtype=float), "the model")
        return full


def _finite(values: np.ndarray, source: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(f"{source} returned NaN or infinity")
    return values
