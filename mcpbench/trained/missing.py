"""Comparing models that have no prediction for some rows.

Dropping those rows favours a model that skips its hard rows. Filling them with the baseline's predictions is unfair
to a model whose predictions were merely not logged. The table cannot say which happened, so the models are scored both
ways: the scores come from all rows, and a gap is shown only if it also holds on the complete rows.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.notices import Code, Notice
from mcpbench.sources.scan import Batch
from mcpbench.stats.intervals.folds import Interval
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.summary import Segment
from mcpbench.trained.predictors import BatchPredictions, ConstantPredictor, Predictor
from mcpbench.trained.stream import MissingPredictions, PredictedRows


@dataclass(frozen=True)
class FilledPredictor(Predictor):
    """Another model's predictions, with the baseline's in the rows that have none."""

    model: Predictor
    baseline: ConstantPredictor
    ranking: np.ndarray | None  # its score for each class

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> BatchPredictions:
        predictions, is_missing = self.model.predict(batch, rows, actual)
        if is_missing is not None:
            filling = self.baseline.predict(batch, rows, actual)[0].predicted
            predictions = replace(predictions, predicted=np.where(is_missing, filling, predictions.predicted))
            if predictions.ranking is not None and self.ranking is not None:
                ranking = np.where(is_missing[:, None], self.ranking, predictions.ranking)
                predictions = replace(predictions, ranking=ranking)
        return predictions, None

    def complete(self, predictions: PredictionArrays) -> PredictionArrays:
        return self.model.complete(predictions)


def fill_with_baseline(
    model: Predictor, sample: PredictedRows, missing: MissingPredictions, baseline: ConstantPredictor
) -> Predictor:
    """Give a model the baseline's predictions where it has none.

    A class's share means nothing among scores that are not probabilities, so those get their own median.
    """
    if model.name not in missing.by_model:
        return model
    own = sample.predictions[model.name]
    ranking = baseline.shares if own.ranking is None or own.are_probabilities else np.median(own.ranking, axis=0)
    return FilledPredictor(model.name, model.columns, model, baseline, ranking)


@dataclass(frozen=True)
class RaceWithMissingRows(Race):
    """Scores on all rows, where an interval that involves an incomplete model also spans that of the complete rows."""

    on_complete_rows: Race = field(kw_only=True)
    incomplete: Collection[str] = field(kw_only=True)

    def lead(self, a: str, b: str, among: int | None = None) -> Interval:
        filled = super().lead(a, b, among)
        if a not in self.incomplete and b not in self.incomplete:
            return filled
        complete = self.on_complete_rows.lead(a, b, among)
        return filled._replace(low=min(filled.low, complete.low), high=max(filled.high, complete.high))


def confirm_segments(filled: Sequence[Segment], complete: Sequence[Segment], rules: Rules) -> list[Segment]:
    """Keep the recommended model's status in each segment only as far as the complete rows support it.

    Only the end of the interval that is against it moves. So it is still called worse, with a warning, in a segment
    where it falls behind for lack of predictions.
    """
    by_name = {(row["column"], row["segment"]): row for row in complete}
    end: Literal["low", "high"] = "low" if rules.higher_is_better else "high"
    confirmed = [row.copy() for row in filled]
    for row in confirmed:
        other = by_name.get((row["column"], row["segment"]))
        leads = [rules.sign * value for value in (row[end], other[end] if other else None) if value is not None]
        row[end] = rules.sign * min(leads) if len(leads) == 2 else None
        needed = {"better": 0.0, "equivalent": -(rules.margin or 0)}.get(row["status"])
        if needed is not None and (len(leads) < 2 or min(leads) <= needed):
            row["status"] = "undecided"
    return confirmed


def missing_notice(missing: MissingPredictions, rows: int) -> Iterator[Notice]:
    """Yield the warning that names the rows without a prediction, if there are any."""
    if missing.rows:
        yield Notice(
            Code.ROWS_DROPPED,
            f"{missing.rows:,} of {rows:,} rows lack a prediction ({missing}). The first are at "
            f"{', '.join(map(str, missing.first))}, counting from 0. The scores have the baseline's predictions there, "
            "and a gap is shown only if it also holds with those rows dropped. For a sharper answer, fill in what "
            "would be used there, or leave the rows out with data.where if they are missing by chance.",
        )
