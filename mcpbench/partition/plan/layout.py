"""The shape of an experiment: how many blocks and folds it has, and how many rows they hold."""

import math
from dataclasses import dataclass
from typing import Literal

from mcpbench.limits import SMALL_TABLE
from mcpbench.summary import DesignSection

TEN_FOLDS_BELOW = 10_000
RESERVE_SHARE = 0.1
POOLED_ROWS = 1_000_000
POOLED_CELLS = 20_000_000
ENOUGH_TEST_ROWS = 1_000_000  # more add little
_TRAINING_PARTS = (1, 2, 4, 9)  # the rows of a disjoint training set for each of its test rows
_LEAST_GROWTH = 2  # from the final's folds to its largest step; for less, the folds get all the rows
_MOST_GROWTH = 5  # in one step
_TEST_SHARE = 0.2  # of the table, for the test set of the steps


@dataclass(frozen=True)
class Design:
    """Block counts and sizes. If blocked, model i is scored on test block i; if crossed, on every test block."""

    kind: Literal["blocked", "crossed"]
    train_blocks: int
    test_blocks: int
    train_rows: int
    test_rows: int
    stratify: bool = True
    power: float = 0.8
    curves: bool = True
    max_pooled_rows: int = POOLED_ROWS

    @property
    def blocks(self) -> int:
        """The number of training and test blocks, which is also the reserve's block number."""
        return self.train_blocks + self.test_blocks

    @property
    def rows(self) -> int:
        return self.train_blocks * self.train_rows + self.test_blocks * self.test_rows

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one algorithm's array of scores."""
        return (self.train_blocks,) if self.kind == "blocked" else (self.train_blocks, self.test_blocks)

    @property
    def block_sizes(self) -> list[int]:
        return [self.train_rows] * self.train_blocks + [self.test_rows] * self.test_blocks

    @property
    def pooled_blocks(self) -> int:
        """How many whole training blocks a pooled stage may read."""
        return max(1, min(self.train_blocks, self.max_pooled_rows // self.train_rows))

    def section(self) -> DesignSection:
        """Return the `design` section of a config that gives this design."""
        return {
            **counts_section(self.shape),
            "train_rows": self.train_rows,
            "test_rows": self.test_rows,
            "stratify": self.stratify,
            "power": self.power,
            "curves": self.curves,
            "max_pooled_rows": self.max_pooled_rows,
        }


def counts_section(shape: tuple[int, ...]) -> DesignSection:
    """Return the kind and block counts of the design in which an algorithm's scores have this shape."""
    if len(shape) == 1:
        return {"kind": "blocked", "blocks": shape[0]}
    return {"kind": "crossed", "train_blocks": shape[0], "test_blocks": shape[1]}


@dataclass(frozen=True)
class FoldSizes:
    """The number of the final's folds, and the limits on its rows.

    With several disjoint `sets`, each has so many folds of its own, and is tested on only one of them.
    """

    folds: int
    most_train_rows: int
    most_reserved_rows: int
    sets: int = 1

    @property
    def blocks(self) -> int:
        return self.sets * self.folds

    def rows(self, available: int) -> int:
        """Return how many of the available rows go into the folds."""
        if self.sets > 1:
            return min(available, self.blocks * -(-self.most_train_rows // (self.folds - 1)))
        return min(available, self.most_train_rows * self.folds // (self.folds - 1))


def disjoint_sizes(rows: int, sets: int, train_rows: int, reserved_rows: int) -> FoldSizes | None:
    """Return the sizes of so many disjoint training sets, each with test rows of its own, if the table holds them."""
    for parts in _TRAINING_PARTS:
        sizes = FoldSizes(parts + 1, train_rows, reserved_rows, sets)
        has_spare_tests = parts < 4 and sets * train_rows / parts > ENOUGH_TEST_ROWS
        if not has_spare_tests and sizes.rows(2 * rows) <= rows - reserved_rows:
            return sizes
    return None


def usual_folds(rows: int) -> int:
    """Return the default number of folds. A small table has more, since each fit needs all the rows it can get."""
    return 10 if rows < TEN_FOLDS_BELOW else 5


def usual_pooled_rows(columns: int) -> int:
    """Return the default bound on the rows that one process holds at once."""
    return min(POOLED_ROWS, POOLED_CELLS // max(columns, 1))


def most_reserved(rows: int) -> int:
    return 0 if rows < SMALL_TABLE else int(rows * RESERVE_SHARE)


def rows_of_a_fold_fit(rows: int) -> int:
    """Return the training rows of a fit in the usual cross-validation of a table: all but a fold and the reserve."""
    return int((rows - most_reserved(rows)) * (1 - 1 / usual_folds(rows)))


def held_out_rows(rows: int) -> int:
    """Return the size of the one test set that the final's larger steps share."""
    return min(ENOUGH_TEST_ROWS, int(_TEST_SHARE * rows))


def sizes_up_to(top: int, usual: int) -> tuple[int, ...]:
    """Return sizes that grow by equal ratios from the usual one to the top, or none if the top is little larger."""
    if top < _LEAST_GROWTH * usual:
        return ()
    count = math.ceil(math.log(top / usual, _MOST_GROWTH))
    return (*(rounded(usual * (top / usual) ** (step / count)) for step in range(1, count)), top)


def rounded(rows: float, *, up: bool = False) -> int:
    """Round to two significant digits, so that chosen sizes read well and seldom move as a table grows."""
    whole = max(0, math.ceil(rows) if up else math.floor(rows))
    step = 10 ** max(0, len(str(whole)) - 2)
    return -(-whole // step) * step if up else whole // step * step
