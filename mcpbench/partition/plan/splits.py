"""Splits, which say which blocks train and which test, and the lists of them that each design uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mcpbench.partition.plan.layout import Design
from mcpbench.stats.scores import TESTABLE_SETS

SMALLEST_CURVE_ROWS = 20


class Holdout(NamedTuple):
    """A test set: blocks that a model is scored on together."""

    blocks: tuple[int, ...]
    place: int  # its index among the partition's test sets
    rows: int | None = None  # how many are loaded from each block; None loads all


class Untested(NamedTuple):
    """The search rows that are dropped from a split's test rows on loading, since they chose its models' settings."""

    unit: str  # the name of the unit that stored them
    share: float  # of the test blocks' rows


@dataclass(frozen=True)
class Split:
    """The blocks that one model is trained on, and the test sets that it is scored on.

    The methods take `sizes`, which are the rows of every stored block.
    """

    train: tuple[int, ...]
    tests: tuple[Holdout, ...]
    place: int  # its index among the partition's splits
    stream: int  # which of the seed's random streams the fit draws from
    rows: int | None = None  # how many are loaded from each training block; None loads all
    apart: bool = False  # a group can have rows on both sides, so its rows on one side are dropped on loading
    # Training rows keep the table's order, as in a fit outside mcpbench, or else are shuffled. A time overrides both.
    in_table_order: bool = False
    untested: Untested | None = None

    def train_rows(self, sizes: Sequence[int]) -> int:
        return sum(min(sizes[block], self.rows or sizes[block]) for block in self.train)

    def test_rows(self, sizes: Sequence[int]) -> int:
        loaded = sum(min(sizes[block], test.rows or sizes[block]) for test in self.tests for block in test.blocks)
        return round(loaded * (1 - self.untested.share)) if self.untested else loaded

    def capped(self, sizes: Sequence[int], most_rows: int) -> "Split":
        """Return the split with at most `most_rows` training rows. Rows are dropped from the largest blocks."""
        ascending = sorted(sizes[block] for block in self.train)
        for count, size in enumerate(ascending):
            even_share = (most_rows - sum(ascending[:count])) // (len(ascending) - count)
            if size > even_share:
                return replace(self, rows=max(1, even_share))
        return self

    def renumbered(self, place: int) -> "Split":
        """Return the split and its one test set at another index. Its random stream stays the same."""
        return replace(self, place=place, tests=(self.tests[0]._replace(place=place),))


def design_splits(design: Design) -> tuple[Split, ...]:
    """Return one split for each training block."""
    return _disjoint_splits(design, 1, every_test=design.kind == "crossed")


def curve_splits(design: Design, *, ends_in_final: bool = False) -> list[tuple[Split, ...]]:
    """Return the splits at each other size of the learning curve, in ascending order of size.

    The sizes are a quarter of a block, the largest with enough disjoint training sets for a test, and all blocks
    pooled. There are no more because each costs a round of fits, and each tested one takes a share of alpha. If the
    final is the last point it replaces the pooled size, and the smallest size is only fitted where blocks are too few
    to merge, on just the sets that a test needs.
    """
    if not design.curves:
        return []
    sizes = []
    testable = min(design.train_blocks // TESTABLE_SETS, design.pooled_blocks)
    if (quarter := design.train_rows // 4) >= SMALLEST_CURVE_ROWS and not (ends_in_final and testable > 1):
        splits = design_splits(design)[: TESTABLE_SETS if ends_in_final else None]
        sizes.append(tuple(replace(split, rows=quarter) for split in splits))
    if testable > 1:
        sizes.append(_disjoint_splits(design, testable, every_test=True))
    if not ends_in_final and design.pooled_blocks > max(testable, 1):
        sizes.append(_disjoint_splits(design, design.pooled_blocks, every_test=True)[:1])
    return sizes


def pilot_splits(design: Design, most: int) -> tuple[Split, ...]:
    """Return a few training blocks, each scored on every test block, which measures the noise well from few fits."""
    return _disjoint_splits(design, 1, every_test=True)[:most]


def fold_splits(folds: int) -> tuple[Split, ...]:
    """Return the splits of a cross-validation in which each of the first `folds` blocks is a fold."""
    return tuple(
        Split((*range(fold), *range(fold + 1, folds)), (Holdout((fold,), fold),), fold, fold, in_table_order=True)
        for fold in range(folds)
    )


def disjoint_fold_splits(sets: int, folds: int) -> tuple[Split, ...]:
    """Return a split for each run of so many blocks, which is tested on the last of them and trained on the rest."""
    tested = range(folds - 1, sets * folds, folds)
    return tuple(
        Split(tuple(range(test - folds + 1, test)), (Holdout((test,), place),), place, place, in_table_order=True)
        for place, test in enumerate(tested)
    )


def _disjoint_splits(design: Design, blocks: int, *, every_test: bool) -> tuple[Split, ...]:
    """Return disjoint training sets of that many blocks, each scored on every test block or on the one of its index."""
    tests = tuple(Holdout((design.train_blocks + place,), place) for place in range(design.test_blocks))
    return tuple(
        Split(tuple(range(first, first + blocks)), tests if every_test else (tests[place],), place, stream=first)
        for place, first in enumerate(range(0, design.train_blocks - blocks + 1, blocks))
    )
