"""Counting what is on each side of a split: its classes, which decide whether it can be scored, and its groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcpbench import seeds
from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.partition.partition import Partition
from mcpbench.partition.plan.splits import Split
from mcpbench.partition.rules.by_row import apportion
from mcpbench.partition.store.load import StoredBlocks
from mcpbench.portable.text import listing


@dataclass(frozen=True)
class SplitCounts:
    """The rows of each class on each side of a split. A regression counts as one class."""

    train: list[int]
    test: list[int]


def count_splits(stored: StoredBlocks, splits: Sequence[Split], fan_out: FanOut) -> list[SplitCounts]:
    """Count each split's rows. They are loaded only if keeping groups apart may drop some."""
    split_counts = {split: count_from_blocks(stored, split) for split in splits}
    to_load = [split for split, count in split_counts.items() if split.apart and any(count.train) and any(count.test)]
    split_counts.update(zip(to_load, load_counts(stored, to_load, fan_out), strict=True))
    return list(split_counts.values())


def fault_of(count: SplitCounts, classes: Sequence[str], needed: Sequence[str] | None, least: float = 0) -> str | None:
    """Return why a split cannot be scored, or None if it can. It needs at least `least` test rows."""
    present = [label for label, rows in zip(classes, count.test, strict=False) if rows]
    if not any(count.test):
        return "has no rows"
    if sum(count.test) < least:
        return f"has only {sum(count.test):,} rows"
    if sum(count.train) < 2 or (classes and np.count_nonzero(count.train) < 2):
        return f"has too few {'classes' if classes else 'rows'} to train on"
    if needed is not None and (len(present) < 2 or not set(needed) <= set(present)):
        return f"holds only {listing(present)}, on which the metric is undefined"
    return None


def count_from_blocks(stored: StoredBlocks, split: Split) -> SplitCounts:
    """Count a split from its blocks' counts. A block that is loaded in part keeps its classes' shares."""
    by_class = np.array([counts or [size] for counts, size in zip(stored.class_counts, stored.sizes, strict=True)])
    train = apportion(split.train_rows(stored.sizes), by_class[list(split.train)].sum(axis=0))
    return SplitCounts(train.tolist(), by_class[list(split.tests[0].blocks)].sum(axis=0).tolist())


def load_counts(stored: StoredBlocks, splits: Sequence[Split], fan_out: FanOut) -> Iterator[SplitCounts]:
    folder = stored.store.folder / "splits"
    units = [Unit(folder, seeds.digest(vars(s)), SplitCounts, partial(_count_rows, stored, s)) for s in splits]
    return finish(units, fan_out)


def _count_rows(stored: StoredBlocks, split: Split) -> Output[SplitCounts]:
    sides = (stored.load_train(split, []), stored.load_test(split, []))
    counts = ([int((rows.y == label).sum()) for label in stored.class_labels] or [len(rows.y)] for rows in sides)
    return Output(SplitCounts(*counts))


def shared_group_notices(partition: Partition, fan_out: FanOut) -> list[Notice]:
    """Warn if some of the partition's test rows belong to groups that it also trains on.

    Only `data.test` can cause that. It is the user's choice, so no row is dropped for it.
    """
    if not partition.schema.has_test_rows or (group := partition.schema.group) is None:
        return []
    unit = Unit(partition.stored.store.folder, "shared groups", float, partial(_share_in_known_groups, partition))
    (share,) = finish([unit], fan_out)
    message = (
        f"{100 * share:.3g}% of the test rows share their {group!r} with training rows. They are kept, as data.test "
        "says, so the scores are not those to expect on groups that the model has never seen."
    )
    return [Notice(Code.TEST_ROWS, message)] if share else []


def _share_in_known_groups(partition: Partition) -> Output[float]:
    def groups(block: int) -> np.ndarray:
        return partition.stored.load([block], columns=[]).carried["group"]

    splits = partition.splits
    test_blocks = {block for split in splits for test in split.tests for block in test.blocks}
    tested = np.concatenate(list(map(groups, test_blocks)))
    is_known = np.zeros(len(tested), bool)
    for block in {block for split in splits for block in split.train}:
        is_known |= np.isin(tested, groups(block))
    return Output(float(is_known.mean()))
