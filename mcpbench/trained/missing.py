"""Judging models that have no prediction for some rows.

Leaving those rows out flatters a model that skips its hard rows. Filling them with the baseline's predictions is
unfair to a model whose predictions were merely not logged. The table cannot say which happened, so the models are
scored both ways: the scores come from all rows, and a gap is shown only if it also holds on the complete rows.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mcpbench.metrics.measure import PredictionArrays
from mcpbench.sources.scan import Batch
from mcpbench.stats.intervals.folds import Interval
from mcpbench.stats.race import Race
from mcpbench.stats.rules import Rules
from mcpbench.summary import Segment
from mcpbench.trained.predictors import Constant, Predictor


@dataclass(frozen=True)
class Filled(Predictor):
    """Another model's predictions, with the baseline's in the rows that have none."""

    model: Predictor
    value: float  # the baseline's number or class code
    ranking: np.ndarray | None  # its score for each class
    kind = "model"

    @property
    def columns(self) -> list[str]:
        return self.model.columns

    def predict(self, batch: Batch, rows: np.ndarray, actual: np.ndarray) -> tuple[PredictionArrays, np.ndarray | None]:
        found, missing = self.model.predict(batch, rows, actual)
        if missing is None:
            return found, None
        found = replace(found, predicted=np.where(missing, self.value, found.predicted))
        if found.ranking is not None and self.ranking is not None:
            found = replace(found, ranking=np.where(missing[:, None], self.ranking, found.ranking))
        return found, None

    def completed(self, found: PredictionArrays) -> PredictionArrays:
        return self.model.completed(found)


def fill_with_baseline(model: Predictor, sample: PredictionArrays, baseline: Constant) -> Filled:
    """Give a model the baseline's predictions where it has none. `sample` holds some of its own.

    A class's share means nothing among scores that are not probabilities, so those get their own median.
    """
    ranking = baseline.shares
    if sample.ranking is not None and not sample.are_probabilities:
        ranking = np.median(sample.ranking, axis=0)
    return Filled(model.name, model.scoring, model, baseline.value, ranking)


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
    """Keep the pick's standing in each segment only as far as the complete rows support it.

    Only the end of the interval that is against the pick moves. So it is still called worse, and warned of, in a
    segment where it falls behind for lack of predictions.
    """
    by_name = {(row["column"], row["segment"]): row for row in complete}
    confirmed = []
    for row in filled:
        other = by_name.get((row["column"], row["segment"]))
        row = row.copy()
        if rules.higher_is_better:
            lows = (row["low"], other["low"] if other else None)
            least = row["low"] = None if lows[0] is None or lows[1] is None else min(lows[0], lows[1])
        else:
            highs = (row["high"], other["high"] if other else None)
            row["high"] = None if highs[0] is None or highs[1] is None else max(highs[0], highs[1])
            least = None if row["high"] is None else -row["high"]
        needed = {"better": 0.0, "equivalent": -(rules.margin or 0)}.get(row["status"])
        if needed is not None and (least is None or least <= needed):
            row["status"] = "undecided"
        confirmed.append(row)
    return confirmed
