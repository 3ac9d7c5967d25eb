"""Choosing the rows of a run, and its test rows, without copying any.

One pass reads only a condition's columns and stores a bit for each row. Later scans apply those bits, so a filtered
table gives exactly the blocks that a copy of its kept rows would. A row is "live" unless a lake table has deleted it,
and "kept" if it also meets `data.where`.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from mcpbench import seeds
from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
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
_Counts = list[tuple[int, int]]  # the live rows and the kept rows of each piece of a span


@dataclass(frozen=True)
class _SpanMarks:
    """What marking a span found."""

    test_rows: list[int]  # of each piece
    training_values: dict[str, list[str]]  # digests of a few distinct values of each column that the condition names


def condition_columns(data: DataConfig, key: str) -> list[str]:
    """Return the columns that `where` or `test` names. Raise InputError if it is not an expression over columns."""
    if (condition := getattr(data, key)) is None:
        return []
    from mcpbench.sources.filters.condition import columns_of, parse

    return columns_of(parse(condition, f"data.{key}"))


def compile_condition(
    data: DataConfig, key: str, types: Mapping[str, pa.DataType], from_text: bool = False, only: Set[str] | None = None
) -> "Matcher | None":
    """Compile `where` or `test`, or only those of its parts that name no other columns than `only`.

    Return None if there is nothing to compile, or if the test rows are marked already.
    """
    if (condition := getattr(data, key)) is None or (key == "test" and STORED_MARK in types):
        return None
    from mcpbench.sources.filters.condition import Matcher, columns_of, parse, parts_of

    parts = [
        part for part in parts_of(parse(condition, f"data.{key}")) if only is None or set(columns_of(part)) <= only
    ]
    return Matcher(parts, types, (*data.categorical, *data.ordinal), from_text, f"data.{key}") if parts else None


def rule_out_partitions(table: ParquetTable, data: DataConfig) -> ParquetTable:
    """Check `data.where`, and mark the pieces whose partition values fail it, so that they are never read.

    The values get the types and the evaluation that the pieces' rows would, so no matching row is ruled out.
    """
    compared = {*condition_columns(data, "where"), *condition_columns(data, "test"), STORED_MARK}
    # Only these types need to travel to the workers.
    table = replace(table, types={name: dtype for name, dtype in table.types.items() if name in compared})
    if compile_condition(data, "where", table.types) is None:
        return table
    constants = list(dict.fromkeys(piece.constants for piece in table.pieces))
    shared = set.intersection(*({name for name, _ in values} for values in constants))
    if (matches := compile_condition(data, "where", table.types, table.from_text, only=shared)) is None:
        return table
    rows = list(map(dict, constants))
    try:
        passed = matches(lambda name: pa.array([row[name] for row in rows], from_pandas=True), len(rows))
    except InputError:
        return table  # an earlier part of the condition may reject the rows on which this part fails
    failed = {values for values, passes in zip(constants, passed, strict=True) if not passes}
    if len(failed) == len(constants):
        raise _no_rows(data)
    spans = (tuple(replace(piece, ruled_out=piece.constants in failed) for piece in span) for span in table.spans)
    return replace(table, spans=tuple(spans))


def _no_rows(data: DataConfig) -> InputError:
    return InputError(f"{data.path} has no rows." if data.where is None else f"No row of {data.path} meets data.where.")


def keep_rows(table: ParquetTable, data: DataConfig, folder: Folder, fan_out: FanOut) -> ParquetTable:
    """Return the table of the live rows that meet `data.where`. `folder` is for this table and filter alone."""
    if data.where is None and not table.has_deleted_rows:
        return table
    units = [
        Unit(folder, str(index), _Counts, partial(_filter_span, span, data, table.types, table.from_text))
        for index, span in enumerate(table.spans)
    ]
    spans = []
    start = position = 0
    for span, unit, counts in zip(table.spans, units, finish(units, fan_out), strict=True):
        pieces = []
        for index, (piece, (live, kept)) in enumerate(zip(span, counts, strict=True)):
            mask = RowMask(folder, unit.name, str(index), piece.rows) if kept < piece.rows else None
            pieces.append(replace(piece, start=start, rows=kept, position=position, deleted=None, kept=mask))
            start += kept
            position += live
        spans.append(tuple(piece for piece in pieces if piece.rows))
    if not start:
        raise _no_rows(data)
    return replace(table, spans=tuple(filter(None, spans)))


def _filter_span(span: Span, data: DataConfig, types: dict[str, pa.DataType], from_text: bool) -> Output[_Counts]:
    """Count a span's live and kept rows, and return their masks for the pieces that keep only some rows."""
    matches = None if all(piece.ruled_out for piece in span) else compile_condition(data, "where", types, from_text)
    counts = []
    masks = {}
    for index, piece in enumerate(span):
        live = np.ones(piece.rows, bool)
        if piece.deleted is not None:
            deleted = piece.deleted() - piece.first_in_file
            live[deleted[(deleted >= 0) & (deleted < piece.rows)]] = False
        kept = live & (not piece.ruled_out)
        if matches is not None and kept.any():
            for batch in scan([piece], matches.types):
                rows = slice(batch.start - piece.start, batch.start - piece.start + len(batch))
                kept[rows] = matches(batch.column, len(batch), among=live[rows])
        counts.append((int(live.sum()), int(kept.sum())))
        if 0 < kept.sum() < piece.rows:
            masks[str(index)] = np.packbits([live, kept], axis=1)
    return Output(counts, masks)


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
    matches = compile_condition(data, "test", types, from_text)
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
