"""A table as pieces of Parquet files, which every source is brought to, and the kinds and types of its columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from mcpbench.execution.units import read_arrays
from mcpbench.portable.kinds import Kind, kind_of
from mcpbench.storage.folder import Folder

NUMBERS: tuple[Kind, ...] = ("boolean", "integer", "float")
WIDENING: tuple[tuple[Kind, ...], ...] = (NUMBERS, ("text", "binary"))  # files may differ within one of these

SPAN_ROWS = 2_000_000
SPAN_FILES = 200
MOST_SPANS = 4096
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


@dataclass(frozen=True, slots=True)
class RowMask:
    """The location of stored bits for each row of a piece, such as whether it is not deleted and whether it is kept."""

    folder: Folder
    unit: str
    key: str
    stored_rows: int

    def load(self) -> np.ndarray:
        bits = read_arrays(self.folder, self.unit, [self.key])[self.key]
        return np.unpackbits(bits, axis=1, count=self.stored_rows).view(bool)


@dataclass(frozen=True, slots=True)
class Piece:
    """Consecutive row groups of one file."""

    url: str
    row_groups: range = range(0)
    start: int = 0  # the number of its first row among the rows of the run
    rows: int = 0
    constants: tuple[tuple[str, Any], ...] = ()  # the values of the columns that its partition gives it
    position: int = 0  # of its first live row in the user's table, which is `start` unless rows were filtered out
    first_in_file: int = 0  # the number of its first row in the file
    stored_names: Mapping[str, str] | None = None  # a lake table's columns, and what this file calls them
    deleted: Callable[[], np.ndarray] | None = None  # reads the indices of the file's rows that a lake table deleted
    ruled_out: bool = False  # its partition values fail `data.where`, so it is never read
    kept: RowMask | None = None  # None if every row is kept; `keep_rows` derives it from the two fields above
    test: RowMask | bool = False  # which of its kept rows meet `data.test`: some, all or none


Span = tuple[Piece, ...]  # consecutive rows that one unit of work reads


@dataclass(frozen=True)
class ParquetTable:
    """A table as pieces of Parquet files, with the column information from their footers."""

    kinds: dict[str, Kind]
    types: dict[str, pa.DataType]  # in which `data.where` and `data.test` compare the columns
    index_columns: frozenset[str]  # written by pandas for a DataFrame's index
    spans: tuple[Span, ...]
    long_text: frozenset[str] = frozenset()  # columns of documents rather than labels
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # a DataFrame's; with levels if ordered
    from_text: bool = False  # converted from text files, whose reader normalizes spaces and accents
    test_markers: frozenset[str] = frozenset()  # columns that `data.test` names, with one value in the training rows

    @cached_property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @property
    def pieces(self) -> Iterator[Piece]:
        return chain.from_iterable(self.spans)

    @property
    def has_deleted_rows(self) -> bool:
        return any(piece.deleted for piece in self.pieces)


def divide_into_spans(files: Sequence[Piece], row_groups: Sequence[Sequence[int]]) -> tuple[Span, ...]:
    """Group small files and split large ones, so that units are neither tiny nor too many.

    `files` has a piece with no rows yet for each file, and `row_groups` the sizes of each file's row groups.
    """
    max_rows = max(SPAN_ROWS, sum(map(sum, row_groups)) // MOST_SPANS)
    max_files = max(SPAN_FILES, len(files) // MOST_SPANS)
    spans: list[Span] = []
    pieces: list[Piece] = []
    position = span_start = 0
    for file, sizes in zip(files, row_groups, strict=True):
        first_group = 0
        start = file_start = position
        for stop, size in enumerate(sizes, 1):
            position += size
            is_full = position - span_start >= max_rows
            if (is_full or stop == len(sizes)) and position > start:
                piece = replace(file, row_groups=range(first_group, stop), start=start, rows=position - start)
                pieces.append(replace(piece, position=start, first_in_file=start - file_start))
                first_group = stop
                start = position
            if is_full or len(pieces) >= max_files:
                spans.append(tuple(pieces))
                pieces = []
                span_start = position
    return (*spans, tuple(pieces)) if pieces else tuple(spans)


def filter_type(stored: pa.DataType) -> pa.DataType:
    """Return the type in which `data.where` compares a column: its own type, without any encoding.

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


def common_type(stored: Mapping[pa.DataType, bool], kind: Kind) -> pa.DataType:
    """Return one filter type for a column. `stored` maps its files' types to whether any has values of it."""
    types = set(map(filter_type, [dtype for dtype, has_values in stored.items() if has_values] or stored))
    if kind == "empty":
        # Writers give a column without values an arbitrary type. Only a date's is kept: year() needs it.
        types = {dtype for dtype in types if kind_of(dtype) == "time"}
    if not types or (kind == "text" and len(types) > 1):
        return _WIDEST[kind]
    try:
        return pa.unify_schemas([pa.schema({"": dtype}) for dtype in types], promote_options="permissive").types[0]
    except pa.ArrowException:
        return _WIDEST[kind]
