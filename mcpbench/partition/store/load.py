"""Loading numbered blocks as the frame that estimators get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mcpbench import seeds
from mcpbench.execution.units import read_arrays
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.store.row_files import TARGET, Store, column_groups, stored_name
from mcpbench.portable import values
from mcpbench.sources.schema import Schema
from mcpbench.storage.folder import Folder
from mcpbench.table.carried import WithCarriedColumns, load_carried
from mcpbench.utils.shuffle import uniform

TRAINING_SHARE = 2 / 3  # of the groups that have rows on both sides of a split
LARGE_CELLS = 4_000_000  # a load with more values is not kept for other fits


@dataclass(frozen=True)
class Rows(WithCarriedColumns):
    """Rows in memory: their features, their target and their carried columns."""

    X: pd.DataFrame
    y: np.ndarray
    carried: Mapping[str, np.ndarray]  # by role

    def copy(self) -> "Rows":
        """Copy every column, since an estimator may write to its input."""
        return Rows(self.X.copy(), self.y.copy(), {role: column.copy() for role, column in self.carried.items()})

    def take(self, indices: np.ndarray | Sequence[int] | slice) -> "Rows":
        """Copy the rows at these indices, or where this mask is true. Nominal features keep all their categories."""
        chosen = np.arange(len(self.y))[indices]
        X = self.X.take(chosen).reset_index(drop=True)
        return Rows(X, self.y[chosen], {role: column[chosen] for role, column in self.carried.items()})


@dataclass(frozen=True)
class StoredBlocks:
    """The numbered blocks of one cut of a table, whatever rule placed its rows."""

    schema: Schema
    seed: int
    stratify: bool  # whether a loaded block has its classes spread evenly
    sizes: list[int]  # rows of each block, which may be none
    class_counts: list[list[int]]  # of each block, in the order of the schema's classes
    infinite: dict[str, int]  # values that were stored as missing, by feature
    too_large: dict[str, str]  # the precision that a feature loses because its values are huge
    store: Store

    @property
    def class_labels(self) -> np.ndarray:
        return class_labels(self.schema)

    @property
    def search_folder(self) -> Folder:
        """The folder of the units that pick search rows from these blocks."""
        return self.store.folder / "search"

    def load_train(self, split: Split, columns: Sequence[str] | None = None, *, narrow: bool = False) -> Rows:
        """Load the split's training rows, with all features or only `columns`. Rows with a time are sorted by it."""
        rows = self.load(
            split.train, rows=split.rows, columns=columns, in_table_order=split.in_table_order, narrow=narrow
        )
        if not split.apart:
            return rows
        others = self.load([block for test in split.tests for block in test.blocks], columns=[])
        return self._without_shared_groups(rows, others, training=True)

    def load_test(self, split: Split, columns: Sequence[str] | None = None) -> Rows:
        """Load the split's test sets in order. Each block stays shuffled, so that its halves are random samples.

        The final has the user's own test rows in the table's order, as `compare` would.
        """
        numbers = [block for test in split.tests for block in test.blocks]
        in_order = split.in_table_order and self.schema.has_test_rows
        rows = self.load(
            numbers, rows=split.tests[0].rows, columns=columns, in_table_order=in_order, sort_by_time=False
        )
        if split.untested:
            searched = read_arrays(self.search_folder, split.untested.unit, ["units"])["units"]
            rows = rows.take(~np.isin(rows.unit, searched))
        if not split.apart:
            return rows
        return self._without_shared_groups(rows, self.load(split.train, rows=split.rows, columns=[]), training=False)

    def _without_shared_groups(self, rows: Rows, others: Rows, *, training: bool) -> Rows:
        """Drop rows from one side of a split. A group that is on both sides stays on one, chosen by its hash."""
        assert rows.group is not None and others.group is not None
        trains = uniform(rows.group, seeds.key(self.seed, "sides")) < TRAINING_SHARE
        return rows.take(~np.isin(rows.group, others.group) | (trains == training))

    def load(
        self,
        numbers: Sequence[int],
        *,
        rows: int | None = None,
        columns: Sequence[str] | None = None,
        in_table_order: bool = False,
        sort_by_time: bool = True,
        narrow: bool = False,
    ) -> Rows:
        """Load these blocks, shuffled and joined or else `in_table_order`, with all features or only `columns`.

        `columns` may name the exposure too. With `narrow`, a large load has as float32 the numbers that lose nothing.

        `rows` keeps a random sample of that many from each block. Rows that have a time are then sorted by it, since an
        estimator may take later rows for later times, as a search with TimeSeriesSplit does. Ties keep their order.
        """
        filled = [int(number) for number in numbers if self.sizes[number]]
        if not filled:
            raise IndexError(f"blocks {list(numbers)} hold no rows")
        names = list(self.schema.features if columns is None else columns)
        first = self.store.read(0, filled)
        if in_table_order and all(self.sizes[number] <= (rows or self.sizes[number]) for number in filled):
            order = np.argsort(_joined(first, "position").to_numpy(), kind="stable")  # quick, as each block is sorted
        else:
            order = self._order(first, rows)
            if in_table_order:
                order = order[np.argsort(_joined(first, "position").to_numpy()[order])]
        narrow = narrow and len(order) * len(names) > LARGE_CELLS
        if sort_by_time and self.schema.time is not None:
            order = order[np.argsort(_joined(first, "time").to_numpy()[order], kind="stable")]

        features: dict[str, np.ndarray | pd.Categorical] = {}
        wanted = set(names)
        for group, members in enumerate(column_groups(self.schema)):
            if members := [name for name in members if name in wanted]:
                stored = self.store.read(group, filled) if group else first
                for name in members:
                    features[name] = self._feature(name, _joined(stored, stored_name(name)), order, narrow)
        if self.schema.exposure in wanted:
            features[str(self.schema.exposure)] = load_carried(_joined(first, "exposure"), order)
        return Rows(
            X=pd.DataFrame({name: features[name] for name in names}, index=pd.RangeIndex(len(order)), copy=False),
            y=as_labels(self.schema, _joined(first, TARGET).to_numpy()[order]),
            carried={entry.role: load_carried(_joined(first, entry.role), order) for entry in self.schema.carried},
        )

    def _order(self, blocks: Sequence[Sequence[pa.RecordBatch]], rows: int | None) -> np.ndarray:
        """Shuffle each block, with its classes spread evenly from first row to last."""
        orders = []
        start = 0
        for block in blocks:
            position = _joined([block], "position").to_numpy()
            order = np.argsort(uniform(position, seeds.key(self.seed, "row order")))
            if self.stratify and self.schema.classes:
                target = _joined([block], TARGET).to_numpy()
                order = order[np.argsort(target[order], kind="stable")]
                counts = np.bincount(target)
                rank = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
                jitter = uniform(position[order], seeds.key(self.seed, "row jitter"))
                order = order[np.argsort((rank + jitter) / np.repeat(counts, counts), kind="stable")]
            orders.append(start + order[:rows])
            start += len(order)
        return np.concatenate(orders)

    def _feature(self, name: str, column: pa.Array, order: np.ndarray, narrow: bool) -> np.ndarray | pd.Categorical:
        role = self.schema.features[name]
        if role == "numeric":
            numbers = values.numbers(column)[order]
            return _narrowed(numbers) if narrow else numbers
        codes = values.codes(column)[order]
        words = column.dictionary
        if role == "ordinal":
            categories = pa.array(self.schema.levels[name], words.type)
        else:
            present = words.filter(np.bincount(codes + 1, minlength=len(words) + 1)[1:] > 0)
            categories = present.take(pc.sort_indices(present))
        recoded = np.append(pc.index_in(words, categories).fill_null(-1).to_numpy(), -1)[codes]
        dtype = pd.CategoricalDtype(pd.Index(categories.to_pylist(), dtype=str), ordered=role == "ordinal")
        return pd.Categorical.from_codes(recoded, dtype=dtype, validate=False)


@np.errstate(over="ignore")
def _narrowed(numbers: np.ndarray) -> np.ndarray:
    narrow = numbers.astype(np.float32)
    return narrow if np.array_equal(narrow, numbers, equal_nan=True) else numbers


def class_labels(schema: Schema) -> np.ndarray:
    """Return the classes in the type that the table holds them in, which is how estimators get them."""
    return as_labels(schema, np.arange(len(schema.classes)))


def as_labels(schema: Schema, target: np.ndarray) -> np.ndarray:
    """Convert stored targets, in which a class is its index, to the type that the table holds them in."""
    classes = schema.classes
    match schema.label_type:
        case "number":
            return target
        case "integer":
            return np.array([int(label) for label in classes], np.int64)[target]
        case "boolean":
            return np.array([label == "true" for label in classes])[target]
        case "text":
            return np.array(classes, object)[target]


def _joined(blocks: Sequence[Sequence[pa.RecordBatch]], name: str) -> pa.Array:
    return values.join([chunk.column(name) for block in blocks for chunk in block])
