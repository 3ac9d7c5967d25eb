"""The types that a table's columns and labels have outside a run, where they are floats and text."""

from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench.execution.units import in_this_process
from mcpbench.export.manifest import FinishedRun
from mcpbench.portable.kinds import kind_of
from mcpbench.portable.raw_columns import as_pandas_reads
from mcpbench.portable.text import as_text
from mcpbench.portable.text_formats import ColumnType
from mcpbench.portable.trained_types import TrainedType, value_kind
from mcpbench.run_folder.store import data_folder
from mcpbench.sources.csv.convert import written_type
from mcpbench.sources.databases.result import MONEY_DIGITS, WAS_INTERVAL
from mcpbench.sources.locations.paths import locate
from mcpbench.sources.parquet import NUMBERS
from mcpbench.sources.scan import scan
from mcpbench.table.counts import TableCounts, count_table


class StoredTypes:
    """The column types of a run's table, which must be unchanged. Its counts are read from work/."""

    def __init__(self, run: FinishedRun, *, whole_text: bool = False) -> None:
        manifest = run.manifest
        work = data_folder(manifest.work)
        self.counts: TableCounts = count_table(
            run.source(),
            manifest.data,
            manifest.seed,
            work,
            in_this_process,
            whole_text=whole_text,
            preferred_task=manifest.task,
        )
        piece = next(self.counts.table.pieces)
        fs, path = locate(piece.url)
        with fs.open(path, "rb") as file:
            fields = {field.name: field for field in pq.read_schema(file)}
        names = piece.stored_names or {name: name for name in fields}
        self._fields = {name: fields[stored] for name, stored in names.items() if stored in fields}

    def written(self, column: str) -> ColumnType | None:
        """Return how the column was written, if the table is a text file."""
        return written_type(self._fields[column]) if column in self._fields else None

    def trained(self, column: str) -> TrainedType:
        """Return the kind of value that the column holds."""
        kind = self.counts.table.kinds[column]
        field = self._fields.get(column, pa.field(column, pa.null()))
        if kind_of(field.type) != kind:  # it comes from folder names, or the first file has it in another type
            types = (batch.column(column).type for batch in scan(self.counts.table.pieces, [column]))
            fallback = pa.float64() if kind in NUMBERS else pa.string()
            field = field.with_type(next((other for other in types if kind_of(other) == kind), fallback))
        metadata = field.metadata or {}
        digits = metadata.get(MONEY_DIGITS)
        return TrainedType(
            column,
            "duration" if WAS_INTERVAL in metadata else value_kind(field.type),
            is_float=pa.types.is_floating(field.type),
            is_float32=pa.types.is_float32(field.type),
            money_digits=None if digits is None else int(digits),
        )

    def labels(self) -> dict[str, Any]:
        """Map each class to the value that pandas reads, if estimators got as text what pandas does not. Else empty."""
        schema = self.counts.schema
        if schema.label_type != "text":
            return {}
        if self.counts.table.kinds[schema.target] in NUMBERS:
            return {label: float(label) for label in schema.classes}
        read = as_pandas_reads(schema.classes) if self.written(schema.target) else schema.classes
        distinct = len(set(map(as_text, read))) == len(read)
        if distinct and not any(isinstance(value, str) or pd.isna(value) for value in read):
            return dict(zip(schema.classes, read, strict=True))
        return {}

    def restored(self, column: str, text: pa.Array) -> pa.Array:
        """Cast a column that was carried as text back to the table's own type, if that is possible."""
        wanted = self._fields[column].type if column in self._fields else None
        if wanted is None:  # it comes from folder names
            wanted = pa.int64() if self.counts.table.kinds[column] == "integer" else text.type
        wanted = wanted.value_type if pa.types.is_dictionary(wanted) else wanted
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return (text.cast(pa.timestamp("us")) if pa.types.is_timestamp(wanted) else text).cast(wanted)
        return text
