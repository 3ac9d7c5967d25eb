"""Writing a table's rows into numbered blocks, under any placing rule.

Each span of the table is scattered into a row file of its own, and many small files are then gathered into few.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.partition.rules.keys import Keys, PlacingRule, changed_data, key_columns, read_keys
from mcpbench.partition.store.row_files import (
    JOINED,
    PARTS,
    TARGET,
    RowFileWriter,
    Store,
    column_groups,
    file_name,
    stored_name,
    write_row_file,
)
from mcpbench.portable import values
from mcpbench.sources.checks import magnitudes
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import Batch, scan
from mcpbench.sources.schema import Schema
from mcpbench.storage.folder import Folder
from mcpbench.table.carried import Values, read_carried, table_columns
from mcpbench.table.counts import TableCounts

GATHER_ROWS = 100_000  # small blocks are joined several to a file
LARGE_CHUNK_ROWS = 2048  # a local block in chunks this large loads as fast as if it were joined
FEW_SPANS = 16
FLUSH_BYTES = 32 << 20
FLUSH_BATCHES = 512

PlacedRows = tuple[pa.RecordBatch, np.ndarray]  # rows, and the block of each


@dataclass(frozen=True)
class CutContents:
    """What a finished cut holds."""

    counts: list[list[int]]  # rows by block and class; a regression counts as one class
    infinite: dict[str, int]
    too_large: dict[str, str]
    first_blocks: tuple[int, ...] | None  # as in Store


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


def write_blocks(
    table: TableCounts, rules: Sequence[PlacingRule], blocks: int, folder: Folder, fan_out: FanOut
) -> Output[CutContents]:
    """Scatter every span, then join the blocks unless they load as fast from their parts."""
    schema = table.schema
    counts = np.zeros((blocks, max(1, len(schema.classes))), np.int64)
    chunks = 0
    infinite: Counter[str] = Counter()
    too_large: dict[str, str] = {}
    for scattered in finish(_scatter_units(table, rules, blocks, folder / PARTS), fan_out):
        counts.reshape(-1)[scattered.cells] += np.array(scattered.rows, np.int64)
        chunks += scattered.chunks
        infinite.update(scattered.infinite)
        too_large |= scattered.too_large

    store = Store(folder, len(rules))
    groups = len(column_groups(schema))
    large_chunks = folder.is_local and store.spans <= FEW_SPANS and counts.sum() >= LARGE_CHUNK_ROWS * chunks
    if not large_chunks and (store.spans > 1 or chunks > blocks):
        store = _gather(store, groups, counts.sum(axis=1).tolist(), fan_out)

    files = tuple(f"{store.subfolder}/{file}" for group in range(groups) for file in store.files(group, range(blocks)))
    by_feature = {name: infinite[name] for name in schema.features if name in infinite}
    return Output(CutContents(counts.tolist(), by_feature, too_large, store.first_blocks), files=files)


def _scatter_units(
    table: TableCounts, rules: Sequence[PlacingRule], blocks: int, folder: Folder
) -> list[Unit[SpanContents]]:
    groups = [
        replace(table.schema, features={name: table.schema.features[name] for name in names}, levels={})
        for names in column_groups(table.schema)
    ]
    units = []
    # The units go span by span, since a worker caches the last footer that it read.
    for index, (span, rule) in enumerate(zip(table.table.spans, rules, strict=True)):
        for group, narrow in enumerate(groups):
            file = file_name(group, index)
            scatter = Scatter(span, narrow, group == 0, rule, blocks, folder, file)
            units.append(Unit(folder, file, SpanContents, scatter))
    return units


def _gather(parts: Store, groups: int, sizes: list[int], fan_out: FanOut) -> Store:
    """Join the parts into files that each hold a run of whole blocks, and return the store of those files."""
    first_blocks = [0]
    file_rows = 0
    for block, size in enumerate(sizes):
        if file_rows and file_rows + size > GATHER_ROWS:
            first_blocks.append(block)
            file_rows = 0
        file_rows += size
    units = []
    for group in range(groups):
        for index, (first, stop) in enumerate(pairwise([*first_blocks, len(sizes)])):
            file = file_name(group, index)
            join = partial(_join_blocks, parts, group, range(first, stop), file)
            units.append(Unit(parts.folder / JOINED, file, int, join))
    if sum(finish(units, fan_out)) != groups * sum(sizes):
        raise changed_data()  # the column groups were read at different times
    return replace(parts, first_blocks=tuple(first_blocks))


def _join_blocks(parts: Store, column_group: int, blocks: range, file: str) -> Output[int]:
    """Write each of these blocks as one chunk, so that a fit reads one range of one file. The value counts the rows."""
    rows = 0
    with write_row_file(parts.folder / JOINED, file) as writer:
        for block, chunks in zip(blocks, parts.read(column_group, blocks), strict=True):
            if chunks:
                writer.add(block, _join(chunks))
                rows += sum(chunk.num_rows for chunk in chunks)
    return Output(rows, files=(file,))
