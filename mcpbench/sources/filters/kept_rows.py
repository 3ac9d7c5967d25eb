"""Leaving out the rows that `data.where` rejects or that a lake table has deleted, without copying the others.

One pass reads only the filter's columns and stores a bit for each row. Later scans apply those bits, so a filtered
table gives exactly the blocks that a copy of its kept rows would. A row is "live" unless a lake table has deleted it.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.sources.filters.marked_rows import STORED_MARK, condition_columns
from mcpbench.sources.parquet import ParquetTable, RowMask, Span
from mcpbench.sources.scan import scan
from mcpbench.storage.folder import Folder

if TYPE_CHECKING:
    from mcpbench.sources.filters.condition import Matcher


_Counts = list[tuple[int, int]]  # the live rows and the kept rows of each piece of a span


def matcher(
    data: DataConfig, types: Mapping[str, pa.DataType], only: Collection[str] | None = None, from_text: bool = False
) -> "Matcher | None":
    """Compile `data.where`, or only its parts that name no other columns than `only`. Return None if it has none."""
    if data.where is None:
        return None
    from mcpbench.sources.filters.condition import Matcher, columns_of, parse, parts_of

    parts = [part for part in parts_of(parse(data.where)) if only is None or set(columns_of(part)) <= set(only)]
    return Matcher(parts, types, (*data.categorical, *data.ordinal), from_text) if parts else None


def rule_out_partitions(table: ParquetTable, data: DataConfig) -> ParquetTable:
    """Check `data.where`, and mark the pieces whose partition values fail it, so that they are never read.

    The values get the types and the evaluation that the pieces' rows would, so no matching row is ruled out.
    """
    compared = {*condition_columns(data, "where"), *condition_columns(data, "test"), STORED_MARK}
    # Only these types need to travel to the workers.
    table = replace(table, types={name: dtype for name, dtype in table.types.items() if name in compared})
    if matcher(data, table.types) is None:
        return table
    constants = list(dict.fromkeys(piece.constants for piece in table.pieces))
    shared = set.intersection(*({name for name, _ in values} for values in constants))
    if (matches := matcher(data, table.types, shared, table.from_text)) is None:
        return table
    rows = list(map(dict, constants))
    try:
        passed = matches(lambda name: pa.array([row[name] for row in rows], from_pandas=True), len(rows))
    except InputError:
        return table  # an earlier part of the condition may reject the rows on which this part fails
    failed = {values for values, passes in zip(constants, passed, strict=True) if not passes}
    if len(failed) == len(constants):
        raise no_rows(data)
    spans = (tuple(replace(piece, ruled_out=piece.constants in failed) for piece in span) for span in table.spans)
    return replace(table, spans=tuple(spans))


def no_rows(data: DataConfig) -> InputError:
    return InputError(f"{data.path} has no rows." if data.where is None else f"No row of {data.path} meets data.where.")


def keep_rows(table: ParquetTable, data: DataConfig, folder: Folder, fan_out: FanOut) -> ParquetTable:
    """Return the table of the live rows that meet `data.where`. `folder` is for this table and filter alone."""
    if data.where is None and not table.has_deleted_rows:
        return table
    units = [
        Unit(folder, str(index), _Counts, partial(_mark_rows, span, data, table.types, table.from_text))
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
        raise no_rows(data)
    return replace(table, spans=tuple(filter(None, spans)))


def _mark_rows(span: Span, data: DataConfig, types: dict[str, pa.DataType], from_text: bool) -> Output[_Counts]:
    """Count a span's live and kept rows, and return their masks for the pieces that keep only some rows."""
    matches = None if all(piece.ruled_out for piece in span) else matcher(data, types, from_text=from_text)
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
