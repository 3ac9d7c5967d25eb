"""The final's folds: how many there are, how many rows they hold, and their splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcpbench.limits import SMALL_TABLE
from mcpbench.partition.plan.splits import Holdout, Split, Splits

TEN_FOLDS_BELOW = 10_000
RESERVE_SHARE = 0.1


@dataclass(frozen=True)
class FoldSizes:
    folds: int
    most_train_rows: int
    most_reserved_rows: int

    def rows(self, available: int) -> int:
        """How many of the available rows go into the folds."""
        return min(available, self.most_train_rows * self.folds // (self.folds - 1))


def usual_folds(rows: int) -> int:
    """More folds for a small table, where each fit needs all the rows that it can get."""
    return 10 if rows < TEN_FOLDS_BELOW else 5


def most_reserved(rows: int) -> int:
    return 0 if rows < SMALL_TABLE else int(rows * RESERVE_SHARE)


def fold_splits(folds: int) -> list[Split]:
    """Each of blocks 0 to `folds` - 1 is tested on a model trained on all the others."""
    return [
        Split(
            tuple(block for block in range(folds) if block != fold),
            (Holdout((fold,), fold),),
            fold,
            stream=fold,
            in_table_order=True,
        )
        for fold in range(folds)
    ]


def capped(split: Split, sizes: Sequence[int], most: int) -> Split:
    """The split with as few rows cut from its largest training blocks as brings it to `most` training rows."""
    held = sorted(sizes[block] for block in split.train)
    for count, size in enumerate(held):
        if size > (share := (most - sum(held[:count])) // (len(held) - count)):
            return replace(split, rows=max(1, share))
    return split


def train_rows(split: Split, sizes: Sequence[int]) -> int:
    return sum(min(sizes[block], split.rows or sizes[block]) for block in split.train)


def as_splits(splits: Sequence[Split], largest: int) -> Splits:
    """These splits, renumbered in order."""
    placed = (replace(s, place=i, tests=(s.tests[0]._replace(place=i),)) for i, s in enumerate(splits))
    return Splits(largest, tuple(placed), (len(splits),))
