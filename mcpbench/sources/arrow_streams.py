"""Writing a stream of Arrow batches as Parquet, in bounded memory."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from mcpbench.sources.footers import CATEGORIES_KEY
from mcpbench.sources.parquet import kind_of

GROUP_ROWS = 250_000
GROUP_BYTES = 32 << 20
_NESTED = pa.list_(pa.int8())


def write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, sink: str | IO[bytes]) -> None:
    """Write batches of any column types to a path or an open file.

    A run never reads lists, records, unions or intervals, and Parquet cannot store some of them. Each such column is
    written as empty lists, so that it is left out with the warning that any list gets.
    """
    batches = iter(batches)
    first = next(batches, None)
    stored = _storable_schema(schema, first)
    rest = batches if first is None else chain([first], batches)
    with pq.ParquetWriter(sink, stored) as writer:
        for group in _row_groups(_storable_batch(batch, stored) for batch in rest):
            writer.write_table(pa.Table.from_batches(group, stored), GROUP_ROWS)


def _storable_schema(schema: pa.Schema, first: pa.RecordBatch | None) -> pa.Schema:
    """Return types that Parquet can store, with a note of the categories that it would forget."""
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
    from mcpbench.sources import values  # loads pandas, which opening a source otherwise does without

    levels = values.text(column.dictionary).to_pylist()
    return list(dict.fromkeys(level for level in levels if level and level.strip()))


def _storable_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [
        pa.repeat(pa.scalar([], _NESTED), len(batch)) if field.type == _NESTED else column.cast(field.type)
        for field, column in zip(schema, batch.columns, strict=True)
    ]
    return pa.record_batch(columns, schema=schema)


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows += len(batch)
        size += batch.nbytes
        if rows >= GROUP_ROWS or size >= GROUP_BYTES:
            yield held
            held, rows, size = [], 0, 0
    if rows:
        yield held
