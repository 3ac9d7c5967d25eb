"""Reporting the groups that `data.test` puts on both sides. That is the user's choice, so no row is dropped for it."""

from functools import partial

import numpy as np

from mcpbench.execution.units import FanOut, Output, Unit, finish
from mcpbench.notices import Code, Notice
from mcpbench.partition.partition import Partition


def shared_group_notices(partition: Partition, fan_out: FanOut) -> list[Notice]:
    """Warn if some of the partition's test rows belong to groups that it also trains on."""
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
