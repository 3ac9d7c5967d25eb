"""The search for block counts and sizes that suit a table."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mcpbench.metrics.metric import Metric
from mcpbench.partition.plan.classes import rarest_share, rows_for_two_classes
from mcpbench.partition.plan.layout import Design, rounded
from mcpbench.partition.plan.precision import Precision
from mcpbench.table.sides import Sides

BLOCKS = 20
BLOCKS_BESIDE_A_FINAL = 10  # the fewest that the learning curve can merge into five larger training sets
CROSSED_TEST_BLOCKS = 10
MOST_BLOCKS_FOR_A_MARGIN = 100
TRAIN_ROWS = 20_000
# Where a final decides, all the blocks together train on a share of the rows of one of its fits. They get no fewer
# than a set number, below which the time of a fit hardly depends on its rows.
SHARE_OF_A_FINAL = 0.2
ROWS_BESIDE_A_FINAL = 100_000
LEAST_TRAIN_ROWS = 10
LEAST_TEST_ROWS = 5
BLOCK_CELLS = 2_000_000
GROWTH = 5  # how far a rare class or a margin may raise the usual bound on a block's rows
WANTED_OF_A_CLASS = 10
USED_SHARE = 0.9  # the rest is left for the reserved score
SLACK = 0.85  # groups and a cutoff do not divide a table exactly

# Block counts to try, the fewest rows that a chosen test block may have, and the fewest groups for each block.
# Fewer blocks are preferred to tiny ones, but less so below ten blocks, where the statistical tests are weak.
TIERS = ((range(BLOCKS, 9, -1), 50, 5), (range(10, 4, -1), 20, 2), (range(5, 1, -1), 5, 1))


@dataclass(frozen=True)
class SizeRequest:
    """The counts and sizes that the user set, which are None if left out, and the facts about the table."""

    kind: Literal["blocked", "crossed"]
    train_blocks: int | None
    test_blocks: int | None
    train_rows: int | None
    test_rows: int | None
    stratify: bool
    power: float
    rows: int
    columns: int
    class_counts: Mapping[str, int]
    metric: Metric
    groups: int | None
    by_time: bool
    sides: Sides | None = None  # under `data.test`: each fills its own blocks, and nothing is reserved
    final_rows: int | None = None  # about how many rows a fit of the final gets, if there is one

    @property
    def approximate(self) -> bool:
        return self.by_time or self.groups is not None

    @property
    def slack(self) -> float:
        """The share of the rows that blocks can count on.

        With both groups and time, a group that spans the cutoff keeps only its rows on one side.
        """
        if self.by_time and self.groups is not None:
            return SLACK / 2
        return SLACK if self.approximate else 1

    @property
    def usual_blocks(self) -> int:
        """The number of blocks to aim at. It is lower where they would cost more than the final that decides."""
        return int(max(BLOCKS_BESIDE_A_FINAL, min(BLOCKS, self._rows_in_all / self.most_rows)))

    @property
    def usual_rows(self) -> int:
        """The bound on a chosen training block. It follows the final's cost only if the user left every size to us."""
        if any((self.train_blocks, self.test_blocks, self.train_rows, self.test_rows)):
            return self.most_rows
        return rounded(min(self.most_rows, self._rows_in_all / self.usual_blocks))

    @property
    def most_rows(self) -> int:
        """The bound on a chosen training block that keeps a run to minutes, with or without a final."""
        return rounded(min(TRAIN_ROWS, max(500, BLOCK_CELLS // max(self.columns, 1))))

    @property
    def _rows_in_all(self) -> float:
        return math.inf if self.final_rows is None else max(ROWS_BESIDE_A_FINAL, SHARE_OF_A_FINAL * self.final_rows)

    @property
    def budget(self) -> int:
        if self.sides:
            return self.rows
        sizes_given = self.train_rows is not None and self.test_rows is not None
        return int(self.rows * (1 if sizes_given else USED_SHARE) * self.slack)

    @property
    def least_sizes(self) -> tuple[int, int]:
        if self.sides:  # the user chose them, and tiny blocks must not keep the final from deciding
            return self.train_rows or 2, self.test_rows or 1
        return self.train_rows or LEAST_TRAIN_ROWS, self.test_rows or LEAST_TEST_ROWS

    def counts(self, blocks: int) -> tuple[int, int]:
        test_blocks = blocks if self.kind == "blocked" else min(blocks, CROSSED_TEST_BLOCKS)
        return self.train_blocks or blocks, self.test_blocks or test_blocks

    def least_test_rows(self, test_blocks: int) -> int:
        if self.metric.needs != "ranking":
            return 1
        exact = self.stratify and not self.approximate
        class_counts = self.sides.test.class_counts if self.sides else self.class_counts
        return rows_for_two_classes(class_counts, test_blocks, exact_shares=exact)


def choose(request: SizeRequest) -> Design | None:
    """Return the design with the most blocks of a useful size, or None if none fits."""
    for counts, least, groups_per_block in TIERS:
        for blocks in (count for count in counts if count <= request.usual_blocks):
            design = fill(request, *request.counts(blocks), request.budget)
            if works(request, design, groups_per_block) and _is_balanced(request, design, least):
                return design
    # Last, give up the reserve and the slack, so that nothing the user fixed is refused if it can fit at all.
    design = fill(request, *request.counts(2), request.rows)
    train, test = request.least_sizes
    return design if works(request, design) and design.train_rows >= train and design.test_rows >= test else None


def fill(
    request: SizeRequest, train_blocks: int, test_blocks: int, budget: int, test_rows: int | None = None
) -> Design:
    """Share the budget between the sizes left out: two thirds to training, within the bounds on a block."""
    for_rare_class = rounded(WANTED_OF_A_CLASS / rarest_share(request.class_counts), up=True)
    if for_rare_class > WANTED_OF_A_CLASS * GROWTH * request.most_rows:
        for_rare_class = 0  # even the largest block would not hold one row of it
    most_train = min(max(request.usual_rows, for_rare_class), GROWTH * request.most_rows)
    most_test = min(max(request.usual_rows // 2, for_rare_class), GROWTH * request.most_rows)
    train = request.train_rows
    test = request.test_rows or test_rows
    if sides := request.sides:
        train = train or max(2, rounded(min(request.slack * sides.train.rows / train_blocks, most_train)))
        usual = rounded(min(request.slack * sides.test.rows / test_blocks, most_test))
        test = test or max(usual, request.least_test_rows(test_blocks))
        return Design(request.kind, train_blocks, test_blocks, train, test, request.stratify, request.power)
    if test is None:
        room = budget / 3 if train is None else budget - train_blocks * train
        test = rounded(min(room / test_blocks, most_test))
        test = max(test, request.least_test_rows(test_blocks))
    if train is None:
        train = rounded(min((budget - test_blocks * test) / train_blocks, most_train))
    design = Design(request.kind, train_blocks, test_blocks, train, test, request.stratify, request.power)
    if request.test_rows is None and budget < request.rows < design.rows + test:
        # With very few blocks the reserved share is less than one test block, which is too little to score.
        test = rounded((request.rows - train_blocks * train) / (test_blocks + 1))
        return replace(design, test_rows=max(test, request.least_test_rows(test_blocks)))
    return design


def works(request: SizeRequest, design: Design, groups_per_block: int = 1) -> bool:
    """Return whether the table can fill the design, and the metric is defined on its test blocks."""
    has_groups = request.groups is None or request.groups >= groups_per_block * design.blocks
    return (
        design.rows <= request.rows
        and design.test_rows >= request.least_test_rows(design.test_blocks)
        and (_sides_fill(request.sides, design, groups_per_block) if request.sides else has_groups)
    )


def _sides_fill(sides: Sides, design: Design, groups_per_block: int) -> bool:
    """Return whether each side has the rows and the groups for its own blocks."""
    shapes = ((design.train_blocks, design.train_rows), (design.test_blocks, design.test_rows))
    return all(
        blocks * rows <= side.rows and (side.groups is None or side.groups >= groups_per_block * blocks)
        for side, (blocks, rows) in zip(sides, shapes, strict=True)
    )


def _is_balanced(request: SizeRequest, design: Design, least: int) -> bool:
    """Return whether the design is within the budget, and no chosen size is too small for the other."""
    least_train = max(2 * least, least // 10 * len(request.class_counts))
    least_test = least
    if not request.sides:  # otherwise neither size is at the other's expense
        least_train = max(least_train, min(design.test_rows // 2, 500))
        least_test = max(least, min(design.train_rows // 5, 250))
    return (
        design.rows <= request.budget
        and (request.train_rows is not None or design.train_rows >= min(least_train, request.usual_rows))
        and (request.test_rows is not None or design.test_rows >= least_test)
    )


def for_margin(request: SizeRequest, usual: Design, precision: Precision, margin: float) -> Design:
    """Return the first design that can detect a gap of the margin, or else the closest that keeps its training rows."""
    nearest = usual
    for design in _larger(request, usual):
        if precision.gap(design) <= margin:
            return design
        if design.train_rows >= usual.train_rows:
            nearest = design
    return nearest


def _larger(request: SizeRequest, usual: Design) -> Iterator[Design]:
    """Yield the usual design, then more precise ones. Test rows are added before blocks, as they cost no fits."""
    yield usual
    design = usual
    while request.test_rows is None:
        rows = rounded(design.test_rows * 1.05, up=True)
        larger = fill(request, usual.train_blocks, usual.test_blocks, request.budget, rows)
        too_few_train_rows = larger.train_rows < min(usual.train_rows, rows * usual.test_blocks / usual.train_blocks)
        if larger.test_rows != rows or rows > GROWTH * request.most_rows:
            break
        if too_few_train_rows or larger.rows > request.budget or (request.sides and not works(request, larger)):
            break
        yield (design := larger)
    for blocks in range(BLOCKS + 1, MOST_BLOCKS_FOR_A_MARGIN + 1):
        larger = replace(design, train_blocks=request.train_blocks or blocks, test_blocks=request.test_blocks or blocks)
        if larger.rows <= request.budget and works(request, larger, groups_per_block=5):
            yield larger
