"""Where each model's predictions come from: a column of the table, or a fitted estimator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.errors import InputError, listing
from mcpbench.labels import alike, class_codes
from mcpbench.metrics.catalog import Metric
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.redaction import one_line
from mcpbench.sources import values
from mcpbench.sources.infinite_times import finite
from mcpbench.sources.parquet import NUMBERS
from mcpbench.sources.scan import Batch, scan
from mcpbench.summary import PredictionKind
from mcpbench.table.counts import TableCounts
from mcpbench.trained.model_inputs import ModelInputs

UNSEEN = "(no class of the target)"  # stands for every predicted label that no row has
_ROUNDING = 1e-6
_SAME_TRUTH = {"true": "1", "false": "0", "1": "true", "0": "false"}
_IF_QUANTITY = "If the target is a quantity, give --metric rmse."
_LIST_COLUMNS = "List them in the order of training, with include=[...]."
_PROBE_ROWS = 1000


@dataclass(frozen=True)
class Predictor(ABC):
    name: str
    scoring: Scoring

    kind: ClassVar[PredictionKind]

    @property
    def columns(self) -> list[str]:
        """Those of the table that it reads."""
        return [self.name]

    @abstractmethod
    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        """The predictions for these rows of the batch, and a mask of those that lack one, if any may."""

    def completed(self, found: PredictionArrays) -> PredictionArrays:
        """Its predictions with all that any metric or the calibration can use, and not only the deciding metric."""
        return found

    def _numbers(self, batch: Batch, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, tuple[float, float]]:
        """The column's numbers with 0 for missing, a mask of the missing if there are any, and the range."""
        found, missing = values.numbers(batch.column(self.name)), None
        found = found if len(rows) == len(found) else found[rows]
        if np.isnan(least := found.min()):
            missing = np.isnan(found)
            least = (found := np.where(missing, 0, found)).min()
        if not np.isfinite([least, most := found.max()]).all():
            raise InputError(
                f"The predictions in {self.name!r} hold an infinite value. Leaving that row out would flatter the "
                "model, so replace it with what would be used in its place."
            )
        return found, missing, (least, most)


@dataclass(frozen=True)
class Numbers(Predictor):
    kind = "numbers"

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        found, missing, _ = self._numbers(batch, rows)
        return PredictionArrays(actual, found), missing


@dataclass(frozen=True)
class Labels(Predictor):
    spelling: str | None  # the setting `data.labels`
    kind = "labels"

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        coded, classes = values.text(batch.column(self.name)), self.scoring.classes
        words, found = coded.dictionary.to_pylist(), values.filled_codes(coded)[rows]
        merge = self.spelling == "merge"
        spelt = np.array(class_codes(words, classes, merge=merge), int)
        as_truth = np.array(class_codes([_SAME_TRUTH.get(word, word) for word in words], classes, merge=merge), int)
        codes = np.array([*np.where(spelt >= 0, spelt, np.where(as_truth >= 0, as_truth, -2)), -1])[found]
        if (strange := codes == -2).any():
            strays = [words[code] for code in np.unique(found[strange])]
            near_misses = any(set(same) & set(strays) for same in alike([*classes, *strays[:100]]))
            misspelt = near_misses and self.spelling is None
            if UNSEEN not in classes or misspelt or strange.sum() > max(len(rows) / 2, 10):
                known = [label for label in classes if label != UNSEEN]
                advice = f"Spell the labels alike. Probabilities need a target with two classes. {_IF_QUANTITY}"
                if near_misses:
                    advice = "Give --labels merge if they mean the same."
                raise InputError(
                    f"The predictions in {self.name!r} hold {listing(strays, 3)}, but the target's classes are "
                    f"{listing(known)}. {advice}"
                )
            codes[strange] = classes.index(UNSEEN)
        return PredictionArrays(actual, np.maximum(codes, 0)), codes < 0


@dataclass(frozen=True)
class Scores(Predictor):
    """Numbers that are higher for the positive class. Unless only their order counts, they are its probability."""

    metric: Metric
    kind = "scores"

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        numbers, missing, (least, most) = self._numbers(batch, rows)
        if self.metric.needs != "ranking" and not _are_chances(least, most):
            raise InputError(
                f"The predictions in {self.name!r} run from {least:.4g} to {most:.4g}, so they are neither classes of "
                f"the target nor probabilities. If they are scores, give --metric roc_auc. {_IF_QUANTITY}"
            )
        predicted = (numbers > 0.5 if self._code else numbers <= 0.5).view(np.int8)
        # Only the positive class's column is ever ranked, so the other is not made until it is needed.
        found = PredictionArrays(actual, predicted, np.broadcast_to(numbers[:, None], (len(numbers), 2)))
        return self.completed(found) if self.metric.needs == "probabilities" else found, missing

    def completed(self, found: PredictionArrays) -> PredictionArrays:
        numbers = np.asarray(found.ranking)[:, self._code]
        if found.are_probabilities or not _are_chances(numbers.min(), numbers.max()):
            return found
        both = np.empty((2, len(numbers)))
        np.subtract(1, np.clip(numbers, 0, 1, out=both[self._code]), out=both[1 - self._code])
        return replace(found, ranking=both.T, are_probabilities=True)

    @property
    def _code(self) -> int:
        return int(self.scoring.positive == self.scoring.classes[1])


def _are_chances(least: float, most: float) -> bool:
    return least >= -_ROUNDING and most <= 1 + _ROUNDING


@dataclass(frozen=True)
class Fitted(Predictor):
    """A fitted model in the target's terms, which gets the rows of the user's own DataFrame if there is one."""

    model: Any
    inputs: ModelInputs
    frame: pd.DataFrame | None
    metric: Metric
    uses_given_classes: bool  # the user said which label each of its class numbers stands for
    kind = "model"

    @property
    def columns(self) -> list[str]:
        return self.inputs.columns if self.frame is None else []

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        features = self.inputs.columns
        if self.frame is None:
            X = plain_frame(batch, features, rows)
        else:
            X = self.frame.iloc[np.asarray(batch.positions)[rows]][features]
        try:
            found = self._ask(X, actual)
        except InputError as error:
            raise InputError(f"The model {self.name!r} could not predict: {error}.{self._advice()}") from error
        except Exception as error:
            raise InputError(
                f"The model {self.name!r} could not predict from {listing(features)} ({one_line(error)}). It must "
                f"be fitted, and the table must hold its features as it was trained on them.{self._advice()}"
            ) from error
        if not self.inputs.is_order_known and self._depends_on_order(X.iloc[:_PROBE_ROWS], found[:_PROBE_ROWS]):
            raise InputError(
                f"The model {self.name!r} takes its columns by position and has no names for them, so the table's "
                f"order may not be the one that it was trained on. {_LIST_COLUMNS}"
            )
        needs = self.metric.needs
        if (needs == "ranking" and found.ranking is None) or (needs == "probabilities" and not found.are_probabilities):
            raise InputError(f"The model {self.name!r} has no predict_proba, which {self.metric.name} needs.")
        return replace(found, actual=actual), None

    def _ask(self, X: pd.DataFrame, actual: np.ndarray) -> PredictionArrays:
        y = np.array(self.scoring.classes, object)[actual] if self.scoring.classes else actual
        return self.scoring.predict(self.model, self.inputs.as_in_training(X), y, argmax=False)[0]

    def _depends_on_order(self, X: pd.DataFrame, found: PredictionArrays) -> bool:
        """Whether the predictions change when every column moves. A model may pick its columns by name in its code."""
        try:
            moved = self._ask(X.iloc[:, np.roll(np.arange(X.shape[1]), 1)], found.actual)
        except Exception:
            return True
        if found.ranking is not None and moved.ranking is not None:
            return not np.allclose(found.ranking, moved.ranking, rtol=_ROUNDING, atol=0)
        return not np.allclose(found.predicted, moved.predicted, rtol=_ROUNDING, atol=0)

    def _advice(self) -> str:
        advice = "" if self.inputs.is_order_known else f" It has no names for its columns. {_LIST_COLUMNS}"
        if self.scoring.classes and not hasattr(self.model, "classes_"):
            advice += f" {_IF_QUANTITY}"
        return advice


@dataclass(frozen=True)
class Constant(Predictor):
    """The baseline: one value or class for every row, and each class's share as its probability."""

    value: float
    shares: np.ndarray | None
    kind = "model"

    @property
    def columns(self) -> list[str]:
        return []

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        ranking = None if self.shares is None else np.broadcast_to(self.shares, (len(rows), len(self.shares)))
        return PredictionArrays(actual, np.broadcast_to(self.value, len(rows)), ranking, ranking is not None), None


@dataclass(frozen=True)
class Tamed(Predictor):
    """Another's numbers, cut back to the target's range. No row's error grows by that."""

    wild: Predictor
    span: tuple[float, float]
    kind = "numbers"

    @property
    def columns(self) -> list[str]:
        return self.wild.columns

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        found, missing = self.wild.predict(batch, rows, actual)
        least, most = np.minimum(self.span[0], actual), np.maximum(self.span[1], actual)
        return PredictionArrays(actual, np.clip(found.predicted, least, most)), missing


def plain_frame(batch: Batch, names: list[str], rows: np.ndarray) -> pd.DataFrame:
    """Some rows and columns of a batch, with text as strings."""
    columns = {name: finite(batch.column(name)) for name in names}
    plain = {
        name: one.dictionary_decode() if pa.types.is_dictionary(one.type) else one for name, one in columns.items()
    }
    return pa.table(plain).to_pandas().take(rows) if names else pd.DataFrame(index=rows)


def holds_labels(name: str, counts: TableCounts, metric: Metric) -> bool:
    """Whether a column predicts classes by name. Numbers do only if each of them is a class, or there are many."""
    classes, kind = counts.schema.classes, counts.table.kinds[name]
    if kind not in NUMBERS or len(classes) > 2:
        return True
    if kind == "float" and classes == ("0", "1") and metric.needs != "predictions":
        return False  # a tree's probabilities may all be 0.0 or 1.0
    if metric.needs in ("ranking", "probabilities") and _is_constant(name, counts):
        return False  # a constant 0 or 1 is a probability too, and should be judged
    for batch in scan(counts.table.pieces, [name]):
        distinct = pc.unique(batch.column(name))
        if not set(values.text(distinct[:10]).dictionary.to_pylist()) <= set(classes):
            return False
        if kind != "float" and distinct.null_count < len(distinct):
            break  # whole numbers that start as classes do not go on as probabilities
    return True


def _is_constant(name: str, counts: TableCounts) -> bool:
    seen = set()
    for batch in scan(counts.table.pieces, [name]):
        seen.update(pc.unique(batch.column(name)).drop_null()[:2].to_pylist())
        if len(seen) > 1:
            return False
    return True


def column_predictor(
    name: str, labels: bool, counts: TableCounts, scoring: Scoring, metric: Metric, spelling: str | None
) -> Predictor:
    """The reader of a column of predictions. Refuses one that the metric cannot score."""
    if not scoring.classes:
        if counts.table.kinds[name] not in NUMBERS:
            raise InputError(f"The target {counts.schema.target!r} is a quantity, but {name!r} does not hold numbers.")
        return Numbers(name, scoring)
    if not labels:
        return Scores(name, scoring, metric)
    if metric.needs in ("ranking", "probabilities"):
        how = "the positive class's probability" if len(scoring.classes) == 2 else "fitted models, from Python"
        raise InputError(f"{name!r} holds classes, and {metric.name} needs more. Give {how}, or use --metric error.")
    return Labels(name, scoring, spelling)
