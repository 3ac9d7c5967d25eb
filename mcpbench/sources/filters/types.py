"""The type that `data.where` sees in a column: one for the whole table, whatever a file or a partition stores."""

from collections.abc import Collection

import pyarrow as pa

from mcpbench.sources.parquet import Kind, kind_of

_WIDEST: dict[Kind, pa.DataType] = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "time": pa.timestamp("us"),
    "text": pa.string(),
    "binary": pa.string(),
    "empty": pa.null(),
    "nested": pa.list_(pa.null()),
}
MOST_DECIMAL_DIGITS = 38  # in DuckDB


def filter_type(stored: pa.DataType) -> pa.DataType:
    """Return the type in which a column is compared. It is the column's own, less how it is encoded.

    Durations are seconds, and bytes are text, since older writers store text so.
    """
    if pa.types.is_dictionary(stored):
        return filter_type(stored.value_type)
    if isinstance(stored, pa.BaseExtensionType):
        return stored if stored == pa.uuid() else filter_type(stored.storage_type)
    if pa.types.is_timestamp(stored):
        return pa.timestamp("us", "UTC" if stored.tz else None)
    if pa.types.is_date(stored):
        return pa.date32()
    if pa.types.is_time(stored):
        return pa.time64("us")
    if pa.types.is_float16(stored) or pa.types.is_float32(stored):
        return pa.float32()
    if pa.types.is_decimal(stored) and 0 <= stored.scale <= stored.precision <= MOST_DECIMAL_DIGITS:
        return pa.decimal128(stored.precision, stored.scale)
    return stored if pa.types.is_integer(stored) else _WIDEST[kind_of(stored)]


def common_type(stored: Collection[pa.DataType], kind: Kind) -> pa.DataType:
    """Return the type in which a column is compared, given the types that files have for it and its settled kind."""
    types = {filter_type(one) for one in stored}
    if kind == "empty":
        # Writers give a column without values an arbitrary type. Only a date's is kept: year() needs it.
        types = {one for one in types if kind_of(one) == "time"}
    if not types or (kind == "text" and len(types) > 1):
        return _WIDEST[kind]
    try:
        return pa.unify_schemas([pa.schema({"": one}) for one in types], promote_options="permissive").types[0]
    except pa.ArrowException:
        return _WIDEST[kind]
