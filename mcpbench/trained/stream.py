"""Reading the table in batches, with every model's predictions."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench.metrics.arrays import PredictionArrays
from mcpbench.partition.rules.keys import Keys, key_columns, read_keys
from mcpbench.sources.scan import Batch, scan
from mcpbench.sources.schema import CarriedColumn
from mcpbench.table.carried import load_carried, read_carried, table_columns
from mcpbench.table.counts import TableCounts
from mcpbench.trained.predictors import Predictor, plain_frame


@dataclass(frozen=True)
class PredictedRows:
    """Rows in memory, with every model's predictions."""

    actual: np.ndarray
    predictions: Mapping[str, PredictionArrays]
    carried: Mapping[str, np.ndarray]  # by role
    X: pd.DataFrame | None  # the columns that a user's scorer gets

    def __len__(self) -> int:
        return len(self.actual)

    def take(self, rows: np.ndarray) -> "PredictedRows":
        return PredictedRows(
            self.actual[rows],
            {name: predictions[rows] for name, predictions in self.predictions.items()},
            {role: values[rows] for role, values in self.carried.items()},
            None if self.X is None else self.X.take(rows),
        )

    def completed(self, models: Sequence[Predictor]) -> "PredictedRows":
        """Return the rows with the probabilities that the deciding metric did not need."""
        return replace(self, predictions={model.name: model.complete(self.predictions[model.name]) for model in models})

    @staticmethod
    def join(parts: "Sequence[PredictedRows]") -> "PredictedRows":
        frames = [part.X for part in parts if part.X is not None]
        return PredictedRows(
            np.concatenate([part.actual for part in parts]),
            {name: PredictionArrays.join([part.predictions[name] for part in parts]) for name in parts[0].predictions},
            {role: np.concatenate([part.carried[role] for part in parts]) for role in parts[0].carried},
            pd.concat(frames, ignore_index=True) if frames else None,
        )


@dataclass
class MissingPredictions:
    """Counts of the rows for which some model has no prediction."""

    rows: int = 0
    by_model: Counter[str] = field(default_factory=Counter)
    first: list[int] = field(default_factory=list)  # positions in the table

    def __str__(self) -> str:
        return ", ".join(f"{name!r} lacks {rows:,}" for name, rows in self.by_model.items())


@dataclass
class Stream:
    """The rows that every model has a prediction for. Each pass reads the table again, and counts the others."""

    counts: TableCounts
    predictors: Sequence[Predictor]
    segments: Sequence[CarriedColumn] = ()
    features: list[str] | None = None  # for a user's scorer
    keeps: Callable[[Keys], np.ndarray] | None = None  # gives a mask of the rows to read, if not all
    missing: MissingPredictions = field(default_factory=MissingPredictions)

    def batches(self) -> Generator[PredictedRows, None, None]:
        self.missing = MissingPredictions()
        columns = {*key_columns(self.counts.schema), *table_columns(self.segments), *(self.features or ())}
        for batch in scan(self.counts.table.pieces, columns.union(*(model.columns for model in self.predictors))):
            if rows := self._read(batch):
                yield rows

    def _read(self, batch: Batch) -> PredictedRows | None:
        keys = read_keys(batch, self.counts.schema)
        keys = keys.only(self.keeps(keys)) if self.keeps else keys
        if not len(rows := keys.rows):
            return None
        actual = keys.target.astype(np.int64) if self.counts.schema.classes else keys.target
        carried = {**keys.carried, **{column.role: _segment_values(batch, column, rows) for column in self.segments}}
        by_model = {}
        is_incomplete = np.zeros(len(rows), bool)
        for predictor in self.predictors:
            predictions, is_missing = predictor.predict(batch, rows, actual)
            by_model[predictor.name] = replace(predictions, weights=carried.get("weight"))
            if is_missing is not None and (count := int(np.count_nonzero(is_missing))):
                self.missing.by_model[predictor.name] += count
                is_incomplete |= is_missing
        X = None if self.features is None else plain_frame(batch, self.features, rows)
        if not is_incomplete.any():
            return PredictedRows(actual, by_model, carried, X)
        self.missing.rows += int(is_incomplete.sum())
        self.missing.first += [int(batch.positions[row]) for row in rows[is_incomplete][: 5 - len(self.missing.first)]]
        return PredictedRows(actual, by_model, carried, X).take(np.flatnonzero(~is_incomplete))


def _segment_values(batch: Batch, column: CarriedColumn, rows: np.ndarray) -> np.ndarray:
    """Return a segment column's values in these rows of the batch."""
    values = read_carried(batch, column)[0]
    return load_carried(values, rows) if isinstance(values, pa.Array) else values[rows]
