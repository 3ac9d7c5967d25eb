"""Loading the rows that train and the rows that test in a split."""

from collections.abc import Sequence

import numpy as np

from mcpbench import seeds
from mcpbench.partition.plan.splits import Holdout, Split
from mcpbench.partition.store.load import Rows, StoredBlocks
from mcpbench.utils.shuffle import uniform

TRAINING_SHARE = 2 / 3  # of the groups that have rows on both sides of a split


def load_train(blocks: StoredBlocks, split: Split, columns: Sequence[str] | None = None) -> Rows:
    """The split's training rows, with all features or only `columns`. Rows that have a time come in time order."""
    rows = blocks.load(split.train, rows=split.rows, columns=columns, in_table_order=split.in_table_order)
    if not split.apart:
        return rows
    others = blocks.load([block for test in split.tests for block in test.blocks], columns=[])
    return rows.take(_stays(rows, others, blocks.seed, training=True))


def load_test(
    blocks: StoredBlocks, split: Split, tests: Sequence[Holdout], columns: Sequence[str] | None = None
) -> Rows:
    """The rows of some of the split's test sets, joined in order.

    Each block stays shuffled even if rows have a time, so that its halves are random samples of it.
    """
    numbers = [block for test in tests for block in test.blocks]
    rows = blocks.load(numbers, rows=tests[0].rows, columns=columns, sort_by_time=False)
    if not split.apart:
        return rows
    others = blocks.load(split.train, rows=split.rows, columns=[])
    return rows.take(_stays(rows, others, blocks.seed, training=False))


def _stays(rows: Rows, others: Rows, seed: int, *, training: bool) -> np.ndarray:
    """Which of one side's rows stay. A group that is on the other side too keeps only one, chosen by its hash."""
    assert rows.group is not None and others.group is not None
    trains = uniform(rows.group, seeds.key(seed, "sides")) < TRAINING_SHARE
    return ~np.isin(rows.group, others.group) | (trains == training)
