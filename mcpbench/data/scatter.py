"""The units that move rows: from a span of the table into packs, and from many packs into few."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench.data import values
from mcpbench.data.by_group import ByGroup
from mcpbench.data.by_row import ByRow
from mcpbench.data.files import in_threads
from mcpbench.data.keys import Keys, key_columns, read_keys
from mcpbench.data.packs import PackWriter, read_index, read_segments, write_pack
from mcpbench.data.scan import Batch, scan
from mcpbench.data.schema import Schema
from mcpbench.data.table import Span
from mcpbench.storage import Folder

FLUSH_BYTES = 32 << 20
FLUSH_BATCHES = 512


def stored_name(feature: str) -> str:
    """Features are prefixed, so that no name can clash with `position`, `target`, `group` or `time`."""
    return f"x:{feature}"


def pack_name(stage: str, slab: int, index: int) -> str:
    return f"{stage}/{slab}-{index}.pack"


@dataclass(frozen=True)
class Scatter:
    """Write one span's chosen rows of one slab of features, by block. The first slab also holds the keys."""

    span: Span
    schema: Schema  # with only the slab's features
    with_keys: bool
    rule: ByRow | ByGroup
    folder: Folder
    name: str

    def __call__(self) -> None:
        place = self.rule.placer()
        infinite: Counter[str] = Counter()
        with write_pack(self.folder, self.name) as pack:
            held: list[tuple[pa.RecordBatch, np.ndarray]] = []
            size = 0
            for batch in scan(self.span, {*key_columns(self.schema), *self.schema.features}):
                keys = read_keys(batch, self.schema)
                block = place(keys)
                chosen = np.flatnonzero(block >= 0)
                if not len(chosen):
                    continue
                rows = self._convert(batch, keys, chosen, infinite)
                held.append((rows, block[chosen]))
                size += rows.get_total_buffer_size()
                if size >= FLUSH_BYTES or len(held) >= FLUSH_BATCHES:
                    _flush(held, pack)
                    held, size = [], 0
            if held:
                _flush(held, pack)
            pack.notes["infinite"] = infinite

    def _convert(self, batch: Batch, keys: Keys, chosen: np.ndarray, infinite: Counter[str]) -> pa.RecordBatch:
        columns: dict[str, Any] = {}
        if self.with_keys:
            found = {"position": keys.position, "target": keys.target, "group": keys.group, "time": keys.time}
            columns = {name: column[chosen] for name, column in found.items() if column is not None}
        rows = None if len(chosen) == len(batch) else pa.array(keys.rows[chosen])
        for name, role in self.schema.features.items():
            column = batch.column(name) if rows is None else values.take(batch.column(name), rows)
            if role != "numeric":
                column = values.text(column)
            elif not pa.types.is_primitive(column.type) or pa.types.is_float16(column.type):
                column = pa.array(values.numbers(column))
            # Other numbers keep their stored type until they are loaded: most are narrower than float64.
            if pa.types.is_floating(column.type) and (count := (mask := pc.is_inf(column)).true_count):
                column = pc.if_else(mask, None, column)
                infinite[name] += count
            columns[stored_name(name)] = column
        return pa.RecordBatch.from_pydict(columns)


def _join(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    schema = batches[0].schema
    if all(batch.schema == schema for batch in batches):
        return pa.concat_batches(batches)
    return pa.RecordBatch.from_pydict({name: values.join([rows[name] for rows in batches]) for name in schema.names})


def _flush(held: Sequence[tuple[pa.RecordBatch, np.ndarray]], pack: PackWriter) -> None:
    rows = _join([rows for rows, _ in held])
    block = np.concatenate([block for _, block in held])
    rows = pc.take(rows, np.argsort(block, kind="stable").astype(np.int32), boundscheck=False)
    coded = [index for index, column in enumerate(rows.columns) if column.type == values.TEXT]
    coded = [index for index in coded if len(rows.column(index).dictionary) > values.SMALL_DICTIONARY]
    start = 0
    for number, size in enumerate(np.bincount(block).tolist()):
        if size:
            part = rows.slice(start, size)
            for index in coded:
                part = part.set_column(index, part.field(index), values.trimmed(part.column(index)))
            pack.add(number, part)
            start += size


def read_blocks(folder: Folder, names: Sequence[str], blocks: Sequence[int]) -> dict[int, list[pa.RecordBatch]]:
    """Each block's rows from all these packs, in the table's order."""
    found: dict[int, list[pa.RecordBatch]] = {block: [] for block in blocks}
    read = map if folder.is_local or len(names) == 1 else in_threads
    for segments in read(lambda name: read_segments(folder, name, blocks), names):
        for block, batches in segments.items():
            found[block] += batches
    return found


@dataclass(frozen=True)
class Gather:
    """Join the scattered parts of a few blocks, so that a fit reads one piece of one file."""

    folder: Folder
    slab: int
    spans: int
    blocks: range
    name: str

    def __call__(self) -> None:
        if read_index(self.folder, self.name) is not None:
            return  # a repeated unit may find the parts already removed
        names = [pack_name("parts", self.slab, index) for index in range(self.spans)]
        with write_pack(self.folder, self.name) as pack:
            for block, batches in read_blocks(self.folder, names, self.blocks).items():
                if batches:
                    pack.add(block, _join(batches))
