"""Infinite dates and timestamps, as PostgreSQL and DuckDB have them.

Arrow has no such values. DuckDB reads and writes them as the largest integer of the type and its negative.
"""

from datetime import date, datetime

import pyarrow as pa

SPELLINGS = {"infinity": 1, "-infinity": -1}


def _infinity(sign: int, time_type: pa.DataType) -> pa.Scalar:
    """Return the infinite date or timestamp of this sign."""
    integer = pa.int32() if pa.types.is_date32(time_type) else pa.int64()
    return pa.array([sign * (2 ** (integer.bit_width - 1) - 1)], integer).view(time_type)[0]


def with_infinities(times: pa.Array, spelled: pa.Array) -> pa.Array:
    """Return the dates or timestamps, with infinities where their original text in `spelled` has them."""
    import pyarrow.compute as pc  # it takes a while to load

    for spelling, sign in SPELLINGS.items():
        times = pc.if_else(pc.equal(spelled, spelling).fill_null(False), _infinity(sign, times.type), times)
    return times


def finite(column: pa.Array) -> pa.Array:
    """Replace infinite dates and timestamps by 9999-12-31 and 0001-01-01. Other columns are returned as they are."""
    if not (pa.types.is_date32(column.type) or (pa.types.is_timestamp(column.type) and column.type.unit == "us")):
        return column
    import pyarrow.compute as pc

    for sign, day in ((1, date.max), (-1, date.min)):
        bound = day if pa.types.is_date32(column.type) else datetime(day.year, day.month, day.day)
        column = pc.if_else(pc.equal(column, _infinity(sign, column.type)), pa.scalar(bound, column.type), column)
    return column
