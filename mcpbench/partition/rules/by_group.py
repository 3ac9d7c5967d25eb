"""Placing whole groups, when there may be too many to list.

Groups are hashed into a bounded number of buckets. The workers count each bucket's rows, and the driver deals the
buckets, which are in random order, to the blocks.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.execution.units import Output, read_arrays
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules.by_row import reserved_size
from mcpbench.partition.rules.keys import Keys, Placer, key_columns, read_keys
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import scan
from mcpbench.sources.schema import Schema
from mcpbench.storage.folder import Folder
from mcpbench.utils.shuffle import uniform

BUCKETS = 1 << 19
OVERFULL = 1.5  # a block whose groups hold more than this times its size keeps a random sample of their rows


@dataclass(frozen=True)
class Buckets:
    """The hash of groups to buckets. A design that uses a sample looks only at a share of the groups."""

    share: float
    cutoff: float | None
    seed: int

    @property
    def periods(self) -> int:
        return 1 if self.cutoff is None else 2

    def cells(self, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
        """Find the rows that fall in a bucket, and for each its period * BUCKETS + bucket."""
        assert keys.group is not None
        place = uniform(keys.group, seeds.key(self.seed, "groups")) / self.share
        rows = np.flatnonzero(place < 1)
        cells = (place[rows] * BUCKETS).astype(np.int64)
        return rows, cells if keys.time is None else cells + BUCKETS * (keys.time[rows] >= self.cutoff)


def count_buckets(span: Span, schema: Schema, buckets: Buckets, rarest: int | None) -> Output[int]:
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
    """Remove from the rows by period and bucket those that would put a group on both sides of the cutoff.

    A bucket with rows in both periods gives up one of them, so that both sides get the same share of their need.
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
    need, typical = sum(wanted), np.median(sizes[present])
    count = len(present)
    if typical <= min(wanted) / 2 and not everything:
        useful = np.minimum(sizes[present], OVERFULL * max(wanted))
        count = max(len(wanted), int(np.searchsorted(useful.cumsum() - useful / 2, need)))
    # Larger groups cannot be kept whole. All are used, thinned, so that no block is one group when it could be many.
    elif reserve and count > 2 * len(wanted) and sizes.sum() >= need + reserve:
        wanted, reserve = [*wanted, reserve], None

    # Each goes to the emptiest block. Taking those richest in the rarest class first spreads that class evenly.
    first = present[:count]
    order = np.append(first[np.argsort(-rare[first] / sizes[first], kind="stable")], present[count:])
    emptiest = [(0.0, index) for index in range(len(wanted))]
    homes: list[int] = []
    for size in sizes[order].tolist():
        filled, index = emptiest[0]
        if len(homes) >= count and (1 - filled) * wanted[index] <= typical / 2:
            break
        heapq.heapreplace(emptiest, (filled + size / wanted[index], index))
        homes.append(index)

    block = np.full(len(sizes), -1, np.int16)
    block[order[: len(homes)]] = homes
    rest = order[len(homes) :]
    if reserve and (spare := reserved_size(int(sizes[rest].sum()), reserve)):
        block[rest[: max(1, np.searchsorted(sizes[rest].cumsum(), spare, side="right"))]] = len(wanted)
    return block


def deal_all(sizes: np.ndarray, rare: np.ndarray, design: Design) -> np.ndarray:
    """Give each period and bucket its block number."""
    train, test = [design.train_rows] * design.train_blocks, [design.test_rows] * design.test_blocks
    if len(sizes) == 1:
        return deal(sizes[0], rare[0], train + test, design.test_rows)[None]
    late = deal(sizes[1], rare[1], test, design.test_rows)
    return np.stack([deal(sizes[0], rare[0], train, None), np.where(late < 0, -1, late + len(train))])


@dataclass(frozen=True)
class ByGroup:
    """The placing rule that puts a row where its group's bucket was dealt, and thins overfull blocks."""

    buckets: Buckets
    folder: Folder
    unit: str  # whose arrays are the deal, which is too large to send with every unit

    def placer(self) -> Placer:
        deal = read_arrays(self.folder, self.unit)
        homes, kept_share = deal["block"], np.append(deal["kept_share"], 0)
        key = seeds.key(self.buckets.seed, "thinning")

        def place(keys: Keys) -> np.ndarray:
            rows, cells = self.buckets.cells(keys)
            home = homes[cells]
            block = np.full(len(keys.rows), -1, np.int16)
            block[rows] = np.where(uniform(keys.position[rows], key) < kept_share[home], home, -1)
            return block

        return place
