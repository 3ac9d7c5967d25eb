"""The blocks of a run, and loading them as the frame that estimators get."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench import seeds
from mcpbench.data import values
from mcpbench.data.scatter import pack_name, read_blocks, stored_name
from mcpbench.data.schema import Schema
from mcpbench.data.shuffle import uniform
from mcpbench.design.layout import Design
from mcpbench.errors import Notice
from mcpbench.storage import Folder

Side = Literal["train", "test", "reserved"]
SLAB_COLUMNS = 64  # a Parquet reader holds a page or two of each column, so wide tables are read a slab at a time


def slabs(schema: Schema) -> list[list[str]]:
    names = list(schema.features)
    return [names[start : start + SLAB_COLUMNS] for start in range(0, len(names), SLAB_COLUMNS)]


@dataclass(frozen=True)
class Rows:
    X: pd.DataFrame
    y: np.ndarray
    position: np.ndarray  # row numbers in the table
    group: np.ndarray | None
    time: np.ndarray | None


@dataclass(frozen=True)
class Store:
    """Where blocks are. They are numbered through: training blocks, test blocks, then the reserve."""

    folder: Folder
    spans: int
    blocks_per_pack: int | None  # None if the blocks stay in the parts that each span wrote

    def read(self, slab: int, blocks: Sequence[int]) -> list[list[pa.RecordBatch]]:
        if self.blocks_per_pack is None:
            names = [pack_name("parts", slab, index) for index in range(self.spans)]
        else:
            names = [pack_name("joined", slab, index) for index in {block // self.blocks_per_pack for block in blocks}]
        found = read_blocks(self.folder, names, blocks)
        return [found[block] for block in blocks]


@dataclass(frozen=True)
class Blocks:
    schema: Schema
    design: Design  # as cut: a short period makes its blocks smaller than planned
    notices: list[Notice]
    train_sizes: list[int]
    test_sizes: list[int]
    reserved_rows: int  # one block, with index 0
    test_class_counts: list[dict[str, int]]
    cutoff: str | None  # the first test time
    periods: list[tuple[str, float]]  # a label and the last time of each part of the test period
    table_rows: int
    seed: int
    store: Store

    def load(
        self, side: Side, indices: Sequence[int], *, rows: int | None = None, columns: Sequence[str] | None = None
    ) -> Rows:
        """These blocks joined in order. `rows` keeps the first rows of each, which are a random sample of it."""
        numbers = self._numbers(side, indices)
        names = list(self.schema.features if columns is None else columns)
        parts = self.store.read(0, numbers)
        if side == "reserved":  # a sample of a giant group may come out a little larger than was meant
            rows = min(rows or self.reserved_rows, self.reserved_rows)
        order = self._order(parts, rows)

        def key(name: str) -> np.ndarray:
            return _joined(parts, name).to_numpy()[order]

        found: dict[str, np.ndarray | pd.Categorical] = {}
        wanted = set(names)
        for slab, members in enumerate(slabs(self.schema)):
            if members := [name for name in members if name in wanted]:
                stored = self.store.read(slab, numbers) if slab else parts
                found |= {name: self._feature(name, _joined(stored, stored_name(name)), order) for name in members}
        return Rows(
            X=pd.DataFrame({name: found[name] for name in names}, index=pd.RangeIndex(len(order)), copy=False),
            y=self._labels(key("target")),
            position=key("position"),
            group=None if self.schema.group is None else key("group"),
            time=None if self.schema.time is None else key("time"),
        )

    def _numbers(self, side: Side, indices: Sequence[int]) -> list[int]:
        train, test = self.design.train_blocks, self.design.test_blocks
        sides = {"train": (0, train), "test": (train, test), "reserved": (train + test, int(self.reserved_rows > 0))}
        first, count = sides[side]
        if not len(indices) or not all(0 <= index < count for index in indices):
            raise IndexError(f"there are {count} {side} blocks, and {list(indices)} were asked for")
        return [first + int(index) for index in indices]

    def _order(self, parts: Sequence[Sequence[pa.RecordBatch]], rows: int | None) -> np.ndarray:
        """Shuffle each block, with its classes spread evenly from first row to last."""
        orders, start = [], 0
        for block in parts:
            position = _joined([block], "position").to_numpy()
            order = np.argsort(uniform(position, seeds.key(self.seed, "row order")))
            if self.design.stratify and self.schema.classes:
                target = _joined([block], "target").to_numpy()
                order = order[np.argsort(target[order], kind="stable")]
                counts = np.bincount(target)
                rank = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
                jitter = uniform(position[order], seeds.key(self.seed, "row jitter"))
                order = order[np.argsort((rank + jitter) / np.repeat(counts, counts), kind="stable")]
            orders.append(start + order[:rows])
            start += len(order)
        return np.concatenate(orders)

    def _feature(self, name: str, column: pa.Array, order: np.ndarray) -> np.ndarray | pd.Categorical:
        role = self.schema.features[name]
        if role == "numeric":
            return values.numbers(column)[order]
        codes, words = values.codes(column)[order], column.dictionary
        if role == "ordinal":
            categories = pa.array(self.schema.levels[name], words.type)
        else:
            present = words.filter(np.bincount(codes + 1, minlength=len(words) + 1)[1:] > 0)
            categories = present.take(pc.sort_indices(present))
        recoded = np.append(pc.index_in(words, categories).fill_null(-1).to_numpy(), -1)[codes]
        dtype = pd.CategoricalDtype(pd.Index(categories.to_pylist(), dtype=str), ordered=role == "ordinal")
        return pd.Categorical.from_codes(recoded, dtype=dtype, validate=False)

    def _labels(self, target: np.ndarray) -> np.ndarray:
        classes = self.schema.classes
        match self.schema.label_type:
            case "number":
                return target
            case "integer":
                return np.array([int(label) for label in classes], np.int64)[target]
            case "boolean":
                return np.array([label == "true" for label in classes])[target]
            case "text":
                return np.array(classes, object)[target]


def _joined(parts: Sequence[Sequence[pa.RecordBatch]], name: str) -> pa.Array:
    return values.join([batch.column(name) for block in parts for batch in block])


def count_classes(store: Store, blocks: Sequence[int], classes: int) -> list[list[int]]:
    counts = []
    for block in blocks:
        target = _joined(store.read(0, [block]), "target").to_numpy()
        counts.append(np.bincount(target, minlength=classes).tolist())
    return counts
