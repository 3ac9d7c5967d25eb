"""The sources of a model's predictions: a column of the table, or a fitted estimator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench.errors import InputError
from mcpbench.labels import alike, class_codes
from mcpbench.metrics.arrays import ClassInfo, PredictionArrays
from mcpbench.metrics.measure import Scoring
from mcpbench.metrics.metric import Metric
from mcpbench.portable import values
from mcpbench.portable.infinite_times import finite
from mcpbench.portable.rules import Decision
from mcpbench.portable.text import listing
from mcpbench.redaction import one_line
from mcpbench.sources.scan import Batch
from mcpbench.summary import PredictionKind
from mcpbench.trained.model_inputs import ModelInputs

UNSEEN = "(no class of the target)"  # stands for every predicted label that no row has
_ROUNDING = 1e-6
_SAME_BOOLEAN = {"true": "1", "false": "0", "1": "true", "0": "false"}
_IF_QUANTITY = "If the target is a quantity, give --metric rmse."
_LIST_COLUMNS = "List them in the order of training, with include=[...]."
_PROBE_ROWS = 1000

BatchPredictions = tuple[PredictionArrays, np.ndarray | None]  # and a mask of the rows that have none, if any may


@dataclass(frozen=True)
class Predictor(ABC):
    """One of the models that are compared."""

    name: str
    columns: list[str]  # those of the table that it reads
    kind: ClassVar[PredictionKind] = "model"
    decision: Decision | None = field(default=None, kw_only=True)  # gives its classes, if it gives scores
    gives_scores: bool = field(default=False, kw_only=True)
    gives_probabilities: bool = field(default=False, kw_only=True)
    has_own_rule: bool = field(default=False, kw_only=True)  # it was given a threshold or costs before it came here

    @abstractmethod
    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        """Return the predictions for these rows of the batch."""

    def complete(self, predictions: PredictionArrays) -> PredictionArrays:
        """Add to its predictions what the other metrics and the calibration need, and the deciding metric does not."""
        return predictions


@dataclass(frozen=True)
class NumberColumn(Predictor):
    """A column of predicted numbers."""

    metric: Metric
    kind = "numbers"

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        numbers, is_missing, _ = _read_numbers(batch, self.name, rows)
        _check_deviance(self.name, self.metric, actual, numbers, is_missing)
        return PredictionArrays(actual, numbers), is_missing


def _check_deviance(
    name: str, metric: Metric, actual: np.ndarray, predicted: np.ndarray, is_missing: np.ndarray | None = None
) -> None:
    """Raise if the metric is a deviance that is undefined for one of these predictions."""
    if not metric.needs_positive_predictions or predicted.min() > 0:
        return
    is_undefined = (predicted < 0) | ((predicted == 0) & (actual > 0))
    if len(rows := np.flatnonzero(is_undefined if is_missing is None else is_undefined & ~is_missing)):
        raise InputError(
            f"The model {name!r} predicts {predicted[rows[0]]:.4g} where the target is {actual[rows[0]]:.4g}, and "
            f"{metric.name} is undefined for that: it needs predictions above 0. If they are logarithms, undo that. "
            "Otherwise raise them to the least value that would be used, or give --metric rmse."
        )


@dataclass(frozen=True)
class LabelColumn(Predictor):
    """A column of predicted classes."""

    classes: tuple[str, ...]
    spelling: str | None  # the setting `data.labels`
    kind = "labels"

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        column = values.text(batch.column(self.name))
        labels = column.dictionary.to_pylist()
        indices = values.filled_codes(column)[rows]
        booleans = [_SAME_BOOLEAN.get(label, label) for label in labels]
        merge = self.spelling == "merge"
        as_spelt = np.array(class_codes(labels, self.classes, merge=merge), int)
        as_boolean = np.array(class_codes(booleans, self.classes, merge=merge), int)
        # -2 is a label that is no class, and -1 is a missing value.
        codes = np.array([*np.where(as_spelt >= 0, as_spelt, np.where(as_boolean >= 0, as_boolean, -2)), -1])[indices]
        if (is_unknown := codes == -2).any():
            unknown = [labels[index] for index in np.unique(indices[is_unknown])]
            near_misses = any(set(same) & set(unknown) for same in alike([*self.classes, *unknown[:100]]))
            misspelt = near_misses and self.spelling is None
            if UNSEEN not in self.classes or misspelt or is_unknown.sum() > max(len(rows) / 2, 10):
                advice = f"Spell the labels alike. Probabilities need a target with two classes. {_IF_QUANTITY}"
                if near_misses:
                    advice = "Give --labels merge if they mean the same."
                raise InputError(
                    f"The predictions in {self.name!r} hold {listing(unknown, 3)}, but the target's classes are "
                    f"{listing(label for label in self.classes if label != UNSEEN)}. {advice}"
                )
            codes[is_unknown] = self.classes.index(UNSEEN)
        return PredictionArrays(actual, np.maximum(codes, 0)), codes < 0


@dataclass(frozen=True)
class ScoreColumn(Predictor):
    """A column of the positive class's probability, or of any score that is higher for it."""

    positive: int
    metric: Metric
    kind = "scores"  # if it is said to give probabilities, any other scores are refused

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        scores, is_missing, (least, most) = _read_numbers(batch, self.name, rows)
        if self.gives_probabilities and not are_probabilities(least, most):
            raise InputError(
                f"The predictions in {self.name!r} run from {least:.4g} to {most:.4g}, so they are neither classes of "
                f"the target nor probabilities. If they are scores, give --metric roc_auc. {_IF_QUANTITY}"
            )
        # Only the positive class's column is ever ranked, so the other is not computed until it is needed.
        ranking = np.broadcast_to(scores[:, None], (len(scores), 2))
        if self.decision:
            predicted = self.decision(ranking)
        else:
            predicted = (scores > 0.5 if self.positive else scores <= 0.5).view(np.int8)
        predictions = PredictionArrays(actual, predicted, ranking)
        return self.complete(predictions) if self.metric.needs == "probabilities" else predictions, is_missing

    def complete(self, predictions: PredictionArrays) -> PredictionArrays:
        scores = np.asarray(predictions.ranking)[:, self.positive]
        if predictions.are_probabilities or not are_probabilities(scores.min(), scores.max()):
            return predictions
        both = np.empty((2, len(scores)))
        np.subtract(1, np.clip(scores, 0, 1, out=both[self.positive]), out=both[1 - self.positive])
        return replace(predictions, ranking=both.T, are_probabilities=True)


def are_probabilities(least: float, most: float) -> bool:
    return least >= -_ROUNDING and most <= 1 + _ROUNDING


def _read_numbers(batch: Batch, name: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, list[float]]:
    """Return a column's numbers with 0 for missing, a mask of the missing ones if there are any, and their range."""
    numbers = values.numbers(batch.column(name))
    numbers = numbers if len(rows) == len(numbers) else numbers[rows]
    is_missing = None
    if np.isnan(least := numbers.min()):
        is_missing = np.isnan(numbers)
        numbers = np.where(is_missing, 0, numbers)
        least = numbers.min()
    if not np.isfinite(extremes := [least, numbers.max()]).all():
        raise InputError(
            f"The predictions in {name!r} hold an infinite value. Leaving that row out would flatter the "
            "model, so replace it with what would be used in its place."
        )
    return numbers, is_missing, extremes


@dataclass(frozen=True)
class EstimatorPredictor(Predictor):
    """A fitted estimator, which gets its rows from the user's own DataFrame if there is one."""

    model: Any  # its classes are spelt as the target's
    inputs: ModelInputs
    frame: pd.DataFrame | None
    scoring: Scoring
    metric: Metric
    uses_given_classes: bool  # the user said which label each of its class numbers stands for

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        features = self.inputs.columns
        if self.frame is None:
            X = plain_frame(batch, features, rows)
        else:
            X = self.frame.iloc[np.asarray(batch.positions)[rows]][features]
        advice = "" if self.inputs.is_order_known else f" It has no names for its columns. {_LIST_COLUMNS}"
        if self.scoring.classes and not hasattr(self.model, "classes_"):
            advice += f" {_IF_QUANTITY}"
        try:
            predictions = self._predict_frame(X, actual)
        except InputError as error:
            raise InputError(f"The model {self.name!r} could not predict: {error}.{advice}") from error
        except Exception as error:
            raise InputError(
                f"The model {self.name!r} could not predict from {listing(features)} ({one_line(error)}). It must "
                f"be fitted, and the table must hold its features as it was trained on them.{advice}"
            ) from error
        if not self.inputs.is_order_known and self._depends_on_order(X.iloc[:_PROBE_ROWS], predictions[:_PROBE_ROWS]):
            raise InputError(
                f"The model {self.name!r} takes its columns by position and has no names for them, so the table's "
                f"order may not be the one that it was trained on. {_LIST_COLUMNS}"
            )
        if not self.metric.can_score(predictions):
            raise InputError(f"The model {self.name!r} has no predict_proba, which {self.metric.name} needs.")
        _check_deviance(self.name, self.metric, actual, predictions.predicted)
        if self.decision and predictions.ranking is not None:
            predictions = replace(predictions, predicted=self.decision(predictions.ranking))
        return replace(predictions, actual=actual), None

    def _predict_frame(self, X: pd.DataFrame, actual: np.ndarray) -> PredictionArrays:
        y = np.array(self.scoring.classes, object)[actual] if self.scoring.classes else actual
        return self.scoring.predict(self.model, self.inputs.as_in_training(X), y, argmax=False)[0]

    def _depends_on_order(self, X: pd.DataFrame, original: PredictionArrays) -> bool:
        """Return whether moving every column changes the predictions. A model's own code may pick columns by name."""
        try:
            moved = self._predict_frame(X.iloc[:, np.roll(np.arange(X.shape[1]), 1)], original.actual)
        except Exception:
            return True
        if original.ranking is not None and moved.ranking is not None:
            return not np.allclose(original.ranking, moved.ranking, rtol=_ROUNDING, atol=0)
        return not np.allclose(original.predicted, moved.predicted, rtol=_ROUNDING, atol=0)


@dataclass(frozen=True)
class ConstantPredictor(Predictor):
    """The baseline: one value or class for every row, and each class's share as its probability."""

    value: float
    shares: np.ndarray | None
    exposure: str | None = None  # the column that the value is multiplied by

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        ranking = None if self.shares is None else np.broadcast_to(self.shares, (len(rows), len(self.shares)))
        predicted = np.broadcast_to(self.value, len(rows))
        if self.exposure is not None:
            predicted = predicted * values.numbers(batch.column(self.exposure))[rows]
        return PredictionArrays(actual, predicted, ranking, ranking is not None), None


@dataclass(frozen=True)
class ClippedPredictor(Predictor):
    """Another model's numbers, clipped to a range but never past the row's target, so that no row's loss grows."""

    model: Predictor
    least: float
    most: float

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        predictions, is_missing = self.model.predict(batch, rows, actual)
        clipped = np.clip(predictions.predicted, np.minimum(self.least, actual), np.maximum(self.most, actual))
        return PredictionArrays(actual, clipped), is_missing


def without_unseen(scoring: Scoring) -> ClassInfo:
    """Return the classes, with costs under which the stand-in for unknown labels is never the cheapest to predict."""
    classes = scoring.class_info
    if scoring.costs and UNSEEN in scoring.classes:
        classes.costs[:, scoring.classes.index(UNSEEN)] = classes.costs.max() + 1
    return classes


def plain_frame(batch: Batch, names: list[str], rows: np.ndarray) -> pd.DataFrame:
    """Return some rows and columns of a batch, with text as strings and not as categories."""
    columns = [finite(batch.column(name)) for name in names]
    plain = [column.dictionary_decode() if pa.types.is_dictionary(column.type) else column for column in columns]
    return pa.table(plain, names).to_pandas().take(rows) if names else pd.DataFrame(index=rows)
