"""Settling the rule that gives each row its block: the cutoff, the sizes that fit, and the refusals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mcpbench.config.model import as_text
from mcpbench.errors import InputError, RunError
from mcpbench.execution.units import FanOut, Output, Unit, finish, read_arrays
from mcpbench.partition.plan.layout import Design
from mcpbench.partition.plan.periods import wall_clock
from mcpbench.partition.rules import by_group
from mcpbench.partition.rules.by_group import BUCKETS, OVERFULL, Buckets, ByGroup
from mcpbench.partition.rules.by_row import MOST_RESERVED_BLOCKS, ByRow, strata
from mcpbench.partition.rules.keys import PlacingRule, key_columns, read_keys
from mcpbench.partition.sides import Blocks
from mcpbench.sources.locations.paths import in_threads
from mcpbench.sources.parquet import NUMBERS, Span
from mcpbench.sources.scan import scan
from mcpbench.sources.schema import Schema
from mcpbench.sources.values import moment, time_zone
from mcpbench.storage.folder import Folder
from mcpbench.table.counts import TableCounts

LEAST_GROUPS = 65_536  # looked at, even by a design that needs fewer
MOST_PERIODS = 6
UNIT = "placement"


@dataclass(frozen=True)
class Placement:
    """Which block of a design each row goes to."""

    design: Design  # with smaller blocks, if a period is short of rows
    cutoff: float | None  # the first test time
    rules: Sequence[PlacingRule]  # one for each span

    @property
    def reserve(self) -> int:
        """The block number that the rules give to the reserve's rows. It is the last."""
        return self.design.train_blocks + self.design.test_blocks


@dataclass(frozen=True)
class Settled:
    """A placement as stored. Its unit's arrays are `strata` by span for single rows, or the deal for groups."""

    train_rows: int
    test_rows: int
    cutoff: float | None
    group_share: float | None  # of the groups, which are looked at; None if single rows are placed


def settle(
    counts: TableCounts, design: Design, seed: int, folder: Folder, fan_out: FanOut, least_share: float
) -> Placement:
    """Work out the placement and store it in the folder, unless it is there.

    A design is refused if groups or time leave a block under `least_share` of its planned rows.
    """
    settled = Unit(folder, UNIT, Settled, partial(_settle, counts, design, seed, folder, fan_out, least_share))()
    return _placement(settled, design, seed, folder, len(counts.table.spans))


def read_placement(blocks: Blocks) -> Placement:
    """Read back the placement that these blocks were cut by. It reads no rows and starts no work.

    Blocks do not hold it, because it grows with the number of spans.
    """
    folder = blocks.store.folder

    def lost() -> Output[Settled]:
        raise RunError(f"A file in {folder.url} is missing or cut short; run again into the same folder to rebuild it.")

    return _placement(Unit(folder, UNIT, Settled, lost)(), blocks.design, blocks.seed, folder, blocks.store.spans)


def _placement(settled: Settled, design: Design, seed: int, folder: Folder, spans: int) -> Placement:
    design, cutoff = replace(design, train_rows=settled.train_rows, test_rows=settled.test_rows), settled.cutoff
    if settled.group_share is not None:
        return Placement(design, cutoff, [ByGroup(Buckets(settled.group_share, cutoff, seed), folder, UNIT)] * spans)
    by_span = read_arrays(folder, UNIT)["strata"]
    classes = by_span.shape[1] // (1 if cutoff is None else 2)
    total, before = by_span.sum(axis=0), by_span.cumsum(axis=0) - by_span
    return Placement(design, cutoff, [ByRow(total, found, classes, cutoff, design, seed) for found in before])


def _settle(
    counts: TableCounts, design: Design, seed: int, folder: Folder, fan_out: FanOut, least_share: float
) -> Output[Settled]:
    if design.rows > counts.rows:
        train, test = (rows * counts.rows // design.rows for rows in (design.train_rows, design.test_rows))
        remedy = f"train_rows {train:,} and test_rows {test:,} would fit" if train > 1 and test else "add more rows"
        raise InputError(f"The design needs {design.rows:,} rows and the table has {counts.rows:,} usable; {remedy}.")
    cutoff = None if counts.schema.time is None else _cutoff(counts, design)
    if counts.schema.group is None:
        return _by_row(counts, design, cutoff, folder, fan_out, least_share)
    return _by_group(counts, design, cutoff, seed, folder, fan_out, least_share)


def _cutoff(counts: TableCounts, design: Design) -> float:
    """Choose the time that serves the worse-served side best. Rows at that very time are all on the test side."""
    times, earlier = np.unique(counts.times, return_index=True)
    if len(times) < 2:
        raise InputError(f"The time column {counts.schema.time!r} has too few values to split; choose a finer time.")
    train_share = design.train_blocks * design.train_rows / design.rows
    before = earlier[1:] / len(counts.times)
    return float(times[1 + np.minimum(before / train_share, (1 - before) / (1 - train_share)).argmax()])


def _count_strata(span: Span, schema: Schema, classes: int, cutoff: float) -> Output[list[int]]:
    """Count the span's usable rows by period and class."""
    found = np.zeros(2 * classes, np.int64)
    for batch in scan(span, key_columns(schema)):
        found += np.bincount(strata(read_keys(batch, schema), classes, cutoff), minlength=len(found))
    return Output(found.tolist())


def _by_row(
    counts: TableCounts, design: Design, cutoff: float | None, folder: Folder, fan_out: FanOut, least_share: float
) -> Output[Settled]:
    """Count each span's rows by stratum. Only a cutoff makes that need another pass over the table."""
    by_span = counts.by_span if design.stratify else counts.by_span.sum(axis=1, keepdims=True)
    classes = by_span.shape[1]
    if cutoff is not None:
        units = [
            Unit(folder / "strata", str(index), list[int], partial(_count_strata, span, counts.schema, classes, cutoff))
            for index, span in enumerate(counts.table.spans)
        ]
        by_span = np.array([np.array(found) for found in finish(units, fan_out)])
        early, late = int(by_span[:, :classes].sum()), int(by_span[:, classes:].sum())
        design = _fit_periods(counts, design, cutoff, early, late, least_share)
    return Output(Settled(design.train_rows, design.test_rows, cutoff, None), {"strata": by_span})


def _fit_periods(
    counts: TableCounts, design: Design, cutoff: float, early: int, late: int, least_share: float
) -> Design:
    """Shrink the blocks to what the rows before and after the cutoff can fill, or refuse if that is too little."""
    train_rows = min(design.train_rows, early // design.train_blocks)
    test_rows = min(design.test_rows, late // design.test_blocks)
    if train_rows < max(2, least_share * design.train_rows) or test_rows < max(1, least_share * design.test_rows):
        schema = counts.schema
        apart = "" if schema.group is None else f" once no {schema.group!r} is on both sides"
        raise InputError(
            f"The time column {schema.time!r} has too few values to split well: the best cutoff, "
            f"{show_time(counts, cutoff)}, leaves {early:,} earlier and {late:,} later rows{apart}, enough for "
            f"train_rows {train_rows:,} and test_rows {test_rows:,}. Choose a finer time or a smaller design."
        )
    return replace(design, train_rows=train_rows, test_rows=test_rows)


def _by_group(
    counts: TableCounts,
    design: Design,
    cutoff: float | None,
    seed: int,
    folder: Folder,
    fan_out: FanOut,
    least_share: float,
) -> Output[Settled]:
    """Count rows by bucket of groups, over a share of the groups that grows until it is enough, and deal them."""
    assert counts.groups is not None
    blocks = design.train_blocks + design.test_blocks
    if counts.groups < blocks:
        raise InputError(
            f"The group column {counts.schema.group!r} has {counts.groups:,} distinct values, too few for {blocks:,} "
            f"training and test blocks that share none; {counts.groups // 2:,} blocks a side is the most that fits."
        )
    train = design.train_blocks * design.train_rows
    most = design.rows + MOST_RESERVED_BLOCKS * design.test_rows
    share = max(4 * most / counts.rows, LEAST_GROUPS / counts.groups)
    while True:
        buckets = Buckets(min(1.0, share), cutoff, seed)
        sizes, rare = count_by_bucket(counts, design, buckets, folder, fan_out)
        if cutoff is not None:
            sizes = by_group.choose_sides(sizes, design)
        useful = np.minimum(sizes, design.train_rows).sum(axis=1)
        if share >= 1 or (useful >= ([most] if cutoff is None else [train, most - train])).all():
            break
        share *= 8  # a few giant groups hold most of the rows, or one period is short
    if cutoff is not None:
        early, late = sizes.sum(axis=1).tolist()
        design = _fit_periods(counts, design, cutoff, early, late, least_share)

    block = by_group.deal_all(sizes, rare, design)
    dealt = np.bincount(block.ravel() + 1, sizes.ravel(), minlength=blocks + 2)[1:]
    wanted = np.repeat([design.train_rows, design.test_rows], [design.train_blocks, design.test_blocks])
    if (short := dealt[:-1] / wanted).min() < least_share:
        raise InputError(
            f"The groups in {counts.schema.group!r} are too few or too uneven for {blocks:,} training and test blocks: "
            f"one would get {int(dealt[short.argmin()]):,} of its {wanted[short.argmin()]:,} rows. "
            "Use fewer or smaller blocks, or a finer group."
        )
    kept = np.where(dealt[:-1] > OVERFULL * wanted, wanted / dealt[:-1], 1.0)
    reserved = min(1.0, MOST_RESERVED_BLOCKS * design.test_rows / dealt[-1]) if dealt[-1] >= design.test_rows else 0.0
    deal = {"block": block.ravel(), "kept_share": np.append(kept, reserved)}
    return Output(Settled(design.train_rows, design.test_rows, cutoff, buckets.share), deal)


def count_by_bucket(
    counts: TableCounts, design: Design, buckets: Buckets, folder: Folder, fan_out: FanOut
) -> np.ndarray:
    """Count all rows and rows of the rarest class, each by period and bucket."""
    rarest = int(np.argmin(list(counts.class_counts.values()))) if design.stratify and counts.class_counts else None
    out = folder / f"buckets-{buckets.share:.3e}"
    units = [
        Unit(out, str(index), int, partial(by_group.count_buckets, span, counts.schema, buckets, rarest))
        for index, span in enumerate(counts.table.spans)
    ]
    with_rows = [unit.name for unit, rows in zip(units, finish(units, fan_out), strict=True) if rows]
    total = np.zeros((2, buckets.periods * BUCKETS), np.int64)
    for found in in_threads(partial(read_arrays, out), with_rows):
        total[:, found["cells"]] += found["rows"]
    return total.reshape(2, buckets.periods, BUCKETS)


def show_time(counts: TableCounts, time: float, timespec: str = "auto") -> str:
    """Write a time as its column holds it: a number or a date."""
    assert counts.schema.time is not None
    return as_text(float(time)) if counts.table.kinds[counts.schema.time] in NUMBERS else moment(time, timespec)


def zone_of(counts: TableCounts) -> str | None:
    """The time column's zone, if the first rows' type has one."""
    column = counts.schema.time
    if column is None or counts.table.kinds[column] != "time":
        return None
    return next((time_zone(batch.column(column)) for batch in scan(counts.table.pieces, [column], 1024)), None)


def show_span(counts: TableCounts, start: float, stop: float, zone: str | None) -> str:
    """Write the first and last of the sampled times from `start` to before `stop`: as days, if it spans several."""
    first, end = np.searchsorted(counts.times, [start, stop])
    times = [counts.times[first], counts.times[end - 1]] if end > first else [start]
    times = [wall_clock(time, zone).timestamp() for time in times] if zone else times
    dated = counts.table.kinds[counts.schema.time or ""] not in NUMBERS
    by_day = dated and times[-1] - times[0] > 2 * 86_400
    return " to ".join(dict.fromkeys(show_time(counts, t - t % 86_400 if by_day else t, "seconds") for t in times))


def periods(counts: TableCounts, cutoff: float) -> list[tuple[str, float]]:
    """Divide the test time into parts of about equal rows. Each has a label, and the last time that belongs to it."""
    later = counts.times[counts.times >= cutoff]
    ends = np.unique(later[(np.arange(1, MOST_PERIODS + 1) * len(later) - 1) // MOST_PERIODS])
    starts = later[np.append(0, np.searchsorted(later, ends[:-1], side="right"))]
    dated = counts.table.kinds[counts.schema.time or ""] not in NUMBERS
    by_day = dated and ends[-1] - starts[0] > 5 * MOST_PERIODS * 86_400

    def label(start: float, end: float) -> str:
        shown = [show_time(counts, time - time % 86_400 if by_day else time) for time in (start, end)]
        return " to ".join(dict.fromkeys(shown))

    bounds = [*ends[:-1].tolist(), float(np.finfo(float).max)]  # the latest row may not be in the sample
    return [(label(start, end), bound) for start, end, bound in zip(starts, ends, bounds, strict=True)]
