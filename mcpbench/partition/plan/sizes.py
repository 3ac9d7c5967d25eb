"""Completing a design from a config, and explaining each size that was chosen or why the table cannot fill it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from mcpbench.errors import InputError
from mcpbench.metrics.metric import Metric
from mcpbench.notices import Notice
from mcpbench.partition.plan.classes import rare_class_notices, rarest_share
from mcpbench.partition.plan.layout import POOLED_ROWS, Design, rounded, usual_pooled_rows
from mcpbench.partition.plan.precision import Precision, row_variance
from mcpbench.partition.plan.search import SizeRequest, choose, fill, for_margin, works


@dataclass(frozen=True)
class SizedDesign:
    """A design with every size filled in, and why."""

    design: Design
    reasons: list[str]  # why each size that was left out is what it is
    # The margin and the pooled cap can change while the sizes stay, so what is said of them is kept apart.
    margin_remark: str | None  # a guess, which a gap that is measured by a pilot replaces
    remarks: list[str]  # on the pooled cap
    notices: list[Notice]

    def explanation(self, *, gap_measured: bool = False) -> list[str]:
        """Return the reasons and then the remarks, without a guess at the gap if that has been measured."""
        margin = [self.margin_remark] if self.margin_remark and not gap_measured else []
        return [*self.reasons, *margin, *self.remarks]


def plan(
    *,
    blocks: int | None,
    curves: bool,
    max_pooled_rows: int | None,
    margin: float | None,
    alpha: float,
    algorithms: int,
    **fields: Any,
) -> SizedDesign:
    """Complete a design. The other keywords are the fields of a SizeRequest. Every size that was given is kept."""
    request = SizeRequest(**fields)
    if request.kind == "blocked":
        request = replace(request, train_blocks=blocks, test_blocks=blocks)
    if request.final_rows is not None:
        margin = None  # the final tests it, so larger blocks would decide nothing
    usual = choose(request)
    if usual is None:
        raise InputError(_refusal_by_side(request) if request.sides else _refusal(request))
    variance = row_variance(request.metric, request.class_counts)
    precision = Precision(variance, alpha / max(1, math.comb(algorithms, 2))) if variance else None
    design = for_margin(request, usual, precision, margin) if margin and precision else usual
    pooled = max_pooled_rows or max(design.train_rows, usual_pooled_rows(request.columns))
    design = replace(design, curves=curves, max_pooled_rows=pooled)
    remarks = []
    if max_pooled_rows is None and pooled < min(POOLED_ROWS, design.train_blocks * design.train_rows):
        why = f"to bound memory with {request.columns:,} columns"
        remarks.append(f"The curve and the feature tests read at most {pooled:,} rows, {why}.")
    return SizedDesign(
        design,
        reasons=_size_reasons(request, design, usual),
        margin_remark=_margin_reason(design, precision, margin, request.metric) if margin else None,
        remarks=remarks,
        notices=rare_class_notices(request.class_counts, design, request.sides),
    )


def _refusal(request: SizeRequest) -> str:
    """Say why the table cannot fill the design, and what would fit."""
    train_blocks, test_blocks = request.counts(2)
    rows = request.rows
    if request.groups is not None and request.groups < train_blocks + test_blocks:
        remedy = "Use a group column with more values."
        if request.groups >= 4:
            remedy = f"At most {request.groups // 2} of each would fit."
        return (
            f"{train_blocks} training and {test_blocks} test blocks need at least {train_blocks + test_blocks} groups, "
            f"and the table has {request.groups}. {remedy}"
        )
    least = request.least_test_rows(test_blocks)
    train, test = request.least_sizes
    needed_rows = train_blocks * train + test_blocks * test
    fitting = " or ".join(dict.fromkeys(map(_as_config, _alternatives(request))))
    if test < least and (request.test_rows or needed_rows <= rows):
        rarest = min(request.class_counts, key=lambda label: request.class_counts[label])
        remedy = f"{fitting} would work." if fitting else "No design of this table has that; choose another metric."
        label = request.metric.label
        return (
            f"{label[:1].upper()}{label[1:]} is undefined on a test block with one class, and {rarest!r} has only "
            f"{request.class_counts[rarest]:,} of {rows:,} rows, so test blocks need at least {least:,} rows. {remedy}"
        )
    bound = "" if request.train_rows and request.test_rows else "at least "
    remedy = f"{fitting} would fit." if fitting else "That is too few to compare algorithms on separate blocks."
    return (
        f"The design needs {bound}{needed_rows:,} rows ({train_blocks} training blocks of {train:,} and "
        f"{test_blocks} test blocks of {test:,}), and the table has {rows:,}. {remedy}"
    )


def _refusal_by_side(request: SizeRequest) -> str:
    """Say what the design needs of each side of `data.test`, what they have, and what would fit."""
    assert request.sides is not None
    train_blocks, test_blocks = request.counts(2)
    train, test = request.least_sizes
    least = request.least_test_rows(test_blocks)
    why = f", for {request.metric.label} to have two classes in each" if least > test else ""
    training, tested = (
        f"{side.rows:,} {name} rows{'' if side.groups is None else f' in {side.groups:,} groups'}"
        for name, side in zip(("training", "test"), request.sides, strict=True)
    )
    fitting = " or ".join(dict.fromkeys(map(_as_config, _alternatives(request))))
    return (
        f"The design needs {train_blocks} training blocks of at least {train:,} rows and {test_blocks} test blocks of "
        f"at least {max(test, least):,}{why}. data.test gives {training} and {tested}. "
        + (f"{fitting} would fit." if fitting else "Choose another metric, or set `final: true`.")
    )


def _alternatives(request: SizeRequest) -> list[Design]:
    """Return the designs that fit if the user gives up the sizes or the block counts, or failing that, both."""
    if request.test_rows:
        least = request.least_test_rows(request.test_blocks or request.usual_blocks)
        request = replace(request, test_rows=max(request.test_rows, least))
        asked = fill(request, *request.counts(request.usual_blocks), request.budget)
        if request.train_rows and works(request, asked):
            return [asked]
    any_sizes = replace(request, train_rows=None, test_rows=None)
    any_counts = replace(request, train_blocks=None, test_blocks=None)
    designs = [design for design in map(choose, (any_sizes, any_counts)) if design]
    anything = choose(replace(any_sizes, train_blocks=None, test_blocks=None))
    return designs or ([anything] if anything else [])


def _as_config(design: Design) -> str:
    keys = ("blocks", "train_blocks", "test_blocks", "train_rows", "test_rows")
    return "`" + ", ".join(f"{key}: {value}" for key, value in design.section().items() if key in keys) + "`"


def _size_reasons(request: SizeRequest, design: Design, usual: Design) -> list[str]:
    """Say why each size that was left out is what it is. `usual` is the design without regard to the margin."""
    reasons = []
    train_rows = test_rows = f"the table's {request.rows:,} rows"
    if sides := request.sides:
        train_rows = f"your {sides.train.rows:,} training rows"
        test_rows = f"your {sides.test.rows:,} test rows"
    if request.train_blocks is None or request.test_blocks is None:
        counts = f"{design.train_blocks} blocks"
        if design.kind == "crossed":
            counts = f"{design.train_blocks} training blocks and {design.test_blocks} test blocks"
        if (design.train_blocks, design.test_blocks) != (usual.train_blocks, usual.test_blocks):
            why = "more than usual, to find a gap as small as the margin"
        elif (design.train_blocks, design.test_blocks) == request.counts(request.usual_blocks):
            why = "enough to measure how much scores vary"
        else:
            groups = "" if request.groups is None else f" in {request.groups:,} groups"
            rows = f"{train_rows} and {test_rows}" if sides else f"{request.rows:,} rows"
            why = f"as many of a useful size as {rows}{groups} allow"
        reasons.append(f"{counts}: {why}.")
    if request.train_rows is None:
        why = _size_reason(request, design.train_rows, request.usual_rows, train_rows)
        reasons.append(f"{design.train_rows:,} training rows a block: {why}.")
    if request.test_rows is None:
        why = _size_reason(request, design.test_rows, request.usual_rows // 2, test_rows)
        if design.test_rows > usual.test_rows:
            why = "more than usual, to find a gap as small as the margin"
        elif 1 < design.test_rows == request.least_test_rows(design.test_blocks):
            why = "the fewest that give every test block two classes"
        reasons.append(f"{design.test_rows:,} test rows a block: {why}.")
    if not sides and None in (request.train_rows, request.test_rows) and request.rows - design.rows >= design.test_rows:
        slack = ", and as slack, since groups and time make sizes approximate" if request.approximate else ""
        reasons.append(f"{request.rows - design.rows:,} rows are left unused, to score the recommendation{slack}.")
    return reasons


def _size_reason(request: SizeRequest, rows: int, usual: int, available: str) -> str:
    if rows > usual:
        return f"more than usual, to hold about {rows * rarest_share(request.class_counts):.2g} of the rarest class"
    if rows == rounded(usual) and request.usual_rows < request.most_rows:
        return "few enough to cost little beside the full-size comparison, which decides"
    if rows == rounded(usual):
        return f"the usual bound for {request.columns:,} columns, which keeps a run to minutes"
    return f"what {available} allow"


def _margin_reason(design: Design, precision: Precision | None, margin: float, metric: Metric) -> str:
    """Say how likely the design is to find a gap of the margin."""
    if precision is None:
        return (
            "The margin did not set any size, as this metric's spread is unknown before a fit; --dry-run measures it."
        )
    scale, unit = (100, " points") if metric.percent else (1, "")  # as the report shows them
    power = precision.power(design, margin)
    chance = "over 99%" if power > 0.99 else f"about {power:.0%}"
    reason = (
        f"If the gap between two algorithms varies by {scale * precision.spread(design):.2g}{unit} over blocks (a rule "
        f"of thumb; --dry-run measures it), a gap of the margin, {scale * margin:g}{unit}, is found with {chance} "
        "power."
    )
    if power < design.power:
        gap = scale * precision.gap(design)
        reason += f" That is short of {design.power:.0%}, which this design has for a gap of {gap:.2g}{unit}."
    return reason
