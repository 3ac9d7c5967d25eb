"""A table in the caller's memory as a source: a pandas DataFrame, or anything with the Arrow stream interface."""

import numbers
import os
import sys
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from mcpbench.config.model import DataConfig, as_text
from mcpbench.errors import InputError
from mcpbench.sources.arrow_streams import write_parquet
from mcpbench.sources.checks.config import column_is_used
from mcpbench.sources.local_copy import LocalCopy
from mcpbench.sources.locations.run_folders import STORED_TABLE
from mcpbench.sources.source import Location

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


@dataclass(frozen=True)
class Frame(LocalCopy):
    @classmethod
    def recognises(cls, location: Location) -> bool:
        return location.frame is not None

    @classmethod
    def open(cls, location: Location) -> Self:
        if location.data.query is not None:
            raise InputError("data.query is for a database. To choose rows of a frame, use data.where.")
        return cls.write(location.data, lambda folder: _write(location.frame, location.data, folder))


def _write(frame: Any, data: DataConfig, folder: str) -> str:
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
    frame, is_used = frame.copy(deep=False), column_is_used(data)
    for index in range(frame.shape[1]):
        column = frame.iloc[:, index]
        if data.include is not None and not is_used(str(column.name)):
            frame.isetitem(index, np.full(len(frame), None))
        elif (stored := _storable_column(column)) is not column:
            frame.isetitem(index, stored)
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
    """Give one type to a column of Python objects that have several: numbers if all are, and else labels."""
    import pandas as pd

    types = set(map(type, column.dropna()))
    if types and all(issubclass(kind, date) for kind in types) and len(types) > 1:
        return pd.to_datetime(column, utc=True)  # Arrow would cut times to dates
    if len(types) > 1 and any(issubclass(kind, date) for kind in types):  # Arrow would take numbers for times
        return column.map(_label, na_action="ignore").astype(str)
    if any(issubclass(kind, pd.Period | pd.Interval) for kind in types):
        inferred = column.infer_objects()
        return (
            column.map(_label, na_action="ignore")
            if pd.api.types.is_object_dtype(inferred)
            else _storable_column(inferred)
        )
    try:
        pa.array(column, from_pandas=True)
        return column
    except (pa.ArrowException, OverflowError):
        pass
    if any(issubclass(kind, Collection) and not issubclass(kind, str | bytes) for kind in types):
        return column.map(lambda value: [0])  # like any list or record, it is left out with a warning
    whole = all(issubclass(kind, numbers.Integral) for kind in types)  # too long for 64 bits, and so codes
    if not whole and all(issubclass(kind, numbers.Real | Decimal) for kind in types):
        return column.map(float, na_action="ignore").astype("Float64")
    return column.map(_label, na_action="ignore").astype(str)


def _label(value: Any) -> str:
    return str(as_text(value.item() if isinstance(value, np.number | np.bool_) else value))
