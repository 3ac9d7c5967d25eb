"""A design as explicit lists of splits: the blocks that train, the blocks that test, and the place of each score.

Blocks are numbered through: the training blocks, the test blocks, then the reserve.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from mcpbench.partition.plan.layout import Design
from mcpbench.stats.scores import TESTABLE_SETS

SMALLEST_ROWS = 20


class Holdout(NamedTuple):
    """A test set: blocks that a model is scored on together."""

    blocks: tuple[int, ...]
    place: int  # among the design's test sets
    rows: int | None = None  # kept of each block; None keeps all


@dataclass(frozen=True)
class Split:
    """One fit: a model is trained on some blocks together, and scored on each of some others."""

    train: tuple[int, ...]
    tests: tuple[Holdout, ...]
    place: int  # among the design's training sets
    stream: int  # which of the seed's random streams the fit draws from
    rows: int | None = None  # kept of each training block; None keeps all
    apart: bool = False  # a group may have rows in blocks of both sides, and must then give up one
    # Training rows keep the table's order, as in a fit outside mcpbench, or else are shuffled. A time overrides both.
    in_table_order: bool = False


@dataclass(frozen=True)
class Splits:
    """The splits at one training size, in the order of their places."""

    train_rows: int
    splits: tuple[Split, ...]
    shape: tuple[int, ...]  # of one algorithm's scores: (splits,), or (splits, test blocks) if they share those

    @property
    def share_tests(self) -> bool:
        """Whether every model is scored on the same test blocks."""
        return len(self.shape) > 1


def design_splits(design: Design) -> Splits:
    """A split for each training block."""
    return _merged(design, 1, every_test=design.kind == "crossed")


def curve_splits(design: Design, *, ends_in_final: bool = False) -> list[Splits]:
    """The other sizes of the curve, ascending: a quarter of a block, the largest testable, and all blocks pooled.

    There are no more because each costs a round of fits, and each tested one takes a share of alpha. Where a
    final is the last point it replaces the pooled size, and the smallest size gets only the sets that a test needs.
    """
    if not design.curves:
        return []
    sizes = []
    if (quarter := design.train_rows // 4) >= SMALLEST_ROWS:
        whole = design_splits(design)
        splits = tuple(
            replace(split, rows=quarter) for split in whole.splits[: TESTABLE_SETS if ends_in_final else None]
        )
        sizes.append(Splits(quarter, splits, (len(splits), *whole.shape[1:])))
    testable = min(design.train_blocks // TESTABLE_SETS, design.pooled_blocks)
    if testable > 1:
        sizes.append(_merged(design, testable, every_test=True))
    if not ends_in_final and design.pooled_blocks > max(testable, 1):
        sizes.append(_merged(design, design.pooled_blocks, every_test=True, most=1))
    return sizes


def pilot_splits(design: Design, most: int) -> Splits:
    """A few training blocks, each scored on every test block, which measures the noise well from few fits."""
    return _merged(design, 1, every_test=True, most=most)


def on_reserve(split: Split, block: int, rows: int) -> Split:
    """The same training rows, scored on the first rows of the reserve."""
    return replace(split, tests=(Holdout((block,), 0, rows),))


def _merged(design: Design, blocks: int, *, every_test: bool, most: int | None = None) -> Splits:
    """Disjoint training sets of that many blocks. Each is scored on every test block, or else on the one beside it."""
    tests = tuple(Holdout((design.train_blocks + place,), place) for place in range(design.test_blocks))
    splits = tuple(
        Split(tuple(range(first, first + blocks)), tests if every_test else (tests[place],), place, stream=first)
        for place, first in enumerate(range(0, design.train_blocks - blocks + 1, blocks)[:most])
    )
    return Splits(blocks * design.train_rows, splits, (len(splits), len(tests)) if every_test else (len(splits),))
