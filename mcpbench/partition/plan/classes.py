"""The block sizes that a table's classes need, and warnings about rare classes."""

import math
from collections.abc import Mapping

from mcpbench.notices import Code, Notice
from mcpbench.partition.plan.layout import Design
from mcpbench.portable.text import listing
from mcpbench.table.sides import Sides

ENOUGH_OF_A_CLASS = 5
ONE_CLASS_RISK = 0.001


def rarest_share(class_counts: Mapping[str, int]) -> float:
    """Return the rarest class's share of the rows, or 1 for regression."""
    counts = [count for count in class_counts.values() if count]
    return min(counts) / sum(counts) if counts else 1.0


def rows_for_two_classes(class_counts: Mapping[str, int], test_blocks: int, *, exact_shares: bool) -> int:
    """Return the fewest rows that give each test block two classes: always if stratified, else 99.9% of the time."""
    total = sum(class_counts.values())
    others = total - max(class_counts.values(), default=0)
    if not others:
        return 1
    if exact_shares:
        return math.ceil(total / others)
    # One class fills a block with chance sum(share ** rows), which is at most largest share ** (rows - 1).
    return 1 + math.ceil(math.log(ONE_CLASS_RISK / test_blocks) / math.log1p(-others / total))


def rare_class_notices(class_counts: Mapping[str, int], design: Design, sides: Sides | None = None) -> list[Notice]:
    """Warn of classes that have only a few rows in a block. Each of the user's own `sides` has its own shares."""
    blocks = [("test", design.test_rows), ("training", design.train_rows)]
    if sides is None:
        return _rare_in_blocks(class_counts, *min(blocks, key=lambda block: block[1]), "rows")
    in_test = _rare_in_blocks(sides.test.class_counts, *blocks[0], "test rows")
    return in_test or _rare_in_blocks(sides.train.class_counts, *blocks[1], "training rows")


def _rare_in_blocks(class_counts: Mapping[str, int], side: str, rows: int, counted: str) -> list[Notice]:
    total = sum(class_counts.values())
    rare = sorted((n, label) for label, n in class_counts.items() if n and n * rows < ENOUGH_OF_A_CLASS * total)
    if not rare:
        return []
    count, label = rare[0]
    others = f" Also rare: {listing((name for _, name in rare[1:]), 5)}." if rare[1:] else ""
    needed = math.ceil(ENOUGH_OF_A_CLASS * total / count)
    remedy = (
        f"Use blocks of at least {needed:,} rows, or merge it with another class."
        if 4 * needed <= total
        else "Merge it with another class, or collect more rows of it."
    )
    message = (
        f"The class {label!r} has {count:,} of {total:,} {counted}, about {count * rows / total:.2g} in each {side} "
        f"block, so the scores say little about it.{others} {remedy}"
    )
    return [Notice(Code.RARE_CLASS, message)]


def rare_in_table_notices(class_counts: Mapping[str, int]) -> list[Notice]:
    """Warn of classes that are too rare to judge even on the whole table."""
    rare = [label for label, count in class_counts.items() if 0 < count < 2 * ENOUGH_OF_A_CLASS]
    message = (
        f"The table has fewer than {2 * ENOUGH_OF_A_CLASS} rows of {listing(rare, 5)}, so the scores say little about "
        "them. Merge rare classes, or collect more rows of them."
    )
    return [Notice(Code.RARE_CLASS, message)] if rare else []
