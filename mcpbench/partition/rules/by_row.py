"""Placing single rows: blocks of exact size, each with its share of every class.

A stratum is a class within a period. A row's rank in its stratum goes through that stratum's keyed permutation, and
the result says which block it is in. So a worker needs only the number of such rows before its span.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcpbench import seeds
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules.keys import Keys, Placer, changed_data
from mcpbench.utils.shuffle import Permutation

MOST_RESERVED_BLOCKS = 10


def reserved_size(spare_rows: int, test_rows: int) -> int:
    """How many of the spare rows become the reserve: none if they would not fill a test block."""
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
    found = keys.target if classes > 1 else np.zeros(len(keys.rows), np.int16)
    return found if keys.time is None else found + np.int16(classes) * (keys.time >= cutoff)


def quotas(counts: np.ndarray, design: Design) -> np.ndarray:
    """Share each stratum's rows among training, testing and reserve. `counts` is by period (one or two) and class."""
    left = counts.copy()
    taken = np.zeros((3, *counts.shape), np.int64)
    sizes = [design.train_blocks * design.train_rows, design.test_blocks * design.test_rows, None]
    for side, (size, period) in enumerate(zip(sizes, (0, -1, -1), strict=True)):
        size = reserved_size(int(left[period].sum()), design.test_rows) if size is None else size
        taken[side, period] = apportion(size, left[period])
        left -= taken[side]
    return taken.reshape(3, -1)


@dataclass(frozen=True)
class ByRow:
    """The placing rule that puts a row by its rank in its stratum."""

    counts: np.ndarray  # rows of each stratum
    before: np.ndarray  # of which this many come before the span
    classes: int
    cutoff: float | None
    design: Design
    seed: int

    def quotas(self) -> np.ndarray:
        """The slots of each stratum that train, that test and that are reserved, in that order."""
        return quotas(self.counts.reshape(-1, self.classes), self.design)

    def slotter(self) -> Callable[[Keys], list[tuple[int, np.ndarray, np.ndarray]]]:
        """Start a pass over the span. The function gives each stratum in a batch, its rows, and their random slots."""
        seen = self.before.copy()
        orders = [
            Permutation(count, seeds.key(self.seed, "partition", index=stratum))
            for stratum, count in enumerate(self.counts.tolist())
        ]

        def slots_of(keys: Keys) -> list[tuple[int, np.ndarray, np.ndarray]]:
            found = strata(keys, self.classes, self.cutoff)
            sizes, first = np.bincount(found, minlength=len(seen)), seen.copy()
            seen[:] += sizes
            if (seen > self.counts).any():
                raise changed_data()
            members = np.split(np.argsort(found, kind="stable"), sizes.cumsum()[:-1])
            return [(s, members[s], orders[s](np.arange(first[s], seen[s]))) for s in np.flatnonzero(sizes).tolist()]

        return slots_of

    def placer(self) -> Placer:
        taken, slots_of = self.quotas(), self.slotter()
        ends = taken.cumsum(axis=0)
        # A side's rows are lined up by class and dealt round its blocks, so class counts differ by at most one.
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
