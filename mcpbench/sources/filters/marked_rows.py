"""Marking the rows that `data.test` names as the user's own test rows.

One pass reads only the condition's columns and stores a bit for each row, which later scans give with every batch.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.sources.parquet import ParquetTable, RowMask, Span
from mcpbench.sources.scan import scan
from mcpbench.storage.folder import Folder

if TYPE_CHECKING:
    from mcpbench.sources.filters.condition import Matcher

# A query's stored result has this column, since the condition must be evaluated in the database's own types.
STORED_MARK = "mcpbench test row"
_MISSING = ""  # stands for null among the digests of a column's values
_ENOUGH_VALUES = 3  # to show that a column varies, even if one of them is null


@dataclass(frozen=True)
class _SpanMarks:
    """What marking a span found."""

    test_rows: list[int]  # of each piece
    training_values: dict[str, list[str]]  # digests of a few distinct values of each column that the condition names


def compile_test(data: DataConfig, types: Mapping[str, pa.DataType], from_text: bool = False) -> "Matcher | None":
    """Compile `data.test`. Return None if there is none, or if the table's rows are marked already."""
    if data.test is None or STORED_MARK in types:
        return None
    from mcpbench.sources.filters.condition import Matcher, parse

    return Matcher([parse(data.test, "data.test")], types, (*data.categorical, *data.ordinal), from_text, "data.test")


def condition_columns(data: DataConfig, key: str) -> list[str]:
    """Return the columns that `where` or `test` names. Raise InputError if it is not an expression over columns."""
    if (condition := getattr(data, key)) is None:
        return []
    from mcpbench.sources.filters.condition import columns_of, parse

    return columns_of(parse(condition, f"data.{key}"))


def mark_test_rows(table: ParquetTable, data: DataConfig, folder: Folder, fan_out: FanOut) -> ParquetTable:
    """Return the table with its test rows marked. `folder` is for this table and these conditions alone."""
    if data.test is None:
        return table
    units = [
        Unit(folder, str(index), _SpanMarks, partial(_mark_span, span, data, table.types, table.from_text))
        for index, span in enumerate(table.spans)
    ]
    spans = []
    seen: dict[str, set[str]] = {}
    for span, unit, marks in zip(table.spans, units, finish(units, fan_out), strict=True):
        pieces = []
        for index, (piece, rows) in enumerate(zip(span, marks.test_rows, strict=True)):
            mask = RowMask(folder, unit.name, str(index), piece.rows)
            pieces.append(replace(piece, test=mask if 0 < rows < piece.rows else rows > 0))
        spans.append(tuple(pieces))
        for name, digests in marks.training_values.items():
            seen.setdefault(name, set()).update(digests)
    if len(seen) == 1:  # a flag is often null in some training rows and false in the others
        seen = {name: digests - {_MISSING} for name, digests in seen.items()}
    return replace(
        table,
        spans=tuple(spans),
        kinds={name: kind for name, kind in table.kinds.items() if name != STORED_MARK},
        test_markers=frozenset(name for name, digests in seen.items() if len(digests) <= 1),
    )


def _mark_span(span: Span, data: DataConfig, types: dict[str, pa.DataType], from_text: bool) -> Output[_SpanMarks]:
    """Count a span's test rows, and return their masks for the pieces that have rows of both kinds."""
    matches = compile_test(data, types, from_text)
    seen: dict[str, set[str]] = {name: set() for name in condition_columns(data, "test")}
    counts = []
    masks = {}
    for index, piece in enumerate(span):
        is_test = np.zeros(piece.rows, bool)
        for batch in scan([piece], [*seen, STORED_MARK]):
            marks = np.asarray(batch.column(STORED_MARK)) if matches is None else matches(batch.column, len(batch))
            is_test[batch.start - piece.start :][: len(batch)] = marks
            for name, digests in seen.items():
                if len(digests) < _ENOUGH_VALUES:
                    digests |= _some_values(batch.column(name), np.flatnonzero(~marks))
        counts.append(int(is_test.sum()))
        if 0 < counts[-1] < piece.rows:
            masks[str(index)] = np.packbits([is_test], axis=1)
    return Output(_SpanMarks(counts, {name: sorted(digests) for name, digests in seen.items()}), masks)


def _some_values(column: pa.Array, rows: np.ndarray) -> set[str]:
    """Return digests of the first few distinct values in these rows of a column."""
    from mcpbench.portable import values  # loads pandas, which the driver's early checks avoid

    coded = values.text(values.take(column, rows))
    codes = np.unique(values.filled_codes(coded))[:_ENOUGH_VALUES].tolist()
    return {_MISSING if code < 0 else seeds.digest(coded.dictionary[code].as_py()) for code in codes}
