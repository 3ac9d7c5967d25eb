"""Placing rows for the final: in its folds, on the two sides of `data.test`, or in the one split of a larger step."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.execution.units import FanOut, Output, Unit, read_arrays
from mcpbench.partition.plan.layout import FoldSizes
from mcpbench.partition.rules.by_group import BUCKETS, ByGroup, deal
from mcpbench.partition.rules.by_row import ByRow, apportion
from mcpbench.partition.rules.keys import Keys, Placer, PlacingRule
from mcpbench.partition.rules.placement import Placement
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts
from mcpbench.utils.shuffle import uniform

_DEAL = "deal"


def fold_rules(
    counts: TableCounts, placement: Placement, sizes: FoldSizes, folder: Folder, fan_out: FanOut
) -> list[PlacingRule]:
    """Return a rule for each span, which gives the folds the first block numbers and the reserve the last.

    That reserve is part of the one in the `placement` of the design's blocks, so that no fit has seen it.
    """
    if not isinstance(rule := placement.rules[0], ByGroup):
        return [FoldsByRow(rule, sizes) for rule in placement.rules if isinstance(rule, ByRow)]
    compute = partial(_deal_groups, counts, placement, rule, sizes, fan_out)
    share = Unit(folder, _DEAL, float, compute)()
    return [ByGroup(replace(rule.buckets, share=share), folder, _DEAL)] * len(placement.rules)


@dataclass(frozen=True)
class FoldsByRow:
    """The placing rule that gives rows to the folds in turn, class by class, by the slots that placed the blocks."""

    blocks: ByRow
    sizes: FoldSizes

    def placer(self) -> Placer:
        train, test, spare = self.blocks.quotas()
        folds = self.sizes.blocks
        first_reserved = train + test
        slots_of = self.blocks.slotter()
        reserved = apportion(self.sizes.most_reserved_rows, spare)
        free = self.blocks.counts - reserved
        taken = apportion(self.sizes.rows(int(free.sum())), free)
        before = taken.cumsum() - taken

        def place(keys: Keys) -> np.ndarray:
            block = np.full(len(keys.rows), -1, np.int16)
            for stratum, rows, slots in slots_of(keys):
                past = slots - first_reserved[stratum]
                rank = np.where(past < 0, slots, slots - reserved[stratum])
                used = np.flatnonzero(rank < taken[stratum])
                block[rows[used]] = (rank[used] + before[stratum]) % folds
                block[rows[(past >= 0) & (past < reserved[stratum])]] = folds
            return block

        return place


def _deal_groups(
    counts: TableCounts, placement: Placement, rule: ByGroup, sizes: FoldSizes, fan_out: FanOut
) -> Output[float]:
    """Assign buckets of groups to the folds and the reserve. The value is the share of the groups that were counted.

    If the blocks counted too few groups, each bucket here joins several of theirs, and the buckets cover more groups.
    """
    wanted = sizes.rows(counts.rows) + sizes.most_reserved_rows
    joined = 1
    while True:
        buckets = replace(rule.buckets, share=rule.buckets.share * joined)
        if buckets.share >= min(1, wanted / counts.rows):
            (rows,), (rare,) = buckets.count(counts, placement.design.stratify, rule.folder, fan_out)
            if buckets.share >= 1 or rows.sum() >= wanted:
                break
        joined *= 2
    assigned = read_arrays(rule.folder, rule.unit, ["block"])["block"].reshape(-1, min(joined, BUCKETS))
    in_a_block = ((assigned >= 0) & (assigned < placement.design.blocks)).any(axis=1)
    spare = np.flatnonzero((assigned == placement.design.blocks).any(axis=1) & ~in_a_block)
    reserved = spare[rows[spare].cumsum() <= sizes.most_reserved_rows]
    if np.count_nonzero(rows) - len(reserved) < sizes.blocks:
        reserved = reserved[:0]
    rows[reserved] = 0
    total = sizes.rows(int(rows.sum()))
    block = deal(rows, rare, [-(-total // sizes.blocks)] * sizes.blocks, None, everything=total == rows.sum())
    fold_rows = np.bincount(block + 1, rows, minlength=sizes.blocks + 1)[1:]
    by_set = fold_rows.reshape(sizes.sets, -1)
    kept = min(1.0, sizes.most_train_rows / max(1, (by_set.sum(axis=1) - by_set.min(axis=1)).min()))
    block[reserved] = sizes.blocks
    return Output(buckets.share, {"block": block, "kept_share": np.array([*[kept] * sizes.blocks, 1.0])})


@dataclass(frozen=True)
class BySide:
    """The placing rule that puts training rows in block 0 and test rows in block 1."""

    kept_shares: tuple[float, float]  # of each side's rows, chosen at random
    key: int  # of the random stream that chooses them

    def placer(self) -> Placer:
        def place(keys: Keys) -> np.ndarray:
            side = keys.is_test(None).astype(np.int16)
            is_kept = uniform(keys.position, self.key) < np.take(self.kept_shares, side)
            return np.where(is_kept, side, -1).astype(np.int16)

        return place


@dataclass(frozen=True)
class ByUnit:
    """The placing rule that draws groups, or else rows, for training in block 0 and for testing in block 1.

    The test set does not depend on `train_share`, and a larger share only adds training rows.
    """

    train_share: float  # of those that are not tested
    test_share: float  # of those that may be tested
    seed: int
    folder: Folder
    untested: str  # the unit whose array lists, in order, those that may not be tested

    def placer(self) -> Placer:
        untested = read_arrays(self.folder, self.untested)["units"]

        def place(keys: Keys) -> np.ndarray:
            units = keys.unit
            block = np.where(uniform(units, seeds.key(self.seed, "step training")) < self.train_share, 0, -1)
            drawn = np.flatnonzero(uniform(units, seeds.key(self.seed, "step testing")) < self.test_share)
            nearest = untested.take(np.searchsorted(untested, units[drawn]), mode="clip")
            block[drawn[nearest != units[drawn]]] = 1
            return block.astype(np.int16)

        return place
