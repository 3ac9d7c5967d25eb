"""The training sizes of a learning curve."""

from dataclasses import dataclass

from mcpbench.design.layout import Design

TESTABLE_SETS = 5
SMALLEST_ROWS = 20


@dataclass(frozen=True)
class Size:
    """One point of a curve: a model is fitted on each of `sets`, which share no training block."""

    train_rows: int
    sets: tuple[tuple[int, ...], ...]
    prefix: int | None  # rows kept of each block; None keeps all
    crossed: bool  # scored on every test block; otherwise set i is scored on test block i


def curve_sizes(design: Design) -> list[Size]:
    """A quarter of a block, the largest size that can still be tested, and all blocks pooled, ascending.

    There are no more because each costs a round of fits, and each tested one takes a share of alpha.
    """
    if not design.curves:
        return []
    sizes = []
    quarter = design.train_rows // 4
    if quarter >= SMALLEST_ROWS:
        sizes.append(Size(quarter, _sets(design.train_blocks, 1), quarter, design.kind == "crossed"))
    testable = min(design.train_blocks // TESTABLE_SETS, design.pooled_blocks)
    if testable > 1:
        sizes.append(Size(testable * design.train_rows, _sets(design.train_blocks, testable), None, True))
    if design.pooled_blocks > max(testable, 1):
        pooled = tuple(range(design.pooled_blocks))
        sizes.append(Size(len(pooled) * design.train_rows, (pooled,), None, True))
    return sizes


def _sets(blocks: int, merged: int) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(range(start, start + merged)) for start in range(0, blocks - merged + 1, merged))
