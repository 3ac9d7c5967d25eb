"""Choose the sizes that a config leaves out, and refuse a design that the table cannot fill."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from mcpbench.errors import InputError
from mcpbench.metrics.catalog import Metric
from mcpbench.notices import Notice
from mcpbench.partition.plan.classes import rare_class_notices
from mcpbench.partition.plan.explain import margin_reason, refusal, size_reasons
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.precision import Precision, row_variance
from mcpbench.partition.plan.search import SizeRequest, choose, for_margin

POOLED_ROWS = 1_000_000
POOLED_CELLS = 20_000_000


@dataclass(frozen=True)
class SizedDesign:
    """A design with every size filled in, and why."""

    design: Design
    reasons: list[str]  # why each size that was left out is what it is
    # The margin and the pooled cap can change while the sizes stay, so what is said of them is kept apart.
    margin_remark: str | None
    margin_is_guess: bool  # that remark rests on no fit, so a gap measured by a pilot replaces it
    remarks: list[str]  # on the pooled cap
    notices: list[Notice]

    def explanation(self, *, gap_measured: bool = False) -> list[str]:
        """Return the reasons and then the remarks, without a guess at the gap if that has been measured."""
        outdated = gap_measured and self.margin_is_guess
        margin = [self.margin_remark] if self.margin_remark and not outdated else []
        return [*self.reasons, *margin, *self.remarks]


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
    metric: Metric,
    margin: float | None,
    alpha: float,
    algorithms: int,
    groups: int | None,
    by_time: bool,
) -> SizedDesign:
    """Complete a design. Every size that was given is kept as it is."""
    if kind == "blocked":
        train_blocks = test_blocks = blocks
    if any(count is not None and count < 2 for count in (train_blocks, test_blocks)):
        raise InputError("It takes at least 2 training blocks and 2 test blocks to measure how much scores vary.")
    request = SizeRequest(
        kind, train_blocks, test_blocks, train_rows, test_rows, stratify, power,
        rows, columns, class_counts, metric, groups, by_time,
    )  # fmt: skip
    usual = choose(request)
    if usual is None:
        raise InputError(refusal(request))
    variance = row_variance(metric, class_counts)
    precision = Precision(variance, alpha / max(1, math.comb(algorithms, 2))) if variance else None
    design = for_margin(request, usual, precision, margin) if margin and precision else usual
    pooled = max_pooled_rows or max(design.train_rows, min(POOLED_ROWS, POOLED_CELLS // max(columns, 1)))
    design = replace(design, curves=curves, max_pooled_rows=pooled)
    remarks = []
    if max_pooled_rows is None and pooled < min(POOLED_ROWS, design.train_blocks * design.train_rows):
        remarks.append(f"Pooled stages read at most {pooled:,} rows, to bound memory with {columns:,} columns.")
    return SizedDesign(
        design,
        reasons=size_reasons(request, design, usual),
        margin_remark=margin_reason(design, precision, margin, metric) if margin else None,
        margin_is_guess=bool(margin),
        remarks=remarks,
        notices=rare_class_notices(class_counts, design),
    )
