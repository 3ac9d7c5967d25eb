"""Placing whole groups, when there may be too many to list.

Groups are hashed into a bounded number of buckets. The workers count each bucket's rows, and the driver assigns the
buckets, which are in random order, to the blocks. So all rows of a group go to the same block.
"""

import heapq
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.execution.units import FanOut, Output, Unit, finish, read_arrays
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules.by_row import reserved_size
from mcpbench.partition.rules.keys import Keys, Placer, key_columns, read_keys
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import scan
from mcpbench.sources.schema import Schema
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts
from mcpbench.utils.shuffle import uniform

BUCKETS = 1 << 19
OVERFULL = 1.5  # a block whose groups hold more than this times its size keeps a random sample of their rows


@dataclass(frozen=True)
class Buckets:
    """The hash of groups to buckets. A design that needs only some of the rows counts a `share` of the groups."""

    share: float
    cutoff: float | None
    seed: int
    has_test_rows: bool = False  # `data.test` divides the table, in place of a cutoff

    @property
    def periods(self) -> int:
        """The number of the table's sides: two if only some of its rows may be tested on."""
        return 2 if self.has_test_rows or self.cutoff is not None else 1

    def cells(self, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
        """Find the rows that fall in a bucket, and for each its period * BUCKETS + bucket."""
        assert keys.group is not None
        place = uniform(keys.group, seeds.key(self.seed, "groups")) / self.share
        rows = np.flatnonzero(place < 1)
        cells = (place[rows] * BUCKETS).astype(np.int64)
        return rows, cells + BUCKETS * keys.is_test(self.cutoff)[rows]

    def count(self, counts: TableCounts, stratify: bool, folder: Folder, fan_out: FanOut) -> np.ndarray:
        """Count all rows and the rows of the rarest class. The result has the shape (2, periods, buckets)."""
        rarest = int(np.argmin(list(counts.class_counts.values()))) if stratify and counts.class_counts else None
        folder = folder / f"buckets-{self.share:.3e}"
        units = [
            Unit(folder, str(index), int, partial(_count_span, span, counts.schema, self, rarest))
            for index, span in enumerate(counts.table.spans)
        ]
        with_rows = [unit.name for unit, rows in zip(units, finish(units, fan_out), strict=True) if rows]
        total = np.zeros((2, self.periods * BUCKETS), np.int64)
        for arrays in in_threads(partial(read_arrays, folder), with_rows):
            total[:, arrays["cells"]] += arrays["rows"]
        return total.reshape(2, self.periods, BUCKETS)


def _count_span(span: Span, schema: Schema, buckets: Buckets, rarest: int | None) -> Output[int]:
    """Count the span's rows that fall in a bucket.

    The arrays are the `cells` that have rows, and their `rows`: all of them, then those of the rarest class.
    """
    counts = np.zeros((2, buckets.periods * BUCKETS), np.int64)
    for batch in scan(span, key_columns(schema)):
        keys = read_keys(batch, schema)
        rows, cells = buckets.cells(keys)
        np.add.at(counts[0], cells, 1)
        if rarest is not None:
            np.add.at(counts[1], cells[keys.target[rows] == rarest], 1)
    used = np.flatnonzero(counts[0])
    return Output(int(counts[0].sum()), {"cells": used.astype(np.int32), "rows": counts[:, used]})


def choose_sides(sizes: np.ndarray, design: Design) -> np.ndarray:
    """Return the row counts by period and bucket, without the rows that would put a group on both sides of the cutoff.

    A bucket with rows in both periods keeps only one, chosen so that both sides get the same share of their rows.
    """
    early, late = sizes
    both = np.flatnonzero((early > 0) & (late > 0))
    train = early.sum() - early[both].sum() + np.append(0, early[both].cumsum())
    test = late.sum() - np.append(0, late[both].cumsum())
    filled = np.minimum(
        train / (design.train_blocks * design.train_rows), test / (design.test_blocks * design.test_rows)
    )
    split = int(filled.argmax())
    kept = sizes.copy()
    kept[1, both[:split]] = kept[0, both[split:]] = 0
    return kept


def deal(
    sizes: np.ndarray, rare: np.ndarray, wanted: list[int], reserve: int | None, *, everything: bool = False
) -> np.ndarray:
    """Give each bucket a block: an index into `wanted`, len(wanted) for the reserve, or -1 for neither.

    `wanted` is the rows that each block should get.
    `reserve` is the size of a test block, or None if these rows are not for testing.
    With `everything`, no bucket is left over.
    """
    present = np.flatnonzero(sizes)
    need = sum(wanted)
    typical = np.median(sizes[present])
    count = len(present)
    if typical <= min(wanted) / 2 and not everything:
        useful = np.minimum(sizes[present], OVERFULL * max(wanted))
        count = max(len(wanted), int(np.searchsorted(useful.cumsum() - useful / 2, need)))
    # These groups are too large for a block. All are used, and sampled, so that each block holds as many as it can.
    elif reserve and count > 2 * len(wanted) and sizes.sum() >= need + reserve:
        wanted = [*wanted, reserve]
        reserve = None

    # Each bucket goes to the emptiest block. Those with the most of the rarest class go first, which spreads it evenly.
    first = present[:count]
    order = np.append(first[np.argsort(-rare[first] / sizes[first], kind="stable")], present[count:])
    emptiest = [(0.0, index) for index in range(len(wanted))]
    assigned: list[int] = []
    for size in sizes[order].tolist():
        filled, index = emptiest[0]
        if len(assigned) >= count and (1 - filled) * wanted[index] <= typical / 2:
            break
        heapq.heapreplace(emptiest, (filled + size / wanted[index], index))
        assigned.append(index)

    block = np.full(len(sizes), -1, np.int16)
    block[order[: len(assigned)]] = assigned
    rest = order[len(assigned) :]
    if reserve and (spare := reserved_size(int(sizes[rest].sum()), reserve)):
        block[rest[: max(1, np.searchsorted(sizes[rest].cumsum(), spare, side="right"))]] = len(wanted)
    return block


def deal_all(sizes: np.ndarray, rare: np.ndarray, design: Design, *, has_reserve: bool = True) -> np.ndarray:
    """Give each period and bucket its block number."""
    train = [design.train_rows] * design.train_blocks
    test = [design.test_rows] * design.test_blocks
    if len(sizes) == 1:
        return deal(sizes[0], rare[0], train + test, design.test_rows)[None]
    late = deal(sizes[1], rare[1], test, design.test_rows if has_reserve else None)
    return np.stack([deal(sizes[0], rare[0], train, None), np.where(late < 0, -1, late + len(train))])


@dataclass(frozen=True)
class ByGroup:
    """The placing rule that puts a row in the block of its group's bucket, and samples from overfull blocks."""

    buckets: Buckets
    folder: Folder
    unit: str  # whose arrays give each bucket's block; they are too large to send with every unit

    def placer(self) -> Placer:
        arrays = read_arrays(self.folder, self.unit)
        kept_share = np.append(arrays["kept_share"], 0)
        key = seeds.key(self.buckets.seed, "thinning")

        def place(keys: Keys) -> np.ndarray:
            rows, cells = self.buckets.cells(keys)
            bucket_block = arrays["block"][cells]
            block = np.full(len(keys.rows), -1, np.int16)
            block[rows] = np.where(uniform(keys.position[rows], key) < kept_share[bucket_block], bucket_block, -1)
            return block

        return place
