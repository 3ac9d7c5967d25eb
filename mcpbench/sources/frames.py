"""Writing DataFrames and streams of Arrow batches as Parquet. A stream is written in bounded memory."""

import json
import numbers
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import chain
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.portable.kinds import kind_of
from mcpbench.portable.text import as_text
from mcpbench.sources.checks.config import column_is_used
from mcpbench.sources.footers import CATEGORIES_KEY
from mcpbench.sources.locations.run_folders import STORED_TABLE

GROUP_ROWS = 250_000
GROUP_BYTES = 32 << 20
_NESTED = pa.list_(pa.int8())
if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, sink: str | IO[bytes]) -> None:
    """Write batches of any column types to a path or an open file.

    A run never reads lists, records, unions or intervals, and Parquet cannot store some of them. Each such column is
    written as empty lists, so that it is left out with the warning that any list gets.
    """
    batches = iter(batches)
    first = next(batches, None)
    stored = _storable_schema(schema, first)
    batches = batches if first is None else chain([first], batches)
    with pq.ParquetWriter(sink, stored) as writer:
        for group in _row_groups(_storable_batch(batch, stored) for batch in batches):
            writer.write_table(pa.Table.from_batches(group, stored), GROUP_ROWS)


def _storable_schema(schema: pa.Schema, first: pa.RecordBatch | None) -> pa.Schema:
    """Return a schema that Parquet can store. Its metadata lists the categories that Parquet would lose."""
    categories: dict[str, list[str]] = {}
    for index, field in enumerate(schema):
        if kind_of(field.type) == "nested":
            schema = schema.set(index, field.with_type(_NESTED))
        elif pa.types.is_dictionary(field.type):
            if field.type.ordered and first is not None:
                categories[field.name] = _levels(first.column(index))
            elif kind_of(field.type) not in ("text", "binary"):
                categories[field.name] = []
            if pa.types.is_string_view(field.type.value_type):
                schema = schema.set(index, field.with_type(pa.dictionary(pa.int32(), pa.large_string())))
    if not categories:
        return schema
    return schema.with_metadata((schema.metadata or {}) | {CATEGORIES_KEY: json.dumps(categories)})


def _levels(column: pa.DictionaryArray) -> list[str]:
    from mcpbench.portable import values  # loads pandas, which opening a source otherwise does without

    levels = values.text(column.dictionary).to_pylist()
    return list(dict.fromkeys(level for level in levels if level and level.strip()))


def _storable_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [
        pa.repeat(pa.scalar([], _NESTED), len(batch)) if field.type == _NESTED else column.cast(field.type)
        for field, column in zip(schema, batch.columns, strict=True)
    ]
    return pa.record_batch(columns, schema=schema)


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group = []
    rows = size = 0
    for batch in batches:
        group.append(batch)
        rows += len(batch)
        size += batch.nbytes
        if rows >= GROUP_ROWS or size >= GROUP_BYTES:
            yield group
            group = []
            rows = size = 0
    if rows:
        yield group


def write_frame(frame: Any, data: DataConfig, folder: str) -> str:
    """Write a pandas or polars DataFrame, or an Arrow table or stream, into `folder`, and return the path."""
    pandas = sys.modules.get("pandas")
    polars = sys.modules.get("polars")
    try:
        if pandas and isinstance(frame, pandas.DataFrame):
            frame = pa.Table.from_pandas(_storable_frame(frame, data), preserve_index=False)
        if polars and isinstance(frame, polars.DataFrame):
            frame = frame.with_columns(_storable_polars_column(column) for column in frame.iter_columns())
        if not hasattr(frame, "__arrow_c_stream__"):
            advice = " Call its collect() first." if hasattr(frame, "collect") else ""
            raise InputError(
                "Give a config, a table's path, a pandas or polars DataFrame, or an Arrow table or stream, "
                f"not a {type(frame).__name__}.{advice}"
            )
        if isinstance(frame, pa.Table):
            reader = frame.unify_dictionaries().to_reader()
        else:
            reader = pa.RecordBatchReader.from_stream(frame)
        path = os.path.join(folder, STORED_TABLE)
        write_parquet(reader, reader.schema, path)
        return path
    except InputError:
        raise
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = " ".join("; ".join(map(str, error.args)).split())[:300]
        raise InputError(f"The {type(frame).__name__} cannot be read as a table ({cause}).") from None


def _storable_polars_column(column: "pl.Series") -> "pl.Series":
    """Replace a column of a type that polars has and Arrow lacks."""
    import polars as pl

    if column.dtype.is_nested() or column.dtype == pl.Object:
        return pl.Series(column.name, dtype=pl.List(pl.Int8)).extend_constant(None, len(column))
    if str(column.dtype) in ("Int128", "UInt128"):
        narrow = column.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == column.null_count() else column.cast(pl.String)  # long codes
    return column


def _storable_frame(frame: "pd.DataFrame", data: DataConfig) -> "pd.DataFrame":
    """Replace the columns that Arrow would refuse or misread, leaving the caller's frame as it is."""
    frame = frame.copy(deep=False)
    is_used = column_is_used(data)
    for index in range(frame.shape[1]):
        column = frame.iloc[:, index]
        if data.include is not None and not is_used(str(column.name)):
            frame.isetitem(index, np.full(len(frame), None))
        elif (converted := _storable_column(column)) is not column:
            frame.isetitem(index, converted)
    return frame


def _storable_column(column: "pd.Series") -> "pd.Series":
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, pd.SparseDtype):
        return _storable_column(column.sparse.to_dense())
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(dtype, pd.IntervalDtype):
        return _storable_column(column.astype("category").cat.as_ordered())
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.dtype.kind != "O" or dtype.categories.inferred_type in ("string", "empty"):
            return column
        labels = pd.Index([_label(value) for value in dtype.categories], dtype=str)  # intervals, periods or a mixture
        codes, distinct = labels.factorize()
        recoded = pd.Index([*codes, -1]).take(column.cat.codes)
        return pd.Series(pd.Categorical.from_codes(recoded, distinct, dtype.ordered), column.index)
    if dtype.kind == "c":
        return column.map(lambda value: [value.real, value.imag])
    return _storable_objects(column) if pd.api.types.is_object_dtype(dtype) else column


def _storable_objects(column: "pd.Series") -> "pd.Series":
    """Convert a column of Python objects to one type: numbers if all are numbers, and otherwise labels."""
    import pandas as pd

    types = set(map(type, column.dropna()))
    if len(types) > 1 and all(issubclass(kind, date) for kind in types):
        return pd.to_datetime(column, utc=True)  # Arrow would cut times to dates
    if len(types) > 1 and any(issubclass(kind, date) for kind in types):  # Arrow would take numbers for times
        return column.map(_label, na_action="ignore").astype(str)
    if any(issubclass(kind, pd.Period | pd.Interval) for kind in types):
        inferred = column.infer_objects()
        is_mixed = pd.api.types.is_object_dtype(inferred)
        return column.map(_label, na_action="ignore") if is_mixed else _storable_column(inferred)
    with suppress(pa.ArrowException, OverflowError):
        pa.array(column, from_pandas=True)
        return column
    if any(issubclass(kind, Collection) and not issubclass(kind, str | bytes) for kind in types):
        return column.map(lambda value: [0])  # like any list or record, it is left out with a warning
    are_codes = all(issubclass(kind, numbers.Integral) for kind in types)  # integers too long for 64 bits
    if not are_codes and all(issubclass(kind, numbers.Real | Decimal) for kind in types):
        return column.map(float, na_action="ignore").astype("Float64")
    return column.map(_label, na_action="ignore").astype(str)


def _label(value: Any) -> str:
    return str(as_text(value.item() if isinstance(value, np.number | np.bool_) else value))
