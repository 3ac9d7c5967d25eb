"""Placing single rows: blocks of exact size, each with its share of every class.

A stratum is a class on one side of the time cutoff or of `data.test`. A seeded permutation turns a row's rank in its
stratum into a random slot, which decides its block. So a worker needs only each stratum's count before its span.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.execution.units import Output
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules.keys import Keys, Placer, changed_data, key_columns, read_keys
from mcpbench.sources.parquet import Span
from mcpbench.sources.scan import scan
from mcpbench.sources.schema import Schema
from mcpbench.utils.shuffle import Permutation

MOST_RESERVED_BLOCKS = 10


def reserved_size(spare_rows: int, test_rows: int) -> int:
    """Return how many of the spare rows become the reserve: none if they would not fill a test block."""
    return min(spare_rows, MOST_RESERVED_BLOCKS * test_rows) if spare_rows >= test_rows else 0


def apportion(total: int, counts: np.ndarray) -> np.ndarray:
    """Divide `total` into whole shares in proportion to `counts`, by largest remainder. None is above its count."""
    whole = int(counts.sum())
    if not total:
        return np.zeros_like(counts)
    shares, remainders = np.array([divmod(total * count, whole) for count in counts.tolist()]).T  # past 64 bits
    shares[np.argsort(-remainders, kind="stable")[: total - shares.sum()]] += 1
    return shares


def strata(keys: Keys, classes: int, cutoff: float | None) -> np.ndarray:
    """Give each row its stratum. `classes` is 1 when blocks are not stratified."""
    codes = keys.target if classes > 1 else np.zeros(len(keys.rows), np.int16)
    return codes + np.int16(classes) * keys.is_test(cutoff)


def count_strata(span: Span, schema: Schema, classes: int, cutoff: float | None) -> Output[list[int]]:
    """Count the span's usable rows in each stratum."""
    counts = np.zeros(2 * classes, np.int64)
    for batch in scan(span, key_columns(schema)):
        counts += np.bincount(strata(read_keys(batch, schema), classes, cutoff), minlength=len(counts))
    return Output(counts.tolist())


@dataclass(frozen=True)
class ByRow:
    """The placing rule that puts a row by its rank in its stratum."""

    counts: np.ndarray  # rows of each stratum
    before: np.ndarray  # of which this many come before the span
    classes: int
    cutoff: float | None
    design: Design
    seed: int
    has_reserve: bool = True

    def quotas(self) -> np.ndarray:
        """Return how many slots of each stratum train, test and are reserved, in the shape (3, strata)."""
        design = self.design
        left = self.counts.reshape(-1, self.classes).copy()  # by side, if the table has two
        taken = np.zeros((3, *left.shape), np.int64)
        sizes: list[int | None] = [design.train_blocks * design.train_rows, design.test_blocks * design.test_rows]
        sizes.append(None if self.has_reserve else 0)
        for side, (size, period) in enumerate(zip(sizes, (0, -1, -1), strict=True)):
            size = reserved_size(int(left[period].sum()), design.test_rows) if size is None else size
            taken[side, period] = apportion(size, left[period])
            left -= taken[side]
        return taken.reshape(3, -1)

    def slotter(self) -> Callable[[Keys], list[tuple[int, np.ndarray, np.ndarray]]]:
        """Start a pass over the span. The function gives each stratum in a batch, its rows, and their random slots."""
        seen = self.before.copy()
        orders = [
            Permutation(count, seeds.key(self.seed, "partition", index=stratum))
            for stratum, count in enumerate(self.counts.tolist())
        ]

        def slots_of(keys: Keys) -> list[tuple[int, np.ndarray, np.ndarray]]:
            row_strata = strata(keys, self.classes, self.cutoff)
            sizes = np.bincount(row_strata, minlength=len(seen))
            first = seen.copy()
            seen[:] += sizes
            if (seen > self.counts).any():
                raise changed_data()
            members = np.split(np.argsort(row_strata, kind="stable"), sizes.cumsum()[:-1])
            return [(s, members[s], orders[s](np.arange(first[s], seen[s]))) for s in np.flatnonzero(sizes).tolist()]

        return slots_of

    def placer(self) -> Placer:
        taken = self.quotas()
        slots_of = self.slotter()
        ends = taken.cumsum(axis=0)
        # A side's rows are sorted by class and go to its blocks in turn, so class counts differ by at most one.
        shift = (taken.cumsum(axis=1) - taken) - (ends - taken)
        blocks = np.array([self.design.train_blocks, self.design.test_blocks, 1])
        first = blocks.cumsum() - blocks

        def place(keys: Keys) -> np.ndarray:
            block = np.full(len(keys.rows), -1, np.int16)
            for stratum, rows, slots in slots_of(keys):
                for side in np.flatnonzero(taken[:, stratum]):
                    stop = ends[side, stratum]
                    used = np.flatnonzero((slots < stop) & (slots >= stop - taken[side, stratum]))
                    turn = slots[used] + shift[side, stratum]
                    turn -= turn // blocks[side] * blocks[side]  # several times faster than numpy's %
                    block[rows[used]] = first[side] + turn
            return block

        return place
