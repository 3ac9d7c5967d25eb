"""Asking a fitted model for its predictions once, and measuring them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.config.model import Config, as_text
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.labels import as_class
from mcpbench.metrics import formulas
from mcpbench.metrics.catalog import METRICS, Metric, check_metric, is_scorer, metric_named
from mcpbench.metrics.scorer import load_scorer, own_positive, scorer_name
from mcpbench.stats.intervals.fold_scores import UnseenMistakes
from mcpbench.utils.cpu_time import cpu_seconds

_NEGATIVE_AND_POSITIVE = (("0", "1"), ("-1", "1"), ("false", "true"))


@dataclass(frozen=True)
class PredictionArrays:
    """Classes are integer codes. `ranking` is the probabilities, or failing those the decision function."""

    actual: np.ndarray
    predicted: np.ndarray
    ranking: np.ndarray | None = None
    are_probabilities: bool = False
    weights: np.ndarray | None = None  # how much each row counts in every metric; None if all count alike

    def __getitem__(self, rows: Any) -> "PredictionArrays":
        ranking = None if self.ranking is None else self.ranking[rows]
        weights = None if self.weights is None else self.weights[rows]
        return PredictionArrays(self.actual[rows], self.predicted[rows], ranking, self.are_probabilities, weights)

    @staticmethod
    def join(parts: "list[PredictionArrays]") -> "PredictionArrays":
        rankings = [part.ranking for part in parts if part.ranking is not None]
        weights = [part.weights for part in parts if part.weights is not None]
        return PredictionArrays(
            np.concatenate([part.actual for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            np.concatenate(rankings) if rankings else None,
            parts[0].are_probabilities,
            np.concatenate(weights) if weights else None,
        )


@dataclass(frozen=True)
class Scoring:
    """All that decides a fit's scores. The choice of deciding metric is not here, so changing it refits nothing."""

    classes: tuple[str, ...]  # empty for regression
    positive: str | None = None
    costs: Mapping[str, Mapping[str, float]] | None = None
    scorer: str | None = None  # the name of the user's scorer, which is its import path unless it is live
    scorer_positive: Any = None  # the positive label in the type that the target has
    scorer_key: str | None = None  # a digest of its code and arguments
    live_scorer: Any = None  # travels to the workers with each unit, as a live estimator does

    @property
    def key(self) -> str:
        """A digest of all these settings, for the names of units. `scorer_key` stands for a live scorer."""
        return seeds.digest(vars(self) | {"live_scorer": None})

    def load_scorer(self, *, weighted: bool = False) -> Callable[..., float]:
        """Return the user's scorer as a function of (estimator, X, y) that is about the positive class."""
        given = self.scorer if self.live_scorer is None else self.live_scorer
        return load_scorer(given, self.scorer_positive, weighted=weighted)[0]

    def predict(self, model: Any, X: pd.DataFrame, y: np.ndarray, *, argmax: bool) -> tuple[PredictionArrays, float]:
        """The predictions and the CPU seconds of one call. `argmax` says that the likeliest class is the prediction.

        That spares a second pass, but is known only of some estimators. Any other may also write to its input, so each
        call gets a copy.
        """
        given = X if argmax else X.copy()
        start = cpu_seconds()
        if self.classes and argmax:
            found = model.predict_proba(X)
            seconds = cpu_seconds() - start
            probabilities = self._probabilities(model, found, len(y))
            return PredictionArrays(self._codes(y), probabilities.argmax(axis=1), probabilities, True), seconds
        predicted = np.asarray(model.predict(given))
        seconds = cpu_seconds() - start
        if predicted.size != len(y):
            raise InputError(f"predict returned shape {predicted.shape} for {len(y):,} rows")
        if not self.classes:
            return PredictionArrays(y, _finite(predicted.reshape(-1).astype(float), "predict")), seconds
        actual, codes = self._codes(y), self._codes(predicted.reshape(-1))
        if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
            probabilities = self._probabilities(model, model.predict_proba(X.copy()), len(y))
            return PredictionArrays(actual, codes, probabilities, True), seconds
        if hasattr(model, "decision_function") and hasattr(model, "classes_"):
            margins = np.asarray(model.decision_function(X.copy()))
            margins = np.column_stack([-margins, margins]) if margins.shape[1:] in ((), (1,)) else margins
            if margins.shape[1] == len(model.classes_):  # not one column for each pair of classes
                return PredictionArrays(actual, codes, self._by_class(model, margins, len(y), margins.min())), seconds
        return PredictionArrays(actual, codes), seconds

    def measure(self, predictions: PredictionArrays) -> dict[str, float]:
        """Every built-in metric that is defined on these rows."""
        if predictions.weights is not None and not predictions.weights.all():
            if not predictions.weights.any():
                return {}
            predictions = predictions[predictions.weights > 0]  # so a class that has no weight does not occur
        actual, weights = predictions.actual, predictions.weights
        if not self.classes:
            values = formulas.from_values(actual, predictions.predicted, weights)
        else:
            positive = None if self.positive is None else self.classes.index(self.positive)
            costs = self.cost_matrix() if self.costs else None
            counts = formulas.confusion(actual, predictions.predicted, len(self.classes), weights)
            values = formulas.from_confusion(counts, positive, costs)
            if predictions.ranking is not None:
                values |= formulas.from_ranking(actual, predictions.ranking, positive, weights)
                if predictions.are_probabilities:
                    values |= formulas.from_probabilities(actual, predictions.ranking, weights)
        return {name: float(value) for name, value in values.items() if np.isfinite(value)}

    def value(self, metric: str, predictions: PredictionArrays) -> float:
        """One built-in metric, or NaN if it is undefined on these rows."""
        if METRICS[metric].needs == "predictions":
            predictions = replace(predictions, ranking=None)  # spares sorting the ranking
        return self.measure(predictions).get(metric, np.nan)

    def needed_classes(self, metric: Metric) -> list[str] | None:
        """If the metric means nothing on rows of one class: the classes that must be among the two or more.

        scikit-learn gives balanced accuracy and F1 a value there, but never predicting the absent class costs nothing.
        """
        if not metric.by_class:
            return None
        return [] if self.positive is None or metric.uses_positive == "never" else [self.positive]

    def unseen_mistakes(self, metric: Metric, class_counts: Mapping[str, int], rows: float) -> UnseenMistakes:
        """About the most that one row adds to a metric of labels or ranks, on that many test rows. For others, 0."""
        if not self.classes or metric.needs not in ("predictions", "ranking"):
            return UnseenMistakes()
        if (needed := self.needed_classes(metric)) is None:
            return UnseenMistakes((float(np.ptp(self.cost_matrix(), axis=1).max()) if metric.needs_costs else 1) / rows)
        if ranked := metric.needs == "ranking":
            needed = []  # a row of either class can be misranked
        rarest = min(class_counts[label] for label in needed or class_counts) / sum(class_counts.values())
        return UnseenMistakes(1 / (rows * rarest * (1 if ranked else 2 if needed else len(class_counts))), ranked)

    def row_losses(self, metric: str, predictions: PredictionArrays) -> np.ndarray | None:
        """A number for each row whose weighted mean varies as the metric does, or None if it has no such form."""
        actual, predicted, ranking = predictions.actual, predictions.predicted, np.asarray(predictions.ranking)
        positive = None if self.positive is None else self.classes.index(self.positive)
        forms: dict[str, Callable[[], np.ndarray]] = {
            "error": lambda: (actual != predicted).astype(float),
            "cost": lambda: self.cost_matrix()[actual, predicted],
            "log_loss": lambda: formulas.log_losses(actual, ranking),
            "brier": lambda: formulas.brier_losses(actual, ranking),
            "roc_auc": lambda: formulas.auc_influences(actual, ranking, positive, predictions.weights),
            "mae": lambda: np.abs(predicted - actual),
        }
        return forms[metric]() if metric in forms else None

    def score(self, model: Any, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
        """The user's scorer, if there is one and it is defined on these rows."""
        if self.scorer is None or (weights is not None and not weights.any()):
            return {}
        scorer = self.load_scorer(weighted=weights is not None)
        weighing = {} if weights is None else {"sample_weight": weights.copy()}
        value = float(scorer(model, X.copy(), y.copy(), **weighing))
        return {self.scorer: value} if np.isfinite(value) else {}

    def confusion(self, predictions: PredictionArrays) -> np.ndarray:
        """Counts of rows, whatever their weights."""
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
        if not set(texts) <= set(self.classes):
            raise InputError(f"predicted something that is not a class; the classes are {listing(self.classes)}")
        return np.array([self.classes.index(text) for text in texts])[positions]

    def _probabilities(self, model: Any, columns: Any, rows: int) -> np.ndarray:
        probabilities = self._by_class(model, columns, rows, 0.0)
        if probabilities.min() < -1e-6 or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
            raise InputError("predict_proba returned rows that are not probabilities summing to 1")
        return probabilities

    def _by_class(self, model: Any, columns: Any, rows: int, absent: float) -> np.ndarray:
        """One column for each class of the table, though a training block may lack some."""
        if np.shape(columns) != (rows, len(model.classes_)):
            raise InputError(f"returned shape {np.shape(columns)} for {rows:,} rows and {len(model.classes_)} classes")
        full = np.full((rows, len(self.classes)), absent)
        full[:, self._codes(np.asarray(model.classes_))] = _finite(np.asarray(columns, dtype=float), "the model")
        return full


def _finite(values: np.ndarray, source: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError(f"{source} returned NaN or infinity")
    return values


def choose(
    config: Config, task: str, class_counts: Mapping[str, int], classes: tuple[str, ...]
) -> tuple[Metric, Scoring]:
    """The deciding metric and the scoring, checked against the table's task and classes."""
    asked = config.metric or ("cost" if config.costs else "error" if task == "classification" else "rmse")
    check_metric(asked, config.margin, has_costs=bool(config.costs))
    metric = metric_named(scorer_name(asked), load_scorer(asked)[1]) if is_scorer(asked) else METRICS[asked]
    if metric.task not in (None, task):
        fitting = listing(other.name for other in METRICS.values() if other.task == task)
        raise InputError(
            f"metric {asked!r} is for {metric.task}, but the task is {task}. Set data.task, or use {fitting}."
        )
    if config.data.labels is not None and not classes:
        raise InputError("data.labels is about classes, but the task is regression. Leave it out, or set data.task.")
    positive = (
        None if config.data.positive is None else _class_named(config.data.positive, "data.positive", config, classes)
    )
    costs = _costs_by_class(config, classes)
    if is_scorer(asked) and len(classes) == 2:
        positive = _positive_of_scorer(asked, positive, classes)
    if positive is None:
        positive = default_positive(classes, class_counts)
    name = metric.name if is_scorer(asked) else None
    return metric, Scoring(classes, positive, costs, name, live_scorer=asked if callable(asked) else None)


def _class_named(label: str, key: str, config: Config, classes: tuple[str, ...]) -> str:
    """Return the class that a label in the config's `key` stands for, or refuse it."""
    found = as_class(label, classes, merge=config.data.labels == "merge")
    if found not in classes:
        known = f"Its classes are {listing(classes)}." if classes else "The task is regression; see data.task."
        raise InputError(f"{key}: {label!r} is not a class of the target.{suggestion(label, classes)} {known}")
    return found


def _costs_by_class(config: Config, classes: tuple[str, ...]) -> dict[str, dict[str, float]] | None:
    """Return the config's costs under the classes' own spellings."""
    costs: dict[str, dict[str, float]] = {}
    for actual, given in (config.costs or {}).items():
        row = costs.setdefault(_class_named(actual, "costs", config, classes), {})
        for label, cost in given.items():
            predicted = _class_named(label, "costs", config, classes)
            if predicted in row:
                raise InputError(f"costs gives {actual!r} predicted as {label!r} twice, in two spellings. Keep one.")
            row[predicted] = cost
    return costs or None


def _positive_of_scorer(scorer: Any, configured: str | None, classes: tuple[str, ...]) -> str | None:
    """Reconcile a scorer's own `pos_label` with `data.positive`, so that the verdict names the class that is scored."""
    label, is_given = own_positive(scorer)
    own = as_text(np.asarray(label).item())
    if classes == ("false", "true"):
        own = {"0": "false", "1": "true"}.get(own, own)
    if is_given and own not in classes:
        raise InputError(f"The scorer's pos_label is {label!r}, but the target's classes are {listing(classes)}.")
    if is_given and configured not in (None, own):
        raise InputError(f"The scorer's pos_label is {label!r}, but data.positive is {configured!r}. Give one of them.")
    return own if configured is None and own in classes else configured


def default_positive(classes: tuple[str, ...], class_counts: Mapping[str, int]) -> str | None:
    """Return the positive class of a target with two classes: 1 or true where the labels say so, else the rarer."""
    if len(classes) != 2:
        return None
    for negative, positive in _NEGATIVE_AND_POSITIVE:
        if set(classes) == {negative, positive}:
            return positive
    return min(reversed(classes), key=class_counts.__getitem__)


def best_constant(metric: Metric, scoring: Scoring, class_counts: Mapping[str, float]) -> str | None:
    """The class that scores best when always predicted, for the metrics under which that is not the majority.

    With weights, a class's count is the sum of its weights.
    """
    if metric.baseline == "cheapest":
        counts = np.array([class_counts[label] for label in scoring.classes])
        return scoring.classes[int(np.argmin(counts @ scoring.cost_matrix()))]
    return scoring.positive if metric.baseline == "positive" else None
