"""Writing a table's rows into numbered blocks, under any placing rule."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.partition.rules.keys import PlacingRule, changed_data
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.partition.store.row_files import JOINED, PARTS, Store, column_groups, file_name
from mcpbench.partition.store.scatter import Gather, Scatter, SpanContents
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts

GATHER_ROWS = 100_000  # small blocks are joined several to a file
LARGE_CHUNK_ROWS = 2048  # a local block in chunks this large loads as fast as if it were joined
FEW_SPANS = 16


@dataclass(frozen=True)
class CutContents:
    """What a finished cut holds."""

    counts: list[list[int]]  # rows by block and class; a regression counts as one class
    infinite: dict[str, int]
    too_large: dict[str, str]
    first_blocks: tuple[int, ...] | None  # as in Store


def write_blocks(
    table: TableCounts,
    rules: Sequence[PlacingRule],
    blocks: int,
    folder: Folder,
    fan_out: FanOut,
    *,
    seed: int,
    stratify: bool,
) -> StoredBlocks:
    """Write blocks 0 to `blocks` - 1, placing each span's rows by its rule. Finished work is not repeated.

    The folder's name must be a digest of all that decides the rows and their blocks. `seed` and `stratify` decide only
    the order in which rows are loaded.
    """
    # The driver runs the whole cut as a unit too, since the parts' own records are removed once they are joined.
    written = Unit(folder, "written", CutContents, partial(_write, table, rules, blocks, folder, fan_out))()
    if written.first_blocks is not None:
        folder.remove(PARTS)
    return StoredBlocks(
        schema=table.schema,
        seed=seed,
        stratify=stratify,
        sizes=[sum(counts) for counts in written.counts],
        class_counts=[counts if table.schema.classes else [] for counts in written.counts],
        infinite=written.infinite,
        too_large=written.too_large,
        store=Store(folder, len(rules), written.first_blocks),
    )


def _write(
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
    folder = parts.folder / JOINED
    units = []
    for group in range(groups):
        for index, (first, stop) in enumerate(pairwise([*first_blocks, len(sizes)])):
            file = file_name(group, index)
            units.append(Unit(folder, file, int, Gather(parts, group, range(first, stop), folder, file)))
    if sum(finish(units, fan_out)) != groups * sum(sizes):
        raise changed_data()  # the column groups were read at different times
    return replace(parts, first_blocks=tuple(first_blocks))
