"""Reading JSON Lines with Arrow, in bounded memory, with types that suit every line of the file."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.json

from mcpbench.errors import InputError
from mcpbench.sources.csv.stream import detect_encoding, file_name, open_text, read_lines
from mcpbench.sources.parquet import kind_of

CHUNK = 1 << 23  # characters
_TIMES = (pa.timestamp("us"), pa.timestamp("us", "UTC"))
_CHANGED_TYPE = re.compile(r"Column\(/(.*)\) changed from (\w+) to (\w+)")


def read_json_lines(url: str, as_text: Collection[str]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Read a file once for its types, and return them with a stream of its batches.

    Arrow's streaming reader takes its types from the first block alone, and so fails on a field that starts late.
    """
    encoding = detect_encoding(url)
    types: dict[str, set[pa.DataType]] = {}
    for table in _chunks(url, encoding):
        for name, column in zip(table.column_names, table.columns, strict=True):
            types.setdefault(name, set()).add(column.type if name in as_text else _type_or_time(column))
    schema = pa.schema([(name, _common_type(found, name, url)) for name, found in types.items()])

    def batches() -> Iterator[pa.RecordBatch]:
        for table in _chunks(url, encoding):
            yield from pa.table([_column(table, field) for field in schema], schema).to_batches()

    return schema, batches()


def _chunks(url: str, encoding: str) -> Iterator[pa.Table]:
    """Parse each run of lines by itself, keeping text as text."""
    name = file_name(url)
    with open_text(url, encoding, advice="Save it as UTF-8.") as file:
        while text := read_lines(file, CHUNK, name):
            if text.isspace():
                continue
            content = text.encode()
            try:
                table = _parse(content, None)
            except pa.ArrowInvalid as error:
                if changed := _CHANGED_TYPE.search(str(error)):
                    raise _mixed_types(changed[1], changed[2], changed[3], url) from None
                raise
            # Arrow takes some text for times, but drops their zone, and misses those with fractions of a second.
            if times := [(field.name, pa.string()) for field in table.schema if pa.types.is_timestamp(field.type)]:
                table = _parse(content, pa.schema(times)).select(table.column_names)
            yield table


def _parse(content: bytes, types: pa.Schema | None) -> pa.Table:
    return pyarrow.json.read_json(
        pa.BufferReader(content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.json.ParseOptions(explicit_schema=types),
    )


def _type_or_time(column: pa.ChunkedArray) -> pa.DataType:
    """Return the column's type, which is a timestamp if all its text is in ISO 8601. JSON has no type for times."""
    for time in _TIMES if column.type == pa.string() else ():
        with suppress(pa.ArrowInvalid):
            return column.cast(time).type
    return column.type


def _common_type(found: set[pa.DataType], name: str, url: str) -> pa.DataType:
    """Return the type that holds a column's values in every run of lines."""
    types = sorted(found - {pa.null()}, key=str) or [pa.null()]
    kinds = set(map(kind_of, types))
    if len(types) == 1 or "nested" in kinds:
        return next((one for one in types if kind_of(one) == "nested"), types[0])
    if kinds == {"integer", "float"}:
        return pa.float64()
    if kinds <= {"text", "time"}:
        return pa.string()
    raise _mixed_types(name, kind_of(types[0]), kind_of(types[1]), url)


def _column(table: pa.Table, field: pa.Field) -> pa.ChunkedArray | pa.Array:
    if field.name not in table.column_names or kind_of(field.type) == "nested":  # lists and records are never used
        return pa.nulls(len(table), field.type)
    return table[field.name].cast(field.type, safe=False)


def _mixed_types(name: str, one: str, other: str, url: str) -> InputError:
    return InputError(
        f"The field {name!r} of {file_name(url)} has both {one} and {other} values. "
        "Give it one type, with null for a missing value."
    )
