"""The work that moves rows: from a span of the table into a row file, and from many row files into few."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.execution.units import Output
from mcpbench.partition.rules.keys import Keys, PlacingRule, key_columns, read_keys
from mcpbench.partition.store.row_files import TARGET, RowFileWriter, Store, stored_name, write_row_file
from mcpbench.portable import values
from mcpbench.sources.checks import magnitudes
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import Batch, scan
from mcpbench.sources.schema import Schema
from mcpbench.storage.folder import Folder
from mcpbench.table.carried import Values, read_carried, table_columns

FLUSH_BYTES = 32 << 20
FLUSH_BATCHES = 512

PlacedRows = tuple[pa.RecordBatch, np.ndarray]  # rows, and the block of each


@dataclass(frozen=True)
class SpanContents:
    """What one span's row file holds. Only the first column group counts chunks and rows."""

    infinite: dict[str, int]  # values stored as missing, by feature
    too_large: dict[str, str]  # the precision that a feature loses because its values are huge
    chunks: int
    cells: list[int]  # block * classes + class, for each pair that has rows; a regression counts as one class
    rows: list[int]  # in each of those cells


@dataclass(frozen=True)
class Scatter:
    """The work of writing one column group of a span's placed rows to a row file, sorted by block."""

    span: Span
    schema: Schema  # with only the column group's features
    first_group: bool  # which also holds the target and the carried columns
    rule: PlacingRule
    blocks: int
    folder: Folder
    file: str

    def __call__(self) -> Output[SpanContents]:
        infinite: Counter[str] = Counter()
        too_large: dict[str, str] = {}
        classes = max(1, len(self.schema.classes))
        counts = np.zeros(self.blocks * classes, np.int64)
        with write_row_file(self.folder, self.file) as writer:
            for rows, block in _in_bulk(self._placed(infinite, too_large)):
                _add_by_block(rows, block, writer)
                if self.first_group:
                    cell = block * np.int64(classes) + rows.column(TARGET).to_numpy() if classes > 1 else block
                    counts += np.bincount(cell, minlength=len(counts))
        cells = np.flatnonzero(counts)
        chunks = len(writer.index) if self.first_group else 0
        return Output(
            SpanContents(dict(infinite), too_large, chunks, cells.tolist(), counts[cells].tolist()), files=(self.file,)
        )

    def _placed(self, infinite: Counter[str], too_large: dict[str, str]) -> Iterator[PlacedRows]:
        """Read each batch's rows that have a block, in their stored form, and count their infinite values."""
        schema = self.schema
        place = self.rule.placer()
        carried = table_columns(schema.carried) if self.first_group else []
        for batch in scan(self.span, {*key_columns(schema), *carried, *schema.features}):
            keys = read_keys(batch, schema)
            block = place(keys)
            chosen = np.flatnonzero(block >= 0)
            if len(chosen):
                columns = self._target_and_carried(batch, keys, chosen) if self.first_group else {}
                rows = None if len(chosen) == len(batch) else pa.array(keys.rows[chosen])
                columns |= self._features(batch, rows, infinite, too_large)
                yield pa.RecordBatch.from_pydict(columns), block[chosen]

    def _target_and_carried(self, batch: Batch, keys: Keys, chosen: np.ndarray) -> dict[str, Values]:
        columns = {TARGET: keys.target[chosen]}
        for entry in self.schema.carried:
            if entry.required:
                columns[entry.role] = keys.carried[entry.role].take(chosen)
            else:
                columns[entry.role] = read_carried(batch, entry)[0].take(keys.rows[chosen])
        return columns

    def _features(
        self, batch: Batch, rows: pa.Array | None, infinite: Counter[str], too_large: dict[str, str]
    ) -> dict[str, pa.Array]:
        columns = {}
        for name, role in self.schema.features.items():
            column = batch.column(name) if rows is None else values.take(batch.column(name), rows)
            if role != "numeric":
                column = values.text(column)
                columns[stored_name(name)] = values.shortened(column) if name in self.schema.shortened else column
                continue
            if pa.types.is_float16(column.type):
                column = pa.array(values.numbers(column))
            if pa.types.is_floating(column.type) and (count := (mask := pc.is_inf(column)).true_count):
                column = pc.if_else(mask, None, column)
                infinite[name] += count
            if loss := magnitudes.check_feature(name, column):
                too_large[name] = loss
            # Plain numbers keep their stored type until they are loaded: most are narrower than float64.
            is_plain = pa.types.is_primitive(column.type)
            columns[stored_name(name)] = column if is_plain else pa.array(values.numbers(column))
        return columns


def _in_bulk(batches: Iterator[PlacedRows]) -> Iterator[PlacedRows]:
    """Join consecutive batches up to a bounded size, so that each block gets few, large chunks."""

    def joined() -> PlacedRows:
        bulk = _join([rows for rows, _ in pending]), np.concatenate([block for _, block in pending])
        pending.clear()
        return bulk

    pending: list[PlacedRows] = []
    size = 0
    for placed in batches:
        pending.append(placed)
        size += placed[0].get_total_buffer_size()
        if size >= FLUSH_BYTES or len(pending) >= FLUSH_BATCHES:
            yield joined()
            size = 0
    if pending:
        yield joined()


def _join(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    schema = batches[0].schema
    if all(batch.schema == schema for batch in batches):
        return pa.concat_batches(batches)
    return pa.RecordBatch.from_pydict({name: values.join([rows[name] for rows in batches]) for name in schema.names})


def _add_by_block(rows: pa.RecordBatch, block: np.ndarray, writer: RowFileWriter) -> None:
    """Write a chunk for each block among these rows, without the text values that only other blocks use."""
    rows = pc.take(rows, np.argsort(block, kind="stable").astype(np.int32), boundscheck=False)
    coded = [index for index, column in enumerate(rows.columns) if column.type == values.TEXT]
    coded = [index for index in coded if len(rows.column(index).dictionary) > values.SMALL_DICTIONARY]
    start = 0
    for number, size in enumerate(np.bincount(block).tolist()):
        if size:
            chunk = rows.slice(start, size)
            for index in coded:
                chunk = chunk.set_column(index, chunk.field(index), values.trimmed(chunk.column(index)))
            writer.add(number, chunk)
            start += size


@dataclass(frozen=True)
class Gather:
    """The work of joining each of a few blocks into one chunk, so that a fit reads one range of one file."""

    parts: Store
    column_group: int
    blocks: range
    folder: Folder
    file: str

    def __call__(self) -> Output[int]:
        rows = 0
        with write_row_file(self.folder, self.file) as writer:
            for block, chunks in zip(self.blocks, self.parts.read(self.column_group, self.blocks), strict=True):
                if chunks:
                    writer.add(block, _join(chunks))
                    rows += sum(chunk.num_rows for chunk in chunks)
        return Output(rows, files=(self.file,))
