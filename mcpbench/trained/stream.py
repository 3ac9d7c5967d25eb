"""Streaming the rows that every model has a prediction for."""

from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mcpbench.metrics.measure import PredictionArrays
from mcpbench.partition.rules.keys import key_columns, read_keys
from mcpbench.sources.scan import Batch, scan
from mcpbench.sources.schema import CarriedColumn
from mcpbench.table.carried import load_carried, read_carried, table_columns
from mcpbench.table.counts import TableCounts
from mcpbench.trained.predictors import Predictor, plain_frame


@dataclass(frozen=True)
class Predicted:
    """Rows in memory, with every model's predictions."""

    predictions: Mapping[str, PredictionArrays]
    carried: Mapping[str, np.ndarray]  # by role
    X: pd.DataFrame | None  # the columns that a user's scorer gets

    def __len__(self) -> int:
        return len(self.carried["position"])

    def take(self, rows: np.ndarray) -> "Predicted":
        return Predicted(
            {name: found[rows] for name, found in self.predictions.items()},
            {role: found[rows] for role, found in self.carried.items()},
            None if self.X is None else self.X.take(rows),
        )

    def completed(self, predictors: Sequence[Predictor]) -> "Predicted":
        return replace(self, predictions={one.name: one.completed(self.predictions[one.name]) for one in predictors})

    @staticmethod
    def join(parts: "Sequence[Predicted]") -> "Predicted":
        frames = [part.X for part in parts if part.X is not None]
        return Predicted(
            {name: PredictionArrays.join([part.predictions[name] for part in parts]) for name in parts[0].predictions},
            {role: np.concatenate([part.carried[role] for part in parts]) for role in parts[0].carried},
            pd.concat(frames, ignore_index=True) if frames else None,
        )


@dataclass
class Lacking:
    """The rows for which some model has no prediction."""

    rows: int = 0
    by_model: Counter[str] = field(default_factory=Counter)
    first: list[int] = field(default_factory=list)  # positions in the table

    def __str__(self) -> str:
        return ", ".join(f"{name!r} lacks {rows:,}" for name, rows in self.by_model.items())


@dataclass
class Stream:
    """Each pass reads the table anew, and counts what is lacking afresh."""

    counts: TableCounts
    predictors: Sequence[Predictor]
    segments: Sequence[CarriedColumn] = ()
    features: list[str] | None = None  # for a user's scorer
    lacking: Lacking = field(default_factory=Lacking)

    def batches(self) -> Generator[Predicted, None, None]:
        schema, self.lacking = self.counts.schema, Lacking()
        wanted = [name for predictor in self.predictors for name in predictor.columns]
        columns = {*key_columns(schema), *table_columns(self.segments), *wanted, *(self.features or ())}
        for batch in scan(self.counts.table.pieces, columns):
            if (found := self._read(batch)) is not None and len(found):
                yield found

    def _read(self, batch: Batch) -> Predicted | None:
        keys = read_keys(batch, self.counts.schema)
        if not len(rows := keys.rows):
            return None
        actual = keys.target.astype(np.int64) if self.counts.schema.classes else keys.target
        carried = {**keys.carried, **{entry.role: segment_values(batch, entry, rows) for entry in self.segments}}
        predictions, lacks = {}, np.zeros(len(rows), bool)
        for predictor in self.predictors:
            found, missing = predictor.predict(batch, rows, actual)
            predictions[predictor.name] = replace(found, weights=carried.get("weight"))
            if missing is not None and (count := int(np.count_nonzero(missing))):
                self.lacking.by_model[predictor.name] += count
                lacks |= missing
        X = None if self.features is None else plain_frame(batch, self.features, rows)
        if not lacks.any():
            return Predicted(predictions, carried, X)
        self.lacking.rows += int(lacks.sum())
        self.lacking.first = [*self.lacking.first, *(int(batch.positions[row]) for row in rows[lacks][:5])][:5]
        return Predicted(predictions, carried, X).take(np.flatnonzero(~lacks))


def segment_values(batch: Batch, entry: CarriedColumn, rows: np.ndarray) -> np.ndarray:
    found = read_carried(batch, entry)[0]
    return load_carried(found, rows) if isinstance(found, pa.Array) else found[rows]
