"""Choose the sizes that a config leaves out, and refuse a design that the table cannot fill."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mcpbench.design.classes import RANKING_METRICS, rare_class_notices, rarest_share, rows_for_two_classes
from mcpbench.design.layout import Design
from mcpbench.design.precision import Precision, row_variance
from mcpbench.errors import InputError, Notice

BLOCKS = 20
CROSSED_TEST_BLOCKS = 10
BLOCKS_FOR_A_MARGIN = (25, 30, 40, 50, 60, 80, 100)
TRAIN_ROWS = 20_000
BLOCK_CELLS = 2_000_000
GROWTH = 5  # how far a rare class or a margin may raise the usual bound on a block's rows
WANTED_OF_A_CLASS = 10
POOLED_ROWS = 1_000_000
POOLED_CELLS = 20_000_000
USED_SHARE = 0.9  # the rest is left for the reserved score
SLACK = 0.85  # groups and a cutoff do not divide a table exactly

# Block counts to try, the fewest rows that a chosen test block may have, and the fewest groups for each block.
# Blocks are given up before they become tiny, but reluctantly below ten, where the tests grow fragile.
TIERS = ((range(BLOCKS, 9, -1), 50, 5), (range(10, 4, -1), 20, 2), (range(5, 1, -1), 5, 1))


@dataclass(frozen=True)
class Plan:
    design: Design
    reasons: list[str]
    notices: list[Notice]


@dataclass(frozen=True)
class _Request:
    """What the user fixed (None where it is left to us), and what the table offers."""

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
    metric: str
    groups: int | None
    approximate: bool

    @property
    def usual_rows(self) -> int:
        """The bound on a chosen training block that keeps a run to minutes."""
        return _rounded(min(TRAIN_ROWS, max(500, BLOCK_CELLS // max(self.columns, 1))))

    @property
    def budget(self) -> int:
        sizes_given = self.train_rows is not None and self.test_rows is not None
        return int(self.rows * (1 if sizes_given else USED_SHARE) * (SLACK if self.approximate else 1))

    def counts(self, blocks: int) -> tuple[int, int]:
        test_blocks = blocks if self.kind == "blocked" else min(blocks, CROSSED_TEST_BLOCKS)
        return self.train_blocks or blocks, self.test_blocks or test_blocks

    def least_test_rows(self, test_blocks: int) -> int:
        if self.metric not in RANKING_METRICS:
            return 1
        exact = self.stratify and not self.approximate
        return rows_for_two_classes(self.class_counts, test_blocks, exact_shares=exact)


def plan(
    *,
    kind: Literal["blocked", "crossed"],
    blocks: int | None,
    train_blocks: int | None,
    test_blocks: int | None,
    train_rows: int | None,
    test_rows: int | None,
    stratify: bool,
    power: float,
    curves: bool,
    max_pooled_rows: int | None,
    rows: int,
    columns: int,
    class_counts: Mapping[str, int],
    metric: str,
    margin: float | None,
    alpha: float,
    algorithms: int,
    groups: int | None,
    by_time: bool,
) -> Plan:
    """Complete a design. Every size that was given is kept as it is."""
    if kind == "blocked":
        train_blocks = test_blocks = blocks
    if any(count is not None and count < 2 for count in (train_blocks, test_blocks)):
        raise InputError("It takes at least 2 training blocks and 2 test blocks to measure how much scores vary.")
    request = _Request(
        kind, train_blocks, test_blocks, train_rows, test_rows, stratify, power,
        rows, columns, class_counts, metric, groups, approximate=by_time or groups is not None,
    )  # fmt: skip
    design = usual = _choose(request)
    variance = row_variance(metric, class_counts)
    precision = Precision(variance, alpha / max(1, math.comb(algorithms, 2))) if variance else None
    if margin and precision:
        design = next((d for d in _larger(request, usual) if precision.gap(d) <= margin), None) or min(
            _larger(request, usual), key=precision.gap
        )
    pooled = max_pooled_rows or max(design.train_rows, min(POOLED_ROWS, POOLED_CELLS // max(columns, 1)))
    design = replace(design, curves=curves, max_pooled_rows=pooled)
    reasons = _reasons(request, design, usual)
    if margin:
        reasons.append(_margin_reason(design, precision, margin))
    if max_pooled_rows is None and pooled < min(POOLED_ROWS, design.train_blocks * design.train_rows):
        reasons.append(f"Pooled stages read at most {pooled:,} rows, to bound memory with {columns:,} columns.")
    return Plan(design, reasons, rare_class_notices(class_counts, design))


def _choose(request: _Request) -> Design:
    for counts, least, groups_a_block in TIERS:
        for blocks in counts:
            design = _fill(request, *request.counts(blocks), request.budget)
            if _works(request, design, groups_a_block) and _roomy(request, design, least):
                return design
    # Last, give up the reserve and the slack, so that nothing the user fixed is refused if it can fit at all.
    design = _fill(request, *request.counts(2), request.rows)
    if _works(request, design) and min(request.train_rows or 10, 10) <= design.train_rows:
        return design
    raise InputError(_refusal(request, design))


def _fill(request: _Request, train_blocks: int, test_blocks: int, budget: int, test_rows: int | None = None) -> Design:
    """Share the budget between the sizes left out: two thirds to training, within the bounds on a block."""
    for_rare_class = _rounded(WANTED_OF_A_CLASS / rarest_share(request.class_counts), up=True)
    most_train = min(max(request.usual_rows, for_rare_class), GROWTH * request.usual_rows)
    most_test = min(max(request.usual_rows // 2, for_rare_class), GROWTH * request.usual_rows)
    train, test = request.train_rows, request.test_rows or test_rows
    if test is None:
        room = budget / 3 if train is None else budget - train_blocks * train
        test = _rounded(min(room / test_blocks, most_test))
        test = max(test, request.least_test_rows(test_blocks))
    if train is None:
        train = _rounded(min((budget - test_blocks * test) / train_blocks, most_train))
    design = Design(request.kind, train_blocks, test_blocks, train, test, request.stratify, request.power)
    if request.test_rows is None and budget < request.rows < design.rows + test:
        # With very few blocks the reserved share is less than one test block, which is too little to score.
        test = _rounded((request.rows - train_blocks * train) / (test_blocks + 1))
        return replace(design, test_rows=max(test, request.least_test_rows(test_blocks)))
    return design


def _works(request: _Request, design: Design, groups_a_block: int = 1) -> bool:
    blocks = design.train_blocks + design.test_blocks
    return (
        design.rows <= request.rows
        and design.test_rows >= request.least_test_rows(design.test_blocks)
        and (request.groups is None or request.groups >= groups_a_block * blocks)
    )


def _roomy(request: _Request, design: Design, least: int) -> bool:
    """Whether the design is within the budget, and each chosen size is worth having beside the other."""
    least_train = max(2 * least, least // 10 * len(request.class_counts), min(design.test_rows // 2, 500))
    least_test = max(least, min(design.train_rows // 5, 250))
    return (
        design.rows <= request.budget
        and (request.train_rows is not None or design.train_rows >= min(least_train, request.usual_rows))
        and (request.test_rows is not None or design.test_rows >= least_test)
    )


def _larger(request: _Request, usual: Design) -> Iterator[Design]:
    """The usual design, then ever more precise ones: test rows first, as they cost no fits, then blocks."""
    yield usual
    design = usual
    while request.test_rows is None:
        rows = _rounded(design.test_rows * 1.05, up=True)
        larger = _fill(request, usual.train_blocks, usual.test_blocks, request.budget, rows)
        starves_training = larger.train_rows < min(usual.train_rows, rows * usual.test_blocks / usual.train_blocks)
        if larger.test_rows != rows or rows > GROWTH * request.usual_rows:
            break
        if starves_training or larger.rows > request.budget:
            break
        yield (design := larger)
    for blocks in BLOCKS_FOR_A_MARGIN:
        larger = replace(design, train_blocks=request.train_blocks or blocks, test_blocks=request.test_blocks or blocks)
        if larger.rows <= request.budget and _works(request, larger, groups_a_block=5):
            yield larger


def _rounded(rows: float, *, up: bool = False) -> int:
    """To two significant digits, so that chosen sizes read well and seldom move as a table grows."""
    whole = max(0, math.ceil(rows) if up else math.floor(rows))
    step = 10 ** max(0, len(str(whole)) - 2)
    return -(-whole // step) * step if up else whole // step * step


def _describe(kind: str, train_blocks: int, test_blocks: int, train_rows: int, test_rows: int) -> str:
    counts = f"blocks: {train_blocks}"
    if kind == "crossed":
        counts = f"train_blocks: {train_blocks}, test_blocks: {test_blocks}"
    return f"`{counts}, train_rows: {train_rows}, test_rows: {test_rows}`"


def _refusal(request: _Request, design: Design) -> str:
    r, c, rows = design.train_blocks, design.test_blocks, request.rows
    if request.groups is not None and request.groups < r + c:
        remedy = "Use a group column with more values."
        if request.groups >= 4:
            remedy = f"At most {request.groups // 2} of each would fit."
        return (
            f"{r} training and {c} test blocks need at least {r + c} groups, and the table has {request.groups}. "
            + remedy
        )
    least = request.least_test_rows(c)
    train, test = request.train_rows or 10, request.test_rows or 1
    fitting = _fitting(request, r, c, train, max(test, least))
    if test < least and (request.test_rows or r * train + c <= rows):
        rarest = min(request.class_counts, key=lambda label: request.class_counts[label])
        remedy = f"{fitting} would work." if fitting else "No design of this table has that; choose another metric."
        return (
            f"{RANKING_METRICS[request.metric]} is undefined on a test block with one class, and {rarest!r} has only "
            f"{request.class_counts[rarest]:,} of {rows:,} rows, so test blocks need at least {least:,} rows. {remedy}"
        )
    bound = "" if request.train_rows and request.test_rows else "at least "
    remedy = f"{fitting} would fit." if fitting else "That is too few to compare algorithms on separate blocks."
    return (
        f"The design needs {bound}{r * train + c * test:,} rows ({r} training blocks of {train:,} and {c} test blocks "
        f"of {test:,}), and the table has {rows:,}. {remedy}"
    )


def _fitting(request: _Request, r: int, c: int, train: int, test: int) -> str:
    """Designs near the one asked for that the table can fill: with smaller blocks, or with fewer."""
    rows = int(request.rows * (SLACK if request.approximate else 1))
    least = request.least_test_rows(c)
    shrink = min(1.0, rows / (r * train + c * test))
    small_test = max(int(test * shrink), least)
    room = (rows - c * small_test) // r
    options = [(r, c, min(train, room) if request.train_rows else min(room, request.usual_rows), small_test)]
    fewer_train, fewer_test = max(2, int(r * shrink)), max(2, int(c * shrink))
    options.append((fewer_train, fewer_test, train, test))
    if not request.train_rows:
        blocks = max(2, min(r, c, rows // (3 * test)))
        options[1] = (blocks, blocks, min(rows // blocks - test, request.usual_rows), test)
    fits = [o for o in dict.fromkeys(options) if o[2] >= min(train, 10) and o[0] * o[2] + o[1] * o[3] <= rows]
    return " or ".join(_describe(request.kind, *option) for option in fits)


def _reasons(request: _Request, design: Design, usual: Design) -> list[str]:
    reasons = []
    if request.train_blocks is None or request.test_blocks is None:
        counts = f"{design.train_blocks} blocks"
        if design.kind == "crossed":
            counts = f"{design.train_blocks} training blocks and {design.test_blocks} test blocks"
        if (design.train_blocks, design.test_blocks) != (usual.train_blocks, usual.test_blocks):
            why = "more than usual, to find a gap as small as the margin"
        elif (design.train_blocks, design.test_blocks) == request.counts(BLOCKS):
            why = "enough to measure how much scores vary"
        else:
            groups = "" if request.groups is None else f" in {request.groups:,} groups"
            why = f"as many of a useful size as {request.rows:,} rows{groups} allow"
        reasons.append(f"{counts}: {why}.")
    if request.train_rows is None:
        why = _size_reason(request, design.train_rows, request.usual_rows)
        reasons.append(f"{design.train_rows:,} training rows a block: {why}.")
    if request.test_rows is None:
        why = _size_reason(request, design.test_rows, request.usual_rows // 2)
        if design.test_rows > usual.test_rows:
            why = "more than usual, to find a gap as small as the margin"
        elif 1 < design.test_rows == request.least_test_rows(design.test_blocks):
            why = "the fewest that give every test block two classes"
        reasons.append(f"{design.test_rows:,} test rows a block: {why}.")
    if None in (request.train_rows, request.test_rows) and request.rows - design.rows >= design.test_rows:
        slack = ", and as slack, since groups and time make sizes approximate" if request.approximate else ""
        reasons.append(f"{request.rows - design.rows:,} rows are left unused, to score the recommendation{slack}.")
    return reasons


def _size_reason(request: _Request, rows: int, usual: int) -> str:
    if rows > usual:
        return f"more than usual, to hold about {rows * rarest_share(request.class_counts):.2g} of the rarest class"
    if rows == _rounded(usual):
        return f"the usual bound for {request.columns:,} columns, which keeps a run to minutes"
    return f"what the table's {request.rows:,} rows allow"


def _margin_reason(design: Design, precision: Precision | None, margin: float) -> str:
    if precision is None:
        return (
            "The margin did not set any size, as this metric's spread is unknown before a fit; --dry-run measures it."
        )
    power = precision.power(design, margin)
    chance = "over 99%" if power > 0.99 else f"about {power:.0%}"
    reason = (
        f"If the gap between two algorithms varies by {precision.spread(design):.2g} over blocks (a rule of thumb; "
        f"--dry-run measures it), a gap of the margin, {margin:g}, is found with {chance} power."
    )
    if power < design.power:
        reason += (
            f" That is short of {design.power:.0%}, which this design has for a gap of {precision.gap(design):.2g}."
        )
    return reason
