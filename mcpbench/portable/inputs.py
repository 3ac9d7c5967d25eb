"""Find a model's columns in the rows that it is given: records, a dict, or a pandas, polars or Arrow table."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .raw_columns import RawColumn
from .text import listing

Record = Mapping[Any, Any]
_COLUMN_TYPES = (
    list,
    tuple,
    np.ndarray,
    pd.Series,
    pd.Index,
    pd.api.extensions.ExtensionArray,
    pa.Array,
    pa.ChunkedArray,
)


def read_rows(rows: Any, columns: Sequence[RawColumn], unused: Collection[str] = ()) -> pd.DataFrame:
    """Return the features as the run's estimators got them: in the table's order, as floats and categories.

    The `unused` columns are not looked for, and are all missing in the result.
    """
    given, count = _given_columns(rows, [column.name for column in columns if column.name not in unused])
    missing = pd.Series(np.nan, pd.RangeIndex(count))
    read = {column.name: column.read(given.get(column.name, missing)) for column in columns}
    return pd.DataFrame(read, missing.index, copy=False)


def as_records(rows: Any) -> Sequence[Record] | None:
    """Return the rows as a list if they are one record or a list of records. A dict of nothing but lists is a table."""
    if isinstance(rows, Mapping):
        return None if rows and all(map(_is_column, rows.values())) else [rows]
    if isinstance(rows, pd.Series):
        return [rows.to_dict()]
    is_list = isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows)
    return rows if is_list else None


def values_in(record: Record, names: Sequence[str], what: str = "The record") -> list[Any]:
    """Return a record's value for each name. A missing value must be None, since an absent key may be a mistake."""
    if all(map(record.__contains__, names)):
        return [record[name] for name in names]
    values = list(record.values())
    return [values[position] for position in _positions(record, names, what)]


def as_column(values: Iterable[Any]) -> pd.Series:
    """Return Python values as a column. Whole numbers beside a None stay objects, and so keep all their digits."""
    return pd.Series(list(values), dtype=object).infer_objects()


def _is_column(value: Any) -> bool:
    return isinstance(value, _COLUMN_TYPES) or hasattr(value, "__arrow_c_stream__")


def _given_columns(rows: Any, names: Sequence[str]) -> tuple[dict[str, pd.Series], int]:
    """Return the columns of these names, and the number of rows."""
    if isinstance(rows, pd.DataFrame):
        columns = [rows.iloc[:, position] for position in _positions(rows.columns, names, "The DataFrame")]
        count = len(rows)
    elif (records := as_records(rows)) is not None:
        by_row = [values_in(record, names, f"Record {index}") for index, record in enumerate(records)]
        columns = [as_column(row[position] for row in by_row) for position in range(len(names))]
        count = len(records)
    elif isinstance(rows, Mapping):
        columns = list(map(_as_series, values_in(rows, names, "The dict")))
        if len(lengths := sorted(set(map(len, columns or rows.values())))) > 1:
            raise ValueError(f"The dict's columns differ in length, from {lengths[0]:,} to {lengths[-1]:,} values.")
        count = lengths[0]
    elif hasattr(rows, "__arrow_c_stream__"):
        table = pa.table(rows)
        columns = [_as_series(table.column(place)) for place in _positions(table.column_names, names, "The table")]
        count = len(table)
    else:
        raise TypeError(
            "Give rows with the table's column names: a dict, a list of dicts, a pandas DataFrame, or a polars or "
            f"Arrow table. This is a {type(rows).__module__}.{type(rows).__name__}."
        )
    return dict(zip(names, columns, strict=True)), count


def _positions(given: Iterable[Any], names: Sequence[str], what: str) -> list[int]:
    """Return where each name is among those given. Raise if one is absent or repeated."""
    texts = list(map(str, given))
    # A text file's names were trimmed, and a DataFrame's were made text. An exact name comes last, and wins.
    positions = {trim(text): index for trim in (str.strip, str) for index, text in enumerate(texts)}
    if absent := [name for name in names if name not in positions]:
        raise ValueError(f"{what} lacks {listing(absent)}, which the model was trained on.")
    if len(set(texts)) < len(texts) and (repeated := [name for name in names if texts.count(name) > 1]):
        raise ValueError(f"{what} has more than one column named {listing(repeated)}.")
    return [positions[name] for name in names]


def _as_series(column: Any) -> pd.Series:
    if isinstance(column, list | tuple):
        return as_column(column)
    if not isinstance(column, _COLUMN_TYPES):  # such as a polars Series
        column = pa.chunked_array(column)
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return pd.Series(column)
    if pa.types.is_dictionary(column.type):  # it may list values that no row has
        plain = _without_views(column.type.value_type)
        column = column.cast(pa.dictionary(pa.int32(), plain)).cast(plain)
    return pd.Series(pd.arrays.ArrowExtensionArray(column.cast(_without_views(column.type))))


def _without_views(arrow_type: pa.DataType) -> pa.DataType:
    """Return a type that pandas can work with in place of the views in which polars holds text and bytes."""
    return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(arrow_type, arrow_type)
