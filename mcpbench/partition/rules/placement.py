"""Working out the rules that place rows in a design's blocks: the time cutoff, the sizes that fit, and the refusals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcpbench.errors import InputError
from mcpbench.execution.units import FanOut, Output, Unit, finish, read_arrays
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.rules import by_group
from mcpbench.partition.rules.by_group import OVERFULL, Buckets, ByGroup
from mcpbench.partition.rules.by_row import MOST_RESERVED_BLOCKS, ByRow, count_strata
from mcpbench.partition.rules.by_time import show_time
from mcpbench.partition.rules.keys import PlacingRule
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts

LEAST_GROUPS = 65_536  # are counted, even for a design that needs fewer
LEAST_THINNED_ROWS = 30  # under `data.test` a block may be tiny, and sampling it down to fewer could leave it empty
UNIT = "placement"


@dataclass(frozen=True)
class Placement:
    """The rules that say which block of a design each row goes to."""

    design: Design  # with smaller blocks, if one side of the cutoff has too few rows
    cutoff: float | None  # the first test time
    rules: Sequence[PlacingRule]  # one for each span


@dataclass(frozen=True)
class StoredPlacement:
    """A placement as its unit stores it. The unit's arrays are each span's `strata`, or each bucket's `block`."""

    train_rows: int
    test_rows: int
    cutoff: float | None
    group_share: float | None  # the share of the groups that were counted; None if single rows are placed


@dataclass(frozen=True)
class PlacementSolver:
    """A call that works out a design's placement and stores it in `folder`, unless it is there already.

    The design must be one that `plan` allows for the table, so that there are enough rows and groups in all.
    """

    counts: TableCounts
    design: Design
    seed: int
    folder: Folder
    fan_out: FanOut
    least_share: float = 0  # the design is refused if groups or time leave a block under this share of its rows

    @property
    def _has_test_rows(self) -> bool:
        """Whether `data.test` gives the two sides. There is then no cutoff and no reserve."""
        return self.counts.schema.has_test_rows

    def __call__(self) -> Placement:
        stored = Unit(self.folder, UNIT, StoredPlacement, self._solve)()
        design = replace(self.design, train_rows=stored.train_rows, test_rows=stored.test_rows)
        cutoff = stored.cutoff
        if stored.group_share is not None:
            rule = ByGroup(Buckets(stored.group_share, cutoff, self.seed, self._has_test_rows), self.folder, UNIT)
            return Placement(design, cutoff, [rule] * len(self.counts.table.spans))
        by_span = read_arrays(self.folder, UNIT)["strata"]
        classes = by_span.shape[1] // (2 if self._has_test_rows or cutoff is not None else 1)
        total = by_span.sum(axis=0)
        rules = [
            ByRow(total, before, classes, cutoff, design, self.seed, has_reserve=not self._has_test_rows)
            for before in by_span.cumsum(axis=0) - by_span
        ]
        return Placement(design, cutoff, rules)

    def _solve(self) -> Output[StoredPlacement]:
        cutoff = None if self.counts.schema.time is None or self._has_test_rows else self._cutoff()
        return self._by_row(cutoff) if self.counts.groups is None else self._by_group(cutoff, self.counts.groups)

    def _cutoff(self) -> float:
        """Choose the first test time so that the side with the smaller share of its planned rows gets the most."""
        times, earlier = np.unique(self.counts.times, return_index=True)
        if len(times) < 2:  # the sample of times may miss the few usable rows of a large table
            column = self.counts.schema.time
            raise InputError(f"The time column {column!r} has too few values to split; choose a finer time.")
        train_share = self.design.train_blocks * self.design.train_rows / self.design.rows
        before = earlier[1:] / len(self.counts.times)
        return float(times[1 + np.minimum(before / train_share, (1 - before) / (1 - train_share)).argmax()])

    def _by_row(self, cutoff: float | None) -> Output[StoredPlacement]:
        """Count each span's rows by stratum. That takes another pass over the table only if it has two sides."""
        counts = self.counts
        design = self.design
        by_span = counts.by_span if design.stratify else counts.by_span.sum(axis=1, keepdims=True)
        classes = by_span.shape[1]
        if cutoff is not None or self._has_test_rows:
            counters = (partial(count_strata, span, counts.schema, classes, cutoff) for span in counts.table.spans)
            units = [Unit(self.folder / "strata", str(i), list[int], counter) for i, counter in enumerate(counters)]
            by_span = np.array([np.array(strata) for strata in finish(units, self.fan_out)])
        if cutoff is not None:
            design = self._shrunk(cutoff, int(by_span[:, :classes].sum()), int(by_span[:, classes:].sum()))
        return Output(StoredPlacement(design.train_rows, design.test_rows, cutoff, None), {"strata": by_span})

    def _shrunk(self, cutoff: float, early: int, late: int) -> Design:
        """Shrink the blocks to what the rows before and after the cutoff can fill, or refuse if that is too little."""
        design = self.design
        train_rows = min(design.train_rows, early // design.train_blocks)
        test_rows = min(design.test_rows, late // design.test_blocks)
        least = self.least_share
        if train_rows < max(2, least * design.train_rows) or test_rows < max(1, least * design.test_rows):
            schema = self.counts.schema
            apart = "" if schema.group is None else f" once no {schema.group!r} is on both sides"
            raise InputError(
                f"The time column {schema.time!r} has too few values to split well: the best cutoff, "
                f"{show_time(self.counts, cutoff)}, leaves {early:,} earlier and {late:,} later rows{apart}, enough "
                f"for train_rows {train_rows:,} and test_rows {test_rows:,}. Choose a finer time or a smaller design."
            )
        return replace(design, train_rows=train_rows, test_rows=test_rows)

    def _by_group(self, cutoff: float | None, groups: int) -> Output[StoredPlacement]:
        """Count rows by bucket, over a share of the groups that grows until it is enough, and assign the buckets."""
        counts = self.counts
        design = self.design
        train = design.train_blocks * design.train_rows
        most = design.rows + MOST_RESERVED_BLOCKS * design.test_rows
        share = max(4 * most / counts.rows, LEAST_GROUPS / groups)
        while True:
            buckets = Buckets(min(1.0, share), cutoff, self.seed, self._has_test_rows)
            sizes, rare = buckets.count(counts, design.stratify, self.folder, self.fan_out)
            if cutoff is not None:
                sizes = by_group.choose_sides(sizes, design)
            useful = np.minimum(sizes, design.train_rows).sum(axis=1)
            if share >= 1 or (useful >= ([most] if buckets.periods == 1 else [train, most - train])).all():
                break
            share *= 8  # a few giant groups hold most of the rows, or one side has few
        if cutoff is not None:
            design = self._shrunk(cutoff, *sizes.sum(axis=1).tolist())

        block = by_group.deal_all(sizes, rare, design, has_reserve=not self._has_test_rows)
        block_rows = np.bincount(block.ravel() + 1, sizes.ravel(), minlength=design.blocks + 2)[1:]
        dealt, spare = block_rows[:-1], block_rows[-1]
        wanted = np.array(design.block_sizes)
        if (filled := dealt / wanted).min() < self.least_share:
            raise InputError(
                f"The groups in {counts.schema.group!r} are too few or too uneven for {design.blocks:,} training "
                f"and test blocks: one would get {int(dealt[filled.argmin()]):,} of its {wanted[filled.argmin()]:,} "
                "rows. Use fewer or smaller blocks, or a finer group."
            )
        wanted = np.maximum(wanted, LEAST_THINNED_ROWS) if self._has_test_rows else wanted
        kept = np.where(dealt > OVERFULL * wanted, wanted / dealt, 1.0)
        reserved = min(1.0, MOST_RESERVED_BLOCKS * design.test_rows / spare) if spare >= design.test_rows else 0.0
        arrays = {"block": block.ravel(), "kept_share": np.append(kept, reserved)}
        return Output(StoredPlacement(design.train_rows, design.test_rows, cutoff, buckets.share), arrays)
